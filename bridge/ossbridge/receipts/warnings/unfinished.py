"""Whether a model stopped before it did the work. The answer is read as English."""

import re
from dataclasses import dataclass

from ossbridge.agent.intent import asks_for_a_change, asks_for_words
from ossbridge.checks.answers.claims import claims_a_change
from ossbridge.warning import TaskWarning


@dataclass(frozen=True)
class Unfinished:
    nudge: str
    """What the model is told, once."""
    warning: TaskWarning
    """What the caller is told, if nothing follows."""


def _unfinished(nudge: str, cause: str) -> Unfinished:
    way_out = "If nothing needs changing, say so. If you cannot do it, say why."
    return Unfinished(f"{nudge} {way_out}", TaskWarning("work_not_done", f"The work may not be done: {cause}."))


EDIT_FAILED = _unfinished(
    "Your last edit failed, so that change is not in the file. Read the file and make the edit again.",
    "the model's last edit failed",
)
ONLY_SHOWN = _unfinished(
    "No file has changed: a change that stands in your answer is not applied. Make it with your tools.",
    "the answer shows a change, but no file changed",
)
NOT_BEGUN = _unfinished(
    "You have called no tool, so no file has changed. Make the change with your tools.",
    "the model answered at once, and changed nothing",
)
ONLY_ANNOUNCED = _unfinished(
    "You said what you would do next, but called no tool. Do it now.",
    "the answer announces a step that was never taken",
)

_READ_CHARACTERS = 20_000
_SHORT_ANSWER = 300
_BARE_ANSWER = 40
_DIFF = re.compile(
    r"^ *(?:```+ ?(?:diff|patch)\b|\*\*\* (?:Begin Patch|(?:Update|Add) File:)|@@ -\d+(?:,\d+)? \+\d|<{7} SEARCH"
    r"|--- \S.*\n *\+\+\+ \S)",
    re.MULTILINE,
)
_BARE_DIFF = re.compile(r"^-(?! [a-zA-Z ]+$).*\n\+(?!\+)", re.MULTILINE)
_OFFERS_CODE = re.compile(
    r"\b(?:here(?:'s| is| are)|below is) (?:the|an?|your) (?:\w+ )?"
    r"(?:updated|corrected|fixed|modified|revised|new|refactored|fix|patch|change)\b"
    r"|(?:^|[.,:] |\byou (?:can|should|need to) )(?:please |just )?"
    r"(?:replace|change|update|add|paste|apply)\b.{0,160}:$",
    re.IGNORECASE | re.MULTILINE,
)
_NOTHING_TO_DO = re.compile(
    r"\bno (?:code )?(?:changes?|edits?|fix|modifications?) (?:(?:is|are|was|were) )?(?:needed|required|necessary)"
    r"|\bnothing (?:needs|needed|to (?:change|fix|do))|\bno need to (?:change|edit|modify)"
    r"|(?:n't| not) need (?:any |to be |a )?(?:chang|edit|fix)"
    r"|\balready (?:correct|fixed|there|present|in place|done|set|has|does|is|contains|returns|uses|handles|exists)\b",
    re.IGNORECASE,
)
_STEP = (
    r"(?:(?:now|first|then|next|just|also|quickly|go ahead and|try to|proceed to|start by|begin by) )*"
    r"(?:open|read|look|take a look|check|inspect|examine|view|search|find|locate|grep|list|explore|investigat|see"
    r"|chang|edit|updat|modify|fix|patch|apply|add|creat|writ|rewrit|implement|replac|remov|delet|renam|mov|refactor"
    r"|correct|adjust|make|set|run|re-?run|test|verify|try|retry|use|call|do|start|proceed|continu)(?:e|n?ing)?\b"
)
_OPENING = r"(?:^\W*|[,:—–] ?|\b(?:now|so|next|first|then|ok|okay|and) )"
_INTENT = re.compile(
    rf"{_OPENING}(?:let me|let's|let us|(?:I|we)(?:'ll| will)|(?:I'm|I am) (?:now )?(?:going|about) to) {_STEP}", re.I
)
_NEED = re.compile(rf"(?:{_OPENING}(?:I|we) (?:(?:still|now) )?(?:need to|should|must|have to)|^need to) {_STEP}", re.I)
_AN_OFFER = re.compile(r"\b(?:you|let me know|happy to|next time|in future|later|once|unless)\b|\?\W*$", re.I)

