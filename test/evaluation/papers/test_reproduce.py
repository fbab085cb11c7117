import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from lvs_ros.cli.main import app
from lvs_ros.errors import InputError
from lvs_ros.evaluation.papers import location, spoofing
from lvs_ros.evaluation.papers.drives import STEPS, Drives
from lvs_ros.simulation import inject, load_scenario, simulate


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    out = tmp_path_factory.mktemp("papers")
    arguments = ["reproduce", "--quick", "--workers", "1", "--out", str(out)]
    return out, CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_every_method_has_an_interval_for_every_distance_and_attacker(quick):
    errors = pd.read_csv(quick[0] / "location.csv").query("training_samples == 100")
    cases = errors.groupby(["data", "attacker", "r_m"])["method"].agg(set)
    assert cases.tolist() == [set(location.METHODS)] * 2 * 3 * 3
    assert errors["total_error"].between(errors["low"], errors["high"]).all()


def test_the_control_matches_the_network_until_the_liar_keeps_to_the_road(quick):
    errors = pd.read_csv(quick[0] / "location.csv").query("training_samples == 500 and r_m == 50")
    mean = errors.groupby(["attacker", "method"])["total_error"].mean()
    assert mean["random", "claim_only"] < mean["random", "ml"] + 0.03
    assert mean["on_road", "claim_only"] > mean["on_road", "ml"] + 0.15
    assert mean["kl_optimal", "lrt_printed"] > mean["random", "lrt_printed"] + 0.1


def test_prints_the_papers_figures_and_writes_ours_with_their_settings(quick):
    out, printed = quick
    assert "0.29, 0.06" in printed
    assert set(pd.read_csv(out / "comparison.csv")["reproduced"]) == {"yes", "no"}
    assert json.loads((out / "settings.json").read_text())["tracks"] == "simulated"
    assert len(list(out.glob("figures/*.svg"))) == 8


def test_the_same_seed_gives_the_same_figures():
    campaign = location.simulated("simulated", 0, quick=True)
    first, again, other = (
        location.experiment(campaign, "random", 50, (50,), 1, seed) for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_a_lie_that_the_site_has_no_room_for_gives_no_figure():
    campaign = location.simulated("simulated", 0, quick=True)
    assert location.experiment(campaign, "on_road", 5000, (50,), 1, 0).empty


def test_a_recording_must_be_honest_and_long_enough():
    honest = simulate(load_scenario("crossing").changed(duration_s=30))
    with pytest.raises(InputError, match="lab holds labelled attacks"):
        location.Campaign.of("lab", inject(honest, [{"kind": "frozen"}]))
    with pytest.raises(InputError, match="lab needs 240 windows"):
        location.Campaign.of("lab", replace(honest, claims=honest.claims[:100]))


def test_an_alarm_needs_eight_of_ten_steps():
    flagged = np.zeros((3, 30), bool)
    flagged[0, [5, 6, 7, 9, 10, 11, 13, 14]] = flagged[1, :7] = flagged[2, ::2] = True
    assert spoofing.alarms(flagged).tolist() == [True, False, False]


def write_tracks(path, scenarios, steps):
    rows = [
        (scenario, vehicle, step / 10, step, number)
        for number, scenario in enumerate(scenarios)
        for vehicle in range(10)
        for step in range(steps)
    ]
    columns = ["scenario", "vehicle", "time", "x_m", "y_m"]
    pd.DataFrame(rows, columns=columns).to_csv(path, index=False)
    return path


def test_tracks_are_cut_into_episodes_and_overlapping_scenarios_share_a_fold(tmp_path):
    scenarios = ["2_16", "2_19", "2_21", "2_4", "2_6"]
    drives = Drives.read(write_tracks(tmp_path / "tracks.csv", scenarios, 2 * STEPS + 5))
    assert drives.position_m.shape == (100, STEPS, 2)
    np.testing.assert_allclose(drives.velocity_mps[..., 0], 10)
    folds = [set(drives.fold[drives.position_m[:, 0, 1] == number]) for number in range(5)]
    assert folds == [{0}, {0}, {0}, {1}, {2}]


def test_tracks_too_short_for_an_episode_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"tracks\.csv needs 3 scenarios"):
        Drives.read(write_tracks(tmp_path / "tracks.csv", "abc", STEPS - 1))


def test_detection_on_real_tracks_with_the_papers_link_budget(real_data):
    setup = spoofing.Setup(noise="link_budget")
    drives = Drives.read(real_data / "lankershim" / "tracks.csv")
    rates = spoofing.experiment(spoofing.Study.of(drives, setup.rsu_range_m, 0), setup, 0)
    alarms = rates[rates["measure"] == "episodes"].set_index("case")["value"]
    assert alarms["honest"] <= 0.07
    assert alarms["jammer_30_dbm"] >= 0.85
    assert alarms["offset_50_m"] >= 0.85
