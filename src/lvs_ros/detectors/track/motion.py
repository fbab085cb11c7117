"""Finds jumps: claims that lie further from the previous one than a vehicle can move."""

from typing import NamedTuple

import numpy as np

from lvs_ros.compiling import compiled_in_place, compiled_part
from lvs_ros.detectors import with_slots
from lvs_ros.engine.observations import Floats, Ints, Observations

MIN_THRESHOLD = 5.0
"""In standard deviations. A site whose honest GPS is rougher than this learns a higher one."""
MAX_THRESHOLD = 40.0
"""Beyond this the training GPS really did jump, and such a position is false."""
HOLD_S = 2.0
"""A jump alone rejects a vehicle for this long. After that the radio decides."""
_NOISE_M = 0.45  # between two fixes; differenced velocity makes it sqrt(3) times larger
_VELOCITY_ERROR_MPS = 0.5
_ACCELERATION_MPS2 = 3.0
_UNKNOWN_SPEED_MPS = 15.0
_STAMP_ERROR = 0.2  # as a share of the time between claims
_REPEAT_S = 2.0
_UNDO_WITHIN_S = 120.0

_STATE = np.dtype(
    [
        ("time_ns", "i8"),  # 0 before the first claim
        ("jump_ns", "i8"),
        ("position", "f8", 2),
        ("velocity", "f8", 2),
        ("offset", "f8", 2),
    ]
)


class Jumps(NamedTuple):
    """Per row."""

    size: Floats
    """The largest surprise among the row's claims, in standard deviations."""
    offset_m: Floats
    """(N, 2) At a jump, how far the claims have now jumped in all: zero when this jump undoes
    the earlier ones. Otherwise NaN."""
    held: np.ndarray
    """A jump within the last `HOLD_S` has not been undone."""


class MotionCheck:
    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._state = np.zeros(0, _STATE)

    def step(self, seen: Observations) -> Jumps:
        self._state, count = with_slots(self._state, seen), len(seen)
        jumps = Jumps(np.zeros(count), np.full((count, 2), np.nan), np.zeros(count, bool))
        _check(
            self._state, self._threshold, seen.slot, seen.fresh, seen.time_ns, seen.claim_row,
            seen.claim_time_ns, seen.claim_position_m, seen.claim_velocity_mps, *jumps,
        )  # fmt: skip
        return jumps


@compiled_in_place
def _check(
    states: np.ndarray, threshold: float, slot: Ints, fresh: np.ndarray, row_time_ns: Ints,
    claim_row: Ints, time_ns: Ints, position: Floats, stated: Floats,
    size: Floats, offset: Floats, held: np.ndarray,
) -> None:  # fmt: skip
    claim = 0
    for row in range(len(slot)):
        state = states[slot[row]]
        if fresh[row]:
            state.time_ns = state.jump_ns = 0
        while claim < len(claim_row) and claim_row[claim] == row:
            now = time_ns[claim]
            east, north, surprise = _surprise(state, now, position[claim], stated[claim])
            size[row] = max(size[row], surprise)
            if surprise > threshold:
                if now - state.jump_ns > _UNDO_WITHIN_S * 1e9:
                    state.offset[0] = state.offset[1] = 0.0
                state.offset[0] += east
                state.offset[1] += north
                state.jump_ns = now
                if state.offset[0] ** 2 + state.offset[1] ** 2 < 0.1 * (east**2 + north**2):
                    state.offset[0] = state.offset[1] = 0.0
                    state.jump_ns = 0
                offset[row, 0], offset[row, 1] = state.offset[0], state.offset[1]
                if np.isnan(stated[claim, 0]):  # the jump has spoiled the differenced velocity
                    state.velocity[0] = np.nan
            claim += 1
        held[row] = state.jump_ns > 0 and (
            row_time_ns[row] - state.jump_ns < HOLD_S * 1e9 or np.isfinite(offset[row, 0])
        )


@compiled_part
def _surprise(
    state: np.record, time_ns: int, position: Floats, stated: Floats
) -> tuple[float, float, float]:
    """Take in a claim. Returns how far it is from dead reckoning: east, north, and in sigmas."""
    gap, first = (time_ns - state.time_ns) / 1e9, state.time_ns == 0
    east, north = position[0] - state.position[0], position[1] - state.position[1]
    if east == 0 and north == 0 and gap < _REPEAT_S:  # the same fix, sent again
        return 0.0, 0.0, 0.0
    differenced = np.isnan(stated[0])
    v_east, v_north = state.velocity[0], state.velocity[1]
    state.time_ns, state.position[0], state.position[1] = time_ns, position[0], position[1]
    if differenced and not first:
        state.velocity[0], state.velocity[1] = east / gap, north / gap
    else:
        state.velocity[0], state.velocity[1] = stated[0], stated[1]
        v_east, v_north = (v_east + stated[0]) / 2, (v_north + stated[1]) / 2
    if first:
        return 0.0, 0.0, 0.0

    variance = _NOISE_M**2 * (3 if differenced else 1) + (_VELOCITY_ERROR_MPS * gap) ** 2
    variance += (_ACCELERATION_MPS2 * gap * gap / 2) ** 2
    if np.isfinite(v_east + v_north):
        east, north = east - v_east * gap, north - v_north * gap
        # A stated speed is the claimant's word, so it buys only so much tolerance.
        variance += min(v_east**2 + v_north**2, 30.0**2) * (_STAMP_ERROR * gap) ** 2
    else:
        variance += (_UNKNOWN_SPEED_MPS * gap) ** 2
    return east, north, np.sqrt((east * east + north * north) / variance)
