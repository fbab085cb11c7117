"""What a part of a node says about itself, for `/diagnostics` and `lvs doctor`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum


class Level(bytes, Enum):
    """Equal to the levels of `diagnostic_msgs/DiagnosticStatus`, which are single bytes."""

    OK = b"\0"
    WARN = b"\1"
    ERROR = b"\2"
    STALE = b"\3"


OK, WARN, ERROR, STALE = Level


@dataclass(frozen=True)
class Status:
    """The health of one part. A node publishes it as `<node's full name>: <name>`."""

    name: str
    level: Level
    message: str
    """What is so; when something is wrong, also what to do about it."""
    values: Mapping[str, object] = field(default_factory=dict)


class SourceDown(Exception):
    """A source gives nothing for now. The message says why, and how to mend it."""

    def __init__(self, message: str, level: Level = ERROR) -> None:
        super().__init__(message)
        self.level = level
