"""Publishes a recording's inputs and `/clock`, so that a center judges them as `lvs verify` does.

Each tick goes out only after the center has confirmed the messages before it. DDS's own
acknowledgements would not do: Fast DDS asks for them every three seconds.
"""

import heapq
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from lvs_ros.engine.inbox import MAX_CLOCK_LEAD_NS
from lvs_ros.engine.roster import LINGER_S
from lvs_ros.messages import TOPIC_TYPES
from lvs_ros.messages.claims import claim_stamp_ns
from lvs_ros.messages.reports import report_stamp_ns
from lvs_ros.msg import PositionClaim, RssReport
from lvs_ros.nodes import topics
from lvs_ros.progress import Progress, silent
from lvs_ros.recordings import files
from lvs_ros.recordings.bags import BagReader
from lvs_ros.recordings.bags.replayed import arrivals
from lvs_ros.recordings.bags.traffic import Event, input_events
from lvs_ros.site import Site
from lvs_ros.srv import CatchUp

TICK_S = 0.05
"""Real time between ticks, unless a deadline comes first."""
MAX_SILENCE_S = 1.0
"""Real time after which the rest of a silence is skipped."""
_MAX_IN_FLIGHT = 100
"""More would overflow a socket's buffer, and wait for DDS to send them again."""
_REORDER = 2000
_PATIENCE_S = 30.0
"""Time for DDS to send a lost message again several times."""


