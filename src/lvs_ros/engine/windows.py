"""Turns loose claims and readings into `Observations`, whatever order they came in."""

from collections import Counter

import numpy as np

from lvs_ros.engine.inbox import Inbox
from lvs_ros.engine.observations import Flags, Floats, Ints, Observations
from lvs_ros.engine.reductions import mean, median, total
from lvs_ros.engine.roster import Roster
from lvs_ros.engine.traffic import Rows, Traffic
from lvs_ros.site import Site

END_OF_TIME_NS = 2**63 - 1
"""The `now_ns` that closes every window."""
MAX_SPEED_MPS = 1000.0
"""A stated speed above this is a placeholder for "unknown"."""
_CLAIM_VALUES = ("latitude", "longitude", "speed_mps", "heading_deg", "accuracy_m")
_RSS_VALUES = ("rss_dbm", "noise_dbm", "frames", "frames_lost", "channel_busy")


class Windows:
    """The engine's front half. `drops` counts unusable input by cause."""

    def __init__(self, site: Site) -> None:
        self.drops: Counter[str] = Counter()
        self._site = site
        self._frame = site.frame()
        self._rsu_number = {rsu: number for number, rsu in enumerate(site.rsu_ids)}
        self._inbox = Inbox(site, self.drops)
        self._roster = Roster(site)
        self._next_window = 0
        self._last_time_ns = np.zeros(site.max_vehicles, np.int64)
        self._last_position_m = np.full((site.max_vehicles, 2), np.nan)

    def step(self, traffic: Traffic) -> Observations | None:
        """Take in traffic, and give the windows that closed, if any of them holds something."""
        if len(traffic.claims):
            self._inbox.add_claims(traffic.claims)
        if len(traffic.rss):
            self._inbox.add_rss(traffic.rss)
        closed = self._inbox.close(traffic.now_ns)
        return self._assemble(*closed) if closed else None

    def _assemble(self, claims: Rows, rss: Rows) -> Observations | None:
        names = sorted({"", *claims["vehicle"].tolist(), *rss["vehicle"].tolist()})
        code = {name: number for number, name in enumerate(names)}
        claim_key, rss_key = (
            np.column_stack(
                [rows["time_ns"] // self._site.window_ns, _numbers(rows, "vehicle", code)]
            )
            for rows in (claims, rss)
        )
        windows = np.unique(np.concatenate([claim_key[:, 0], rss_key[:, 0]]))
        claim_cell, rss_cell = (
            np.searchsorted(windows, key[:, 0]) * len(names) + key[:, 1]
            for key in (claim_key, rss_key)
        )
        cells = np.unique(np.concatenate([claim_cell, rss_cell]))
        cells = cells[cells % len(names) > 0]
        heard = np.isin(cells, rss_cell[np.isfinite(rss["rss_dbm"])])
        shown, window, vehicle, slot, fresh, cell_row = self._call_roster(
            windows, np.array(names, object)[cells % len(names)], cells // len(names), heard
        )
        if not len(shown):
            return None

        def rows_of(cell: Ints) -> Ints:  # -1 for a refused vehicle, and for no vehicle
            found = np.append(cell_row, -1)[np.searchsorted(cells, cell)]
            return np.where(cell % len(names) > 0, found, -1)

        return Observations(
            window_time_ns=shown * self._site.window_ns,
            window=window,
            vehicle=vehicle,
            slot=slot,
            fresh=fresh,
            **self._positions(claims, rows_of(claim_cell), slot, fresh),
            **self._readings(
                rss, rows_of(rss_cell), np.searchsorted(shown, rss_key[:, 0]), len(shown), len(slot)
            ),
        )

    def _call_roster(
        self, windows: Ints, names: np.ndarray, window_of_name: Ints, heard: Flags
    ) -> tuple[Ints, Ints, np.ndarray, Ints, Flags, Ints]:
        """Walk the windows that hold data, and those after them in which a vehicle lingers."""
        shown: list[int] = []
        sizes: list[int] = []
        vehicles: list[str] = []
        slots: list[int] = []
        fresh: list[int] = []
        name_rows: list[int] = []

        def show(window: int, present: list[str], audible: set[str]) -> None:
            listed, held, new = self._roster.call(window, present, audible)
            row = dict(zip(listed, range(len(vehicles), len(vehicles) + len(listed)), strict=True))
            name_rows.extend([row.get(name, -1) for name in present])
            fresh.extend(row[name] for name in new)
            shown.append(window)
            sizes.append(len(listed))
            vehicles.extend(listed)
            slots.extend(held)

        bounds = np.searchsorted(window_of_name, np.arange(len(windows) + 1)).tolist()
        for number, window in enumerate([*windows.tolist(), self._inbox.first_open]):
            for quiet in range(self._next_window, min(window, self._roster.busy_until + 1)):
                show(quiet, [], set())
            self._next_window = window
            if number < len(windows):
                part = slice(bounds[number], bounds[number + 1])
                show(window, names[part].tolist(), set(names[part][heard[part]].tolist()))
                self._next_window += 1
        if self._roster.refused:
            self.drops["too_many_vehicles"] = self._roster.refused
        is_fresh = np.zeros(len(slots), bool)
        is_fresh[fresh] = True
        return (
            np.array(shown, np.int64),
            np.repeat(np.arange(len(shown)), sizes),
            np.array(vehicles, object),
            np.array(slots, np.int64),
            is_fresh,
            np.array(name_rows, np.int64),
        )

    def _positions(
        self, claims: Rows, row: Ints, slot: Ints, fresh: Flags
    ) -> dict[str, np.ndarray]:
        count = len(slot)
        keep = self._distinct(claims, row, _CLAIM_VALUES, "claim_duplicate")
        keep = keep[row[keep] >= 0]
        latitude, longitude = claims["latitude"][keep], claims["longitude"][keep]
        # A receiver that fills nothing in reports exactly 0, 0.
        fixed = np.isfinite(latitude + longitude) & ((latitude != 0) | (longitude != 0))
        if unfixed := int(np.count_nonzero(~fixed)):
            self.drops["claim_no_fix"] += unfixed
        no_fix = np.bincount(row[keep[~fixed]], minlength=count) > 0
        claims, row = claims[keep[fixed]], row[keep[fixed]]

        position = self._frame.to_local(claims["latitude"], claims["longitude"])
        speed = np.where(np.abs(claims["speed_mps"]) < MAX_SPEED_MPS, claims["speed_mps"], np.nan)
        heading = np.radians(np.where(speed == 0, 0, _finite(claims["heading_deg"])))
        stated = speed[:, None] * np.column_stack([np.sin(heading), np.cos(heading)])
        differenced = self._difference(claims["time_ns"], position, row, slot, fresh)
        velocity = np.where(np.isfinite(stated), stated, differenced)
        accuracy = np.full(count, np.nan)
        np.fmax.at(accuracy, row, np.where(claims["accuracy_m"] > 0, claims["accuracy_m"], np.nan))
        return {
            "position_m": np.column_stack([mean(row, axis, count) for axis in position.T]),
            "velocity_mps": np.column_stack([mean(row, axis, count) for axis in velocity.T]),
            "accuracy_m": accuracy,
            "no_fix": no_fix,
            "claim_row": row,
            "claim_time_ns": np.ascontiguousarray(claims["time_ns"]),
            "claim_position_m": position,
            "claim_velocity_mps": stated,
        }

    def _difference(
        self, time_ns: Ints, position_m: Floats, row: Ints, slot: Ints, fresh: Flags
    ) -> Floats:
        """Each claim's velocity since the vehicle's previous claim, in this batch or before."""
        # A slot's history is what it carried in, then its claims, with a blank at each new owner.
        used, renewed = np.unique(slot), np.flatnonzero(fresh)
        slots = np.concatenate([used, slot[renewed], slot[row]])
        order = np.lexsort((np.concatenate([np.full(len(used), -1), renewed, row]), slots))
        blanks = np.full((len(renewed), 2), np.nan)
        times = np.concatenate([self._last_time_ns[used], np.zeros_like(renewed), time_ns])[order]
        places = np.concatenate([self._last_position_m[used], blanks, position_m])[order]
        gap_s = np.diff(times, prepend=0) / 1e9
        velocity = np.empty_like(places)
        velocity[order] = (places - np.roll(places, 1, 0)) / np.where(gap_s > 0, gap_s, np.nan)[
            :, None
        ]
        last = np.diff(slots[order], append=-1) != 0
        self._last_time_ns[used], self._last_position_m[used] = times[last], places[last]
        return velocity[len(used) + len(renewed) :]

    def _readings(
        self, rss: Rows, row: Ints, window: Ints, windows: int, count: int
    ) -> dict[str, np.ndarray]:
        width = len(self._rsu_number)
        rsu = _numbers(rss, "rsu", self._rsu_number)
        keep = self._distinct(rss, row * width + rsu, _RSS_VALUES, "rss_duplicate")

        report = (window * width + rsu)[keep]
        noise, busy = rss["noise_dbm"][keep], rss["channel_busy"][keep]
        per_rsu = {
            "rsu_alive": np.bincount(report, minlength=windows * width) > 0,
            "noise_dbm": mean(
                report, np.where((noise < 0) & (noise > -200), noise, np.nan), windows * width
            ),
            "channel_busy": mean(
                report, np.where((busy >= 0) & (busy <= 1), busy, np.nan), windows * width
            ),
        }
        keep = keep[row[keep] >= 0]
        link = (row * width + rsu)[keep]
        rss_dbm, frames, lost = (rss[name][keep] for name in ("rss_dbm", "frames", "frames_lost"))
        heard = np.isfinite(rss_dbm)
        frames = np.where(heard, np.fmax(_finite(frames), 1), 0)
        lost = np.where(lost >= 0, _finite(lost), np.nan)
        per_link = {
            "rss_dbm": median(link[heard], rss_dbm[heard], frames[heard], count * width),
            "frames": total(link, frames, count * width),
            "frames_lost": total(link, lost, count * width),
        }
        return {name: cells.reshape(-1, width) for name, cells in (per_rsu | per_link).items()}

    def _distinct(self, rows: Rows, group: Ints, values: tuple[str, ...], cause: str) -> Ints:
        """Indices by group and time, without repeats. Ties go by value, never by arrival."""
        keys = [rows["time_ns"], group]
        order = np.lexsort(keys)
        if not _repeats(keys, order).any():
            return order
        keys = [np.nan_to_num(rows[name], nan=np.inf) for name in values] + keys
        order = np.lexsort(keys)
        repeats = _repeats(keys, order)
        if count := int(np.count_nonzero(repeats & (group[order] >= 0))):
            self.drops[cause] += count
        return order[~repeats]


def _repeats(keys: list[np.ndarray], order: Ints) -> Flags:
    same = np.ones(len(order), bool)
    same[:1] = False
    for key in keys:
        ordered = key[order]
        same[1:] &= ordered[1:] == ordered[:-1]
    return same


def _numbers(rows: Rows, field: str, number: dict[str, int]) -> Ints:
    return np.fromiter(map(number.__getitem__, rows[field].tolist()), np.int64, len(rows))


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def observe(site: Site, claims: Rows, rss: Rows) -> Observations | None:
    """A whole recording's windows as one batch, or None if it holds nothing usable."""
    return Windows(site).step(Traffic(claims, rss, END_OF_TIME_NS))
