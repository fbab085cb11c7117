"""The `gnss_gate` node: `fix` in, `fix_verified` out. It is not safety-certified."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import Field
from rclpy.node import Node
from sensor_msgs.msg import NavSatFix

from lvs_ros.engine.verdicts import JAMMING, REJECTED, UNKNOWN, VERIFIED
from lvs_ros.errors import InputError
from lvs_ros.gate import (
    HOLD_EXPIRED,
    NO_VERDICT,
    WRONG_CLOCK,
    Gate,
    GatePolicy,
    Judgement,
    Position,
)
from lvs_ros.msg import GateState
from lvs_ros.nodes import diagnostics, topics
from lvs_ros.nodes.diagnostics import ERROR, OK, WARN, Diagnostics, Rate, Status
from lvs_ros.nodes.gate_hold import HoldFile
from lvs_ros.nodes.gate_verdicts import Entry, OwnVerdicts
from lvs_ros.nodes.navsat import FIX_TOPIC
from lvs_ros.nodes.parameters import declare_settings
from lvs_ros.nodes.radio_fix import RadioFix
from lvs_ros.nodes.running import run_node, steady_timer
from lvs_ros.security import node_keys

VERIFIED_TOPIC, STATE_TOPIC = "fix_verified", "gate_state"
NO_FIX_AFTER_S = 3.0
_LEVELS = {VERIFIED: OK, UNKNOWN: OK, HOLD_EXPIRED: ERROR, WRONG_CLOCK: ERROR}


class GateSettings(GatePolicy):
    vehicle: str = Field(min_length=1, max_length=64, description="The id in the vehicle's claims.")
    keys: str = Field("", description="The vehicle's key file, or a folder that holds it.")
    accept_unsigned: bool = Field(
        False, description="Run without keys, and so believe any verdict on the network."
    )
    monitor_only: bool = Field(False, description="Report the state, and change no fix.")


def without_fix(raw: bytes) -> bytes | None:
    """A serialised NavSatFix with `STATUS_NO_FIX`, or None if it is malformed.

    The status is the byte after the CDR header, the stamp, and `frame_id` with its length.
    """
    if raw[:2] not in (b"\0\0", b"\0\1"):
        return None
    at = 16 + int.from_bytes(raw[12:16], "little" if raw[1] else "big")
    return raw[:at] + b"\xff" + raw[at + 1 :] if at < len(raw) else None


class GnssGate(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("gnss_gate", **options)
        self._settings = settings = declare_settings(self, GateSettings)
        # Read once: setting use_sim_time later must not hand a live gate's clocks to /clock.
        self._replay = bool(self.get_parameter("use_sim_time").value)
        keys = node_keys(
            settings.keys, "vehicle", settings.vehicle, settings.accept_unsigned or self._replay
        )
        self._source = self.resolve_topic_name(FIX_TOPIC)
        if self._source == self.resolve_topic_name(VERIFIED_TOPIC):
            raise InputError(f"fix and fix_verified are both {self._source}. Remap one of them.")

        self._hold = (
            HoldFile(keys, self.get_fully_qualified_name()) if keys and not self._replay else None
        )
        self._gate = Gate(settings, self._resume(self._hold) if self._hold else None)
        self._announced = Position(True, NO_VERDICT)
        self._latest = UNKNOWN, UNKNOWN, -math.inf
        self._fix_s = -math.inf
        self._counts = Counter(passed=0, marked=0, malformed=0)
        self._rate = Rate()

        self._output = self.create_publisher(NavSatFix, VERIFIED_TOPIC, topics.reliable())
        self._states = self.create_publisher(GateState, STATE_TOPIC, topics.latched())
        self._radio = RadioFix(self)
        self._verdicts = OwnVerdicts(
            self,
            settings.vehicle,
            settings,
            keys,
            self._replay,
            self._judge,
            self._note_age,
            self._rewind,
        )
        self.create_subscription(
            NavSatFix, FIX_TOPIC, self._forward, topics.best_effort(), raw=True
        )
        self._diagnostics = Diagnostics(self, self._statuses)
        steady_timer(self, diagnostics.PERIOD_S, self._publish_state)
        self._publish_state()

    def _resume(self, hold: HoldFile) -> float | None:
        """When the hold of an earlier run began, if it still lasts."""
        if (age_s := hold.age_s()) is None or age_s >= self._settings.max_hold_s:
            hold.keep(False)
            return None
        self.get_logger().warning(
            f"Starting closed, after a rejection {age_s:.0f} s ago. To start open, delete "
            f"{hold.path}."
        )
        return self._now_s() - age_s

    def _now_s(self) -> float:
        """Steady time. In a replay it is `/clock`, so that a pause uses up no hold."""
        return self.get_clock().now().nanoseconds / 1e9 if self._replay else time.monotonic()

    def _forward(self, raw: bytes) -> None:
        """No fix is decoded, so nothing in it can change by accident."""
        self._fix_s = self._now_s()
        if self._gate.position(self._fix_s).open or self._settings.monitor_only:
            self._output.publish(raw)
            self._counts["passed"] += 1
        elif marked := without_fix(raw):
            self._output.publish(marked)
            self._counts["marked"] += 1
        else:
            self._counts["malformed"] += 1
        self._radio.latest_fix = raw
        self._announce_change()

    def _judge(self, entry: Entry) -> None:
        now_s, claimed = self._now_s(), math.isfinite(entry.claimed_latitude_deg)
        jammed, before_s = entry.attack == JAMMING, self._gate.rejected_s
        self._gate.judge(Judgement(entry.verdict, jammed, claimed, entry.window_ns / 1e9), now_s)
        if self._hold and self._gate.rejected_s != before_s:
            self._hold.keep(self._gate.rejected_s is not None)
        if claimed or jammed or entry.verdict == REJECTED:
            self._latest = entry.verdict, entry.attack, now_s
        self._announce_change()
        self._radio.publish(entry)

    def _note_age(self, age_s: float, window_s: float) -> None:
        self._gate.note_age(age_s, window_s, self._now_s())

    def _rewind(self) -> None:
        self._gate, self._latest = Gate(self._settings), (UNKNOWN, UNKNOWN, -math.inf)

    def _announce_change(self) -> None:
        before, position = self._announced, self._gate.position(self._now_s())
        if position != before:
            self._publish_state()
            if position.open != before.open:
                self._diagnostics.publish()

    def _publish_state(self) -> None:
        now_s = self._now_s()
        self._announced = position = self._gate.position(now_s)
        verdict, attack, judged_s = self._latest
        state = GateState(
            time_ns=self.get_clock().now().nanoseconds,
            vehicle=self._settings.vehicle,
            state=GateState.OPEN if position.open else GateState.CLOSED,
            monitor_only=self._settings.monitor_only,
            reason=position.reason,
            verdict=verdict,
            attack=attack,
            verdict_age_s=now_s - judged_s,
        )
        self._states.publish(state)

    def _statuses(self) -> Iterator[Status]:
        now_s, settings = self._now_s(), self._settings
        position = self._gate.position(now_s)
        state = "open" if position.open else "closed"
        message = f"{state} ({position.reason})"
        if position.reason == HOLD_EXPIRED:
            message += f": {settings.max_hold_s:g} s after a rejection, fixes pass unverified"
        if position.reason == WRONG_CLOCK:
            message += ": no fix can be checked until this host's clock agrees with the center's"
        if self._hold and self._hold.fault:
            message += f"; a restart would not know of this ({self._hold.fault}), so set ROS_HOME"
        if settings.monitor_only:
            message += ", monitoring only"
        level = max(_LEVELS.get(position.reason, WARN), OK if position.open else WARN)
        values = {"vehicle": settings.vehicle, "state": state, "reason": position.reason}
        yield Status("gate", level, message, values)

        counts = {**self._counts, "rate_hz": self._rate.update(self._counts.total())}
        if now_s - self._fix_s > NO_FIX_AFTER_S:
            hint = f"nothing on {self._source}; start the GNSS driver, or remap fix to its topic"
            yield Status("fixes", diagnostics.STALE, hint, counts)
        else:
            yield Status("fixes", OK, "receiving", counts)
        yield from self._verdicts.statuses(self._gate.evidence(now_s))


def main() -> None:
    run_node(GnssGate)
