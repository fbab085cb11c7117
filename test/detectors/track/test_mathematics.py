"""The map and the thresholds, against independent calculations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from lvs_ros.detectors.track import path_loss
from lvs_ros.detectors.track.radio_map import Survey
from lvs_ros.detectors.track.thresholds import RATES, threshold_at, threshold_table

RSU = np.array([0.0, 0.0, 0.0])


def test_path_loss_recovers_the_curve_and_the_floor():
    rng = np.random.default_rng(0)
    position = rng.uniform(-1500, 1500, (2000, 2))
    signal = 5 - 33 * np.log10(np.hypot(*position.T))
    true = 10 * np.log10(10 ** (signal / 10) + 10 ** (-95 / 10))
    fit = path_loss.fit_path_loss(position, true + rng.normal(0, 1, 2000), np.ones(2000), RSU)
    assert fit[path_loss.FLOOR_DBM] == pytest.approx(-95, abs=1)
    assert np.median(np.abs(path_loss.path_loss_dbm(fit[None], position)[:, 0] - true)) < 0.3


def test_the_map_is_the_gaussian_process_posterior_and_knows_where_it_is_ignorant():
    rng = np.random.default_rng(1)
    position = np.unique(rng.integers(0, 100, (150, 2)), axis=0).astype(float)
    field = rng.multivariate_normal(
        np.zeros(len(position)), 25 * np.exp(-cdist(position, position) / 30)
    )
    rss = (-30 - 25 * np.log10(np.hypot(*position.T) + 5) + field)[:, None]
    survey = Survey(position, rss, np.arange(len(position)), RSU[None], margin_m=100)
    radio, kernel = survey.radio_map(np.ones(len(position), bool)), survey.kernel

    places = rng.integers(0, 100, (50, 2)).astype(float)
    system = kernel.covariance(cdist(position, position)) + kernel.white_db2 * np.eye(len(position))
    residual = rss - path_loss.path_loss_dbm(radio.path_loss, position)
    exact = kernel.covariance(cdist(places, position)) @ np.linalg.solve(system, residual)
    exact += path_loss.path_loss_dbm(radio.path_loss, places + 0.5)
    np.testing.assert_allclose(radio.mean_dbm[radio.cells(places)], exact, atol=0.1)
    near, far = radio.ignorance[radio.cells(np.array([position[70], [-99, -99]]))]
    assert near < 0.2 and far > 0.8


@pytest.mark.parametrize("rate", [0.05, 0.01, 1e-4])
@pytest.mark.parametrize("law", [stats.expon(scale=2), stats.norm()])
def test_a_threshold_keeps_its_rate_on_dependent_values(law, rate):
    rng = np.random.default_rng(2)
    tables = (
        threshold_table(law.rvs(size=600, random_state=rng).repeat(10), 0, 1, rng)
        for _ in range(20)
    )
    true_rates = [law.sf(threshold_at(table, rate)) for table in tables]
    assert np.median(true_rates) <= rate
    assert rate < 0.01 or np.median(true_rates) > rate / 3


@given(st.lists(st.floats(-50, 50), max_size=200))
def test_a_lower_rate_never_lowers_the_threshold(values):
    table = threshold_table(np.array(values), 4.0, 1.0, np.random.default_rng(0))
    assert len(table) == len(RATES) and table.min() >= 4
    assert np.all(np.diff(table) <= 1e-9)
