"""No radio is at hand, so a script prints what `iw` would."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_support import CAR1, SECOND, START, STRANGER, TICK, ScriptedCard, lab_site

from lvs_ros.sensors.health import ERROR, OK
from lvs_ros.sensors.wifi import iw
from lvs_ros.sensors.wifi.receiver import Receiver

INFO = "Interface lo\n\ttype AP\n\tchannel 6 (2437 MHz), width: 20 MHz, center1: 2437 MHz\n"


def station(mac, packets, signal):
    return (
        f"Station {mac.hex(':')} (on lo)\n\tinactive time:\t40 ms\n\trx packets:\t{packets}\n"
        f"\tlast ack signal:-11 dBm\n\tsignal:  \t{signal} [-77, -78] dBm\n\tsignal avg:\t-12 dBm\n"
    )


def survey(active, busy, sending=0):
    return (
        "Survey data from lo\n\tfrequency:\t\t\t2412 MHz\n\tnoise:\t\t\t\t-70 dBm\n"
        "Survey data from lo\n\tfrequency:\t\t\t2437 MHz [in use]\n\tnoise:\t\t\t\t-92 dBm\n"
        f"\tchannel active time:\t\t{active} ms\n\textension channel busy time:\t1 ms\n"
        f"\tchannel busy time:\t\t{busy} ms\n\tchannel transmit time:\t\t{sending} ms\n"
    )


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """A folder whose files `station`, `survey` and `info` are what `iw` prints."""
    (tmp_path / "iw").write_text(f'#!/bin/sh\nexec cat "{tmp_path}/$3"\n')
    (tmp_path / "iw").chmod(0o755)
    (tmp_path / "info").write_text(INFO)
    monkeypatch.setattr(iw, "_TIMEOUT_S", 240)  # a busy machine is no dead card
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return tmp_path


def test_a_stale_signal_is_not_a_new_sample(answers):
    receiver = Receiver(lab_site(), "north", iw.AccessPointCard("lo"), iw.ChannelSurvey("lo"))
    looks = [(5, -90), (6, -50), (6, -50), (9, -54)] + [(9, -54)] * 5
    reports = []
    for number, look in enumerate(looks):
        (answers / "station").write_text(station(STRANGER, number, -30) + station(CAR1, *look))
        (answers / "survey").write_text(survey(250 * number, 100 * number, 50 * number))
        reports += [rows for _, rows in receiver.poll(START + number * SECOND // 4)]
    assert reports[0][["vehicle", "rss_dbm", "frames"]][1:].tolist() == [("car1", -52, 2)]
    assert reports[1][["vehicle", "noise_dbm", "channel_busy"]].tolist() == [("", -92, 0.25)]


@pytest.mark.parametrize(
    ("info", "stations", "message"),
    [
        (INFO, None, "failed"),
        ("Interface lo\n\ttype AP\n", "", "on no channel. Start its access point"),
        (INFO.replace("AP", "monitor"), "", "in monitor mode"),
        (INFO.replace("AP", "managed"), station(STRANGER, 5, -30), "in managed mode"),
    ],
    ids=["no answer", "hostapd killed", "monitor", "another network's client"],
)
def test_a_card_that_is_no_access_point_is_absent(answers, info, stations, message):
    (answers / "info").write_text(info)
    if stations is not None:
        (answers / "station").write_text(stations)
    receiver = Receiver(lab_site(), "north", iw.AccessPointCard("lo"))
    assert not any(receiver.poll(START + n * SECOND // 4) for n in range(12))
    assert receiver.health(START)[0].level == ERROR
    assert message in receiver.health(START)[0].message
    (answers / "info").write_text(INFO)
    (answers / "station").write_text("")
    assert any(receiver.poll(START + n * SECOND // 4) for n in range(12, 24))


@pytest.mark.parametrize("window_s", [0.1, 1.0])
@pytest.mark.parametrize(("later", "absent"), [(2412, True), (2437, False)])
def test_a_card_that_left_the_channel_is_absent_and_not_deaf(answers, window_s, later, absent):
    def script(tick):
        silent = 35 <= tick < 60
        (answers / "info").write_text(INFO.replace("2437", str(later if silent else 2437)))
        return [] if silent else [(CAR1, -60)]

    site, tuning = lab_site(window_s=window_s), iw.Tuning("lo")
    receiver = Receiver(site, "north", ScriptedCard(script), tuning=tuning)
    reports = [rows for n in range(60) for _, rows in receiver.poll(START + n * TICK)]
    assert all("car1" in rows["vehicle"] for rows in reports) == absent
    assert ("iw dev lo set freq 2437" in receiver.health(START)[0].message) == absent
    assert any(receiver.poll(START + n * TICK) for n in range(60, 72))
    assert receiver.health(START)[0].level == OK


def test_frozen_or_reset_survey_counters_give_nothing(answers):
    channel, values = iw.ChannelSurvey("lo"), []
    for second, counters in enumerate([(1000, 100), (2000, 600), (2000, 600), (300, 10)]):
        (answers / "survey").write_text(survey(*counters))
        values.append(channel.read(START + second * SECOND))
    assert values == [(-92, None), (-92, 0.5), (None, None), (-92, None)]


@given(st.data())
def test_mangled_output_never_crashes(data):
    text = INFO + station(CAR1, 5, -60) + survey(10, 5)
    cut, resume = (data.draw(st.integers(0, len(text))) for _ in range(2))
    text = text[:cut] + data.draw(st.text(max_size=5)) + text[resume:]
    assert all(len(mac) == 6 for mac in iw.parse_stations(text))
    assert isinstance(iw.parse_survey(text).busy, int | None)
    assert isinstance(iw.parse_info(text)[1], int | None)
