"""The part of the IM-MJPF's step that depends on the cluster alone, and not on the particle.

That is the observation's distance from the cluster's N(μ, C), the anchor, and from its derivative
N(U, V). See `particles` for the three terms that stand for a distance. Clusters are the last axis
of every array, so that the inner loops vectorise.
"""

from typing import NamedTuple

import numpy as np

from lvs_ros.compiling import compiled
from lvs_ros.detectors import Parameters
from lvs_ros.detectors.gdbn.signals import Generalised
from lvs_ros.engine.observations import Floats, Ints


class Clusters(NamedTuple):
    """One signal's M clusters of D features."""

    mean: Floats
    """(D, M)"""
    covariances: Floats
    """(D, D, 2M) Each cluster's C + R, then each one's C."""
    rate: Floats
    """(D, M)"""
    rate_variance: Floats
    """(D, M)"""
    noise: Floats
    """(D,)"""

    @classmethod
    def of(cls, parameters: Parameters, chain: str) -> "Clusters":
        mean, covariance, rate, rate_variance, noise = (
            np.array(parameters[f"{chain}_{key}"].T, float, order="C")
            for key in ("mean", "covariance", "rate", "rate_variance", "noise")
        )
        covariances = np.concatenate([covariance + np.diag(noise)[..., None], covariance], axis=2)
        return cls(mean, covariances, rate, rate_variance, noise)

    def compare(self, signal: Generalised) -> Floats:
        """(N, 3, M) Each row's q, overlap and peak for each cluster, on the axes it measures."""
        width, count = self.mean.shape
        terms = np.ones((len(signal.value), 3, count))
        terms[:, 0] = 0
        scratch = np.zeros(width, np.int64), np.empty_like(self.covariances), self.mean.copy()
        _compare(*self, signal.value, signal.rate, signal.rate_gain, *scratch, terms)
        return terms


@compiled
def _compare(
    mean: Floats,
    covariances: Floats,
    usual_rate: Floats,
    rate_variance: Floats,
    noise: Floats,
    values: Floats,
    rates: Floats,
    rate_gains: Floats,
    axes: Ints,
    factors: Floats,
    whitened: Floats,
    terms: Floats,
) -> None:
    """`factors` holds LDLᵀ of `covariances` on `axes`: L below, 1/D on the diagonal, DLᵀ above."""
    clusters, factored = mean.shape[1], 0
    for row in range(len(values)):
        i = 0
        for axis in range(len(noise)):
            value, rate = values[row, axis], rates[row, axis]
            if np.isnan(value):
                continue
            # A missing axis is marginalised. The last row's factors serve until the axes differ.
            if i == factored or axes[i] != axis:
                axes[i], factored = axis, i + 1
                for j in range(i + 1):
                    other = axes[j]
                    for m in range(2 * clusters):
                        factors[j, i, m] = covariances[axis, other, m]
                    for k in range(j):
                        for m in range(2 * clusters):
                            factors[j, i, m] -= factors[k, i, m] * factors[j, k, m]
                    for m in range(2 * clusters):
                        pivot = factors[j, j, m]
                        factors[i, j, m] = factors[j, i, m] * pivot if j < i else 1 / pivot

            for m in range(clusters):
                whitened[i, m] = value - mean[axis, m]
            for j in range(i):
                for m in range(clusters):
                    whitened[i, m] -= factors[i, j, m] * whitened[j, m]
            variance = noise[axis]
            for m in range(clusters):
                precision = factors[i, i, m]
                terms[row, 0, m] += whitened[i, m] * whitened[i, m] * precision
                terms[row, 1, m] *= 4 * variance * precision**2 / factors[i, i, clusters + m]
                terms[row, 2, m] *= variance * precision
            i += 1

            if not np.isnan(rate):
                variance *= rate_gains[row, axis] ** 2
                for m in range(clusters):
                    error, spread = rate - usual_rate[axis, m], rate_variance[axis, m]
                    precision = 1 / (spread + variance)
                    terms[row, 0, m] += error * error * precision
                    terms[row, 1, m] *= 4 * spread * variance * precision**2
                    terms[row, 2, m] *= variance * precision
