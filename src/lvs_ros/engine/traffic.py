"""What the engine is given: claims and RSS readings, as numpy structured arrays.

Fields are the columns of the table files, with times in Unix nanoseconds. A missing number is
NaN. A message that arrived on time has `received_ns` equal to `time_ns`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Rows = NDArray[np.void]

CLAIM = np.dtype(
    [
        ("time_ns", "i8"),
        ("received_ns", "i8"),
        ("vehicle", "O"),
        ("latitude", "f8"),  # NaN when the vehicle has no fix
        ("longitude", "f8"),
        ("speed_mps", "f8"),
        ("heading_deg", "f8"),  # clockwise from north
        ("accuracy_m", "f8"),
    ]
)

RSS = np.dtype(
    [
        ("time_ns", "i8"),
        ("received_ns", "i8"),
        ("rsu", "O"),
        ("vehicle", "O"),  # empty when the row only says that the RSU was alive
        ("rss_dbm", "f8"),
        ("noise_dbm", "f8"),
        ("frames", "f8"),
        ("frames_lost", "f8"),
        ("channel_busy", "f8"),
    ]
)


def make_rows(dtype: np.dtype[Any], time_ns: ArrayLike, **fields: ArrayLike) -> Rows:
    """One row per time. Fields broadcast; those left out are NaN, empty or on time."""
    rows = np.zeros(np.size(time_ns), dtype)  # With object fields, np.empty is far slower.
    given = {"time_ns": time_ns, "received_ns": time_ns} | fields
    for name in {*(dtype.names or ()), *fields}:
        rows[name] = given.get(name, "" if dtype[name] == "O" else np.nan)
    return rows


@dataclass(frozen=True)
class Traffic:
    """A slice of a recording or of the live inputs."""

    claims: Rows
    rss: Rows
    now_ns: int
    """No later slice holds an on-time row for a window whose deadline is at or before this."""
