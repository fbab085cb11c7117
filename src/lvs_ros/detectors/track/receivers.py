"""Follows each receiver's gain, sets aside one that is faulty, and says when to retrain.

Every `PERIOD_NS` each vehicle casts one ballot: how far each RSU's readings were from the map.
Decisions are medians and majorities of ballots, and gains move at a bounded rate.
"""

from collections import OrderedDict

import numpy as np

from lvs_ros.detectors.track.looks import Looks
from lvs_ros.detectors.track.radio_map import RadioMap
from lvs_ros.engine.observations import Flags, Floats
from lvs_ros.engine.verdicts import Finding

PERIOD_NS = 10_000_000_000
_GAIN_STEP, _MAX_GAIN_DB = 0.03, 10.0
_MAX_STEP_DB = 0.03
"""Per voter. A vehicle that is alone can move a gain by 11 dB an hour at most."""
_NOTABLE_GAIN_DB, _RETRAIN_GAIN_DB = 3.0, 8.0
_FAULT_DB, _QUORUM, _MAJORITY, _VOTERS = 10.0, 3, 0.7, 8
_AGREEING_DB, _WITNESSES = 6.0, 4
_RETRAIN_MISFIT = 1.6
"""Retrain when the typical miss has grown by this factor."""


def misses_db(radio: RadioMap, position_m: Floats, rss_dbm: Floats) -> Floats:
    """Readings less the map, less each look's median; NaN with under three RSUs."""
    miss = rss_dbm - radio.mean_dbm[radio.cells(position_m)]
    return miss - _median(miss.T, at_least=3)[:, None]


