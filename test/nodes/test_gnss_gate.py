"""The gate on real rclpy, with the test as its GNSS driver, its center and its consumer."""

import copy
import math
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from verdict_samples import signed, window

from lvs_ros.errors import InputError
from lvs_ros.resources import share_folder
from lvs_ros.security import Signer, issue, node_keys, revoke

pytest.importorskip("rclpy")
from rclpy.serialization import deserialize_message, serialize_message
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import NavSatFix, NavSatStatus

from lvs_ros.msg import GateState, Verifications
from lvs_ros.nodes import topics
from lvs_ros.nodes.diagnostics import ERROR, STALE
from lvs_ros.nodes.gnss_gate import GnssGate, without_fix

GOOD, NO_FIX = NavSatStatus.STATUS_GBAS_FIX, -1
FIX = NavSatFix(
    status=NavSatStatus(status=GOOD, service=NavSatStatus.SERVICE_GALILEO),
    latitude=40.0001,
    longitude=-111.0002,
    altitude=1400.5,
    position_covariance=[float(n) for n in range(1, 10)],
    position_covariance_type=NavSatFix.COVARIANCE_TYPE_KNOWN,
)
FIX.header.frame_id = "antenna"
FIX.header.stamp = Time(seconds=12, nanoseconds=34).to_msg()


class Bench:
    """Its timeouts are so long that a busy machine cannot reach them, unless a test says so."""

    def __init__(self, ros, keys):
        self.ros, self.keys, self.signer = ros, keys, Signer(node_keys(keys, "center", None, False))
        self.output = ros.collect(NavSatFix, "/car1/fix_verified", 1)  # as gnss_poser subscribes
        self.states = ros.collect(GateState, "/car1/gate_state", topics.latched())
        self.health = ros.diagnostics()

    def start(self, driver_qos=10, **parameters):
        patient = {"max_hold_s": math.inf, "stale_after_s": 600, "max_verdict_age_s": 20}
        self.gate = self.ros.add(
            GnssGate,
            namespace="/car1",
            remap={topics.VERIFICATIONS: "/lvs/verifications"},
            **{"vehicle": "car1", "keys": self.keys} | patient | parameters,
        )
        self.driver = self.ros.publisher(NavSatFix, "/car1/fix", driver_qos)
        self.center = self.ros.publisher(Verifications, "/lvs/verifications")
        self.status_out()
        return self

    def restart(self, **parameters):
        self.ros.remove(self.gate)
        return self.start(**parameters)

    def message(self, verdict, time_ns=None, signer=None, **columns):
        fleet = {"car0": "rejected", "car1": verdict, "car10": "rejected"}
        verdicts = window(time_ns or time.time_ns(), fleet, **columns)
        return signed(verdicts, signer or self.signer)[0]

    def deliver(self, *messages):
        """Publish, and wait until the gate has counted each as accepted or dropped."""
        for message in messages:
            before = self._counted()
            self.center.publish(message)
            self.ros.wait_until(lambda before=before: self._counted() > before, "the gate")

    def say(self, *verdicts, **columns):
        for verdict in verdicts:
            self.deliver(self.message(verdict, **columns))

    def counts(self):
        return next(self.gate._verdicts.statuses("verified")).values

    def _counted(self):
        return sum(n for key, n in self.counts().items() if key.startswith(("acc", "dropped")))

    def status_out(self):
        """The status with which a good fix leaves the gate. All else must be as it was."""
        fix = copy.deepcopy(FIX)
        fix.header.stamp = Time(nanoseconds=time.monotonic_ns()).to_msg()

        def answer():
            self.driver.publish(fix)  # again and again, since the gate listens best-effort
            self.ros.spin_for(0.02)
            return [out for out in self.output if out.header == fix.header]

        out = self.ros.wait_until(answer, "a fix")[0]
        fix.status.status = out.status.status
        assert out == fix
        return out.status.status

    def wait_for(self, part, level):
        name = f"/car1/gnss_gate: {part}"
        self.health.clear()
        self.ros.wait_until(lambda: name in self.health and self.health[name].level == level, name)
        return self.health[name]

    def wait_for_state(self, state, reason):
        self.ros.wait_until(
            lambda: [(s.state, s.reason) for s in self.states[-1:]] == [(state, reason)], reason
        )
        return self.states[-1]


