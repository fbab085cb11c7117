"""Holds messages until their window closes, and counts those that cannot be used."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from lvs_ros.engine.observations import Flags
from lvs_ros.engine.traffic import CLAIM, RSS, Rows
from lvs_ros.site import Site

MAX_CLOCK_LEAD_NS = 1_000_000_000
"""A stamp further ahead of its arrival than this comes from a wrong clock."""
MAX_ID_LENGTH = 64
RSS_RANGE_DBM = (-200.0, 0.0)
"""Exclusive. Drivers write 0 for "no reading"."""


class Inbox:
    """Window k is [k, k + 1) x `window_s` by stamp. Its deadline is `grace_s` after its end."""

    def __init__(self, site: Site, drops: Counter[str]) -> None:
        self._site = site
        self._rsus = frozenset(site.rsu_ids)
        self._drops = drops
        self._claims = [np.empty(0, CLAIM)]
        self._rss = [np.empty(0, RSS)]
        self.first_open = 0
        """Every window before this one has closed."""

    def add_claims(self, claims: Rows) -> None:
        faults = {
            "bad_vehicle_id": (claims["vehicle"] == "") | _too_long(claims),
            "bad_position": (np.abs(claims["latitude"]) > 90) | (np.abs(claims["longitude"]) > 180),
        }
        self._claims.append(self._screen(claims, "claim", faults))

    def add_rss(self, rss: Rows) -> None:
        low, high = RSS_RANGE_DBM
        faults = {
            "unknown_rsu": _where(rss["rsu"], lambda rsu: rsu not in self._rsus),
            "bad_vehicle_id": _too_long(rss),
            "bad_value": (rss["rss_dbm"] <= low) | (rss["rss_dbm"] >= high),
        }
        self._rss.append(self._screen(rss, "rss", faults))

    def close(self, now_ns: int) -> tuple[Rows, Rows] | None:
        """The claims and readings of the windows whose deadline has just passed, if any has."""
        first_open = (now_ns - self._site.grace_ns) // self._site.window_ns
        if first_open <= self.first_open:
            return None
        self.first_open = first_open
        return self._take(self._claims), self._take(self._rss)

    def _screen(self, rows: Rows, kind: str, faults: dict[str, Flags]) -> Rows:
        window = rows["time_ns"] // self._site.window_ns
        deadline_ns = (window + 1) * self._site.window_ns + self._site.grace_ns
        timing = {
            "future": rows["time_ns"] - MAX_CLOCK_LEAD_NS > rows["received_ns"],
            "late": (rows["received_ns"] >= deadline_ns) | (window < self.first_open),
        }
        usable = np.ones(len(rows), bool)
        for cause, faulty in (faults | timing).items():
            if count := int(np.count_nonzero(faulty & usable)):
                self._drops[f"{kind}_{cause}"] += count
                usable &= ~faulty
        return rows[usable]

    def _take(self, pending: list[Rows]) -> Rows:
        """Rows are slow to copy, so a part that is wholly due, or not due at all, stays whole."""
        nothing, *waiting = pending
        taken: list[Rows] = []
        kept: list[Rows] = []
        for rows in waiting:
            due = rows["time_ns"] // self._site.window_ns < self.first_open
            for parts, which in ((taken, due), (kept, ~due)):
                if which.any():
                    parts.append(rows if which.all() else rows[which])
        pending[1:] = kept
        return (
            taken[0] if len(taken) == 1 else np.concatenate([nothing, *taken], dtype=nothing.dtype)
        )


def _too_long(rows: Rows) -> Flags:
    return _where(rows["vehicle"], lambda vehicle: len(vehicle) > MAX_ID_LENGTH)


def _where(ids: np.ndarray, is_faulty: Callable[[str], bool]) -> Flags:
    """Judges each distinct id once."""
    names = ids.tolist()
    if faulty := set(filter(is_faulty, set(names))):
        return np.fromiter(map(faulty.__contains__, names), bool, len(names))
    return np.zeros(len(names), bool)
