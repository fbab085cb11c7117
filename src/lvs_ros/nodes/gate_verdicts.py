"""Picks one vehicle's authentic, fresh verdicts out of `lvs/verifications`."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rclpy.node import Node

from lvs_ros.gate import NO_VERDICT, WRONG_CLOCK, Freshness, GatePolicy
from lvs_ros.gate import STALE as OVERDUE
from lvs_ros.msg import Verifications
from lvs_ros.nodes import topics
from lvs_ros.nodes.diagnostics import ERROR, OK, STALE, WARN, Rate, Status
from lvs_ros.security import Checker, Keys

WARN_AFTER_DROP_S = 5.0


class Entry(NamedTuple):
    """One vehicle's part of a `Verifications` message, under the same names."""

    time_ns: int
    window_ns: int
    verdict: str
    attack: str
    claimed_latitude_deg: float
    estimated_latitude_deg: float
    estimated_longitude_deg: float
    estimated_var_east_m2: float
    estimated_var_north_m2: float
    estimated_cov_east_north_m2: float


class OwnVerdicts:
    """Calls `judge` with each entry that counts, and `rewind` when a replay starts over.

    `note_age` gets the age and the window of each authentic one, in seconds, even if it is too old.
    """

    def __init__(
        self,
        node: Node,
        vehicle: str,
        policy: GatePolicy,
        keys: Keys | None,
        replay: bool,
        judge: Callable[[Entry], None],
        note_age: Callable[[float, float], None],
        rewind: Callable[[], None],
    ) -> None:
        self._node, self._vehicle, self._keys, self._replay = node, vehicle, keys, replay
        self._judge, self._note_age, self._rewind = judge, note_age, rewind
        self._arrived_ns = self._wall_ns()
        self._checker = Checker(keys, None if replay else self._arrived_ns)
        self._freshness = Freshness(policy)
        self._drops: Counter[str] = Counter()
        self._dropped_s: dict[str, float] = {}
        self._accepted, self._rate = 0, Rate()
        self._age_s = float("nan")
        self._subscription = node.create_subscription(
            Verifications, topics.VERIFICATIONS, self._take, topics.reliable(), raw=True
        )

    def _wall_ns(self) -> int:
        return self._node.get_clock().now().nanoseconds if self._replay else time.time_ns()

    def _take(self, raw: bytes) -> None:
        before_ns, self._arrived_ns = self._arrived_ns, self._wall_ns()
        if self._replay and self._arrived_ns < before_ns:  # the same sequence numbers come again
            self._checker = Checker(self._keys)
            self._rewind()
        if self._vehicle.encode() + b"\0" not in raw:  # far cheaper than decoding a whole fleet
            return
        if (message := topics.decoded(raw, Verifications)) is None:
            return self._drop("malformed")
        if self._vehicle not in message.vehicle:
            return
        accepted = self._checker.accepts(message, self._arrived_ns)
        refusal = "" if accepted else self._checker.drops.popitem()[0]  # its only count
        end_ns = message.time_ns + message.window_ns
        if refusal in ("", "stale"):
            self._age_s = (self._arrived_ns - end_ns) / 1e9
            self._note_age(self._age_s, message.window_ns / 1e9)
        if refusal:
            return self._drop(refusal)
        row = message.vehicle.index(self._vehicle)
        try:
            values = [getattr(message, name)[row] for name in Entry._fields[2:]]
        except IndexError:
            return self._drop("malformed")
        if fault := self._freshness.fault(end_ns, self._arrived_ns):
            return self._drop(fault)
        self._accepted += 1
        self._judge(Entry(message.time_ns, message.window_ns, *values))

    def _drop(self, cause: str) -> None:
        self._drops[cause] += 1
        self._dropped_s[cause] = time.monotonic()

    def statuses(self, evidence: str) -> Iterator[Status]:
        """`evidence` is that of `Gate`."""
        values = {
            "accepted": self._accepted,
            "rate_hz": self._rate.update(self._accepted),
            "latency_s": self._age_s,
            **{f"dropped_{cause}": count for cause, count in sorted(self._drops.items())},
        }
        since_s = time.monotonic() - WARN_AFTER_DROP_S
        recent = sorted(cause for cause, at_s in self._dropped_s.items() if at_s > since_s)
        if evidence == WRONG_CLOCK:
            yield Status("verdicts", ERROR, self._why_misdated(), values)
        elif evidence in (OVERDUE, NO_VERDICT):
            yield Status("verdicts", STALE, self._why_none(recent), values)
        elif recent and recent != ["stale"]:  # the window under way at the start is always stale
            yield Status("verdicts", WARN, f"refusing some: {', '.join(recent)}", values)
        else:
            yield Status("verdicts", OK, "receiving", values)

        if fault := self._checker.refresh():
            yield Status("keys", ERROR, f"{fault} The keys from before stay in force.")
        elif self._keys is None:
            yield Status("keys", OK if self._replay else WARN, "accepting unsigned verdicts")
        else:
            yield Status("keys", OK, "checking the center's signature")

    def _why_misdated(self) -> str:
        about = f"this host's clock is about {max(abs(self._age_s), 1):.0f} s"
        if self._age_s < 0:
            return f"{about} behind the center's. Synchronise it, for example with chrony"
        return (
            f"{about} ahead of the center's, or verdicts are that late. Synchronise it, for "
            "example with chrony, and keep max_verdict_age_s above the site's grace_s"
        )

    def _why_none(self, recent: list[str]) -> str:
        topic = self._subscription.topic_name
        if {"old", "future", "stale"} & set(recent):
            return f"waiting for a fresh verdict; refused: {', '.join(recent)}"
        if recent:
            return f"refusing verdicts ({', '.join(recent)}); are both keys from one `lvs keys`?"
        if not self._node.count_publishers(topic):
            return f"nothing publishes {topic}; start the center, or remap {topics.VERIFICATIONS}"
        return (
            f"no claim of {self._vehicle} is being judged; check the vehicle node, its clock, and "
            "the center's diagnostics"
        )
