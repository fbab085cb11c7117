"""Faults that GNSS and Wi-Fi drivers have shown in the field, followed through to the verdicts."""

import math
from dataclasses import replace

import numpy as np
import pytest
from course_support import CALM, FOUR_RSUS, FRAME, course_model, honest_laps
from lab_support import CAR1, CAR2, SECOND, START, STRANGER, dot11

from lvs_ros import api
from lvs_ros.sensors.wifi.frames import Frame
from lvs_ros.sensors.wifi.tally import Tally
from lvs_ros.site import LocalFrame, Site

DRIVE = honest_laps(40, seed=1, site=FOUR_RSUS, noise=CALM)
FAULT_NS = START + 20 * SECOND


def judge(claims=DRIVE.claims, rss=DRIVE.rss, vehicle="car1"):
    columns = api.verify(replace(DRIVE, claims=claims, rss=rss), course_model(FOUR_RSUS)).columns
    own = (columns["vehicle"] == vehicle) & (columns["time_ns"] < START + 40 * SECOND)
    return {name: values[own] for name, values in columns.items()}


def through_cards(edit):
    """The drive's readings after a trip through each RSU's tally. `edit` changes each frame."""
    parts = []
    for rsu in FOUR_RSUS.rsu_ids:
        tally = Tally(FOUR_RSUS, rsu)
        for row in DRIVE.rss[DRIVE.rss["rsu"] == rsu]:
            sender = CAR1 if row["vehicle"] == "car1" else CAR2
            for step in range(10):
                content = dot11(sender, 10 * (int(row["time_ns"]) * 2 // SECOND) + step)
                frame = Frame(int(row["time_ns"]), sender, int(row["rss_dbm"]), -95, 2437, content)
                tally.add(edit(rsu, frame) if frame.time_ns >= FAULT_NS else frame)
        parts += [rows for rows in map(tally.close, tally.pending()) if rows is not None]
    return np.concatenate(parts)


def test_a_cold_receiver_is_unknown_and_leaves_no_trace():
    cold = (DRIVE.claims["vehicle"] == "car1") & (DRIVE.claims["time_ns"] < FAULT_NS)
    claims = DRIVE.claims.copy()
    for name, value in (("latitude", math.nan), ("longitude", math.nan), ("accuracy_m", 1e10)):
        claims[name][cold] = value
    verdicts = judge(claims)
    before = verdicts["time_ns"] < FAULT_NS
    assert set(verdicts["verdict"][before]) == {"unknown"}
    assert set(verdicts["reason"][before]) == {"no_fix"}
    assert "spoofing" not in verdicts["attack"]
    assert verdicts["verdict"][-1] == "verified"
    np.testing.assert_array_equal(verdicts["score"], judge(claims[~cold])["score"])


def test_an_unfilled_message_is_unusable_and_not_spoofed():
    claims = DRIVE.claims.copy()
    for name in ("latitude", "longitude"):
        claims[name][claims["time_ns"] // SECOND == FAULT_NS // SECOND] = 0
    verdicts = judge(claims)
    assert verdicts["reason"].tolist().count("no_fix") == 2
    assert "rejected" not in verdicts["verdict"]


@pytest.mark.parametrize("accuracy_m", [0, -1, math.nan, 1e-4])
def test_a_meaningless_accuracy_falls_back_to_a_floor(accuracy_m):
    claims = DRIVE.claims.copy()
    claims["accuracy_m"] = accuracy_m
    verdicts = judge(claims)["verdict"]
    assert "rejected" not in verdicts
    assert verdicts[-1] == "verified"


@pytest.mark.parametrize("accuracy_m", [1000, math.inf])
def test_a_huge_covariance_does_not_excuse_a_lie(accuracy_m):
    claims = DRIVE.claims.copy()
    lie_m = FRAME.to_local(claims["latitude"], claims["longitude"]) + np.array([-80, 60])
    claims["latitude"], claims["longitude"] = FRAME.to_geodetic(lie_m)
    claims["accuracy_m"] = accuracy_m
    assert "verified" not in judge(claims)["verdict"]


def test_a_step_across_a_utm_boundary_is_17_metres():
    west, east = FRAME.to_local([40, 40], [-84.0001, -83.9999])
    assert math.dist(west, east) == pytest.approx(17.1, abs=0.05)


@pytest.mark.parametrize("origin", [(40, -84), (0, 30), (-16.8, 180)])
def test_laps_across_a_zone_boundary_the_equator_or_the_antimeridian_raise_no_alarm(origin):
    there = LocalFrame(*origin)

    def carried(latitude, longitude):
        return there.to_geodetic(FRAME.to_local(latitude, longitude))

    fields = FOUR_RSUS.model_dump()
    for place in (fields["origin"], *fields["rsus"]):
        place["latitude"], place["longitude"] = map(
            float, carried(place["latitude"], place["longitude"])
        )
    site, claims = Site.model_validate(fields), DRIVE.claims.copy()
    claims["latitude"], claims["longitude"] = carried(claims["latitude"], claims["longitude"])
    model = replace(course_model(FOUR_RSUS), site=site)
    verdicts = api.verify(replace(DRIVE, site=site, claims=claims), model).columns
    assert "rejected" not in verdicts["verdict"]
    assert np.mean(verdicts["verdict"] == "verified") > 0.5


def test_a_card_that_stops_measuring_is_not_jammed():
    rss = through_cards(lambda rsu, frame: frame._replace(rss_dbm=None) if rsu == "east" else frame)
    assert rss["time_ns"][rss["rsu"] == "east"].max() < FAULT_NS
    verdicts = judge(rss=rss)
    assert set(verdicts["attack"]) <= {"none", "unknown"}
    assert set(verdicts["jammed_rsus"]) == {""}


def test_a_vehicle_that_overflows_one_card_is_not_jammed():
    def overflowing(rsu, frame):
        return frame._replace(rss_dbm=None) if (rsu, frame.transmitter) == ("east", CAR1) else frame

    verdicts = judge(rss=through_cards(overflowing))
    assert set(verdicts["attack"]) <= {"none", "unknown"}


def test_a_card_that_loses_most_frames_is_jammed():
    """The counterpart of the two above: it shows that this path can raise the alarm."""

    def thinned(rsu, frame):
        lost = rsu == "east" and frame.content[22] >> 4 & 7
        return frame._replace(transmitter=STRANGER) if lost else frame

    assert judge(rss=through_cards(thinned))["jammed_rsus"][-1] == "east"


def test_a_vehicle_whose_address_changed_is_unknown():
    def renamed(rsu, frame):
        return frame._replace(transmitter=STRANGER) if frame.transmitter == CAR1 else frame

    verdicts = judge(rss=through_cards(renamed))
    after = verdicts["time_ns"] >= FAULT_NS
    assert verdicts["verdict"][~after][-1] == "verified"
    assert set(verdicts["verdict"][after][10:]) == {"unknown"}
    assert set(verdicts["attack"]) <= {"none", "unknown"}
