"""Error rates, curves and intervals. A missing score is never a correct answer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from lvs_ros.engine.observations import Floats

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
    score: ArrayLike, liar: ArrayLike, group: ArrayLike | None = None, seed: int = 0
) -> Estimate:
    """`total_error`, with an interval from resampling whole groups of related samples."""
    ranking = _Ranking(score, liar)
    group = np.arange(np.size(score)) if group is None else group
    _, member = np.unique(group, return_inverse=True)
    low, high = _bootstrap(
        lambda n: ranking.total_error(n[member]), member.max(initial=-1) + 1, seed
    )
    return Estimate(ranking.total_error(1.0), low, high, np.size(score))


def proportion(happened: ArrayLike) -> Estimate:
    """The share of episodes in which something happened, with the Clopper-Pearson interval."""
    count, total = int(np.sum(happened)), np.size(happened)
    if not total:
        return NO_ESTIMATE
    low = betaincinv(count, total - count + 1, _TAILS[0]) if count else 0.0
    high = betaincinv(count + 1, total - count, _TAILS[1]) if count < total else 1.0
    return Estimate(count / total, float(low), float(high), total)


def ratio(top: ArrayLike, bottom: ArrayLike, seed: int = 0) -> Estimate:
    """The sum of `top` over that of `bottom`, each given per episode; episodes are resampled.

    Where nothing happened at all, resampling says nothing, and the interval is left open.
    """
    top, bottom = np.asarray(top, float), np.asarray(bottom, float)
    top, bottom = top[bottom > 0], bottom[bottom > 0]
    if not len(top):
        return NO_ESTIMATE
    low, high = _bootstrap(lambda n: float(n @ top / (n @ bottom)), len(top), seed)
    return Estimate(
        top.sum() / bottom.sum(), *((low, high) if low < high else (np.nan,) * 2), len(top)
    )


def _bootstrap(statistic: Callable[[Floats], float], groups: int, seed: int) -> tuple[float, float]:
    """The percentile interval of a statistic of how often each group was drawn."""
    if groups < 2:
        return np.nan, np.nan
    rng = np.random.default_rng(seed)
    draws = (
        np.bincount(rng.integers(groups, size=groups), minlength=groups) for _ in range(RESAMPLES)
    )
    values = np.array([statistic(drawn.astype(float)) for drawn in draws])
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, _TAILS) if len(values) else (np.nan, np.nan)
    return float(low), float(high)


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
