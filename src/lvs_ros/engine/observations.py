"""What detectors see: closed windows of all vehicles, as arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Texts = NDArray[np.object_]


@dataclass(frozen=True)
class Observations:
    """W closed windows, with one row for each vehicle in each: N rows, in order of time.

    Live, W is usually 1. Offline it is large, so that a detector's loops run compiled, and in
    training it is the whole recording. Results must not depend on where batches are cut.
    R is the number of RSUs, in the site's order. NaN always means "not measured". A vehicle
    that has just fallen silent keeps a row, all NaN, for a few seconds.
    """

    window_time_ns: Ints
    """(W,) The start of each window."""
    rsu_alive: Flags
    """(W, R) The RSU reported. One that did not is absent, not deaf."""
    noise_dbm: Floats
    """(W, R)"""
    channel_busy: Floats
    """(W, R) From 0 to 1."""

    window: Ints
    """(N,) Which of the W windows the row is in."""
    vehicle: Texts
    """(N,)"""
    slot: Ints
    """(N,) A small number that stays with the vehicle: where a detector keeps its state."""
    fresh: Flags
    """(N,) The slot has just been given to this vehicle, so its state must start anew."""
    position_m: Floats
    """(N, 2) The mean claimed position, east and north. NaN without a usable claim."""
    velocity_mps: Floats
    """(N, 2) As claimed, or else differenced from positions."""
    accuracy_m: Floats
    """(N,) The worst accuracy that the window's claims state."""
    no_fix: Flags
    """(N,) The vehicle said that it has no position."""
    rss_dbm: Floats
    """(N, R)"""
    frames: Floats
    """(N, R) Frames heard. A reading that does not say counts as one."""
    frames_lost: Floats
    """(N, R)"""

    claim_row: Ints
    """(C,) The row of each single claim; claims are ordered by row, then time."""
    claim_time_ns: Ints
    """(C,)"""
    claim_position_m: Floats
    """(C, 2)"""
    claim_velocity_mps: Floats
    """(C, 2) NaN unless the claim states it."""

    def __len__(self) -> int:
        return len(self.window)

    @property
    def time_ns(self) -> Ints:
        """(N,) The start of each row's window."""
        return self.window_time_ns[self.window]

    @property
    def claimed(self) -> Flags:
        """(N,)"""
        return np.isfinite(self.position_m[:, 0])

    @property
    def heard(self) -> Flags:
        """(N,) At least one RSU measured the vehicle."""
        return np.asarray(np.isfinite(self.rss_dbm).any(axis=1))

    def tracks(self) -> Ints:
        """(N,) Numbers from 0 the unbroken stays of vehicles in this batch."""
        order = np.argsort(self.slot, kind="stable")
        starts = self.fresh[order] | (np.diff(self.slot[order], prepend=-1) != 0)
        numbers = np.empty(len(self), np.int64)
        numbers[order] = np.cumsum(starts) - 1
        return numbers
