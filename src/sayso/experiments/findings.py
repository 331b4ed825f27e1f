"""What a reproduction finds: tables of figures beside the paper's, and verdicts on its claims."""

from dataclasses import dataclass, field

from sayso.evaluation.bootstrap import Estimate
from sayso.evaluation.metrics import Curve

HOLDS, FAILS, NOISE = "holds", "fails", "within the noise"


@dataclass(frozen=True)
class Cell:
    """Our figure and the paper's, as fractions. They are shown in percent, except for a detection cost."""

    row: str
    column: str
    ours: Estimate
    paper: float | None
    is_cost: bool = False


@dataclass(frozen=True)
class Table:
    """One of a paper's tables, by its `number` there, measured on `corpus`. `plots` has each column's DET curves."""

    number: str
    title: str
    corpus: str
    rows: str
    cells: list[Cell]
    plots: dict[str, dict[str, Curve]] = field(default_factory=dict)


@dataclass(frozen=True)
class Claim:
    """A paper's claim that the fraction `effect` is above 0. `paper` is its size, where the paper states one.

    is_cost: the claim is that the effect is no more than about that size.
    """

    text: str
    measure: str
    corpus: str
    effect: Estimate
    paper: float | None = None
    is_cost: bool = False

    @property
    def verdict(self) -> str:
        """From the 95% interval alone."""
        if (interval := self.effect.interval) is None:
            return "too few speakers or errors to say"
        low, high = interval
        if self.paper is not None and self.is_cost and low > self.paper:
            return f"{FAILS}: it is larger"
        if self.paper is not None and 0 <= high < self.paper:
            return f"{HOLDS}, but smaller" if low > 0 else f"{FAILS}: smaller, if any"
        return HOLDS if low > 0 else FAILS if high < 0 else NOISE


@dataclass
class Findings:
    """A paper's tables and claims. `method` says how to read the figures, and `notes` what was left out."""

    title: str
    method: str
    tables: list[Table] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def gain(better: Estimate, baseline: Estimate) -> Estimate:
    """Return the share of the baseline's errors that are saved."""
    return (baseline - better) / baseline


def rise(worse: Estimate, baseline: Estimate) -> Estimate:
    """Return the errors added, as a share of the baseline's."""
    return (worse - baseline) / baseline
