"""When a vehicle's GNSS fixes may reach its localization stack.

Verdicts are dated by the wall clock, which may step. Every timeout runs on a steady clock.
"""

import math
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from lvs_ros.engine.verdicts import JAMMING, REJECTED, UNKNOWN, VERIFIED
from lvs_ros.settings import Settings

Fallback = Literal["keep", "close"]
STALE, NO_VERDICT, HOLD_EXPIRED, RECOVERING = "stale", "no_verdict", "hold_expired", "recovering"
WRONG_CLOCK = "wrong_clock"
_LASTING_S = 1.0
"""A backlog arrives at once. Verdicts that are misdated for longer show a wrong clock."""


class GatePolicy(Settings):
    close_after: int = Field(
        1, ge=1, le=1000, description="Rejections, with no verified window between, that close."
    )
    reopen_after: int = Field(
        3, ge=1, le=1000, description="Verified windows since the last rejection that reopen."
    )
    max_hold_s: float = Field(
        30.0,
        gt=0,
        allow_inf_nan=True,
        description="How long the last rejection holds the gate closed; inf is for ever.",
    )
    stale_after_s: float = Field(
        3.0, ge=0.01, le=3600, description="How long a verdict may be overdue before it is missed."
    )
    max_verdict_age_s: float = Field(
        2.0,
        ge=0.01,
        le=3600,
        description="A verdict whose window ended further than this from now is ignored.",
    )
    on_unknown: Fallback = Field("keep", description="On an unknown verdict: keep or close.")
    on_jamming: Fallback = Field("keep", description="While jammed: keep or close.")
    on_stale: Fallback = Field("keep", description="Without a fresh verdict: keep or close.")


@dataclass(frozen=True)
class Judgement:
    """What the center said about one vehicle in one window."""

    verdict: str
    jammed: bool = False
    claimed: bool = True
    window_s: float = 1.0


@dataclass(frozen=True)
class Position:
    """Whether fixes pass, and the code that says why."""

    open: bool
    reason: str


class Gate:
    """The gate's state. `now_s` is always a steady clock's time."""

    def __init__(self, policy: GatePolicy, rejected_s: float | None = None) -> None:
        self._policy = policy
        self._evidence = NO_VERDICT
        self._stale_at_s = math.inf
        self._rejections = 0
        self._verifications = 0
        self.rejected_s = rejected_s
        """When the hold last began; None once verified windows have cleared it."""
        self._misdated_since_s = self._misdated_until_s = -math.inf
        self._misdated_for_s = 0.0

    def judge(self, judgement: Judgement, now_s: float) -> None:
        """Take in the next window's verdict."""
        policy = self._policy
        # Under jamming the center repeats a rejection without a claim, which is no new evidence.
        repeated = not judgement.claimed and self.rejected_s is not None
        if judgement.verdict == REJECTED and not repeated:
            self._evidence = REJECTED
            self._rejections += 1
            self._verifications = 0
            if self._rejections >= policy.close_after or self.rejected_s is not None:
                self.rejected_s = now_s
        elif judgement.jammed:
            self._evidence = JAMMING
        elif not judgement.claimed:
            return  # A receiver slower than the windows leaves most of them without a claim.
        elif judgement.verdict == VERIFIED:
            self._evidence = VERIFIED
            self._rejections = 0
            self._verifications += 1
            if self._verifications >= policy.reopen_after:
                self.rejected_s = None
        else:
            self._evidence = UNKNOWN
        self._stale_at_s = now_s + judgement.window_s + policy.stale_after_s

    def note_age(self, age_s: float, window_s: float, now_s: float) -> None:
        """Take in how long ago, by this host's clock, an authentic verdict's window ended.

        A clock by which it has not yet ended is so slow that the center drops this host's claims.
        """
        if 0 <= age_s <= self._policy.max_verdict_age_s:
            self._misdated_until_s = -math.inf
            return
        if now_s >= self._misdated_until_s:
            self._misdated_since_s = now_s
        self._misdated_for_s = now_s - self._misdated_since_s
        self._misdated_until_s = now_s + window_s + max(self._policy.stale_after_s, _LASTING_S)

    def evidence(self, now_s: float) -> str:
        """The latest verdict, or `jamming`, `stale`, `no_verdict` or `wrong_clock`."""
        evidence = STALE if now_s >= self._stale_at_s else self._evidence
        misdated = now_s < self._misdated_until_s and self._misdated_for_s >= _LASTING_S
        return WRONG_CLOCK if misdated and evidence in (STALE, NO_VERDICT) else evidence

    def position(self, now_s: float) -> Position:
        """Whether a fix passes now."""
        policy, evidence = self._policy, self.evidence(now_s)
        if self.rejected_s is not None and now_s < self.rejected_s + policy.max_hold_s:
            return Position(False, RECOVERING if evidence == VERIFIED else REJECTED)
        fallback = {
            UNKNOWN: policy.on_unknown,
            JAMMING: policy.on_jamming,
            STALE: policy.on_stale,
            NO_VERDICT: policy.on_stale,
            WRONG_CLOCK: policy.on_stale,
        }
        if fallback.get(evidence) == "close":
            return Position(False, evidence)
        return Position(True, evidence if self.rejected_s is None else HOLD_EXPIRED)


class Freshness:
    """Tells new verdicts from old ones, such as the backlog after an outage."""

    def __init__(self, policy: GatePolicy) -> None:
        self._limit_ns = round(policy.max_verdict_age_s * 1e9)
        self._newest_ns = self._now_ns = 0

    def fault(self, end_ns: int, now_ns: int) -> str | None:
        """Why to ignore a verdict whose window ended at `end_ns`, or None. Times are Unix."""
        if now_ns < self._now_ns:  # the clock was set back, so the same windows come again
            self._newest_ns = 0
        self._now_ns = now_ns
        if end_ns < now_ns - self._limit_ns:
            return "old"
        if end_ns > now_ns + self._limit_ns:
            return "future"
        if end_ns <= self._newest_ns:
            return "repeated"
        self._newest_ns = end_ns
        return None
