"""How well each particle explains one look.

A particle is a guess at the true position. What RSU r hears from it is

    rss = map_r(position; power) + level + spread_r * shadow_r + fading

`power` is the transmitter's offset, which lifts only what is above the noise floor, and `level`
lifts everything. Both are unknown and may change at every look, so they are integrated out.
`shadow_r` is what the map does not know; it decorrelates as the particle moves, and each particle
tracks it with a scalar Kalman filter. Errors have Student-t tails.

A cloud is a float32 array with one column per particle, so that every loop vectorises.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from lvs_ros.compiling import compiled_part
from lvs_ros.detectors.track import path_loss as loss
from lvs_ros.detectors.track.radio_map import RadioMap
from lvs_ros.engine.observations import Floats

EAST, NORTH, V_EAST, V_NORTH, FOLLOWS, WEIGHT, MOVED, POWER, LEVEL, DOUBT, SHADOW = range(11)
"""A cloud's rows. `MOVED` is the distance since the last look, and `DOUBT` the variance of the
change in power since then. From `SHADOW` on come R means and then R variances."""

LEVEL_SHARE = 0.2
"""The variance of `level` as a share of that of `power`."""
_TAIL = 5.0  # the density falls as (1 + z² / _TAIL) to the power -3.5
_OUTLIER = 2.5  # the most that the worst RSU's 1 + z² / _TAIL counts for
_MAX_POWER_DB = 30.0  # no transmitter is this much stronger than those in training
_MAST_DB2, _MAST_REACH = 250.0, 4.0
"""Further variance on unmapped ground at the foot of a mast, where the antenna's pattern and its
own roof outweigh path loss; and how far that reaches, as a multiple of `NEAR_M`."""
_SOFT_DB2 = 12.0  # how softly a signal sinks into the floor


class Errors(NamedTuple):
    """The size of what the map misses, learned on held-out looks."""

    knee_db: float
    """At this height above the floor, errors have half their full size."""
    fading_db2: float
    shadow_db2: float
    unmapped_db2: float
    """Further shadowing where the map's ignorance is 1."""
    floor_drift: float
    """Slow error on the floor, as a multiple of `floor_db2`."""
    length_m: float
    time_s: float
    floor_db2: Floats
    """(R,) Scatter of readings on each RSU's floor."""


class Scratch(NamedTuple):
    per_rsu: np.ndarray
    per_particle: np.ndarray
    product: Floats
    log_likelihood: Floats
    """(P,) What `weigh` found, up to a constant."""
    picks: np.ndarray

    @classmethod
    def sized(cls, rsus: int, count: int) -> "Scratch":
        per_rsu, per_particle = np.zeros((4, rsus, count), f32), np.zeros((9, count), f32)
        return cls(
            per_rsu, per_particle, np.ones(count), np.ones(count), np.zeros(count, np.uint32)
        )


@compiled_part
def cell_of(radio: RadioMap, east: float, north: float) -> tuple[int, int, bool]:
    """The nearest raster cell, and whether the position lies in it."""
    i, j = (east - radio.grid[0]) / radio.grid[2], (north - radio.grid[1]) / radio.grid[2]
    columns, rows = radio.ignorance.shape
    if 0 <= i < columns and 0 <= j < rows:
        return int(i), int(j), True
    return int(min(i, columns - 1)) if i > 0 else 0, int(min(j, rows - 1)) if j > 0 else 0, False


