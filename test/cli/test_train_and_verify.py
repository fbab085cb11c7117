import csv
import re
import subprocess
import sys

import pytest

from lvs_ros import api
from lvs_ros.simulation import inject, load_scenario, simulate


def lvs(*arguments):
    command = [sys.executable, "-m", "lvs_ros.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    scenario = load_scenario("crossing").changed(duration_s=120, site={"window_s": 0.5})
    api.write_recording(simulate(scenario), folder / "honest")
    lie = {"kind": "constant_offset", "vehicles": ["car2"], "start_s": 5, "distance_m": 70}
    api.write_recording(
        simulate(scenario.changed(seed=1, duration_s=25, attacks=[lie])), folder / "day"
    )
    done = lvs(
        "train", folder / "honest", "--out", folder / "m.lvs", "--places", folder / "places.csv"
    )
    (folder / "said.txt").write_text(done.stdout + done.stderr)
    return folder


def test_training_says_what_the_site_and_the_data_can_do(folder):
    said = (folder / "said.txt").read_text()
    assert "Smallest detectable lie" in said
    assert "thresholds for 0.001 are extrapolated" in said
    assert min(float(row["smallest_lie_m"]) for row in rows(folder / "places.csv")) < 50


def test_verify_writes_what_python_returns_and_names_the_liar_first(folder):
    done = lvs("verify", folder / "day", "--model", folder / "m.lvs", "--out", folder / "v.csv")
    assert done.stdout.splitlines()[1].startswith("car2 ")
    expected = api.verify(api.read_recording(folder / "day"), api.Model.load(folder / "m.lvs"))
    written = rows(folder / "v.csv")
    for column in ("vehicle", "verdict", "attack", "reason", "lrt_verdict", "gdbn_attack"):
        assert [row[column] for row in written] == expected[column].tolist()


def test_verify_names_the_jammed_rsus(folder):
    jammer = {"kind": "jammer", "east_m": 45, "north_m": 42, "power_dbm": -20, "start_s": 10}
    jammed = inject(api.read_recording(folder / "day"), [jammer])
    api.write_recording(jammed, folder / "jammed")
    done = lvs("verify", folder / "jammed", "--model", folder / "m.lvs", "--out", folder / "j.csv")
    assert re.search(r"^Jammed: northeast 1[345]\.\d s\.$", done.stdout, re.MULTILINE)


def test_a_moved_rsu_is_refused_by_name_and_nothing_is_written(folder):
    site = api.load_site(folder / "day" / "site.yaml")
    moved = site.rsus[0].model_copy(update={"height_m": 30})
    (folder / "moved.yaml").write_text(
        site.model_copy(update={"rsus": (moved, *site.rsus[1:])}).to_yaml()
    )
    done = lvs(
        "verify",
        folder / "day",
        "--model",
        folder / "m.lvs",
        "--out",
        folder / "no.csv",
        "--site",
        folder / "moved.yaml",
    )
    assert done.returncode == 1
    assert "RSU 'northeast' is 26 m" in done.stderr
    assert not (folder / "no.csv").exists()


@pytest.mark.parametrize("name", ["powder", "feup"])
def test_real_measurements_fill_every_column(real_data, name):
    recording = api.read_recording(real_data / name)
    verdicts = api.verify(recording, api.train(recording))
    for column, values in verdicts.columns.items():
        filled = [value == value and value not in ("", "unknown") for value in values.tolist()]
        assert column == "jammed_rsus" or sum(filled) > len(recording.claims) / 4, column


def test_training_on_labelled_attacks_is_pointed_out(folder):
    assert "as attacks" not in (folder / "said.txt").read_text()
    done = lvs("train", folder / "day", "--out", folder / "misled.lvs")
    assert done.returncode == 0
    assert "rows of its truth as attacks" in done.stderr


def test_verify_says_why_a_model_gives_only_unknown(folder):
    whole = api.Model.load(folder / "m.lvs")
    notes = ("track was left out: too little traffic.",)
    api.Model(whole.site, {"lrt": whole.parameters["lrt"]}, notes).save(folder / "part.lvs")
    done = lvs("verify", folder / "day", "--model", folder / "part.lvs", "--out", folder / "p.csv")
    assert {row["verdict"] for row in rows(folder / "p.csv")} == {"unknown"}
    assert f"every verdict is unknown.\n{notes[0]}" in done.stderr


def test_a_recording_with_nothing_usable_is_refused_with_the_cause(folder):
    late = api.read_recording(folder / "day")
    for table in (late.claims, late.rss):
        table["received_ns"] += 3600 * 10**9
    api.write_recording(late, folder / "late")
    done = lvs("verify", folder / "late", "--model", folder / "m.lvs", "--out", folder / "l.csv")
    assert done.returncode == 1
    assert "The recorder's clock was off" in done.stderr
