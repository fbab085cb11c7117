from dataclasses import replace

import pytest

from lvs_ros.simulation import load_scenario

ON_ROAD = {"kind": "constant_offset", "direction": "ahead"}
SLOW = {"site": {"window_s": 0.5}, "traffic": {"vehicles": 4}}


@pytest.fixture(scope="module")
def six(trained):
    rsus = load_scenario("crossing").site.model_dump()["rsus"]
    more = [
        {"id": "north", "east_m": 10, "north_m": 90},
        {"id": "west", "east_m": -90, "north_m": -9},
    ]
    return trained(site={"rsus": [*rsus, *more], "window_s": 0.5})


@pytest.fixture(scope="module")
def slow(trained):
    return trained(duration_s=1200, **SLOW)


def error_rates(site, *faults):
    """The shares of honest trips with an alarm, and of lying trips without one."""

    def alarmed(*attacks):
        table = site(*faults, *attacks, duration_s=240)
        whole = table[table.groupby("vehicle")["age_s"].transform("max") > 32]
        return whole.groupby("vehicle")["alarm"].any().mean()

    return 1 - alarmed(ON_ROAD), alarmed()


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ({"kind": "stuck_rsu"}, "rsu_stuck"),
        ({"kind": "gain_step", "gain_db": 20}, "rsu_inconsistent"),
        ({"kind": "gain_step", "gain_db": -20}, "rsu_inconsistent"),
    ],
)
def test_one_faulty_rsu_of_six_is_named_and_does_little_harm(six, fault, code):
    healthy = error_rates(six)
    assert not six.findings
    faulty = error_rates(six, fault | {"rsu": "northwest"})
    assert six.findings == {("northwest", code)}
    one_trip = 1 / 70
    assert all(bad <= 2 * max(good, one_trip) for bad, good in zip(faulty, healthy, strict=True)), (
        healthy,
        faulty,
    )


@pytest.mark.parametrize("trip_s", [30, None])
def test_a_faulty_rsu_is_found_with_one_vehicle_on_the_road(six, trip_s):
    fault = {"kind": "gain_step", "gain_db": 20, "rsu": "northwest"}
    table = six(fault, duration_s=300, traffic={"vehicles": 1, "trip_s": trip_s})
    assert six.findings == {("northwest", "rsu_inconsistent")}
    assert table["alarm"][table["s"] > 100].mean() < 0.02


def test_a_lone_liar_gets_no_rsu_set_aside(six):
    lie = {"kind": "constant_offset", "distance_m": 60}
    six(lie, duration_s=600, traffic={"vehicles": 1, "trip_s": None})
    assert {subject for subject, _ in six.findings} <= {"model"}


def test_a_gain_that_drifts_six_db_in_an_hour_is_followed(slow):
    table = slow({"kind": "gain_drift", "rsu": "southeast"}, duration_s=3600)
    assert table["alarm"][table["s"] > 1800].mean() <= 0.001
    assert slow.findings == {("southeast", "rsu_gain")}


@pytest.mark.parametrize("vehicles", [1, 4])
def test_a_liar_cannot_steer_the_gains(slow, vehicles):
    recording = slow.later(duration_s=1200, traffic={"vehicles": vehicles, "trip_s": None})
    rss = recording.rss.copy()
    rss["rss_dbm"][(rss["vehicle"] == "car1") & (rss["rsu"] == "southeast")] += 15
    slow.judge(replace(recording, rss=rss))
    assert "southeast" not in {subject for subject, _ in slow.findings}


def test_a_changed_site_asks_for_retraining(slow):
    slow(duration_s=600, radio={"place_seed": 1})
    assert ("model", "retrain") in slow.findings
