import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from lvs_ros.detectors.gdbn import gas
from lvs_ros.detectors.gdbn.anchors import Clusters
from lvs_ros.detectors.gdbn.filter import CoupledFilter, hypothesis
from lvs_ros.detectors.gdbn.learning import transition_matrices
from lvs_ros.detectors.gdbn.particles import DWELL_BINS, PROCESS_NOISE, Particles
from lvs_ros.detectors.gdbn.signals import RF_TIME_CONSTANT_S, NullForce, Signals
from lvs_ros.engine.training import train_model
from lvs_ros.errors import InputError
from lvs_ros.evaluation.windows import judge
from lvs_ros.simulation import load_scenario, simulate


def one_vehicle(values, time_s):
    count = len(values)
    nowhere = np.full((count, 2), np.nan)
    time_ns = np.round(np.asarray(time_s) * 1e9).astype(np.int64)
    ids, slot = np.full(count, "car", object), np.zeros(count, np.int64)
    return Signals(time_ns, ids, slot, np.arange(count) == 0, values, nowhere, nowhere)


def random_chain(clusters, width, rng):
    roots = rng.normal(size=(clusters, width, width))
    return {
        "rf_mean": rng.normal(size=(clusters, width)),
        "rf_covariance": roots @ roots.transpose(0, 2, 1) + 0.1 * np.eye(width),
        "rf_rate": rng.normal(size=(clusters, width)),
        "rf_rate_variance": rng.uniform(0.5, 4, (clusters, width)),
        "rf_noise": rng.uniform(0.3, 2, width),
    }


def filtered(chain, jumps, values, time_s, particles, given=None):
    signals = one_vehicle(values, time_s)
    signal = NullForce(values.shape[1], 0.1, RF_TIME_CONSTANT_S).step(values, signals)
    seeds = signals.fresh.astype(np.uint64)
    swarm = Particles(Clusters.of(chain, "rf"), jumps, particles)
    return signal, *swarm.step(signals, signal, signal.continues, seeds, given)


def bhattacharyya(error, first, second):
    mixed = (first + second) / 2
    logs = [np.linalg.slogdet(matrix)[1] for matrix in (mixed, first, second)]
    return error @ np.linalg.solve(mixed, error) / 8 + (logs[0] - (logs[1] + logs[2]) / 2) / 2


def kalman_step(chain, cluster, state, covariance, signal, row):
    """One step in the paper's full matrices: the distance, the likelihood, and the posterior."""
    width, gap_s = len(chain["rf_noise"]), signal.gap_s[row].max()
    a = np.diag(np.repeat([1.0, 0.0], width))
    b = np.vstack([gap_s * np.eye(width), np.eye(width)])
    spread = chain["rf_rate_variance"][cluster]
    state = a @ state + b @ chain["rf_rate"][cluster]
    covariance = a @ covariance @ a.T + np.diag([*gap_s**2 * spread + PROCESS_NOISE, *spread])
    noise = np.diag([*chain["rf_noise"], *chain["rf_noise"] * signal.rate_gain[row] ** 2])
    error = np.append(signal.value[row], signal.rate[row]) - state
    astray = signal.value[row] - chain["rf_mean"][cluster]
    anchor = chain["rf_covariance"][cluster], noise[:width, :width]
    distance = bhattacharyya(error, covariance, noise) + bhattacharyya(astray, *anchor)
    density = stats.multivariate_normal.pdf
    likelihood = density(error, cov=covariance + noise) * density(astray, cov=sum(anchor))
    gain = covariance @ np.linalg.inv(covariance + noise)
    return distance, likelihood, state, state + gain @ error, covariance - gain @ covariance


def at_first_observation(chain, value):
    return np.append(value, 0 * value), np.diag(np.tile(chain["rf_noise"], 2))


def test_the_reference_distance_is_the_papers_integral():
    def overlap(x):
        return np.sqrt(stats.norm.pdf(x, 0, 2) * stats.norm.pdf(x, 3, 0.5))

    expected = -np.log(integrate.quad(overlap, -20, 20)[0])
    assert bhattacharyya(np.array([3.0]), 4 * np.eye(1), np.eye(1) / 4) == pytest.approx(expected)


@given(st.integers(0, 1000), st.integers(1, 6))
def test_with_one_cluster_the_filter_is_a_kalman_filter(seed, width):
    rng = np.random.default_rng(seed)
    chain, values = random_chain(1, width, rng), rng.normal(0, 3, (8, width))
    time_s = rng.uniform(0.05, 0.9, 8).cumsum()
    jumps = np.ones((DWELL_BINS, 1, 1))
    signal, abnormality, predicted, _ = filtered(chain, jumps, values, time_s, 10)
    belief = at_first_observation(chain, values[0])
    for row in range(1, 8):
        distance, _, prediction, *belief = kalman_step(chain, 0, *belief, signal, row)
        assert abnormality[row] == pytest.approx(distance, rel=1e-4)
        np.testing.assert_allclose(predicted[row], prediction[:width], atol=1e-4)


def test_particles_are_mixed_weighted_and_resampled_as_exact_calculation_says():
    rng = np.random.default_rng(1)
    chain, values = random_chain(3, 2, rng), rng.normal(size=(3, 2))
    given = np.tile(np.arange(3, dtype=np.uint8).repeat(1000), (3, 1))
    given[2] = 0
    signal, abnormality, predicted, _ = filtered(chain, np.eye(3), values, [0, 1, 2], 3000, given)
    start = at_first_observation(chain, values[0])
    distance, likelihood, _, state, covariance = map(
        np.array, zip(*(kalman_step(chain, m, *start, signal, 1) for m in range(3)), strict=True)
    )
    assert abnormality[1] == pytest.approx(-np.log(np.mean(np.exp(-2 * distance))) / 2, 1e-4)
    onward = [kalman_step(chain, 0, state[m], covariance[m], signal, 2)[2][:2] for m in range(3)]
    expected = np.average(onward, axis=0, weights=likelihood)
    assert np.abs(expected - np.mean(onward, axis=0)).max() > 0.05
    np.testing.assert_allclose(predicted[2], expected, atol=0.002)


