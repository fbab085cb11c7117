"""Runs a simulated site on the real nodes, one process each, and watches it from outside."""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rclpy.node import Node
from sensor_msgs.msg import NavSatFix

from lvs_ros.engine.verdicts import SPOOFING, Verdicts
from lvs_ros.errors import InputError
from lvs_ros.nodes import topics
from lvs_ros.nodes.gnss_gate import VERIFIED_TOPIC
from lvs_ros.nodes.markers import MARKERS_TOPIC
from lvs_ros.nodes.monitor import Monitor, View
from lvs_ros.nodes.processes import Processes, node_command
from lvs_ros.nodes.recorder import Recorder
from lvs_ros.nodes.running import spin
from lvs_ros.recordings.bags import BagWriter
from lvs_ros.recordings.files import write_recording
from lvs_ros.recordings.recording import Recording
from lvs_ros.security import issue, load_keys
from lvs_ros.sensors.replay import replay_shift_ns

MAX_NODES = 40
LEAD_S = 3.0
"""From telling the RSUs and vehicles when to start, until they do: time to find each other."""
SETTLE_S = 2.5
"""Until then the nodes' diagnostics still say that they are waiting."""
_SITE_TOPICS = {topic: f"/{topic}" for topic in (topics.CLAIMS, topics.VERIFICATIONS)}


@dataclass
class Outcome:
    """What came back over the topics."""

    shift_ns: int
    """Live time minus the simulation's."""
    verdicts: list[Verdicts] = field(default_factory=list)
    fixes: dict[str, Counter[bool]] = field(default_factory=dict)
    """For each vehicle with a gate, how many fixes passed (True) and were marked (False)."""
    finished: bool = False


