"""When a bag's claims and reports arrived, also if it was recorded from a replay.

A recorder logs by the system clock, while a replay's stamps and its center follow `/clock`.
"""

from collections.abc import Iterator

from lvs_ros.messages import CLAIMS_TOPIC, RSS_TOPIC, SITE_TOPIC, TOPIC_TYPES, wire
from lvs_ros.messages.claims import claim_stamp_ns
from lvs_ros.messages.reports import report_stamp_ns
from lvs_ros.progress import Progress
from lvs_ros.recordings.bags.reader import BagReader
from lvs_ros.recordings.bags.storage import Stored, Wanted

CLOCK_TYPE = "rosgraph_msgs/msg/Clock"
_CLAIM, _REPORT, _SITE = (TOPIC_TYPES[topic] for topic in (CLAIMS_TOPIC, RSS_TOPIC, SITE_TOPIC))
_MAX_HELD = 50_000
"""Messages that wait for the next tick."""


def arrivals(bag: BagReader, wanted: Wanted, progress: Progress) -> Iterator[Stored]:
    """`bag.messages`, with a replayed input's log time put between the ticks around it.

    Once the bag has shown a signed site, its center was live, and `/clock` is someone else's.
    """
    held: list[Stored] = []
    tick_ns, live = None, False
    for stored in bag.messages(lambda t, kind: kind == CLOCK_TYPE or wanted(t, kind), progress):
        _, kind, _, raw = stored
        if kind == _SITE and (site := wire.deserialize(raw, kind)):
            live = live or len(site.tag) > 0
        if kind != CLOCK_TYPE:
            held.append(stored)
            if tick_ns is None or len(held) > _MAX_HELD:
                yield from held
                held, tick_ns = [], None
        elif not live and (tick := wire.deserialize(raw, kind)):
            before_ns, tick_ns = tick_ns or 0, max(0, tick.clock.sec * 10**9 + tick.clock.nanosec)
            yield from (_between(entry, before_ns, tick_ns) for entry in held)
            held = []
    yield from (_between(entry, tick_ns or 0, 0) for entry in held)


def _between(stored: Stored, before_ns: int, after_ns: int) -> Stored:
    """As near to its stamp as the ticks allow, unless the log time is nearer still."""
    topic, kind, log_ns, raw = stored
    if kind == _CLAIM:
        stamp_ns = claim_stamp_ns(raw)
    elif kind == _REPORT and (report := wire.deserialize(raw, kind)):
        stamp_ns = report_stamp_ns(report)
    else:
        return stored
    replayed_ns = max(before_ns, min(stamp_ns, after_ns - 1))
    return topic, kind, min(log_ns, replayed_ns, key=lambda ns: abs(ns - stamp_ns)), raw