@compiled_part
def weigh(
    cloud: np.ndarray,
    rss: Floats,
    readings: Floats,
    gap_s: float,
    radio: RadioMap,
    errors: Errors,
    scratch: Scratch,
) -> None:
    """Fill `scratch.log_likelihood`, and update each particle's power and shadowing."""
    rsus, count = len(rss), cloud.shape[1]
    work, sums, fits = scratch.per_rsu, scratch.per_particle, radio.path_loss
    ignorance, memory, power, level = sums[5], sums[6], sums[7], sums[8]

    for p in range(count):
        i, j, inside = cell_of(radio, cloud[EAST, p], cloud[NORTH, p])
        ignorance[p] = radio.ignorance[i, j] if inside else 1
        mean_dbm = radio.mean_dbm[i, j]
        for r in range(rsus):
            work[0, r, p] = mean_dbm[r]
        for r in range(0 if inside else rsus):  # path loss carries on from the map's edge
            east, north = fits[r, loss.EAST_M], fits[r, loss.NORTH_M]
            edge = (radio.grid[0] + i * radio.grid[2] - east) ** 2
            edge += (radio.grid[1] + j * radio.grid[2] - north) ** 2
            here = (cloud[EAST, p] - east) ** 2 + (cloud[NORTH, p] - north) ** 2
            near = fits[r, loss.NEAR_M] ** 2
            fall = 5 * fits[r, loss.EXPONENT] * np.log10((here + near) / (edge + near))
            work[0, r, p] -= min(fall, max(work[0, r, p] - fits[r, loss.FLOOR_DBM], 0))
    for p in range(count):
        x = cloud[MOVED, p] / errors.length_m + gap_s / errors.time_s
        memory[p] = 1 / (1 + x + x * x / 2) if x < 20 else 0  # exp(-x), near enough

    # Predict: the miss, its slope in power, the shadowing's spread, and one over the variance.
    one, knee = f32(1), f32(errors.knee_db)
    mapped, unmapped = f32(errors.shadow_db2), f32(errors.unmapped_db2)
    for r in range(rsus):
        shadow, variance = cloud[SHADOW + r], cloud[SHADOW + rsus + r]
        for p in range(count):
            shadow[p] *= memory[p]
            variance[p] = one + (variance[p] - one) * memory[p] * memory[p]
        if np.isnan(rss[r]):
            continue
        miss, slope, spread, precision = work[0, r], work[1, r], work[2, r], work[3, r]
        floor, heard = f32(fits[r, loss.FLOOR_DBM]), f32(rss[r])
        scatter, fading = (
            f32(errors.floor_db2[r] / readings[r]),
            f32(errors.fading_db2 / readings[r]),
        )
        drift = f32(errors.floor_drift * errors.floor_db2[r])
        mast_east, mast_north = f32(fits[r, loss.EAST_M]), f32(fits[r, loss.NORTH_M])
        mast_m2 = f32((_MAST_REACH * fits[r, loss.NEAR_M]) ** 2)
        for p in range(count):
            range_m2 = (cloud[EAST, p] - mast_east) ** 2 + (cloud[NORTH, p] - mast_north) ** 2
            unknown = unmapped + f32(_MAST_DB2) * max(one - range_m2 / mast_m2, f32(0))
            # A hyperbola stands in for the power sum with the floor, since it needs no logarithm.
            usual = max(miss[p] - floor, f32(0.2))
            signal = usual - f32(_SOFT_DB2) / usual + cloud[POWER, p]
            root = np.sqrt(signal * signal + f32(4 * _SOFT_DB2))
            height = (signal + root) * f32(0.5)
            share = height / (height + knee)
            slope[p] = height / root
            spread[p] = np.sqrt(drift + share * share * (mapped + unknown * ignorance[p]))
            white = scatter + share * share * fading
            precision[p] = one / (spread[p] * spread[p] * variance[p] + white)
            miss[p] = heard - (miss[p] + height - usual + cloud[LEVEL, p] + spread[p] * shadow[p])

    # Solve for the changes in power and level; the second pass discounts outliers.
    pp, pl, ll, pm, lm = sums[0], sums[1], sums[2], sums[3], sums[4]
    determinant = ignorance
    for again in range(2):
        for p in range(count):
            pp[p], ll[p] = one / cloud[DOUBT, p], f32(1 / LEVEL_SHARE) / cloud[DOUBT, p]
            pl[p] = pm[p] = lm[p] = 0
        for r in range(rsus):
            if np.isnan(rss[r]):
                continue
            miss, slope, precision = work[0, r], work[1, r], work[3, r]
            for p in range(count):
                left = miss[p] - slope[p] * power[p] - level[p] if again else f32(0)
                trust = precision[p] / (one + left * left * precision[p] * f32(1 / _TAIL))
                pp[p] += trust * slope[p] * slope[p]
                pl[p] += trust * slope[p]
                ll[p] += trust
                pm[p] += trust * slope[p] * miss[p]
                lm[p] += trust * miss[p]
        for p in range(count):
            determinant[p] = pp[p] * ll[p] - pl[p] * pl[p]
            power[p] = (ll[p] * pm[p] - pl[p] * lm[p]) / determinant[p]
            level[p] = (pp[p] * lm[p] - pl[p] * pm[p]) / determinant[p]

    # Update. Densities are multiplied up over several RSUs, to save logarithms.
    product, result, worst, used = scratch.product, scratch.log_likelihood, memory, 0
    for p in range(count):
        cloud[POWER, p] += power[p]
        cloud[LEVEL, p] += level[p]
        worst[p] = _OUTLIER
        product[p] = determinant[p] * cloud[DOUBT, p] * cloud[DOUBT, p]
        result[p] = (power[p] * power[p] + level[p] * level[p] / LEVEL_SHARE) / cloud[DOUBT, p] / -2
        result[p] -= (max(cloud[POWER, p] + cloud[LEVEL, p] - _MAX_POWER_DB, 0) / 5) ** 2 / 2
    for r in range(rsus):
        if not np.isnan(rss[r]):
            used += 1
            shadow, variance = cloud[SHADOW + r], cloud[SHADOW + rsus + r]
            miss, slope, spread, precision = work[0, r], work[1, r], work[2, r], work[3, r]
            for p in range(count):
                left = miss[p] - slope[p] * power[p] - level[p]
                tail = min(one + left * left * precision[p] * f32(1 / _TAIL), f32(1e4))
                gain = variance[p] * spread[p] * precision[p] / tail
                shadow[p] += gain * left
                variance[p] -= gain * spread[p] * variance[p]
                worst[p] = max(worst[p], tail)
                cubed = tail * tail * tail
                product[p] *= cubed * cubed * tail / precision[p]
        if r == rsus - 1 and used >= 5:  # enough are left to outvote one faulty RSU
            for p in range(count):
                kept = f32(_OUTLIER) / worst[p]
                cubed = kept * kept * kept
                product[p] *= cubed * cubed * kept
        if r % 8 == 7 or r == rsus - 1:
            for p in range(count):
                result[p] -= np.log(product[p]) / 2
                product[p] = 1
