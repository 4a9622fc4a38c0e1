"""Whether an answer says that files were changed, or that the result was tried."""

import re
from collections.abc import Mapping

from ossbridge.checks.answers.values import strings_in
from ossbridge.warning import TaskWarning

NOTHING_CHANGED = TaskWarning("nothing_changed", "The answer speaks of changes, but no file changed.")
NOTHING_RUN = TaskWarning(
    "nothing_run", "The answer says that the code builds or passes, but no command was run on the final files."
)
RUN_IT = "You say that it builds or passes, but ran no command after your last edit. Run one now, or do not say so."

_DONE = (
    "(?:added|applied|changed|corrected|created|deleted|edited|fixed|implemented|modified|moved|patched|refactored"
    "|removed|renamed|replaced|resolved|rewritten|rewrote|updated|written|wrote)"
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
_TRIED = re.compile(
    r"\b(?:it|code|file|project|crate|package|module|build|everything|\w+\.\w+`?) (?:now |still |all )*"
    r"(?:compiles|builds|type-?checks)(?= (?:now|again|cleanly|fine|successfully|without|and)\b|[,;]|\W*$)"
    r"|\b(?:tests?|suite|build|checks?|mypy|tsc|ruff|lint(?:er)?)`? (?:(?:now|still|all|is|are) )*"
    r"(?:pass(?:es|ed|ing)?|succeed(?:s|ed)|green|clean)"
    r"(?= (?:now|again|cleanly|successfully|without|and)\b|[,;]|\W*$)"
    r"|\b(?:I|we)(?:['’]ve| have)? (?:also )?(?:ran|run|re-?ran) (?:the|all) (?:\w+ )?(?:tests?|suite|build)\b",
    re.IGNORECASE,
)
_DONE_KEY = re.compile(rf"(?:(?:is|was|files?)_?)?{_DONE}(?:_?files)?", re.IGNORECASE)
_TRIED_KEY = re.compile(r"compiles|builds|(?:tests?|build)_?pass(?:es|ed|ing)?", re.IGNORECASE)
_HEDGE = re.compile(r"\b(?:no|not|nothing|none|never|already|if|once|after|when|would|could|should)\b|n['’]t\b", re.I)
_AIM = re.compile(r"\b(?:so|until|ensures?|makes?|verify|check that|confirm that|whether|will|expect)\b", re.I)


def claims_a_change(answer: object) -> bool:
    """The answer is prose, or the value that a schema asked for."""
    return _sets(_DONE_KEY, answer) or any(_claims(_CLAIM, text) for text in _texts(answer))


def claims_a_run(answer: object) -> bool:
    """Whether it says what only a command could have shown, and not just what the change is meant to bring about."""
    claims = (claim for text in _texts(answer) for claim in _claims(_TRIED, text))
    return _sets(_TRIED_KEY, answer) or any(not _AIM.search(claim) for claim in claims)


def _claims(pattern: re.Pattern[str], text: str) -> list[str]:
    """Return each sentence up to the end of its claim. What is denied, supposed or in a code block is no claim."""
    prose = "\n".join(text[:20_000].split("```")[::2])
    prose = re.sub(r" with (?:no|zero|0) ", " without ", prose)
    matches = (pattern.search(sentence) for sentence in re.split(r"(?<=[.!?;])\s+|\n", prose))
    return [one.string[: one.end()] for one in matches if one and not _HEDGE.search(one.string[: one.end() + 8])]


def _texts(answer: object) -> list[str]:
    """One word deep in a value, as in a list of commits that each have the kind `added`, is about something else."""
    own = list(answer.values()) if isinstance(answer, Mapping) else [answer]
    return [text for text in strings_in(answer) if " " in text or text in own]


def _sets(key: re.Pattern[str], answer: object) -> bool:
    """Whether such a field of the value is true, or lists something."""
    fields = answer.items() if isinstance(answer, Mapping) else ()
    return any(key.fullmatch(name) and value and isinstance(value, (bool, list)) for name, value in fields)
