"""Topic names and QoS, and a cheap way to take many messages."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.subscription import Subscription

from lvs_ros import messages

# Relative, so that a namespace gives a site its own set.
RSS = messages.RSS_TOPIC
CLAIMS = messages.CLAIMS_TOPIC
VERIFICATIONS = messages.VERIFICATIONS_TOPIC
ATTACKS = messages.ATTACKS_TOPIC
SITE = messages.SITE_TOPIC
CATCH_UP = "lvs/catch_up"
# Global by ROS convention. Each status names its node, namespace included.
DIAGNOSTICS = "/diagnostics"
CLOCK = "/clock"

MAX_DEPTH = 5000
"""Fast DDS holds no more than this per subscription, whatever depth is asked for."""


def reliable(depth: int = 10) -> QoSProfile:
    """For publishers, which then reach every kind of subscriber, and for readers of verdicts."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.RELIABLE)


def best_effort(depth: int = 10) -> QoSProfile:
    """For subscribers of measurements, which then hear every kind of publisher."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def latched() -> QoSProfile:
    """For `lvs/site`, whose one message also reaches those who subscribe later."""
    return QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def decoded(raw: bytes, kind: type) -> Any:
    """The message, or None if it is malformed. In the executor, that would end the node."""
    try:
        return deserialize_message(raw, kind)
    except (RuntimeError, SystemError, ValueError, MemoryError):
        return None


@dataclass(frozen=True)
class Drain:
    """A subscription that the executor leaves alone. Its owner empties it from a timer."""

    subscription: Subscription
    take: Callable[[], list[tuple[Any, int]]]
    """The waiting messages, oldest first, each with its arrival in Unix nanoseconds."""


class _NeverExecuted(ReentrantCallbackGroup):
    def can_execute(self, entity: object) -> Any:
        return False


def drained_subscription(
    node: Node, kind: type, topic: str, qos: QoSProfile, raw: bool = False
) -> Drain:
    """Subscribe without a callback. One `take` returns at most `qos.depth` messages.

    The executor is most of what a small message costs, and it hides the arrival time. The handle's
    `take_message` is private, but the same in Humble, Jazzy and Kilted. Only this function uses it.
    """
    subscription = node.create_subscription(
        kind, topic, lambda message: None, qos, callback_group=_NeverExecuted(), raw=raw
    )

    def take() -> list[tuple[Any, int]]:
        arrived = []
        with subscription.handle:
            take_message = subscription.handle.take_message
            for _ in range(qos.depth):
                if (taken := take_message(kind, raw)) is None:
                    break
                # Cyclone DDS leaves the arrival time at zero.
                arrived.append((taken[0], taken[1]["received_timestamp"] or time.time_ns()))
        return arrived

    return Drain(subscription, take)
