"""One signal's Markov jump particle filter, for every vehicle.

With A = [I 0; 0 0], B = [ΔI; I] and H = I, each particle's Kalman filter is one scalar filter per
axis. A particle's distance D is the sum of three Bhattacharyya distances to the observation's
N(z, R): from the predicted value N(x + ΔU, P + Δ²V), from the predicted derivative N(U, V) and
from the cluster N(μ, C). For each of them, with covariance Σ and error e,

    exp(-2D) = exp(-q/2) √(|2Σ| |2R|) / |Σ + R|,   where q = eᵀ(Σ + R)⁻¹e,

and the particle's weight is proportional to exp(-q/2) √(|R| / |Σ + R|). So a step adds up q, which
stays a logarithm, and multiplies the squares of the other two factors: the overlap and the peak.
The abnormality is -½ ln(mean of exp(-2D)).
"""

import numpy as np
from numpy.typing import NDArray

from lvs_ros.compiling import compiled
from lvs_ros.detectors import with_slots
from lvs_ros.detectors.gdbn.anchors import Clusters
from lvs_ros.detectors.gdbn.signals import Generalised, Signals
from lvs_ros.engine.observations import Flags, Floats, Ints

DWELL_BINS = 7
PROCESS_NOISE = 0.001
Labels = NDArray[np.uint8]


class Particles:
    """L particles for each vehicle, which draw their clusters from the rows of `jumps`."""

    def __init__(self, clusters: Clusters, jumps: Floats, count: int) -> None:
        self._clusters = clusters
        # The last edge lies past every draw, and is repeated to fill whole vector registers.
        edges = jumps.reshape(-1, jumps.shape[-1]).cumsum(axis=1)[:, :-1]
        padding = (0, 0), (0, -edges.shape[1] % 32)
        self._edges = np.pad(edges, padding, constant_values=2).astype(np.float32)
        self._belief = np.zeros((0, 2 * len(clusters.noise) + 2, count))
        self._stream = np.zeros(0, np.uint64)

    def step(
        self,
        signals: Signals,
        signal: Generalised,
        continues: Flags,
        seeds: NDArray[np.uint64],
        given: Labels | None = None,
    ) -> tuple[Floats, Floats, Labels]:
        """Each row's abnormality (N,), predicted value (N, D) and predicted clusters (N, L).

        Each particle jumps from the cluster `given` for it, or else from its own by its dwell
        time. A row that starts a track has no cluster to jump from: it tries them all, and gives
        the ones that fit.
        """
        self._belief, self._stream = (with_slots(a, signals) for a in (self._belief, self._stream))
        rows, count = len(signals), self._belief.shape[2]
        abnormality, predicted = np.full(rows, np.nan), np.full(signal.value.shape, np.nan)
        drawn = np.zeros((rows, count), np.uint8) if given is None else given.copy()
        _filter(
            self._edges,
            given is not None,
            self._clusters.rate,
            self._clusters.rate_variance,
            self._clusters.noise,
            self._clusters.compare(signal),
            signal.value,
            signal.gap_s,
            signals.slot,
            signals.measured,
            continues,
            seeds,
            self._belief,
            self._stream,
            np.empty((5, count)),
            np.empty(count + 1, np.uint32),
            abnormality,
            predicted,
            drawn,
        )
        return abnormality, predicted, drawn


