"""95% intervals, by a bootstrap over speakers.

Trials that share a speaker fail together, so intervals that take trials as independent are far too narrow. Here
each replicate draws the speakers again, with replacement, and weighs a trial by how often its model's speaker was
drawn times how often its test's speaker was. Scores are put in order once; a replicate only changes the weights.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import betaincinv

from sayso.arrays import Bools, Floats, Ints
from sayso.evaluation import metrics
from sayso.evaluation.metrics import SRE08, Costs, Curve

FEWEST_SPEAKERS = 5  # With fewer, the replicates say too little about other speakers to give an interval.
_MOST_UNITS = 1000  # More speakers than this are drawn in groups, which keeps the variance and bounds the work.
_MOST_THRESHOLDS = 2000
_BLOCK = 1_000_000  # Weights held at once.
_TAIL = 0.025


@dataclass(frozen=True, eq=False)
class Estimate:
    """A figure, and its value in each replicate (NaN where it has none).

    Estimates made from the same draws are paired: `a - b`, `a / b` and `mean` work replicate by replicate.
    `at_least` is a range that the interval must cover, whatever the replicates say.
    """

    value: float
    replicates: Floats
    at_least: tuple[float, ...] = ()

    @property
    def interval(self) -> tuple[float, float] | None:
        """The middle 95% of the replicates, or None where most of them have no value."""
        known = self.replicates[~np.isnan(self.replicates)]
        if 2 * len(known) <= len(self.replicates):
            return None
        ends = [*np.quantile(known, [_TAIL, 1 - _TAIL], method="inverted_cdf"), self.value, *self.at_least]
        return float(min(ends)), float(max(ends))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.replicates - other.replicates)

    def __truediv__(self, other: "Estimate | float") -> "Estimate":
        value, replicates = (other.value, other.replicates) if isinstance(other, Estimate) else (other, other)
        with np.errstate(divide="ignore", invalid="ignore"):
            return Estimate(float(np.divide(self.value, value)), self.replicates / replicates)


def mean(estimates: Iterable[Estimate]) -> Estimate:
    """Return the average of several figures, such as one for each of several lists."""
    values, replicates = zip(*((each.value, each.replicates) for each in estimates), strict=True)
    return Estimate(float(np.mean(values)), np.mean(replicates, axis=0))


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """One list's trials under many draws of its speakers. Methods take any system's scores for those trials.

    is_target, model_speakers, test_speakers: (trials,). A test speaker of -1 is unknown.
    draws: (speakers + 1, replicates), how often each was drawn; the last row, for the unknown speaker, is 1.
    """

    is_target: Bools
    model_speakers: NDArray[np.int16]
    test_speakers: NDArray[np.int16]
    draws: Floats

    def only(self, rows: Bools | Ints) -> "Bootstrap":
        """Return some of the trials, under the same draws."""
        return Bootstrap(self.is_target[rows], self.model_speakers[rows], self.test_speakers[rows], self.draws)

    def eer(self, scores: Floats) -> Estimate:
        return self.eer_and_min_dcf(scores)[0]

    def eer_and_min_dcf(
        self, scores: Floats, costs: Costs = SRE08, whole: Curve | None = None
    ) -> tuple[Estimate, Estimate]:
        whole, replicates = self.curves(scores, whole)
        eer, cost = float(whole.eer()), float(whole.min_dcf(costs))
        unseen = self._range_if_zero(eer)
        return _bias_corrected(eer, replicates.eer(), unseen), _bias_corrected(cost, replicates.min_dcf(costs), unseen)

    def act_dcf(self, scores: Floats, costs: Costs = SRE08) -> Estimate:
        rejects, accepts = self.error_rates(scores, costs.threshold)
        cost = float(costs.of(rejects.value, accepts.value))
        return Estimate(cost, costs.of(rejects.replicates, accepts.replicates), self._range_if_zero(cost))

    def error_rates(self, scores: Floats, threshold: float) -> tuple[Estimate, Estimate]:
        """Return the false rejects and false accepts at a threshold. A rate is NaN if it has no trials."""
        return self.error_table(scores, [threshold])[0]

    def error_table(self, scores: Floats, thresholds: Sequence[float]) -> list[tuple[Estimate, Estimate]]:
        """Return `error_rates` at each threshold. No interval is narrower than that of independent trials."""
        rising, places = np.unique(thresholds, return_inverse=True)
        rejects, accepts = self._rates(scores, rising)
        targets, nontargets = self.sizes

        def rate(column: Floats, trials: int) -> Estimate:
            return Estimate(
                float(column[0]), column[1:], _binomial(round(column[0] * trials), trials) if trials else ()
            )

        return [(rate(rejects[:, n], targets), rate(accepts[:, n], nontargets)) for n in places]

    def curves(self, scores: Floats, whole: Curve | None = None) -> tuple[Curve, Curve]:
        """Return the list's own curve, which may be given as `whole`, and a batch of the replicates' curves."""
        whole = whole or metrics.curve(scores[self.is_target], scores[~self.is_target])
        thresholds = whole.thresholds[1 : -1 : 1 + len(whole.thresholds) // _MOST_THRESHOLDS]
        rejects, accepts = (rates[1:] for rates in self._rates(scores, thresholds))
        none, every = np.zeros((len(rejects), 1)), np.ones((len(rejects), 1))
        return whole, Curve(
            np.r_[-np.inf, thresholds, np.inf], np.c_[none, rejects, every], np.c_[every, accepts, none]
        )

    def _range_if_zero(self, errors: float) -> tuple[float, ...]:
        """Return the range that an interval must cover if there was no error, which does not prove a rate of 0."""
        return () if errors else _binomial(0, min(self.sizes))

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """How many target and non-target trials there are."""
        targets = int(self.is_target.sum())
        return targets, len(self.is_target) - targets

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints, Ints]:
        """Each trial's pair of speakers, and each pair's two rows of `draws`. A speaker on both sides counts once."""
        size = len(self.draws)
        others = np.where(self.test_speakers == self.model_speakers, -1, self.test_speakers) % size
        codes = self.model_speakers.astype(np.int32) * size + others
        used = np.zeros(size * size, bool)
        used[codes] = True
        first, second = np.divmod(np.flatnonzero(used), size)
        return (np.cumsum(used, dtype=np.int32) - 1)[codes], first, second

    def _rates(self, scores: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
        """Return both error rates as (1 + replicates, thresholds). The first row is for the list as it is."""
        pairs, first, second = self._pairs
        bins = np.searchsorted(thresholds, scores, side="right").astype(np.int32)
        bins[np.isnan(scores)] = 0
        width = len(thresholds) + 1
        bins[self.is_target] += width
        draws = np.c_[np.ones(len(self.draws)), self.draws]
        totals = np.zeros((2 * width, draws.shape[1]))
        if 2 * width * len(draws) ** 2 <= len(bins):  # Dense counts, so each total is a quadratic form in the draws.
            table = np.zeros((2 * width, len(draws), len(draws)))
            counted = np.bincount(bins * len(first) + pairs, minlength=2 * width * len(first))
            table[:, first, second] = counted.reshape(2 * width, -1)
            totals += [((each @ draws) * draws).sum(axis=0) for each in table]
        else:
            counts = sparse.csc_array((np.ones(len(bins), np.int32), (bins, pairs)), shape=(2 * width, len(first)))
            step = _BLOCK // draws.shape[1]
            for start in range(0, len(first), step):
                some = slice(start, start + step)
                weights = draws[first[some]]
                weights *= draws[second[some]]
                totals += counts[:, some] @ weights
        if np.count_nonzero(np.bincount(first)) < FEWEST_SPEAKERS:
            totals[:, 1:] = np.nan
        nontargets, targets = totals.T.reshape(-1, 2, width).cumsum(axis=2).swapaxes(0, 1)
        with np.errstate(invalid="ignore"):
            return targets[:, :-1] / targets[:, -1:], (nontargets[:, -1:] - nontargets[:, :-1]) / nontargets[:, -1:]


def over_speakers(
    is_target: ArrayLike,
    model_speakers: ArrayLike,
    test_speakers: ArrayLike,
    *,
    speakers: int | None = None,
    replicates: int = 1000,
    seed: int = 0,
) -> Bootstrap:
    """Return a bootstrap for trials whose speakers are numbered from 0, with -1 for a test's unknown speaker.

    Lists that number their speakers alike, and give the same count of `speakers`, get the same draws.
    """
    models, tests = np.asarray(model_speakers, np.int32), np.asarray(test_speakers, np.int32)
    units = min(speakers or int(max(models.max(), tests.max())) + 1, _MOST_UNITS)
    draws = np.random.default_rng([seed, units]).multinomial(units, np.full(units, 1 / units), replicates)
    return Bootstrap(
        np.asarray(is_target, bool),
        (models % units).astype(np.int16),
        np.where(tests < 0, -1, tests % units).astype(np.int16),
        np.vstack([draws.T, np.ones(replicates)]),
    )


def find_speakers(is_target: Bools, models: Ints, tests: Ints, names: Ints | None = None) -> tuple[Ints, Ints]:
    """Return each trial's model speaker and test speaker, given the numbers of its model and its test recording.

    Models and recordings that target trials join, directly or not, are one speaker. So are those of target trials
    with one number in `names` (-1 for none). A recording that is in no target trial gets -1.
    To pair several lists, give them end to end and split the bootstrap with `only`.
    """
    first_test = int(models.max()) + 1
    size = first_test + int(tests.max()) + 1
    links = np.stack([models[is_target], tests[is_target].astype(np.int64) + first_test])
    if names is not None:
        named = is_target & (names >= 0)
        links = np.c_[links, np.stack([models[named], names[named].astype(np.int64) + size])]
        size += int(names.max()) + 1
    graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), (size, size))
    _, groups = connected_components(graph, directed=False)
    enrolled = np.zeros(size, bool)
    enrolled[groups[models]] = True
    speakers = np.where(enrolled, np.cumsum(enrolled) - 1, -1).astype(np.int32)[groups]
    return speakers[models], speakers[first_test:][tests]


def _bias_corrected(value: float, replicates: Floats, at_least: tuple[float, ...] = ()) -> Estimate:
    """Return an estimate of a minimum over thresholds, with its replicates corrected for bias.

    A threshold that is chosen on a list does better there than on new speakers. It does better on a replicate than on
    the list by about the same factor, so the replicates are too low by the square of that factor.
    """
    known = replicates[~np.isnan(replicates)]
    factor = value / known.mean() if known.any() else 1.0
    return Estimate(value, np.minimum(replicates * factor**2, 1), at_least)


def _binomial(errors: int, trials: int) -> tuple[float, float]:
    """Return the exact (Clopper-Pearson) interval of a rate among independent trials."""
    low = betaincinv(errors, trials - errors + 1, _TAIL) if errors else 0.0
    return low, betaincinv(errors + 1, trials - errors, 1 - _TAIL) if errors < trials else 1.0
