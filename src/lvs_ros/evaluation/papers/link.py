"""The spoofing and jamming paper's link: one frame per vehicle every 0.1 s, to one RSU.

A frame is a claim's four 16-bit fields. The RSU knows the channel g, and receives z = gx + v, plus
a jammer's symbols (equation 1). It keeps two features that do not depend on the payload: the gain
|g|², which carries position, and the residual mean|z - g x̂|² over the noise, in which fades cancel.
"""

from dataclasses import dataclass

import numpy as np

from lvs_ros.engine.observations import Flags, Floats
from lvs_ros.simulation.scenario import Radio

FRAME_BITS = 64
LEVELS = {"qpsk": 2, "16qam": 4}
"""Amplitudes on each of the two axes."""
VEHICLE_DBM = 23.0
ANTENNAS_DBI = 8.0 + 3.0
RSU_HEIGHT_M = 25.0 - 1.5
THERMAL_NOISE_DBM = -174 + 10 * np.log10(1.4e6) + 5
STATED_SNR_DB = 20.0
JAMMER_RANGE_M = 50.0, 300.0

RADIO = Radio(
    rss_at_1m_dbm=VEHICLE_DBM + ANTENNAS_DBI - (128.1 - 3 * 37.6),  # the paper's d is in km
    path_loss_exponent=3.76,
    shadowing_db=8,
    fading="none",
    vehicle_bias_db=0,
    background_loss=0,
    sensitivity_dbm=-199,
)
"""Path loss and shadowing, for the simulator. `receive` adds the fading."""


@dataclass(frozen=True)
class Frames:
    gain_db: Floats
    """Over the noise, as is the residual."""
    residual_db: Floats
    intact: Flags
    """Every symbol was decided rightly, so the claim passes an ideal checksum."""


def jammer_dbm(power_dbm: float, count: int, rng: np.random.Generator) -> Floats:
    """The mean power at the RSU of jammers at random ranges, each with its own shadowing."""
    range_m = np.hypot(rng.uniform(*JAMMER_RANGE_M, count), RSU_HEIGHT_M)
    at_1m_dbm = RADIO.rss_at_1m_dbm + power_dbm - VEHICLE_DBM
    mean_dbm = at_1m_dbm - 10 * RADIO.path_loss_exponent * np.log10(range_m)
    return rng.normal(mean_dbm, RADIO.shadowing_db)


def receive(snr_db: Floats, jnr_db: Floats, modulation: str, rng: np.random.Generator) -> Frames:
    """One frame for each mean signal-to-noise ratio, under block Rayleigh fading.

    `jnr_db` is the jammer's ratio to the noise: minus infinity without one. It sends QPSK.
    """
    levels = LEVELS[modulation]
    shape = *snr_db.shape, FRAME_BITS // round(2 * np.log2(levels))
    gain, jammer_gain = (
        (10 ** (ratio_db / 20) * _gaussian(snr_db.shape, rng))[..., None]
        for ratio_db in (snr_db, jnr_db)
    )
    sent = _symbols(levels, shape, rng)
    received = gain * sent + jammer_gain * _symbols(2, shape, rng) + _gaussian(shape, rng)
    equalised = (received / gain).view(float) / _spacing(levels) + (levels - 1) / 2
    decided = _modulated(np.clip(np.round(equalised), 0, levels - 1), levels)
    powers = np.abs(gain[..., 0]) ** 2, np.mean(np.abs(received - gain * decided) ** 2, axis=-1)
    return Frames(
        10 * np.log10(powers[0]), 10 * np.log10(powers[1]), np.all(decided == sent, axis=-1)
    )


def _spacing(levels: int) -> float:
    """Between neighbouring amplitudes, for symbols of unit mean power."""
    return float(np.sqrt(6 / (levels**2 - 1)))


def _modulated(amplitudes: np.ndarray, levels: int) -> np.ndarray:
    """Complex symbols from amplitude numbers, which alternate between the two axes."""
    return ((amplitudes - (levels - 1) / 2) * _spacing(levels)).view(complex)


def _symbols(levels: int, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return _modulated(rng.integers(levels, size=(*shape[:-1], 2 * shape[-1])), levels)


def _gaussian(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return rng.normal(0, np.sqrt(0.5), (*shape, 2)).view(complex)[..., 0]
