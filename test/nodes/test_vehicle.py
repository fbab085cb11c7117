import math
import socket
import time

import numpy as np
import pytest
from lab_support import CAR1, CAR2, SECOND, START, Card, lab_site, site_file
from ros_support import values

from lvs_ros.engine.traffic import CLAIM, RSS, make_rows
from lvs_ros.recordings.files import write_recording
from lvs_ros.recordings.recording import Recording
from lvs_ros.security import Checker, issue, load_keys

pytest.importorskip("rclpy")
from geometry_msgs.msg import TwistStamped, TwistWithCovarianceStamped
from rclpy.time import Time
from sensor_msgs.msg import NavSatFix

from lvs_ros.msg import PositionClaim
from lvs_ros.nodes import topics
from lvs_ros.nodes.diagnostics import ERROR, OK, WARN
from lvs_ros.nodes.vehicle import VehicleNode

FRAME = lab_site().frame()


@pytest.fixture(autouse=True)
def fixes_stay_fresh(monkeypatch):
    """Else a status would show for a few seconds only, which a busy machine may miss."""
    monkeypatch.setattr("lvs_ros.sensors.gnss.claims.STALE_S", 3600)


def fix(status=0, latitude=40.0, longitude=-84.0, variance=4.0, ahead_s=0):
    message = NavSatFix(latitude=latitude, longitude=longitude, altitude=math.nan)
    message.header.stamp = Time(nanoseconds=time.time_ns() + ahead_s * SECOND).to_msg()
    message.status.status = status
    message.position_covariance[::4] = variance
    message.position_covariance_type = NavSatFix.COVARIANCE_TYPE_APPROXIMATED
    return message


class Driver:
    """Feeds a vehicle node one fix at a time."""

    def __init__(self, ros, qos=10, **parameters):
        self._ros = ros
        self.claims, self.diagnostics = ros.collect(PositionClaim, "/lvs/claims"), ros.diagnostics()
        ros.add(VehicleNode, vehicle="car1", **parameters)
        self._publisher = ros.publisher(NavSatFix, "/fix", qos)

    def claim(self, message):
        before = len(self.claims)
        self._publisher.publish(message)
        self._ros.wait_until(lambda: len(self.claims) > before)
        return self.claims[-1]

    def status(self, part, level):
        def found():
            status = self.diagnostics.get(f"/vehicle: {part}")
            return status if status and status.level == level else None

        return self._ros.wait_until(found, f"{part} at level {level}")


@pytest.mark.parametrize("qos", [topics.reliable(), topics.best_effort()])
def test_any_driver_gives_signed_claims_with_both_stamps(ros, tmp_path, qos):
    issue(tmp_path, [("vehicle", "car1")])
    before_ns, message = time.time_ns(), fix(ahead_s=-1)
    claim = Driver(ros, qos, keys=tmp_path).claim(message)
    assert (claim.vehicle, claim.latitude_deg, claim.accuracy_m) == ("car1", 40, 2)
    assert claim.fix_time_ns == Time.from_msg(message.header.stamp).nanoseconds
    assert before_ns <= claim.time_ns <= time.time_ns()
    assert math.isnan(claim.speed_mps)
    assert Checker(load_keys(tmp_path), before_ns).accepts(claim, time.time_ns())


def test_a_cold_or_unfilled_fix_claims_no_position(ros):
    driver = Driver(ros)
    cold = fix(-1, math.nan, math.nan, 1e20)
    for message in (cold, NavSatFix(), fix(0, 0.0, 0.0), fix(-1), fix(-2)):
        assert math.isnan(driver.claim(message).latitude_deg)
    ros.wait_until(lambda: "has no fix" in driver.status("source", WARN).message)
    assert driver.claim(fix()).latitude_deg == 40


def test_a_wrapped_stamp_is_counted_and_later_fixes_are_on_time(ros):
    driver = Driver(ros)
    messages = [fix() for _ in range(5)]
    messages[2].header.stamp.nanosec = 4_294_467_296
    claims = [driver.claim(message) for message in messages]
    assert [claim.fix_time_ns == 0 for claim in claims] == [False, False, True, False, False]
    assert claims == sorted(claims, key=lambda claim: claim.time_ns)
    assert claims[-1].time_ns <= time.time_ns()
    ros.wait_until(lambda: values(driver.status("source", OK))["claims"] == "5")
    assert values(driver.status("source", OK))["malformed_stamp"] == "1"


