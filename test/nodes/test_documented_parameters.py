"""Keeps docs/nodes.md in step with the nodes. Run this file with Python to rewrite its tables."""

import json
import math
from pathlib import Path
from typing import Literal, get_args, get_origin

from lvs_ros.nodes.gnss_gate import GateSettings
from lvs_ros.nodes.parameters import bounds, parameter_fields
from lvs_ros.nodes.processing_center import CenterSettings
from lvs_ros.nodes.rsu import RsuSettings
from lvs_ros.nodes.vehicle import VehicleSettings

PAGE = Path(__file__).parents[2] / "docs" / "nodes.md"
MARK = "<!-- The rest is written by test/nodes/test_documented_parameters.py. -->\n"
NODES = {
    "processing_center": CenterSettings,
    "rsu": RsuSettings,
    "vehicle": VehicleSettings,
    "gnss_gate": GateSettings,
}


def default(field):
    if field.is_required():
        return "Required"
    return (
        "" if field.default in (None, "", ()) else f"`{json.dumps(field.default)}`".replace('"', "")
    )


def allowed(field):
    if get_origin(field.annotation) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(field.annotation))
    low, high = bounds(field)
    if math.isinf(high):
        return "" if math.isinf(low) else f"From {low:,}"
    return f"{low:,} to {high:,}"


def tables():
    lines = []
    for node, kind in NODES.items():
        lines += [
            "",
            f"### `{node}`",
            "",
            "| Parameter | Default | Range | Meaning |",
            "|---" * 4 + "|",
        ]
        lines += [
            f"| `{name}` | {default(field)} | {allowed(field)} | {field.description} |"
            for name, field in parameter_fields(kind)
        ]
    return "\n".join(lines) + "\n"


def test_the_page_lists_every_parameter_as_declared():
    assert all(f.description for kind in NODES.values() for _, f in parameter_fields(kind))
    assert PAGE.read_text().partition(MARK)[2] == tables(), f"Run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(MARK)[0] + MARK + tables())