@pytest.fixture
def bench(ros, tmp_path):
    issue(tmp_path / "keys", [("center", "center"), ("vehicle", "car1")])
    return Bench(ros, tmp_path / "keys")


@pytest.mark.parametrize("driver_qos", [topics.reliable(), topics.best_effort()])
def test_any_driver_reaches_a_reliable_consumer_and_only_the_status_changes(bench, driver_qos):
    assert bench.start(driver_qos).status_out() == GOOD
    bench.say("verified")
    assert bench.status_out() == GOOD
    bench.say("rejected")
    assert bench.status_out() == NO_FIX
    state = bench.wait_for_state(GateState.CLOSED, "rejected")
    assert (state.vehicle, state.verdict, state.attack) == ("car1", "rejected", "spoofing")
    bench.say("verified", "verified")
    assert bench.status_out() == NO_FIX
    bench.say("verified")
    assert bench.status_out() == GOOD


@given(st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=20), st.integers(-2, 2))
def test_marking_the_bytes_is_what_decoding_and_marking_would_give(frame_id, status):
    fix = copy.deepcopy(FIX)
    fix.header.frame_id, fix.status.status = frame_id, status
    raw = serialize_message(fix)
    fix.status.status = NavSatStatus.STATUS_NO_FIX
    assert deserialize_message(without_fix(raw), NavSatFix) == fix
    assert not any(without_fix(cut) for cut in (raw[:1], raw[:16], b"\0\3" + raw[2:]))


def test_monitor_only_reports_and_changes_nothing(bench):
    bench.start(monitor_only=True).say("rejected")
    assert bench.wait_for_state(GateState.CLOSED, "rejected").monitor_only
    assert bench.status_out() == GOOD


def test_jamming_does_not_clear_a_rejection(bench):
    bench.start().say("rejected")
    bench.say(*["verified", "unknown"] * 3, attack="jamming")
    assert bench.status_out() == NO_FIX


def test_forged_verdicts_neither_close_nor_open_the_gate(bench, tmp_path):
    issue(tmp_path / "other", [("center", "center")])
    forgers = [
        Signer(None),
        Signer(node_keys(tmp_path / "other", "center", None, False)),
        Signer(node_keys(bench.keys, "vehicle", "car1", False)),
    ]
    bench.start().deliver(*(bench.message("rejected", signer=forger) for forger in forgers))
    assert bench.status_out() == GOOD
    bench.say("rejected")
    for forger in forgers:
        altered = bench.message("rejected")
        altered.verdict = ["verified"] * 3
        bench.deliver(altered, *(bench.message("verified", signer=forger) for _ in range(3)))
    assert bench.status_out() == NO_FIX
    counts = bench.counts()
    causes = ("accepted", "dropped_unsigned", "dropped_bad_tag", "dropped_unknown_sender")
    assert [counts[cause] for cause in causes] == [1, 4, 7, 4]


def test_replayed_verdicts_are_refused_also_after_the_gate_restarts(bench):
    bench.start()
    captured = [bench.message("verified") for _ in range(3)]
    bench.deliver(*captured)
    bench.say("rejected")
    bench.deliver(*captured)
    assert (bench.status_out(), bench.counts()["dropped_replayed"]) == (NO_FIX, 3)

    bench.restart().deliver(*captured)
    assert (bench.status_out(), bench.counts()["dropped_stale"]) == (NO_FIX, 3)