class Demo:
    """Starts the senders at once, so that they load while the caller trains a model.

    Args:
        out: Receives `simulated/`, `logs/` and `bag/`.
        keys: An empty folder for the demo's own keys.
    """

    def __init__(self, traffic: Recording, out: Path, keys: Path, processes: Processes) -> None:
        self._traffic, self._out, self._keys, self._processes = traffic, out, keys, processes
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        rsus = [rsu for rsu in traffic.site.rsu_ids if rsu in set(traffic.rss["rsu"])]
        vehicles = sorted(set(traffic.claims["vehicle"]))
        if len(rsus) + len(vehicles) > MAX_NODES:
            raise InputError(
                f"The demo starts a process per RSU and vehicle, and at most {MAX_NODES}. For a "
                "larger scenario use `lvs simulate` and `lvs play`."
            )
        liars = set(traffic.truth["vehicle"][traffic.truth["attack"] == SPOOFING])
        self._gated = [v for v in vehicles if v not in liars][:1]
        self._gated += [v for v in vehicles if v in liars][:1]
        self._spaces = {v: _ros_name(v, "vehicle", n) for n, v in enumerate(vehicles)}
        issue(
            keys,
            [
                ("center", "center"),
                *(("rsu", r) for r in rsus),
                *(("vehicle", v) for v in vehicles),
            ],
        )
        write_recording(traffic, out / "simulated", overwrite=True, format="tables")
        (out / "logs").mkdir(exist_ok=True)

        played = {"source": "recording", "file": out / "simulated"}
        for number, rsu in enumerate(rsus):
            self._start("rsu", played | {"rsu": rsu}, name=f"rsu_{_ros_name(rsu, 'n', number)}")
        for vehicle in vehicles:
            self._start("vehicle", played | {"vehicle": vehicle}, space=self._spaces[vehicle])
        self._senders = list(self._children.values())
        for vehicle in self._gated:
            self._start("gnss_gate", {"vehicle": vehicle}, space=self._spaces[vehicle])

    @property
    def node_count(self) -> int:
        return len(self._children)

    def start_center(self, model: Path) -> None:
        """Returns when it is ready."""
        self._start("processing_center", {"model": model})
        probe = Node(f"lvs_demo_probe_{os.getpid()}")
        try:
            if not self._spin([probe], lambda: probe.count_publishers(topics.VERIFICATIONS) > 0):
                raise KeyboardInterrupt
        finally:
            probe.destroy_node()

    def run(self, view: View) -> Outcome:
        """Play the traffic to its end, or until a stop signal."""
        site, traffic = self._traffic.site, self._traffic
        start_s = round(LEAD_S * _slowdown() + time.time())
        for sender in self._senders:
            assert sender.stdin is not None
            with sender.stdin:
                sender.stdin.write(b"/**: {ros__parameters: {start_time_s: %d}}" % start_s)
        outcome = Outcome(replay_shift_ns(traffic, start_s * 10**9))
        last_ns = max(rows["time_ns"].max() for rows in (traffic.claims, traffic.rss))
        end_ns = (last_ns + outcome.shift_ns) // site.window_ns * site.window_ns + site.window_ns
        watcher = _Watcher(view, outcome, start_s + SETTLE_S, end_ns / 1e9)
        monitor = Monitor(watcher, load_keys(self._keys))
        for vehicle in self._gated:
            counts = outcome.fixes[vehicle] = Counter()
            topic = f"/{self._spaces[vehicle]}/{VERIFIED_TOPIC}"
            monitor.create_subscription(NavSatFix, topic, partial(_count_fix, counts), 100)
        with BagWriter(self._out / "bag") as bag:
            recorder = Recorder(bag, [MARKERS_TOPIC])
            stop_s = (end_ns + site.grace_ns) / 1e9 + 0.5
            outcome.finished = self._spin([monitor, recorder], lambda: time.time() > stop_s)
            recorder.write(everything=True)
        return outcome

    def _start(
        self, module: str, parameters: Mapping[str, object], name: str = "", space: str = ""
    ) -> None:
        parameters = {**parameters, "keys": self._keys}
        command = node_command(module, parameters, name, space and f"/{space}", _SITE_TOPICS)
        options = {}
        if "file" in parameters:  # It loads its libraries, then waits on stdin for its start time.
            command[2] = f"import lvs_ros.recordings.files, pandas; {command[2]}"
            command += ["--params-file", "/dev/stdin"]
            options["stdin"] = subprocess.PIPE
        label = name or "_".join(filter(None, (module, space)))
        environment = {"AMENT_PREFIX_PATH": sys.prefix} | dict(os.environ)
        environment["ROS_HOME"] = str(self._keys)  # a gate's hold goes when the keys do
        with (self._out / "logs" / f"{label}.log").open("wb") as log:
            self._children[label] = self._processes.start(
                command, stdout=log, stderr=log, env=environment, **options
            )

    def _spin(self, nodes: Sequence[Node], until: Callable[[], bool]) -> bool:
        def done() -> bool:
            for label, child in self._children.items():
                if child.poll() is not None:
                    log = self._out / "logs" / f"{label}.log"
                    ending = log.read_text(errors="replace")[-2000:]
                    raise ChildProcessError(f"The node {label} has ended. From {log}:\n{ending}")
            return until()

        return spin(*nodes, until=done)


@dataclass
class _Watcher:
    """A `View` that keeps the verdicts, and hides the warnings of starting and stopping."""

    view: View
    outcome: Outcome
    from_s: float
    until_s: float

    def add(self, verdicts: Verdicts, rsu_ids: Sequence[str], window_s: float) -> None:
        if verdicts.window_time_ns[0] / 1e9 + window_s / 2 < self.until_s:
            self.outcome.verdicts.append(verdicts)
            self.view.add(verdicts, rsu_ids, window_s)

    def warn(self, source: str, message: str | None) -> None:
        if self.from_s < time.time() < self.until_s - 1:
            self.view.warn(source, message)

    def refresh(self) -> None:
        if self.outcome.verdicts or time.time() > self.from_s:
            self.view.refresh()


def _slowdown() -> float:
    """How many times longer work takes now than it would on an idle machine."""
    start_s, end_cpu_s = time.monotonic(), time.thread_time() + 0.1
    while time.thread_time() < end_cpu_s:
        pass
    return min((time.monotonic() - start_s) / 0.1, 10)


def _count_fix(counts: Counter[bool], fix: NavSatFix) -> None:
    counts[fix.status.status >= 0] += 1


def _ros_name(name: str, otherwise: str, number: int) -> str:
    return name if name.isascii() and name.isidentifier() else f"{otherwise}{number}"
