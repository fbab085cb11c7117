"""RSS readings to and from `RssReport`."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from lvs_ros.engine.traffic import RSS, Rows, make_rows
from lvs_ros.messages.fields import Message, build, shared

MAX_ENTRIES = 100_000
"""A longer report is malformed."""
_VALUES = ("rss_dbm", "noise_dbm", "frames", "frames_lost", "channel_busy")


def report_stamp_ns(report: Message) -> int:
    """The time of a report's last entry."""
    return int(max(report.sample_time_ns, default=report.time_ns))


def report_message(kind: type, rsu: str, time_ns: int, rss: Rows) -> Message:
    """One RSU's rows of one window as an unsigned report. No rows: it heard nothing."""
    sample_time_ns = rss["time_ns"]
    return build(
        kind,
        rsu=rsu,
        time_ns=int(time_ns),
        vehicle=rss["vehicle"],
        sample_time_ns=sample_time_ns[: 0 if (sample_time_ns == time_ns).all() else None],
        **{name: rss[name][: 0 if np.isnan(rss[name]).all() else None] for name in _VALUES},
    )


def report_messages(kind: type, rss: Rows, window_ns: int) -> Iterator[tuple[int, Message]]:
    """Any rows as reports, each with its arrival time, in order of arrival.

    The on-time rows of an RSU and window make one report, which arrives with the last of them.
    Other rows share a report only if they arrived together.
    """
    if not len(rss):
        return
    ids = rss["rsu"].tolist()
    number = {rsu: n for n, rsu in enumerate(sorted(set(ids)))}
    keys = np.array(
        [
            np.where(rss["received_ns"] == rss["time_ns"], -1, rss["received_ns"]),
            np.fromiter(map(number.__getitem__, ids), np.int64, len(ids)),
            rss["time_ns"] // window_ns,
        ]
    )
    order = np.lexsort(keys)
    changes = np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1
    bounds = np.concatenate([[0], changes, [len(rss)]])
    arrival_ns = np.maximum.reduceat(rss["received_ns"][order], bounds[:-1])
    for group in np.lexsort([order[bounds[:-1]], arrival_ns]):
        start, stop = bounds[group : group + 2]
        for first in range(start, stop, MAX_ENTRIES):
            rows = rss[order[first : min(stop, first + MAX_ENTRIES)]]
            report = report_message(kind, rows["rsu"][0], rows["time_ns"].min(), rows)
            yield int(arrival_ns[group]), report


def rss_rows(
    reports: Sequence[Message], received_ns: ArrayLike, window_ns: int = 1
) -> tuple[Rows, int]:
    """Reports as rows, and how many were malformed and left out.

    A report without entries gives one row without a vehicle, which says that the RSU was alive.
    Given `window_ns`, this undoes `report_messages`: a report that arrives at the very time of its
    last entry is on time for the whole of that window.
    """
    whole = np.array([_is_parallel(report) for report in reports], bool)
    arrival_ns = np.broadcast_to(np.asarray(received_ns, np.int64), len(reports))[whole]
    reports = [report for report, keep in zip(reports, whole, strict=True) if keep]
    sizes = np.array([len(report.vehicle) or 1 for report in reports], np.int64)
    rows = make_rows(
        RSS,
        np.repeat(np.array([report.time_ns for report in reports], np.int64), sizes),
        rsu=np.repeat(shared([report.rsu for report in reports]), sizes),
        vehicle=shared(list(chain.from_iterable(report.vehicle or [""] for report in reports))),
    )
    for column, field in {"time_ns": "sample_time_ns", **{v: v for v in _VALUES}}.items():
        arrays = [getattr(report, field) for report in reports]
        if any(given := [len(values) > 0 for values in arrays]):
            rows[column][np.repeat(given, sizes)] = np.concatenate(arrays)
    last_ns = np.maximum.reduceat(rows["time_ns"], np.cumsum(sizes) - sizes)
    on_time, arrival_ns = np.repeat(last_ns == arrival_ns, sizes), np.repeat(arrival_ns, sizes)
    on_time &= rows["time_ns"] // window_ns == arrival_ns // window_ns
    rows["received_ns"] = np.where(on_time, rows["time_ns"], arrival_ns)
    return rows, len(whole) - len(reports)


def _is_parallel(report: Message) -> bool:
    count = len(report.vehicle)
    lengths = {len(getattr(report, name)) for name in ("sample_time_ns", *_VALUES)}
    return count <= MAX_ENTRIES and lengths <= {0, count}
