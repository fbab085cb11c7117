"""Fixes to and from `sensor_msgs/NavSatFix` topics."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import TwistStamped, TwistWithCovarianceStamped
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import NavSatFix, NavSatStatus

from lvs_ros.nodes import topics
from lvs_ros.sensors.gnss.fix import Fix, from_navsatfix, is_position, speed_and_heading, stamp_ns

FIX_TOPIC, VELOCITY_TOPIC = "fix", "fix_velocity"
VELOCITY_TYPES = {"twist": TwistStamped, "twist_with_covariance": TwistWithCovarianceStamped}
_MAX_VELOCITY_AGE_NS = 300_000_000
_QUEUE_DEPTH = 50


class NavSatInput:
    """Subscribes best-effort, which hears reliable and best-effort drivers alike."""

    def __init__(self, node: Node, velocity: str, counts: Counter[str]) -> None:
        """`velocity` is a key of `VELOCITY_TYPES`, or "none". Its x is east and its y north."""
        qos = topics.best_effort(_QUEUE_DEPTH)
        self._fixes = topics.drained_subscription(node, NavSatFix, FIX_TOPIC, qos)
        kind = VELOCITY_TYPES.get(velocity)
        self._velocities = kind and topics.drained_subscription(node, kind, VELOCITY_TOPIC, qos)
        self._velocity = (0, math.nan, math.nan)
        self._counts = counts

    @property
    def topic(self) -> str:
        return str(self._fixes.subscription.topic_name)

    def read(self) -> list[tuple[Fix, int]]:
        """The fixes that wait, each with its arrival time."""
        messages = self._fixes.take()
        velocities = [self._velocity]
        for message, arrival_ns in self._velocities.take() if self._velocities else []:
            linear = getattr(message.twist, "twist", message.twist).linear
            velocities.append((arrival_ns, *speed_and_heading(linear.x, linear.y)))
        self._velocity = velocities[-1]
        fixes = []
        for message, arrival_ns in messages:
            self._counts["malformed_stamp"] += stamp_ns(message.header.stamp) is None
            fix = from_navsatfix(message)
            age_ns, speed, heading = min((abs(arrival_ns - at), *rest) for at, *rest in velocities)
            if fix.has_position and age_ns <= _MAX_VELOCITY_AGE_NS:
                fix = replace(fix, speed_mps=speed, heading_deg=heading)
            fixes.append((fix, arrival_ns))
        return fixes


def navsatfix(claim: np.void) -> NavSatFix:
    """A recorded claim as its driver would have published it."""
    latitude, longitude = float(claim["latitude"]), float(claim["longitude"])
    message = NavSatFix(latitude=latitude, longitude=longitude, altitude=math.nan)
    message.header.stamp = Time(nanoseconds=int(claim["time_ns"])).to_msg()
    message.header.frame_id = "gnss"
    fixed = is_position(latitude, longitude)
    message.status.status = NavSatStatus.STATUS_FIX if fixed else NavSatStatus.STATUS_NO_FIX
    message.status.service = NavSatStatus.SERVICE_GPS
    if claim["accuracy_m"] > 0:
        message.position_covariance[::4] = claim["accuracy_m"] ** 2
        message.position_covariance_type = NavSatFix.COVARIANCE_TYPE_APPROXIMATED
    return message
