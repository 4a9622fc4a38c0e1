"""What the measurements hand to the report."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Comparison:
    """One figure, for each harness by name."""

    title: str
    unit: str
    values: Mapping[str, float]
    higher_is_better: bool = False


@dataclass(frozen=True)
class Target:
    """`ours` should be at most `factor` times `reference`."""

    title: str
    unit: str
    ours: float
    reference: float
    reference_name: str
    factor: float = 1
    at_least: bool = False
    """Turns the bound round."""

    @property
    def ratio(self) -> float:
        return self.ours / self.reference

    @property
    def met(self) -> bool:
        return self.ratio >= self.factor if self.at_least else self.ratio <= self.factor


@dataclass
class Findings:
    comparisons: list[Comparison] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    tables: list[list[list[str]]] = field(default_factory=list)
    """Details, each with its headings first."""

    def add(self, other: "Findings") -> None:
        self.comparisons += other.comparisons
        self.targets += other.targets
        self.tables += other.tables


def amount(value: float, unit: str = "") -> str:
    """To about three digits."""
    decimals = 0 if value >= 100 or value == int(value) else 1 if value >= 10 else 2
    return f"{value:,.{decimals}f} {unit}".strip()
