"""Chooses small faults to plant in source files: another operator, another constant, a dropped statement."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING

from ossbridge.text import one_line
from ossbridge.workspace.code.parsing import Language, language_of, parse

if TYPE_CHECKING:
    from tree_sitter import Node

_OPPOSITES = "+ -,* /,+= -=,*= /=,++ --,== !=,=== !==,< <=,> >=,&& ||,and or,<< >>,True False,true false"
_SWAPS = {
    **{one: other for pair in _OPPOSITES.split(",") for one, other in (pair.split(), pair.split()[::-1])},
    "//": "*",
    "%": "*",
    "**": "*",
    "is": "is not",
    "is not": "is",
    "in": "not in",
    "not in": "in",
}
# These patterns match the node types of all the grammars.
_OPERATION = re.compile(r"(?:binary|boolean|comparison|augmented|compound|update|inc|dec)_\w+|assignment_statement")
_NUMBER = re.compile(r"integer|float|number|(?:int|integer|float)_literal")
_STRING_TEXT = re.compile(r"string_content|string_fragment|interpreted_string_literal_content")
_USES_A_STRING = re.compile(r"return_\w+|expression_list|comparison_operator|binary_\w+|match_arm|block")
_EFFECT = re.compile(r"call\w*|await\w*|(?:augmented|compound)_\w+|assignment_expression|update_expression")
_DROPPED = re.compile(r"(?:raise|throw|assignment|inc|dec)_statement")
_CHOICE = re.compile(r"if_\w+|elif_clause|conditional_expression|ternary_expression")
_FUNCTION = re.compile(r"\w*function\w*|method_\w+|func_literal")
_NOT_RUN = re.compile(
    r"type|type_\w*(?:annotation|declaration|arguments)|\w+_type|decorator|\w*attribute_item|import_\w+"
)
_NOT_WORTH_A_TEST = re.compile(
    rb"if (?:__name__ ==|(?:typing\.)?TYPE_CHECKING)"
    rb"|(?:self\.)?(?:_?log(?:ger|ging)?|console|warnings)\.|assert\b|debug_assert"
)


@dataclass(frozen=True)
class PlantedFault:
    """`new` takes the place of the bytes from `start` to `stop`."""

    path: str
    start: int
    stop: int
    new: bytes

    def planted_in(self, source: bytes) -> bytes:
        return source[: self.start] + self.new + source[self.stop :]

    def described(self, source: bytes) -> str:
        number = source.count(b"\n", 0, self.start) + 1
        texts = (version.split(b"\n")[number - 1] for version in (source, self.planted_in(source)))
        old, new = (one_line(text.decode("utf-8-sig", "replace")) for text in texts)
        return f"{self.path}:{number}: `{old}` " + ("is dropped" if new in ("pass", ";") else f"becomes `{new}`")


def chosen(sources: Mapping[str, bytes], most: int) -> list[PlantedFault]:
    """The same sources always give the same faults, spread over all the files. This blocks."""
    each_file = [islice(_faults(path, source), most) for path, source in sorted(sources.items())]
    return list(islice(filter(None, chain.from_iterable(zip_longest(*each_file))), most))


def respaced(source: bytes, faults: Sequence[PlantedFault]) -> bytes:
    """Return the same program in other bytes, with a space after each fault's place, unless that is in a string."""
    for stop in sorted({fault.stop for fault in faults if fault.start < fault.stop}, reverse=True):
        source = source[:stop] + b" " + source[stop:]
    return source + b"\n"


def _faults(path: str, source: bytes) -> Iterator[PlantedFault]:
    language = language_of(path)
    root = parse(language, source) if language else None
    if not (language and root):
        return
    faults = [PlantedFault(path, *change) for node in _code(root) for change in _changes(node, language)]
    for fault in sorted(faults, key=lambda fault: hashlib.sha256(repr(fault).encode()).digest()):
        # A grammar may not know all of a file's syntax. Its compiler then has the last word.
        if root.has_error or ((planted := parse(language, fault.planted_in(source))) and not planted.has_error):
            yield fault


def _code(root: "Node") -> Iterator["Node"]:
    """Yield the nodes and tokens that a test should care about, so no types, logging or tests."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        before = node.prev_named_sibling if node.type in ("mod_item", "function_item") else None
        is_test = before and before.type == "attribute_item" and re.search(rb"\btest\b", before.text or b"")
        is_statement = node.type.endswith("_statement")
        if not (
            is_test or _NOT_RUN.fullmatch(node.type) or (is_statement and _NOT_WORTH_A_TEST.match(node.text or b""))
        ):
            yield node
            waiting += node.children


def _changes(node: "Node", language: Language) -> Iterator[tuple[int, int, bytes]]:
    start, stop, parent = node.start_byte, node.end_byte, node.parent
    if parent is None:
        return
    is_operator = not node.is_named and _OPERATION.fullmatch(parent.type)
    is_truth = node.type in ("true", "false") and not parent.type.endswith("_pattern")
    if is_operator and node.type in _SWAPS:
        yield start, stop, _SWAPS[node.type].encode()
    elif is_truth:
        yield start, stop, _SWAPS[(node.text or b"").decode()].encode()
    elif node.is_named and _NUMBER.fullmatch(node.type):
        if number := re.fullmatch(rb"(0|[1-9]\d{0,17})(\.\d+)?", node.text or b""):
            yield start, stop, b"%d%b" % (int(number[1]) + 1, number[2] or b"")
    elif _STRING_TEXT.fullmatch(node.type):
        if parent.parent and _USES_A_STRING.fullmatch(parent.parent.type) and not _is_docstring(parent, language):
            yield start, start, b"X"
    elif _can_be_dropped(node, language):
        yield start, stop, b"pass" if language == "python" else b";"
    elif node.is_named and _CHOICE.fullmatch(node.type) and (condition := node.child_by_field_name("condition")):
        negated = b"not (%b)" if language == "python" else b"(!(%b))"
        yield condition.start_byte, condition.end_byte, negated % (condition.text or b"")


def _is_docstring(string: "Node", language: Language) -> bool:
    return language == "python" and string.parent is not None and string.parent.type == "block"


def _can_be_dropped(node: "Node", language: Language) -> bool:
    """A statement that defines a name stays, since any use of the code would crash without it."""
    inner = node.named_children[0] if node.named_child_count else None
    if node.type == "return_statement":
        has_effect = inner is not None and language != "go"
    elif node.type == "expression_statement" and inner:
        sets_a_field = inner.type == "assignment" and inner.named_children[0].type in ("attribute", "subscript")
        has_effect = sets_a_field or bool(_EFFECT.fullmatch(inner.type))
    else:
        has_effect = bool(_DROPPED.fullmatch(node.type))
    owner = node.parent if has_effect else None
    while owner and not _FUNCTION.fullmatch(owner.type):
        owner = owner.parent
    return owner is not None
