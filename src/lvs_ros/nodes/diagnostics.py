"""Publishes a node's health on `/diagnostics`, and logs what changes."""

import time
from collections.abc import Callable, Iterable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from lvs_ros.nodes import topics
from lvs_ros.nodes.running import steady_timer
from lvs_ros.sensors.health import ERROR, OK, STALE, WARN, Level, Status

__all__ = ["ERROR", "OK", "STALE", "WARN", "Diagnostics", "Rate", "Status"]

PERIOD_S = 1.0


class Diagnostics:
    """Calls `report` once a second, whatever the wall clock or `/clock` does."""

    def __init__(self, node: Node, report: Callable[[], Iterable[Status]]) -> None:
        self._node = node
        self._report = report
        self._levels: dict[str, Level] = {}
        self._publisher = node.create_publisher(
            DiagnosticArray, topics.DIAGNOSTICS, topics.reliable()
        )
        steady_timer(node, PERIOD_S, self.publish)

    def publish(self) -> None:
        """Report now; for a change that should not wait for the next second."""
        statuses = list(self._report())
        owner = self._node.get_fully_qualified_name()
        array = DiagnosticArray(status=[_to_message(status, owner) for status in statuses])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
        for status in statuses:
            if status.level != self._levels.get(status.name, OK):
                self._log(status)
        self._levels = {status.name: status.level for status in statuses}

    def _log(self, status: Status) -> None:
        # Ids come off the network, and must not drive the terminal.
        text = f"{status.name}: {status.message}"
        text = text if text.isprintable() else repr(text)
        logger = self._node.get_logger()
        if status.level == OK:  # rclpy ties each call site to one severity
            logger.info(text)
        elif status.level == ERROR:
            logger.error(text)
        else:
            logger.warning(text)


class Rate:
    """Turns a running count into events per second since it was last asked."""

    def __init__(self) -> None:
        self._count, self._time_s = 0, time.monotonic()

    def update(self, count: int) -> float:
        now_s = time.monotonic()
        rate = (count - self._count) / max(now_s - self._time_s, 1e-9)
        self._count, self._time_s = count, now_s
        return rate


def _to_message(status: Status, owner: str) -> DiagnosticStatus:
    return DiagnosticStatus(
        level=status.level.value,
        name=f"{owner}: {status.name}",
        message=status.message,
        hardware_id=owner,
        values=[
            KeyValue(key=key, value=f"{value:.6g}" if isinstance(value, float) else str(value))
            for key, value in status.values.items()
        ],
    )
