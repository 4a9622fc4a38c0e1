"""Walks a JSON value, such as an answer's `data`."""

from collections.abc import Iterator, Mapping


def parts_of(value: object) -> Iterator[object]:
    """Yield the value and all that it holds, in their order."""
    waiting = [value]
    while waiting:
        part = waiting.pop()
        yield part
        inner = list(part.values()) if isinstance(part, Mapping) else part
        waiting += reversed(inner) if isinstance(inner, (list, tuple)) else ()


def strings_in(value: object) -> list[str]:
    return [part for part in parts_of(value) if isinstance(part, str)]
