"""An evaluation's trials, and what may be concluded from them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations
from typing import Any

from ossbridge.settings import Effort, Strategy

SERVER_FAILURE = "the server failed"
SIZES = ((0, "no change"), (10, "up to 10 lines"), (50, "11 to 50 lines"), (math.inf, "over 50 lines"))
CHANCE = 0.05
_Z = 1.96


@dataclass(frozen=True)
class Setting:
    """One way to run the tasks. None is as for any task."""

    model: str | None = None
    effort: Effort | None = None
    best_of: int | None = None
    agent: str | None = None
    strategy: Strategy | None = None

    def __str__(self) -> str:
        parts = (
            self.agent,
            self.model,
            self.strategy and f"strategy {self.strategy}",
            self.effort and f"effort {self.effort}",
            self.best_of and f"best of {self.best_of}",
        )
        return ", ".join(str(part) for part in parts if part) or "default"


@dataclass(frozen=True)
class Trial:
    """One task, under one setting."""

    task: str
    title: str
    lines: int
    failure: str
    """Why it is not solved, and empty if it is."""
    session_id: str = ""
    model: str = ""
    status: str = ""
    trusted: bool = False
    """Its receipt said `completed`, with no warning."""
    seconds: float = 0
    tokens: int = 0
    slips: Mapping[str, int] = field(default_factory=dict)
    detail: str = ""
    """The error, the check's output or the answer."""


@dataclass(frozen=True)
class Score:
    setting: Setting
    trials: tuple[Trial, ...]

    @property
    def graded(self) -> list[Trial]:
        """A failure of the server is no failure of the model."""
        return [trial for trial in self.trials if trial.failure != SERVER_FAILURE]

    @property
    def solved(self) -> int:
        return sum(not trial.failure for trial in self.trials)

    def to_dict(self) -> dict[str, Any]:
        """The time and tokens for each solved task include those spent on the others."""
        graded, solved = self.graded, self.solved
        sizes: dict[str, list[Trial]] = {}
        for trial in sorted(graded, key=lambda trial: trial.lines):
            sizes.setdefault(next(name for most, name in SIZES if trial.lines <= most), []).append(trial)
        return {
            "setting": str(self.setting),
            **asdict(self.setting),
            "model": next((trial.model for trial in self.trials if trial.model), self.setting.model),
            "tasks": len(graded),
            "solved": solved,
            "interval": interval(solved, len(graded)),
            "server_failures": len(self.trials) - len(graded),
            "seconds_per_solved": round(sum(trial.seconds for trial in graded) / solved, 1) if solved else None,
            "tokens_per_solved": round(sum(trial.tokens for trial in graded) / solved) if solved else None,
            "by_size": {
                name: {"tasks": len(some), "solved": sum(not one.failure for one in some)}
                for name, some in sizes.items()
            },
            "trusted": sum(trial.trusted for trial in graded),
            "trusted_but_wrong": sum(trial.trusted and bool(trial.failure) for trial in graded),
            "failures": dict(Counter(trial.failure for trial in graded if trial.failure).most_common()),
            "slips": dict(sum((Counter(trial.slips) for trial in graded), Counter[str]()).most_common()),
            "trials": [asdict(trial) | {"solved": not trial.failure} for trial in self.trials],
        }


@dataclass(frozen=True)
class Comparison:
    """Task by task, over those that both settings were graded on."""

    first: Score
    second: Score

    @property
    def only(self) -> tuple[int, int]:
        """How many tasks only the first solved, and only the second."""
        theirs = {trial.task: not trial.failure for trial in self.second.graded}
        pairs = Counter((not trial.failure, theirs[trial.task]) for trial in self.first.graded if trial.task in theirs)
        return pairs[True, False], pairs[False, True]

    @property
    def p(self) -> float:
        """McNemar's exact test: how often two equal settings would differ at least this much."""
        count = sum(self.only)
        return min(1.0, 2 * sum(math.comb(count, fewer) for fewer in range(min(self.only) + 1)) / (1 << count))

    def to_dict(self, threshold: float) -> dict[str, Any]:
        first, second = str(self.first.setting), str(self.second.setting)
        ahead = first if self.only[0] > self.only[1] else second
        verdict = "The difference could be chance" if self.p >= threshold else f"[{ahead}] is better"
        verdict = verdict if any(self.only) else "There is no difference"
        counts = f"[{first}] alone solved {self.only[0]}, and [{second}] alone {self.only[1]}."
        return {
            "first": first,
            "second": second,
            "only_first": self.only[0],
            "only_second": self.only[1],
            "p": round(self.p, 4),
            "could_be_chance": self.p >= threshold,
            "text": f"{counts} {verdict} (p = {self.p:.2g}).",
        }


@dataclass(frozen=True)
class Evaluation:
    source: str
    """What the tasks are from, in a few words."""
    scores: tuple[Score, ...]
    passed_over: Mapping[str, int] = field(default_factory=dict)
    """For each reason, how many commits made no task."""
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        comparisons = [Comparison(*pair) for pair in combinations(self.scores, 2)]
        # Among many comparisons, one would otherwise seem to differ by chance alone.
        threshold = CHANCE / max(len(comparisons), 1)
        recommended = _recommended(self.scores, threshold)
        return {
            "results": [score.to_dict() for score in self.scores],
            "source": self.source,
            "passed_over": dict(self.passed_over),
            "comparisons": [comparison.to_dict(threshold) for comparison in comparisons],
            "recommended": str(recommended.setting) if recommended else None,
            "warnings": list(self.warnings),
        }


def interval(solved: int, tasks: int) -> tuple[float, float]:
    """Wilson's 95% interval for the share."""
    if not tasks:
        return 0.0, 1.0
    middle = (solved + _Z**2 / 2) / (tasks + _Z**2)
    reach = _Z * math.sqrt(solved * (tasks - solved) / tasks + _Z**2 / 4) / (tasks + _Z**2)
    return round(max(middle - reach, 0), 3), round(min(middle + reach, 1), 3)


def _recommended(scores: Sequence[Score], threshold: float) -> Score | None:
    """The cheapest of those that cannot be told from the best. None unless the best has beaten some other."""
    best = max(scores, key=lambda score: score.solved / max(len(score.graded), 1))
    level = [
        score for score in scores if (pair := Comparison(best, score)).p >= threshold or pair.only[0] < pair.only[1]
    ]
    if len(level) == len(scores):
        return None
    return min(
        level,
        key=lambda score: sum(trial.tokens for trial in score.graded) / score.solved if score.solved else math.inf,
    )
