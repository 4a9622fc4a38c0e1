"""Finds a call that the server left in the reply's text. One that the text merely quotes is not a call."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from ossbridge.model.messages import Draft, RawCall

OPENINGS = (
    "<|",
    "<tool_call>",
    "<function=",
    "<think>",
    "{",
    "to=",
    "analysis",
    "commentary",
    "assistant",
    "*** Begin Patch",
)
"""How such a reply begins. Text that might begin so is not shown until it is whole."""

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
# Four spaces would make it Markdown's indented code, and a tag that words follow is being talked about.
_TAG_OPENING = re.compile(r"^ {0,3}(?=<(?:tool_call|function=[^>\n]*+)(?:>\s*+(?:[\[{<]|\Z)|\Z))", re.MULTILINE)
_TAGGED = re.compile(
    r"\s*(?:<tool_call>\s*)?(?:<function=(?P<name>[^>\n]+)>(?P<body>.*?)</function>(?:\s*</tool_call>)?"
    r"|(?P<json>[\[{].*?)</tool_call>)\s*",
    re.DOTALL,
)
_PARAMETER = re.compile(r"<parameter=([^<>\n]+)>\n?(.*)", re.DOTALL)
_THINKING = re.compile(r"\s*<think>(.*?)(?:</think>|\Z)", re.DOTALL)


def recover(draft: Draft) -> Draft:
    """`draft`, with what leaked into its text put in its place. A call without a name is one that is not plain."""
    for reader in READERS:
        if not draft.calls and (found := reader(draft.text)):
            draft = replace(
                draft, text=found.text, reasoning=draft.reasoning + found.reasoning, calls=found.calls, raw=""
            )
    return draft


def _thinking(text: str) -> Draft | None:
    match = _THINKING.match(text)
    return match and Draft(text[match.end() :].lstrip(), match[1].strip())


def _harmony(text: str) -> Draft | None:
    if not _HARMONY.match(text):
        return None
    answer = reasoning = preamble = ""
    position = 0
    while message := _HARMONY_MESSAGE.match(text, position):
        header, body, position = message[1], message[2], message.end()
        if recipient := re.search(r"to=([\w.-]+)", header):
            return Draft(preamble, reasoning, (RawCall(recipient[1], body),))
        if "final" in header:
            answer += body
        elif "analysis" in header:
            reasoning += body
        else:
            preamble += body
    return Draft(answer, reasoning)


def _stripped_harmony(text: str) -> Draft | None:
    match = _STRIPPED.fullmatch(text.strip())
    if not match:
        return None
    calls = (RawCall(match["name"], match["arguments"]),) if match["name"] else ()
    return Draft(match["text"] or "", match["reasoning"] or "", calls)


def _tags(text: str) -> Draft | None:
    """Qwen's two forms. They count when they open a line outside a code fence and nothing else follows them."""
    opening = _TAG_OPENING.search(text)
    if not opening or any(text.count(fence, 0, opening.start()) % 2 for fence in ("```", "~~~")):
        return None
    calls, position = [], opening.start()
    while match := _TAGGED.match(text, position):
        position = match.end()
        if match["json"]:
            calls.append(RawCall("", match["json"]))
        else:
            found = map(_PARAMETER.search, match["body"].split("</parameter>")[:-1])
            parameters = {one[1]: one[2].removesuffix("\n") for one in found if one}
            calls.append(RawCall(match["name"], json.dumps(parameters) if parameters else match["body"]))
    rest = text[position:]
    if rest and calls and not _TAG_OPENING.match(rest):
        return None
    return Draft(text[: opening.start()].strip(), calls=(RawCall("", ""),) if rest else tuple(calls))


def _bare_patch(text: str) -> Draft | None:
    patch = text.strip()
    if not patch.startswith("*** Begin Patch"):
        return None
    whole = patch.rstrip("* ").endswith("*** End Patch")
    if not whole and "*** End Patch" in patch:
        return None
    return Draft(calls=(RawCall("apply_patch" if whole else "", patch),))


READERS: tuple[Callable[[str], Draft | None], ...] = (_thinking, _harmony, _stripped_harmony, _tags, _bare_patch)
