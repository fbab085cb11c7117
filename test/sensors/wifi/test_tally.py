import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_support import CAR1, CAR2, SECOND, START, STRANGER, dot11, lab_site, radiotap

from lvs_ros.sensors.wifi.frames import FrameDecoder
from lvs_ros.sensors.wifi.tally import Tally

FIRST = START // SECOND


def add(tally, content, signal=-60, at_s=0.5, noise=-95):
    time_ns = START + round(at_s * SECOND)
    tally.add(FrameDecoder().decode(time_ns, 127, radiotap(content, signal, noise)))


def summary(contents):
    tally = Tally(lab_site(), "north")
    for content in contents:
        add(tally, content)
    return tuple(tally.close(FIRST)[["frames", "frames_lost"]][1])


def of_signals(signals):
    tally = Tally(lab_site(), "north")
    for number, signal in enumerate(signals):
        add(tally, dot11(CAR1, number), signal)
    return tally


def test_placeholder_readings_are_no_samples_and_no_losses():
    row = of_signals([-60, 0, -128, None, -62]).close(FIRST)[1]
    assert (row["vehicle"], row["rss_dbm"], row["frames"], row["frames_lost"]) == (
        "car1",
        -61,
        2,
        0,
    )


def test_positive_readings_are_rejected_and_one_wild_one_barely_counts():
    row = of_signals([-41, -40, 10, -108, -42, 16, -40]).close(FIRST)[1]
    assert (row["rss_dbm"], row["frames"]) == (-41, 5)


def test_a_card_with_only_invalid_readings_stays_absent_until_it_recovers():
    tally = of_signals([0, -128, None])
    assert tally.close(FIRST) is None
    assert tally.close(FIRST + 1) is None
    add(tally, dot11(), at_s=2)
    assert len(tally.close(FIRST + 2)) == 2
    assert tally.close(FIRST + 3)["vehicle"].tolist() == [""]


def test_a_vehicle_too_strong_to_read_is_not_lost():
    tally = of_signals([10, 16])
    add(tally, dot11(CAR2))
    row = tally.close(FIRST)[1]
    assert (row["vehicle"], math.isnan(row["rss_dbm"]), row["frames_lost"]) == ("car1", True, 0)


def test_a_bystander_gives_only_the_noise_floor():
    tally = Tally(lab_site(), "north")
    add(tally, dot11(STRANGER), noise=-88)
    assert tally.close(FIRST)[["vehicle", "noise_dbm"]].tolist() == [("", -88)]


@given(st.integers(0, 4095), st.sets(st.integers(4, 200)), st.sets(st.integers(0, 201)))
def test_losses_are_the_gaps_and_retries_count_once(first, missing, retried):
    contents = []
    for number in sorted(set(range(202)) - missing):
        contents.append(dot11(CAR1, first + number))
        contents += [dot11(CAR1, first + number, retry=True)] * 2 * (number in retried)
    assert summary(contents) == (202 - len(missing), len(missing))


def test_a_late_retry_fills_its_gap():
    contents = [dot11(CAR1, n, receiver=CAR2, priority=0) for n in (0, 1, 2, 3, 6, 7)]
    contents += [dot11(CAR1, n, True, CAR2, 0) for n in (3, 4, 4)]
    assert summary(contents) == (7, 1)


def test_each_priority_and_receiver_counts_for_itself():
    streams = [(0, CAR2, 0), (500, CAR2, 5), (900, STRANGER, 0), (70, CAR2, None)]
    contents = [dot11(CAR1, a + n, False, b, c) for n in range(10) for a, b, c in streams]
    assert summary(contents) == (40, 0)


@pytest.mark.parametrize("numbers", [[0] * 8, [7, 300, 411, 900, 1500, 1700, 2100, 2900]])
def test_a_counter_that_does_not_count_gives_no_loss(numbers):
    frames, lost = summary([dot11(CAR1, number) for number in numbers])
    assert frames == 8
    assert math.isnan(lost)


def test_a_restarted_sender_has_lost_nothing():
    assert summary([dot11(CAR1, n) for n in (*range(2000, 2010), *range(10))]) == (20, 0)


def test_a_long_gap_counts_only_for_its_share_of_the_window():
    tally = Tally(lab_site(), "north")
    for number in (*range(10), *range(55, 60)):
        add(tally, dot11(CAR1, number), at_s=number / 10)
    assert tuple(tally.close(FIRST + 5)[["frames", "frames_lost"]][1]) == (5, 5)


def test_frames_that_this_host_dropped_are_not_the_channels_loss():
    tally = of_signals([-60] * 5)
    add(tally, dot11(CAR1, 50))
    tally.add_overflow(START)
    assert math.isnan(tally.close(FIRST)["frames_lost"][1])