class Receivers:
    def __init__(self, radio: RadioMap, rsu_ids: tuple[str, ...], usual_miss_db: float) -> None:
        self._radio, self._ids, self._usual_miss_db = radio, rsu_ids, usual_miss_db
        self._mapped = np.isfinite(radio.path_loss[:, 0])
        self._gain_db = np.zeros(len(rsu_ids))
        self._stuck, self._off = np.zeros((2, len(rsu_ids)), bool)
        self._ballots: OrderedDict[tuple[int, int], tuple[Floats, Floats]] = OrderedDict()
        self._voter_in: dict[int, int] = {}
        """Slots are reused, so a voter is known by its seed."""
        self._misfit = 1.0
        self._period = -1
        self._pending: list[tuple[Looks, Flags]] = []

    def corrected(self, looks: Looks, period: int) -> Looks:
        """One period's looks, with gains taken out and faulty RSUs unheard."""
        if period != self._period:
            self._count_ballots()
            self._period = period
        new = looks.seed >= 0
        self._voter_in.update(zip(looks.slot[new].tolist(), looks.seed[new].tolist(), strict=True))
        usable = self._mapped & ~self._stuck & ~self._off
        return looks._replace(rss_dbm=np.where(usable, looks.rss_dbm - self._gain_db, np.nan))

    def note(self, looks: Looks, trusted: Flags) -> None:
        """Keep uncorrected looks for the period's ballots. Only trusted ones move a gain."""
        claimed = np.isfinite(looks.position_m[:, 0])
        if claimed.any():
            self._pending.append((looks.take(claimed), trusted[claimed]))

    def findings(self) -> list[Finding]:
        found = []
        for rsu, gain, stuck, off in zip(
            self._ids, self._gain_db, self._stuck, self._off, strict=True
        ):
            if stuck:
                text = "repeats one value while the others change, and is ignored. Check its card."
                found.append(Finding(rsu, "rsu_stuck", f"RSU {rsu} {text}"))
            elif off:
                text = f"is over {_FAULT_DB:g} dB from the map, and is ignored. Check its antenna."
                found.append(Finding(rsu, "rsu_inconsistent", f"RSU {rsu} {text}"))
            elif abs(gain) > _NOTABLE_GAIN_DB:
                text = f"has drifted by {gain:+.1f} dB since training, which is being corrected."
                found.append(Finding(rsu, "rsu_gain", f"RSU {rsu} {text}"))
        if self._misfit > _RETRAIN_MISFIT or np.abs(self._gain_db).max() > _RETRAIN_GAIN_DB:
            text = (
                f"Readings miss the map by {self._misfit:.1f} times as much as in training, and "
                f"gains have drifted by up to {np.abs(self._gain_db).max():.0f} dB. Unless most "
                "vehicles are lying, the site has changed: record honest traffic and retrain."
            )
            found.append(Finding("model", "retrain", text))
        return found

    def _count_ballots(self) -> None:
        if not self._pending:
            return
        parts, trust = zip(*self._pending, strict=True)
        self._pending = []
        looks = Looks(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.argsort(looks.slot, kind="stable")
        looks, trusted = looks.take(order), np.concatenate(trust)[order]
        first = np.flatnonzero(np.diff(looks.slot, prepend=-1))

        def span(values: Floats) -> Floats:
            return np.fmax.reduceat(values, first) - np.fmin.reduceat(values, first)

        miss = misses_db(self._radio, looks.position_m, looks.rss_dbm - self._gain_db)
        count = np.add.reduceat(np.isfinite(miss).astype(float), first)
        mean_miss = np.add.reduceat(np.nan_to_num(miss), first) / np.where(count, count, np.nan)
        # A parked vehicle's miss belongs to its place, not to the receiver.
        moving = np.linalg.norm(span(looks.position_m), axis=1) > 10
        self._follow_gains(mean_miss[moving & np.logical_and.reduceat(trusted, first)])
        if (moved := moving.repeat(np.diff(first, append=len(miss)))).any():
            sizes = np.abs(miss[moved][:, ~self._stuck & ~self._off])
            if len(sizes := sizes[np.isfinite(sizes)]):
                self._misfit += 0.03 * (min(sizes.mean() / self._usual_miss_db, 4) - self._misfit)

        change = np.where(count >= 2, span(looks.rss_dbm), np.nan)
        lively = _median(change.T, at_least=3)[:, None] > 3
        stuck = np.where(lively & np.isfinite(change), change < 1e-6, np.nan)
        # A moving vehicle's ballot outlasts its next if all RSUs but one bear out its claims.
        agreeing = (np.abs(mean_miss) < _AGREEING_DB).sum(axis=1)
        lasting = moving & (
            agreeing >= np.maximum(np.isfinite(mean_miss).sum(axis=1) - 1, _WITNESSES)
        )
        for number, slot in enumerate(looks.slot[first].tolist()):
            key = self._voter_in[slot], self._period if lasting[number] else 0
            self._ballots[key] = mean_miss[number], stuck[number]
            self._ballots.move_to_end(key)
        while len(self._ballots) > max(_VOTERS, len(first)):
            self._ballots.popitem(last=False)
        self._find_faults(*map(np.array, zip(*self._ballots.values(), strict=True)))

    def _follow_gains(self, miss_db: Floats) -> None:
        miss_db = np.where(np.abs(miss_db) < _FAULT_DB, miss_db, np.nan)
        voters = np.isfinite(miss_db).sum(axis=0).clip(0, 4)
        if voters.any():
            step = _GAIN_STEP * np.nan_to_num(_median(miss_db, at_least=1))
            gain = self._gain_db + step.clip(-_MAX_STEP_DB * voters, _MAX_STEP_DB * voters)
            self._gain_db = (gain - np.median(gain[self._mapped])).clip(-_MAX_GAIN_DB, _MAX_GAIN_DB)

    def _find_faults(self, miss_db: Floats, stuck: Floats) -> None:
        def carried(votes: Flags, cast: Flags, standing: Flags) -> Flags:
            voters = cast.sum(axis=0)
            share = (votes & cast).sum(axis=0) / np.maximum(voters, 1)
            return np.where(
                voters >= _QUORUM, share >= np.where(standing, 0.4, _MAJORITY), standing
            )

        is_stuck = carried(stuck > 0, np.isfinite(stuck), self._stuck)
        typical = np.nan_to_num(_median(miss_db, at_least=1))
        is_off = carried(miss_db * np.sign(typical) > _FAULT_DB, np.isfinite(miss_db), self._off)
        # The rest must far outnumber the faulty, or it is the map or the vehicles that are wrong.
        worst = np.argsort(-(np.abs(typical) * is_off + 1000 * is_stuck), kind="stable")
        allowed = np.isin(np.arange(len(worst)), worst[: self._mapped.sum() // 4])
        self._stuck, self._off = is_stuck & allowed, is_off & ~is_stuck & allowed


def _median(values: Floats, at_least: int) -> Floats:
    """The median of each column's finite values, or NaN where it has too few."""
    count = np.isfinite(values).sum(axis=0)
    middle = np.take_along_axis(
        np.sort(values, axis=0), np.stack([(count - 1) // 2, count // 2]), 0
    )
    return np.where(count >= at_least, middle.mean(axis=0), np.nan)
