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

from lvs_ros.compiling import compiled, decay
from lvs_ros.detectors import with_slots
from lvs_ros.detectors.gdbn.anchors import Clusters
from lvs_ros.detectors.gdbn.signals import Generalised, Signals
from lvs_ros.engine.observations import Flags, Floats, Ints

DWELL_BINS = 7
PROCESS_NOISE = 0.001
Labels = NDArray[np.uint8]
Pairs = NDArray[np.uint64]
"""Two single-precision numbers in each word, since most of a step is moving them about."""
_DWELL_BIN = np.minimum(np.log2(np.arange(256).clip(1)), DWELL_BINS - 1).astype(np.int64)


class Particles:
    """L particles for each vehicle, which draw their clusters from the rows of `jumps`."""

    def __init__(self, clusters: Clusters, jumps: Floats, count: int) -> None:
        self._clusters = clusters
        self._jumps = alias_table(jumps.reshape(-1, jumps.shape[-1]))
        rates = np.stack([clusters.rate, clusters.rate_variance], axis=-1).astype(np.float32)
        self._rates = rates.view(np.uint64)[..., 0]
        self._belief = np.zeros((0, len(clusters.noise) + 1, count), np.uint64)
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
            *self._jumps,
            given is not None,
            self._rates,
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
            abnormality,
            predicted,
            drawn,
        )
        return abnormality, predicted, drawn


def alias_table(probabilities: Floats) -> tuple[Floats, Labels]:
    """Walker's table for each row: pick a column m evenly; keep it, or else take its alias."""
    keep, rows = probabilities * probabilities.shape[1], np.arange(len(probabilities))
    alias, unsettled = np.zeros(keep.shape, np.uint8), np.ones(keep.shape, bool)
    for _ in range(keep.shape[1]):
        poor = np.where(unsettled, keep, np.inf).argmin(axis=1)
        rich = np.where(unsettled, keep, -np.inf).argmax(axis=1)
        alias[rows, poor], unsettled[rows, poor] = rich, False
        keep[rows, rich] -= 1 - keep[rows, poor]
    return keep, alias


@compiled
def _filter(
    keep: Floats,
    alias: Labels,
    coupled: bool,
    rates: Pairs,
    noise: Floats,
    anchors: Floats,
    values: Floats,
    gaps_s: Floats,
    slot: Ints,
    measured: Flags,
    continues: Flags,
    seeds: NDArray[np.uint64],
    beliefs: Pairs,
    streams: NDArray[np.uint64],
    abnormality: Floats,
    predicted: Floats,
    drawn: Labels,
) -> None:
    """`rates` pairs U with V. A belief pairs x with P on each axis, and ends in 256τ + cluster."""
    (width, clusters), particles = rates.shape, drawn.shape[1]
    updated = np.empty((width + 1, particles), np.uint64)
    control, ancestor = np.empty(particles, np.uint64), np.empty(particles + 1, np.uint32)
    misfit, overlap, peak = np.empty(particles), np.empty(particles), np.empty(particles)
    work = np.empty(particles)
    for row in range(len(slot)):
        held = slot[row]
        if seeds[row]:
            streams[held] = seeds[row]
        if not measured[row]:
            continue
        counter, starts = streams[held], not (coupled or continues[row])
        streams[held] = counter + np.uint64(particles + 1)

        # Jump (equations 2 and 7).
        for p in range(particles):
            work[p] = _uniform(counter, p) * clusters
        for p in range(particles):
            state = np.uint32(beliefs[held, width, p])
            last, dwell = np.uint8(state), np.uint8(state >> 8)
            source = np.uint32(drawn[row, p] if coupled else _DWELL_BIN[dwell] * clusters + last)
            column = np.uint8(work[p])
            other = alias[source, column]
            m = column if work[p] - column < keep[source, column] else other
            if starts:
                m = np.uint8(p * clusters // particles)
            stayed = min(int(np.int64(dwell)) + 1, 255) if m == last and not starts else 1
            drawn[row, p], updated[width, p] = m, stayed * 256 + m
            misfit[p], overlap[p] = anchors[row, 0, m], anchors[row, 1, m]
            peak[p] = anchors[row, 2, m]

        # Predict (equation 3), compare and correct.
        observed = False
        for axis in range(width):
            value, gap_s = np.float32(values[row, axis]), np.float32(gaps_s[row, axis])
            measurement = np.float32(noise[axis])
            observed |= bool(gap_s >= 0)
            if gap_s > 0:
                for p in range(particles):
                    control[p] = rates[axis, drawn[row, p]]
                total = np.float32(0)
                for p in range(particles):
                    mean, variance = _unpack(beliefs[held, axis, p])
                    rate, spread = _unpack(control[p])
                    mean += gap_s * rate
                    variance += gap_s * gap_s * spread + np.float32(PROCESS_NOISE)
                    error, precision = value - mean, np.float32(1) / (variance + measurement)
                    gain = variance * precision
                    misfit[p] += error * error * precision
                    overlap[p] *= np.float32(4) * gain * measurement * precision
                    peak[p] *= measurement * precision
                    updated[axis, p] = _pack(mean + gain * error, gain * measurement)
                    total += mean
                predicted[row, axis] = total / particles
            else:
                anew = _pack(value, measurement)
                for p in range(particles):
                    updated[axis, p] = anew if gap_s == 0 else beliefs[held, axis, p]

        # Weigh, and measure the abnormality (equations 9 and 10).
        least, coefficient, weight = np.inf, 0.0, 0.0
        for p in range(particles):
            least = misfit[p] if misfit[p] < least else least
        for p in range(particles):
            closeness = decay((misfit[p] - least) / 2)
            coefficient += closeness * np.sqrt(overlap[p])
            work[p] = closeness * np.sqrt(peak[p])
            weight += work[p]
            ancestor[p] = 0
        if observed:
            abnormality[row] = least / 4 - np.log(coefficient / particles) / 2

        # Resample systematically: particle n descends from the first whose running weight, times
        # L and plus one random offset, reaches n + 1. Marking each run's start needs no search.
        passed, scale = _uniform(counter, particles), particles / weight
        for p in range(particles - 1):
            passed += work[p] * scale
            ancestor[np.uint32(passed if passed < particles else particles)] = p + 1
        latest = np.uint32(0)
        for p in range(particles):
            latest = max(latest, ancestor[p])
            ancestor[p] = latest
        for axis in range(width + 1):
            for p in range(particles):
                beliefs[held, axis, p] = updated[axis, ancestor[p]]
        if starts:
            for p in range(particles):
                drawn[row, p] = np.uint8(beliefs[held, width, p])


@compiled
def _pack(first: np.float32, second: np.float32) -> np.uint64:
    low, high = np.float32(first).view(np.uint32), np.float32(second).view(np.uint32)
    return np.uint64(high) << np.uint64(32) | np.uint64(low)


@compiled
def _unpack(pair: np.uint64) -> tuple[np.float32, np.float32]:
    return np.uint32(pair).view(np.float32), np.uint32(pair >> np.uint64(32)).view(np.float32)


@compiled
def _uniform(counter: np.uint64, index: int) -> float:
    """A number in [0, 1) that depends only on the sum of its arguments: SplitMix64."""
    bits = (counter + np.uint64(index)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(40)) / 2.0**24
