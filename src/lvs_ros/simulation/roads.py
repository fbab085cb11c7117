"""Traffic on a road layout: random turns, slowing for corners, waiting at junctions."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lvs_ros.engine.observations import Floats
from lvs_ros.simulation.scenario import Traffic
from lvs_ros.simulation.tracks import Tracks

Point = tuple[float, float]
STEP_M = 0.5
CORNER_M = 4.0
"""Corners are rounded over about this length."""
STOP_LINE_M = 10.0
ACCELERATION_MPS2, BRAKING_MPS2, CORNERING_MPS2 = 1.8, 2.5, 2.5
RUN_UP_M = 60.0
"""Path driven before a trip starts and after it ends, so that both ends are at natural speed."""


def drive(traffic: Traffic, windows: int, window_s: float, rng: np.random.Generator) -> Tracks:
    """Whole trips that keep `traffic.vehicles` on the road, named car1, car2, ... as they start."""
    length = min(windows, max(1, round(traffic.trip_s / window_s))) if traffic.trip_s else windows
    stagger = min(length, windows - length)
    starts = sorted(
        start
        for lane in range(traffic.vehicles)
        for start in range(lane * stagger // traffic.vehicles, windows - length + 1, length)
    )
    network = _Network(traffic)
    time_s = np.arange(length, dtype=np.float64) * window_s
    trips = [_trip(network, traffic, time_s, rng) for _ in starts]
    names = np.array([f"car{number + 1}" for number in range(len(starts))], object)
    return Tracks(
        vehicle=np.repeat(names, length),
        window=np.add.outer(starts, np.arange(length)).ravel(),
        position_m=np.concatenate([position for position, _ in trips]),
        velocity_mps=np.concatenate([velocity for _, velocity in trips]),
    )


class _Network:
    def __init__(self, traffic: Traffic) -> None:
        self._next: dict[Point, list[Point]] = defaultdict(list)
        for road in traffic.roads:
            for a, b in pairwise(road):
                if a != b and b not in self._next[a]:
                    self._next[a].append(b)
                    self._next[b].append(a)
        self._legs = [(a, b) for a, ends in self._next.items() for b in ends]
        self._reach = np.cumsum([_length(a, b) for a, b in self._legs])

    def route(self, length_m: float, rng: np.random.Generator) -> tuple[Floats, list[bool]]:
        """A random walk from anywhere on the roads, and which of its points are junctions."""
        at_m = rng.uniform(0, self._reach[-1])
        leg = int(np.searchsorted(self._reach, at_m, "right"))
        before, here = self._legs[leg]
        covered = max(self._reach[leg] - at_m, 0.01)
        back = np.subtract(before, here) / _length(before, here)
        points, junction = [tuple(here + back * covered), here], [False]
        while covered < length_m:
            onward = [point for point in self._next[here] if point != before] or [before]
            junction.append(len(onward) > 1)
            before, here = here, onward[rng.integers(len(onward))]
            points.append(here)
            covered += _length(before, here)
        return np.array(points, float), [*junction, False]


def _length(a: Point, b: Point) -> float:
    return float(np.hypot(b[0] - a[0], b[1] - a[1]))


def _trip(
    network: _Network, traffic: Traffic, time_s: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    cruise = rng.uniform(traffic.min_speed_mps, traffic.max_speed_mps)
    needed_m = cruise * time_s[-1] + 2 * RUN_UP_M
    # Rounding the corners shortens a route, on a very winding one by much.
    for allowance in (1.3, 4.0, 30.0):
        corners, junction = network.route(allowance * needed_m, rng)
        path, along, corner_at = _lane(corners, traffic.lane_offset_m, allowance * needed_m)
        if along[-1] >= needed_m:
            break

    tangent = np.gradient(path, along, axis=0)
    curvature = np.linalg.norm(np.gradient(tangent, along, axis=0), axis=1)
    limit = np.minimum(cruise**2, CORNERING_MPS2 / np.maximum(curvature, 1e-9))  # speed squared
    lines = corner_at[junction] - STOP_LINE_M
    lines = lines[(rng.random(len(lines)) < traffic.stop_probability) & (lines > 0)]
    stops = np.searchsorted(along, lines[lines < along[-1]])
    limit[stops] = 0
    # v^2 may rise by 2 a per metre after each limit, and must fall by 2 b per metre before it.
    rise, fall = 2 * ACCELERATION_MPS2 * along, 2 * BRAKING_MPS2 * along
    limit = np.minimum.accumulate(limit - rise) + rise
    speed = np.sqrt(np.maximum(np.minimum.accumulate((limit + fall)[::-1])[::-1] - fall, 0))

    crossing_s = 2 * np.diff(along) / np.maximum(speed[1:] + speed[:-1], 0.01)
    wait_s = np.zeros(len(along))
    wait_s[stops] = rng.uniform(0.2, 1, len(stops)) * traffic.max_stop_s
    leave_s = np.append(0, np.cumsum(crossing_s)) + np.cumsum(wait_s)
    now_s = time_s + np.interp(RUN_UP_M, along, leave_s)
    piece = np.minimum(np.searchsorted(leave_s, now_s, "right") - 1, len(crossing_s) - 1)
    since_s = np.minimum(now_s - leave_s[piece], crossing_s[piece])
    now_mps = speed[piece] + np.diff(speed)[piece] * since_s / crossing_s[piece]
    at_m = along[piece] + (speed[piece] + now_mps) / 2 * since_s
    return _at(at_m, along, path), _at(at_m, along, tangent) * now_mps[:, None]


def _lane(corners: Floats, offset_m: float, most_m: float) -> tuple[Floats, Floats, Floats]:
    """The smooth line that a driver follows, the distance along it, and that of each corner."""
    legs = np.diff(corners, axis=0)
    lengths = np.linalg.norm(legs, axis=1, keepdims=True)
    forward = legs / lengths
    right, cut = offset_m * forward[:, ::-1] * [1, -1], forward * np.minimum(lengths / 3, CORNER_M)
    line = np.stack([corners[:-1] + right + cut, corners[1:] + right - cut], axis=1).reshape(-1, 2)
    rough = _distance_along(line)
    marks = np.arange(0, max(min(rough[-1], most_m), 3 * STEP_M), STEP_M)
    path = gaussian_filter1d(_at(marks, rough, line), CORNER_M / 2 / STEP_M, axis=0, mode="nearest")
    along = _distance_along(path)
    corner_at = np.append(0, rough[1::2] + CORNER_M)
    return path, along, np.interp(corner_at, marks, along, right=np.inf)


def _distance_along(line: Floats) -> Floats:
    steps = np.maximum(np.linalg.norm(np.diff(line, axis=0), axis=1), 1e-6)
    return np.append(0, np.cumsum(steps))


def _at(where: Floats, along: Floats, values: Floats) -> Floats:
    return np.column_stack([np.interp(where, along, axis) for axis in values.T])
