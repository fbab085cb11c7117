"""The interactive modified Markov jump particle filter, IM-MJPF (sections III-D and III-E)."""

from typing import NamedTuple

import numpy as np

from lvs_ros.detectors import Parameters, seed_for
from lvs_ros.detectors.gdbn.anchors import Clusters
from lvs_ros.detectors.gdbn.particles import DWELL_BINS, Labels, Particles
from lvs_ros.detectors.gdbn.signals import Generaliser, Signals
from lvs_ros.engine.observations import Floats
from lvs_ros.engine.verdicts import JAMMING, NONE, SPOOFING, UNKNOWN
from lvs_ros.errors import InputError

PARTICLES = 100
ROWS_PER_CALL = 2048


class Filtered(NamedTuple):
    """What the filter makes of N samples. NaN where the signal was not measured."""

    abnormality: Floats
    """(N, 2) Of the RF signal and of the GPS signal (equations 9 and 10)."""
    predicted_rf: Floats
    """(N, D) One step ahead."""
    predicted_m: Floats
    """(N, 2) One step ahead."""
    gps_clusters: Labels
    """(N, L) The GPS clusters that the RF signal alone predicts."""


class CoupledFilter:
    """One IM-MJPF for each vehicle, each with random streams of its own."""

    def __init__(self, parameters: Parameters, seed: int, particles: int = PARTICLES) -> None:
        _check_shapes(parameters)
        self._seed = seed
        self._generaliser = Generaliser(len(parameters["rf_noise"]), float(parameters["step_s"]))
        self._rf = Particles(Clusters.of(parameters, "rf"), parameters["rf_transitions"], particles)
        self._gps = Particles(Clusters.of(parameters, "gps"), parameters["interaction"], particles)

    def step(self, signals: Signals) -> Filtered:
        starts = range(0, max(len(signals), 1), ROWS_PER_CALL)
        parts = [self._step(signals[start : start + ROWS_PER_CALL]) for start in starts]
        return Filtered(*map(np.concatenate, zip(*parts, strict=True)))

    def _step(self, signals: Signals) -> Filtered:
        rf, gps = self._generaliser.step(signals)
        continues = rf.continues | gps.continues
        seeds = np.zeros(len(signals), np.uint64)  # zero carries on with the vehicle's stream
        seeds[signals.fresh] = [
            seed_for(self._seed, vehicle) << 32 | 1 for vehicle in signals.vehicle[signals.fresh]
        ]
        # The RF chain predicts the GPS chain's clusters, and claims never weight RF particles.
        rf_abnormality, predicted_rf, rf_clusters = self._rf.step(signals, rf, continues, seeds)
        gps_abnormality, predicted_m, gps_clusters = self._gps.step(
            signals, gps, continues, seeds * np.uint64(3), given=rf_clusters
        )
        abnormality = np.column_stack([rf_abnormality, gps_abnormality])
        return Filtered(abnormality, predicted_rf, predicted_m, gps_clusters)


def _check_shapes(parameters: Parameters) -> None:
    """Compiled loops do not check their indices, so a model's arrays must agree."""
    (rf, gps), width = parameters["interaction"].shape, len(parameters["rf_noise"])
    shapes: dict[str, tuple[int, ...]] = {"rf_transitions": (DWELL_BINS, rf, rf)}
    for chain, clusters, axes in (("rf", rf, width), ("gps", gps, 2)):
        shapes |= {f"{chain}_{key}": (clusters, axes) for key in ("mean", "rate", "rate_variance")}
        shapes |= {f"{chain}_covariance": (clusters, axes, axes), f"{chain}_noise": (axes,)}
    fits = all(parameters[name].shape == shape for name, shape in shapes.items())
    if not (fits and 0 < rf <= 256 and 0 < gps <= 256):
        raise InputError("The model's gdbn arrays do not fit together. Make one with `lvs train`.")


def hypothesis(abnormality: Floats, thresholds: Floats) -> np.ndarray:
    """`none`, `jamming` or `spoofing` (equation 11), or `unknown` where a signal is missing.

    The paper calls it jamming only if the GPS signal is abnormal too, and leaves the other case
    open. Here an abnormal RF signal is enough, since a jammed claim is lost and not altered.
    """
    rf, gps = abnormality.T
    calm = rf < thresholds[0]
    choice = (
        (rf >= thresholds[0])
        + 2 * (calm & (gps >= thresholds[1]))
        + 3 * (calm & (gps < thresholds[1]))
    )
    return np.array([UNKNOWN, JAMMING, SPOOFING, NONE], object)[choice]
