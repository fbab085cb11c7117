"""A vehicle node, a center and a gate as processes, with keys, through a spoofing attack."""

import math
import time
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rclpy")
from center_support import Field, lab, scenario  # noqa: F401
from sensor_msgs.msg import NavSatFix, NavSatStatus

from lvs_ros.msg import GateState
from lvs_ros.nodes import topics
from lvs_ros.nodes.diagnostics import ERROR
from lvs_ros.nodes.navsat import navsatfix
from lvs_ros.nodes.running import steady_timer
from lvs_ros.simulation import simulate

HOLD_S = 3.0


class Car:
    """A 10 Hz GNSS driver, and a consumer with gnss_poser's QoS: reliable, depth 1.

    The driver skips a fix while the last is unanswered, or a stalled test would overflow its own
    consumer. So one fix that the gate loses stops the test.
    """

    def __init__(self, ros, drive, field):
        self.lie_m = 0.0
        self.sent, self.received = [], ros.collect(NavSatFix, "/car1/fix_verified", 1)
        self._ros, self._claims, self._frame = ros, drive.claims, drive.site.frame()
        self._track_m = self._frame.to_local(drive.claims["latitude"], drive.claims["longitude"])
        ros.wait_until(lambda: field.sent, "the center")
        self._shift_ns = field.sent[0].time_ns - drive.rss["time_ns"].min()
        self._driver = ros.publisher(NavSatFix, "/car1/fix", topics.best_effort(), subscribers=2)
        self._timer = steady_timer(ros.node, 0.1, self._send)
        self.connect()

    def connect(self):
        """Discovery is one-sided for a moment, so knock until a gate answers."""
        self._timer.cancel()
        self.received.clear()
        while not self.received:
            self.sent.clear()
            self._send()
            self._ros.spin_for(0.1)
        self._ros.wait_until(lambda: self.received[-1].header == self.sent[-1].header)
        del self.received[:-1]
        self._timer.reset()

    def _send(self):
        if len(self.received) < len(self.sent):
            return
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
            assert time.monotonic() - start_s < 60, f"no fix with status {status}"
        return time.monotonic() - start_s


def test_the_stack_is_spared_a_jump_and_the_policy_holds_when_nodes_die(ros, lab):  # noqa: F811
    site = lab.site.with_name("brisk.yaml")
    drive = simulate(scenario(duration_s=600, attacks=(), traffic={"vehicles": 1}))
    site.write_text(drive.site.model_copy(update={"grace_s": 0.5}).to_yaml())
    on_board = {
        "namespace": "/car1",
        "remap": {topic: f"/{topic}" for topic in (topics.CLAIMS, topics.VERIFICATIONS)},
        "vehicle": "car1",
        "keys": lab.keys,
    }

    def start_center():
        return ros.start("processing_center", site=site, model=lab.model, keys=lab.keys)

    def start_gate():
        return ros.start("gnss_gate", max_hold_s=HOLD_S, stale_after_s=1.0, **on_board)

    def wait_for(reason):
        states.clear()
        ros.wait_until(lambda: states and states[-1].reason == reason, reason)

    def assert_untouched(count):
        sent, received = car.next_fixes(count)
        assert received == sent

    center, gate = start_center(), start_gate()
    ros.start("vehicle", **on_board)
    states, health = ros.collect(GateState, "/car1/gate_state", 100), ros.diagnostics()
    estimates = ros.collect(NavSatFix, "/car1/fix_radio")
    car = Car(ros, drive, Field(ros.node, replace(drive, claims=drive.claims[:0]), lab.keys))
    wait_for("verified")
    assert_untouched(20)
    assert car.received == car.sent[: len(car.received)]

    car.lie_m = 50.0
    closed_after_s = car.seconds_until(-1)
    assert closed_after_s < 2
    assert {fix.status.status for fix in car.next_fixes(5)[1]} == {-1}
    assert math.isfinite(estimates[-1].latitude + estimates[-1].altitude)

    gate.kill()
    gate.wait()
    ros.spin_for(0.1)
    start_gate()
    car.connect()
    car.seconds_until(-1)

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
    car.lie_m, lied_s = 50.0, time.monotonic()
    car.seconds_until(-1)
    center.kill()
    car.seconds_until(NavSatStatus.STATUS_FIX)
    assert time.monotonic() - lied_s > HOLD_S
    ros.wait_until(lambda: health["/car1/gnss_gate: gate"].level == ERROR, "the error")
