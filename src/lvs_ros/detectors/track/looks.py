"""Pools a vehicle's short windows into looks.

Ten readings a second say little more about a position than their mean, so the radio filter
takes one look every half second. Where windows are longer than that, each is a look.
"""

from typing import NamedTuple

import numpy as np

from lvs_ros.compiling import compiled_in_place
from lvs_ros.detectors import seed_for, with_slots
from lvs_ros.engine.observations import Floats, Ints, Observations

LOOK_NS = 500_000_000

_STATE = np.dtype(
    [
        ("seed", "i8"),
        ("due_ns", "i8"),
        ("opened_ns", "i8"),
        ("windows", "f8"),
        ("delay_ns", "f8"),
        ("claims", "f8"),
        ("position", "f8", 2),
        ("accuracy", "f8"),
        ("jump", "f8", 2),
    ]
)


class Looks(NamedTuple):
    """K looks in order of time."""

    row: Ints
    """The row of the observations at which the look was complete."""
    slot: Ints
    seed: Ints
    """On a vehicle's first look, its own seed. Afterwards -1."""
    time_ns: Ints
    position_m: Floats
    """(K, 2) The mean claim, or NaN."""
    accuracy_m: Floats
    """The worst that its claims state, or 0."""
    jump_m: Floats
    """(K, 2) `Jumps.offset_m`, if the claims jumped since the previous look."""
    rss_dbm: Floats
    """(K, R) The mean reading, or NaN."""
    readings: Floats
    """(K, R) How many windows each mean is over."""

    def take(self, which: np.ndarray | slice) -> "Looks":
        fields: list[np.ndarray] = [field[which] for field in self]
        return Looks(*fields)


class Pool:
    def __init__(self, rsus: int, seed: int) -> None:
        self._seed = seed
        self._state = np.zeros(0, _STATE)
        self._sums = np.zeros((0, 2, rsus))

    def step(self, seen: Observations, rss_dbm: Floats, jump_m: Floats) -> Looks:
        """The looks that these windows complete. `rss_dbm` stands in for `seen.rss_dbm`."""
        self._state, self._sums = with_slots(self._state, seen), with_slots(self._sums, seen)
        seeds = np.full(len(seen), -1)
        seeds[seen.fresh] = [seed_for(self._seed, name) for name in seen.vehicle[seen.fresh]]
        row, slot, seed, time_ns = (np.empty(len(seen), np.int64) for _ in range(4))
        shapes = (jump_m.shape, len(seen), jump_m.shape, rss_dbm.shape, rss_dbm.shape)
        looks = Looks(row, slot, seed, time_ns, *(np.empty(shape) for shape in shapes))
        count = _pool(
            self._state, self._sums, seen.slot, seeds, seen.time_ns, seen.position_m,
            seen.accuracy_m, jump_m, rss_dbm, looks,
        )  # fmt: skip
        return looks.take(slice(count))


@compiled_in_place
def _pool(
    states: np.ndarray, sums: Floats, slot: Ints, seeds: Ints, time_ns: Ints,
    position: Floats, accuracy: Floats, jump: Floats, rss: Floats, looks: Looks,
) -> int:  # fmt: skip
    count = 0
    for row in range(len(slot)):
        state, total, now = states[slot[row]], sums[slot[row]], time_ns[row]
        if seeds[row] >= 0:
            state.seed, state.due_ns, state.windows, state.jump[0] = seeds[row], 0, 0, np.nan
        if np.isfinite(jump[row, 0]):  # positions from both sides of a jump must not be averaged
            state.jump[0], state.jump[1] = jump[row, 0], jump[row, 1]
            state.due_ns = state.windows = 0
        heard = False
        for rsu in range(rss.shape[1]):
            heard |= np.isfinite(rss[row, rsu])
        if not heard:
            continue
        if state.windows == 0 or now - state.opened_ns > LOOK_NS:
            state.opened_ns = now
            state.windows = state.delay_ns = state.claims = state.accuracy = 0
            state.position[0] = state.position[1] = 0
            for rsu in range(rss.shape[1]):
                total[0, rsu] = total[1, rsu] = 0
        state.windows += 1
        state.delay_ns += now - state.opened_ns
        if np.isfinite(position[row, 0]):
            state.claims += 1
            state.position[0] += position[row, 0]
            state.position[1] += position[row, 1]
            if accuracy[row] > state.accuracy:
                state.accuracy = accuracy[row]
        for rsu in range(rss.shape[1]):
            if np.isfinite(rss[row, rsu]):
                total[0, rsu] += rss[row, rsu]
                total[1, rsu] += 1
        if now < state.due_ns:
            continue
        looks.row[count], looks.slot[count], looks.seed[count] = row, slot[row], state.seed
        looks.time_ns[count] = state.opened_ns + int(state.delay_ns / state.windows)
        looks.accuracy_m[count] = state.accuracy
        for axis in range(2):
            looks.position_m[count, axis] = state.position[axis] / state.claims
            looks.jump_m[count, axis] = state.jump[axis]
        for rsu in range(rss.shape[1]):
            looks.rss_dbm[count, rsu] = total[0, rsu] / total[1, rsu]
            looks.readings[count, rsu] = total[1, rsu]
        count += 1
        # The second look comes at a time of the vehicle's own, which spreads the work evenly.
        state.due_ns = now + (LOOK_NS if state.seed < 0 else 1 + state.seed % LOOK_NS)
        state.seed, state.windows, state.jump[0] = -1, 0, np.nan
    return count
