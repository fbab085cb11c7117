"""Weighs "the claims are true" against "they are false" along each vehicle's track.

A liar bank's log odds grow by the log ratio of its likelihood to the honest bank's. A trickle of
newborn particles keeps the odds from falling without end, so a lie that starts late is noticed,
and a ceiling keeps them from rising without end, so a vehicle that stops lying is released.
"""

import numpy as np

from lvs_ros.compiling import compiled_in_place, compiled_part
from lvs_ros.detectors import with_slots
from lvs_ros.detectors.track.likelihood import (
    DOUBT,
    EAST,
    FOLLOWS,
    MOVED,
    NORTH,
    SHADOW,
    V_EAST,
    WEIGHT,
    Errors,
    Scratch,
    weigh,
)
from lvs_ros.detectors.track.looks import Looks
from lvs_ros.detectors.track.odds import LEAST_FAR, odds_after_gap, odds_after_jump, odds_after_look
from lvs_ros.detectors.track.particles import (
    ANY_POWER_DB2,
    ELSEWHERE_M,
    FAR,
    FREE,
    HONEST,
    NEAR,
    NEAR_SHARE,
    POWER_STEP_DB2,
    TRACK,
    World,
    move,
    move_honest,
    on_road,
    resample,
    spawn,
)
from lvs_ros.detectors.track.radio_map import GPS_ERROR_M, RadioMap
from lvs_ros.engine.observations import Floats

FIT, FAR_ODDS, NEAR_ODDS, OFF_ROAD = range(4)
SUPPORT, MEAN_EAST, MEAN_NORTH, VAR_EAST, VAR_NORTH, COV = range(4, 10)
"""The columns of a result. `FIT` is the log likelihood of the claim itself. The odds are NaN for
a look without a claim. `OFF_ROAD` is near 1 when the claim has drifted off the training route and
the `NEAR` bank has not. The rest describe the `FREE` bank: `SUPPORT` is its share within r of the
claim."""

LOST_S = 30.0
"""After a longer gap the particles start anew, and the odds fade towards even."""
_COAST_S = 1.5
"""They also start anew when a vehicle that is still heard has made no claim for this long."""
_BIRTHS_PER_S = (0.0, 1e-3, 1e-4, 2e-2)
_OFF_ROAD_BIRTHS = 0.1
"""Small lies are rarely born off the route, or one that wandered on to it would accuse a vehicle
that is merely driving beside it."""
_STATED_SHARE, _MOST_GPS_ERROR = 0.9, 0.125
"""A claim that states a poor accuracy is allowed that much more error. It is the claimant's word,
so it buys no more than this share of r."""
_TEMPER = (0.8, 0.6, 0.8, 0.8)
"""By bank. Real errors are more dependent than the model's, so a look counts for less than one."""


def bank_bounds(window_s: float) -> np.ndarray:
    """`World.bounds`. Longer windows leave time for more particles.

    The total is a multiple of 16, the widest vector, which leaves no remainder to loop over.
    """
    sizes = (31, 160, 144, 240) if window_s < 0.5 else (47, 384, 640, 224)
    return np.cumsum([1, *sizes])


class RadioFilter:
    def __init__(self, radio: RadioMap, errors: Errors, world: World) -> None:
        self._model = radio, errors, world
        rsus, count = len(radio.path_loss), int(world.bounds[-1])
        self._tracks = np.zeros(0, TRACK)
        self._clouds = np.zeros((0, SHADOW + 2 * rsus, count), np.float32)
        self._scratch = Scratch.sized(rsus, count)

    def step(self, looks: Looks) -> Floats:
        """One row per look, with the columns from `FIT` to `COV`."""
        self._tracks = with_slots(self._tracks, looks)
        self._clouds = with_slots(self._clouds, looks)
        results = np.full((len(looks.slot), COV + 1), np.nan)
        _follow(looks, self._tracks, self._clouds, *self._model, self._scratch, results)
        return results


