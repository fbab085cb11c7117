"""ROS parameters, with descriptions and ranges, from one `Settings` declaration."""

import difflib
import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from lvs_ros.errors import InputError
from lvs_ros.settings import S, Settings, describe_faults

_OWNED_BY_ROS = ("use_sim_time", "qos_overrides", "start_type_description_service")


def declare_settings(node: Node, kind: type[S]) -> S:
    """Validate the node's parameters as `kind`, and declare each one read-only.

    Nested settings get dotted names. An empty string stands for the default, since a launch file
    cannot leave a parameter out. A whole number is accepted for a float.

    Raises:
        InputError: A value is missing or out of range, or a name is a near miss of a real one.
    """
    fields = dict(parameter_fields(kind))
    given: dict[str, Any] = {}
    # rclpy has no public view of parameters that were passed but not declared.
    for name, parameter in node._parameter_overrides.items():
        if name not in fields:
            _complain_of_unknown(node, name, list(fields))
        elif parameter.value not in ("", None):
            *groups, leaf = name.split(".")
            value = parameter.value
            reduce(lambda group, key: group.setdefault(key, {}), groups, given)[leaf] = (
                value if isinstance(value, str | int | float) else list(value)
            )
    try:
        settings = kind.model_validate(given)
    except ValidationError as error:
        raise InputError(describe_faults(error, "parameter ")) from error
    for name, field in fields.items():
        value = _ros_value(reduce(getattr, name.split("."), settings))
        node.declare_parameter(name, value, _descriptor(field, value), ignore_override=True)
    return settings


def parameter_fields(kind: type[Settings], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Each parameter's name and declaration."""
    for name, field in kind.model_fields.items():
        group: Any = field.annotation
        if hasattr(group, "model_fields"):
            yield from parameter_fields(group, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def bounds(field: FieldInfo) -> tuple[float, float]:
    """The declared range of a number; infinite where it has no limit."""

    def limit(*keys: str, default: float) -> float:
        return next((getattr(m, k) for m in field.metadata for k in keys if hasattr(m, k)), default)

    return limit("ge", "gt", default=-math.inf), limit("le", "lt", default=math.inf)


def _complain_of_unknown(node: Node, name: str, known: list[str]) -> None:
    if name.split(".")[0] in _OWNED_BY_ROS:
        return
    if meant := difflib.get_close_matches(name.lower(), known, 1, 0.8):
        raise InputError(f"There is no parameter {name!r}. Did you mean {meant[0]!r}?")
    # A `/**` section reaches every node, so a name that resembles none of ours is another's.
    node.get_logger().warning(f"Ignoring the unknown parameter {name!r}.")


def _ros_value(value: object) -> Any:
    if isinstance(value, tuple | list):
        return [_ros_value(item) for item in value] or ""  # an empty array has no ROS type
    return value if isinstance(value, int | float) else "" if value is None else str(value)


def _descriptor(field: FieldInfo, value: object) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=field.description or "", read_only=True)
    low, high = bounds(field)
    if (low, high) != (-math.inf, math.inf):
        if type(value) is float:
            span = FloatingPointRange(from_value=float(low), to_value=float(high))
            descriptor.floating_point_range = [span]
        elif type(value) is int:
            span = IntegerRange(
                from_value=int(max(low, -(2**63))), to_value=int(min(high, 2**63 - 1))
            )
            descriptor.integer_range = [span]
    return descriptor
