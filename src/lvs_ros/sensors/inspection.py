"""Decodes a capture, a GNSS log or a bag's fixes into a table."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from datetime import date
from itertools import islice
from pathlib import Path

import numpy as np

from lvs_ros.errors import InputError
from lvs_ros.progress import Progress, silent
from lvs_ros.recordings.csv_writer import Columns, csv_writer
from lvs_ros.sensors.wifi.captures import Capture, is_capture

_FRAMES_AT_ONCE = 500
"""Few enough that they are freed before the garbage collector looks at them."""


def inspect_file(
    path: Path,
    out: Path | None,
    topic: str | None = None,
    first_day: date | None = None,
    progress: Progress = silent,
) -> tuple[str, list[str]]:
    """Write the table to `out`, if given. Returns a summary, and notes on what was amiss."""
    if out and out.exists() and out.samefile(path):
        raise InputError(f"{out} is the input. Choose another name for the output.")
    with csv_writer(out) if out else nullcontext(lambda columns: None) as append:
        if path.is_file() and is_capture(path):
            summary, drops, notes = _frames(Capture(path, progress), append)
        else:
            summary, drops, notes = _fixes(path, topic, first_day, append, progress)
    return f"{summary}{left_out(drops)}{f' Wrote {out}.' if out else ''}", notes


def left_out(drops: Counter[str]) -> str:
    """A sentence on what was dropped and why, or nothing."""
    causes = (f"{count:,} {cause.replace('_', ' ')}" for cause, count in drops.most_common())
    return f" Left out: {', '.join(causes)}." if drops else ""


def _frames(
    capture: Capture, append: Callable[[Columns], None]
) -> tuple[str, Counter[str], list[str]]:
    names = ("time_ns", "transmitter", "rss_dbm", "noise_dbm", "frequency_mhz")
    append(dict.fromkeys(names, ()))
    frames, count = capture.frames(), 0
    addresses: set[str] = set()
    frequencies: set[int | None] = set()
    while batch := list(islice(frames, _FRAMES_AT_ONCE)):
        usable = [frame for frame in batch if frame.rss_dbm is not None]
        capture.decoder.drops["no_signal"] += len(batch) - len(usable)
        if usable:
            columns = dict(zip(names, zip(*usable, strict=True), strict=False))
            columns["transmitter"] = tuple(mac.hex(":") for mac in columns["transmitter"])
            append(columns)
            count += len(usable)
            addresses.update(columns["transmitter"])
            frequencies.update(columns["frequency_mhz"])
    capture.require_dbm()
    where = ", ".join(map(str, sorted(filter(None, frequencies))[:20]))
    summary = f"Usable frames: {count:,}. Transmitters: {len(addresses):,}."
    return summary + (f" MHz: {where}." if where else ""), +capture.decoder.drops, capture.notes


def _fixes(
    path: Path,
    topic: str | None,
    first_day: date | None,
    append: Callable[[Columns], None],
    progress: Progress,
) -> tuple[str, Counter[str], list[str]]:
    from lvs_ros.sensors.gnss.files import read_track  # captures need none of its parsers

    track = read_track(path, topic, first_day, progress, one_receiver=False)
    names = ("time_ns", "latitude", "longitude")
    append({name: np.array([getattr(fix, name) for fix in track.fixes]) for name in names})
    if not track.dated:
        track.notes.append(
            f"{path} states no date, so times count from midnight UTC of its first day. "
            "Give that day with --date for Unix times."
        )
    return f"Fixes: {len(track.fixes):,}.", track.drops, track.notes
