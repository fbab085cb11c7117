import json
import math
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_support import SECOND, START, eventually

from lvs_ros.sensors.gnss.claims import clock_health
from lvs_ros.sensors.gnss.fix import Fix, from_navsatfix
from lvs_ros.sensors.gnss.gpsd import Gpsd
from lvs_ros.sensors.gnss.lever_arm import LeverArm, moved
from lvs_ros.sensors.health import OK, WARN, SourceDown
from lvs_ros.site import LocalFrame


def navsatfix(variance=4.0, kind=2):
    return SimpleNamespace(
        header=SimpleNamespace(stamp=SimpleNamespace(sec=5, nanosec=7)),
        status=SimpleNamespace(status=0),
        latitude=40.0,
        longitude=-84.0,
        position_covariance=np.diag([variance / 4, variance, 1e6]).ravel(),
        position_covariance_type=kind,
    )


def tpv(second=0, **changes):
    report = {"class": "TPV", "device": "a", "mode": 3, "lat": 40.0, "lon": -84.0, "eph": 4.9}
    return (
        json.dumps(report | {"time": f"2023-11-14T22:13:{20 + second}.000Z"} | changes).encode()
        + b"\n"
    )


def test_accuracy_is_the_worse_horizontal_axis():
    assert from_navsatfix(navsatfix()).accuracy_m == 2
    assert from_navsatfix(navsatfix(1e6)).accuracy_m == 1000


@pytest.mark.parametrize(("variance", "kind"), [(0, 2), (math.nan, 2), (-1, 2), (4, 0)])
def test_a_meaningless_covariance_is_an_unknown_accuracy(variance, kind):
    fix = from_navsatfix(navsatfix(variance, kind))
    assert fix.has_position
    assert math.isnan(fix.accuracy_m)


def test_gpsd_gives_each_epoch_once_however_the_bytes_arrive():
    gpsd, stream = Gpsd(), tpv() + tpv(speed=1) + b"{oops\n" + tpv(1, mode=1) + tpv(2, eph=None)
    fixes = [fix for n in range(0, len(stream), 7) for fix in gpsd.feed(stream[n : n + 7])]
    assert [(fix.time_ns - START, fix.has_position) for fix in fixes] == [
        (0, True),
        (SECOND, False),
        (2 * SECOND, True),
    ]
    assert fixes[0].accuracy_m == pytest.approx(2)
    assert math.isnan(fixes[2].accuracy_m)
    assert gpsd.drops == {"malformed": 1}


@pytest.mark.parametrize(("device", "latitude"), [(None, 40), ("b", 41)])
def test_two_receivers_on_one_gpsd_are_never_mixed(device, latitude):
    stream = b"".join(tpv(2 * n) + tpv(2 * n + 1, device="b", lat=41) for n in range(3))
    assert [fix.latitude for fix in Gpsd(device=device).feed(stream)] == [latitude] * 3


@given(
    st.dictionaries(
        st.sampled_from(["time", "mode", "lat", "lon", "eph", "epx", "speed", "device"]),
        st.none() | st.floats() | st.integers() | st.text() | st.lists(st.none()),
    ),
    st.binary(),
)
def test_any_report_gives_a_fix_that_a_message_can_hold(changes, noise):
    (fix,) = Gpsd().feed(noise + b"\n" + tpv(**changes))
    assert 0 <= fix.time_ns < 2**63
    assert fix.has_position or math.isnan(fix.latitude)


def test_a_real_gpsd_passes_on_position_motion_and_time(mouse):
    gpsd, seconds = Gpsd(mouse.address), count()

    def moving():
        mouse.fix(-33.5, 151.25, 10.0, 270.0, time_ns=START + next(seconds) * SECOND)
        try:
            return [fix for fix in gpsd.read() if fix.speed_mps > 0 and fix.time_ns]
        except SourceDown:
            return []

    fix = eventually(moving)[0]
    gpsd.close()
    assert (fix.latitude, fix.longitude, fix.heading_deg) == (-33.5, 151.25, 270)
    assert fix.speed_mps == pytest.approx(10, abs=0.01)
    assert (fix.time_ns - START) % SECOND == 0


@given(st.floats(0, 360), st.sampled_from([(40, -84), (0, 1), (-16, 180), (70, -179.999999)]))
def test_the_lever_arm_turns_with_the_heading(heading_deg, place):
    fix = LeverArm((3, 1, 0.5)).apply(Fix(0, *place, 5.0, heading_deg))
    sin, cos = math.sin(math.radians(heading_deg)), math.cos(math.radians(heading_deg))
    offset_m = LocalFrame(*place).to_local(fix.latitude, fix.longitude)
    np.testing.assert_allclose(offset_m, [3 * sin - cos, 3 * cos + sin], atol=1e-6)


def test_the_heading_comes_from_travel_and_is_held_at_a_stop():
    arm, start, frame = LeverArm((4, 0, 0)), Fix(0, 40, -84, accuracy_m=3), LocalFrame(40, -84)
    parked = arm.apply(start)
    assert (parked.latitude, parked.longitude, parked.accuracy_m) == (40, -84, 5)
    there = moved(start, 10, 0)
    for fix in (there, Fix(0, there.latitude, there.longitude, 0.1, 200.0)):
        claim = arm.apply(fix)
        np.testing.assert_allclose(
            frame.to_local(claim.latitude, claim.longitude), [14, 0], atol=1e-3
        )


def test_a_week_rollover_is_no_fault_of_the_hosts_clock():
    assert clock_health([-1024 * 604_800 - 0.3]).level == OK
    assert clock_health([-18.0]).level == WARN
