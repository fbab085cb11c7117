"""The default detector: motion, jamming and the radio filter, read as one body of evidence."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy.spatial import KDTree

from lvs_ros.detectors import Columns, Parameters, with_slots
from lvs_ros.detectors.track import capability, motion
from lvs_ros.detectors.track import radio_filter as rf
from lvs_ros.detectors.track.jamming import JammingCheck, Quiet
from lvs_ros.detectors.track.likelihood import Errors
from lvs_ros.detectors.track.looks import Looks, Pool
from lvs_ros.detectors.track.particles import World
from lvs_ros.detectors.track.radio_map import RadioMap
from lvs_ros.detectors.track.receivers import PERIOD_NS, Receivers
from lvs_ros.detectors.track.thresholds import supported_rate, threshold_at
from lvs_ros.detectors.track.training import ROAD_ODDS, learn
from lvs_ros.engine.observations import Flags, Floats, Ints, Observations
from lvs_ros.engine.verdicts import Finding
from lvs_ros.site import Site

_SHARES = {"far": 0.55, "near": 0.15, "jump": 0.1, "noise": 0.1, "loss": 0.1}
"""How the false-alarm rate is shared among the tests."""
_JUMP_ALARM_S = 5.0  # how long one false jump keeps a vehicle rejected
_HEADROOM = 6.0
"""How far log odds may rise above their threshold."""


class Track:
    name: ClassVar[str] = "track"
    columns: ClassVar[Mapping[str, float | str]] = {}
    """None of its own: its evidence goes to the decision."""
    pools_vehicles: ClassVar[bool] = True

    train = staticmethod(learn)

    @staticmethod
    def notes(parameters: Parameters, site: Site) -> list[str]:
        notes = capability.describe(parameters["places"], site)
        supported = supported_rate(int(parameters["held_out_looks"]))
        if supported > site.false_alarm_rate:
            notes.append(
                f"This recording supports a false_alarm_rate down to {supported:.2g}. The "
                f"thresholds for {site.false_alarm_rate:g} are extrapolated; checking them would "
                f"take {supported / site.false_alarm_rate:,.1f} times as much honest traffic."
            )
        unmapped = np.array(site.rsu_ids)[np.isnan(parameters["map_path_loss"][:, 0])]
        if len(unmapped):
            notes.append(f"Too few readings to map, so not used: {', '.join(unmapped)}.")
        if np.isnan(parameters["quiet_noise_dbm"]).all():
            notes.append(
                "No RSU reports noise, so jamming can show only as lost frames, and only at RSUs "
                "that go on reporting when they hear nothing."
            )
        return notes

    def __init__(self, parameters: Parameters, site: Site, seed: int) -> None:
        def group(prefix: str, fields: tuple[str, ...]) -> list:
            arrays = (parameters[f"{prefix}_{field}"] for field in fields)
            return [array if array.ndim else float(array) for array in arrays]

        rates = {test: share * site.false_alarm_rate for test, share in _SHARES.items()}
        rates["jump"] *= min(site.window_s / _JUMP_ALARM_S, 1)
        limit = {
            test: threshold_at(parameters[f"{test}_thresholds"], rates[test]) for test in rates
        }
        radio = RadioMap(*group("map", RadioMap._fields))
        world = World(
            parameters["route"],
            float(parameters["speed_mps"]),
            float(parameters["road_m"]),
            float(site.min_spoof_distance_m),
            rf.bank_bounds(site.window_s),
            np.array([0, 0, limit["far"], limit["near"]]) + _HEADROOM,
        )
        quiet = Quiet(*group("quiet", Quiet._fields))
        self._limit, self._ellipse = limit, parameters["ellipse"]
        self._motion = motion.MotionCheck(min(limit["jump"], motion.MAX_THRESHOLD))
        self._jamming = JammingCheck(
            quiet, np.array([limit["noise"], limit["loss"]]), site.window_s
        )
        self._pool = Pool(len(site.rsus), seed)
        self._receivers = Receivers(radio, site.rsu_ids, float(parameters["usual_miss_db"]))
        self._filter = rf.RadioFilter(radio, Errors(*group("error", Errors._fields)), world)
        self._places = KDTree(parameters["places"][:, :2])
        self._blind = parameters["places"][:, 3] > 0
        self._odds, self._estimate = _Latest(6), _Latest(6)

    def step(self, seen: Observations) -> Columns:
        """Evidence for `engine.decision`, which documents the keys."""
        jammed = self._jamming.step(seen)
        jumps = self._motion.step(seen)
        # A jammed RSU hears only the frames that happen to be strong.
        rss_dbm = np.where(jammed[seen.window], np.nan, seen.rss_dbm)
        looks = self._pool.step(seen, rss_dbm, jumps.offset_m)
        results, rsus = self._follow(looks, seen.time_ns[looks.row] // PERIOD_NS)

        time_s = seen.time_ns / 1e9
        told = np.isfinite(results[:, rf.FAR_ODDS])
        near = results[:, rf.NEAR_ODDS] + ROAD_ODDS * results[:, rf.OFF_ROAD]
        blind = np.zeros(len(told))
        blind[told] = self._blind[self._places.query(looks.position_m[told])[1]]
        odds = np.column_stack(
            [time_s[looks.row], results[:, rf.FAR_ODDS], near, results[:, rf.SUPPORT], rsus, blind]
        )
        odds_s, far, near, support, rsus, blind = self._odds.step(
            seen, looks.row[told], odds[told]
        ).T
        estimate = np.column_stack([time_s[looks.row], results[:, rf.MEAN_EAST :]])
        estimate = self._estimate.step(seen, looks.row, estimate)
        estimate[~seen.heard & ~(time_s - estimate[:, 0] < 0.9)] = np.nan

        # A small lie enters the score only as it nears its own threshold, so that it does not
        # blur the ranking of large ones.
        threshold, beyond = self._limit["far"], near - self._limit["near"]
        score = np.maximum(far, threshold + np.where(beyond > 0, beyond, 4 * beyond))
        added, factor = self._ellipse
        return {
            "rsu_jammed": jammed,
            "score": np.where(jumps.held, np.fmax(score, threshold + _HEADROOM), score),
            "threshold": np.full(len(seen), threshold),
            "jumped": jumps.held,
            "far_odds": far,
            "support": support,
            "evidence_age_s": time_s - odds_s,
            "rsus_used": rsus,
            "blind": blind > 0,
            "estimate_m": estimate[:, 1:3],
            "estimate_covariance_m2": (estimate[:, 3:] + np.array([added, added, 0])) * factor,
        }

    def findings(self) -> list[Finding]:
        return self._receivers.findings()

    def _follow(self, looks: Looks, period: Ints) -> tuple[Floats, Ints]:
        """The filter's results, and how many RSUs each rests on. Gains change between periods."""
        results, rsus = np.empty((len(period), rf.COV + 1)), np.empty(len(period), np.int64)
        starts = np.flatnonzero(np.diff(period, prepend=-1)).tolist()
        for part in map(slice, starts, [*starts[1:], None]):
            corrected = self._receivers.corrected(looks.take(part), int(period[part.start]))
            results[part] = self._filter.step(corrected)
            rsus[part] = np.isfinite(corrected.rss_dbm).sum(axis=1)
            trusted: Flags = (results[part, rf.FAR_ODDS] < 0) & (
                results[part, rf.NEAR_ODDS] < self._limit["near"]
            )
            self._receivers.note(looks.take(part), trusted)
        return results, rsus


class _Latest:
    """Gives each row the values of its vehicle's latest look, or NaN before the first."""

    def __init__(self, width: int) -> None:
        self._held = np.zeros((0, width))

    def step(self, seen: Observations, rows: Ints, values: Floats) -> Floats:
        self._held = with_slots(self._held, seen)
        result = self._held[seen.slot]
        result[seen.fresh] = np.nan
        result[rows] = values
        order = np.argsort(seen.slot, kind="stable")
        changes = np.diff(seen.slot[order], prepend=-1, append=-1) != 0
        news = seen.fresh.copy()
        news[rows] = True
        source = np.maximum.accumulate(np.arange(len(seen)) * (news[order] | changes[:-1]))
        result[order] = result[order[source]]
        self._held[seen.slot[order][changes[1:]]] = result[order[changes[1:]]]
        return result
