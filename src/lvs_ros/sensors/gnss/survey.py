"""An RSU's position from the fixes of a receiver that stands beside its antenna."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap

from lvs_ros.errors import InputError
from lvs_ros.outputs import replacing
from lvs_ros.sensors.gnss.fix import Fix
from lvs_ros.settings import MAX_BYTES, parse_settings
from lvs_ros.site import LocalFrame, Site

MIN_FIXES = 3
_OUTLIER_IN_MEDIANS = 4.0


@dataclass(frozen=True)
class Average:
    latitude: float
    longitude: float
    fixes: int
    outliers: int
    spread_m: float
    """Three quarters of the fixes lie within this distance of their middle."""


def average(fixes: Sequence[Fix], max_spread_m: float) -> Average:
    """The mean of the fixes, without those far from their median, as after a cold start."""
    fixes = [fix for fix in fixes if fix.has_position]
    if len(fixes) < MIN_FIXES:
        raise InputError(
            f"Got {len(fixes)} valid fixes, and a survey needs {MIN_FIXES} or more. Give the "
            "receiver a view of the sky, and wait until `lvs doctor` finds a fix."
        )
    frame = LocalFrame(fixes[-1].latitude, fixes[-1].longitude)
    places_m = frame.to_local([fix.latitude for fix in fixes], [fix.longitude for fix in fixes])
    ranges_m = np.hypot(*(places_m - np.median(places_m, axis=0)).T)
    spread_m = float(np.percentile(ranges_m, 75))
    if spread_m > max_spread_m:
        raise InputError(
            f"The fixes spread over {spread_m:,.0f} m, so the receiver moved or saw little sky. "
            "Survey again standing still, or raise --max-spread-m."
        )
    kept = ranges_m <= max(_OUTLIER_IN_MEDIANS * float(np.median(ranges_m)), 1.0)
    latitude, longitude = frame.to_geodetic(places_m[kept].mean(axis=0))
    return Average(
        round(float(latitude), 7),
        round(float(longitude), 7),
        len(fixes),
        int((~kept).sum()),
        spread_m,
    )


def place_rsu(
    path: Path, rsu: str, latitude: float, longitude: float, height_m: float | None
) -> None:
    """Add or move an RSU in a site file, which need not exist yet. Comments and the rest stay."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 200
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        text = ""
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text.") from error
    try:
        tree, before = yaml.load(text), ""
        if tree is None:  # nothing, or only comments
            tree, before = CommentedMap(), text.rstrip() + "\n" * bool(text.strip())
        # Read again with every value as typed, so that the id 007 is not 7.
        typed = YAML(typ="base").load(text) or {}
        ids = [entry[_key(entry, "id")] for entry in typed.get(_key(typed, "rsus")) or []]
        rsus = tree[_key(tree, "rsus")] = tree.get(_key(tree, "rsus")) or []
        if rsu not in ids:
            # Another spelling means the same RSU, as it does in a table.
            rsu = next((id for id in ids if str(id).casefold() == rsu.casefold()), rsu)
        if rsu not in ids:
            ids.append(rsu)
            rsus.append(CommentedMap(id=rsu))
            rsus[-1].fa.set_flow_style()
        entry = rsus[ids.index(rsu)]
        for name, value in (
            ("latitude", latitude),
            ("longitude", longitude),
            ("height_m", height_m),
        ):
            if value is not None:
                entry[_key(entry, name)] = value
        yaml.dump(tree, written := io.StringIO())
    except (YAMLError, TypeError, KeyError, AttributeError, ValueError, RecursionError) as error:
        parse_settings(Site, text, str(path))  # names the fault better than we could
        raise InputError(f"{path} cannot be edited here. Enter the position by hand.") from error
    parse_settings(Site, before + written.getvalue(), str(path))
    with replacing(path) as draft:
        draft.write_text(before + written.getvalue(), encoding="utf-8")


def _key(mapping: Any, name: str) -> str:
    """`name` as this file spells it."""
    return next(
        (k for k in mapping if str(k).lower().replace("-", "_").replace(" ", "_") == name), name
    )