def test_a_revoked_center_is_refused_without_a_restart(bench):
    bench.start().say("verified")
    revoke(bench.keys, [("center", "center")])
    bench.ros.wait_until(lambda: bench.say("verified") or "dropped_revoked" in bench.counts())
    bench.say("rejected")
    assert (bench.status_out(), bench.counts()["dropped_revoked"]) == (GOOD, 2)


def test_malformed_verdicts_are_counted_and_skipped(bench):
    bench.start(keys="", accept_unsigned=True)
    short = bench.message("rejected")
    short.attack = []
    bench.deliver(short, serialize_message(bench.message("rejected"))[:100])
    assert (bench.status_out(), bench.counts()["dropped_malformed"]) == (GOOD, 2)
    bench.say("rejected")
    assert bench.status_out() == NO_FIX


@pytest.fixture
def wall(monkeypatch):
    """Sets this process's wall clock ahead by `wall.step_s`."""
    wall, true_ns = SimpleNamespace(step_s=0), time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: true_ns() + wall.step_s * 10**9)
    return wall


@pytest.mark.parametrize("step_s", [-5, 86_400])
def test_a_step_of_the_wall_clock_neither_ends_a_hold_nor_deafens_the_gate(bench, wall, step_s):
    bench.start(max_hold_s=600).say("rejected")
    wall.step_s = step_s
    assert bench.status_out() == NO_FIX
    bench.say(*["verified"] * 4)  # the first may be taken for one from before the gate's start
    assert bench.status_out() == GOOD


def test_the_hold_ends_with_an_error_though_the_wall_clock_went_back(bench, wall):
    bench.start(max_hold_s=0.5).say("rejected")
    wall.step_s = -86_400
    assert "pass unverified" in bench.wait_for("gate", ERROR).message
    bench.wait_for_state(GateState.OPEN, "hold_expired")
    assert bench.status_out() == GOOD


@pytest.mark.parametrize(
    ("last", "on_stale", "expected"),
    [("verified", "keep", GOOD), ("verified", "close", NO_FIX), ("rejected", "keep", NO_FIX)],
)
def test_an_outage_gives_the_fallback_and_its_backlog_changes_nothing(
    bench, wall, last, on_stale, expected
):
    bench.start(on_stale=on_stale, stale_after_s=0.1).say(last)
    backlog = [bench.message("verified" if expected == NO_FIX else "rejected") for _ in range(5)]
    wall.step_s = 30
    bench.deliver(*backlog)
    bench.wait_for("verdicts", STALE)
    assert bench.counts()["accepted"] == 1
    assert (bench.status_out(), bench.counts()["dropped_old"]) == (expected, 5)


def test_a_restart_keeps_a_hold_until_it_is_answered_or_over(bench, wall):
    bench.start().say("rejected")
    assert bench.restart().status_out() == NO_FIX
    bench.say(*["verified"] * 3)
    assert bench.status_out() == bench.restart().status_out() == GOOD

    bench.say("rejected")
    wall.step_s = 3600
    assert bench.restart(max_hold_s=7200).status_out() == NO_FIX
    assert bench.restart(max_hold_s=1800).status_out() == GOOD


def test_a_hold_that_cannot_be_kept_still_holds_and_says_so(bench, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(bench.keys / "register.key"))
    bench.start().say("rejected")
    assert bench.status_out() == NO_FIX
    bench.ros.wait_until(lambda: any("set ROS_HOME" in s.message for s in bench.health.values()))


@pytest.mark.parametrize(("ahead_s", "how"), [(3600, "ahead of"), (-3600, "behind")])
def test_a_wrong_clock_is_an_error_that_names_itself_and_ends_with_its_cause(
    bench, wall, ahead_s, how
):
    wall.step_s = ahead_s
    bench.start(on_stale="close")

    def named():
        bench.say("verified", time_ns=time.time_ns() - ahead_s * 10**9)
        levels = [bench.health.get(f"/car1/gnss_gate: {part}") for part in ("gate", "verdicts")]
        return all(status and status.level == ERROR for status in levels)

    bench.ros.wait_until(named)
    assert f"s {how} the center's" in bench.health["/car1/gnss_gate: verdicts"].message
    bench.wait_for_state(GateState.CLOSED, "wrong_clock")
    wall.step_s = 0
    bench.say("verified", "verified")
    bench.wait_for_state(GateState.OPEN, "verified")


