"""Finds the mistakes that make a whole recording wrong, and names their cause."""

from collections import Counter
from pathlib import Path

import numpy as np

from lvs_ros.engine.traffic import Rows
from lvs_ros.errors import InputError
from lvs_ros.recordings.cells import seconds_text
from lvs_ros.site import Site
from lvs_ros.site.frame import distances_m

NEAR_M = 2000.0
"""Some traffic must come this close to some RSU."""
IN_RANGE_M = 10_000.0
"""Some traffic must come this close to each RSU that hears any."""
_SAMPLE = 2000
_MAX_IDS = 10_000
_SPREADSHEET_DAYS = (40_000, 55_000)  # 2009 to 2050


class Checks:
    """Watches the chunks of one recording go by, in bounded memory.

    A few bad rows are no mistake of the file: the engine skips and counts those.
    """

    def __init__(self, path: Path, site: Site) -> None:
        self._span_ns: dict[str, tuple[int, int]] = {}
        self._path = path
        self._site = site
        self._rsus = np.array([(rsu.latitude, rsu.longitude) for rsu in site.rsus])
        self._nearest_m = np.full(len(site.rsus), np.inf)
        self._counts: Counter[str] = Counter()
        self._ids: dict[str, set[str]] = {"claims": set(), "rss": set(), "rsu": set()}

    def add(self, table: str, rows: Rows) -> None:
        if not len(rows):
            return
        times = [int(rows["time_ns"].min()), int(rows["time_ns"].max())]
        times += self._span_ns.get(table, ())
        self._span_ns[table] = min(times), max(times)
        if table == "rss":
            self._counts["readings"] += _count(np.isfinite(rows["rss_dbm"]))
            self._counts["positive"] += _count(rows["rss_dbm"] > 0)
            self._remember("rsu", rows["rsu"][np.isfinite(rows["rss_dbm"])])
        else:
            self._add_positions(table, rows)
        if table != "truth":
            self._remember(table, rows["vehicle"])
            delay_ns = rows["received_ns"] - rows["time_ns"]
            late = delay_ns > self._site.window_ns + self._site.grace_ns
            self._counts["rows"] += len(rows)
            self._counts["mistimed"] += _count(late | (delay_ns < -(10**9)))

    def _remember(self, kind: str, ids: np.ndarray) -> None:
        if len(self._ids[kind]) < _MAX_IDS:
            self._ids[kind].update(ids.tolist())

    def _add_positions(self, table: str, rows: Rows) -> None:
        places = np.column_stack([rows["latitude"], rows["longitude"]])
        places = places[np.isfinite(places).all(axis=1) & places.any(axis=1)]
        places = np.random.default_rng(0).permutation(places)[:_SAMPLE]
        ranges_m = distances_m(places, self._rsus)
        near = ranges_m.min(axis=1) < IN_RANGE_M
        near_if_swapped = distances_m(places[:, ::-1], self._rsus).min(axis=1) < IN_RANGE_M
        self._nearest_m = np.minimum(self._nearest_m, ranges_m.min(axis=0, initial=np.inf))
        self._counts[table] += len(places)
        self._counts[f"{table} swapped"] += _count(near_if_swapped & ~near)
        self._counts[f"{table} off Earth"] += _count((np.abs(places) > (90, 180)).any(axis=1))

    def finish(self, honest: bool) -> list[str]:
        """Notes for the user. In `honest` traffic, far claims cannot be a liar's.

        Raises:
            InputError: The recording cannot mean what it says.
        """
        for fault in self._faults():
            raise InputError(f"{self._path}: {fault}")
        far = self._far_rsus()
        if far and honest:
            raise InputError(f"{self._path}: {far}")
        return [f"{self._path}: {note}" for note in [far, *self._doubts()] if note]

    def _faults(self) -> list[str]:
        counts, faults = self._counts, []
        for table in ("claims", "truth"):
            if counts[f"{table} swapped"] > counts[table] / 2:
                faults.append(
                    f"latitude and longitude are swapped, in the {table} or in the site file: "
                    "the traffic is near the RSUs only the other way round."
                )
            elif counts[f"{table} off Earth"] > counts[table] / 2:
                faults.append(f"latitude and longitude in the {table} are not in decimal degrees.")
        for table, (first_ns, last_ns) in self._span_ns.items():
            first, last = first_ns / 1e9, last_ns / 1e9
            if _SPREADSHEET_DAYS[0] < first < last < min(first + 30, _SPREADSHEET_DAYS[1]):
                faults.append(
                    f"times in the {table}, such as {first}, look like a spreadsheet's days. "
                    "Convert them to Unix seconds: (days - 25569) * 86400."
                )
        if counts["positive"] > counts["readings"] / 2:
            faults.append(
                "rss_dbm is positive. Received power in dBm is negative, such as -60: restore the "
                "sign, or convert the card's own units."
            )
        if self._ids["rsu"] and self._ids["rsu"].isdisjoint(self._site.rsu_ids):
            faults.append(
                f"none of its RSUs, such as {min(self._ids['rsu'])[:80]!r}, is in the site file. "
                "Name its own site with --site."
            )
        return faults

    def _far_rsus(self) -> str:
        if not np.isfinite(self._nearest_m).any():
            return ""
        fix = "Check the coordinates in the site file, and their signs."
        if (least_m := self._nearest_m.min()) > NEAR_M:
            return f"the RSUs are far from all traffic, {least_m / 1000:,.1f} km or more. {fix}"
        for rsu, range_m in zip(self._site.rsu_ids, self._nearest_m, strict=True):
            if range_m > IN_RANGE_M and rsu in self._ids["rsu"]:
                return f"RSU {rsu!r} is far from all traffic, {range_m / 1000:,.1f} km. {fix}"
        return ""

    def _doubts(self) -> list[str]:
        counts, ids, doubts = self._counts, self._ids, []
        if counts["positive"]:
            doubts.append(f"rss_dbm is positive in {counts['positive']:,} rows, which are skipped.")
        if unknown := sorted(ids["rsu"].difference(self._site.rsu_ids)):
            doubts.append(f"reports of unknown RSUs, such as {unknown[0][:80]!r}, are skipped.")
        if counts["mistimed"] > counts["rows"] / 2:
            doubts.append(
                "most messages arrived far from their stamps, and are skipped. The recorder's "
                "clock was off, or it recorded a replay without simulated time."
            )
        unclaimed = {name.casefold(): name for name in ids["rss"] - ids["claims"]}
        for name in sorted(ids["claims"] - ids["rss"]):
            if heard := unclaimed.get(name.casefold()):
                doubts.append(f"{name!r} claims and {heard!r} is heard. Letter case counts in ids.")
                break
        if {"claims", "rss"} <= self._span_ns.keys():
            starts, ends = zip(self._span_ns["claims"], self._span_ns["rss"], strict=True)
            if max(starts) - min(ends) > self._site.window_ns:
                doubts.append(
                    f"claims and readings do not overlap: they start at {seconds_text(starts[0])} "
                    f"and {seconds_text(starts[1])}. Check clocks and time zones; a date without "
                    "a zone is read as UTC."
                )
        return doubts


def _count(flags: np.ndarray) -> int:
    return int(np.count_nonzero(flags))
