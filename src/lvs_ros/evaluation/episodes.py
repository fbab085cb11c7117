"""Reduces labelled windows to one row per method and episode, from which every figure follows."""

import numpy as np
import pandas as pd

from lvs_ros.engine.verdicts import JAMMING, NONE, REJECTED, SPOOFING, UNKNOWN
from lvs_ros.evaluation.methods import Answers, answers, positions_m
from lvs_ros.evaluation.splits import longest_pause_s
from lvs_ros.site import Site

SAID = (NONE, SPOOFING, JAMMING, UNKNOWN)
ELLIPSE_95 = -2 * np.log(0.05)
"""The squared Mahalanobis distance that holds 95% of a bivariate normal."""


def number_episodes(windows: pd.DataFrame, interval_s: float, honest_s: float) -> pd.DataFrame:
    """The windows that have a truth, vehicle by vehicle, with `run` and `episode` numbers.

    A run is one vehicle's unbroken stretch with one truth. An attacked run is one episode, and an
    honest one is cut into episodes of `honest_s`.
    """
    windows = windows[windows["truth"].notna()].sort_values(["vehicle", "time_ns"])
    time_ns, truth = windows["time_ns"], windows["truth"]
    joined = (windows["vehicle"] == windows["vehicle"].shift()) & (
        time_ns.diff() <= longest_pause_s(interval_s) * 1e9
    )
    starts = ~joined | (truth != truth.shift())
    run = starts.cumsum()
    since_s = (time_ns - time_ns.groupby(run).transform("first")) / 1e9
    piece = (since_s // honest_s if np.isfinite(honest_s) else 0 * since_s).where(truth == NONE, 0)
    recovering = (starts & joined & (truth == NONE)).groupby(run).transform("first")
    episode = (starts | (piece.diff() != 0)).cumsum()
    return windows.assign(run=run, episode=episode, since_s=since_s, recovering=recovering)


def tabulate(windows: pd.DataFrame, site: Site, interval_s: float) -> pd.DataFrame:
    """One row per method and episode of `number_episodes`' windows."""
    grouped = windows.groupby("episode")
    common = grouped[["vehicle", "truth", "time_ns"]].first()
    common["duration_s"] = (grouped["time_ns"].last() - common["time_ns"]) / 1e9 + interval_s
    truth = windows["truth"].to_numpy(object)
    tables = [
        common.join(pd.DataFrame(_outcomes(windows, truth, said), common.index)).assign(
            method=method
        )
        for method, said in answers(windows).items()
    ]
    tables[0] = tables[0].join(_estimates(windows, site))  # the default detector
    return pd.concat(tables).reset_index()


def _outcomes(windows: pd.DataFrame, truth: np.ndarray, said: Answers) -> dict[str, np.ndarray]:
    """A value per episode. Episodes and runs are unbroken stretches of `windows`."""
    claimed, recovering, since_s, episode, run = (
        windows[name].to_numpy() for name in ("claimed", "recovering", "since_s", "episode", "run")
    )
    verdict, attack = said.verdict.to_numpy(object), said.attack.to_numpy(object)
    starts, run_starts = (np.flatnonzero(np.diff(number, prepend=0)) for number in (episode, run))
    says = {word: attack == word for word in SAID}
    rejected = verdict == REJECTED
    alarm = rejected | says[SPOOFING] | says[JAMMING]
    right = (rejected & (truth == SPOOFING)) | (says[JAMMING] & (truth == JAMMING))
    # An alarm that outlasts its attack is timed as a release, and is not a new false alarm.
    release_s = np.minimum.reduceat(np.where(alarm, np.inf, since_s), run_starts)[run - 1]
    held = recovering & (since_s < release_s)
    alarm &= ~held
    counted = claimed & ~held
    before = np.roll(alarm, 1)
    before[run_starts] = False
    counts = {
        "claims": counted,
        "alarmed_claims": alarm & counted,
        "unknown_claims": (verdict == UNKNOWN) & counted,
        "alarms": alarm & ~before,
    } | {f"said_{word}": flags for word, flags in says.items()}
    last = np.maximum.reduceat(np.where(claimed, np.arange(len(claimed)), -1), starts)
    return {name: np.add.reduceat(flags.astype(int), starts) for name, flags in counts.items()} | {
        "detected_after_s": np.fmin.reduceat(np.where(right, since_s, np.nan), starts),
        "released_after_s": np.where(recovering & (since_s == 0), release_s, np.nan)[starts],
        "last_score": np.append(said.score, np.nan)[last],
        "last_verdict": np.append(verdict, np.nan)[last],
    }


def _estimates(windows: pd.DataFrame, site: Site) -> pd.DataFrame:
    """How the radio's own position estimates compare with the truth."""
    frame = site.frame()
    east, north = (positions_m(windows, "estimated", frame) - positions_m(windows, "true", frame)).T
    a, b, c = (
        windows[f"estimated_{part}_m2"] for part in ("var_east", "cov_east_north", "var_north")
    )
    squared = (c * east**2 - 2 * b * east * north + a * north**2) / (a * c - b**2)
    rows = pd.DataFrame(
        {
            "estimates": squared.notna(),
            "covered": squared <= ELLIPSE_95,
            "off": np.hypot(east, north),
        }
    ).groupby(windows["episode"])
    return rows[["estimates", "covered"]].sum().assign(position_error_m=rows["off"].median())
