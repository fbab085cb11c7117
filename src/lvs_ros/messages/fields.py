"""The topics, and the little that differs between rclpy's message objects and rosbags'."""

import array
import dataclasses
from functools import cache
from typing import Any, cast

import numpy as np

Message = Any
"""An instance of one of the types in `msg/`, from rclpy or from rosbags."""

RSS_TOPIC = "lvs/rss"
CLAIMS_TOPIC = "lvs/claims"
VERIFICATIONS_TOPIC = "lvs/verifications"
ATTACKS_TOPIC = "lvs/attacks"
SITE_TOPIC = "lvs/site"
TRUTH_TOPIC = "lvs/truth"
TOPIC_TYPES = {
    RSS_TOPIC: "lvs_ros/msg/RssReport",
    CLAIMS_TOPIC: "lvs_ros/msg/PositionClaim",
    VERIFICATIONS_TOPIC: "lvs_ros/msg/Verifications",
    ATTACKS_TOPIC: "lvs_ros/msg/Attacks",
    SITE_TOPIC: "lvs_ros/msg/SiteDescription",
    TRUTH_TOPIC: "lvs_ros/msg/Truth",
}

_UNSIGNED = {"boot_id": 0, "sequence": 0, "tag": np.zeros(0, np.uint8)}
_TYPE_CODES = {"f": "d", "i": "q", "u": "B"}


def type_name(kind: type) -> str:
    """Such as "RssReport"."""
    return kind.__name__.rpartition("__")[2]


@cache
def field_names(kind: type) -> tuple[str, ...]:
    """In the order of the definition."""
    if not dataclasses.is_dataclass(kind):
        return tuple(cast(Message, kind).get_fields_and_field_types())
    return tuple(field.name for field in dataclasses.fields(kind) if field.name[0].islower())


def build(kind: type, **values: Any) -> Message:
    """An unsigned message. Arrays are of float64, int64, bool or str objects."""
    if "tag" in field_names(kind):
        values = _UNSIGNED | values
    return kind(**{name: native(kind, value) for name, value in values.items()})


def native(kind: type, value: Any) -> Any:
    """`value` as the library behind `kind` wants it."""
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.kind in "OU":
        return value.tolist()
    if dataclasses.is_dataclass(kind):
        return np.ascontiguousarray(value)
    if value.dtype.kind == "b":
        return value.tolist()
    return array.array(_TYPE_CODES[value.dtype.kind], value.tobytes())


def shared(names: list[str]) -> np.ndarray:
    """An object array in which equal ids are one object, so that long recordings stay small."""
    first: dict[str, str] = {}
    return np.array(list(map(first.setdefault, names, names)), object)