def test_stamps_hours_ahead_are_named_and_do_not_move_the_claim(ros):
    driver = Driver(ros)
    claim = driver.claim(fix(ahead_s=8470))
    assert claim.time_ns <= time.time_ns()
    status, offset_s = driver.status("clock", WARN), (claim.fix_time_ns - claim.time_ns) / SECOND
    assert float(values(status)["fix_clock_offset_s"]) == pytest.approx(offset_s, abs=0.1)
    assert "+8,4" in status.message


@pytest.mark.parametrize(
    ("velocity", "kind"),
    [("twist", TwistStamped), ("twist_with_covariance", TwistWithCovarianceStamped)],
)
def test_velocity_turns_the_antenna_offset(ros, velocity, kind):
    driver = Driver(ros, velocity=velocity, antenna_offset_m=[2.0, 1.0, 0.5])
    publisher, message = ros.publisher(kind, "/fix_velocity"), kind()
    getattr(message.twist, "twist", message.twist).linear.x = -5.0

    def moving():
        publisher.publish(message)
        return driver.claim(fix()).speed_mps == 5

    ros.wait_until(moving)
    claim = driver.claims[-1]
    assert claim.heading_deg == 270
    place = FRAME.to_local(claim.latitude_deg, claim.longitude_deg)
    np.testing.assert_allclose(place, [-2, -1], atol=1e-3)


def test_gpsd_fixes_are_claimed_also_after_it_restarts(ros, mouse):
    driver_claims, diagnostics = ros.collect(PositionClaim, "/lvs/claims"), ros.diagnostics()
    ros.add(VehicleNode, vehicle="car1", source="gpsd", gpsd=mouse.address, lie_m=[0.0, 100.0])

    def claimed():
        mouse.fix(40.0, -84.0, 3.0, 45.0)
        ros.spin_for(0.1)
        return [claim for claim in driver_claims if claim.speed_mps > 0]

    claim = ros.wait_until(claimed)[0]
    place = FRAME.to_local(claim.latitude_deg, claim.longitude_deg)
    np.testing.assert_allclose(
        [*place, claim.speed_mps, claim.heading_deg], [0, 100, 3, 45], atol=0.01
    )
    mouse.stop()
    ros.wait_until(lambda: "No connection to gpsd" in str(diagnostics))
    assert "Lying by 100 m" in diagnostics["/vehicle: lie"].message
    driver_claims.clear()
    mouse.start()
    ros.wait_until(claimed)


def test_a_recording_gives_claims_and_fixes_at_shifted_times(ros, tmp_path):
    times = START + np.arange(3000) * SECOND // 10 + 7000
    claims = make_rows(
        CLAIM, times, vehicle="car1", latitude=40 + np.arange(3000) / 1e6, longitude=-84
    )
    rss = make_rows(RSS, [START], rsu="north")
    write_recording(Recording(lab_site(), claims, rss), tmp_path / "laps")
    sent, fixes = ros.collect(PositionClaim, "/lvs/claims"), ros.collect(NavSatFix, "/fix")
    start_s = int(time.time())
    ros.add(
        VehicleNode,
        vehicle="car1",
        source="recording",
        file=tmp_path / "laps",
        start_time_s=start_s,
    )
    ros.wait_until(lambda: len(sent) > 3 and len(fixes) > 3)
    recorded = dict(zip(times - START + start_s * SECOND, claims["latitude"], strict=True))
    assert all(recorded[claim.time_ns] == claim.latitude_deg for claim in sent)
    assert all(recorded[Time.from_msg(f.header.stamp).nanoseconds] == f.latitude for f in fixes)


def test_the_beacon_goes_only_where_it_is_told(own_network, ros, tmp_path):
    card, other = Card("mon0"), Card("mon1")
    with socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as listener:
        listener.bind(("127.0.0.1", 9))
        quiet, diagnostics = ros.add(VehicleNode, vehicle="car1"), ros.diagnostics()
        ros.wait_until(lambda: diagnostics)  # by when a beacon's timer would have fired
        assert card.sent() + other.sent() == []
        with pytest.raises(BlockingIOError):
            listener.recv(100)
        ros.remove(quiet)
    driver = Driver(ros, beacon_interface="mon0", site=site_file(tmp_path))
    driver.status("address", OK)
    assert {packet[22:28] for packet in ros.wait_until(card.sent)} == {CAR1}
    assert other.sent() == []
    card.unplug()
    other.unplug()


def test_an_adapter_with_a_new_address_is_named(own_network, ros, tmp_path):
    card = Card("wlan0", CAR2, monitor=False)
    driver = Driver(ros, beacon_interface="wlan0", site=site_file(tmp_path))
    assert CAR2.hex(":") in driver.status("address", ERROR).message
    card.unplug()
