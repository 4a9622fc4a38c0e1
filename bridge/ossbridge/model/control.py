"""Keeps control-token strings in text from becoming control tokens."""

from typing import Any


def escape(text: str) -> str:
    return text.replace("<|", "<\u200b|")


def unescape(value: Any) -> Any:
    """Undo `escape` in every string of a JSON value that the model wrote."""
    if isinstance(value, str):
        return value.replace("<\u200b|", "<|")
    if isinstance(value, list):
        return [unescape(item) for item in value]
    if isinstance(value, dict):
        return {key: unescape(item) for key, item in value.items()}
    return value
