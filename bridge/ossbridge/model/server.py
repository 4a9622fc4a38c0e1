"""The model server: where it is, and which of its models a task gets."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ossbridge.errors import BadInput, ServerError, ServerUnavailable
from ossbridge.events import Activity, Notice
from ossbridge.model.discovery import Card, choose, list_models, with_details
from ossbridge.model.failures import Loading, RequestRefused, Unreachable
from ossbridge.model.messages import Sink
from ossbridge.model.model import Model
from ossbridge.model.retry import retrying
from ossbridge.settings import LOCAL_AGENT, Effort, Settings

if TYPE_CHECKING:
    from ossbridge.model.connection import Connection
    from ossbridge.model.launch.launcher import Launcher

__all__ = ["Model", "ModelInfo", "ModelServer", "ServerInfo"]

DEFAULT_URL = "http://localhost:8000"
OTHER_URLS = ("http://localhost:9931", "http://localhost:8080", "http://localhost:11434", "http://localhost:1234")
"""Where llama-server, its older builds, Ollama and LM Studio listen unless told otherwise."""
LOOK_SECONDS = 3


@dataclass(frozen=True)
class ModelInfo:
    id: str
    agent: str = LOCAL_AGENT
    context_window: int | None = None
    default: bool = False
    effort: Effort | None = None
    """What a task gets when it names none. None for another agent's model."""


@dataclass(frozen=True)
class ServerInfo:
    url: str
    kind: str
    models: tuple[ModelInfo, ...]


async def _unwatched(event: object) -> None:
    pass


class ModelServer:
    """Makes no request until it is asked something."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._launcher: Launcher | None = None
        self._connections: dict[str, Connection] = {}
        self._models: dict[tuple[str, str], Model] = {}
        self._found = DEFAULT_URL

    async def describe(self, sink: Sink | None = None) -> ServerInfo:
        """A server that is loading is waited for only if there is a `sink` to say so to."""

        async def attempt() -> ServerInfo:
            connection, cards = await self._list_models(sink or _unwatched)
            default = None
            with suppress(BadInput):
                default = choose(cards, self._settings.model)
            models = [(await self._model(connection, card), card is default) for card in cards]
            infos = (ModelInfo(m.id, LOCAL_AGENT, m.window, chosen, m.usual_effort) for m, chosen in models)
            return ServerInfo(connection.url, cards[0].kind, tuple(infos))

        seconds = self._settings.retry_seconds if sink else 0
        return await retrying(attempt, seconds, sink or _unwatched, fatal=(Unreachable,))

    async def model(self, name: str | None, sink: Sink) -> Model:
        """The model that `name` matches, or the default one. The server is asked each time: it may have changed."""
        name = name or self._settings.model

        async def attempt() -> Model:
            connection, cards = await self._list_models(sink, name)
            card = choose(cards, name)
            if card.loaded is False:
                await sink(Activity("The model server is loading the model", held_up=True))
            return await self._model(connection, card, may_load=True)

        model = await retrying(attempt, self._settings.retry_seconds, sink, fatal=(Unreachable,))
        if not (self._settings.server_url or self._settings.launch) and model.url != DEFAULT_URL:
            await sink(Notice(f"GPT_OSS_SERVER_URL is not set: using the model server at {model.url}.", "info"))
        return model

    async def aclose(self) -> None:
        for connection in self._connections.values():
            await connection.aclose()
        if self._launcher:
            await self._launcher.aclose()

    async def _model(self, connection: "Connection", card: Card, *, may_load: bool = False) -> Model:
        card, key = await with_details(connection, card, self._settings, may_load=may_load), (connection.url, card.id)
        if key not in self._models or not self._models[key].is_still(card):
            self._models[key] = Model(connection, card, self._settings)
        return self._models[key]

    async def _list_models(self, sink: Sink, name: str | None = None) -> tuple["Connection", list[Card]]:
        url = await self._launched(sink) if self._settings.launch else self._settings.server_url
        if not url:
            return await self._look_around()
        connection = self._connect(url)
        try:
            return connection, await list_models(connection)
        except Unreachable:
            self._models.clear()
            raise
        except RequestRefused as refusal:
            # Some gateways list no models, but serve the one that is asked for.
            if name and refusal.said and refusal.status in (404, 405):
                return connection, [Card.named(name)]
            raise

    async def _launched(self, sink: Sink) -> str:
        from ossbridge.model.launch.launcher import Launcher

        self._launcher = self._launcher or Launcher(self._settings)
        return await self._launcher.ensure(sink)

    async def _look_around(self) -> tuple["Connection", list[Card]]:
        """The first model server on loopback. The one that was taken last is kept while it answers."""
        refusals = []
        for url in dict.fromkeys((self._found, DEFAULT_URL, *OTHER_URLS)):
            connection = self._connect(url)
            try:
                cards = await list_models(connection, LOOK_SECONDS)
            except Loading:
                raise
            except RequestRefused as refusal:
                # Anything may listen on these ports. These two answers are those of a model server.
                if refusal.status == 401 and url != DEFAULT_URL:
                    refusals.append(f" The one at {url} wants a key, which is sent only to a URL that is set.")
                elif refusal.status in (200, 401):
                    refusals.append(f" {refusal}")
            except ServerError:
                continue
            else:
                self._found = url
                return connection, cards
        self._models.clear()
        ports = ", ".join(url.rpartition(":")[2] for url in OTHER_URLS)
        raise ServerUnavailable(
            f"No model server can be used at {DEFAULT_URL}, nor on the ports {ports}.{''.join(refusals)} "
            "Start one, or set GPT_OSS_SERVER_URL to where it runs, or pass --launch to have one started."
        )

    def _connect(self, url: str) -> "Connection":
        # Imported here, since a front end must answer its client before any request is made.
        from ossbridge.model.connection import Connection

        if url not in self._connections:
            is_the_operators = url == (self._settings.server_url or DEFAULT_URL) and not self._settings.launch
            key = self._settings.api_key if is_the_operators else None
            self._connections[url] = Connection(url, key.get_secret_value() if key else "")
        return self._connections[url]