def test_a_gate_that_hears_no_center_names_the_topic(ros):
    health = ros.diagnostics()
    ros.add(GnssGate, namespace="/car1", vehicle="car1", accept_unsigned=True)
    ros.wait_until(lambda: health)
    assert "/car1/lvs/verifications" in health["/car1/gnss_gate: verdicts"].message
    assert "/car1/fix" in health["/car1/gnss_gate: fixes"].message


def test_the_radios_estimate_is_a_fix_with_covariance_and_a_trusted_altitude(bench):
    estimates = bench.ros.collect(NavSatFix, "/car1/fix_radio")
    bench.start().say("verified")
    bench.ros.wait_until(bench.gate._radio._publisher.get_subscription_count)
    bench.driver.publish(NavSatFix(altitude=-5.0, status=FIX.status))
    bench.ros.spin_for(0.1)
    message = bench.message(
        "rejected",
        estimated_latitude=[1, 40.5, 3],
        estimated_longitude=[1, -111.5, 3],
        estimated_var_east_m2=4,
        estimated_var_north_m2=9,
        estimated_cov_east_north_m2=-2,
    )
    bench.deliver(message)
    [fix] = bench.ros.wait_until(lambda: estimates)
    assert (fix.latitude, fix.longitude, fix.altitude) == (40.5, -111.5, FIX.altitude)
    assert list(fix.position_covariance) == [4, -2, 0, -2, 9, 0, 0, 0, 1e6]
    assert (fix.header.frame_id, fix.status.status) == ("antenna", NavSatStatus.STATUS_FIX)
    assert Time.from_msg(fix.header.stamp).nanoseconds == message.time_ns + 50_000_000


def test_a_replay_needs_no_keys_and_starts_afresh_when_it_loops(bench):
    bench.start(keys="", use_sim_time=True)
    clock = bench.ros.publisher(Clock, "/clock")
    for time_s, verdict, expected in [(1060, "rejected", NO_FIX), (1000, "unknown", GOOD)]:
        now = Time(seconds=time_s)

        def arrived(now=now):
            clock.publish(Clock(clock=now.to_msg()))
            return bench.gate.get_clock().now().nanoseconds == now.nanoseconds

        bench.ros.wait_until(arrived)
        bench.say(verdict, time_ns=now.nanoseconds)
        assert bench.status_out() == expected
    assert bench.counts()["accepted"] == 2


def test_it_refuses_to_start_without_keys(ros):
    gate = ros.start("gnss_gate", vehicle="car1")
    assert ros.finish(gate) == 1
    assert "Refusing to start without keys" in ros.log(gate)


def test_it_refuses_to_feed_itself(ros):
    with pytest.raises(InputError, match="both /fix"):
        ros.add(GnssGate, vehicle="car1", accept_unsigned=True, remap={"fix_verified": "fix"})


def test_it_imports_nothing_too_heavy_for_a_raspberry_pi():
    code = "import sys, lvs_ros.nodes.gnss_gate; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "lvs_ros.gate" in loaded
    assert not loaded & {"torch", "numba", "pandas", "scipy"}


@pytest.mark.parametrize(("example", "hold_s"), [("autoware", math.inf), ("nav2_gps", 30)])
def test_the_example_parameter_files_start_a_gate(bench, example, hold_s):
    options = bench.ros.options(namespace="/sensing/gnss", keys=bench.keys)
    options["cli_args"][1:1] = ["--params-file", str(share_folder() / f"config/{example}.yaml")]
    gate = bench.ros.adopt(GnssGate(**options))
    assert gate.get_parameter("max_hold_s").value == hold_s
