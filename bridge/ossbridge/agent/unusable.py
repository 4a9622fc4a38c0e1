"""What is wrong with a reply that cannot be used, in words for a person and for the model."""

from typing import Literal

Fault = Literal[
    "empty",
    "reasoning_alone",
    "no_tool",
    "unknown_tool",
    "broken_json",
    "broken_markup",
    "call_amid_prose",
    "unsupported_argument",
    "unclear_command",
    "too_many_calls",
    "cut",
    "bad_rewrite",
    "unparsed",
]
"""The log keeps these names, so that they can be counted. `unparsed` is a reply that the server could not parse."""

NO_CALL = "To use a tool, make a real tool call with JSON arguments. If you are done, give your final answer."


class Unusable(Exception):
    """Nothing of the reply is run or stored. `what` completes "The model's reply ...". `nudge` is for the model."""

    def __init__(self, what: str, nudge: str, kind: Fault = "unparsed") -> None:
        super().__init__(what)
        self.what = what
        self.nudge = nudge
        self.kind = kind


class Cut(Unusable):
    """It ran out of tokens, which asking again in the same way would only repeat."""

    def __init__(self) -> None:
        super().__init__(
            "was cut off at the token limit",
            "Your reply was too long and was discarded. "
            "Think less, and take one small step: split a large edit into several.",
            "cut",
        )


class BadRewrite(Unusable):
    def __init__(self, what: str) -> None:
        super().__init__(what, f"Your last reply {what}, and was not used.", "bad_rewrite")
