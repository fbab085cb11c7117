"""The files that a lab names, and how each kind becomes rows."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np

from lvs_ros.engine.traffic import RSS, Rows
from lvs_ros.errors import InputError
from lvs_ros.progress import Progress
from lvs_ros.recordings.csv_writer import TIME_COLUMNS
from lvs_ros.recordings.tables import DTYPES, read_table, respell
from lvs_ros.sensors.gnss.claims import claim_rows, rollovers_ns
from lvs_ros.sensors.gnss.files import is_bag, read_track
from lvs_ros.sensors.gnss.readings import DAY_NS
from lvs_ros.sensors.inspection import left_out
from lvs_ros.sensors.raw_files import first_bytes
from lvs_ros.sensors.wifi.captures import Capture
from lvs_ros.sensors.wifi.tally import Tally, vehicle_addresses
from lvs_ros.site import Site

MAX_QUIET_NS = 60 * 10**9
"""A capture with no frame for longer was probably not running, so its RSU is absent then."""
_MAC = re.compile(
    r"(?:[0-9a-f]{1,2}[:-]){5}[0-9a-f]{1,2}|(?:[0-9a-f]{4}\.?){2}[0-9a-f]{4}"
    r"|.+_(?:[0-9a-f]{2}:){1,2}[0-9a-f]{2}",  # as Wireshark shortens one: Apple_12:34:56
    re.I,
)
_INSPECTED = re.compile(rb"(?im)^(?!.*vehicle)(?=.*transmitter)(?=.*frequency\W*_?mhz)")
"""The header of a table from `lvs inspect`, also after a spreadsheet has saved it."""
_NO_READING_DBM = (0, -127, -128)
_COLUMNS = {
    table: [TIME_COLUMNS.get(name, name) for name in DTYPES[table].names or ()]
    for table in ("rss", "claims")
}


@dataclass(frozen=True)
class Sources:
    """What to import. A file without an id is a table with its own `rsu` or `vehicle` column."""

    rss: Sequence[tuple[str, Path]]
    claims: Sequence[tuple[str, Path]]
    columns: Mapping[str, str] = field(default_factory=dict)
    """A table's own headings by our name, which may start with "rss." or "claims."."""
    time_units: Mapping[str, str] = field(default_factory=dict)
    """Of numeric times, by table: "s", "ms", "us" or "ns". "" stands for both tables."""
    topics: Mapping[str, str] = field(default_factory=dict)
    """The NavSatFix topic by vehicle. "" stands for every vehicle."""
    offsets_s: Mapping[str, float] = field(default_factory=dict)
    """Added to the times of an RSU or a vehicle, in place of any measured correction."""
    first_day: date | None = None
    rss_vehicle: str | None = None
    """Whose readings a table holds, if it has no column that says."""

    def check(self, site: Site) -> None:
        """Refuse, before any long reading, what cannot work."""
        if not self.rss or not self.claims:
            raise InputError("Name readings (--rsu or --rss) and fixes (--vehicle or --claims).")
        for rsu, _ in self.rss:
            if rsu and rsu not in site.rsu_ids:
                raise InputError(f"The site has no RSU {rsu!r}, only {', '.join(site.rsu_ids)}.")
        for name, path in (*self.rss, *self.claims):
            if not path.exists():
                raise InputError(f"{path} does not exist.")
            if not name and not is_table(path):
                raise InputError(f"{path} is not a .csv. Name it with --rsu or --vehicle ID=FILE.")
        for path, count in Counter(path.resolve() for _, path in self.rss).items():
            if count > 1:
                raise InputError(f"{path} is named twice. Each RSU needs its own readings.")
        ours = sorted({column for columns in _COLUMNS.values() for column in columns})
        known = {*ours, *(f"{table}.{c}" for table, columns in _COLUMNS.items() for c in columns)}
        for column in sorted(self.columns.keys() - known):
            raise InputError(f"--column takes OURS=THEIRS; {column!r} is not {', '.join(ours)}.")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


def joined(dtype: np.dtype, parts: Iterable[Rows]) -> Rows:
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype)


