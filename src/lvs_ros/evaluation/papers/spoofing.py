"""The experiments of the paper on joint GPS spoofing and jamming detection.

Each of three folds of the episodes is attacked in turn, after training on the other two.
The C-GDBN and its filter are the ones that the processing center runs.
"""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from lvs_ros.detectors import Parameters
from lvs_ros.detectors.gdbn.filter import CoupledFilter, Filtered, hypothesis
from lvs_ros.detectors.gdbn.learning import CLUSTERS, calibrated, learn
from lvs_ros.detectors.gdbn.signals import Signals
from lvs_ros.engine.observations import Flags, Floats, Ints
from lvs_ros.engine.verdicts import JAMMING, SPOOFING
from lvs_ros.errors import CannotTrain
from lvs_ros.evaluation.metrics import Estimate, proportion, ratio
from lvs_ros.evaluation.papers.drives import ATTACK_STEP, FOLDS, STEP_S, STEPS, Drives, Episodes

SETTLING_STEPS = 10
ALARM_STEPS, OUT_OF_STEPS = 8, 10
"""An episode raises an alarm when this many of so many consecutive steps are flagged."""
JAMMERS_DBM = (20, 25, 30, 35, 40)
CLUSTER_COUNTS = (5, 10, 15, 20, 25)
FLEETS = (2, 10, 50)
_LATE = {"start_s": ATTACK_STEP * STEP_S}
LIES: dict[str, dict[str, Any]] = {
    "offset_10_m": {"kind": "constant_offset", "distance_m": 10} | _LATE,
    "offset_25_m": {"kind": "constant_offset", "distance_m": 25} | _LATE,
    "offset_50_m": {"kind": "constant_offset", "distance_m": 50} | _LATE,
    "cold_offset_50_m": {"kind": "constant_offset", "distance_m": 50, "direction": "ahead"},
    "drift_1_mps": {"kind": "drift", "rate_mps": 1} | _LATE,
}


@dataclass(frozen=True)
class Setup:
    clusters: int = CLUSTERS
    noise: str = "stated_snr"
    """`stated_snr` holds each link's mean at 20 dB. `link_budget` has thermal noise alone."""
    modulation: str = "qpsk"
    rsu_range_m: float = 100.0
    """From the middle of the traffic. The paper gives only the cell's radius, 500 m."""
    training_vehicles: int = 0
    """Zero for all."""
    thresholds: str = "training"
    """As in the paper. With `held_out`, one of the two training folds sets them instead."""
    coupled: bool = True
    """Otherwise every row of Φ is the same, so the RF signal says nothing about position."""


def setups(quick: bool) -> list[Setup]:
    counts = (CLUSTER_COUNTS[0], CLUSTERS) if quick else CLUSTER_COUNTS
    return [
        *(Setup(clusters, "link_budget") for clusters in ((CLUSTERS,) if quick else counts[::-1])),
        *(Setup(clusters) for clusters in counts[::-1]),
        Setup(modulation="16qam"),
        Setup(thresholds="held_out"),
        Setup(coupled=False),
        *(Setup(rsu_range_m=range_m) for range_m in (() if quick else (20.0, 250.0))),
        *(Setup(training_vehicles=n) for n in FLEETS[: 1 if quick else None]),
    ]


@dataclass(frozen=True)
class Study:
    """The same episodes when honest and under each lie."""

    fold: Ints
    honest: Episodes
    lying: dict[str, Episodes]

    @classmethod
    def of(cls, drives: Drives, rsu_range_m: float, seed: int) -> "Study":
        recording = drives.recorded(rsu_range_m, seed)
        lying = {name: Episodes.of(recording, [lie], seed) for name, lie in LIES.items()}
        return cls(drives.fold, Episodes.of(recording, [], seed), lying)

    def signals(self, setup: Setup, case: str, episodes: Ints, rng: np.random.Generator) -> Signals:
        """`case` is `honest`, one of `LIES`, or `jammer_<power>_dbm`."""
        jammer_dbm = float(case.split("_")[1]) if case.startswith("jammer") else -np.inf
        sent = self.lying.get(case, self.honest)[episodes]
        return sent.received(setup.noise, setup.modulation, jammer_dbm, rng)

    def trained(self, setup: Setup, test_fold: int, rng: np.random.Generator) -> Parameters:
        second = (self.fold == (test_fold + 1) % FOLDS) & (setup.thresholds == "held_out")
        training = np.flatnonzero((self.fold != test_fold) & ~second)
        training = rng.permutation(training)[: setup.training_vehicles or None]
        learned = learn(self.signals(setup, "honest", training, rng), rng, setup.clusters)
        if not setup.coupled:
            interaction = learned["interaction"]
            learned = {**learned, "interaction": interaction * 0 + interaction.mean(axis=0)}
        if second.any():
            learned = calibrated(learned, self.signals(setup, "honest", second.nonzero()[0], rng))
        return learned


