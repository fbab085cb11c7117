"""Blocks, episodes and the on-road liar."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lvs_ros.evaluation.on_road import on_road_trials
from lvs_ros.evaluation.plan import Plan
from lvs_ros.evaluation.splits import cut_episodes, honest_part, split
from lvs_ros.recordings.files import read_recording
from lvs_ros.simulation import inject, load_scenario, simulate


def traffic(window_s=1.0, duration_s=960, vehicles=1, trip_s=None):
    changes = {"site": {"window_s": window_s}, "traffic": {"vehicles": vehicles, "trip_s": trip_s}}
    return simulate(load_scenario("crossing").changed(duration_s=duration_s, **changes))


def local(recording, rows):
    return recording.site.frame().to_local(rows["latitude"], rows["longitude"])


def test_each_rotation_holds_out_every_fourth_block_of_sixty():
    whole = traffic()
    start_ns = whole.claims["time_ns"][0]
    for rotation in range(4):
        training, held_out = split(whole, rotation)
        for table in ("claims", "rss", "truth"):
            kept, held = getattr(training, table), getattr(held_out, table)
            assert set((held["time_ns"] - start_ns) // (60 * 10**9) % 4) == {rotation}
            assert len(held) + len(kept) == len(getattr(whole, table))
            assert not np.isin(kept["time_ns"], held["time_ns"]).any()


def test_episodes_stay_within_a_block_and_a_vehicle():
    episodes = cut_episodes(split(traffic(vehicles=2), 0)[1])
    assert len(episodes) == 2 * 4 * 7
    claims = pd.DataFrame(episodes.recording.claims).groupby(episodes.of_claim)
    assert set(claims["vehicle"].nunique().drop(-1)) == {1}
    assert set(claims["time_ns"].agg(np.ptp).drop(-1)) == {7 * 10**9}


def test_liars_keep_their_own_rss_and_claim_another_episodes_track():
    held_out = split(traffic(vehicles=2), 1)[1]
    episodes = cut_episodes(held_out)
    trials = on_road_trials(episodes, 50, np.random.default_rng(0))
    readings = {}
    for trial in trials:
        for vehicle in set(trial.claims["vehicle"]):
            claims, rss, truth = (
                t[t["vehicle"] == vehicle] for t in (trial.claims, trial.rss, trial.truth)
            )
            readings[vehicle] = pd.DataFrame(rss).drop(columns="vehicle")
            own = episodes.position_m[int(vehicle.removeprefix("liar").removeprefix("honest"))]
            apart_m = np.linalg.norm(local(trial, claims) - own, axis=1)
            if vehicle.startswith("liar"):
                assert apart_m.min() >= 50 and apart_m.mean() <= 100
                assert (
                    np.abs(episodes.position_m - local(trial, claims)).max(axis=(1, 2)).min() < 1e-6
                )
            else:
                assert apart_m.max() < 1e-6
            assert set(truth["attack"]) == {"spoofing" if vehicle.startswith("liar") else "none"}
        # No reading is heard twice in one run, and every report keeps its time.
        assert np.array_equal(trial.rss["time_ns"], held_out.rss["time_ns"])
    liars = [vehicle for vehicle in readings if vehicle.startswith("liar")]
    assert 2 * len(liars) == len(readings) > 80
    assert all(readings[liar].equals(readings[liar.replace("liar", "honest")]) for liar in liars)


def test_a_distance_that_the_site_cannot_hold_gives_no_trial():
    assert on_road_trials(cut_episodes(traffic()), 900, np.random.default_rng(0)) == []


def test_the_honest_part_holds_no_attacked_window():
    lie = {"kind": "drift", "vehicles": ["car1"], "start_s": 10, "end_s": 20}
    jam = {"kind": "jammer", "start_s": 40, "end_s": 50}
    part = honest_part(inject(traffic(duration_s=60, vehicles=2), [lie, jam]))
    assert pd.Series(part.claims["vehicle"]).value_counts().to_dict() == {"car2": 50, "car1": 40}
    assert np.nanmax(part.rss["noise_dbm"]) < -95


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, (60, 8, 30)),
        ({"window_s": 0.1, "duration_s": 300, "vehicles": 2, "trip_s": 30}, (600, 80, 300)),
        ({"window_s": 0.1, "duration_s": 300, "vehicles": 2, "trip_s": 7}, (600, 70, 70)),
        ({"duration_s": 100}, (25, 8, 12)),
    ],
)
def test_the_plan_fits_the_recording(changes, expected):
    plan = Plan().fitted(traffic(**changes), fixed_r=False)
    assert (plan.block, plan.episode, plan.attack_episode) == expected
    assert plan.distances_m == (25, 50, 100)


def test_distances_shrink_to_fit_the_site():
    small = traffic()
    small = replace(small, site=small.site.model_copy(update={"min_spoof_distance_m": 800}))
    assert Plan().fitted(small, fixed_r=False).distances_m == (50, 100, 200)


def test_powder_gets_the_standard_benchmark(real_data):
    plan = Plan().fitted(read_recording(real_data / "powder"), fixed_r=False)
    assert (plan.block, plan.episode, plan.distances_m) == (60, 8, (100, 200, 400))