class Reader:
    """`notes` receives what was left out or assumed."""

    def __init__(self, site: Site, sources: Sources, progress: Progress) -> None:
        self.notes: list[str] = []
        self._site, self._sources, self._progress = site, sources, progress

    def table(self, table: str, name: str, path: Path) -> Rows:
        """A lab's own CSV. With a `name`, all of it is that RSU's or that vehicle's."""
        sources, column = self._sources, "rsu" if table == "rss" else "vehicle"
        given = {column: name} if name else {}
        if table == "rss" and sources.rss_vehicle:
            given["vehicle"] = sources.rss_vehicle
        own = {
            c: sources.columns.get(f"{table}.{c}", sources.columns.get(c)) for c in _COLUMNS[table]
        }
        renamed = {c: heading for c, heading in own.items() if heading and c not in given}
        inspected = table == "rss" and _INSPECTED.search(first_bytes(path)[:8192])
        if inspected and "transmitter" not in renamed.values():
            renamed.setdefault("vehicle", "transmitter")  # it lists bystanders too
        unit = sources.time_units.get(table, sources.time_units.get("", "s"))
        self._progress(f"Reading {path.name}", 0)
        rows = read_table(path, table, renamed, given, self.notes, unit)
        if name and (others := set(rows[column].tolist()) - {name}):
            if len(others) > 1 or name in rows[column]:
                raise InputError(
                    f"{path} has rows of several {column}s. Name it with --{table}, without an id."
                )
            rows[column] = name
        if table == "rss":
            respell(rows, "rsu", self._site.rsu_ids, path)
            rows = self._without_placeholders(rows, path)
        return self._without_bystanders(rows, path)

    def _without_placeholders(self, rss: Rows, path: Path) -> Rows:
        """A table that was exported from a capture still holds the driver's "no reading"."""
        rss["noise_dbm"][np.isin(rss["noise_dbm"], _NO_READING_DBM)] = np.nan
        blank = np.isin(rss["rss_dbm"], _NO_READING_DBM)
        if blank.any():
            self.notes.append(f"{path}: left out {blank.sum():,} readings of 0, -127 or -128 dBm.")
        rss["rss_dbm"][blank] = np.nan
        return rss[~blank | (rss["frames_lost"] > 0)]

    def _without_bystanders(self, rows: Rows, path: Path) -> Rows:
        """The site's MAC addresses become its vehicles' ids, and rows of other addresses go."""
        owners = {mac.hex(): owner for mac, owner in vehicle_addresses(self._site).items()}
        ids = {vehicle.id for vehicle in self._site.vehicles} | dict(self._sources.claims).keys()
        names = {
            name: owners.get("".join(part.zfill(2) for part in re.split("[:.-]", name.lower())))
            for name in set(rows["vehicle"].tolist()) - ids
            if _MAC.fullmatch(name) and (owners or not name.isalnum())  # else it may be any id
        }
        rows["vehicle"] = [names.get(name, name) for name in rows["vehicle"].tolist()]
        known = np.array([name is not None for name in rows["vehicle"].tolist()], bool)
        if strange := len(rows) - known.sum():
            self.notes.append(
                f"{path}: left out {strange:,} rows of MACs that the site file lacks."
            )
        return rows[known]

    def claims(self, vehicle: str, path: Path, readings_ns: int) -> Rows:
        """`readings_ns`, a time amid the readings, dates a log whose own date is no use."""
        if is_table(path):
            return self.table("claims", vehicle, path)
        topics = self._sources.topics
        topic = topics.get(vehicle, topics.get("") if is_bag(path) else None)
        track = read_track(path, topic, self._sources.first_day, self._progress)
        self.notes += track.notes + [f"{path}:{left_out(track.drops)}"] * bool(track.drops)
        rows = claim_rows(vehicle, track.fixes)
        gap_ns = readings_ns - int(np.median(rows["time_ns"])) if len(rows) else 0
        if not track.dated:
            rows["time_ns"] += round(gap_ns / DAY_NS) * DAY_NS
            self.notes.append(f"{path} states no date, so it takes that of the readings.")
        elif (weeks_ns := rollovers_ns(gap_ns / 1e9)) > 0:
            rows["time_ns"] += weeks_ns
            self.notes.append(f"{path}: its dates are moved past the GPS week roll-over.")
        rows["received_ns"] = rows["time_ns"]
        return rows

    def captures(self, rsu: str, paths: Iterable[Path], added_ns: int) -> Rows:
        """The rows that a live RSU would have reported."""
        tally = Tally(self._site, rsu)
        drops: Counter[str] = Counter()
        for path in paths:
            capture = Capture(path, self._progress)
            for frame in capture.frames():
                tally.add(frame._replace(time_ns=frame.time_ns + added_ns) if added_ns else frame)
            self.notes += capture.notes
            drops += capture.decoder.drops
        busy = tally.pending()
        windows = busy[:1]
        for window in busy[1:]:
            running = (window - windows[-1]) * self._site.window_ns <= MAX_QUIET_NS
            windows += range(windows[-1] + 1 if running else window, window + 1)
        if not tally.counts.pop("samples", 0):
            self.notes.append(f"{rsu} heard none of the MAC addresses in the site file.")
        if drops := drops + tally.counts:
            self.notes.append(f"{rsu}:{left_out(drops)}")
        return joined(RSS, (rows for rows in map(tally.close, windows) if rows is not None))
