"""The reference tables in docs/simulation.md are the declarations'."""

import json
from pathlib import Path

import pytest

from lvs_ros.simulation import load_scenario, simulate
from lvs_ros.simulation.attacks import KINDS
from lvs_ros.simulation.attacks.base import Attack, VehicleAttack
from lvs_ros.simulation.scenario import Gps, Radio, Scenario, Traffic

ROOT = Path(__file__).resolve().parents[2]


def key_rows(kind, without=()):
    for key, field in kind.model_fields.items():
        if key not in ("kind", *without):
            plain = isinstance(field.default, bool | int | float | str)
            default = json.dumps(field.default).strip('"').removesuffix(".0") if plain else ""
            yield f"| `{key}` | {default} | {field.description} |"


def kind_row(name):
    keys = (key for key in KINDS[name].model_fields if key not in VehicleAttack.model_fields)
    return f"| `{name}` | {KINDS[name].__doc__} | {', '.join(f'`{key}`' for key in keys)} |"


@pytest.mark.parametrize("kind", [Scenario, Traffic, Radio, Gps, Attack, *KINDS.values()])
def test_every_key_has_its_row(kind):
    page = (ROOT / "docs" / "simulation.md").read_text()
    assert [row for row in key_rows(kind) if row not in page] == []


def test_every_kind_has_its_row():
    page = (ROOT / "docs" / "simulation.md").read_text()
    assert [row for row in map(kind_row, KINDS) if row not in page] == []


def test_the_example_scenario_runs():
    recording = simulate(load_scenario(ROOT / "config" / "scenarios" / "lab.yaml"))
    assert set(recording.truth["attack"]) == {"none", "spoofing", "jamming"}
