"""Finds the calls and the reasoning that a server left in a reply's text. What the text merely quotes stays there."""

import re
from dataclasses import replace

from ossbridge.agent.envelope import calls_in
from ossbridge.agent.loose_json import json_value
from ossbridge.agent.markup.dialects import THOUGHTS
from ossbridge.agent.markup.scan import IsCall, Sorted, scan
from ossbridge.model.messages import Draft, RawCall

OPENINGS = ("<|", "{", "[{", "```json", "to=", "analysis", "commentary", "assistant", "*** Begin Patch")
"""How a reply begins that leaked as a whole."""

_HARMONY = re.compile(r"\s*(?:assistant\s*)?(?:to=\S+\s*)?<\|(?:start|channel)\|>")
_HARMONY_MESSAGE = re.compile(r"(.*?)<\|message\|>(.*?)(?:<\|(?:end|call|return)\|>|\Z)", re.DOTALL)
# What remains of Harmony when a server strips the control tokens.
_STRIPPED = re.compile(
    r"(?:analysis(?P<reasoning>.*?)assistant(?=final|commentary|analysis| to=)"
    r"|(?:assistant)?(?=(?:commentary|analysis)? ?to=)"
    r"|assistant(?=final))"
    r"(?:final(?P<text>.*)|(?:commentary|analysis)? ?to=(?P<name>[\w.-]+)[^{\n]{0,40}(?P<arguments>\{.*))",
    re.DOTALL,
)
_THOUGHT = re.compile(rf"\s*+({'|'.join(map(re.escape, THOUGHTS))})")


def sort_out(text: str, is_call: IsCall = lambda name, alone: False) -> Sorted:
    """Without `is_call`, only markup makes a call."""
    reasoning, rest = _leading_reasoning(text)
    whole = _harmony(rest) or _stripped_harmony(rest) or _bare_patch(rest) or _value(rest, is_call)
    found = whole or scan(rest, is_call)
    found.reasoning = (reasoning + found.reasoning).strip()
    if found.text != text:
        found.text = found.text.strip()
    return found


def recover(draft: Draft) -> Draft:
    """For a request without tools: `draft` with its reasoning put in its place, and any marked call as a call."""
    found = sort_out(draft.text)
    calls = draft.calls or tuple(found.calls) or ((RawCall("", ""),) if found.fault else ())
    return replace(draft, text=found.text, reasoning=draft.reasoning + found.reasoning, calls=calls)


def _leading_reasoning(text: str) -> tuple[str, str]:
    """Bedrock wraps each piece of a stream in a pair of its own."""
    pieces, position = [], 0
    while opening := _THOUGHT.match(text, position):
        closing = THOUGHTS[opening[1]]
        end = text.find(closing, opening.end())
        end = len(text) if end < 0 else end
        pieces.append(text[opening.end() : end])
        position = end + len(closing)
    return "".join(pieces), text[position:]


def _value(text: str, is_call: IsCall) -> Sorted | None:
    """A reply that is one JSON value, bare or fenced. Markup in its strings is data."""
    if (value := json_value(text)) is None:
        return None
    calls = calls_in(value)
    return Sorted(calls=calls) if any(is_call(call.name, True) for call in calls) else Sorted(text)


def _harmony(text: str) -> Sorted | None:
    if not _HARMONY.match(text):
        return None
    answer = reasoning = preamble = ""
    position = 0
    while message := _HARMONY_MESSAGE.match(text, position):
        header, body, position = message[1], message[2], message.end()
        if recipient := re.search(r"to=([\w.-]+)", header):
            return Sorted(preamble, reasoning, [RawCall(recipient[1], body)])
        if "final" in header:
            answer += body
        elif "analysis" in header:
            reasoning += body
        else:
            preamble += body
    return Sorted(answer, reasoning)


def _stripped_harmony(text: str) -> Sorted | None:
    match = _STRIPPED.fullmatch(text.strip())
    if not match:
        return None
    calls = [RawCall(match["name"], match["arguments"])] if match["name"] else []
    return Sorted(match["text"] or "", match["reasoning"] or "", calls)


def _bare_patch(text: str) -> Sorted | None:
    patch = text.strip()
    if not patch.startswith("*** Begin Patch"):
        return None
    whole = patch.rstrip("* ").endswith("*** End Patch")
    if not whole and "*** End Patch" in patch:
        return None
    return Sorted(calls=[RawCall("apply_patch" if whole else "", patch)])
