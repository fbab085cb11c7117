"""Log-distance path loss, power-summed with the receiver's noise floor."""

import numpy as np
from scipy import optimize

from lvs_ros.engine.observations import Floats

EAST_M, NORTH_M, NEAR_M, AT_1M_DBM, EXPONENT, FLOOR_DBM = range(6)
"""The columns of a fit. `NEAR_M` softens the distance, like a height."""
MIN_READINGS = 10
NO_FLOOR_DBM = -220.0
_DB = float(10 / np.log(10))


def path_loss_dbm(fits: Floats, position_m: Floats) -> Floats:
    """The expected RSS, shape (positions, R), from fits of shape (R, 6)."""
    east, north, near, at_1m, exponent, floor = fits.T
    squared = (position_m[:, :1] - east) ** 2 + (position_m[:, 1:] - north) ** 2 + near**2
    return _power_sum(at_1m - 5 * exponent * np.log10(squared), floor)


def fit_path_loss(position_m: Floats, rss_dbm: Floats, weight: Floats, rsu_m: Floats) -> Floats:
    """One RSU's fit, or NaN if it has too few readings. `rsu_m` is east, north and height."""
    heard = np.flatnonzero(np.isfinite(rss_dbm))
    if len(heard) < MIN_READINGS:
        return np.full(6, np.nan)
    heard = heard[:: 1 + len(heard) // 3000]
    rss, root_weight = rss_dbm[heard], np.sqrt(weight[heard] / weight[heard].mean())
    range_m = np.linalg.norm(position_m[heard] - rsu_m[:2], axis=1)
    middle_m = max(np.median(range_m), 1.0)
    # Close to a mast the signal levels off, whether or not the site file gives its height.
    least_near_m = np.hypot(rsu_m[2], max(1.0, 0.02 * middle_m))
    # Readings pile up on a real floor. Without that, a bend in the curve is only shadowing.
    lowest, low, median = np.quantile(rss, [0.01, 0.1, 0.5])
    floors = (lowest - 6, median + 1) if low - lowest < 4 else (NO_FLOOR_DBM, NO_FLOOR_DBM + 1)

    def misfit(fit: Floats) -> Floats:
        level, exponent, floor, nearness = fit
        loss = 10 * np.log10(np.hypot(range_m, least_near_m * nearness) / middle_m)
        error = _power_sum(level - exponent * loss, floor) - rss
        # Neighbouring readings share their shadowing, so the priors grow with their number.
        priors = np.sqrt(len(rss)) * np.array([0.8 * (exponent - 3), 0.2 * np.log(nearness / 2)])
        return np.append(root_weight * 4 * np.arcsinh(error / 4), priors)

    start = [median, 3, np.clip(lowest, *floors), 2]
    bounds = ([-300, 0.5, floors[0], 1], [20, 7, floors[1], 8])
    fit = optimize.least_squares(misfit, start, bounds=bounds, ftol=1e-4)
    level, exponent, floor, nearness = fit.x
    at_1m = level + 10 * exponent * np.log10(middle_m)
    return np.array([*rsu_m[:2], least_near_m * nearness, at_1m, exponent, floor])


def _power_sum(one_dbm: Floats, other_dbm: Floats) -> Floats:
    gap = np.minimum(np.abs(one_dbm - other_dbm), 100)
    return np.maximum(one_dbm, other_dbm) + _DB * np.log1p(np.exp(-gap / _DB))
