import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from lvs_ros.gate import Freshness, Gate, GatePolicy, Judgement, Position

GOOD, BAD, UNSURE = Judgement("verified"), Judgement("rejected"), Judgement("unknown")
JAMMED = Judgement("unknown", jammed=True, claimed=False)
UNCLAIMED = Judgement("unknown", claimed=False)
STILL_BAD = Judgement("rejected", jammed=True, claimed=False)
SECOND = 10**9

judgements = st.builds(
    Judgement, st.sampled_from(["verified", "rejected", "unknown"]), st.booleans(), st.booleans()
).filter(lambda judgement: judgement.claimed or judgement.verdict != "rejected")
gaps_s = st.sampled_from([0.125, 1.0, 5.0, 29.0, 31.0])


def after(*verdicts, **policy):
    """A gate that was given one verdict a second, the last at time 0."""
    gate = Gate(GatePolicy(**policy))
    for time_s, judgement in enumerate(verdicts, 1 - len(verdicts)):
        gate.judge(judgement, time_s)
    return gate


@pytest.mark.parametrize(
    ("verdicts", "later_s", "is_open", "reason"),
    [
        ([], 100, True, "no_verdict"),
        ([GOOD], 0, True, "verified"),
        ([GOOD, UNSURE], 0, True, "unknown"),
        ([GOOD, JAMMED], 0, True, "jamming"),
        ([GOOD, UNCLAIMED], 0, True, "verified"),
        ([GOOD], 4, True, "stale"),
        ([GOOD, BAD], 0, False, "rejected"),
        ([BAD, GOOD, GOOD], 0, False, "recovering"),
        ([BAD, GOOD, GOOD, GOOD], 0, True, "verified"),
        ([BAD, GOOD, UNCLAIMED, GOOD, UNSURE, GOOD], 0, True, "verified"),
        ([BAD, GOOD, GOOD, BAD, GOOD], 0, False, "recovering"),
        ([BAD, *[Judgement("verified", jammed=True)] * 9], 0, False, "rejected"),
        ([BAD], 29.9, False, "rejected"),
        ([BAD], 30, True, "hold_expired"),
        ([BAD, *[JAMMED] * 30], 0, True, "hold_expired"),
        ([BAD, *[JAMMED] * 30, BAD], 0, False, "rejected"),
        ([BAD, *[JAMMED] * 30, GOOD, GOOD, GOOD], 0, True, "verified"),
        ([BAD, *[STILL_BAD] * 30], 0, True, "hold_expired"),
        ([GOOD, STILL_BAD], 0, False, "rejected"),
        ([BAD] * 100, 0, False, "rejected"),
    ],
)
def test_default_policy(verdicts, later_s, is_open, reason):
    assert after(*verdicts).position(later_s) == Position(is_open, reason)


@pytest.mark.parametrize(
    ("setting", "verdicts", "later_s", "reason"),
    [
        ("on_unknown", [GOOD, UNSURE], 0, "unknown"),
        ("on_jamming", [GOOD, JAMMED], 0, "jamming"),
        ("on_stale", [GOOD], 4, "stale"),
        ("on_stale", [], 0, "no_verdict"),
    ],
)
def test_a_strict_fallback_closes_until_the_next_verified_window(
    setting, verdicts, later_s, reason
):
    gate = after(*verdicts, **{setting: "close"})
    assert gate.position(later_s) == Position(False, reason)
    gate.judge(GOOD, later_s + 1)
    assert gate.position(later_s + 1).open


def test_an_expired_hold_does_not_open_a_gate_that_closes_on_silence():
    assert after(BAD, on_stale="close").position(60) == Position(False, "stale")


def test_close_after_counts_rejections_since_the_last_verified_window():
    assert after(BAD, GOOD, BAD, close_after=2).position(0).open
    assert not after(BAD, UNSURE, BAD, close_after=2).position(0).open


def test_long_windows_are_not_stale_between_verdicts():
    gate = after(Judgement("verified", window_s=60))
    assert (gate.position(62).reason, gate.position(63).reason) == ("verified", "stale")


def test_the_hold_may_be_infinite_but_not_nan():
    assert not after(BAD, max_hold_s=math.inf).position(1e12).open
    with pytest.raises(ValidationError):
        GatePolicy(max_hold_s=math.nan)


@given(st.lists(st.tuples(judgements, gaps_s), max_size=30), st.integers(1, 4))
def test_closed_exactly_while_a_recent_rejection_is_unanswered(history, reopen_after):
    gate, now_s, past = Gate(GatePolicy(reopen_after=reopen_after)), 0.0, []
    for judgement, gap_s in history:
        gate.judge(judgement, now_s)
        past.append((now_s, judgement))
        now_s += gap_s
        unanswered = [
            time_s
            for number, (time_s, earlier) in enumerate(past)
            if earlier.verdict == "rejected"
            and [later for _, later in past[number:]].count(GOOD) < reopen_after
        ]
        assert gate.position(now_s).open == all(now_s - time_s >= 30 for time_s in unanswered)


@given(
    st.lists(st.tuples(judgements, gaps_s), max_size=30),
    st.sets(st.sampled_from(["on_unknown", "on_jamming", "on_stale"])),
)
def test_a_stricter_policy_never_passes_a_fix_that_the_default_stops(history, strict):
    default, stricter = after(), after(**dict.fromkeys(strict, "close"))
    now_s = 0.0
    for judgement, gap_s in history:
        default.judge(judgement, now_s)
        stricter.judge(judgement, now_s)
        now_s += gap_s
        assert stricter.position(now_s).open <= default.position(now_s).open


@pytest.mark.parametrize(
    ("age_s", "times_s", "reason"),
    [
        (30, [10, 11, 12], "wrong_clock"),
        (-0.5, [10, 11, 12], "wrong_clock"),
        (0.3, [10, 11, 12], "stale"),
        (30, [11.9, 11.95, 12], "stale"),  # a backlog
        (30, [5, 12], "stale"),  # two of them
        (30, [5, 6, 7], "stale"),  # and then silence
    ],
)
def test_a_clock_is_wrong_while_misdated_verdicts_keep_coming(age_s, times_s, reason):
    trusting, holding = after(GOOD), after(BAD)
    for gate in (trusting, holding):
        for time_s in times_s:
            gate.note_age(age_s, 1.0, time_s)
    assert trusting.position(12) == Position(True, reason)
    assert holding.position(12) == Position(False, "rejected")


def test_old_early_and_repeated_verdicts_are_named():
    freshness = Freshness(GatePolicy())
    faults = [freshness.fault(due * SECOND, 100 * SECOND) for due in (70, 103, 99, 99, 98, 100)]
    assert faults == ["old", "future", None, "repeated", "repeated", None]


@pytest.mark.parametrize("step_s", [-1, -5, -86_400, 86_400])
def test_verdicts_count_again_at_once_after_both_clocks_step(step_s):
    freshness = Freshness(GatePolicy())
    for time_s in (10**6, 10**6 + step_s, 10**6 + step_s + 1):
        assert freshness.fault(time_s * SECOND, time_s * SECOND) is None


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-5, 5)), max_size=50))
def test_no_verdict_counts_twice_or_out_of_order(arrivals):
    freshness, now_s, counted = Freshness(GatePolicy()), 100, []
    for gap_s, age_s in arrivals:
        now_s += gap_s
        if freshness.fault((now_s - age_s) * SECOND, now_s * SECOND) is None:
            assert abs(age_s) <= 2
            counted.append(now_s - age_s)
    assert counted == sorted(set(counted))
