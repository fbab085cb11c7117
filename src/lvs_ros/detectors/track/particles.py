"""Four banks of particles per vehicle: where they are born, and how they move.

Column 0 of a cloud is pinned to the claim. Then come the banks:

- `HONEST`: the claim, give or take its GPS error.
- `FREE`: anywhere, knowing nothing of the claims. It is the radio's own estimate.
- `FAR`: a lie of r or more, moving in its own way or at a fixed offset from the claims.
- `NEAR`: a smaller lie that follows the claimed track, at a fixed or a growing offset.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from lvs_ros.compiling import compiled_part
from lvs_ros.detectors.track.likelihood import (
    DOUBT,
    EAST,
    FOLLOWS,
    LEVEL,
    MOVED,
    NORTH,
    POWER,
    V_EAST,
    V_NORTH,
    WEIGHT,
    Scratch,
    cell_of,
)
from lvs_ros.detectors.track.radio_map import GPS_ERROR_M, RadioMap
from lvs_ros.engine.observations import Floats, Ints

HONEST, FREE, FAR, NEAR = range(4)
NEAR_SHARE = 0.2
"""The smallest fixed offset that `NEAR` tries, as a share of r."""
ANY_POWER_DB2 = 8.0**2
"""The variance of a transmitter's power before it has been heard."""
POWER_STEP_DB2 = 5.0**2
"""Its change between looks. So wide that steering the power gains a liar nothing."""
ELSEWHERE_M = 1e6
"""A `MOVED` after which nothing of the shadowing is left."""
_STEADY_POWER_DB2_PER_S = 2.0  # the estimate alone takes the power to be steady
_GPS_MEMORY_S = 30.0
_FAR_FOLLOWERS = 0.3
_VELOCITY_MEMORY_S = 10.0
# Random values are drawn from tables, which is many times quicker than working them out.
_QUANTILES = (np.arange(1024) + 0.5) / 1024
# Logistic, with unit variance: heavier tails than a Gaussian's follow sudden turns better.
_NOISE = special.logit(_QUANTILES) * np.sqrt(3) / np.pi
# East + i north, on golden-angle spirals: any direction, and log-uniform in size.
_DIRECTIONS = np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(1024))
_DRIFTS_MPS = 0.5 * 6**_QUANTILES * _DIRECTIONS
_NEAR_LIES = NEAR_SHARE**_QUANTILES * _DIRECTIONS  # in units of r
_FAR_LIES = 3**_QUANTILES * _DIRECTIONS

TRACK = np.dtype(
    [
        ("random", "u8"),
        ("time_ns", "i8"),
        ("claim_ns", "i8"),
        ("claim", "f8", 2),
        ("velocity", "f8", 2),
        ("gps_error_m", "f8"),
        ("odds", "f8", 4),
    ]
)


class World(NamedTuple):
    route: Floats
    """(n, 4) Training positions and velocities."""
    speed_mps: float
    """Standard deviation of velocity on each axis."""
    road_m: float
    """How far from the training route honest traffic usually is."""
    r_m: float
    bounds: Ints
    """(5,) Bank b is the columns from bounds[b] up to bounds[b + 1]."""
    ceilings: Floats
    """(4,) The most that each bank's log odds may reach, so that a liar is soon released."""


@compiled_part
def uniform(track: np.record) -> float:
    """The vehicle's own stream, so that its result depends on no other vehicle."""
    track.random = track.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(track.random >> np.uint64(40)) / 2.0**24


@compiled_part
def _draw(track: np.record) -> int:
    """An index into the tables."""
    uniform(track)
    return track.random >> np.uint64(54)


@compiled_part
def noise(track: np.record) -> float:
    return _NOISE[_draw(track)]


@compiled_part
def on_road(radio: RadioMap, width_m: float, east: float, north: float) -> float:
    """From 1 on the training route to 0 far from it, and a half at `width_m`."""
    i, j, inside = cell_of(radio, east, north)
    return 1 / (1 + (radio.route_distance_m[i, j] / width_m) ** 4) if inside else 0.0


@compiled_part
def resample(
    cloud: np.ndarray, first: int, last: int, keep: int, track: np.record, scratch: Scratch
) -> None:
    """Systematic resampling of a bank into its first `keep` columns."""
    picks, spare = scratch.picks, scratch.per_particle[0]
    pointer, source, reached = uniform(track) / keep, first, np.float64(cloud[WEIGHT, first])
    for p in range(keep):
        while reached < pointer and source < last - 1:
            source += 1
            reached += cloud[WEIGHT, source]
        picks[p] = source
        pointer += 1 / keep
    for field in range(len(cloud)):
        values, kept = cloud[field], cloud[field, first:]
        for p in range(keep):
            spare[p] = values[picks[p]]
        for p in range(keep):
            kept[p] = spare[p]


