"""HTTP to one model server. Every failure leaves here as one of our errors, with no credential in it."""

import json
import math
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import anyio
import httpx2

from ossbridge.errors import ServerError, SettingsError
from ossbridge.http_client import HttpClient, is_this_machine
from ossbridge.model.failures import Outage, RequestRefused, Unreachable, failure, is_error
from ossbridge.text import json_or_text
from ossbridge.version import __version__

MAX_LINE_BYTES = 16 * 2**20
"""Also the most for a body that is not streamed."""
CONNECT_SECONDS = 10
CLOSING_SECONDS = 0.25
"""How long the end of the body may lag behind `[DONE]`. Reading it lets the connection be used again."""
START_IT = "Start it, or set GPT_OSS_SERVER_URL to where it runs, or pass --launch to have one started."

Receiver = Callable[[list[dict[str, Any]]], Awaitable[float | None]]
"""Takes the events that arrived together. Returns how long to wait for more, or None if they were no progress."""


class Connection:
    def __init__(self, url: str, key: str = "") -> None:
        parts = urlsplit(url)
        self.url = _public(url)
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        self._secrets = [secret for secret in (key, password or user) if len(secret) >= 4]
        if not (key.isascii() and key.isprintable()):
            raise SettingsError("The API key has a character that no HTTP header can carry. Set api_key again.")
        headers = {"User-Agent": f"ossbridge/{__version__}", "Content-Type": "application/json"}
        headers |= {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {key.strip()}"} if key.strip() else {})
        # Loading the certificates takes longer than a round does. A context without them trusts nobody.
        verify = parts.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=16)
        # A client that is given a transport ignores the proxy variables.
        direct = httpx2.AsyncHTTPTransport(verify, limits=limits) if is_this_machine(parts.hostname or "") else None
        try:
            self._client = HttpClient(
                auth=(user, password) if user or password else None,
                headers=headers,
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                verify=verify,
                limits=limits,
                transport=direct,
            )
        except (ImportError, ValueError, httpx2.InvalidURL):
            raise SettingsError("The proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY must be an http(s) URL.") from None

    async def ask(self, path: str, seconds: float, body: object = None) -> Any:
        """The JSON at `path`, by POST if there is a `body`. Text that is not JSON is returned as it is."""
        with self._translated(), anyio.move_on_after(seconds):
            async with self._response(path, None if body is None else json.dumps(body).encode()) as response:
                return await self._whole(response)
        raise Unreachable(self.url, f"did not answer within {seconds:g} s", START_IT)

    async def stream(self, path: str, body: bytes, receive: Receiver, seconds: float) -> None:
        """POST `body`, and hand each JSON event to `receive`. The first progress is due within `seconds`."""
        done = False
        with self._translated(), anyio.move_on_after(seconds) as silence:
            async with self._response(path, body) as response, aclosing(self._batches(response)) as batches:
                async for events, last in batches:
                    # A slow watcher is not the server's silence.
                    deadline, silence.deadline = silence.deadline, math.inf
                    allowed = await self._deliver(events, receive)
                    if allowed:
                        seconds, deadline = allowed, anyio.current_time() + allowed
                    if last and not done:
                        done, deadline = True, anyio.current_time() + CLOSING_SECONDS
                    silence.deadline = deadline
        if silence.cancelled_caught and not done:
            cure = "See the server's log, or raise stall_seconds if it is only slow."
            raise Outage(self.url, f"stalled: it wrote nothing for {seconds:.3g} s", cure)

    async def aclose(self) -> None:
        await self._client.aclose()

    @asynccontextmanager
    async def _response(self, path: str, body: bytes | None) -> AsyncIterator[httpx2.Response]:
        request = self._client.build_request("GET" if body is None else "POST", self.url + path, content=body)
        try:
            response = await self._client.send(request, stream=True)
        except (httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError):
            # llama-server closes a kept connection just after a stream, which is no outage.
            response = await self._client.send(request, stream=True)
        try:
            yield response
        finally:
            # Also when cancelled: a closed socket is what stops the server from generating.
            with anyio.CancelScope(shield=True):
                await response.aclose()

    async def _deliver(self, events: list[dict[str, Any]], receive: Receiver) -> float | None:
        for index, event in enumerate(events):
            if is_error(event):
                await receive(events[:index])
                raise self.failure(200, event)
        return await receive(events)

    async def _whole(self, response: httpx2.Response) -> Any:
        if 300 <= response.status_code < 400:
            target = _public(response.headers.get("location", ""))
            cure = "Redirects are not followed, so that the key stays with one server: set GPT_OSS_SERVER_URL."
            raise RequestRefused(f"The server at {self.url} redirects to {target}. {cure}", response.status_code)
        data = bytearray()
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                data += chunk
                self._bound(data)
        body = _decoded(data)
        if response.is_error or (isinstance(body, dict) and is_error(body)):
            wait = response.headers.get("retry-after", "")
            raise self.failure(response.status_code, body, float(wait) if wait.isdecimal() else 0)
        return body

    async def _batches(self, response: httpx2.Response) -> AsyncGenerator[tuple[list[dict[str, Any]], bool]]:
        """Events, and whether the last has come. One reader serves SSE, JSON lines and a body that is not streamed."""
        if not response.is_success or response.headers.get("content-type", "").startswith("application/json"):
            body = await self._whole(response)
            yield ([body], True) if isinstance(body, dict) else self._events(str(body).encode())
            return
        pending = bytearray()
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                lines, newline, rest = chunk.rpartition(b"\n")
                if newline:
                    yield self._events(bytes(pending) + lines)
                    pending.clear()
                pending += rest
                self._bound(pending)
        if pending:
            yield self._events(bytes(pending))

    def _events(self, lines: bytes) -> tuple[list[dict[str, Any]], bool]:
        events: list[dict[str, Any]] = []
        for line in lines.splitlines():
            # Older builds of llama-server send an error in a field of its own, which an SSE library would drop.
            data = line.removeprefix(b"data:").removeprefix(b"error:").strip()
            if data == b"[DONE]":
                return events, True
            if data and not line.startswith((b":", b"event:", b"id:", b"retry:")):
                if not isinstance(event := _decoded(data), dict):
                    raise Outage(self.url, "sent a reply that is not JSON")
                events.append({"error": event} if line.startswith(b"error:") else event)
        return events, False

    def _bound(self, data: bytearray) -> None:
        if len(data) > MAX_LINE_BYTES:
            size = f"{MAX_LINE_BYTES // 2**20} MiB"
            raise ServerError(f"The server at {self.url} sent over {size} in one piece. Check GPT_OSS_SERVER_URL.")

    def failure(self, status: int, body: Any, wait: float = 0) -> ServerError:
        """Return the error for a response, with our secrets hidden: some servers quote the key that they refuse."""
        text = json.dumps(body)
        for secret in self._secrets:
            text = text.replace(json.dumps(secret)[1:-1], "[hidden]")
        error = failure(self.url, status, body, wait)
        # What the model wrote must come back unchanged, even if the key is a common word.
        return error if getattr(error, "raw", "") else failure(self.url, status, _decoded(text.encode()), wait)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            if _is_from_tls(error):
                cure = "Use http:// if it has no TLS, or name its authority's certificate in SSL_CERT_FILE."
                raise ServerError(f"TLS to the model server at {self.url} failed: {error}. {cure}") from None
            raise Unreachable(self.url, "cannot be reached", START_IT) from None
        except (httpx2.RequestError, ssl.SSLError):
            raise Outage(self.url, "broke off the connection") from None
        except httpx2.InvalidURL as error:
            raise SettingsError(f"{self.url} is not a usable URL: {error}. Correct GPT_OSS_SERVER_URL.") from None


def _is_from_tls(error: BaseException | None) -> bool:
    """The HTTP library raises one type for every failure to connect, with the reason as its cause."""
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    return error is not None


def _decoded(data: bytes | bytearray) -> Any:
    return json_or_text(data.decode(errors="replace"))


def _public(url: str) -> str:
    """Return the URL without user, password and query."""
    scheme, slashes, rest = url.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return scheme + slashes + host.rpartition("@")[2] + slash + path
