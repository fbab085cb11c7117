"""A vehicle node, a center and a gate as processes, with keys, through a spoofing attack."""

import itertools
import math
import time
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rclpy")
from center_support import Field, Outputs, lab, scenario  # noqa: F401
from rclpy.time import Time
from ros_support import PATIENCE_S
from sensor_msgs.msg import NavSatFix, NavSatStatus

from lvs_ros.msg import GateState, PositionClaim
from lvs_ros.nodes import topics
from lvs_ros.nodes.navsat import navsatfix
from lvs_ros.nodes.running import steady_timer
from lvs_ros.simulation import simulate


def _stamp_ns(fix):
    return Time.from_msg(fix.header.stamp).nanoseconds


class Car:
    """A 10 Hz GNSS driver, and a consumer with gnss_poser's QoS: reliable, depth 1.

    The driver skips a fix while the last is unanswered, or a stalled test would overflow its own
    consumer. So one fix that the gate loses stops the test. It also pauses after a fix that was
    delayed, since a punctual one right behind it would look like a leap.
    """

    def __init__(self, ros, drive, field):
        self.lie_m = 0.0
        self.sent, self.received = [], ros.collect(NavSatFix, "/car1/fix_verified", 1)
        self._claimed = ros.collect(PositionClaim, topics.CLAIMS)
        self._ros, self._claims, self._frame = ros, drive.claims, drive.site.frame()
        self._track_m = self._frame.to_local(drive.claims["latitude"], drive.claims["longitude"])
        ros.wait_until(lambda: field.sent, "the center")
        self._shift_ns = field.sent[0].time_ns - drive.rss["time_ns"].min()
        self._driver = ros.publisher(NavSatFix, "/car1/fix", topics.best_effort(), subscribers=2)
        self._timer = steady_timer(ros.node, 0.1, self._drive)
        self.connect()

    def connect(self):
        """Discovery is one-sided for a moment, so knock until a gate answers."""
        self._timer.cancel()
        since_ns = time.time_ns()

        def knock():
            self._send()
            self._ros.spin_for(0.2)
            return self._answered(since_ns)

        self._ros.wait_until(knock, "the gate and the vehicle node")
        self._ros.wait_until(lambda: self._answered(_stamp_ns(self.sent[-1])))
        del self.sent[:-1], self.received[:-1]
        self._timer.reset()

    def _answered(self, since_ns):
        if not (self.received and self._claimed):
            return False
        return min(_stamp_ns(self.received[-1]), self._claimed[-1].fix_time_ns) >= since_ns

    def _drive(self):
        if self._answered(_stamp_ns(self.sent[-1])):
            claim = self._claimed[-1]
            delay_ns = claim.time_ns - claim.fix_time_ns
            if time.time_ns() > claim.time_ns + delay_ns + 50_000_000:
                self._send()

    def _send(self):
        claim, now_ns = self._claims[0].copy(), time.time_ns()
        times_ns = self._claims["time_ns"] + self._shift_ns
        east, north = (np.interp(now_ns, times_ns, axis) for axis in self._track_m.T)
        claim["latitude"], claim["longitude"] = self._frame.to_geodetic([east + self.lie_m, north])
        claim["time_ns"] = now_ns
        self.sent.append(navsatfix(claim))
        self.sent[-1].altitude = 520.0
        self._driver.publish(self.sent[-1])

    def next_fixes(self, count):
        """The next fixes, each as it was sent and as it was received."""
        first = len(self.sent)
        self._ros.wait_until(lambda: len(self.received) >= first + count, "fixes")
        return self.sent[first : first + count], self.received[first : first + count]

    def seconds_until(self, status):
        start_s = time.monotonic()
        while self.next_fixes(1)[1][0].status.status != status:
            assert time.monotonic() - start_s < PATIENCE_S, f"no fix with status {status}"
        return time.monotonic() - start_s


def test_the_stack_is_spared_a_jump_and_the_policy_holds_when_nodes_die(ros, lab):  # noqa: F811
    # Slow, so that a busy machine's error in a stamp is a small error in position.
    traffic = {"vehicles": 1, "min_speed_mps": 4, "max_speed_mps": 4}
    drive = simulate(scenario(duration_s=900, attacks=(), traffic=traffic))
    on_board = {
        "namespace": "/car1",
        "remap": {topic: f"/{topic}" for topic in (topics.CLAIMS, topics.VERIFICATIONS)},
        "vehicle": "car1",
        "keys": lab.keys,
    }

    def start_center():
        return ros.start("processing_center", model=lab.model, keys=lab.keys)

    def start_gate():
        patience = {"max_hold_s": math.inf, "stale_after_s": 1.0, "max_verdict_age_s": 60}
        return ros.start("gnss_gate", **patience, **on_board)

    def wait_for(reason):
        states.clear()
        ros.wait_until(lambda: states and states[-1].reason == reason, reason)

    def assert_untouched(count):
        sent, received = car.next_fixes(count)
        assert received == sent

    center, gate = start_center(), start_gate()
    ros.start("vehicle", **on_board)
    states = ros.collect(GateState, "/car1/gate_state", 100)
    out, estimates = Outputs(ros), ros.collect(NavSatFix, "/car1/fix_radio")
    car = Car(ros, drive, Field(ros.node, replace(drive, claims=drive.claims[:0]), lab.keys))
    wait_for("verified")
    assert_untouched(20)
    assert car.received == car.sent[: len(car.received)]

    car.lie_m, lied_ns = 50.0, time.time_ns()
    closed_after_s = car.seconds_until(-1)
    # The site's own delay, which leaves out how long a busy machine takes to run it.
    ros.wait_until(lambda: "rejected" in out.of("car1"))
    columns = (out.of("car1", name, lied_ns) for name in ("verdict", "claimed_latitude_deg"))
    judged = [verdict for verdict, claim in zip(*columns, strict=True) if math.isfinite(claim)]
    passed = sum(1 for _ in itertools.takewhile(lambda verdict: verdict != "rejected", judged))
    assert (passed + 2) * drive.site.window_s + drive.site.grace_s < 2
    assert {fix.status.status for fix in car.next_fixes(5)[1]} == {-1}
    ros.wait_until(lambda: estimates and math.isfinite(estimates[-1].altitude))

    car.lie_m = 0.0
    reopened_after_s = car.seconds_until(NavSatStatus.STATUS_FIX)
    print(f"Closed after {closed_after_s:.1f} s, and reopened after {reopened_after_s:.1f} s.")
    wait_for("verified")
    assert_untouched(5)

    center.kill()
    wait_for("stale")
    assert_untouched(5)

    center = start_center()
    wait_for("verified")
    car.lie_m = 200.0
    car.seconds_until(-1)
    for process in (center, gate):
        process.kill()
        process.wait()
    start_gate()
    car.connect()
    assert {fix.status.status for fix in car.received[-1:] + car.next_fixes(5)[1]} == {-1}
