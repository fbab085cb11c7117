"""Settings that users type in YAML: declared once with pydantic, refused with the key named."""

import difflib
import re
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from lvs_ros.errors import InputError

MAX_BYTES = 2**20
MAX_VALUES = 200_000
"""After aliases have been expanded."""
_MAX_FAULTS_SHOWN = 5
_YAML_TAG = "tag:yaml.org,2002:"
_DATA_TAGS = {"str", "int", "float", "bool", "null", "timestamp", "value", "merge", "seq", "map"}


class Settings(BaseModel):
    """Base of every group of settings. An unknown key is an error, since it is usually a typo."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _read_as_typed(cls, given: Any) -> Any:
        """A choice may be in any letter case, and a heading may have nothing under it."""
        if not isinstance(given, dict):
            return given
        values = {}
        for key, value in given.items():
            if (field := cls.model_fields.get(key)) is None:
                raise ValueError(f"unknown key {str(key)[:80]!r}; {cls._advice(str(key))}")
            if isinstance(value, str) and get_origin(field.annotation) is Literal:
                choices = {str(choice).lower(): choice for choice in get_args(field.annotation)}
                value = choices.get(value.lower(), value)
            if value is not None or not isinstance(field.default, tuple | Settings):
                values[key] = value
        return values

    @classmethod
    def _advice(cls, key: str) -> str:
        if key.isdecimal():
            return "write decimals with a point, since a comma starts the next key"
        if ":" in key:
            return "put a space after the colon"
        longer = [name for name in cls.model_fields if name.startswith(key)]
        if meant := longer or difflib.get_close_matches(key, cls.model_fields, 1):
            return f"did you mean {meant[0]}?"
        return f"the keys here are {', '.join(cls.model_fields)}"


S = TypeVar("S", bound=Settings)


def parse_settings(kind: type[S], text: str | bytes, source: str) -> S:
    """Validate YAML text. `source` names it in errors."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{source} is larger than the limit of {MAX_BYTES >> 20} MiB.")
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        tree = _Tree(source).of(root) if root else None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{source} is not valid YAML: {_syntax_fault(error)}") from error
    except RecursionError as error:
        raise InputError(f"{source} is nested too deeply, or contains itself.") from error
    return checked(kind, {} if tree is None else tree, source)


def checked(kind: type[S], values: Any, source: str) -> S:
    """Validate plain dictionaries and lists. `source` names them in errors."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{source}: {describe_faults(error)}") from error


def load_settings(kind: type[S], path: Path) -> S:
    """Read and validate a YAML file."""
    with path.open("rb") as file:
        return parse_settings(kind, file.read(MAX_BYTES + 1), str(path))


class _Tree:
    """Plain lists and dictionaries, in which every value is still the text that was typed.

    YAML would take the id `no` for false, `007` for 7 and a MAC address for a number in base 60.
    The declaration knows better which type is meant.
    """

    def __init__(self, source: str) -> None:
        self._source = source
        self._count = 0

    def of(self, node: yaml.Node) -> Any:
        self._count += 1
        if self._count > MAX_VALUES:
            raise InputError(f"{self._source} expands past the limit of {MAX_VALUES:,} values.")
        tag = node.tag.removeprefix(_YAML_TAG)
        if tag not in _DATA_TAGS:
            raise self._fault(node, f"the tag {tag[:80]!r} is not allowed; write plain values")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.of(item) for item in node.value]
        return None if tag == "null" else node.value

    def _mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._fault(key_node, "a key must be a word")
            key = re.sub(r"[\s-]+", "_", key_node.value.strip().lower())
            if key in own:
                raise self._fault(key_node, f"{key[:80]} is set twice; keep one")
            own[key] = self.of(value_node)
        merged = own.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise self._fault(node, "<< must name a group of keys")
            own = defaults | own
        return own

    def _fault(self, node: yaml.Node, text: str) -> InputError:
        return InputError(f"{self._source}, line {node.start_mark.line + 1}: {text}.")


def _syntax_fault(error: Exception) -> str:
    if isinstance(error, yaml.reader.ReaderError):
        return "it holds bytes that are not text. Save it as UTF-8."
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        fix = "Use spaces, not tabs" if r"'\t'" in str(error.problem) else "Check the indentation"
        return f"line {error.problem_mark.line + 1}: {error.problem}. {fix}, and any quotes."
    return str(error)


def describe_faults(error: ValidationError, prefix: str = "") -> str:
    """What is wrong with each value, in one line. `prefix` goes before each key."""
    faults: dict[tuple[int | str, ...], str] = {}
    for fault in error.errors():
        place = fault["loc"]
        if any(other[: len(place)] == place for other in faults):
            continue  # A list is "too short" once its faulty entries are left out.
        text = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "model_type":
            text = "expected keys with values, as in `key: value`"
        elif fault["type"] == "tuple_type":
            text = "expected a list, as in [a, b] or one `- entry` per line"
        elif fault["type"] != "value_error" and isinstance(fault["input"], str):
            text += f" (it is {fault['input'][:80]!r})"
        faults[place] = f"{prefix}{'.'.join(map(str, place))}: {text}" if place else text
        if len(faults) == _MAX_FAULTS_SHOWN:
            break
    return "; ".join(faults.values())
