"""Finds jammed RSUs, from a raised noise floor or from frames that should have arrived.

Each RSU has one cumulative sum for noise and one for loss, both in seconds' worth of evidence.
A link's expected loss comes from how strongly that RSU last heard it, never from a claim, so a
liar cannot fake jamming, and a vehicle that fades out of range is expected to be lost.
"""

from typing import NamedTuple

import numpy as np

from lvs_ros.compiling import compiled_in_place, compiled_part
from lvs_ros.detectors import with_slots
from lvs_ros.engine.observations import Flags, Floats, Ints, Observations

MIN_THRESHOLDS = (0.5, 1.0)
"""Noise, then loss."""
_LEVELS, _LOWEST_DBM, _STEP_DB = 40, -120.0, 3.0
_LINK_MEMORY_S, _LINK_FADE_DB_PER_S = 30.0, 0.5
_EXCESS_LOSS = 0.3
"""Loss must exceed the usual by this share of frames to count towards jamming."""
_FRAMES_PER_S = 5.0
"""A link with fewer frames than this gives less evidence."""
_NOISE_MEMORY_S = 600.0
_STEADY_MEMORY_S, _SILENCE_S = 8.0, 1.0
_LEVEL, _FRAMES, _HEARD_S = range(3)
_SENDER = np.dtype([("claims", "f8"), ("heard_share", "f8"), ("heard_s", "f8"), ("sending", "?")])


class Quiet(NamedTuple):
    """Each RSU when nobody jams it."""

    noise_dbm: Floats
    """(R,) NaN where it reports none."""
    noise_margin_db: Floats
    """(R,) A rise beyond this counts towards jamming."""
    loss: Floats
    """(R, levels) The share of frames lost, by the level at which the link was last heard."""


class JammingCheck:
    def __init__(self, quiet: Quiet, thresholds: Floats, window_s: float) -> None:
        rsus = len(quiet.noise_dbm)
        self._quiet = quiet._replace(noise_dbm=quiet.noise_dbm.copy())  # it follows slow drift
        self._thresholds, self._window_s = thresholds, window_s
        self._links = np.zeros((0, rsus, 3))
        self._senders = np.zeros(0, _SENDER)
        self._sums = np.zeros((rsus, 3))  # noise, loss, and when the RSU last reported
        self.tally = np.zeros((rsus, _LEVELS, 2))
        """Lost and sent so far, by RSU and level."""

    def sums(self, seen: Observations) -> Floats:
        """(W, R, 2) The noise and loss sums; zero for an absent RSU."""
        self._links, self._senders = with_slots(self._links, seen), with_slots(self._senders, seen)
        sums = np.zeros((*seen.rsu_alive.shape, 2))
        starts = np.searchsorted(seen.window, np.arange(len(seen.window_time_ns) + 1))
        _accumulate(
            seen.window_time_ns / 1e9, seen.rsu_alive, seen.noise_dbm, starts, seen.slot,
            seen.fresh, seen.heard, seen.claimed, seen.rss_dbm, seen.frames, seen.frames_lost,
            self._window_s, self._quiet, self._thresholds, self._links, self._senders, self._sums,
            self.tally, sums,
        )  # fmt: skip
        return sums

    def step(self, seen: Observations) -> Flags:
        """(W, R) Which RSUs are jammed."""
        return np.asarray(np.any(self.sums(seen) > self._thresholds, axis=-1))


def learn_quiet(honest: Observations, window_s: float) -> Quiet:
    rsus = honest.rsu_alive.shape[1]
    floor, margin = np.full(rsus, np.nan), np.full(rsus, np.nan)
    for rsu, readings in enumerate(honest.noise_dbm.T):
        if len(readings := readings[np.isfinite(readings)]):
            floor[rsu] = np.median(readings)
            margin[rsu] = max(4.0, 6 * np.median(np.abs(readings - floor[rsu])))  # four sigmas
    unknown = Quiet(floor, margin, np.ones((rsus, _LEVELS)))
    check = JammingCheck(unknown, np.array(MIN_THRESHOLDS), window_s)
    check.sums(honest)
    lost, sent = np.moveaxis(check.tally, -1, 0)
    # A level that training hardly saw is taken to lose everything, unless a weaker one did not.
    loss = np.where(sent > 1, (lost + 0.5) / (sent + 0.5), np.nan)
    weaker = np.maximum.accumulate(np.where(sent > 1, np.arange(_LEVELS), 0), axis=1)
    loss = np.fmin(np.take_along_axis(loss, weaker, axis=1), np.fmin.accumulate(loss, axis=1) + 0.1)
    return Quiet(floor, margin, np.nan_to_num(loss, nan=1.0))