def experiment(study: Study, setup: Setup, seed: int) -> pd.DataFrame:
    """One row for each case and measure, with every episode tested once.

    `episodes` is the share with an alarm of the right kind, or with any alarm if honest; `steps`
    is the share of steps flagged so, and `strict_steps` that by equation 12 as printed.
    """
    cases = ["honest", *(f"jammer_{power}_dbm" for power in JAMMERS_DBM), *LIES]
    outcomes: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
    for fold in range(FOLDS):
        rng = np.random.default_rng([seed, fold])
        try:
            learned = study.trained(setup, fold, rng)
        except CannotTrain:
            continue  # a few vehicles in deep shadow deliver too few claims
        for case in cases:
            signals = study.signals(setup, case, np.flatnonzero(study.fold == fold), rng)
            filtered = CoupledFilter(learned, seed).step(signals)
            measured = _flags(case, filtered.abnormality, learned["thresholds"])
            if case == "honest":
                measured |= _squared_errors(signals, filtered, learned)
            for measure, values in measured.items():
                outcomes[case, measure].append(values)

    rows = []
    for (case, measure), parts in outcomes.items():
        value, low, high, episodes = _estimate(measure, np.concatenate(parts), seed)
        figures = {"value": value, "low": low, "high": high, "episodes": episodes}
        rows.append(asdict(setup) | {"case": case, "measure": measure} | figures)
    return pd.DataFrame(rows)


def alarms(flagged: Flags) -> Flags:
    """(E,) Whether each episode's flags (E, steps) ever hold for long enough."""
    counts = sliding_window_view(flagged, OUT_OF_STEPS, axis=1).sum(axis=2)
    return counts.max(axis=1) >= ALARM_STEPS


def _flags(case: str, abnormality: Floats, thresholds: Floats) -> dict[str, np.ndarray]:
    first = SETTLING_STEPS if case.startswith(("honest", "cold")) else ATTACK_STEP
    called = hypothesis(abnormality, thresholds).reshape(-1, STEPS)[:, first:]
    jamming, spoofing = called == JAMMING, called == SPOOFING
    if case == "honest":
        either = jamming | spoofing
        return {"episodes": alarms(either), "steps": either, "spoofing_steps": spoofing}
    if case in LIES:
        return {"episodes": alarms(spoofing), "steps": spoofing}
    both = np.all(abnormality >= thresholds, axis=1).reshape(-1, STEPS)[:, first:]
    return {"episodes": alarms(jamming), "steps": jamming, "strict_steps": both}


def _squared_errors(signals: Signals, filtered: Filtered, learned: Parameters) -> dict[str, Floats]:
    """Of each prediction (equation 14), and of two that need no model."""
    position_m, gain_db = signals.position_m, signals.rf[:, :1]
    errors = {
        "rmse_position_m": filtered.predicted_m - position_m,
        "rmse_constant_velocity_m": np.roll(position_m + STEP_S * signals.velocity_mps, 1, axis=0)
        - position_m,
        "rmse_position_from_rf_m": learned["gps_mean"][filtered.gps_clusters].mean(axis=1)
        - position_m,
        "rmse_site_centre_m": np.nanmean(position_m, axis=0) - position_m,
        "rmse_gain_db": filtered.predicted_rf[:, :1] - gain_db,
    }
    return {
        name: (error**2).sum(axis=1).reshape(-1, STEPS)[:, SETTLING_STEPS:]
        for name, error in errors.items()
    }


def _estimate(measure: str, values: np.ndarray, seed: int) -> Estimate:
    if measure == "episodes":
        return proportion(values)
    mean = ratio(np.nansum(values, axis=1), np.isfinite(values).sum(axis=1), seed)
    if measure.startswith("rmse"):
        return Estimate(mean.value**0.5, mean.low**0.5, mean.high**0.5, mean.episodes)
    return mean


@dataclass(frozen=True)
class Example:
    """A trained network, honest signals, and one episode's signals and results in three cases."""

    learned: Parameters
    honest: Signals
    cases: dict[str, tuple[Signals, Filtered]]

    @classmethod
    def of(cls, study: Study, clusters: int, seed: int) -> "Example":
        """The episode is the one that travels farthest in the first fold."""
        setup, rng = Setup(clusters), np.random.default_rng([seed, 0])
        learned, episodes = study.trained(setup, 0, rng), np.flatnonzero(study.fold == 0)
        travel_m = np.ptp(study.honest.position_m[episodes], axis=1).sum(axis=1)
        cases = {}
        for case in ("honest", "jammer_30_dbm", "offset_50_m"):
            signals = study.signals(setup, case, episodes[[travel_m.argmax()]], rng)
            cases[case] = signals, CoupledFilter(learned, seed).step(signals)
        return cls(learned, study.signals(setup, "honest", episodes, rng), cases)
