"""Writes a site's topics to a bag, each message with its arrival as the log time."""

import importlib.util
import os
import time
from collections import Counter
from collections.abc import Collection
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile

from lvs_ros.messages import TOPIC_TYPES, wire
from lvs_ros.nodes import topics
from lvs_ros.nodes.running import steady_timer
from lvs_ros.recordings.bags import BagWriter
from lvs_ros.recordings.bags.replayed import CLOCK_TYPE

GATE_TOPICS = ("/fix_verified", "/gate_state")
POLL_S = 0.05
FLUSH_S = 1.0
"""A kill or a power loss costs no more than the last this many seconds."""


class Recorder(Node):
    """Records the site in its namespace, `/diagnostics`, its gates' outputs and `extra` topics."""

    def __init__(self, bag: BagWriter, extra: Collection[str] = (), **options: Any) -> None:
        super().__init__(f"lvs_record_{os.getpid()}", **options)
        self.counts: Counter[str] = Counter()
        """Messages written, by full topic name."""
        self._bag = bag
        self._extra = {self.resolve_topic_name(topic) for topic in extra}
        self._drains: dict[str, tuple[str, topics.Drain | None]] = {}
        self._held: list[tuple[int, str, str, bytes]] = []
        measured, judged = topics.best_effort(topics.MAX_DEPTH), topics.reliable(topics.MAX_DEPTH)
        for topic, qos in (
            (topics.SITE, topics.latched()),
            (topics.CLAIMS, measured),
            (topics.RSS, measured),
            (topics.VERIFICATIONS, judged),
            (topics.ATTACKS, judged),
        ):
            self._subscribe(self.resolve_topic_name(topic), TOPIC_TYPES[topic], qos)
        self._subscribe(topics.DIAGNOSTICS, "diagnostic_msgs/msg/DiagnosticArray", measured)
        self._subscribe(topics.CLOCK, CLOCK_TYPE, measured)  # a replay's stamps follow it
        steady_timer(self, POLL_S, self.write)
        steady_timer(self, FLUSH_S, bag.flush)
        steady_timer(self, FLUSH_S / 2, self._discover)

    def write(self, everything: bool = False) -> None:
        """Write what has arrived, in order. What comes meanwhile waits for the next call."""
        now_ns = time.time_ns()
        for topic, (type_name, drain) in self._drains.items():
            self._held += [(ns, topic, type_name, raw) for raw, ns in drain.take()] if drain else []
        arrived, self._held = sorted(self._held, key=lambda entry: entry[0]), []
        # An arrival past this moment is from before the clock was set back.
        meanwhile = range(0) if everything else range(now_ns, time.time_ns() + 1)
        for entry in arrived:
            arrival_ns, topic, type_name, raw = entry
            if arrival_ns in meanwhile:
                self._held.append(entry)
            else:
                self._bag.write(topic, type_name, arrival_ns, raw)
                self.counts[topic] += 1

    def _discover(self) -> None:
        prefix = self.get_namespace().rstrip("/") + "/"
        for topic, type_names in self.get_topic_names_and_types():
            of_a_gate = topic.startswith(prefix) and topic.endswith(GATE_TOPICS)
            if topic not in self._drains and (of_a_gate or topic in self._extra):
                self._subscribe(topic, type_names[0], topics.best_effort(topics.MAX_DEPTH))

    def _subscribe(self, topic: str, type_name: str, qos: QoSProfile) -> None:
        package, _, name = type_name.split("/")
        drain = None
        if type_name in wire.typestore().types and importlib.util.find_spec(package):
            kind = getattr(importlib.import_module(f"{package}.msg"), name)
            drain = topics.drained_subscription(self, kind, topic, qos, raw=True)
        else:
            self.get_logger().warning(f"Skipping {topic}: {type_name} needs `ros2 bag record`.")
        self._drains[topic] = type_name, drain
