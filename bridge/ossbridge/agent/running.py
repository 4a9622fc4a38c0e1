"""Keeps the model aware of its jobs and previews."""

from collections.abc import Callable, Sequence

from ossbridge.model.messages import Message


def reminder(running: Sequence[str], messages: Callable[[], Sequence[Message]]) -> str:
    """Of those that the conversation no longer mentions, as after a compaction."""
    said = [message.text for message in messages()] if running else []
    return "\n".join(sentence for sentence in running if not any(sentence in text for text in said))
