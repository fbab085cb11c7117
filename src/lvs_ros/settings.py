"""Settings that users type in YAML: declared once with pydantic, refused with the key named."""

from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from lvs_ros.errors import InputError


class Settings(BaseModel):
    """Base of every group of settings. An unknown key is an error, since it is usually a typo."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


S = TypeVar("S", bound=Settings)


def parse_settings(kind: type[S], text: str | bytes, source: str) -> S:
    """Validate YAML text. `source` names it in errors."""
    try:
        return kind.model_validate(yaml.safe_load(text))
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {error}") from error
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise InputError(f"{source}: {'; '.join(faults)}") from error


def load_settings(kind: type[S], path: Path) -> S:
    """Read and validate a YAML file."""
    return parse_settings(kind, path.read_bytes(), str(path))
