from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lvs_ros import api
from lvs_ros.detectors.track.motion import MAX_THRESHOLD, MotionCheck
from lvs_ros.engine.traffic import CLAIM, RSS, make_rows
from lvs_ros.engine.windows import observe
from lvs_ros.evaluation.on_road import benchmark_error, on_road_benchmark

LATE = {"per_vehicle": True, "start_s": 10}
FROM_THE_START = {"kind": "constant_offset", "direction": "ahead"}


def whole_trips(table):
    return table[table.groupby("vehicle")["age_s"].transform("max") > 32]


def share_alarmed(table):
    return whole_trips(table).groupby("vehicle")["alarm"].any().mean()


@pytest.mark.parametrize("power_db", [0, -15, 15])
def test_honest_vehicles_are_verified_at_any_power(crossing, power_db):
    table = crossing({"kind": "power_change", "power_db": power_db})
    assert table["alarm"].mean() < 0.003
    assert (table["verdict"][table["age_s"].between(5, 25)] == "verified").mean() > 0.7


@pytest.mark.parametrize(
    ("attack", "at_least"),
    [
        ({"kind": "constant_offset", "distance_m": 10, **LATE}, 0.99),
        (FROM_THE_START, 0.9),
        (FROM_THE_START | {"power_db": 12}, 0.9),
        (FROM_THE_START | {"power_db": -12}, 0.9),
        ({"kind": "constant_offset", "distance_m": 20_000}, 0.99),
        ({"kind": "replay", **LATE}, 0.9),
        ({"kind": "drift", **LATE}, 0.8),
    ],
)
def test_liars_are_rejected(crossing, attack, at_least):
    assert share_alarmed(crossing(attack, duration_s=180)) >= at_least


def test_a_liar_stays_rejected_and_is_released_when_it_stops(crossing):
    table = whole_trips(crossing({"kind": "constant_offset", "end_s": 20, **LATE}))
    assert (table["verdict"][table["age_s"].between(10.1, 19.8)] == "rejected").mean() > 0.95
    assert table["alarm"][table["age_s"] > 23].mean() < 0.02
    assert (table["verdict"][table["age_s"].between(26, 29)] == "verified").mean() > 0.6


def test_a_jump_within_gps_error_is_soon_forgiven(crossing):
    table = whole_trips(crossing({"kind": "constant_offset", "distance_m": 3.5, **LATE}))
    assert table["alarm"][table["age_s"].between(10.2, 11.5)].mean() > 0.8
    assert table["alarm"][table["age_s"].between(12.5, 16)].mean() < 0.25


def test_a_stale_fix_is_false_until_it_jumps_back_to_the_truth(crossing):
    table = whole_trips(
        crossing({"kind": "frozen", "per_vehicle": True, "start_s": 5, "end_s": 17})
    )
    assert table["alarm"][table["age_s"].between(15, 17)].mean() > 0.6
    assert table["alarm"][table["age_s"] > 26].mean() < 0.1


@pytest.mark.parametrize("silent", [False, True])
def test_a_gps_outage_is_not_an_attack(crossing, silent):
    table = crossing({"kind": "gps_outage", "silent": silent, "end_s": 20, **LATE})
    assert table["alarm"].mean() < 0.003


def test_a_road_that_training_never_saw_is_not_an_attack(trained):
    one_road = trained(traffic={"roads": [[[-100, 0], [100, 0]]]})
    assert one_road(traffic={"roads": [[[0, -100], [0, 100]]]})["alarm"].mean() < 0.02


@pytest.mark.parametrize("lane_offset_m", [8, 18])
def test_driving_beside_the_training_route_is_not_an_attack(crossing, lane_offset_m):
    table = crossing(traffic={"lane_offset_m": lane_offset_m}, duration_s=240)
    assert share_alarmed(table) < 0.1


def test_a_receiver_that_states_its_poor_accuracy_is_no_liar(crossing):
    assert share_alarmed(crossing(gps={"error_m": 5}, duration_s=240)) < 0.25


def test_stating_a_poor_accuracy_does_not_cover_a_lie_of_r(crossing):
    lying = crossing.later(FROM_THE_START, duration_s=180)
    lying.claims["accuracy_m"] = 45
    table = crossing.judge(lying)
    assert share_alarmed(table) > 0.9
    assert (table["verdict"] == "verified").mean() < 0.01


def test_an_offset_that_leads_off_the_map_is_rejected(crossing):
    table = crossing({"kind": "constant_offset", "distance_m": 100}, duration_s=240)
    assert share_alarmed(table) > 0.85