@compiled
def _filter(
    edges: NDArray[np.float32],
    coupled: bool,
    rate: Floats,
    rate_variance: Floats,
    noise: Floats,
    anchors: Floats,
    values: Floats,
    gaps_s: Floats,
    slot: Ints,
    measured: Flags,
    continues: Flags,
    seeds: NDArray[np.uint64],
    beliefs: Floats,
    streams: NDArray[np.uint64],
    work: Floats,
    ancestor: NDArray[np.uint32],
    abnormality: Floats,
    predicted: Floats,
    drawn: Labels,
) -> None:
    """A vehicle's belief has rows x and P for each axis, then the cluster and its dwell time τ."""
    clusters, particles = rate.shape[1], drawn.shape[1]
    misfit, overlap, peak, first, second = work[0], work[1], work[2], work[3], work[4]
    for row in range(len(slot)):
        if seeds[row]:
            streams[slot[row]] = seeds[row]
        if not measured[row]:
            continue
        belief, cluster, counter = beliefs[slot[row]], drawn[row], streams[slot[row]]
        streams[slot[row]] = counter + np.uint64(particles + 1)

        # Jump (equations 2 and 7).
        for p in range(particles):
            if coupled:
                cluster[p] = _pick(edges, np.int64(cluster[p]), _uniform(counter, p))
            elif continues[row]:
                last, dwell, level = np.int64(belief[-2, p]), belief[-1, p], 0
                for power in range(1, DWELL_BINS):
                    level += dwell >= 1 << power
                cluster[p] = _pick(edges, level * clusters + last, _uniform(counter, p))
                belief[-2, p], belief[-1, p] = cluster[p], dwell + 1 if cluster[p] == last else 1
            else:
                cluster[p] = p % clusters
                belief[-2, p], belief[-1, p] = cluster[p], 1
            m = cluster[p]
            misfit[p], overlap[p], peak[p] = (
                anchors[row, 0, m],
                anchors[row, 1, m],
                anchors[row, 2, m],
            )

        # Predict (equation 3), compare and correct.
        observed = False
        for axis in range(len(noise)):
            value, gap_s, measurement = values[row, axis], gaps_s[row, axis], noise[axis]
            means, variances = belief[2 * axis], belief[2 * axis + 1]
            observed |= gap_s >= 0
            if gap_s == 0:
                for p in range(particles):
                    means[p], variances[p] = value, measurement
            elif gap_s > 0:
                for p in range(particles):
                    first[p], second[p] = rate[axis, cluster[p]], rate_variance[axis, cluster[p]]
                total = 0.0
                for p in range(particles):
                    mean = means[p] + gap_s * first[p]
                    variance = variances[p] + gap_s * gap_s * second[p] + PROCESS_NOISE
                    error, precision = value - mean, 1 / (variance + measurement)
                    gain = variance * precision
                    misfit[p] += error * error * precision
                    overlap[p] *= 4 * gain * measurement * precision
                    peak[p] *= measurement * precision
                    means[p], variances[p] = mean + gain * error, gain * measurement
                    total += mean
                predicted[row, axis] = total / particles
        if not observed:
            continue

        # Weigh, and measure the abnormality (equations 9 and 10).
        least, coefficient, weight = np.inf, 0.0, 0.0
        for p in range(particles):
            least = misfit[p] if misfit[p] < least else least
        for p in range(particles):
            closeness = np.exp((least - misfit[p]) / 2)
            coefficient += closeness * np.sqrt(overlap[p])
            weight += closeness * np.sqrt(peak[p])
            first[p], ancestor[p] = weight, 0
        abnormality[row] = least / 4 - np.log(coefficient / particles) / 2

        # Resample systematically: particle n descends from the first whose running weight exceeds
        # (n + offset) / L. Counting those that do not finds it without a search.
        offset = _uniform(counter, particles)
        for p in range(particles - 1):
            passed = np.ceil(first[p] / weight * particles - offset)
            ancestor[np.uint32(passed if passed < particles else particles)] += 1
        for p in range(1, particles):
            ancestor[p] += ancestor[p - 1]
        for part in range(len(belief)):
            for p in range(particles):
                first[p] = belief[part, ancestor[p]]
            for p in range(particles):
                belief[part, p] = first[p]
        if not (coupled or continues[row]):
            for p in range(particles):
                cluster[p] = belief[-2, p]


@compiled
def _pick(edges: NDArray[np.float32], row: np.int64, uniform: float) -> int:
    """Draw from one cumulative row."""
    below = np.int32(0)
    for m in range(edges.shape[1]):
        below = np.int32(below + (edges[row, m] <= np.float32(uniform)))
    return int(below)


@compiled
def _uniform(counter: np.uint64, index: int) -> float:
    """A number in [0, 1) that depends only on the sum of its arguments: SplitMix64."""
    bits = (counter + np.uint64(index)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(40)) / 2.0**24
