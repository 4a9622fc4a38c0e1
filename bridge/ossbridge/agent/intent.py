"""Whether a prompt asks for words or for a change. It is read as English."""

import re

_READ_CHARACTERS = 20_000
_ASKS_FOR_WORDS = re.compile(
    r"^\W*(?:how|what|why|which|where|when|who|is|are|does|explain|describe|show|suggest|propose|review|summari[sz]e"
    r"|plan|draft|compare|print|tell me)\b"
    r"|\b(?:do not|don't|without) (?:apply(?:ing)?\b|(?:edit|chang|modify|touch)\w* (?:anything|any files?))",
    re.IGNORECASE,
)
_ASKS_FOR_WORK = re.compile(r"(?:\band|\bthen|[.?!]) (?:please )?(?:fix|mend|change|update|apply|implement)\b", re.I)
_ORDERS_A_CHANGE = re.compile(
    r"(?:^|[.?!,:] |\b(?:and|then|now|also|please|you) )(?:fix|mend|correct|change|update|edit|modify|implement|add"
    r"|write|rewrite|create|make|rename|replace|remove|refactor|convert|migrate|port|annotate|extract|simplify) ",
    re.IGNORECASE | re.MULTILINE,
)


def asks_for_words(prompt: str) -> bool:
    prompt = prompt[:_READ_CHARACTERS].replace("’", "'")
    return bool(_ASKS_FOR_WORDS.search(prompt)) and not _ASKS_FOR_WORK.search(prompt)


def asks_for_a_change(prompt: str) -> bool:
    """A prompt may plainly ask for neither, as "Run the tests" does."""
    return bool(_ORDERS_A_CHANGE.search(prompt[:_READ_CHARACTERS])) and not asks_for_words(prompt)
