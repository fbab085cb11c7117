"""Learns the track detector. Errors and thresholds come from blocks that the map has not seen."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from lvs_ros.detectors import Parameters
from lvs_ros.detectors.track import motion
from lvs_ros.detectors.track import radio_filter as rf
from lvs_ros.detectors.track.capability import survey_places
from lvs_ros.detectors.track.jamming import MIN_THRESHOLDS, JammingCheck, learn_quiet
from lvs_ros.detectors.track.likelihood import Errors
from lvs_ros.detectors.track.looks import Looks, Pool
from lvs_ros.detectors.track.particles import World
from lvs_ros.detectors.track.path_loss import FLOOR_DBM
from lvs_ros.detectors.track.radio_map import Kernel, RadioMap, Survey
from lvs_ros.detectors.track.receivers import misses_db
from lvs_ros.detectors.track.thresholds import threshold_at, threshold_table
from lvs_ros.engine.observations import Floats, Ints, Observations
from lvs_ros.errors import CannotTrain
from lvs_ros.site import Site

MIN_LOOKS = 40
MIN_FAR_ODDS, MIN_NEAR_ODDS = 4.0, 4.0
"""No threshold is below these log odds, about 50 to 1."""
ROAD_ODDS = 6.0
"""What a claim that slides off the route adds, as far as the radio says that the vehicle stayed."""
_MIN_TAIL = 0.5
_FOLDS, _BLOCK = 4, 60
_MAX_CALIBRATION_LOOKS, _MAX_FIT_LOOKS, _MAX_ROUTE = 40_000, 4000, 5000
_MAX_LENGTH_M = 20.0
"""A longer memory fits honest traffic better, but also explains a liar's misses away."""


class Fold(NamedTuple):
    looks: Looks
    """Held-out blocks, one after another, each as a new vehicle."""
    radio: RadioMap


def learn(honest: Observations, site: Site, rng: np.random.Generator) -> Parameters:
    looks, track = _claimed_looks(honest)
    block = _blocks(track)
    survey = Survey(
        looks.position_m, looks.rss_dbm, track, site.rsu_positions_m(), site.min_spoof_distance_m
    )
    radio = survey.radio_map(block >= 0)
    if np.isnan(radio.path_loss).all():
        raise CannotTrain("no RSU has enough readings. Record more.")
    folds = [_fold(looks, block, number, survey, rng) for number in range(_FOLDS)]

    route = _route(looks, track, rng)
    strays = [f.radio.route_distance_m[f.radio.cells(f.looks.position_m)] for f in folds]
    road_m = max(float(np.quantile(np.concatenate(strays), 0.6)), 2.0, radio.grid[2])
    speed_mps = max(float(np.sqrt(np.mean(route[:, 2:] ** 2))), 2.0)
    world = World(
        route, speed_mps, road_m, float(site.min_spoof_distance_m),
        rf.bank_bounds(site.window_s), np.full(4, np.inf),
    )  # fmt: skip
    errors = _fit_errors(folds, world, survey.kernel)
    results = np.concatenate([rf.RadioFilter(f.radio, errors, world).step(f.looks) for f in folds])
    claims_m = np.concatenate([f.looks.position_m for f in folds])
    misses = np.concatenate(
        [misses_db(f.radio, f.looks.position_m, f.looks.rss_dbm) for f in folds]
    )
    far_thresholds = threshold_table(results[:, rf.FAR_ODDS], MIN_FAR_ODDS, _MIN_TAIL, rng)
    near_odds = results[:, rf.NEAR_ODDS] + ROAD_ODDS * results[:, rf.OFF_ROAD]

    by_vehicle = np.argsort(honest.tracks(), kind="stable")
    jumps = motion.MotionCheck(np.inf).step(honest).size[by_vehicle[honest.claimed[by_vehicle]]]
    quiet = learn_quiet(honest, site.window_s)
    sums = JammingCheck(quiet, np.full(2, 10.0), site.window_s).sums(honest).max(axis=1)
    sums = sums[honest.rsu_alive.any(axis=1)][:: max(1, round(0.5 / site.window_s))]
    return {
        **{f"map_{name}": array for name, array in radio._asdict().items()},
        **{f"error_{name}": np.asarray(value) for name, value in errors._asdict().items()},
        **{f"quiet_{name}": array for name, array in quiet._asdict().items()},
        "route": route,
        "speed_mps": np.array(speed_mps),
        "road_m": np.array(road_m),
        "usual_miss_db": np.array(np.append(np.abs(misses[np.isfinite(misses)]), 1).mean()),
        "ellipse": _fit_ellipse(results, claims_m),
        "places": survey_places(
            radio,
            errors,
            looks.position_m,
            world.r_m,
            threshold_at(far_thresholds, site.false_alarm_rate),
        ),
        "held_out_looks": np.array(len(results)),
        "far_thresholds": far_thresholds,
        "near_thresholds": threshold_table(near_odds, MIN_NEAR_ODDS, _MIN_TAIL, rng),
        "jump_thresholds": threshold_table(jumps, motion.MIN_THRESHOLD, 0.0, rng),
        "noise_thresholds": threshold_table(sums[:, 0], MIN_THRESHOLDS[0], 0.0, rng),
        "loss_thresholds": threshold_table(sums[:, 1], MIN_THRESHOLDS[1], 0.0, rng),
    }


def _claimed_looks(honest: Observations) -> tuple[Looks, Ints]:
    """The looks that have a claim, by vehicle and then time; and the track of each."""
    no_jumps = np.full((len(honest), 2), np.nan)
    looks = Pool(honest.rss_dbm.shape[1], seed=0).step(honest, honest.rss_dbm, no_jumps)
    looks = looks.take(np.isfinite(looks.position_m[:, 0]))
    if len(looks.row) < MIN_LOOKS:
        raise CannotTrain(
            f"it needs {MIN_LOOKS} claims with RSS, at least half a second apart, and found "
            f"{len(looks.row)}. Record more."
        )
    track = honest.tracks()[looks.row]
    order = np.argsort(track, kind="stable")
    return looks.take(order), track[order]