@compiled_part
def _note_sender(
    sender: np.record, fresh: bool, claimed: bool, heard: bool, now_s: float, window_s: float
) -> None:
    """A vehicle that is heard with nearly every claim is sending also in a short silence.

    After a longer one it may just have changed its address, or lost its adapter.
    """
    if fresh:
        sender.claims = sender.heard_s = 0
    if heard:
        sender.heard_s = now_s
    if claimed:
        sender.claims += 1
        gain = min(max(1 / sender.claims, window_s / _STEADY_MEMORY_S), 1.0)
        sender.heard_share += gain * (heard - sender.heard_share)
    steady = sender.heard_share > 1 - _EXCESS_LOSS and now_s - sender.heard_s < _SILENCE_S
    sender.sending = heard or (claimed and steady)


@compiled_in_place
def _accumulate(
    time_s: Floats, alive: Flags, noise_dbm: Floats, starts: Ints, slot: Ints, fresh: Flags,
    heard: Flags, claimed: Flags, rss_dbm: Floats, frames: Floats, frames_lost: Floats,
    window_s: float, quiet: Quiet, thresholds: Floats, links: Floats, senders: np.ndarray,
    state: Floats, tally: Floats, sums: Floats,
) -> None:  # fmt: skip
    for w in range(len(time_s)):
        now, sending, unheard = time_s[w], 0, 0
        for row in range(starts[w], starts[w + 1]):
            sending += heard[row]
            unheard += claimed[row] and not heard[row]
            _note_sender(senders[slot[row]], fresh[row], claimed[row], heard[row], now, window_s)
            for r in range(alive.shape[1] if fresh[row] else 0):
                links[slot[row], r, _HEARD_S] = 0
        for r in range(alive.shape[1]):
            absent_s = now - state[r, 2]
            if not alive[w, r]:
                if absent_s < 1:  # one lost report does not end an alarm
                    sums[w, r, 0], sums[w, r, 1] = state[r, 0], state[r, 1]
                continue
            if absent_s > _LINK_MEMORY_S + window_s:
                state[r, 0] = state[r, 1] = 0
            state[r, 2] = now

            rise = (noise_dbm[w, r] - quiet.noise_dbm[r]) / quiet.noise_margin_db[r]
            # One reading alone is never enough, however long its window.
            noise_step = (min(rise - 1, 1) if np.isfinite(rise) else -1) * min(window_s, 0.4)
            if rise < 1:
                rate = min(window_s / _NOISE_MEMORY_S, 0.1)
                quiet.noise_dbm[r] += (noise_dbm[w, r] - quiet.noise_dbm[r]) * rate

            excess, count = 0.0, 0
            for row in range(starts[w], starts[w + 1]):
                link, here = links[slot[row], r], np.isfinite(rss_dbm[row, r])
                arrived, lost = frames[row, r] if here else 0.0, frames_lost[row, r]
                if np.isnan(lost):
                    # Silence is loss only if the vehicle is known to be sending.
                    known = senders[slot[row]].sending or (claimed[row] and unheard > 1)
                    missed = known and not here
                    lost = link[_FRAMES] if missed else 0.0
                age_s = now - link[_HEARD_S]
                if arrived + lost > 0 and age_s < _LINK_MEMORY_S:
                    level = link[_LEVEL] - _LINK_FADE_DB_PER_S * age_s
                    step = min(max(int((level - _LOWEST_DBM) / _STEP_DB), 2), _LEVELS - 1)
                    weight = min(window_s, 1.0, (arrived + lost) / _FRAMES_PER_S)
                    share = lost / (arrived + lost)
                    tally[r, step, 0] += weight * share
                    tally[r, step, 1] += weight
                    # The link may have faded by two steps since it was heard.
                    usual = max(quiet.loss[r, step], quiet.loss[r, step - 2])
                    if usual < 0.5:
                        excess += weight * (share - usual - _EXCESS_LOSS)
                        count += 1
                if here:
                    gain = min(max(age_s, 0.3), 1.0)
                    link[_LEVEL] = rss_dbm[row, r] * gain + link[_LEVEL] * (1 - gain)
                    link[_FRAMES], link[_HEARD_S] = arrived, now
            if count:
                loss_step = excess / np.sqrt(count)
            else:  # an RSU that still hears none of the traffic stays suspect
                deaf = sending + unheard > 0
                for row in range(starts[w], starts[w + 1]):
                    deaf &= np.isnan(rss_dbm[row, r])
                loss_step = 0.0 if deaf and state[r, 1] > thresholds[1] else -0.1 * window_s

            state[r, 0] = min(max(state[r, 0] + noise_step, 0), thresholds[0] + 1)
            state[r, 1] = min(max(state[r, 1] + loss_step, 0), thresholds[1] + 1)
            sums[w, r, 0], sums[w, r, 1] = state[r, 0], state[r, 1]
