"""`lvs evaluate` from end to end, with the detector of docs/new-detector.md added."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from lvs_ros import api, detectors
from lvs_ros.cli.main import app
from lvs_ros.errors import InputError
from lvs_ros.evaluation import attacking, labelled
from lvs_ros.evaluation.experiment import evaluate
from lvs_ros.evaluation.on_road import benchmark_error, on_road_benchmark
from lvs_ros.evaluation.plan import Plan
from lvs_ros.evaluation.report.story import story
from lvs_ros.evaluation.summary import MEANINGS
from lvs_ros.simulation import inject, load_scenario, simulate

DOCS = Path(__file__).resolve().parents[2] / "docs"
SCENARIO = load_scenario("crossing").changed(
    duration_s=480, site={"window_s": 1.0}, traffic={"vehicles": 3, "trip_s": 60}
)
HONEST = simulate(SCENARIO)


@pytest.fixture(scope="module")
def added_detector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my_detectors")
    example = re.search(r"```python\n(.*?)```", (DOCS / "new-detector.md").read_text(), re.S)
    (folder / "loudest.py").write_text(example[1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LVS_DETECTOR_PATH", str(folder))
        patch.setattr(detectors, "__path__", list(detectors.__path__))
        yield
    sys.modules.pop("lvs_ros.detectors.loudest", None)


@pytest.fixture(scope="module")
def model(added_detector):
    return api.train(simulate(SCENARIO.changed(seed=5)))


@pytest.fixture(scope="module")
def results(added_detector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    api.write_recording(HONEST, folder / "honest")
    options = ["--rotations", 1, "--workers", 1, "--distance", 50, "--distance", 900, "--seed", 3]
    arguments = ["evaluate", folder / "honest", "--out", folder, *options]
    output = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output
    return folder, pd.read_csv(folder / "metrics.csv"), output


def test_one_command_gives_every_method_and_figure_with_its_settings(results):
    folder, table, output = results
    methods = {"default", "lrt", "printed", "ml", "gdbn", "control", "loudest"}
    assert set(table["method"][table["metric"] == "best_total_error"]) == methods
    assert set(table["metric"]) == {name for name in MEANINGS if "_detection" not in name}
    assert table["case"].nunique() == 20
    assert not ((table["low"] > table["value"]) | (table["high"] < table["value"])).any()
    saved = json.loads((folder / "results.json").read_text(), parse_constant=pytest.fail)
    assert (saved["settings"]["seed"], saved["settings"]["block"]) == (3, 60)
    assert len(saved["metrics"]) == len(table)
    assert "no two held-out episodes are 900 m apart" in output
    for text in (output, (folder / "report.html").read_text()):
        assert "Claim-only control" in text and "loudest" in text
    for name in ("roc", "map", "path-loss"):
        assert ElementTree.parse(folder / "figures" / f"{name}.svg").getroot().tag.endswith("svg")
        assert (folder / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_the_table_agrees_with_the_benchmark_function(results):
    errors = results[1].query("metric == 'best_total_error'").set_index("method")["value"]
    windows = on_road_benchmark(HONEST, 50, ["lrt", "loudest"], seed=3, rotations=[0])
    for method in ("lrt", "loudest"):
        assert errors[method] == pytest.approx(benchmark_error(windows, f"{method}_score"))
    assert errors["printed"] < errors["lrt"] < errors["control"]


def test_the_control_sees_lies_off_the_road_and_no_jammer(results):
    caught = results[1].query("metric == 'detection_rate'").set_index(["method", "case"])["value"]
    assert caught["control", "Random claims beyond 50 m"] == 1
    assert caught["control", "Constant jammer"] == 0
    assert caught["default", "Constant jammer"] > 0.5


def test_labelled_recordings_are_scored_as_they_are(model):
    lie = {"kind": "constant_offset", "vehicles": ["car1"], "distance_m": 300, "start_s": 20}
    short = simulate(SCENARIO.changed(duration_s=120))
    cases = {"clean": short, "lie": inject(short, [lie])}
    found = evaluate(cases, Plan(distances_m=[20]), model, workers=1)
    assert any("were not used" in note for note in found.notes)
    assert "attacked episode in lie" in story(found)[0]
    verdicts = pd.DataFrame(api.verify(short, model).columns).dropna(subset="claimed_latitude")
    alarms = found.estimate("false_alarm_windows", "lrt", "clean")
    assert alarms.value == pytest.approx((verdicts["lrt_verdict"] == "rejected").mean())
    assert found.estimate("detection_rate", "default", "lie")[::3] == (1, 1)
    assert found.estimate("best_total_error", "control", "lie").episodes > 1


@pytest.mark.parametrize("module", [attacking, labelled])
def test_training_sees_no_held_out_block_and_no_attack(module, model, monkeypatch):
    lie = {"kind": "constant_offset", "vehicles": ["car2"], "distance_m": 999}
    recording = inject(HONEST, [lie] if module is labelled else [])
    trained_on = []
    monkeypatch.setattr(module, "learn", lambda site, seen, _: trained_on.append(seen) or model)
    found = evaluate({"a": recording}, Plan(rotations=1, distances_m=[50], attacks=()), workers=1)
    (seen,) = trained_on
    start_s = HONEST.claims["time_ns"][0] // 10**9
    assert set((seen.claim_time_ns // 10**9 - start_s) // 60 % 4) == {1, 2, 3}
    assert set((found.episodes["time_ns"] // 10**9 - start_s) // 60 % 4) == {0}
    assert np.abs(seen.claim_position_m).max() < 120


@pytest.mark.parametrize(
    ("claims", "message"), [(0, "no claim"), (1, "one window"), (6, "Nothing could be evaluated")]
)
def test_too_little_traffic_is_refused_with_the_reason(claims, message):
    with pytest.raises(InputError, match=message):
        evaluate({"a": replace(HONEST, claims=HONEST.claims[:claims])}, workers=1)


def test_a_reason_that_every_rotation_shares_is_given_once(monkeypatch):
    def refuse(*_):
        raise InputError("Record more.")

    monkeypatch.setattr(attacking, "learn", refuse)
    with pytest.raises(InputError, match="Nothing could be evaluated") as caught:
        evaluate({"a": HONEST}, Plan(distances_m=[50], attacks=()), workers=1)
    assert str(caught.value).count("Record more.") == 1


def test_the_added_detector_speaks_in_the_live_center(model, ros, tmp_path):
    from center_support import Outputs

    model.save(tmp_path / "site.model")
    lying = simulate(SCENARIO.changed(duration_s=20, attacks=[{"kind": "random"}]))
    api.write_recording(lying, tmp_path / "lying")
    expected = api.verify(lying, model)
    ros.start("processing_center", model=tmp_path / "site.model", use_sim_time=True)
    out = Outputs(ros)
    ros.wait_until(lambda: ros.node.count_publishers("/lvs/attacks"), "the center")
    ros.lvs("play", tmp_path / "lying", "--rate", 0, "--wait", 600)
    ros.wait_until(lambda: min(len(out.verifications), len(out.attacks)) >= 20, "the verdicts")
    live = out.columns()
    assert np.isfinite(live["loudest_score"][:60]).all()
    assert live["loudest_score"][:60] == pytest.approx(expected["loudest_score"][:60])
    assert list(live["loudest_verdict"][:60]) == list(expected["loudest_verdict"][:60])


def test_the_docs_explain_every_figure():
    page = (DOCS / "evaluation.md").read_text()
    assert [
        metric for metric, text in MEANINGS.items() if f"| `{metric}` | {text} |" not in page
    ] == []
