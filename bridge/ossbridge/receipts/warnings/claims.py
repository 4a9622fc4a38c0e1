"""Whether an answer says that files were changed."""

import re

from ossbridge.warning import TaskWarning

NOTHING_CHANGED = TaskWarning("nothing_changed", "The answer speaks of changes, but no file changed.")

_DONE = (
    "(?:added|applied|changed|corrected|created|deleted|edited|fixed|implemented|modified|moved|patched|refactored"
    "|removed|renamed|replaced|rewritten|rewrote|updated|written|wrote)"
)
_CLAIM = re.compile(
    rf"\b(?:I|we)(?:['’]ve| have)?(?: (?:also|now|just|successfully))* "
    rf"(?:{_DONE}|made the (?:\w+ )?(?:change|edit|fix))"
    # The last of several things that the model did, unless a clause with a subject of its own came between.
    rf"|\b(?:I|we) (?:(?!\b(?:that|which|who|it)\b)[^:]){{1,200}}(?:, then| and(?: then)?) {_DONE}(?![\w-])"
    rf"|^[\W\d]{{0,8}}(?:done\W+)?(?:successfully )?{_DONE}(?![\w-])(?!:? (?:in|on|at|by)\b|:)"
    rf"|\b(?:(?:has|have) (?:now )?been|(?:is|are) now)(?: successfully)? {_DONE}\b"
    r"|^\W{0,8}(?:patch|changes?|fix) (?:applied|made)\b",
    re.IGNORECASE,
)
_HEDGE = re.compile(r"\b(?:no|not|nothing|none|never|already|if|once|after|when|would|could|should)\b|n['’]t\b", re.I)


def claims_a_change(answer: str) -> bool:
    """What is denied, supposed or in a code block is no claim."""
    prose = "\n".join(answer[:20_000].split("```")[::2])
    claims = ((sentence, _CLAIM.search(sentence)) for sentence in re.split(r"(?<=[.!?;])\s+|\n", prose))
    return any(claim and not _HEDGE.search(sentence[: claim.end() + 8]) for sentence, claim in claims)
