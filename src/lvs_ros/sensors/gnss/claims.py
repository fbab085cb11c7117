"""A vehicle's side of a claim: from a fix to the row that it publishes."""

import math
import time
from collections import Counter, deque
from collections.abc import Sequence
from statistics import median

import numpy as np

from lvs_ros.engine.traffic import CLAIM, Rows, make_rows
from lvs_ros.sensors.gnss.fix import Fix
from lvs_ros.sensors.gnss.lever_arm import LeverArm, moved
from lvs_ros.sensors.health import OK, WARN, Status

MAX_CLOCK_OFFSET_S = 1.25
"""A serial receiver's fix may take most of a second to arrive. More than this is a wrong clock."""
STALE_S = 5.0
_VALUES = ("latitude", "longitude", "speed_mps", "heading_deg", "accuracy_m")
_ROLLOVER_S = 1024 * 7 * 86_400


def claim_rows(vehicle: str, fixes: Sequence[Fix]) -> Rows:
    """Each fix as a claim, at the fix's own time."""
    values = {name: [getattr(fix, name) for fix in fixes] for name in _VALUES}
    return make_rows(CLAIM, [fix.time_ns for fix in fixes], vehicle=vehicle, **values)


def fix_of(claim: np.void) -> Fix:
    return Fix(int(claim["time_ns"]), *(float(claim[name]) for name in _VALUES))


def rollovers_ns(offset_s: float) -> int:
    """The whole GPS week roll-overs, of 1,024 weeks, that explain an offset to within a day."""
    count = round(offset_s / _ROLLOVER_S)
    return count * _ROLLOVER_S * 10**9 if abs(offset_s - count * _ROLLOVER_S) < 86_400 else 0


def clock_health(offsets_s: Sequence[float]) -> Status:
    """`offsets_s` are fixes' own stamps less their arrival on this host."""
    if not offsets_s:
        return Status("clock", OK, "No fix has carried a time to compare with.")
    offset_s = median(offsets_s)
    offset_s -= rollovers_ns(offset_s) / 1e9
    values = {"fix_clock_offset_s": offset_s}
    if abs(offset_s) <= MAX_CLOCK_OFFSET_S:
        return Status("clock", OK, "The host's clock agrees with the fixes.", values)
    message = (
        f"Fixes are stamped {offset_s:+,.1f} s from this host's clock. Claims carry the host's "
        "time, so check it with `chronyc tracking`; if it is right, the driver's stamps are wrong."
    )
    return Status("clock", WARN, message, values)


class Claimant:
    """Claims carry the host's time, so a receiver's wrong stamp cannot move or lose them."""

    def __init__(
        self,
        vehicle: str,
        antenna_offset_m: Sequence[float] = (0, 0, 0),
        lie_m: Sequence[float] = (0, 0),
    ) -> None:
        self.counts: Counter[str] = Counter(claims=0, no_fix=0, malformed_stamp=0)
        self._vehicle = vehicle
        self._lever_arm = LeverArm(antenna_offset_m)
        self._lie_m = lie_m
        self._offsets_s: deque[float] = deque(maxlen=9)
        self._last: Fix | None = None
        self._last_s = -math.inf

    def claim(self, fix: Fix, now_ns: int) -> Rows:
        """One row. Without a fix its position is NaN, which tells the center so."""
        self.counts["claims"] += 1
        self.counts["no_fix"] += not fix.has_position
        if fix.time_ns and fix.has_position:  # a cold receiver's time is a guess
            self._offsets_s.append((fix.time_ns - now_ns) / 1e9)
        self._last, self._last_s = fix, time.monotonic()
        fix = self._lever_arm.apply(fix)
        if any(self._lie_m) and fix.has_position:
            fix = moved(fix, *self._lie_m)
        rows = claim_rows(self._vehicle, [fix])
        rows["time_ns"] = rows["received_ns"] = now_ns
        return rows

    def health(self, silence_hint: str) -> list[Status]:
        """`silence_hint` says where to look when no fixes come."""
        if self._last is None or time.monotonic() - self._last_s > STALE_S:
            level, message = WARN, f"No fixes are arriving. {silence_hint}"
        elif not self._last.has_position:
            level, message = WARN, "The receiver has no fix. Give it a view of the sky."
        else:
            level, message = OK, "Claiming each fix."
        parts = [Status("source", level, message, self.counts), clock_health(self._offsets_s)]
        if any(self._lie_m):
            lie = f"Lying by {math.hypot(*self._lie_m):.0f} m, as the parameter lie_m asks."
            parts.append(Status("lie", WARN, lie))
        return parts
