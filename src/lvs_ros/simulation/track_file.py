"""Tracks from a table, resampled to the site's windows."""

from pathlib import Path

import numpy as np
import pandas as pd

from lvs_ros.engine.observations import Floats
from lvs_ros.engine.traffic import Rows
from lvs_ros.errors import InputError
from lvs_ros.recordings.csv_reader import CsvReader
from lvs_ros.simulation.tracks import Tracks
from lvs_ros.site import Site

_NUMBERS = ("x_m", "y_m", "latitude", "longitude", "vx_mps", "vy_mps")
TRACK = np.dtype(
    [("time_ns", "i8"), ("vehicle", "O"), ("scenario", "O"), *((name, "f8") for name in _NUMBERS)]
)
MAX_ROWS = 5_000_000
MAX_RANGE_M = 100_000
PAUSE_S = 5.0
"""Between scenarios. A longer gap in a track stays a gap, unless that is its usual step."""


def read_tracks(path: Path, site: Site, notes: list[str] | None = None) -> Tracks:
    """Read `time`, `vehicle`, and either `x_m` and `y_m` or `latitude` and `longitude`.

    Velocity comes from `vx_mps` and `vy_mps`, or else from the positions. Each value of an optional
    `scenario` column has its own clock and ids; they are played one after another.
    """
    rows = _read(path, notes)
    position = np.column_stack([rows["x_m"], rows["y_m"]])
    if np.isnan(position).all():
        position = site.frame().to_local(rows["latitude"], rows["longitude"])
    if not (near := np.linalg.norm(position, axis=1) <= MAX_RANGE_M).all():
        raise InputError(
            f"{path}: vehicle {rows['vehicle'][near.argmin()]!r} has a row without a position "
            f"within {MAX_RANGE_M // 1000} km of the site's origin. Give x_m and y_m (metres east "
            "and north of it), or latitude and longitude."
        )
    scenes = pd.Series(rows["time_ns"]).groupby(rows["scenario"], sort=True)
    length = np.ceil(((scenes.max() - scenes.min()) / 1e9 + PAUSE_S) / site.window_s)
    # From here on, time is counted in windows.
    time = ((rows["time_ns"] - scenes.transform("min").to_numpy()) / site.window_ns).round(6)
    time += (length.cumsum() - length)[rows["scenario"]].to_numpy()
    names = np.where(rows["scenario"] == "", "", rows["scenario"] + "/") + rows["vehicle"]
    table = pd.DataFrame({"name": names, "time": time, "x": position[:, 0], "y": position[:, 1]})
    table = table.drop_duplicates().sort_values("time", kind="stable")
    extent = table.groupby("name")["time"]
    if (extent.max() - extent.min()).sum() > 4 * MAX_ROWS:
        raise InputError(f"{path} spans more than {4 * MAX_ROWS:,} vehicle-windows. Use a part.")

    state = np.column_stack([position, rows["vx_mps"], rows["vy_mps"]])
    ids, parts = [], []
    for name, track in table.groupby("name"):
        if track["time"].duplicated().any():
            raise InputError(
                f"{path}: vehicle {name!r} is in two places at one time. Give each its own id, "
                "or tell them apart in a column `scenario`."
            )
        parts.append(_resample(track["time"].to_numpy(), state[track.index], site.window_s))
        ids += [name] * len(parts[-1])
    if not len(samples := np.concatenate(parts)):
        raise InputError(f"{path} has no track that reaches a window. Shorten window_s.")
    return Tracks(np.array(ids, object), samples[:, 0].astype(int), samples[:, 1:3], samples[:, 3:])


def _read(path: Path, notes: list[str] | None) -> Rows:
    parts, count = [np.empty(0, TRACK)], 0
    for rows in CsvReader(path, TRACK, ("time", "vehicle"), notes=notes):
        parts.append(rows)
        if (count := count + len(rows)) > MAX_ROWS:
            raise InputError(f"{path} has more than {MAX_ROWS:,} rows. Use a part.")
    rows = np.concatenate(parts)
    if not count or (rows["vehicle"] == "").any():
        raise InputError(f"{path} needs rows, each with a vehicle.")
    return rows


def _resample(time: Floats, state: Floats, window_s: float) -> Floats:
    """Rows of window, east, north and their velocities."""
    if np.isnan(state[:, 2:]).any():
        moves = len(time) > 1
        state[:, 2:] = np.gradient(state[:, :2], time * window_s, axis=0) if moves else 0
    window = np.arange(np.ceil(time[0]), np.floor(time[-1]) + 1)
    gap = time[np.searchsorted(time, window)] - time[np.searchsorted(time, window, "right") - 1]
    usual = np.median(np.diff(time)) if len(time) > 1 else 0
    window = window[gap <= max(PAUSE_S / window_s, 2 * usual)]
    return np.column_stack([window, *(np.interp(window, time, column) for column in state.T)])
