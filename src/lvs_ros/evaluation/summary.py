"""The figures of an evaluation, each with its interval over episodes."""

import numpy as np
import pandas as pd

from lvs_ros.engine.verdicts import JAMMING, NONE, REJECTED, SPOOFING, VERIFIED
from lvs_ros.evaluation import metrics
from lvs_ros.evaluation.episodes import SAID
from lvs_ros.evaluation.metrics import Estimate, median, proportion, ratio

KEYS = ["case", "distance_m", "method"]
ROC_POINTS = 200
MEANINGS = {
    "best_total_error": "Half the false-alarm rate plus half the miss rate, at the threshold that "
    "is best in hindsight. It ranks scores; no running system can choose that threshold.",
    "total_error": "Half the share of honest episodes that do not end verified, plus half the "
    "share of liars that do not end rejected. `unknown` counts as wrong in both.",
    "detection_rate": "Share of attacked episodes with the right alarm at some time: `rejected` "
    "for a liar, `jamming` for a jammer.",
    "spoofing_detection_rate": "The same for liars alone, in a recording with both kinds.",
    "jamming_detection_rate": "The same for jammed vehicles alone.",
    "time_to_detect_s": "Median time from an attack's first window to that alarm, where it came.",
    "time_to_release_s": "Median time from an attack's end to the first window without an alarm.",
    "liars_ending_verified": "Share of lying episodes whose last claim is verified.",
    "honest_ending_verified": "Share of honest episodes whose last claim is verified.",
    "false_alarm_windows": "Share of honest windows with a claim that are rejected or called any "
    "attack. The site's `false_alarm_rate` is a limit on this.",
    "false_alarm_episodes": "Share of honest episodes with at least one alarm.",
    "false_alarms_per_vehicle_hour": "Alarms that begin in honest episodes, per hour of them.",
    "unknown_share": "Share of windows with a claim whose verdict is `unknown`.",
    "ellipse_coverage": "Share of position estimates whose 95% ellipse holds the true position.",
    "position_error_m": "Median over episodes of the median distance from estimate to truth.",
}


def summarise(episodes: pd.DataFrame, samples: pd.DataFrame, seed: int) -> pd.DataFrame:
    """One row per case, method and metric. A figure that nothing supports is left out."""
    rows = [
        (*key, name, *estimate)
        for key, group in episodes.groupby(KEYS, sort=False)
        for name, estimate in _operating(group, seed).items()
    ]
    for key, group in samples.groupby(KEYS, sort=False):
        if group["score"].notna().any():
            best = metrics.total_error_interval(
                group["score"], group["liar"], group["group"], seed, group["rotation"]
            )
            rows.append(
                (*key, "best_total_error", *best._replace(episodes=group["episode"].nunique()))
            )
    table = pd.DataFrame(rows, columns=[*KEYS, "metric", *Estimate._fields])
    return table[table["value"].notna()].reset_index(drop=True)


def _operating(episodes: pd.DataFrame, seed: int) -> dict[str, Estimate]:
    """What the method's own verdicts achieve, at the thresholds that it learned in training."""
    honest, attacked = (episodes[(episodes["truth"] == NONE) == keep] for keep in (True, False))
    ended = episodes[episodes["last_verdict"].notna() & (episodes["truth"] != JAMMING)]
    liar, verified = ended["truth"] == SPOOFING, ended["last_verdict"] == VERIFIED
    figures = {
        "detection_rate": proportion(attacked["detected_after_s"].notna()),
        "time_to_detect_s": median(attacked["detected_after_s"].dropna()),
        "time_to_release_s": median(honest["released_after_s"].dropna()),
        "liars_ending_verified": proportion(verified[liar]),
        "honest_ending_verified": proportion(verified[~liar]),
        "false_alarm_windows": ratio(honest["alarmed_claims"], honest["claims"], seed, share=True),
        "false_alarm_episodes": proportion(honest["alarms"] > 0),
        "false_alarms_per_vehicle_hour": ratio(honest["alarms"], honest["duration_s"] / 3600, seed),
        "unknown_share": ratio(episodes["unknown_claims"], episodes["claims"], seed, share=True),
        "ellipse_coverage": ratio(episodes["covered"], episodes["estimates"], seed, share=True),
        "position_error_m": median(episodes["position_error_m"].dropna()),
    }
    if attacked["truth"].nunique() == 2:
        for kind, delays in attacked.groupby("truth")["detected_after_s"]:
            figures[f"{kind}_detection_rate"] = proportion(delays.notna())
    if liar.nunique() == 2:
        wrong = ended["last_verdict"] != np.where(liar, REJECTED, VERIFIED)
        weight = 1 / liar.groupby(liar).transform("size")
        figures["total_error"] = ratio(wrong * weight, weight, seed, share=True)
    return figures


def confusion(episodes: pd.DataFrame) -> pd.DataFrame:
    """Windows by case, method and truth (rows), and by what the method said (columns)."""
    counts = episodes.groupby([*KEYS, "truth"], sort=False)[[f"said_{word}" for word in SAID]]
    return counts.sum().reset_index()


def roc_curves(samples: pd.DataFrame) -> pd.DataFrame:
    """The ROC of each case and method, over all rotations, thinned to `ROC_POINTS`."""
    columns = [*KEYS, "false_alarm_rate", "detection_rate"]
    rows = []
    for key, group in samples.groupby(KEYS, sort=False):
        if group["liar"].nunique() == 2 and group["score"].notna().any():
            curve = np.column_stack(metrics.roc(group["score"], group["liar"]))
            kept = np.unique(np.linspace(0, len(curve) - 1, ROC_POINTS).round().astype(int))
            rows += [(*key, *point) for point in curve[kept].tolist()]
    return pd.DataFrame(rows, columns=columns)
