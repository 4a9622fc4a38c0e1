"""What is wrong with a reply that cannot be used, in words for a person and for the model."""

NO_CALL = "To use a tool, make a real tool call with JSON arguments. If you are done, give your final answer."


class Unusable(Exception):
    """Nothing of the reply is run or stored. `what` completes "The model's reply ...". `nudge` is for the model."""

    def __init__(self, what: str, nudge: str) -> None:
        super().__init__(what)
        self.what = what
        self.nudge = nudge


class Cut(Unusable):
    """It ran out of tokens, which asking again in the same way would only repeat."""

    def __init__(self) -> None:
        super().__init__(
            "was cut off at the token limit",
            "Your reply was too long and was discarded. "
            "Think less, and take one small step: split a large edit into several.",
        )
