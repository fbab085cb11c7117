"""Measures the offsets between the clocks of files that were recorded on different machines."""

from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lvs_ros.engine.traffic import Rows
from lvs_ros.sensors.wifi.frames import Frame
from lvs_ros.site import Site

MAX_LAG_S = 60.0
_MIN_SHARED_FRAMES = 5
_AGREEMENT_NS = 250_000_000
_USABLE_SHARE, _STEADY_SHARE = 0.8, 0.95
_LAG_STEP_S = 0.25
_MIN_READINGS, _MAX_READINGS = 30, 3000
_MIN_CORRELATION = 0.4
_MAX_FIX_GAP_S = 10.0

Prints = tuple[NDArray[np.int64], NDArray[np.int64]]
"""Hashes of the frames that occur only once in a capture, in order, and their times."""


def fingerprints(frames: Iterable[Frame]) -> Prints:
    hashes, times_ns = array("q"), array("q")
    for frame in frames:
        if len(frame.content) >= 24:  # control frames are too much alike
            hashes.append(hash(frame.content[:64]))
            times_ns.append(frame.time_ns)
    unique, first, counts = np.unique(np.array(hashes), return_index=True, return_counts=True)
    return unique[counts == 1], np.array(times_ns)[first[counts == 1]]


def shared_clocks(prints: Mapping[str, Prints], notes: list[str]) -> list[dict[str, int]]:
    """Groups of captures that heard the same frames; each one's clock less the group's first."""
    groups, remaining = [], list(prints)
    while remaining:
        members = [remaining.pop(0)]
        offsets = {members[0]: 0}
        for known in members:
            for name in list(remaining):
                if (shared := _offset_ns(prints[known], prints[name])) is None:
                    continue
                offset_ns, agreeing = shared
                if agreeing < _STEADY_SHARE:
                    notes.append(
                        f"The clock of {known} or {name} was stepped or drifts: only "
                        f"{agreeing:.0%} of the frames that both heard fit one offset. Cut the "
                        "captures at the step with `editcap`, and import each part."
                    )
                if agreeing > _USABLE_SHARE:
                    offsets[name] = offsets[known] + offset_ns
                    members.append(name)
                    remaining.remove(name)
        groups.append(offsets)
    return groups


def _offset_ns(first: Prints, second: Prints) -> tuple[int, float] | None:
    """The usual offset, and the share of the frames in common that have it."""
    _, here, there = np.intersect1d(first[0], second[0], assume_unique=True, return_indices=True)
    if len(here) < _MIN_SHARED_FRAMES:
        return None
    gaps_ns = np.sort(second[1][there] - first[1][here])
    middle_ns = int(gaps_ns[len(gaps_ns) // 2])
    return middle_ns, float(np.mean(np.abs(gaps_ns - middle_ns) < _AGREEMENT_NS))


@dataclass(frozen=True)
class Lag:
    """Readings are stamped `lag_s` later than the fixes of the same moment."""

    lag_s: float
    correlation: float
    """Of signal strength with -log(range), once that lag is taken out."""
    uncorrected: float

    @property
    def is_clear(self) -> bool:
        """Shadowing and antenna patterns move the peak by seconds, but raise it less."""
        return abs(self.lag_s) >= 1 and self.correlation - self.uncorrected >= 0.15


def radio_lag(site: Site, claims: Rows, rss: Rows) -> Lag | None:
    """The lag at which signal strength best follows range; None if the data cannot tell.

    It needs vehicles that move. Laps repeat, so of nearly equal peaks the nearest to 0 is taken.
    """
    rss = rss[np.isfinite(rss["rss_dbm"])]
    claims = claims[(np.abs(claims["latitude"]) <= 90) & (np.abs(claims["longitude"]) <= 180)]
    if len(rss) < _MIN_READINGS or not len(claims):
        return None
    rss = np.random.default_rng(0).permutation(rss)[:_MAX_READINGS]
    lags_s = np.arange(-MAX_LAG_S, MAX_LAG_S + _LAG_STEP_S / 2, _LAG_STEP_S)
    frame, rsus_m = site.frame(), dict(zip(site.rsu_ids, site.rsu_positions_m(), strict=True))
    sums = np.zeros((4, len(lags_s)))
    for vehicle in set(rss["vehicle"].tolist()):
        track, heard = claims[claims["vehicle"] == vehicle], rss[rss["vehicle"] == vehicle]
        if len(track) < 2:
            continue
        track = track[np.argsort(track["time_ns"])]
        start_ns = track["time_ns"][0]
        fix_s = (track["time_ns"] - start_ns) / 1e9
        place_m = frame.to_local(track["latitude"], track["longitude"])
        for rsu in rsus_m.keys() & set(heard["rsu"].tolist()):
            link = heard[heard["rsu"] == rsu]
            range_m = np.hypot(np.hypot(*(place_m - rsus_m[rsu][:2]).T), max(rsus_m[rsu][2], 1))
            at_s = (link["time_ns"] - start_ns) / 1e9 - lags_s[:, None]
            sums += _moments(fix_s, -np.log(range_m), at_s, link["rss_dbm"])
    count, both, closeness, signal = sums
    enough = (count >= max(_MIN_READINGS, count.max() / 2)) & (closeness > 0.05**2 * count)
    correlation = np.where(enough, both / np.sqrt(np.maximum(closeness * signal, 1e-12)), -1)
    if correlation.max() < _MIN_CORRELATION:
        return None
    padded = np.pad(correlation, 1, constant_values=-1)
    peak = (correlation >= padded[:-2]) & (correlation >= padded[2:])
    peaks = np.flatnonzero(peak & (correlation >= correlation.max() - 0.03))
    best = peaks[np.abs(lags_s[peaks]).argmin()]
    return Lag(float(lags_s[best]), float(correlation[best]), float(correlation[len(lags_s) // 2]))


def _moments(
    fix_s: np.ndarray, closeness: np.ndarray, at_s: np.ndarray, rss_dbm: np.ndarray
) -> np.ndarray:
    """Count and centred sums of products for each lag, over the readings that the track covers."""
    after = np.clip(np.searchsorted(fix_s, at_s), 1, len(fix_s) - 1)
    covered = (at_s >= 0) & (at_s <= fix_s[-1]) & (np.diff(fix_s)[after - 1] <= _MAX_FIX_GAP_S)
    count = covered.sum(axis=1)

    def centred(values: np.ndarray) -> np.ndarray:
        mean = (values * covered).sum(axis=1) / np.maximum(count, 1)
        return np.asarray((values - mean[:, None]) * covered)

    x, y = centred(np.interp(at_s, fix_s, closeness)), centred(rss_dbm)
    return np.array([count, (x * y).sum(axis=1), (x * x).sum(axis=1), (y * y).sum(axis=1)])