@compiled_part
def move_honest(cloud: np.ndarray, first: int, last: int, gap_s: float, track: np.record) -> None:
    """Place particles around the claim. Their velocity rows hold a slowly changing GPS error."""
    memory = np.exp(-gap_s / _GPS_MEMORY_S)
    kick = track.gps_error_m * np.sqrt(1 - memory * memory)
    for p in range(first, last):
        for axis in range(2):
            cloud[V_EAST + axis, p] = memory * cloud[V_EAST + axis, p] + kick * noise(track)
            cloud[EAST + axis, p] = cloud[EAST + axis, 0] + cloud[V_EAST + axis, p]
        cloud[MOVED, p], cloud[DOUBT, p] = cloud[MOVED, 0], cloud[DOUBT, 0]


@compiled_part
def move(
    cloud: np.ndarray, bank: int, keep: int, gap_s: float, track: np.record, world: World
) -> None:
    """Carry a bank's first `keep` particles on to the time of the look."""
    memory = 1 / (1 + gap_s / _VELOCITY_MEMORY_S)
    kick = world.speed_mps * np.sqrt(1 - memory * memory)
    slip, roam = 0.02 * world.r_m * np.sqrt(gap_s), 0.35 * world.speed_mps * gap_s
    steady = min(_STEADY_POWER_DB2_PER_S * gap_s + 0.1, POWER_STEP_DB2)
    for index in range(keep):
        p = np.uint32(world.bounds[bank] + index)  # unsigned, so no test for a negative index
        v_east, v_north = np.float64(cloud[V_EAST, p]), np.float64(cloud[V_NORTH, p])
        if cloud[FOLLOWS, p]:  # its velocity rows hold the rate at which the offset grows
            v_east, v_north, wander = v_east + track.velocity[0], v_north + track.velocity[1], slip
        else:
            cloud[V_EAST, p] = memory * v_east + kick * noise(track)
            cloud[V_NORTH, p] = memory * v_north + kick * noise(track)
            v_east, v_north = (v_east + cloud[V_EAST, p]) / 2, (v_north + cloud[V_NORTH, p]) / 2
            wander = roam
        cloud[EAST, p] += v_east * gap_s + wander * noise(track)
        cloud[NORTH, p] += v_north * gap_s + wander * noise(track)
        cloud[MOVED, p] = np.sqrt(v_east * v_east + v_north * v_north) * gap_s
        cloud[DOUBT, p] = steady if bank == FREE else POWER_STEP_DB2


@compiled_part
def spawn(
    cloud: np.ndarray,
    p: int,
    bank: int,
    anew: bool,
    jump: Floats,
    track: np.record,
    radio: RadioMap,
    world: World,
) -> None:
    """Give birth to a particle. Unless the whole bank starts `anew`, it is a lie that began now."""
    kind, parent = uniform(track), 0
    if bank == FAR and not anew and kind < 0.5:  # the vehicle is where the radio thinks it is
        free = world.bounds[FREE]
        parent = free + int(uniform(track) * (world.bounds[FREE + 1] - free))
    for field in range(len(cloud)):
        cloud[field, p] = cloud[field, parent]
    if parent:
        cloud[DOUBT, p] = POWER_STEP_DB2
        return
    cloud[FOLLOWS, p] = bank == NEAR
    if bank == HONEST:
        move_honest(cloud, p, p + 1, np.inf, track)
        return
    if bank == NEAR and not anew and kind < 0.8:  # a drift that began 2 s ago
        drift = _DRIFTS_MPS[_draw(track)]
        cloud[V_EAST, p], cloud[V_NORTH, p] = drift.real, drift.imag
        cloud[EAST, p] += 2 * cloud[V_EAST, p]
        cloud[NORTH, p] += 2 * cloud[V_NORTH, p]
        return

    place = world.route[int(uniform(track) * len(world.route))]
    spread = world.road_m * (0.5 if uniform(track) < 0.8 else 3.0)
    east, north = place[0] + spread * noise(track), place[1] + spread * noise(track)
    if bank != FREE and np.isfinite(jump[0]) and kind < 0.5:  # it stayed when its claims jumped
        east = cloud[EAST, 0] - jump[0] + GPS_ERROR_M * noise(track)
        north = cloud[NORTH, 0] - jump[1] + GPS_ERROR_M * noise(track)
        cloud[FOLLOWS, p] = 1
    elif bank == NEAR or (bank == FAR and uniform(track) < 0.9):  # around the claim, roads first
        for _ in range(8):
            lie = world.r_m * (
                _NEAR_LIES[_draw(track)] if bank == NEAR else _FAR_LIES[_draw(track)]
            )
            x, y = cloud[EAST, 0] + lie.real, cloud[NORTH, 0] + lie.imag
            likely = uniform(track) < 0.08 + on_road(radio, world.road_m, x, y)
            if likely or bank == NEAR:
                east, north = x, y
            if likely:
                break
        if bank == FAR and uniform(track) < _FAR_FOLLOWERS:
            cloud[FOLLOWS, p], cloud[V_EAST, p], cloud[V_NORTH, p] = 1, 0, 0
    if not cloud[FOLLOWS, p]:
        cloud[V_EAST, p], cloud[V_NORTH, p] = place[2], place[3]
    if bank == FREE:
        cloud[POWER, p], cloud[LEVEL, p], cloud[DOUBT, p] = 0, 0, ANY_POWER_DB2
    cloud[EAST, p], cloud[NORTH, p], cloud[MOVED, p] = east, north, ELSEWHERE_M
