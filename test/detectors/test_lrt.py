from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from lvs_ros.api import read_recording
from lvs_ros.detectors import lrt
from lvs_ros.detectors.lrt import PathLoss, candidates_around, live_score, printed_score
from lvs_ros.engine.training import train_model
from lvs_ros.errors import InputError
from lvs_ros.evaluation.on_road import benchmark_error, on_road_benchmark
from lvs_ros.simulation import load_scenario, simulate

RSU_M = np.array([[0.0, 0, 4], [150, 10, 4], [60, 140, 0]])
CHANNEL = PathLoss(
    RSU_M,
    np.array([-25.0, -30, -20]),
    np.array([2.5, 2, 3]),
    np.array([4.0, 5, 6]),
    np.zeros(3, bool),
)


def heard_at(position_m, rng, channel=CHANNEL):
    return rng.normal(channel.mean_dbm(position_m), channel.sigma_db)


def test_mean_rss_is_log_distance_path_loss():
    # 3 m along the ground and 4 m below the first antenna.
    assert CHANNEL.mean_dbm(np.array([[3.0, 0]]))[0, 0] == pytest.approx(-25 - 25 * np.log10(5))


def test_fit_recovers_each_rsus_channel_from_the_readings_it_has():
    rng = np.random.default_rng(0)
    position = rng.uniform(0, 150, (20_000, 2))
    rss = np.where(rng.random((20_000, 3)) < 0.2, np.nan, heard_at(position, rng))
    fit = PathLoss.fit(RSU_M, position, rss)
    np.testing.assert_allclose(fit.exponent, CHANNEL.exponent, atol=0.06)
    np.testing.assert_allclose(fit.intercept_dbm, CHANNEL.intercept_dbm, atol=1.2)
    np.testing.assert_allclose(fit.sigma_db, CHANNEL.sigma_db, rtol=0.02)


@pytest.mark.parametrize("threshold", [-1.0, 0.0, 1.5])
def test_printed_form_has_the_closed_form_error_rates(threshold):
    """ln Λ is normal with variance d² and mean ∓d²/2, where d is the Mahalanobis distance."""
    rng = np.random.default_rng(1)
    claim, true = np.tile([[60.0, 50]], (100_000, 1)), np.tile([[95.0, 75]], (100_000, 1))
    d = np.linalg.norm((CHANNEL.mean_dbm(claim) - CHANNEL.mean_dbm(true))[0] / CHANNEL.sigma_db)
    honest, lying = (printed_score(CHANNEL, heard_at(p, rng), claim, true) for p in (claim, true))
    false_alarms, detection = stats.norm.sf((threshold + np.array([1, -1]) * d**2 / 2) / d)
    assert np.mean(honest >= threshold) == pytest.approx(false_alarms, abs=0.005)
    assert np.mean(lying >= threshold) == pytest.approx(detection, abs=0.005)


@given(st.integers(0, 1000), st.floats(1, 90))
def test_live_form_is_the_printed_form_averaged_over_far_candidates(seed, r_m):
    rng = np.random.default_rng(seed)
    claim, candidates = rng.uniform(0, 150, (1, 2)), rng.uniform(-100, 250, (40, 2))
    rss = heard_at(rng.uniform(0, 150, (1, 2)), rng)
    rss[0, rng.permutation(3)[: seed % 3]] = np.nan
    far = candidates[cdist(candidates, claim)[:, 0] >= r_m]
    expected = logsumexp(printed_score(CHANNEL, rss, claim, far)) - np.log(len(far))
    assert live_score(CHANNEL, rss, claim, candidates, r_m)[0] == pytest.approx(expected, abs=1e-4)


def test_readings_that_say_nothing_about_distance_give_no_score():
    flat = replace(CHANNEL, exponent=np.array([0.0, 2, 3]))
    rss, claim = np.array([[-60, np.nan, np.nan]]), np.array([[10.0, 10]])
    assert np.isnan(live_score(flat, rss, claim, np.array([[100.0, 100]]), 50))
    assert np.isnan(printed_score(flat, rss, claim, claim + 90))


@given(st.floats(1, 1e5), st.floats(0, 1e6))
def test_every_place_on_the_route_has_candidates_a_lie_away(r_m, extent_m):
    route = np.random.default_rng(0).uniform(0, extent_m, (300, 2))
    candidates = candidates_around(route, r_m)
    assert len(candidates) <= lrt.MAX_CANDIDATES
    assert (cdist(route, candidates) >= r_m).any(axis=1).all()


@pytest.fixture(scope="module")
def honest():
    return simulate(load_scenario("crossing").changed(duration_s=200, site={"window_s": 1}))


def trained_with(recording, rsus, change):
    rss = recording.rss.copy()
    faulty = np.isin(rss["rsu"], rsus) & np.isfinite(rss["rss_dbm"])
    rss["rss_dbm"][faulty] = change(rss["rss_dbm"][faulty])
    return train_model(recording.site, recording.claims, rss, only=["lrt"])


def test_an_rsu_whose_rss_rises_with_distance_is_refused_by_name(honest):
    model = trained_with(honest, ["northwest"], lambda rss: -140 - rss)
    fit = PathLoss.of(model.parameters["lrt"])
    assert np.isnan(fit.exponent).tolist() == fit.refused.tolist() == [False, True, False, False]
    assert any("'northwest'" in note and "rises with distance" in note for note in model.notes)


def test_training_fails_if_every_rsu_is_refused(honest):
    with pytest.raises(InputError, match=r"'southeast'.*rises with distance"):
        trained_with(honest, honest.site.rsu_ids, lambda rss: -140 - rss)


def test_an_uninformative_rsu_is_not_refused(honest):
    for seed in range(4):
        model = trained_with(honest, ["northwest"], np.random.default_rng(seed).permutation)
        fit = PathLoss.of(model.parameters["lrt"])
        assert not fit.refused.any()
        assert 0 <= fit.exponent[1] < 0.3


def test_error_against_the_on_road_liar_on_real_measurements(real_data):
    windows = on_road_benchmark(read_recording(real_data / "powder"), 400, only=["lrt"])
    assert benchmark_error(windows, "lrt_score") <= 0.09
