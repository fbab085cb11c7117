"""What a source says about itself, for `/diagnostics` and `lvs doctor`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum


class Level(IntEnum):
    """Numbered as in `diagnostic_msgs/DiagnosticStatus`."""

    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True)
class Health:
    part: str
    level: Level
    message: str
    """What is so; when something is wrong, also what to do about it."""
    values: Mapping[str, object] = field(default_factory=dict)


class SourceDown(Exception):
    """A source gives nothing for now. The message says why, and how to mend it."""

    def __init__(self, message: str, level: Level = Level.ERROR) -> None:
        super().__init__(message)
        self.level = level
