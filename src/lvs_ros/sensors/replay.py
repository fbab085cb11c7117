"""Stands in for hardware: plays one RSU's or one vehicle's part of a recording in real time."""

import numpy as np

from lvs_ros.engine.traffic import Rows
from lvs_ros.errors import InputError
from lvs_ros.recordings.recording import Recording
from lvs_ros.sensors.health import OK, WARN, Status

MAX_BACKLOG_NS = 2_000_000_000
"""Rows that are more overdue than this, as after a restart, are skipped."""


def replay_shift_ns(recording: Recording, start_ns: int) -> int:
    """What is added to every time: the recording's first window becomes the first from `start_ns`.

    Players that are given the same recording and start therefore agree.
    """
    window_ns = recording.site.window_ns
    times = [rows["time_ns"].min() for rows in (recording.claims, recording.rss) if len(rows)]
    return (-(-start_ns // window_ns) - int(min(times, default=0)) // window_ns) * window_ns


class _Replay:
    def __init__(self, recording: Recording, rows: Rows, column: str, name: str, start_ns: int):
        own = rows[rows[column] == name]
        if not len(own):
            present = ", ".join(sorted(set(rows[column].tolist()) - {""})[:20])
            raise InputError(f"The recording has no {column} {name!r}. It has: {present}.")
        self._rows = own[np.argsort(own["time_ns"], kind="stable")]
        self._rows["time_ns"] += replay_shift_ns(recording, start_ns)
        self._rows["received_ns"] = self._rows["time_ns"]
        self._times_ns = np.ascontiguousarray(self._rows["time_ns"])
        self._played = 0

    def _take(self, from_ns: int, before_ns: int) -> Rows:
        if self._played == len(self._rows) or self._times_ns[self._played] >= before_ns:
            return self._rows[:0]
        first, stop = np.searchsorted(self._times_ns, [from_ns, before_ns]).tolist()
        first, self._played = max(first, self._played), stop
        return self._rows[first:stop]

    def health(self, now_ns: int) -> list[Status]:
        if self._played == len(self._rows):
            return [Status("source", WARN, "The recording has ended.")]
        done = {"played": self._played / len(self._rows)}
        return [Status("source", OK, "Playing a recording.", done)]

    def close(self) -> None:
        """There is nothing to release."""


class RecordedRsu(_Replay):
    """In a window where the recording has no row of this RSU, it is absent here too."""

    def __init__(self, recording: Recording, rsu: str, start_ns: int) -> None:
        super().__init__(recording, recording.rss, "rsu", rsu, start_ns)
        self._window_ns = recording.site.window_ns

    def poll(self, now_ns: int) -> list[tuple[int, Rows]]:
        """The start time and rows of each window that has ended since the last call."""
        size = self._window_ns
        rows = self._take((now_ns - MAX_BACKLOG_NS) // size * size, now_ns // size * size)
        windows = rows["time_ns"] // size
        return [
            (window * size, rows[windows == window]) for window in sorted(set(windows.tolist()))
        ]


class RecordedVehicle(_Replay):
    def __init__(self, recording: Recording, vehicle: str, start_ns: int) -> None:
        super().__init__(recording, recording.claims, "vehicle", vehicle, start_ns)

    def poll(self, now_ns: int) -> Rows:
        """The claims whose time has come."""
        return self._take(now_ns - MAX_BACKLOG_NS, now_ns + 1)
