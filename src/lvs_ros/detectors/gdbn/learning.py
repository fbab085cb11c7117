"""Learns the coupled generalised dynamic Bayesian network (sections III-B and III-C).

For each chain, `rf` and `gps`, with M clusters of D features, the parameters are

- `<chain>_mean` (M, D) and `<chain>_covariance` (M, D, D): μ and C, of the level x̂;
- `<chain>_rate` and `<chain>_rate_variance` (M, D): U and V, of the derivative;
- `<chain>_noise` (D,): R, the variance of a measurement;
- `<chain>_transitions` (DWELL_BINS, M, M): Π_τ. The filter draws only from the RF chain's.

`interaction` (M_rf, M_gps) is Φ, `step_s` the usual time between samples, and `thresholds` (2,)
holds ξ₁ and ξ₂.
"""

import numpy as np

from lvs_ros.detectors import Parameters
from lvs_ros.detectors.gdbn import gas
from lvs_ros.detectors.gdbn.filter import CoupledFilter
from lvs_ros.detectors.gdbn.particles import DWELL_BINS
from lvs_ros.detectors.gdbn.signals import Generalised, Generaliser, Signals
from lvs_ros.engine.observations import Flags, Floats, Ints
from lvs_ros.errors import CannotTrain

CLUSTERS = 25
MIN_SAMPLES = 100
MIN_VARIANCE = 0.001
MIN_RF_NOISE = 0.25
"""In dB². Cards report whole decibels, and some report one noise floor for ever."""
GPS_NOISE_M2 = 0.09
PRIOR_COUNT = 0.1
POOLED_WEIGHT = 10


def learn(honest: Signals, rng: np.random.Generator, clusters: int = CLUSTERS) -> Parameters:
    """The network, with thresholds from the same signals. Each vehicle's rows must be together."""
    has_rf, has_gps = np.isfinite(honest.rf).any(axis=1), np.isfinite(honest.position_m[:, 0])
    both = has_rf & has_gps
    if (samples := int(both.sum())) < MIN_SAMPLES:
        raise CannotTrain(
            f"it needs {MIN_SAMPLES} windows with both a claim and RSS, and has {samples}."
        )
    track = np.cumsum(honest.fresh)
    gaps_s = np.diff(honest.time_ns[both])[np.diff(track[both]) == 0] / 1e9
    if len(gaps_s) < MIN_SAMPLES / 2:
        raise CannotTrain("it learns from tracks, and the recording holds mostly single claims.")
    step_s = float(np.median(gaps_s))
    rf, gps = Generaliser(honest.rf.shape[1], step_s).step(honest)

    count = min(clusters, samples // (2 * gas.MIN_MEMBERS))
    parameters = {
        "step_s": np.array(step_s),
        "rf_noise": _measurement_noise(rf),
        "gps_noise": np.full(2, GPS_NOISE_M2),
    }
    labels = np.zeros((2, len(honest)), np.int64)
    for label, name, signal, rows, rate_weight in (
        (labels[0], "rf", rf, has_rf, 0.1),
        (labels[1], "gps", gps, has_gps, 0.5),
    ):
        level, rate = signal.level[rows], signal.rate[rows]
        points = np.hstack([_standardised(level), rate_weight * _standardised(rate)])
        label[rows] = gas.cluster(points, count, rng)
        chain = _clusters(level, rate, label[rows])
        chain["transitions"] = transition_matrices(label[rows], signal.continues[rows])
        parameters |= {f"{name}_{key}": array for key, array in chain.items()}

    together = np.full(labels.max(axis=1) + 1, PRIOR_COUNT)
    np.add.at(together, tuple(labels[:, both]), 1)
    parameters["interaction"] = _normalised(together)
    return calibrated(parameters, honest)


def calibrated(parameters: Parameters, honest: Signals) -> Parameters:
    """`parameters` with each threshold at the mean abnormality of `honest` plus 3 deviations."""
    abnormality = CoupledFilter(parameters, seed=0).step(honest).abnormality
    return {**parameters, "thresholds": np.nanmean(abnormality, 0) + 3 * np.nanstd(abnormality, 0)}


def transition_matrices(labels: Ints, continues: Flags) -> Floats:
    """(DWELL_BINS, M, M) P(next cluster | cluster, ⌊log₂ τ⌋), after τ samples in that cluster.

    `continues` marks the samples that follow on from the one before.
    """
    index = np.arange(len(labels))
    entered = ~continues | (np.diff(labels, prepend=-1) != 0)
    dwell = index - np.maximum.accumulate(np.where(entered, index, 0)) + 1
    bins = np.minimum(np.log2(dwell).astype(int), DWELL_BINS - 1)
    counts = np.zeros((DWELL_BINS, labels.max() + 1, labels.max() + 1))
    before = np.flatnonzero(continues[1:])
    np.add.at(counts, (bins[before], labels[before], labels[before + 1]), 1)
    return _normalised(counts + POOLED_WEIGHT * _normalised(counts.sum(axis=0) + PRIOR_COUNT))


def _clusters(level: Floats, rate: Floats, labels: Ints) -> dict[str, Floats]:
    overall_level, overall_rate = _moments(level), _moments(rate)
    rows = []
    for label in range(labels.max() + 1):
        members = labels == label
        mean, variance = _moments(level[members], overall_level)
        # Products of zero-filled deviations stay positive definite when values are missing, and
        # the full variances on the diagonal only add to that.
        deviation = np.nan_to_num(level[members] - mean)
        covariance = deviation.T @ deviation / max(len(deviation), 1)
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal() + MIN_VARIANCE, variance))
        rows.append((mean, covariance, *_moments(rate[members], overall_rate)))
    names = "mean", "covariance", "rate", "rate_variance"
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def _moments(
    values: Floats, otherwise: tuple[Floats | float, Floats | float] = (0.0, 1.0)
) -> tuple[Floats, Floats]:
    """Each column's mean and variance, or `otherwise` for one that was hardly measured."""
    counts = np.isfinite(values).sum(axis=0)
    mean = np.nansum(values, axis=0) / np.maximum(counts, 1)
    variance = np.nansum((values - mean) ** 2, axis=0) / np.maximum(counts, 1) + MIN_VARIANCE
    enough = counts >= gas.MIN_MEMBERS / 2
    return np.where(enough, mean, otherwise[0]), np.where(enough, variance, otherwise[1])


def _standardised(values: Floats) -> Floats:
    """Centred, and divided by the widest column's spread, so that quiet columns stay quiet."""
    mean, variance = _moments(values, (0.0, MIN_VARIANCE))
    return (values - mean) / np.sqrt(variance.max())


def _measurement_noise(signal: Generalised) -> Floats:
    """Half the variance of each feature's first differences."""
    noise = np.full(signal.value.shape[1], MIN_RF_NOISE)
    for axis, (value, gap_s) in enumerate(zip(signal.value.T, signal.gap_s.T, strict=True)):
        measured = np.isfinite(value)
        if len(changes := np.diff(value[measured])[gap_s[measured][1:] > 0]):
            noise[axis] = max(changes.var() / 2, MIN_RF_NOISE)
    return noise


def _normalised(counts: Floats) -> Floats:
    return counts / counts.sum(axis=-1, keepdims=True)
