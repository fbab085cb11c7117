"""Decodes a capture, a GNSS log or a bag's fixes into a table."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from lvs_ros.outputs import check_apart
from lvs_ros.progress import Progress, silent
from lvs_ros.recordings.csv_writer import Columns, csv_writer
from lvs_ros.sensors.wifi.captures import Capture, is_capture
from lvs_ros.sensors.wifi.frames import Frame

_FRAME_COLUMNS = ("time_ns", "transmitter", "rss_dbm", "noise_dbm", "frequency_mhz")
_ROWS_AT_ONCE = 5000
_FRAMES_AT_ONCE = 250
"""Few enough to be freed before the garbage collector looks at them."""


def inspect_file(
    path: Path,
    out: Path | None,
    topic: str | None = None,
    first_day: date | None = None,
    progress: Progress = silent,
) -> tuple[str, list[str]]:
    """Write the table to `out`, if given. Returns a summary, and notes on what was amiss."""
    check_apart([out], [path])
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
    frames, count = capture.frames(), 0
    addresses: set[bytes] = set()
    frequencies: set[int] = set()
    while True:
        times, senders, _, _, channels = columns = _usable(frames, capture.decoder.drops)
        texts = {mac: mac.hex(":") for mac in set(senders)}
        columns[1] = list(map(texts.__getitem__, senders))
        append(dict(zip(_FRAME_COLUMNS, columns, strict=True)))
        count += len(times)
        addresses.update(texts)
        frequencies.update(channels)
        if len(times) < _ROWS_AT_ONCE:
            break
    capture.require_dbm()
    where = ", ".join(map(str, sorted(filter(None, frequencies))[:20]))
    summary = f"Usable frames: {count:,}. Transmitters: {len(addresses):,}."
    return summary + (f" MHz: {where}." if where else ""), +capture.decoder.drops, capture.notes


def _usable(frames: Iterator[Frame], drops: Counter[str]) -> list[list[Any]]:
    """The next frames that have a signal, as columns."""
    columns: list[list[Any]] = [[] for _ in _FRAME_COLUMNS]
    while len(columns[0]) < _ROWS_AT_ONCE and (batch := list(islice(frames, _FRAMES_AT_ONCE))):
        usable = [frame for frame in batch if frame.rss_dbm is not None]
        drops["no_signal"] += len(batch) - len(usable)
        for column, values in zip(columns, zip(*usable, strict=True), strict=False):
            column += values
    return columns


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
