"""Takes the center's inputs off the wire, each with its arrival time, live or in a replay."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from lvs_ros.messages import Message
from lvs_ros.messages.claims import claim_stamp_ns
from lvs_ros.messages.reports import report_stamp_ns
from lvs_ros.msg import PositionClaim, RssReport
from lvs_ros.nodes import topics
from lvs_ros.nodes.running import steady_timer
from lvs_ros.srv import CatchUp

POLL_NS = 50_000_000
"""The queues are emptied this often, and at each window's deadline."""
MIN_CLOCK_STEP_NS = 100_000_000
"""A smaller correction of the system clock moves no vehicle by more than its GPS error."""
MAX_HELD = 50_000
"""Messages per topic that wait for the next `/clock`. Older ones give way."""
_REMATCH_S = 0.1

Timed = list[tuple[Any, int]]


@dataclass(frozen=True)
class Arrivals:
    """Everything that arrived up to `now_ns`, each message with its arrival on the same clock."""

    claims: list[tuple[bytes, int]]
    """Serialised, since a batch decodes much faster than its messages would."""
    reports: list[tuple[Message, int]]
    now_ns: int
    clock_step_ns: int = 0
    """How far the clock jumped just before, if nothing earlier can be compared with this."""


class LiveInputs:
    """Time is the system clock."""

    def __init__(self, node: Node, drops: Counter[str]) -> None:
        self._drops = drops
        qos = topics.best_effort(topics.MAX_DEPTH)
        self._claims = topics.drained_subscription(node, PositionClaim, topics.CLAIMS, qos, True)
        self._reports = topics.drained_subscription(node, RssReport, topics.RSS, qos, True)
        self._offset_ns = time.time_ns() - time.monotonic_ns()

    def take(self) -> Iterator[Arrivals]:
        # Read the time first: whatever met a deadline before it is then in the queues.
        before_ns, now_ns, after_ns = time.monotonic_ns(), time.time_ns(), time.monotonic_ns()
        claims, reports = self._claims.take(), self._reports.take()
        step_ns = 0
        if after_ns - before_ns < MIN_CLOCK_STEP_NS // 10:  # else we were paused in between
            step_ns, self._offset_ns = now_ns - after_ns - self._offset_ns, now_ns - after_ns
        if abs(step_ns) < MIN_CLOCK_STEP_NS:
            yield Arrivals(claims, _deserialised(reports, self._drops), now_ns)
        else:
            self._drops["clock_step"] += len(claims) + len(reports)
            yield Arrivals([], [], now_ns, step_ns)


class ReplayInputs:
    """Time is `/clock`.

    A message counts as having arrived between the two ticks that it really came between, as near
    to its own stamp as that allows. So how often this is polled changes no verdict, and what was
    late in a recording is late again.
    """

    def __init__(self, node: Node, drops: Counter[str], poll: Callable[[], None]) -> None:
        self._node = node
        self._poll = poll
        self._drops = drops
        # rclpy's own subscription costs an executor round per tick, and keeps only the last.
        for subscription in list(node.subscriptions):
            if subscription.msg_type is Clock:
                node.destroy_subscription(subscription)
        self._clock = _Lossless(node, Clock, topics.CLOCK, raw=False)
        self._claims = _Lossless(node, PositionClaim, topics.CLAIMS, raw=True)
        self._reports = _Lossless(node, RssReport, topics.RSS, raw=True)
        self._held_claims: Timed = []
        self._held_reports: Timed = []
        self._now_ns = 0
        node.create_service(CatchUp, topics.CATCH_UP, self._catch_up)

    def _catch_up(self, _: object, response: Any) -> Any:
        self._poll()
        response.taken = self._clock.taken + self._claims.taken + self._reports.taken
        return response

    def take(self) -> Iterator[Arrivals]:
        ticks = self._clock.take()  # first, so that all that came before them is in the queues
        self._held_claims += self._claims.take()
        self._held_reports += _deserialised(self._reports.take(), self._drops)
        times_ns, step_ns = [self._now_ns], 0
        came_ns: list[int] = []
        for tick, at_ns in ticks:
            time_ns = max(0, tick.clock.sec * 10**9 + tick.clock.nanosec)
            if time_ns < times_ns[-1]:
                if came_ns:
                    yield self._release(times_ns, came_ns, step_ns)
                times_ns, came_ns, step_ns = [0], [], time_ns - times_ns[-1]
            times_ns.append(time_ns)
            came_ns.append(max(at_ns, *came_ns[-1:], 0))
        if came_ns:
            yield self._release(times_ns, came_ns, step_ns)
        for held in (self._held_claims, self._held_reports):
            if len(held) > MAX_HELD:
                self._drops["no_clock"] += len(held) - MAX_HELD
                del held[:-MAX_HELD]

    def _release(self, times_ns: list[int], came_ns: list[int], step_ns: int) -> Arrivals:
        """`times_ns[k + 1]` is the tick that came at `came_ns[k]` of the system clock."""

        def timed(held: Timed, stamp_ns: Callable[[Any], int]) -> Timed:
            due = [(m, bisect_left(came_ns, at_ns)) for m, at_ns in held if at_ns <= came_ns[-1]]
            held[:] = [entry for entry in held if entry[1] > came_ns[-1]]
            return [(m, max(times_ns[k], min(stamp_ns(m), times_ns[k + 1] - 1))) for m, k in due]

        self._now_ns = times_ns[-1]
        clock: Any = self._node.get_clock()
        clock.set_ros_time_override(Time(nanoseconds=self._now_ns, clock_type=clock.clock_type))
        return Arrivals(
            timed(self._held_claims, claim_stamp_ns),
            timed(self._held_reports, report_stamp_ns),
            self._now_ns,
            step_ns,
        )


class _Lossless:
    """A reliable drain, which turns best-effort while a publisher offers no more than that."""

    def __init__(self, node: Node, kind: type, topic: str, raw: bool) -> None:
        self._node = node
        self._subscribe = lambda qos: topics.drained_subscription(node, kind, topic, qos, raw)
        self._drain = self._subscribe(topics.reliable(topics.MAX_DEPTH))
        self._left_over: Timed = []
        self.taken = 0
        steady_timer(node, _REMATCH_S, self._rematch)

    def take(self) -> Timed:
        taken, self._left_over = self._left_over + self._drain.take(), []
        self.taken += len(taken)
        return taken

    def _rematch(self) -> None:
        subscription = self._drain.subscription
        offers = self._node.get_publishers_info_by_topic(subscription.topic_name)
        lossy = any(o.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for o in offers)
        qos = (topics.best_effort if lossy else topics.reliable)(topics.MAX_DEPTH)
        if qos.reliability != subscription.qos_profile.reliability:
            self._left_over += self._drain.take()
            self._node.destroy_subscription(subscription)
            self._drain = self._subscribe(qos)


def _deserialised(reports: Timed, drops: Counter[str]) -> Timed:
    whole = [(report, at) for raw, at in reports if (report := topics.decoded(raw, RssReport))]
    drops["rss_malformed"] += len(reports) - len(whole)
    return whole
