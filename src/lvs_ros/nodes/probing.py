"""Looks at a live ROS graph for `lvs doctor` and `lvs survey`. It publishes nothing."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise, product
from statistics import median

import rclpy
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSCompatibility, qos_check_compatible
from sensor_msgs.msg import NavSatFix

from lvs_ros.messages import CLAIMS_TOPIC, RSS_TOPIC, VERIFICATIONS_TOPIC
from lvs_ros.msg import PositionClaim, RssReport
from lvs_ros.nodes import topics
from lvs_ros.nodes.running import ros_session
from lvs_ros.progress import Progress, silent
from lvs_ros.sensors.gnss.fix import Fix, from_navsatfix
from lvs_ros.sensors.health import ERROR, OK, WARN, SourceDown, Status
from lvs_ros.site import Site

_FIX_TYPE = "sensor_msgs/msg/NavSatFix"
_DISCOVERY_S = 5.0
_DISCOVERY_FIX = (
    "Give every host the same ROS_DOMAIN_ID and namespace, unset ROS_LOCALHOST_ONLY, open UDP "
    "7400 and up, and set ROS_STATIC_PEERS where multicast does not pass."
)


@contextmanager
def _probe(namespace: str | None = None) -> Iterator[Node]:
    with ros_session([]):
        node = rclpy.create_node(f"lvs_probe_{os.getpid()}", namespace=namespace)
        try:
            yield node
        finally:
            node.destroy_node()


def _wait(duration_s: float, each: Callable[[float], object]) -> None:
    start_s = time.monotonic()
    while (elapsed_s := time.monotonic() - start_s) < duration_s:
        time.sleep(0.05)
        if each(elapsed_s / duration_s):
            return


def listen_to_fixes(
    topic: str, duration_s: float, progress: Progress = silent
) -> list[tuple[Fix, int]]:
    """The fixes of that long, each with its arrival time. Raises `SourceDown` if none came."""
    fixes: list[tuple[Fix, int]] = []
    with _probe() as node:
        try:
            drain = topics.drained_subscription(node, NavSatFix, topic, topics.best_effort(100))
        except InvalidTopicNameException as error:
            raise SourceDown(f"{topic!r} is not a topic name, such as /gnss/fix.") from error

        def take(done: float) -> None:
            fixes.extend((from_navsatfix(message), at_ns) for message, at_ns in drain.take())
            progress(f"Listening to {topic}", done)

        _wait(_DISCOVERY_S, lambda _: node.count_publishers(topic))
        _wait(duration_s if node.count_publishers(topic) else 0, take)
        if not fixes:
            others = [
                name for name, kinds in node.get_topic_names_and_types() if _FIX_TYPE in kinds
            ]
            live = ", ".join(filter(node.count_publishers, others)) or "none"
            raise SourceDown(
                f"Nothing arrives on {topic}. Start the GNSS driver, or name its topic. "
                f"NavSatFix topics with a publisher: {live}."
            )
    return fixes


def check_graph(site: Site | None, namespace: str | None, duration_s: float) -> Iterator[Status]:
    """Discovery, QoS, and the clock of each RSU and vehicle against this host's."""
    stamps: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    with _probe(namespace) as node:
        drains = {
            role: topics.drained_subscription(node, kind, topic, topics.best_effort(1000))
            for role, kind, topic in (
                ("rsu", RssReport, RSS_TOPIC),
                ("vehicle", PositionClaim, CLAIMS_TOPIC),
            )
        }

        def take(done: float) -> None:
            for role, drain in drains.items():
                for message, at_ns in drain.take():
                    stamps[role, getattr(message, role)].append((message.time_ns, at_ns))

        _wait(_DISCOVERY_S, lambda _: len(node.get_node_names()) > 1)
        _wait(duration_s + (site.window_s if site else 0), take)
        yield from _check_discovery(node, site, {name for role, name in stamps if role == "rsu"})
        yield from _check_qos(node)
    for (role, name), seen in sorted(stamps.items())[:100]:
        yield from _check_clock(role, name, seen, site)


def _check_discovery(node: Node, site: Site | None, reporting: set[str]) -> Iterator[Status]:
    domain = f"domain {os.environ.get('ROS_DOMAIN_ID') or 0}"
    others = len(node.get_node_names()) - 1
    if others < 1:
        yield Status(
            "discovery", WARN, f"No other node is in {domain}. If some run: {_DISCOVERY_FIX}"
        )
        return
    yield Status("discovery", OK, f"Other nodes in {domain}: {others}.")
    if not node.count_publishers(node.resolve_topic_name(VERIFICATIONS_TOPIC)):
        yield Status(
            "center", WARN, f"No processing center is in sight. If it runs: {_DISCOVERY_FIX}"
        )
    if silent_rsus := [rsu for rsu in (site.rsu_ids if site else ()) if rsu not in reporting]:
        fix = "Run `lvs doctor --interface NAME` there; an RSU whose card is down sends nothing."
        yield Status("reports", WARN, f"No report from {', '.join(silent_rsus)}. {fix}")


def _check_qos(node: Node) -> Iterator[Status]:
    faults = set()
    for topic, kinds in node.get_topic_names_and_types():
        if any(kind == _FIX_TYPE or kind.startswith("lvs_ros/") for kind in kinds):
            ends = (
                node.get_publishers_info_by_topic(topic),
                node.get_subscriptions_info_by_topic(topic),
            )
            for sender, receiver in product(*ends):
                verdict, reason = qos_check_compatible(sender.qos_profile, receiver.qos_profile)
                if sender.topic_type != receiver.topic_type:
                    reason = f"it is {sender.topic_type}, not {receiver.topic_type}; remap one"
                elif verdict == QoSCompatibility.ERROR:
                    reason = reason.removeprefix("ERROR: ").rstrip(";")
                    reason += ". Make the subscriber best-effort and volatile"
                else:
                    continue
                faults.add(
                    f"{receiver.node_name} cannot hear {sender.node_name} on {topic}: {reason}."
                )
    yield from (Status("qos", ERROR, fault) for fault in sorted(faults)[:20])
    if not faults:
        yield Status("qos", OK, "No publisher and subscriber of fixes or lvs topics are at odds.")


def _check_clock(
    role: str, name: str, seen: list[tuple[int, int]], site: Site | None
) -> Iterator[Status]:
    """A report is stamped at its window's start and sent at its end."""
    steps_ns = [b[0] - a[0] for a, b in pairwise(seen) if b[0] > a[0]]
    if role == "rsu" and not site and not steps_ns:
        return
    held_ns = 0 if role == "vehicle" else site.window_ns if site else min(steps_ns)
    offset_s = median(stamp_ns + held_ns - at_ns for stamp_ns, at_ns in seen) / 1e9
    grace_s = site.grace_s if site else Site.model_fields["grace_s"].default
    message = f"{offset_s:+,.3f} s from this host's, network delay included."
    if abs(offset_s) < max(grace_s, 0.05):
        yield Status(f"clock of {name}", OK, message)
    else:
        fix = "Run chrony on both against one server; `sudo chronyc makestep` corrects at once."
        yield Status(f"clock of {name}", ERROR, f"{message} It misses its windows. {fix}")
