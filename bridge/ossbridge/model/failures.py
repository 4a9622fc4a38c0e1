"""What a server's error means. A new wording is one row in a table."""

import json
import re
from typing import Any

from ossbridge.errors import MalformedReply, ServerError, ServerUnavailable
from ossbridge.model.overflow import Overflow, is_overflow
from ossbridge.text import one_line

UNPARSED = (
    r"failed to parse input at pos \d+: (?P<raw>.*)",  # llama-server
    r"does not match the expected [\w-]+ format",  # llama-server
    r"error parsing tool call(?:: raw='(?P<raw>.*)', err=)?",  # Ollama
    r"unexpected tokens remaining in message header|unexpected token \d+ while expecting|HarmonyError",  # vLLM
    r"unknown (?:channel|recipient|role): ",  # vLLM
    r"failed to (?:parse|generate a valid) tool call(?! arguments as JSON)|tool_use_failed",  # LM Studio, Groq
)
"""The model's fault, not the server's: waiting does not help, but another sample may."""
MARKUP = (r"XML syntax error|failed to parse XML|expected element type <\w+> but have",)
"""Ollama, of the calls of Qwen and GLM."""
BARE = (r"^(?:EOF$|unexpected end of JSON input$|failed to parse JSON: |invalid character '.{1,6}' (?:in|after) )",)
"""Ollama passes on its other parsers' errors as Go words them. Under status 400, these are about our request."""

TOOL_FLAGS = "Start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser."
WRONG_KEY = "Set OSSBRIDGE_API_KEY to the server's key."

LASTING = {
    r"does not support tools": "Choose a model that can call tools.",
    r"requires --jinja": "Start llama-server with --jinja.",
    r"--enable-auto-tool-choice": TOOL_FLAGS,
    r"requires more system memory": "Lower context_window, or choose a smaller model.",
    r"no models loaded": "Load a model in the server.",
    r"model \S{1,200} (?:not found|does not exist)|invalid model name": "See `ossbridge models` for what it has.",
    r"insufficient_quota|budget_exceeded": "Check the account's credit.",
    r"no connected db": f"LiteLLM says so of a key that is not its master key. {WRONG_KEY}",
    r"failed to parse tool call arguments|jinja|roles must alternate": "Check the model's chat template.",
}
"""Refusals that do not pass by themselves, whatever their status, and the cure for each."""

CURES = {
    401: WRONG_KEY,
    403: "Check that OSSBRIDGE_API_KEY may use this server.",
    404: "Check that GPT_OSS_SERVER_URL names a model server, and that it speaks this wire.",
    413: "Raise the request size limit of the proxy in front of it, or lower context_window.",
}
DEFAULT_CURE = "Run `ossbridge doctor`, and see the server's log."
STATUS_OF_TYPE = {"invalid_request_error": 400, "authentication_error": 401, "not_found_error": 404}
PASSING = (408, 409, 425, 429)


class RequestRefused(ServerError):
    """The server will not take this request as it is. `said` is its own words."""

    def __init__(self, message: str, status: int, said: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.said = said


class BrokenMarkup(MalformedReply):
    """The model wrote its call in XML, and broke it."""


class Outage(ServerUnavailable):
    """`what` completes "The model server ...". `wait` is how many seconds it asked us to stay away."""

    def __init__(self, url: str, what: str, cure: str = DEFAULT_CURE, wait: float = 0) -> None:
        super().__init__(f"The model server at {url} {what}. {cure}")
        self.what = what
        self.wait = wait


class Loading(Outage):
    def __init__(self, url: str) -> None:
        super().__init__(url, "is loading the model", "Try again when it has.")


class PoolFull(Outage):
    """llama-server's requests are too long together. That says nothing of any one of them."""

    def __init__(self, url: str) -> None:
        cure = "Start llama-server with -np, which gives each slot its own, or with a larger -c."
        super().__init__(url, "has no room in the context that its slots share", cure)


class Unreachable(Outage):
    """Nothing answers at all."""


def is_error(event: dict[str, Any]) -> bool:
    return bool(event.get("error")) or "error" in (event.get("object"), event.get("type"))


def failure(url: str, status: int, body: Any, wait: float = 0) -> ServerError:
    """The error for a body, which is JSON or text. Under status 200, the body's own code counts."""
    error = (body.get("error") or body) if isinstance(body, dict) else body
    details = error if isinstance(error, dict) else {}
    message = details.get("message") or details.get("detail") or error
    message = message if isinstance(message, str) else json.dumps(message)
    said = " ".join([message[:20_000], *(str(details.get(key) or "") for key in ("type", "code", "param"))])
    if status < 300:
        code = str(details.get("code"))  # LiteLLM's is a string.
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else STATUS_OF_TYPE.get(str(details.get("type")), 500)
    quoted = one_line(message, 400).rstrip(".") or "no reason given"

    # First, since the model's text that such an error quotes may hold any of the other wordings.
    if unparsed := _first(UNPARSED, message) or _first(UNPARSED, said) or (status >= 500 and _first(BARE, message)):
        return MalformedReply(quoted, unparsed.groupdict().get("raw") or "")
    if _first(MARKUP, message):
        return BrokenMarkup(quoted)
    if "context size has been exceeded" in said.lower():
        return PoolFull(url)
    if status != 429 and is_overflow(said):
        return Overflow(f"The prompt does not fit the model's window: {quoted}.", said, details)
    cure = next((cure for wording, cure in LASTING.items() if _first((wording,), said)), None)
    if status == 503 and "loading" in said.lower():
        return Loading(url)
    if not cure and (status in PASSING or (status >= 500 and status != 501)):
        return Outage(url, f"failed with HTTP {status}: {quoted}", wait=wait)
    cure = cure or CURES.get(status, DEFAULT_CURE)
    return RequestRefused(
        f"The model server at {url} refused the request with HTTP {status}: {quoted}. {cure}", status, said
    )


def _first(wordings: tuple[str, ...], text: str) -> re.Match[str] | None:
    return next(filter(None, (re.search(wording, text, re.IGNORECASE | re.DOTALL) for wording in wordings)), None)
