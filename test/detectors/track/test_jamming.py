from dataclasses import replace

import numpy as np
import pytest

JAMMER = {"kind": "jammer", "start_s": 20, "end_s": 40, "east_m": 30, "north_m": 30}


def without(recording, *fields):
    rss = recording.rss.copy()
    for field in fields:
        rss[field] = np.nan
    nothing = np.isnan(rss["rss_dbm"]) & np.isnan(rss["frames_lost"]) & (rss["vehicle"] != "")
    return replace(recording, rss=rss[~nothing])


@pytest.mark.parametrize("lacking", [(), ("noise_dbm",)])
def test_a_jammer_is_named_within_three_seconds_and_cleared_after(crossing, lacking):
    table = crossing.judge(without(crossing.later(JAMMER, duration_s=50), *lacking))
    during = table[table["s"].between(23, 39.9)]
    assert (during["attack"] == "jamming").all()
    assert during["jammed_rsus"].str.contains("northeast").all()
    assert not (table["attack"][~table["s"].between(20, 45)] == "jamming").any()


def test_training_says_when_no_rsu_reports_noise(crossing, trained):
    deaf_to_noise = trained(duration_s=40, radio={"noise_readings": "absent"})
    assert "No RSU reports noise" in " ".join(deaf_to_noise.model.notes)
    assert "noise" not in " ".join(crossing.model.notes)


def test_loss_is_inferred_where_other_rsus_still_hear(crossing):
    weak = JAMMER | {"east_m": 45, "north_m": 42, "power_dbm": 0}
    table = crossing.judge(without(crossing.later(weak, duration_s=40), "noise_dbm", "frames_lost"))
    assert table["jammed_rsus"][table["s"].between(23, 39)].mode()[0] == "northeast"


@pytest.mark.parametrize(
    ("from_s", "one_in", "jammed"), [(20, 5, True), (0, 5, False), (20, 10**6, False)]
)
def test_a_lone_vehicle_that_is_seldom_heard(crossing, from_s, one_in, jammed):
    """Jammed if it used to be heard always; not if its beacon is slow, or has stopped."""
    lone = crossing.later(duration_s=30, traffic={"vehicles": 1, "trip_s": None})
    lone = without(lone, "noise_dbm", "frames_lost")
    window = lone.rss["time_ns"] // 10**8 - lone.rss["time_ns"].min() // 10**8
    kept = (window < 10 * from_s) | (window % one_in == 0) | (lone.rss["vehicle"] == "")
    table = crossing.judge(replace(lone, rss=lone.rss[kept]))
    assert (table["attack"][table["s"] < (23 if jammed else 30)] == "jamming").any() == jammed


def test_jamming_never_clears_a_rejection(crossing):
    lie = {"kind": "constant_offset", "vehicles": ["car1"], "start_s": 5}
    jammer = JAMMER | {"start_s": 12, "power_dbm": 50}
    table = crossing(lie, jammer, duration_s=30, traffic={"trip_s": None})
    assert set(table.query("vehicle == 'car1' and 6 < s < 29")["verdict"]) == {"rejected"}


def test_a_dead_rsu_and_an_empty_road_are_not_jamming(crossing):
    recording = without(crossing.later({"kind": "dead_rsu", "start_s": 10}), "noise_dbm")
    gone_ns = recording.rss["time_ns"][0] + 40 * 10**9
    claims = recording.claims[recording.claims["time_ns"] < gone_ns]
    rss = recording.rss[(recording.rss["time_ns"] < gone_ns) | (recording.rss["vehicle"] == "")]
    table = crossing.judge(replace(recording, claims=claims, rss=rss))
    assert set(table["jammed_rsus"]) == {""}


@pytest.mark.parametrize("vehicles", [1, 5])
def test_driving_out_of_range_is_not_jamming(crossing, vehicles):
    away = {"roads": [[[-1500, 0], [1500, 0]]], "vehicles": vehicles, "trip_s": None}
    recording = crossing.later(traffic=away, duration_s=400, radio={"noise_readings": "absent"})
    assert np.nansum(recording.rss["frames_lost"]) > 0.2 * np.nansum(recording.rss["frames"])
    assert (crossing.judge(recording)["attack"] == "jamming").mean() < 0.001