@compiled_in_place
def _follow(
    looks: Looks,
    tracks: np.ndarray,
    clouds: np.ndarray,
    radio: RadioMap,
    errors: Errors,
    world: World,
    scratch: Scratch,
    results: Floats,
) -> None:
    for k in range(len(looks.slot)):
        track, cloud, result = tracks[looks.slot[k]], clouds[looks.slot[k]], results[k]
        if looks.seed[k] >= 0:
            track.random, track.time_ns, track.claim_ns = looks.seed[k], 0, 0
            track.odds[FAR] = track.odds[NEAR] = 0
            track.gps_error_m = GPS_ERROR_M
            for field in range(len(cloud)):
                cloud[field, 0] = 0
        now, jump = looks.time_ns[k], looks.jump_m[k]
        gap_s, claim_gap_s = (now - track.time_ns) / 1e9, (now - track.claim_ns) / 1e9
        jump_m = np.hypot(jump[0], jump[1])
        claimed, jumped = np.isfinite(looks.position_m[k, 0]), np.isfinite(jump_m)
        restart = claim_gap_s > min(LOST_S, gap_s + _COAST_S) or jumped

        for axis in range(2):  # the pinned particle coasts while there is no claim
            claim = looks.position_m[k, axis]
            if restart:
                track.velocity[axis] = 0
            elif claimed:
                track.velocity[axis] = (claim - track.claim[axis]) / claim_gap_s
            if claimed:
                track.claim[axis] = cloud[EAST + axis, 0] = claim
            else:
                cloud[EAST + axis, 0] += track.velocity[axis] * gap_s
        if claimed:
            stated_m = min(_STATED_SHARE * looks.accuracy_m[k], _MOST_GPS_ERROR * world.r_m)
            track.gps_error_m = max(stated_m, GPS_ERROR_M)
        speed = np.sqrt(track.velocity[0] ** 2 + track.velocity[1] ** 2)
        cloud[MOVED, 0] = ELSEWHERE_M if restart else speed * gap_s
        cloud[DOUBT, 0] = ANY_POWER_DB2 if gap_s > LOST_S else POWER_STEP_DB2
        track.time_ns, track.claim_ns = now, now if claimed else track.claim_ns

        banks = 4 if cloud.shape[1] > 1 else 0
        for bank in range(banks):
            if bank >= FAR and jumped:
                track.odds[bank] = odds_after_jump(track.odds[bank], bank, jump_m, world)
            elif bank >= FAR and restart and claimed:
                track.odds[bank] = odds_after_gap(track.odds[bank], claim_gap_s)
            anew = gap_s > LOST_S if bank == FREE else restart
            _predict(cloud, bank, anew, gap_s, jump, track, radio, world, scratch)

        weigh(cloud, looks.rss_dbm[k], looks.readings[k], gap_s, radio, errors, scratch)
        result[FIT] = scratch.log_likelihood[0]

        honest, heard = 0.0, 0
        for rss_dbm in looks.rss_dbm[k]:
            heard += np.isfinite(rss_dbm)
        for bank in range(banks):
            evidence, road = _update(cloud, bank, gap_s, radio, world, scratch.log_likelihood)
            if bank == HONEST:
                honest = evidence
            elif bank == FREE:
                _describe(cloud, world, result)
            elif claimed:
                odds = odds_after_look(
                    track.odds[bank], evidence - honest, heard - 3, cloud, restart, gap_s, radio
                )
                track.odds[bank] = min(odds, world.ceilings[bank])
                result[FAR_ODDS if bank == FAR else NEAR_ODDS] = track.odds[bank]
                result[OFF_ROAD] = road * (1 - _claim_on_road(cloud, track, radio, world))


@compiled_part
def _claim_on_road(cloud: np.ndarray, track: np.record, radio: RadioMap, world: World) -> float:
    width_m = world.road_m + 4 * (track.gps_error_m - GPS_ERROR_M)
    return on_road(radio, width_m, cloud[EAST, 0], cloud[NORTH, 0])


