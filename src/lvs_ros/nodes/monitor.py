"""Listens to a site's verdicts and diagnostics, for a live view."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from lvs_ros.engine.verdicts import Verdicts
from lvs_ros.messages import Message, verdict_columns
from lvs_ros.msg import Attacks, Verifications
from lvs_ros.nodes import topics
from lvs_ros.nodes.diagnostics import OK
from lvs_ros.nodes.running import steady_timer
from lvs_ros.security import Checker, Keys

MAX_WAITING = 100
"""Messages that wait for their window's other half."""
REFRESH_S = 0.1
MAX_AGE_NS = 5_000_000_000
"""The windows under way at the start are always refused, and are younger than this."""


class View(Protocol):
    def add(self, verdicts: Verdicts, rsu_ids: Sequence[str], window_s: float) -> None: ...
    def warn(self, source: str, message: str | None) -> None: ...
    def refresh(self) -> None: ...


class Monitor(Node):
    """With `keys`, it shows only the verdicts that a center has signed."""

    def __init__(self, view: View, keys: Keys | None = None, **options: Any) -> None:
        super().__init__(f"lvs_monitor_{os.getpid()}", **options)
        self._view = view
        self._checker = Checker(keys, time.time_ns())
        self._waiting: dict[int, dict[type, Message]] = {}
        for kind, topic in ((Verifications, topics.VERIFICATIONS), (Attacks, topics.ATTACKS)):
            self._listen(kind, topic, self._take_half)
        self._listen(DiagnosticArray, topics.DIAGNOSTICS, self._take_diagnostics)
        steady_timer(self, REFRESH_S, view.refresh)
        steady_timer(self, 1.0, self._checker.refresh)

    def _listen(self, kind: type, topic: str, take: Callable[[Message], None]) -> None:
        def decode(raw: bytes) -> None:
            if (message := topics.decoded(raw, kind)) is None:
                self._view.warn(topic, "skipping malformed messages")
            else:
                take(message)

        self.create_subscription(kind, topic, decode, topics.reliable(MAX_WAITING), raw=True)

    def _take_half(self, message: Message) -> None:
        if not self._checker.accepts(message, time.time_ns()):
            if (cause := self._checker.drops.popitem()[0]) != "stale":
                self._view.warn("monitor", f"refusing verdicts ({cause})")
            elif time.time_ns() - message.time_ns - message.window_ns > MAX_AGE_NS:
                self._view.warn("monitor", "refusing old verdicts; is this host's clock ahead?")
            return
        halves = self._waiting.setdefault(message.time_ns, {})
        halves[type(message)] = message
        if len(halves) == 2:
            del self._waiting[message.time_ns]
            self._show(halves[Verifications], halves[Attacks])
        elif len(self._waiting) > MAX_WAITING:
            del self._waiting[next(iter(self._waiting))]

    def _show(self, verifications: Message, attacks: Message) -> None:
        try:
            alive, jammed = (
                np.array(flags, bool).reshape(1, len(attacks.rsu))
                for flags in (attacks.rsu_alive, attacks.rsu_jammed)
            )
            columns = verdict_columns(verifications, attacks)
        except ValueError:
            return self._view.warn(topics.VERIFICATIONS, "skipping malformed messages")
        verdicts = Verdicts(np.array([attacks.time_ns]), alive, jammed, columns)
        self._view.add(verdicts, attacks.rsu, attacks.window_ns / 1e9)

    def _take_diagnostics(self, array: DiagnosticArray) -> None:
        """`/diagnostics` is global, so keep to the nodes in and below our namespace."""
        prefix = self.get_namespace().rstrip("/") + "/"
        for status in array.status:
            if status.name.startswith(prefix):
                source = status.name.removeprefix(prefix)
                self._view.warn(source, None if status.level == OK else status.message)