def test_mirror_images_are_unknown_and_reported(trained):
    site = {"rsus": [{"id": f"r{e}", "east_m": e, "north_m": 0} for e in (-80, -30, 30, 80)]}
    roads = [[[-100, north], [100, north]] for north in (-40, 40)]
    line = trained(site=site, traffic={"roads": roads}, radio={"repeatable_share": 0})
    assert all(words in " ".join(line.model.notes) for words in ("Blind on", "in a line"))
    table = line()
    assert (table["verdict"] == "verified").mean() < 0.05
    assert table["reason"].mode()[0] == "blind_spot"


def test_missing_evidence_is_unknown(crossing):
    honest = crossing.later(duration_s=20)
    claims, rss = honest.claims.copy(), honest.rss
    claims["accuracy_m"][claims["vehicle"] == "car1"] = 1000
    claims["latitude"][claims["vehicle"] == "car2"] = np.nan
    few = (rss["vehicle"] == "car4") & np.isin(rss["rsu"], ["northeast", "southwest"])
    rss = rss[(rss["vehicle"] != "car3") & ~few]
    table = crossing.judge(replace(honest, claims=claims, rss=rss))
    table = table[table["vehicle"].isin(["car1", "car2", "car3", "car4"])]
    assert set(table["verdict"]) == set(table["attack"]) == {"unknown"}
    reasons = table.groupby("vehicle")["reason"].agg(lambda r: r.mode()[0]).tolist()
    assert reasons == ["poor_accuracy", "no_fix", "not_heard", "too_few_rsus"]


def test_the_estimate_finds_a_liar_where_it_really_is(crossing):
    lying = crossing.later({"kind": "constant_offset", "distance_m": 80})
    truth = pd.DataFrame(lying.truth).assign(time_ns=lambda t: t["time_ns"] // 10**8 * 10**8)
    table = crossing.judge(lying).merge(truth, on=["time_ns", "vehicle"]).query("age_s > 3")
    frame = lying.site.frame()
    miss_m = np.linalg.norm(
        frame.to_local(table["estimated_latitude"], table["estimated_longitude"])
        - frame.to_local(table["latitude"], table["longitude"]),
        axis=1,
    )
    assert np.nanmedian(miss_m) < 20
    assert 0.88 < np.mean(miss_m < np.sqrt(5.99) * table["estimated_sigma_m"]) < 0.995


def test_live_windows_give_the_verdicts_of_one_batch(crossing):
    lie = {"kind": "constant_offset", "vehicles": ["car2"], "start_s": 8}
    recording = crossing.later(lie, {"kind": "jammer", "start_s": 14, "end_s": 17}, duration_s=25)
    engine, start_ns = api.Engine(recording.site, crossing.model), recording.rss["time_ns"][0]
    (whole,) = recording.stream()
    ticks = (
        replace(whole, claims=whole.claims[:0], rss=whole.rss[:0], now_ns=start_ns + n * 10**8)
        for n in range(260)
    )
    live = api.Verdicts.join(list(engine.run([replace(whole, now_ns=0), *ticks])))
    batch = api.verify(recording, crossing.model)
    pd.testing.assert_frame_equal(
        pd.DataFrame(live.columns), pd.DataFrame(batch.columns), check_exact=True
    )


def test_powder_error_is_a_fraction_of_the_papers(real_data):
    powder = api.read_recording(real_data / "powder")
    windows = on_road_benchmark(powder, 200, ["track", "lrt"], rotations=[0, 3])
    assert benchmark_error(windows) < benchmark_error(windows, "lrt_score") / 2.5


@pytest.mark.parametrize("trace", [1, 3, 5, 7])
def test_on_real_phone_gps_only_the_leaps_after_stale_fixes_are_jumps(real_data, trace):
    drive = pd.read_csv(real_data / "phone_drives" / f"trace{trace}.csv.gz").drop_duplicates("Time")
    place = {"latitude": drive["GPS_lat"], "longitude": drive["GPS_long"]}
    site = api.Site(rsus=[{"id": "a", **{key: column.iloc[0] for key, column in place.items()}}])
    claims = make_rows(CLAIM, drive["Time"] * 10**6, vehicle="phone", **place)
    seen = observe(site, claims, np.empty(0, RSS))
    held = MotionCheck(MAX_THRESHOLD).step(seen).held
    step_m = np.linalg.norm(np.diff(seen.claim_position_m, axis=0), axis=1)
    leaps = seen.claim_row[1:][step_m > 30]  # in about a fifth of a second
    assert all(np.any((leaps <= row) & (leaps > row - 4)) for row in np.flatnonzero(held))
    assert held.any() == (len(leaps) > 0)
