import pytest
from lab_support import (
    CAR1,
    SECOND,
    START,
    STRANGER,
    TICK,
    ScriptedCard,
    dot11,
    lab_site,
    pcap,
    radiotap,
)

from lvs_ros.sensors.health import ERROR, OK, WARN, SourceDown
from lvs_ros.sensors.wifi.receiver import CaptureCard, Receiver


def run(script, ticks, **options):
    """The reports by second, and the health after each second."""
    receiver = Receiver(lab_site(), "north", ScriptedCard(script), **options)
    reports, healths = [], []
    for tick in ticks:
        now_ns = START + tick * TICK
        reports += [((at - START) // SECOND, rows) for at, rows in receiver.poll(now_ns)]
        healths += [receiver.health(now_ns)] * (tick % 10 == 0)
    return reports, healths


def test_windows_in_which_the_card_was_ever_down_are_not_reported():
    def script(tick):
        if 25 <= tick < 42:
            raise SourceDown("unplugged")
        return [(CAR1, -60)]

    reports, healths = run(script, range(5, 71))
    assert [(second, rows["frames"][1]) for second, rows in reports] == [(1, 10), (5, 10), (6, 10)]
    assert (healths[2][0].level, healths[2][0].message) == (ERROR, "unplugged")


def test_a_capture_loses_nothing_to_a_late_first_poll(tmp_path):
    packets = [(n * TICK, radiotap(dot11(CAR1, n))) for n in range(5, 25)]
    (tmp_path / "a.pcap").write_bytes(pcap(packets))
    card = CaptureCard(tmp_path / "a.pcap", START, SECOND)
    receiver = Receiver(lab_site(), "north", card, since_ns=START)
    reports = [report for n in range(13, 60) for report in receiver.poll(START + n * TICK)]
    assert [(at - START, rows["frames"][1]) for at, rows in reports] == [
        (0, 5),
        (SECOND, 10),
        (2 * SECOND, 5),
    ]


def test_invalid_readings_are_a_fault_of_the_rsu():
    reports, healths = run(lambda tick: [(CAR1, None)], range(31))
    assert reports == []
    assert healths[-1][0].level == ERROR
    assert healths[-1][0].values["dropped_invalid_signal"] == 31


@pytest.mark.parametrize("step", [-50, 864_000])
def test_a_stepped_clock_neither_floods_nor_stalls(step):
    reports, _ = run(lambda tick: [(CAR1, -60)], [*range(25), *range(25 + step, 51 + step)])
    assert [second for second, _ in reports] == [0, 1, 3 + step // 10, 4 + step // 10]
    assert {rows["frames"][1] for _, rows in reports} == {10}


@pytest.mark.parametrize("listed", [False, True])
def test_a_changed_address_gives_a_hint_and_is_never_rebound(listed):
    def script(tick):
        return [(CAR1 if tick < 30 else STRANGER, -60)]

    reports, healths = run(script, range(101), list_transmitters=listed)
    assert all(rows["vehicle"].tolist() == [""] for second, rows in reports if second >= 3)
    hint = healths[-1][1]
    assert hint.level == WARN
    assert "car1" in hint.message
    assert "changed its MAC address" in hint.message
    assert (STRANGER.hex(":") in str(healths)) == listed


def test_a_vehicle_that_leaves_amid_old_bystanders_gives_no_warning():
    _, healths = run(lambda tick: [(STRANGER, -70)] + [(CAR1, -60)] * (tick < 30), range(101))
    assert {health.level for parts in healths for health in parts} == {OK}
