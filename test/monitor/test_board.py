import math

import pytest
from verdict_samples import SITE, window

from lvs_ros.engine.verdicts import Verdicts
from lvs_ros.monitor.board import Board

NOON_NS = 1_700_049_600 * 10**9


class Site:
    """A board whose clock follows the windows."""

    def __init__(self):
        self.now_s = 0.0
        self.board = Board(lambda: self.now_s)

    def add(self, time_s, verdicts, **more):
        self.now_s = time_s
        closed = window(NOON_NS + round(time_s * 1e9), verdicts, **more)
        return self.board.add(closed, SITE.rsu_ids, SITE.window_s) + self.board.tick()


@pytest.fixture
def site():
    site = Site()
    site.add(0, {"car": "verified"})
    return site


def test_only_changes_are_logged(site):
    assert site.add(0.1, {"car": "verified"}) == []
    assert site.add(0.2, {"car": "rejected"}, jammed=["east"], absent=["south"]) == [
        "12:00:00.2 RSU east: jammed",
        "12:00:00.2 RSU south: absent",
        "12:00:00.2 car: rejected, attack spoofing (radio_mismatch)",
    ]


def test_a_batch_of_windows_gives_the_same_lines_as_one_at_a_time():
    windows = [window(NOON_NS + n, {"a": w}) for n, w in enumerate(["verified", "rejected"] * 2)]
    board = Board()
    singly = [line for one in windows for line in board.add(one, SITE.rsu_ids, 0.1)]
    assert Board().add(Verdicts.join(windows), SITE.rsu_ids, 0.1) == singly
    assert len(singly) == 3 + 4


def test_a_row_does_not_flicker_between_claims_but_tells_when_they_stop(site):
    unclaimed = {"reason": "no_claim", "claimed_latitude": math.nan}
    assert site.add(0.5, {"car": "unknown"}, **unclaimed) == []
    assert site.add(2.5, {"car": "unknown"}, **unclaimed)[0].endswith("(no_claim)")


def test_jamming_shows_at_once_between_claims_and_then_does_not_flicker(site):
    unclaimed = {"reason": "jammed", "attack": "jamming", "claimed_latitude": math.nan}
    assert site.add(0.5, {"car": "unknown"}, **unclaimed)[0].endswith("attack jamming (jammed)")
    site.add(1.0, {"car": "verified"}, attack="jamming")
    assert site.add(1.5, {"car": "unknown"}, **unclaimed) == []


def test_alarms_close_together_are_one_attack(site):
    for time_s, verdict in [(1, "rejected"), (2, "verified"), (3, "rejected"), (9, "rejected")]:
        site.add(time_s, {"car": verdict})
    board = site.board
    spans = [(a.last_ns - a.start_ns, board.ongoing(a)) for a in board.attacks]
    assert spans == [(2 * 10**9, False), (0, True)]


def test_a_silent_center_is_reported_once(site):
    site.now_s = 10
    assert (site.board.tick(), site.board.tick()) == (["no verdicts are arriving"], [])


def test_memory_is_flat_while_vehicles_come_and_go(site):
    for second in range(1, 500):
        site.add(second, {f"car{second}": "rejected"})
        site.board.warn(f"node{second}", "slow")
    board = site.board
    assert max(len(board.vehicles), len(board.warnings)) <= 32
    assert len(board.attacks) == 100


def test_a_warning_is_logged_when_it_comes_and_when_it_goes(site):
    news = [site.board.warn("rsu", message) for message in (None, "slow", "slow", None)]
    assert news == [[], ["rsu: slow"], [], ["rsu: ok"]]
