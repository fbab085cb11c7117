"""Error rates, curves and intervals. A missing score is never a correct answer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, betaincinv

from lvs_ros.engine.observations import Floats, Ints

CONFIDENCE = 0.95
RESAMPLES = 400
_TAILS = ((1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2)


class Estimate(NamedTuple):
    """A figure with its 95% interval, and how many episodes it rests on."""

    value: float
    low: float
    high: float
    episodes: int


NO_ESTIMATE = Estimate(np.nan, np.nan, np.nan, 0)


def roc(score: ArrayLike, liar: ArrayLike) -> tuple[Floats, Floats]:
    """False-alarm and detection rates as the threshold falls through every distinct score.

    An honest sample without a score counts as a false alarm, and a liar without one as missed.
    """
    return _Ranking(score, liar).curve(1.0)


def total_error(score: ArrayLike, liar: ArrayLike) -> float:
    """Half the false-alarm rate plus half the miss rate, at the threshold that minimises it."""
    return _Ranking(score, liar).total_error(1.0)


def total_error_interval(
    score: ArrayLike,
    liar: ArrayLike,
    group: ArrayLike | None = None,
    seed: int = 0,
    fold: ArrayLike | None = None,
) -> Estimate:
    """`total_error`, with an interval from resampling whole groups of related samples.

    With `fold`, each fold has its own best threshold, and the figure is their mean.
    """
    score, liar = np.asarray(score, float), np.asarray(liar, bool)
    _, member = np.unique(np.arange(len(score)) if group is None else group, return_inverse=True)
    fold = np.zeros(len(score)) if fold is None else np.asarray(fold)
    parts = [fold == name for name in np.unique(fold)]
    rankings = [(_Ranking(score[part], liar[part]), member[part]) for part in parts]

    groups = member.max(initial=-1) + 1

    def mean_error(drawn: Ints) -> float:
        count = np.bincount(drawn, minlength=groups).astype(float)
        errors = np.array([ranking.total_error(count[members]) for ranking, members in rankings])
        return float(np.nanmean(errors)) if np.isfinite(errors).any() else np.nan

    value = mean_error(np.arange(groups))
    if value == 0:
        return proportion(np.zeros(groups))._replace(episodes=len(score))
    # Each resample picks its own best threshold, which lowers it; so keep only their spread.
    low, middle, high = _bootstrap(lambda rows: [mean_error(row) for row in rows], groups, seed)
    low, high = np.clip(value + np.array([low, high]) - middle, 0, 1).tolist()
    return Estimate(value, low, high, len(score))


def proportion(happened: ArrayLike) -> Estimate:
    """The share of episodes in which something happened, with the Clopper-Pearson interval."""
    count, total = int(np.sum(happened)), np.size(happened)
    if not total:
        return NO_ESTIMATE
    low = betaincinv(count, total - count + 1, _TAILS[0]) if count else 0.0
    high = betaincinv(count + 1, total - count, _TAILS[1]) if count < total else 1.0
    return Estimate(count / total, float(low), float(high), total)


def ratio(top: ArrayLike, bottom: ArrayLike, seed: int = 0, share: bool = False) -> Estimate:
    """The sum of `top` over that of `bottom`, each given per episode; episodes are resampled.

    Resampling says nothing about what never happened. A `share` of 0 or 1 then takes the interval
    of as many independent trials as there are episodes, and a rate of 0 that of a Poisson count.
    """
    top, bottom = np.asarray(top, float), np.asarray(bottom, float)
    top, bottom = top[bottom > 0], bottom[bottom > 0]
    if not len(top):
        return NO_ESTIMATE
    value = float(top.sum() / bottom.sum())
    if share and value in (0, 1):
        return proportion(np.full(len(top), value))
    if value == 0:
        return Estimate(0.0, 0.0, float(-np.log(_TAILS[0]) / bottom.sum()), len(top))
    low, _, high = _bootstrap(lambda rows: top[rows].sum(1) / bottom[rows].sum(1), len(top), seed)
    return Estimate(value, low, high, len(top))


def median(values: ArrayLike) -> Estimate:
    """The lower median, with the interval between order statistics; six values are the fewest."""
    ranked = np.sort(np.asarray(values, float))
    if not (count := len(ranked)):
        return NO_ESTIMATE
    outside = int(np.sum(bdtr(np.arange(count), count, 0.5) <= _TAILS[0]))
    low, high = ranked[[outside - 1, -outside]].tolist() if outside else (np.nan, np.nan)
    return Estimate(float(ranked[(count - 1) // 2]), low, high, count)


def _bootstrap(statistic: Callable[[Ints], ArrayLike], groups: int, seed: int) -> list[float]:
    """The tails and median of a statistic of resamples, which it gets as rows of group numbers."""
    if groups < 2:
        return [np.nan] * 3
    rng = np.random.default_rng(seed)
    batches = np.array_split(np.arange(RESAMPLES), min(RESAMPLES, groups // 2000 + 1))
    values = np.concatenate(
        [statistic(rng.integers(groups, size=(len(b), groups))) for b in batches]
    )
    values = values[np.isfinite(values)]
    return (
        np.quantile(values, [_TAILS[0], 0.5, _TAILS[1]]).tolist() if len(values) else [np.nan] * 3
    )


class _Ranking:
    """Samples sorted by score once, so that each resample costs one cumulative sum."""

    def __init__(self, score: ArrayLike, liar: ArrayLike) -> None:
        score, self._liar = np.asarray(score, float), np.asarray(liar, bool)
        self._missing = np.isnan(score)
        self._order = np.argsort(-score, kind="stable")[: np.count_nonzero(~self._missing)]
        ranked = score[self._order]
        self._cuts = np.flatnonzero(ranked != np.append(ranked[1:], np.nan))

    def curve(self, weight: float | Floats) -> tuple[Floats, Floats]:
        honest, lying = weight * ~self._liar, weight * self._liar
        alarms, caught = (
            np.append(0, np.cumsum(w[self._order])[self._cuts]) for w in (honest, lying)
        )
        with np.errstate(invalid="ignore"):
            return (alarms + honest[self._missing].sum()) / honest.sum(), caught / lying.sum()

    def total_error(self, weight: float | Floats) -> float:
        false_alarm, detection = self.curve(weight)
        return float(np.min(false_alarm + 1 - detection) / 2)
