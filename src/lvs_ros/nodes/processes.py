"""Nodes as child processes, on a private ROS graph that never leaves this machine."""

import ctypes
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from lvs_ros.resources import share_folder

_PRIVATE_DOMAINS = range(30, 102)
"""Above the ids that people pick, and below those whose ports Linux hands to other programs."""
_PR_SET_PDEATHSIG = 1


def loopback_environment() -> dict[str, str]:
    """The variables that bind DDS to 127.0.0.1. `LOCALHOST` discovery alone does not."""
    profile = str(share_folder() / "config" / "fastdds_loopback.xml")
    fast_dds_2 = os.environ.get("ROS_DISTRO") in ("humble", "iron", "jazzy")
    return {
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "ROS_LOCALHOST_ONLY": "",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        f"{'FASTRTPS' if fast_dds_2 else 'FASTDDS'}_DEFAULT_PROFILES_FILE": profile,
    }


@contextmanager
def private_domain() -> Iterator[int]:
    """A `ROS_DOMAIN_ID` that no other demo or test on this machine holds meanwhile."""
    for domain in random.sample(_PRIVATE_DOMAINS, len(_PRIVATE_DOMAINS)):
        with socket.socket(socket.AF_UNIX) as lock:
            try:
                lock.bind(f"\0lvs_ros_domain_{domain}")  # freed by the kernel, also after a kill
            except OSError:
                continue
            yield domain
            return
    raise OSError("Every private ROS domain is in use. End some demos or tests.")


def node_command(
    module: str,
    parameters: Mapping[str, object],
    name: str | None = None,
    namespace: str | None = None,
    remap: Mapping[str, str] | None = None,
) -> list[str]:
    """The command line of `lvs_ros.nodes.<module>`, in this Python."""
    rules = {"__node": name, "__ns": namespace, **(remap or {})}
    command = [sys.executable, "-c", f"from lvs_ros.nodes.{module} import main; main()"]
    command.append("--ros-args")
    for source, target in rules.items():
        command += ["-r", f"{source}:={target}"] if target else []
    for key, value in parameters.items():
        text = json.dumps(value, default=str, ensure_ascii=False)  # JSON is YAML, but for infinity
        command += ["-p", f"{key}:={'.inf' if text == 'Infinity' else text}"]
    return command


class Processes:
    """Children that end with the `with` block, and with this process however it dies."""

    def __init__(self, patience_s: float = 5.0) -> None:
        self._patience_s = patience_s
        self._children: list[subprocess.Popen[bytes]] = []

    def start(self, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        """Start a child from the main thread. `options` are those of `subprocess.Popen`."""
        options.setdefault("stdin", subprocess.DEVNULL)
        prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

        def end_with_parent() -> None:
            prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() != parent:  # it died before we could ask
                os._exit(1)

        child = subprocess.Popen(
            command,
            start_new_session=True,  # so that Ctrl-C reaches only us, and we stop them in order
            preexec_fn=end_with_parent,
            **options,
        )
        self._children.append(child)
        return child

    def __enter__(self) -> "Processes":
        return self

    def __exit__(self, *error: object) -> None:
        deadline_s = time.monotonic() + self._patience_s
        try:
            for child in self._children:
                child.terminate()
                if child.stdin:  # one that is blocked on it would not see the signal
                    child.stdin.close()
            for child in self._children:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(max(0, deadline_s - time.monotonic()))
        finally:
            for child in self._children:
                child.kill()
                child.wait()
