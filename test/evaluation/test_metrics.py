"""Metrics against scikit-learn, scipy and closed forms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_curve

from lvs_ros.evaluation import metrics, summary
from lvs_ros.evaluation.episodes import number_episodes, tabulate
from lvs_ros.simulation import load_scenario

SITE = load_scenario("demo").site
SAMPLES = st.lists(st.tuples(st.integers(-3, 3), st.booleans()), max_size=30)


@given(SAMPLES)
def test_roc_and_total_error_equal_scikit_learns_also_with_ties(samples):
    score, liar = np.transpose([*samples, (0, 0), (1, 1)])
    false_alarm, detection, _ = roc_curve(liar, score, drop_intermediate=False)
    assert np.allclose(metrics.roc(score, liar), (false_alarm, detection))
    assert metrics.total_error(score, liar) == pytest.approx(
        np.min(false_alarm + 1 - detection) / 2
    )


def test_total_error_of_two_normals_is_the_closed_form():
    liar = np.arange(4000) % 2
    score = np.random.default_rng(0).normal(2.0 * liar)
    estimate = metrics.total_error_interval(score, liar)
    assert estimate.low < stats.norm.cdf(-1) < estimate.high < estimate.low + 0.03


def test_the_interval_of_total_error_holds_its_figure_and_mostly_the_truth():
    rng, liar = np.random.default_rng(1), np.arange(300) % 2
    found = [metrics.total_error_interval(rng.normal(2.0 * liar), liar) for _ in range(60)]
    assert all(e.low <= e.value <= e.high for e in found)
    assert np.mean([e.low <= stats.norm.cdf(-1) <= e.high for e in found]) >= 0.85
    assert metrics.total_error_interval([0, 0, 1, 1], [0, 0, 1, 1]).high > 0.5


def test_a_missing_score_is_wrong_for_liar_and_honest_alike():
    assert metrics.total_error([0, np.nan, 1, np.nan], [0, 0, 1, 1]) == 0.5
    assert metrics.total_error([np.nan, np.nan], [0, 1]) == 1


def test_each_fold_has_its_own_threshold():
    score, liar = [0, 1, 10, 11], [0, 1, 0, 1]
    assert metrics.total_error_interval(score, liar, fold=[0, 0, 1, 1]).value == 0
    assert metrics.total_error(score, liar) == 0.25


def test_copies_of_a_sample_do_not_narrow_its_interval():
    liar = np.arange(100) % 2
    score = np.random.default_rng(0).normal(liar)
    copies = metrics.total_error_interval(
        *(np.repeat(a, 20) for a in (score, liar, np.arange(100)))
    )
    assert copies[:3] == pytest.approx(metrics.total_error_interval(score, liar)[:3])


@given(st.lists(st.booleans(), min_size=1))
def test_proportions_have_the_exact_binomial_interval(happened):
    exact = stats.binomtest(sum(happened), len(happened)).proportion_ci()
    assert metrics.proportion(happened)[1:3] == pytest.approx(exact, abs=1e-9)


def test_intervals_of_ratios_and_medians_cover_the_truth():
    rng = np.random.default_rng(0)
    draws = [rng.binomial(30, rng.beta(1, 4, 80)) for _ in range(200)]
    ratios = [metrics.ratio(alarms, np.full(80, 30)) for alarms in draws]
    medians = [metrics.median(rng.exponential(size=25)) for _ in range(200)]
    assert 0.9 <= np.mean([e.low <= 0.2 <= e.high for e in ratios]) < 0.99
    assert 0.92 <= np.mean([e.low <= np.log(2) <= e.high for e in medians]) < 0.995


def test_seeing_nothing_does_not_prove_a_rate_of_zero():
    assert metrics.ratio(np.zeros(10), np.full(10, 300), share=True).high == pytest.approx(
        0.3085, abs=1e-4
    )
    assert metrics.ratio([0, 0], [1, 1]).high == pytest.approx(stats.chi2.ppf(0.975, 2) / 2 / 2)


def figures(**vehicles):
    """Each vehicle is its truths and verdicts, a letter a second; "-" has no claim."""
    truths = {"n": "none", "s": "spoofing", "j": "jamming"}
    said = {
        "v": ("verified", "none"),
        "r": ("rejected", "spoofing"),
        "u": ("unknown", "unknown"),
        "-": ("unknown", "unknown"),
        "j": ("unknown", "jamming"),
    }
    rows = [
        (second * 10**9, vehicle, truths[truth], *said[verdict], verdict not in "-j")
        for vehicle, letters in vehicles.items()
        for second, (truth, verdict) in enumerate(zip(*letters, strict=True))
    ]
    windows = pd.DataFrame(
        rows, columns=["time_ns", "vehicle", "truth", "verdict", "attack", "claimed"]
    )
    here = SITE.origin
    windows = windows.assign(
        score=0.0,
        true_latitude=here.latitude,
        true_longitude=here.longitude,
        estimated_longitude=here.longitude,
        estimated_latitude=here.latitude + windows["time_ns"] / 1e9 / 111_190,  # 1 m north a second
        estimated_var_east_m2=100.0,
        estimated_var_north_m2=1.0,
        estimated_cov_east_north_m2=0.0,
    )
    episodes = tabulate(number_episodes(windows, 1, np.inf), SITE, 1).assign(case="c", distance_m=1)
    table = summary.summarise(episodes, pd.DataFrame(columns=summary.KEYS), 0)
    return dict(zip(table["metric"], table["value"], strict=True)), summary.confusion(episodes)


def test_operating_figures_of_a_case_worked_by_hand():
    found, confusion = figures(
        honest=("nnnnnn", "vrrvr-"),
        quiet=("nnnnnn", "vvvvvv"),
        caught=("ssssss", "uvrrrr"),
        missed=("ssssss", "uuuuuv"),
    )
    assert found == pytest.approx(
        {
            "detection_rate": 1 / 2,
            "time_to_detect_s": 2,
            "liars_ending_verified": 1 / 2,
            "honest_ending_verified": 1 / 2,
            "total_error": 1 / 2,
            "false_alarm_windows": 3 / 11,
            "false_alarm_episodes": 1 / 2,
            "false_alarms_per_vehicle_hour": 2 / 12 * 3600,
            "unknown_share": 6 / 23,
            "ellipse_coverage": 3 / 6,
            "position_error_m": 2.5,
        },
        rel=1e-3,
    )
    assert confusion.set_index("truth").filter(like="said").T.to_dict("list") == {
        "none": [8, 3, 0, 1],
        "spoofing": [2, 4, 0, 6],
    }


def test_unknown_is_never_correct():
    found, _ = figures(honest=("nn", "uu"), liar=("ss", "uu"))
    assert (found["total_error"], found["detection_rate"], found["honest_ending_verified"]) == (
        1,
        0,
        0,
    )


def test_only_the_right_kind_of_alarm_is_a_detection():
    assert figures(a=("njj", "vrr"), b=("nss", "vjj"))[0]["detection_rate"] == 0
    mixed, _ = figures(a=("njj", "vrr"), b=("nss", "vvr"))
    assert (mixed["spoofing_detection_rate"], mixed["jamming_detection_rate"]) == (1, 0)
    assert figures(a=("njj", "v-j"))[0]["time_to_detect_s"] == 1


def test_an_alarm_that_outlasts_its_attack_is_a_late_release_and_a_new_one_is_false():
    found, _ = figures(a=("ssnnnnnn", "rrrrvvrv"))
    assert (found["time_to_release_s"], found["false_alarm_windows"]) == (2, 1 / 4)
    assert figures(a=("ssnn", "rrrr"))[0]["time_to_release_s"] == np.inf
