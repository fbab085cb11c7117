"""Puts a lab's files on one clock, and checks that they belong together."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_low

import numpy as np

from lvs_ros.engine.traffic import CLAIM, RSS, Rows
from lvs_ros.errors import InputError
from lvs_ros.progress import Progress, silent
from lvs_ros.recordings.checks import Checks
from lvs_ros.recordings.recording import Recording
from lvs_ros.sensors.importing.clocks import Lag, Prints, fingerprints, radio_lag, shared_clocks
from lvs_ros.sensors.importing.sources import Reader, Sources, is_table, joined
from lvs_ros.sensors.wifi.captures import Capture
from lvs_ros.site import Site

_MAX_CLOCKS = 40
"""With more RSUs or vehicles than this, only the first get an estimate of their clock."""

Corrections = dict[str, tuple[int, str]]
"""By RSU or vehicle: the nanoseconds added to its times, and why."""


@dataclass(frozen=True)
class Clock:
    """What is known of one RSU's or vehicle's clock."""

    name: str
    role: str
    """Either "rsu" or "vehicle"."""
    rows: int
    start_ns: int
    end_ns: int
    added_s: float
    basis: str
    """Why that was added to its times."""
    lag: Lag | None
    """How far ahead it still seems, from the fit of signal strength to range."""


def import_files(
    site: Site, sources: Sources, progress: Progress = silent
) -> tuple[Recording, list[Clock]]:
    """Offsets between captures are measured to milliseconds, so they are corrected.

    Those between readings and fixes can only be estimated, so they are only reported.
    """
    sources.check(site)
    reader = Reader(site, sources, progress)
    captures: dict[str, list[Path]] = defaultdict(list)
    for rsu, path in sources.rss:
        if not is_table(path):
            captures[rsu].append(path)
    prints = {rsu: _prints(paths, progress) for rsu, paths in captures.items()}
    rss = joined(RSS, (reader.table("rss", *s) for s in sources.rss if is_table(s[1])))
    times = [*(times_ns for _, times_ns in prints.values()), rss["time_ns"]]
    middle_ns = median_low([int(np.median(part)) for part in times if len(part)] or [0])
    claims = joined(CLAIM, (reader.claims(*source, middle_ns) for source in sources.claims))
    if not np.isfinite(claims["latitude"] + claims["longitude"]).any():
        raise InputError(" ".join([*reader.notes, "The vehicles' files hold no valid fix."]))

    added = {name: (round(s * 1e9), "--offset") for name, s in sources.offsets_s.items()}
    for name in sorted(added.keys() - {*claims["vehicle"], *rss["rsu"], *captures}):
        raise InputError(f"--offset names {name!r}, which is no RSU or vehicle in these files.")
    for name, (added_ns, _) in added.items():
        for rows, column in ((claims, "vehicle"), (rss, "rsu")):
            for time in ("time_ns", "received_ns"):
                rows[time][rows[column] == name] += added_ns
    for group in shared_clocks(prints, reader.notes):
        added |= _alignment(group, added, prints, claims["time_ns"])
    tallied = (reader.captures(r, paths, added.get(r, (0,))[0]) for r, paths in captures.items())
    rss = joined(RSS, [rss, *tallied])

    notes = reader.notes + _check(site, claims, rss)
    progress("Comparing clocks", 0)
    centred = rss.copy()  # a capture's reading stands for its whole window
    centred["time_ns"][np.isin(rss["rsu"], list(captures))] += site.window_ns // 2
    return Recording(site, claims, rss, notes=tuple(notes)), _clocks(site, claims, centred, added)


def _prints(paths: list[Path], progress: Progress) -> Prints:
    files = [Capture(path, progress) for path in paths]
    prints = fingerprints(frame for file in files for frame in file.frames())
    for file in files:
        file.require_dbm()
    return prints


def _alignment(
    group: Mapping[str, int], added: Corrections, prints: Mapping[str, Prints], fixes_ns: np.ndarray
) -> Corrections:
    """The reference is a clock that the user corrected, or the middle one that fits the fixes."""
    if len(group) == 1:
        return {}
    named = [rsu for rsu in group if rsu in added]
    fitting = [rsu for rsu in group if _overlap_ns(prints[rsu][1], fixes_ns) >= 0]
    candidates = sorted(named or fitting or group, key=group.__getitem__)
    reference = candidates[(len(candidates) - 1) // 2]
    base_ns = added.get(reference, (0,))[0] + group[reference]
    return {
        rsu: (base_ns - offset_ns, "reference" if rsu == reference else f"frames of {reference}")
        for rsu, offset_ns in group.items()
        if rsu not in named
    }


def _check(site: Site, claims: Rows, rss: Rows) -> list[str]:
    if not np.isfinite(rss["rss_dbm"]).any():
        raise InputError(
            "No reading is from a vehicle of the site. Give each vehicle its macs in the site "
            "file; `lvs inspect --out` lists the transmitters in a capture."
        )
    if _overlap_ns(rss["time_ns"], claims["time_ns"]) < -site.window_ns:
        gap_s = (rss["time_ns"].min() - claims["time_ns"].min()) / 1e9
        raise InputError(
            f"The readings and the fixes do not overlap: the readings start {gap_s:+,.1f} s "
            "from the fixes. Check clocks and time zones, and correct with --offset ID=SECONDS."
        )
    checks = Checks(Path("the imported files"), site)
    checks.add("claims", claims)
    checks.add("rss", rss)
    notes = checks.finish(honest=False)
    if unheard := sorted(set(claims["vehicle"].tolist()) - set(rss["vehicle"].tolist())):
        notes.append(f"No RSU heard {', '.join(unheard[:10])}. Check the ids and MAC addresses.")
    for rows, column, others in ((rss, "rsu", claims), (claims, "vehicle", rss)):
        for name in sorted(set(rows[column].tolist()))[:_MAX_CLOCKS]:
            gap_ns = -_overlap_ns(rows["time_ns"][rows[column] == name], others["time_ns"])
            if gap_ns > site.window_ns:
                notes.append(
                    f"{name} lies {gap_ns / 1e9:,.1f} s outside the others; check its clock."
                )
    return notes


def _clocks(site: Site, claims: Rows, rss: Rows, added: Corrections) -> list[Clock]:
    clocks = []
    for rows, column, sign in ((rss, "rsu", 1), (claims, "vehicle", -1)):
        for name in sorted(set(rows[column].tolist()))[:_MAX_CLOCKS]:
            times_ns = rows["time_ns"][rows[column] == name]
            lag = radio_lag(site, claims, rss[rss[column] == name])
            lag = lag and replace(lag, lag_s=sign * lag.lag_s or 0.0)
            added_ns, basis = added.get(name, (0, ""))
            span = int(times_ns.min()), int(times_ns.max())
            clocks.append(Clock(name, column, len(times_ns), *span, added_ns / 1e9, basis, lag))
    return clocks


def _overlap_ns(first: np.ndarray, second: np.ndarray) -> int:
    """Negative if there is a gap between the two spans of time."""
    return int(min(first.max(), second.max()) - max(first.min(), second.min()))
