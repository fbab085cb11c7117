"""The simulator against the closed forms of its own model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial import KDTree

from lvs_ros.engine.windows import observe
from lvs_ros.errors import InputError
from lvs_ros.simulation import load_scenario, simulate
from lvs_ros.simulation.channel import fading_db, place_shadowing
from lvs_ros.simulation.roads import drive
from lvs_ros.simulation.scenario import Radio, Traffic
from lvs_ros.simulation.tracks import gauss_markov

CROSSING = load_scenario("crossing").changed(duration_s=60)
STILL_AIR = {"shadowing_db": 0, "fading": "none", "vehicle_bias_db": 0, "background_loss": 0}
PERFECT_GPS = {"error_m": 0, "white_m": 0, "white_mps": 0}
SITE = "site: {rsus: [{id: a, east_m: 0, north_m: 10}], window_s: 0.5}\n"


def seen_in(scenario):
    recording = simulate(scenario)
    return observe(recording.site, recording.claims, recording.rss)


def residuals_db(**changes):
    """Positions, and RSS less the path loss of the bundled radio."""
    seen = seen_in(CROSSING.changed(gps=PERFECT_GPS, **changes))
    place = np.column_stack([seen.position_m, np.zeros(len(seen))])[seen.claimed]
    range_m = np.linalg.norm(place[:, None] - CROSSING.site.rsu_positions_m(), axis=2)
    return place, seen.rss_dbm[seen.claimed] + 25 + 25 * np.log10(range_m)


def test_the_same_seed_gives_the_same_recording_and_another_does_not():
    first, again, other = (simulate(load_scenario("demo").changed(seed=s)) for s in (3, 3, 4))
    for table in ("claims", "rss", "truth"):
        assert pd.DataFrame(getattr(first, table)).equals(pd.DataFrame(getattr(again, table)))
    assert first.claims["latitude"][0] != other.claims["latitude"][0]


def test_rss_follows_the_path_loss_law():
    assert np.abs(residuals_db(radio=STILL_AIR)[1]).max() < 0.06


def test_the_variances_of_shadowing_fading_and_bias_add_up():
    _, residual = residuals_db(duration_s=300, radio={"decorrelation_m": 2})
    assert np.nanstd(residual) == pytest.approx(np.sqrt(6**2 + 3**2 + 2**2), rel=0.05)
    assert np.isnan(residual).mean() == pytest.approx(0.03, abs=0.004)


@pytest.mark.parametrize(
    ("place_seed", "share", "expected"), [(0, 0.75, 0.75), (0, 0, 0), (1, 1, 0)]
)
def test_repeatable_shadowing_belongs_to_the_place(place_seed, share, expected):
    radio = STILL_AIR | {
        "sensitivity_dbm": -150,
        "shadowing_db": 6,
        "repeatable_share": share,
        "decorrelation_m": 5,
    }
    here, first = residuals_db(seed=1, radio=radio)
    there, second = residuals_db(seed=2, radio=radio | {"place_seed": place_seed})
    apart_m, nearest = KDTree(here).query(there)
    same = apart_m < 0.1
    correlation = np.corrcoef(first[nearest[same]].ravel(), second[same].ravel())[0, 1]
    assert correlation == pytest.approx(expected, abs=0.12)


def test_place_shadowing_decorrelates_exponentially():
    points = np.random.default_rng(0).uniform(0, 5000, (3000, 2))
    fields = np.array(
        [
            [place_shadowing(np.add(points, [d, 0]), Radio(), f"rsu{n}") for d in (0, 20, 60)]
            for n in range(8)
        ]
    )
    covariance = (fields[:, :1] * fields).mean(axis=(0, 2))
    assert covariance == pytest.approx(np.exp([0, -1, -3]), abs=0.04)


@pytest.mark.parametrize(("kind", "k"), [("rayleigh", 0), ("rician", 10**0.6)])
def test_fading_has_the_rice_distribution(kind, k):
    amplitude = 10 ** (fading_db(Radio(fading=kind), (5000,), np.random.default_rng(0)) / 20)
    rice = stats.rice(np.sqrt(2 * k), scale=np.sqrt(0.5 / (k + 1)))
    assert stats.kstest(amplitude, rice.cdf).pvalue > 0.01


@given(st.lists(st.floats(0, 3) | st.just(np.inf), min_size=1, max_size=70))
def test_gauss_markov_equals_the_plain_recursion(steps):
    noise, expected = np.random.default_rng(0).standard_normal(len(steps)), []
    for step, innovation in zip(steps, noise, strict=True):
        kept = np.exp(-step) if expected else 0
        expected.append(kept * sum(expected[-1:]) + np.sqrt(1 - kept**2) * innovation)
    values = gauss_markov(np.array(steps), 1, np.random.default_rng(0))
    assert values[:, 0] == pytest.approx(expected, abs=1e-4)


def test_gps_error_has_its_stated_size():
    recording = simulate(
        CROSSING.changed(duration_s=30, traffic={"vehicles": 200}, site={"window_s": 1})
    )
    claimed, true = (
        recording.site.frame().to_local(rows["latitude"], rows["longitude"])
        for rows in (recording.claims, recording.truth)
    )
    assert (claimed - true).std() == pytest.approx(np.hypot(1.5, 0.3), rel=0.1)


def test_traffic_turns_and_stops_within_a_cars_limits():
    tracks = drive(Traffic(vehicles=60), 300, 0.1, np.random.default_rng(0))
    position, velocity = (a.reshape(60, 300, 2) for a in (tracks.position_m, tracks.velocity_mps))
    speed = np.linalg.norm(velocity, axis=2)
    mean_velocity = (velocity[:, 1:] + velocity[:, :-1]) / 2
    assert np.abs(np.diff(position, axis=1) / 0.1 - mean_velocity).max() < 0.4
    assert np.linalg.norm(np.diff(velocity, axis=1), axis=2).max() / 0.1 < 5
    assert speed.max() <= 14
    assert 0.1 < (speed.min(axis=1) == 0).mean() < 0.7
    assert np.abs(position).min(axis=2).max() < 6
    assert ((np.abs(position).max(axis=1) > 20).all(axis=1)).mean() > 0.3


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.integers(-40, 40), st.integers(-40, 40)), min_size=2, max_size=6, unique=True
    )
)
def test_any_road_gives_finite_tracks_near_it(points):
    tracks = drive(Traffic(roads=[points], vehicles=2), 20, 1.0, np.random.default_rng(0))
    assert np.isfinite(tracks.velocity_mps).all()
    assert np.abs(tracks.position_m).max() < 42


def test_trips_are_whole_and_have_their_own_ids():
    claims = pd.Series(simulate(CROSSING.changed(duration_s=90)).claims["vehicle"]).value_counts()
    assert set(claims) == {300}
    assert len(claims) == 21


def test_rsus_report_in_every_window_also_when_they_hear_nothing():
    seen = seen_in(CROSSING.changed(duration_s=5, radio={"sensitivity_dbm": -5}))
    assert seen.rsu_alive[:50].all()
    assert not seen.heard.any()
    assert np.isnan(seen.frames_lost).all()


def test_frames_heard_and_lost_add_up_to_those_sent():
    rss = simulate(CROSSING.changed(site={"window_s": 1}, radio={"sensitivity_dbm": -70})).rss
    rss = rss[rss["vehicle"] != ""]
    assert set(rss["frames"] + rss["frames_lost"]) == {10}
    assert np.array_equal(np.isnan(rss["rss_dbm"]), rss["frames"] == 0)
    assert np.nanmin(rss["rss_dbm"]) >= -70


@pytest.mark.parametrize(("readings", "values"), [("fixed", 1), ("absent", 0)])
def test_noise_readings_can_be_fixed_or_absent_also_under_a_jammer(readings, values):
    rss = simulate(load_scenario("demo").changed(radio={"noise_readings": readings})).rss
    assert pd.Series(rss["noise_dbm"]).nunique() == values


def test_the_honest_version_is_long_enough_to_train_on():
    honest = load_scenario("demo").honest()
    assert honest.attacks == ()
    assert honest.seed != load_scenario("demo").seed
    assert honest.duration_s * honest.traffic.vehicles >= 7200
    assert honest.radio == CROSSING.radio
    assert honest.site == CROSSING.site


def with_tracks(folder, table):
    (folder / "tracks.csv").write_text(table)
    (folder / "scenario.yaml").write_text(SITE + "traffic: {tracks: tracks.csv}")
    return load_scenario(folder / "scenario.yaml").changed(gps=PERFECT_GPS)


def test_tracks_are_resampled_and_their_scenarios_take_turns(tmp_path):
    table = "Scenario;Vehicle;Time;x_m;y_m\nb;1;0;5;5\na;1;2;20,0;0\na;1;0;0;0\n"
    seen = seen_in(with_tracks(tmp_path, table))
    assert list(seen.vehicle[seen.claimed]) == ["a/1"] * 5 + ["b/1"]
    assert seen.position_m[seen.claimed, 0] == pytest.approx([0, 5, 10, 15, 20, 5], abs=0.01)
    assert seen.velocity_mps[0] == pytest.approx([10, 0], abs=0.01)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("time,vehicle,x,y\n0,a,1,1\n", "x_m and y_m"),
        ("time,vehicle,x_m,y_m\n0,a,1,1\n0,a,2,2\n", "two places"),
        ("time,vehicle,x_m,y_m\n", "needs rows"),
        ("time,vehicle,x_m,y_m\n0,a,1,1\n1700000000,a,2,2\n", "vehicle-windows"),
        ("time,vehicle,x_m,y_m\n0,a,1,1\n1700000000,b,2,2\n", "limit"),
    ],
)
def test_a_bad_track_file_is_refused_with_its_cause(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        simulate(with_tracks(tmp_path, table))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("radio: {shadowing: 4}", "shadowing_db"),
        ("attacks: [{kind: teleport}]", "constant_offset"),
        ("attacks: [{kind: drift, start_s: 9, end_s: 3}]", "later than"),
        ("attacks: [{kind: drift, vehicles: [bus]}]", "'bus'"),
        ("attacks: [{kind: dead_rsu, rsu: b}]", "'b'"),
        ("attacks: [{kind: jammer, start_s: 999}]", "within the recording"),
        ("duration_s: 99999999", "limit"),
        ("traffic: {roads: [[[0, 0], [0, 0]]]}", "two different points"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(SITE + text)
    with pytest.raises(InputError, match=message):
        simulate(load_scenario(tmp_path / "s.yaml"))


def test_an_unknown_name_lists_the_bundled_scenarios():
    with pytest.raises(InputError, match="crossing, demo"):
        load_scenario("roundabout")
