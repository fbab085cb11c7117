"""Thresholds for any false-alarm rate, from a statistic's values on held-out honest traffic."""

import numpy as np

from lvs_ros.engine.observations import Floats

RATES = np.logspace(-12, 0, 49)
STRETCH = 10
"""Consecutive values of one vehicle that count as one independent trial."""
_SEEN_TIMES = 3
"""A rate is supported by the data when this many stretches would exceed it."""


def supported_rate(values: int) -> float:
    """The lowest rate that so many honest values can check."""
    return min(_SEEN_TIMES * STRETCH / max(values, 1), 1.0)


def threshold_table(values: Floats, least: float, tail: float, rng: np.random.Generator) -> Floats:
    """For each of `RATES`, a threshold that later honest values exceed at most that often.

    Where the data supports the rate, it is the 90% upper bound of the quantile under a bootstrap
    of runs of stretches, so `values` must be ordered by vehicle and then time. Below that rate it
    follows an exponential tail, whose scale is at least `tail`. No threshold is below `least`.
    """
    if not len(values):
        return np.full(len(RATES), least)
    edge = min(supported_rate(len(values)), 0.2)
    order = np.argsort(-values)
    falling, stretch = values[order], order // (3 * STRETCH)
    bounds = []
    for _ in range(40):
        above = np.cumsum(rng.poisson(1, stretch.max() + 1)[stretch])
        bounds.append(falling[np.searchsorted(above, np.maximum(RATES, edge) * above[-1])])
    top = falling[: round(2 * edge * len(values)) + 1]
    scale = max(float(np.median(top) - top[-1]) / np.log(2), tail)
    table = np.quantile(bounds, 0.9, axis=0) + scale * np.log(np.maximum(edge / RATES, 1))
    return np.maximum(table, least)


def threshold_at(table: Floats, rate: float) -> float:
    return float(np.interp(np.log(rate), np.log(RATES), table))
