"""The wordings in which servers say that a request is too long, and what the numbers in each really are."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ossbridge.errors import ContextOverflow

WORDINGS = (
    r"exceeds the available context size(?: \((?P<window>\d+) tokens)?",  # llama-server
    r"exceed_context_size_error",  # llama-server
    r"length is (?P<rest>-?\d+) tokens\. However, your request has \d+ input tokens",  # vLLM 0.10.2 to 0.15
    r"maximum (?:context|model) length (?:is |of |\()(?P<window>\d+)",  # vLLM, SGLang, OpenAI
    r"context length is only (?P<window>\d+)",  # vLLM 0.16, 0.17
    r"exceeds the max_model_len (?P<window>\d+)",  # vLLM's Responses route
    r"_tokens\W+\d+\W* ?cannot be greater than \D{1,60}(?P<window>\d+)",  # vLLM, of the reply's limit alone
    r"max_tokens must be at least 1, got -?(?P<excess>\d+)",  # vLLM
    r"(?:longer than|exceeds) the (?:model's )?context length(?: \((?P<window>\d+) tokens)?",  # Ollama, SGLang
    r"exceeds the maximum allowed length \((?P<window>\d+) tokens",  # SGLang
    r"requested token count exceeds",  # SGLang
    r"trying to keep the first \d+ tokens(?:.{0,200}?context length of only (?P<window>\d+))?",  # LM Studio
    r"reached context length(?: of (?P<window>\d+))?",  # LM Studio
    r"greater than the context length(?:.{0,40}?n_ctx: (?P<window>\d+))?",  # LM Studio
    r"context_length_exceeded|exceeds the context window|ContextWindowExceeded",  # OpenAI, LiteLLM
    r"max input tokens=(?P<window>\d+), got=",  # LiteLLM
    r"prompt is too long(?:: \d+ tokens > (?P<window>\d+))?",  # gateways to Anthropic
)
"""`rest` may be the window less the reply's limit. `excess` is how far the prompt reaches past the window."""

LOWER_BOUNDS = (r"(?:at least|you passed) (\d+) input tokens",)
"""vLLM stops counting at the first token that does not fit beside the reply, and names that count."""
PROMPT_SIZES = (
    r"(?:request|input|input length|prompt) \((?:length )?(\d+)(?: tokens)?\)",
    r"(\d+) (?:tokens )?(?:in|from) (?:the|your) (?:input )?(?:messages|prompt)",
    r"(?<!bound for )\b(\d+) input tokens",
    r"(?:resulted in|keep the first|too long:) (\d+) tokens",
    r"(?:prompt length |, got=)(\d+)",
)
"""A size in characters, or with the reply's added, is of no use."""


class Overflow(ContextOverflow):
    """As a server worded it. `prompt_tokens` is a true count; `at_least` is a count that was broken off."""

    def __init__(self, message: str, said: str, details: Mapping[str, Any]) -> None:
        found = {name: text for match in _all(WORDINGS, said) for name, text in match.groupdict().items() if text}
        windows = (match.groupdict().get("window") for match in _all(WORDINGS, said))
        self.at_least = _size(match[1] for match in _all(LOWER_BOUNDS, said))
        prompts = () if self.at_least else (match[1] for match in _all(PROMPT_SIZES, said))
        super().__init__(
            message, _size([details.get("n_ctx"), *windows]), _size([details.get("n_prompt_tokens"), *prompts])
        )
        self._rest, self._excess = (int(found[name][:10]) if name in found else None for name in ("rest", "excess"))

    def interpret(self, advertised: int | None, max_tokens: int, *, raw_completion: bool) -> None:
        """Work out the sizes that follow only from the request that was refused."""
        if self._rest is not None and (raw_completion or self._rest + max_tokens == advertised):
            self.window = _size([self._rest + max_tokens])
        if self._excess is not None and advertised:
            self.window, self.prompt_tokens = advertised, advertised + self._excess


def is_overflow(said: str) -> bool:
    return bool(_all(WORDINGS, said))


def _all(wordings: Iterable[str], text: str) -> list[re.Match[str]]:
    return [match for wording in wordings if (match := re.search(wording, text, re.IGNORECASE | re.DOTALL))]


def _size(candidates: Iterable[object]) -> int | None:
    return next((int(str(size)) for size in candidates if re.fullmatch(r"[1-9]\d{0,9}", str(size))), None)
