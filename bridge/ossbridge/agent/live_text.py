"""Decides which of a reply's text may be shown before the reply is whole. What was shown cannot be taken back."""

import re

from ossbridge.agent.leaks import OPENINGS, sort_out
from ossbridge.agent.markup.dialects import DIALECTS, THOUGHT_ENDS, THOUGHTS
from ossbridge.agent.markup.scan import MARKERS
from ossbridge.events import TextDelta, ThoughtDelta
from ossbridge.model.control import unescape

Delta = TextDelta | ThoughtDelta

MAX_LOOKS = 8
"""How often held text is searched for the end of its reasoning."""

STOPS = (*MARKERS, *THOUGHTS, *THOUGHT_ENDS, '{"name"', "{'name'")
_STOP = re.compile("|".join(map(re.escape, STOPS)))
_STOP_STARTS = {stop[:length] for stop in STOPS for length in range(1, len(stop))}
_LONGEST = max(map(len, STOPS))
_OPENINGS = (*OPENINGS, *(dialect.begins for dialect in DIALECTS if dialect.begins), *THOUGHTS)
# A first word may yet turn out to be a tool's name, with its arguments right behind it.
_NAME_FIRST = re.compile(r"\[\s*+(?:\{|[\w.]*+(?:\(|\Z))|[a-z]\w*+(?: ?\{|\[ARGS|\n?<arg_key|(?:\[\w*+|\n?<?\w*+)\Z)")


class LiveText:
    """Leading reasoning is shown as thought. Other text is shown up to the first marker, and held from there on."""

    def __init__(self, wary: bool) -> None:
        self._wary = wary
        """The text may be reasoning that only its closing tag will give away."""
        self._shown: list[str] = []
        self.held = ""
        """The text that has come but is not shown yet."""
        self._closing = ""
        self._holding = self._after_thought = False
        self._looks = 0

    @property
    def shown(self) -> str:
        return "".join(self._shown)

    @property
    def in_thought(self) -> bool:
        return bool(self._closing)

    def feed(self, event: Delta) -> list[Delta]:
        if isinstance(event, ThoughtDelta):
            self._wary = False
            return [event]
        self.held += event.text
        deltas = self._lone_end(len(event.text)) if self._wary else []
        while not self._holding and (more := self._step()) is not None:
            deltas += more
        return [delta for delta in deltas if delta.text]

    def rest(self, text: str) -> list[Delta]:
        """What is still to show, given the reply's repaired `text`."""
        thought = sort_out(self.held).reasoning
        shown = unescape(self.shown)
        if text.startswith(shown):
            text = text[len(shown) :]
        elif text.lstrip().startswith(shown.strip()):
            text = text.lstrip()[len(shown.strip()) :]
        elif text:
            text = f"\n\n{text}"
        return [delta for delta in (ThoughtDelta(unescape(thought)), TextDelta(text)) if delta.text]

    def _step(self) -> list[Delta] | None:
        """None when more text is needed."""
        if self._closing:
            return self._thought()
        if not self._shown:
            start = self.held.lstrip()
            if opening := next((opening for opening in THOUGHTS if start.startswith(opening)), None):
                self.held, self._closing, self._wary = start[len(opening) :], THOUGHTS[opening], False
                return []
            head = start[:200]
            if (
                self._wary
                or _NAME_FIRST.match(head)
                or any(head.startswith(o) or o.startswith(head) for o in _OPENINGS)
            ):
                return None
        return self._prose()

    def _thought(self) -> list[Delta] | None:
        thought, closed, rest = self.held.partition(self._closing)
        if closed:
            self.held, self._closing, self._after_thought = rest, "", True
            return [ThoughtDelta(thought)]
        # The closing tag may have begun.
        safe = len(thought) - next(
            (n for n in range(len(self._closing), 0, -1) if thought.endswith(self._closing[:n])), 0
        )
        self.held = thought[safe:]
        return [ThoughtDelta(thought[:safe])] if safe else None

    def _prose(self) -> list[Delta] | None:
        pending = self.held.lstrip() if self._after_thought and not self._shown else self.held
        stop = _STOP.search(pending)
        tails = range(max(len(pending) - _LONGEST, 0), len(pending))
        safe = stop.start() if stop else next((at for at in tails if pending[at:] in _STOP_STARTS), len(pending))
        self._holding = bool(stop)
        if not safe:
            return None
        self._shown.append(pending[:safe])
        self.held = pending[safe:]
        return [TextDelta(pending[:safe])]

    def _lone_end(self, new: int) -> list[Delta]:
        """Once reasoning has plainly ended, what follows can be streamed."""
        pending = self.held
        recent = pending[-new - _LONGEST :]
        for end in THOUGHT_ENDS:
            if f"{end}\n" in recent and self._looks < MAX_LOOKS:
                self._looks += 1
                cut = pending.rindex(f"{end}\n") + len(end)
                found = sort_out(pending[:cut])
                if found.lone_end and not (found.text or found.calls or found.fault):
                    self.held, self._wary, self._after_thought = pending[cut:], False, True
                    return [ThoughtDelta(found.reasoning)]
        return []
