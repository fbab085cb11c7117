"""The two signals of each vehicle, and the null-force filter that gives them derivatives."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from lvs_ros.compiling import compiled
from lvs_ros.detectors import with_slots
from lvs_ros.engine.observations import Flags, Floats, Ints, Texts

RF_TIME_CONSTANT_S = 0.45
"""Gives the null-force filter a gain of 0.2 at 10 Hz."""


@dataclass(frozen=True)
class Signals:
    """N samples, each vehicle's in order of time. NaN means "not measured"."""

    time_ns: Ints
    vehicle: Texts
    slot: Ints
    """Where the vehicle's state is kept."""
    fresh: Flags
    """The slot's state starts anew."""
    rf: Floats
    """(N, D) Features of the received signal, in decibels or of like size."""
    position_m: Floats
    """(N, 2) As claimed."""
    velocity_mps: Floats
    """(N, 2)"""

    def __len__(self) -> int:
        return len(self.time_ns)

    @property
    def measured(self) -> Flags:
        """(N,) The sample holds either signal."""
        return np.isfinite(self.rf).any(axis=1) | np.isfinite(self.position_m[:, 0])

    def __getitem__(self, rows: slice | np.ndarray) -> "Signals":
        return Signals(*(getattr(self, field.name)[rows] for field in fields(self)))


class Generalised(NamedTuple):
    """A signal with its derivative: the paper's Z̃. Every array is (N, D)."""

    value: Floats
    level: Floats
    """The null-force filter's estimate x̂ of the value."""
    rate: Floats
    """The derivative, per second."""
    rate_gain: Floats
    """The derivative's noise, as a multiple of the value's standard deviation."""
    gap_s: Floats
    """Since the feature was last measured. Zero where it starts anew."""

    @property
    def continues(self) -> Flags:
        """(N,) Some feature follows on from an earlier sample."""
        return np.asarray((self.gap_s > 0).any(axis=1))


class NullForce:
    """Predicts that nothing moves, and takes its error ε as the motion (equation 6).

    x̂ ← x̂ + gε and v = gε/Δ, with a gain g = 1 - exp(-Δ/τ) that suits any gap Δ. After a long gap
    the feature starts anew, without a derivative: at its first value, or from zero if `from_zero`.
    """

    def __init__(
        self, width: int, step_s: float, time_constant_s: float, from_zero: bool = False
    ) -> None:
        self._longest_gap_s = max(4.5 * step_s, 1.0)
        self._time_constant_s = time_constant_s
        self._first_gain = -np.expm1(-step_s / time_constant_s) if from_zero else 1.0
        self._level = np.zeros((0, width))
        self._time_ns = np.zeros((0, width), np.int64)

    def step(self, value: Floats, rows: Signals) -> Generalised:
        if value.shape != (len(rows), self._level.shape[1]):
            raise ValueError(f"Expected {self._level.shape[1]} features a row, not {value.shape}.")
        self._level, self._time_ns = (with_slots(a, rows) for a in (self._level, self._time_ns))
        signal = Generalised(np.array(value, float, order="C"), *np.full((4, *value.shape), np.nan))
        settings = self._time_constant_s, self._longest_gap_s, self._first_gain
        _follow(signal, rows.time_ns, rows.slot, rows.fresh, self._level, self._time_ns, *settings)
        return signal


class Generaliser:
    """Both signals' generalised observations. A claim brings its own derivative, the velocity."""

    def __init__(self, rf_width: int, step_s: float) -> None:
        self._rf = NullForce(rf_width, step_s, RF_TIME_CONSTANT_S)
        self._gps = NullForce(2, step_s, 0.0)

    def step(self, signals: Signals) -> tuple[Generalised, Generalised]:
        gps = self._gps.step(signals.position_m, signals)
        gps.rate[:] = signals.velocity_mps
        gps.rate_gain[:] = 2 / 3  # 0.2 m/s of noise beside 0.3 m
        return self._rf.step(signals.rf, signals), gps


@compiled
def _follow(
    signal: Generalised,
    time_ns: Ints,
    slot: Ints,
    fresh: Flags,
    level: Floats,
    last_ns: Ints,
    time_constant_s: float,
    longest_gap_s: float,
    first_gain: float,
) -> None:
    for row in range(len(slot)):
        held = slot[row]
        for axis in range(level.shape[1]):
            if fresh[row]:
                level[held, axis] = np.nan
            value = signal.value[row, axis]
            if np.isnan(value):
                continue
            gap_s = (time_ns[row] - last_ns[held, axis]) / 1e9
            if np.isnan(level[held, axis]) or not 0 < gap_s <= longest_gap_s:
                level[held, axis], gap_s = first_gain * value, 0.0
            else:
                gain = 1 - np.exp(-gap_s / time_constant_s)
                change = gain * (value - level[held, axis])
                level[held, axis] += change
                signal.rate[row, axis] = change / gap_s
                signal.rate_gain[row, axis] = gain / gap_s
            signal.level[row, axis], signal.gap_s[row, axis] = level[held, axis], gap_s
            last_ns[held, axis] = time_ns[row]
