"""What the `rsu` and `vehicle` nodes share: a key, a polled source and their diagnostics."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator
from rclpy.node import Node

from lvs_ros.nodes import topics
from lvs_ros.nodes.diagnostics import OK, WARN, Diagnostics, Rate, Status
from lvs_ros.nodes.running import steady_timer
from lvs_ros.security import Signer, node_keys
from lvs_ros.settings import Settings

if TYPE_CHECKING:
    from lvs_ros.recordings.recording import Recording

POLL_S = 0.025
_QUEUE_DEPTH = 50


class SenderSettings(Settings):
    site: Path | None = Field(None, description="The site file. A recording may carry its own.")
    keys: Path | None = Field(None, description="This node's key file, or a folder that holds it.")
    accept_unsigned: bool = Field(False, description="Send unsigned without a warning.")
    file: Path | None = Field(None, description="The file that a recorded source plays.")
    start_time_s: float = Field(
        0.0, ge=0, le=2**33, description="Unix time at which `file` begins to play; 0 is at once."
    )

    @field_validator("site", "file")
    @classmethod
    def _from_home(cls, path: Path | None) -> Path | None:
        """A shell leaves the ~ in `site:=~/site.yaml` alone."""
        return path and path.expanduser()

    def start_ns(self) -> int:
        return round(self.start_time_s * 1e6) * 1000 or time.time_ns()

    def recording(self) -> "Recording":
        from lvs_ros.recordings.files import read_recording  # not on a hardware node's path

        return read_recording(self.file or "", self.site)


class Sender(Node):
    """A subclass calls `begin`, and gives `poll` and `health`."""

    def begin(self, settings: SenderSettings, role: str, name: str, kind: Any, topic: str) -> None:
        keys = node_keys(settings.keys or "", role, name, accept_unsigned=True)
        self._signer = Signer(keys)
        self._unsigned, self._accept_unsigned = keys is None, settings.accept_unsigned
        self._identity = {role: name}
        self._publisher = self.create_publisher(kind, topic, topics.reliable(_QUEUE_DEPTH))
        self._sent, self._rate = 0, Rate()
        steady_timer(self, POLL_S, self.poll)
        Diagnostics(self, self._statuses)

    def poll(self) -> None:
        raise NotImplementedError

    def health(self) -> Iterable[Status]:
        raise NotImplementedError

    def send(self, message: Any) -> None:
        self._publisher.publish(self._signer.sign(message))
        self._sent += 1

    def _statuses(self) -> Iterator[Status]:
        yield from self.health()
        level, message = OK, "Sending unsigned." if self._unsigned else "Sending signed."
        if self._unsigned and not self._accept_unsigned:
            level = WARN
            message += " A center with keys drops all of it. Set keys, or accept_unsigned:=true."
        values = {
            **self._identity,
            "sent": self._sent,
            "rate_hz": self._rate.update(self._sent),
            "subscribers": self._publisher.get_subscription_count(),
        }
        yield Status("output", level, message, values)
