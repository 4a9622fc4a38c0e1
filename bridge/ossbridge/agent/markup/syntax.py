"""The ways to write a call's arguments. Each reader takes all that the model wrote for the call, or nothing."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ossbridge.agent.envelope import calls_in
from ossbridge.agent.loose_json import json_value, leading_json
from ossbridge.model.messages import RawCall

Read = tuple[list[RawCall], int]
"""The calls, and where their text ends."""


@dataclass(frozen=True)
class Body:
    """The place in `text` where a call's head ends. `ends` is its dialect's closing marker."""

    text: str
    start: int
    name: str
    ends: str

    def called(self, arguments: dict[str, Any], end: int) -> Read:
        return [RawCall(self.name, json.dumps(arguments))], end

    def up_to_the_marker(self) -> int:
        end = self.text.find(self.ends, self.start) if self.ends else -1
        return len(self.text) if end < 0 else end


Reader = Callable[[Body], Read | None]

_BLANK = re.compile(r"\s*+")
_AFTER_JSON = re.compile(r"[\]}]*+(?:\s*+```(?=<))?")
_PREFIX = r"(?:｜DSML｜ ?|steptml:)?"
_TAG = f"{_PREFIX}parameter"
_PARAMETER = re.compile(rf"<{_TAG}(?:=| name=)[\"']?([\w.-]++)[\"']?(?: string=\"\w++\")?>")
_PARAMETER_END = re.compile(rf"</{_TAG}>\s*+\Z")
_PADDING = re.compile(r"\A\r?\n|\r?\n\Z")
_PAIR = re.compile(r"\s*+<arg_key>\s*+([\w.-]++)\s*+</arg_key>\s*+<arg_value>")
_PAIR_TAG = re.compile(r"</?arg_(?:key|value)>")
_GEMMA_TOKEN = re.compile(
    r"""\s*+(?:(?P<quote><\|"\|>|<escape>)(?P<text>.*?)(?P=quote)
        |(?P<json>"(?:[^"\\]|\\.)*+"|[\[\]{},:]|(?:true|false|null|-?\d[\d.eE+-]*+)(?=\s*+[,\]}]))
        |(?P<key>[\w.-]++)(?=\s*+:))""",
    re.DOTALL | re.VERBOSE,
)


def skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def envelopes(body: Body) -> Read | None:
    """`{"name": …, "arguments": …}`, or a list of them."""
    value, end = _json(body)
    calls = calls_in(value)
    return (calls, end) if calls else None


def arguments(body: Body) -> Read | None:
    """A JSON object."""
    value, end = _json(body)
    return body.called(value, end) if isinstance(value, dict) else None


def parameters(body: Body) -> Read | None:
    """`<parameter=key>value</parameter>`. Nothing is escaped, so a value ends only where the next tag begins."""
    text, found = body.text, dict[str, Any]()
    position = skip(_BLANK, text, body.start)
    while opening := _PARAMETER.match(text, position):
        following = text.find(opening[0][: opening[0].index("=") + 1], opening.end())
        value, position = _parameter(body, opening, len(text) if following < 0 else following)
        if value is None or opening[1] in found:
            return None
        found[opening[1]] = _PADDING.sub("", value) if _is_padded(opening, value) else value
    if found:
        return body.called(found, position) if text.startswith((body.ends, "</tool_call>"), position) else None
    end = text.find(body.ends, position)
    if end < 0 or "parameter" in text[position:end].partition("{")[0]:
        return None
    return [RawCall(body.name, text[position:end].strip() or "{}")], end


def keys_and_values(body: Body) -> Read | None:
    """`<arg_key>key</arg_key><arg_value>value</arg_value>`."""
    text, position, found = body.text, body.start, dict[str, Any]()
    ending = re.compile(rf"</arg_value>\s*+(?=<arg_key>|{re.escape(body.ends)})")
    while pair := _PAIR.match(text, position):
        end = ending.search(text, pair.end())
        if not end or pair[1] in found or _PAIR_TAG.search(text, pair.end(), end.start()):
            return None
        found[pair[1]], position = text[pair.end() : end.start()], end.end()
    return body.called(found, position) if text.startswith(body.ends, position) else None


def bare_keys(body: Body) -> Read | None:
    """`{key:<|"|>value<|"|>}`. Once a server has stripped those quotes, nothing shows where a value ends."""
    position, depth, pieces = body.start, 0, []
    while token := _GEMMA_TOKEN.match(body.text, position):
        position = token.end()
        pieces.append(token["json"] or json.dumps(token["key"] or token["text"]))
        depth += (token["json"] == "{") - (token["json"] == "}")
        if not depth:
            value = json_value(" ".join(pieces))
            return body.called(value, position) if isinstance(value, dict) else None
    return None


def python(body: Body) -> Read | None:
    """`name(key="value")`, in a list or a line each. It is parsed, never run."""
    end = body.up_to_the_marker()
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(body.text[body.start : end].strip()).body
        values = [statement.value if isinstance(statement, ast.Expr) else statement for statement in statements]
        calls = [
            _python_call(one) for value in values for one in (value.elts if isinstance(value, ast.List) else [value])
        ]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    return (calls, end) if calls else None


def _python_call(node: ast.AST) -> RawCall:
    if not isinstance(node, ast.Call) or node.args:
        raise ValueError("not a call with keywords alone")
    found = {keyword.arg: ast.literal_eval(keyword.value) for keyword in node.keywords if keyword.arg}
    if len(found) < len(node.keywords):
        raise ValueError("a keyword is repeated or has no name")
    return RawCall(ast.unparse(node.func), json.dumps(found, allow_nan=False))


def _json(body: Body) -> tuple[Any, int]:
    if found := leading_json(body.text, body.start):
        return found[0], skip(_AFTER_JSON, body.text, found[1])
    end = body.up_to_the_marker()
    return json_value(body.text[body.start : end]), end


def _parameter(body: Body, opening: re.Match[str], limit: int) -> tuple[str | None, int]:
    """The value, and where the next tag begins. `limit` is where the next parameter does, of this call or another."""
    text, start = body.text, opening.end()
    # A later call without parameters has a closing marker too, so the first that follows a closed value wins.
    closed = re.compile(rf"</{_TAG}>\s*+(?={re.escape(body.ends)}|</tool_call>)").search(text, start, limit)
    closed = closed or _PARAMETER_END.search(text, start, limit)
    if closed:
        value = text[start : closed.start()]
        # XML of the user's own has its tags in pairs. An odd one shows that a neighbour was swallowed.
        paired = len(re.findall(rf"<{_TAG}\b", value)) == len(re.findall(rf"</{_TAG}>", value))
        return value if paired else None, closed.end()
    # Qwen drops the last `</parameter>`. A value that holds more markup was damaged in some other way.
    last = text.rfind(body.ends, start, limit)
    last = last if last >= 0 else text.rfind("</tool_call>", start, limit)
    value = text[start:last]
    if (
        last < 0
        or "name=" in opening[0]
        or re.search(rf"parameter[=>]|</?(?:{_PREFIX}param|function\b|invoke\b|{re.escape(opening[1])}>)", value)
    ):
        return None, start
    # After one line, a blank one may be the value's own line break or the place of the tag.
    return None if re.fullmatch(r"\n?.*\n\n+", value) else value, last


def _is_padded(opening: re.Match[str], value: str) -> bool:
    """Qwen sets each value on lines of its own. The `name="…"` forms do not, so a file's last line break is its own."""
    return "name=" not in opening[0] or value.startswith("\n")