@given(st.integers(0, 1000))
def test_a_missing_feature_is_marginalised(seed):
    rng = np.random.default_rng(seed)
    chain, values = random_chain(1, 5, rng), rng.normal(size=(12, 5))
    values[:, 1:][rng.random((12, 4)) < 0.4] = np.nan
    # Samples this far apart each start anew, which leaves the anchor alone.
    _, abnormality, *_ = filtered(chain, np.ones((DWELL_BINS, 1, 1)), values, np.arange(12) * 9, 4)
    for value, result in zip(values, abnormality, strict=True):
        kept = np.isfinite(value)
        covariance = chain["rf_covariance"][0][np.ix_(kept, kept)]
        error, noise = (value - chain["rf_mean"][0])[kept], np.diag(chain["rf_noise"][kept])
        assert result == pytest.approx(bhattacharyya(error, covariance, noise))


def test_clusters_are_drawn_from_the_interactive_matrix():
    chain = random_chain(4, 1, np.random.default_rng(0))
    interaction = np.array([[0.7, 0.0, 0.05, 0.25], [0.0, 0.5, 0.5, 0.0]])
    given = np.tile(np.arange(2, dtype=np.uint8), (200, 100))
    *_, drawn = filtered(chain, interaction, np.zeros((200, 1)), np.arange(200) / 10, 200, given)
    for source, row in enumerate(interaction):
        shares = np.bincount(drawn[given == source], minlength=4) / 20_000
        np.testing.assert_allclose(shares, row, atol=0.012)
        assert not shares[row == 0].any()


def test_clusters_jump_by_how_long_they_have_lasted():
    chain = random_chain(2, 1, np.random.default_rng(0))
    jumps = np.tile(np.eye(2), (DWELL_BINS, 1, 1))
    jumps[2] = 1 - np.eye(2)  # leave after four samples
    *_, drawn = filtered(chain, jumps, np.zeros((10, 1)), np.arange(10) / 10, 1)
    assert drawn[:, 0].tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 0, 0]


def test_transitions_are_counted_by_dwell_time_and_within_tracks():
    labels = np.tile([0, 0, 0, 0, 1, 2], 3000)
    matrices = transition_matrices(labels, continues=np.arange(len(labels)) % 6 > 0)
    np.testing.assert_allclose(matrices.sum(axis=2), 1)
    np.testing.assert_allclose(matrices[:3, 0, 1], [0, 0, 1], atol=0.01)
    np.testing.assert_allclose(matrices[0, 2], 1 / 3)  # a track's end leads nowhere


def test_the_null_force_filter_finds_a_steady_rate_and_restarts_after_a_gap():
    time_s = np.append(np.arange(100) / 10, 60)
    values = 3 * time_s[:, None]
    signal = NullForce(1, 0.1, RF_TIME_CONSTANT_S).step(values, one_vehicle(values, time_s))
    assert signal.level[1, 0] == pytest.approx(0.2 * 0.3, rel=0.01)
    assert signal.rate[99, 0] == pytest.approx(3)
    assert (signal.level[100, 0], signal.gap_s[100, 0]) == (180, 0)
    assert np.isnan(signal.rate[100, 0])


def test_the_gas_finds_separate_blobs_though_coordinates_are_missing():
    rng = np.random.default_rng(0)
    blob = np.repeat(np.arange(6), 200)
    points = rng.normal(0, 4, (6, 5))[blob] + rng.normal(0, 0.2, (1200, 5))
    points[np.arange(0, 1200, 3), rng.integers(5, size=400)] = np.nan
    labels = gas.cluster(points, 6, rng)
    assert len(set(labels)) == len(set(zip(blob, labels, strict=True))) == 6


def test_the_rule_for_each_pair_of_abnormalities():
    low, high, missing = 1, 9, np.nan
    cases = {
        (low, low): "none",
        (low, high): "spoofing",
        (high, high): "jamming",
        (high, low): "jamming",
        (high, missing): "jamming",
        (low, missing): "unknown",
        (missing, high): "unknown",
    }
    assert hypothesis(np.array([*cases]), np.array([5, 5])).tolist() == [*cases.values()]


@pytest.fixture(scope="module")
def model():
    honest = simulate(load_scenario("crossing").changed(duration_s=240))
    return train_model(honest.site, honest.claims, honest.rss, only=["gdbn"])


def test_arrays_that_disagree_are_refused_before_any_compiled_loop_reads_them(model):
    learned = model.parameters["gdbn"]
    with pytest.raises(InputError, match="lvs train"):
        CoupledFilter({**learned, "gps_rate": learned["gps_rate"][:3]}, 0)


@pytest.mark.parametrize(
    ("attacks", "called", "share"),
    [
        ([], "none", 0.9),
        ([{"kind": "constant_offset", "start_s": 10}], "spoofing", 0.7),
        ([{"kind": "jammer", "start_s": 10}], "jamming", 0.9),
    ],
)
def test_names_the_attack_on_a_simulated_crossing(model, attacks, called, share):
    recording = simulate(load_scenario("crossing").changed(seed=5, duration_s=30, attacks=attacks))
    windows = judge(recording, model)
    since_s = (windows["time_ns"] - windows["time_ns"].min()) / 1e9
    assert np.mean(windows["gdbn_attack"][since_s.between(10, 29.9)] == called) > share