class Playlist:
    """A recording's claims and reports in order of arrival. A bag's keep their signatures."""

    def __init__(self, path: Path, site: Path | None, progress: Progress = silent) -> None:
        self._path = path
        if files.is_bag(path):
            opened = files.open_recording(path, site, progress=progress)
            self.site, self.notes, self._tables = opened.site, opened.notes, None
        else:
            self._tables = files.read_recording(path, site, progress=progress)
            self.site, self.notes = self._tables.site, self._tables.notes

    def events(self, progress: Progress = silent) -> Iterator[Event]:
        if self._tables is None:
            topic_of = {TOPIC_TYPES[topic]: topic for topic in (topics.CLAIMS, topics.RSS)}
            stored = arrivals(
                BagReader(self._path),
                lambda _, kind: kind in topic_of or kind == TOPIC_TYPES[topics.SITE],
                lambda _, done: progress("Playing", done),
            )
            yield from _in_order(
                (ns, topic_of[kind], raw) for _, kind, ns, raw in stored if kind in topic_of
            )
            return
        claims, rss = self._tables.claims, self._tables.rss
        arrivals_ns = (rss if len(rss) else claims)["received_ns"]
        for number, event in enumerate(input_events(claims, rss, self.site.window_ns)):
            if number % max(64, len(arrivals_ns) // 1000) == 0:
                progress("Playing", float((arrivals_ns <= event[0]).mean()))
            yield event


def _in_order(events: Iterable[Event]) -> Iterator[Event]:
    """Recorders write each topic in order, but interleave the topics a little loosely."""
    heap: list[tuple[int, int, Event]] = []
    for number, event in enumerate(events):
        heapq.heappush(heap, (event[0], number, event))
        if len(heap) > _REORDER:
            yield heapq.heappop(heap)[2]
    yield from (event for _, _, event in sorted(heap))


def with_ticks(events: Iterable[Event], site: Site, rate: float) -> Iterator[Event | int]:
    """The events, with ticks of `/clock` between them; `rate` 0 gives the fewest.

    The ticks on either side of a message tell a center all that it needs of its arrival: which
    deadlines had passed, and whether it was stamped in the future.
    """
    step_ns = max(1, round(TICK_S * rate * 1e9)) if rate else 2**63
    silence_ns = round(MAX_SILENCE_S * rate * 1e9)
    now_ns, last_ns, ahead = -1, -1, False

    def next_tick_ns() -> int:
        deadline_ns = now_ns + site.window_ns - (now_ns - site.grace_ns) % site.window_ns
        return min(deadline_ns, now_ns + step_ns)

    for event in events:
        arrival_ns = event[0]
        if ahead and arrival_ns > last_ns:
            now_ns, ahead = last_ns + 1, False
            yield now_ns
        while now_ns >= 0 and next_tick_ns() <= min(arrival_ns, last_ns + silence_ns):
            yield (now_ns := next_tick_ns())
        if now_ns < 0 or next_tick_ns() <= arrival_ns:
            yield (now_ns := arrival_ns)
        yield event
        last_ns = max(last_ns, arrival_ns)
        ahead = ahead or _stamp_ns(event) - MAX_CLOCK_LEAD_NS > arrival_ns
    if last_ns >= 0:
        yield last_ns + 1
        # Far enough to close the windows in which the last vehicles linger.
        yield (
            last_ns + MAX_CLOCK_LEAD_NS + round(LINGER_S * 1e9) + 3 * site.window_ns + site.grace_ns
        )


def _stamp_ns(event: Event) -> int:
    _, topic, raw = event
    if topic == topics.CLAIMS:
        return claim_stamp_ns(raw)
    report = topics.decoded(raw, RssReport)
    return report_stamp_ns(report) if report else 0


class Player(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("lvs_play", **options)
        qos = topics.reliable(2 * _MAX_IN_FLIGHT)
        self._outputs = {
            topics.CLAIMS: self.create_publisher(PositionClaim, topics.CLAIMS, qos),
            topics.RSS: self.create_publisher(RssReport, topics.RSS, qos),
            topics.CLOCK: self.create_publisher(Clock, topics.CLOCK, qos),
        }
        self._center: Any = self.create_client(CatchUp, topics.CATCH_UP)
        self._executor = SingleThreadedExecutor(context=self.context)
        self._taken = self._in_flight = 0
        self.played = 0
        self.unconfirmed = 0
        """Messages and ticks that a center was there for, but did not receive."""

    def center_is_ready(self) -> bool:
        """Whether a center under `use_sim_time` is connected to each of our topics."""
        verdicts = self.resolve_topic_name(topics.VERIFICATIONS)
        centers = _owners(self.get_publishers_info_by_topic(verdicts))
        for output in self._outputs.values():
            listeners = self.get_subscriptions_info_by_topic(output.topic_name)
            connected = output.get_subscription_count() >= len(listeners)
            centers &= _owners(listeners) if connected else set()
        return bool(centers) and self._center.service_is_ready()

    def play(self, events: Iterable[Event], site: Site, rate: float) -> None:
        """Returns once the center has judged it all. `rate` 0 is as fast as the center goes."""
        self._executor.add_node(self)
        self._settle()
        due_s, before_ns = time.monotonic(), None
        for item in with_ticks(events, site, rate):
            if isinstance(item, int):
                if rate and before_ns is not None:
                    due_s += min((item - before_ns) / 1e9 / rate, TICK_S)
                    due_s = max(due_s, time.monotonic() - MAX_SILENCE_S)  # no rush after a stall
                    time.sleep(max(0, due_s - time.monotonic()))
                before_ns = item
                if self._in_flight:
                    self._settle()
                self._send(topics.CLOCK, Clock(clock=Time(nanoseconds=item).to_msg()))
                self._settle()
            else:
                self._send(*item[1:])
                self.played += 1
                if self._in_flight >= _MAX_IN_FLIGHT:
                    self._settle()
        self._executor.remove_node(self)

    def _send(self, topic: str, message: object) -> None:
        self._outputs[topic].publish(message)
        self._in_flight += 1

    def _settle(self) -> None:
        """Wait until the center, if there is one, has judged everything that was sent."""
        expected, self._in_flight = self._taken + self._in_flight, 0
        asked, give_up_s = 0, time.monotonic() + _PATIENCE_S
        while self._center.service_is_ready():
            answer = self._center.call_async(CatchUp.Request())
            self._executor.spin_until_future_complete(answer, timeout_sec=1.0)
            if not answer.done():  # busy, or gone and not yet forgotten by DDS
                self._center.remove_pending_request(answer)
                continue
            self._taken = answer.result().taken
            if self._taken >= expected:
                return
            if time.monotonic() > give_up_s:
                self.unconfirmed += expected - self._taken
                return
            time.sleep(min(TICK_S, asked * 0.001))
            asked += 1


def _owners(endpoints: Iterable[Any]) -> set[str]:
    return {f"{e.node_namespace.rstrip('/')}/{e.node_name}" for e in endpoints}