@compiled_part
def _predict(
    cloud: np.ndarray,
    bank: int,
    anew: bool,
    gap_s: float,
    jump: Floats,
    track: np.record,
    radio: RadioMap,
    world: World,
    scratch: Scratch,
) -> None:
    """Resample and move a bank, and replace some of it with newborn particles."""
    first, last = world.bounds[bank], world.bounds[bank + 1]
    size, keep, born = last - first, 0, 1.0
    if not anew:
        born = _BIRTHS_PER_S[bank] * gap_s * np.exp(-max(track.odds[bank], -30))
        if bank == NEAR:
            road = _claim_on_road(cloud, track, radio, world)
            born *= _OFF_ROAD_BIRTHS + (1 - _OFF_ROAD_BIRTHS) * road
        keep = size if bank == HONEST else size - size // (12 if born < 0.5 else 4)
        resample(cloud, first, last, keep, track, scratch)
        if bank >= FAR:
            track.odds[bank] += np.log1p(born)
        if bank == HONEST:
            move_honest(cloud, first, last, gap_s, track)
        else:
            move(cloud, bank, keep, gap_s, track, world)
    for p in range(first, first + keep):
        cloud[WEIGHT, p] = 1 / keep
    for p in range(first + keep, last):
        spawn(cloud, p, bank, anew, jump, track, radio, world)
        cloud[WEIGHT, p] = born / (size - keep)


@compiled_part
def _update(
    cloud: np.ndarray, bank: int, gap_s: float, radio: RadioMap, world: World, fit: Floats
) -> tuple[float, float]:
    """Reweigh a bank. Returns its log likelihood, and the share of it that drifts on the road.

    The road and the distance from the claim only shift weight within the bank. The radio alone
    changes the odds.
    """
    first, last = world.bounds[bank], world.bounds[bank + 1]
    least = world.r_m * (LEAST_FAR if bank == FAR else NEAR_SHARE) if bank >= FAR else 0.0
    off_road_cost = 0.0 if bank == HONEST else min(0.3 * gap_s, 0.25)
    best = fit[first]
    for p in range(first, last):
        best = max(best, fit[p])
    before = after = roads = 0.0
    for p in range(first, last):
        road = on_road(radio, world.road_m, cloud[EAST, p], cloud[NORTH, p])
        weight = cloud[WEIGHT, p] * (1 - off_road_cost * (1 - road))
        if _from_claim_m2(cloud, p) < least * least and not (
            cloud[FOLLOWS, p] and cloud[V_EAST, p]
        ):
            weight *= 1e-12
        before += weight
        fit[p] = weight * np.exp(max(_TEMPER[bank] * (fit[p] - best), -80))
        after += fit[p]
        roads += fit[p] * road * (cloud[V_EAST, p] != 0)
    for p in range(first, last):
        cloud[WEIGHT, p] = fit[p] / after + 1e-30  # denormal numbers are slow
    return np.log(after / before) + _TEMPER[bank] * best, roads / after


@compiled_part
def _from_claim_m2(cloud: np.ndarray, p: int) -> float:
    return (cloud[EAST, p] - cloud[EAST, 0]) ** 2 + (cloud[NORTH, p] - cloud[NORTH, 0]) ** 2


@compiled_part
def _describe(cloud: np.ndarray, world: World, result: Floats) -> None:
    first, last = world.bounds[FREE], world.bounds[FREE + 1]
    for column in range(SUPPORT, COV + 1):
        result[column] = 0
    for p in range(first, last):
        result[SUPPORT] += cloud[WEIGHT, p] * (_from_claim_m2(cloud, p) < world.r_m**2)
        result[MEAN_EAST] += cloud[WEIGHT, p] * cloud[EAST, p]
        result[MEAN_NORTH] += cloud[WEIGHT, p] * cloud[NORTH, p]
    for p in range(first, last):
        east, north = cloud[EAST, p] - result[MEAN_EAST], cloud[NORTH, p] - result[MEAN_NORTH]
        result[VAR_EAST] += cloud[WEIGHT, p] * east * east
        result[VAR_NORTH] += cloud[WEIGHT, p] * north * north
        result[COV] += cloud[WEIGHT, p] * east * north
