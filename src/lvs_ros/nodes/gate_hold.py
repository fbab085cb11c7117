"""Keeps a gate's hold across its restarts, as the date of an empty file."""

import hmac
import os
import time
from pathlib import Path

from lvs_ros.security import Keys


class HoldFile:
    """Exists while a signed rejection is unanswered. Its name is particular to one gate and key."""

    def __init__(self, keys: Keys, node_name: str) -> None:
        name = hmac.digest(keys.secret, f"lvs_ros 1 hold\0{node_name}".encode(), "sha256")
        home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
        self.path = home / "lvs_ros" / f"hold-{name.hex()[:16]}"
        self.fault = ""
        """Why the last change could not be kept, if it could not."""

    def age_s(self) -> float | None:
        """The time since the rejection, if there is one. A clock that was set back gives zero."""
        try:
            return max(0, time.time_ns() - self.path.stat().st_mtime_ns) / 1e9
        except OSError:
            return None

    def keep(self, held: bool) -> None:
        """Note that a rejection has just come, or that the hold is over."""
        try:
            if held:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch()
                os.utime(self.path, ns=(time.time_ns(),) * 2)
            else:
                self.path.unlink(missing_ok=True)
            self.fault = ""
        except OSError as error:
            self.fault = str(error)