def _blocks(track: Ints) -> Ints:
    """Numbers runs of one vehicle's looks. Neighbours share shadowing, so they stay together."""
    length = min(_BLOCK, len(track) // (2 * _FOLDS))
    age = np.arange(len(track)) - np.searchsorted(track, track)
    return np.cumsum(age % length == 0) - 1


def _fold(looks: Looks, block: Ints, number: int, survey: Survey, rng: np.random.Generator) -> Fold:
    held_out = block % _FOLDS == number
    radio = survey.radio_map(~held_out)
    sampled = rng.random(block[-1] + 1) < _MAX_CALIBRATION_LOOKS / len(block)
    which = held_out & sampled[block]
    looks, starts = looks.take(which), np.diff(block[which], prepend=-1) != 0
    anew = looks._replace(
        slot=np.zeros_like(looks.slot),
        seed=np.where(starts, rng.integers(2**32, size=len(starts)), -1),
        rss_dbm=np.where(np.isfinite(radio.path_loss[:, 0]), looks.rss_dbm, np.nan),
    )
    return Fold(anew, radio)


def _route(looks: Looks, track: Ints, rng: np.random.Generator) -> Floats:
    """A sample of positions with their velocities, in either direction of travel."""
    gap_s = np.diff(looks.time_ns, prepend=0) / 1e9
    known = (np.diff(track, prepend=-1) == 0) & (gap_s < rf.LOST_S)
    step_m = np.diff(looks.position_m, axis=0, prepend=looks.position_m[:1])
    velocity = np.clip(step_m / np.where(known, gap_s, np.inf)[:, None], -50, 50)
    velocity *= rng.choice([1, 1, 1, -1], (len(track), 1))
    # Time spent parked must not make one spot the whole route.
    weight = np.minimum(np.linalg.norm(velocity, axis=1), 1) + 0.1
    sample = rng.choice(len(track), min(len(track), _MAX_ROUTE), p=weight / weight.sum())
    return np.column_stack([looks.position_m, velocity])[sample]


def _fit_errors(folds: list[Fold], world: World, kernel: Kernel) -> Errors:
    """Maximum likelihood of the held-out claims themselves, under weak priors."""
    folds = [f._replace(looks=f.looks.take(slice(_MAX_FIT_LOOKS // _FOLDS))) for f in folds]
    pinned = world._replace(bounds=np.ones(5, np.int64))
    floor_scale = _floor_scales(folds)
    # A route that is covered densely says nothing of the unmapped variance, but the kernel does.
    # It is doubled since the path loss, too, is less sure off the route.
    prior = np.log([5, 15, 5, 2 * (kernel.short_db2 + kernel.long_db2), 0.3, 15, 60, 1])
    stiffness = np.array([2, 1, 1, 20, 1, 1, 1, 1])
    lowest, highest = np.log(
        [[1, 0.5, 1, 1, 0.02, 1, 20, 0.1], [30, 400, 400, 400, 20, _MAX_LENGTH_M, 400, 50]]
    )

    lowest[3] = min(prior[3], highest[3])  # stray fixes make unmapped ground look too familiar

    def errors(logs: Floats) -> Errors:
        knee, fading, shadow, unmapped, drift, length, time, floor = np.exp(logs).tolist()
        return Errors(knee, fading, shadow, unmapped, drift, length, time, floor * floor_scale)

    def cost(logs: Floats) -> float:
        filters = ((rf.RadioFilter(f.radio, errors(logs), pinned), f.looks) for f in folds)
        fit = sum(radio_filter.step(looks)[:, rf.FIT].sum() for radio_filter, looks in filters)
        return float(stiffness @ (logs - prior) ** 2 / 2 - fit) / 1000

    best = optimize.minimize(
        cost, np.clip(prior, lowest, highest), bounds=optimize.Bounds(lowest, highest),
        method="L-BFGS-B", options={"eps": 1e-2, "maxfun": 150},
    )  # fmt: skip
    return errors(best.x)


def _floor_scales(folds: list[Fold]) -> Floats:
    """Each RSU's variance on its noise floor, relative to the site's."""
    scatter = []
    for looks, radio in folds:
        mean = radio.mean_dbm[radio.cells(looks.position_m)]
        on_floor = mean - radio.path_loss[:, FLOOR_DBM] < 2
        scatter.append(np.where(on_floor, np.minimum(np.abs(looks.rss_dbm - mean), 5), np.nan))
    sizes = np.concatenate(scatter)
    total, count = np.nansum(sizes, axis=0), np.isfinite(sizes).sum(axis=0)
    usual = (total.sum() + 1) / (count.sum() + 1)
    return ((total + 20 * usual) / (count + 20) / usual) ** 2


def _fit_ellipse(results: Floats, claims_m: Floats) -> Floats:
    """The variance to add on each axis, and then the factor, that make the 95% ellipse honest."""
    east, north = (results[:, [rf.MEAN_EAST, rf.MEAN_NORTH]] - claims_m).T
    added = max(float(np.median(east**2 + north**2)) / 3, 1.0)
    var_east, var_north = results[:, rf.VAR_EAST] + added, results[:, rf.VAR_NORTH] + added
    cov = results[:, rf.COV]
    squared = east**2 * var_north + north**2 * var_east - 2 * east * north * cov
    squared /= var_east * var_north - cov**2
    return np.array([added, max(np.quantile(squared, 0.955) / (-2 * np.log(0.05)), 0.5)])