_GIVES_UP = re.compile(
    r"\bI(?: (?:really|still|simply))?(?: cannot| can't| can not| could not| couldn't| won't be able to"
    r"|(?: am|'m| was) (?:unable|not able) to| wasn't able to) (?:safely |\w+ly )?"
    r"(?:do|complete|finish|proceed|continue|go on|help|comply|assist|fulfil+|perform|carry out|make|fix|implement"
    r"|solve|apply|access|edit|modify|change|write|create)\b"
    r"|^\W*(?:unable to|cannot|can't) (?:do|complete|proceed|continue)\b"
    r"|\bI(?: am|'m) (?:blocked|stuck)\b|\bI give up\b"
    r"|\b(?:this|that|it|the task|this task) (?:(?:cannot|can't) be (?:done|completed)|is (?:impossible|not possible)"
    r"(?:\W*$| without| because))"
    r"|\bI(?:'ll| will|'d| would)? need (?:you to|more (?:information|details|context)|to know|access|your"
    r"|(?:the|an?) (?:\S+ ){0,2}(?:key|token|password|credentials?|URL|permission))"
    r"|\b(?:please|could you|can you)(?: please)? (?:provide|clarify|specify|tell me|share|confirm which)\b"
    r"|^\W*(?:which|what|where)\b.*\b(?:should I|do you (?:want|mean)|did you mean|would you like)\b.*\?",
    re.IGNORECASE,
)
_ASKS_FOR_CODE = re.compile(
    r"\b(?:please|could you|can you)(?: please)? (?:provide|share|show|paste)(?: me)?(?: with)? (?:the|your) "
    r"(?:(?:relevant|full|actual|current|complete) )?(?:code|source|contents?|implementation|definition)\b",
    re.IGNORECASE,
)
_SUPPOSED = re.compile(r"^\W*(?:if|should you|otherwise)\b|\b(?:else|at first|initially)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


def gave_up(answer: str) -> bool:
    """Whether it plainly says that the task cannot be done, or asks for something that the work needs."""
    prose = "\n".join(answer[:_READ_CHARACTERS].replace("’", "'").split("```")[::2])
    if _NOTHING_TO_DO.search(prose):
        return False
    sentences = (sentence[:500] for sentence in _SENTENCE_END.split(prose) if not sentence.startswith(">"))
    return any(
        _GIVES_UP.search(re.sub(r'"[^"]*"|`[^`]*`', "it", one)) and not _SUPPOSED.search(one) for one in sentences
    )


def asks_for_code(answer: str) -> bool:
    """As a chat model does, which forgets that it can read the files."""
    return bool(_ASKS_FOR_CODE.search(answer[-_READ_CHARACTERS:]))


def unfinished(
    answer: str, *, changed: bool, last_edit_failed: bool, prompt: str = "", called: bool = True
) -> Unfinished | None:
    """`changed` is whether the model changed any file, and `called` whether it used any tool.

    A `prompt` that asks a question may be answered with code.
    """
    answer = answer[-_READ_CHARACTERS:].replace("’", "'").replace("\r\n", "\n").strip()
    pieces = answer.split("```")
    prose, code = "\n".join(pieces[::2]).strip(), "\n".join(pieces[1::2])
    words_wanted = asks_for_words(prompt)
    # After a change, code at the end of an answer shows what was done.
    shows_code = answer.endswith("```") and (changed or words_wanted)
    if not shows_code and _announces(prose, short=len(prose) <= _SHORT_ANSWER and not (changed or words_wanted)):
        return EDIT_FAILED if last_edit_failed else ONLY_ANNOUNCED
    offers_code = bool(code and _OFFERS_CODE.search(prose))
    if _NOTHING_TO_DO.search(prose) and not (offers_code or claims_a_change(answer)):
        return None
    if last_edit_failed:
        return EDIT_FAILED
    if changed or words_wanted:
        return None
    if offers_code or _DIFF.search(answer) or _BARE_DIFF.search(answer):
        return ONLY_SHOWN
    if not called and len(prose) <= _BARE_ANSWER and asks_for_a_change(prompt):
        return ONLY_SHOWN if code else NOT_BEGUN
    return None


def _announces(prose: str, *, short: bool) -> bool:
    """Only the last sentence counts: an answer may begin with "Let me check" and go on to what it found."""
    last = _SENTENCE_END.split(prose)[-1]
    return not _AN_OFFER.search(last) and bool(_INTENT.search(last) or (short and _NEED.search(last)))
