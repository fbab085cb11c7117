"""The on-road liar benchmark.

A liar keeps one held-out episode's RSS and, from its first message, claims the positions of
another: always at least r away, and on average at most 2r. Its claims are as plausible as honest
ones, so only the radio can give it away.

    windows = on_road_benchmark(read_recording("powder"), r_m=200, only=["lrt"])
    benchmark_error(windows, "lrt_score")
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from lvs_ros.engine.observations import Ints
from lvs_ros.engine.training import train_model
from lvs_ros.engine.verdicts import SPOOFING
from lvs_ros.errors import InputError
from lvs_ros.evaluation.metrics import total_error
from lvs_ros.evaluation.splits import BLOCK, EPISODE, ROTATIONS, Episodes, cut_episodes, split
from lvs_ros.evaluation.windows import judge, last_windows
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation.attacks.informed import on_road_fits

MAX_CANDIDATES = 500
CLAIMED = ["latitude", "longitude", "speed_mps", "heading_deg", "accuracy_m"]


def with_distance(recording: Recording, r_m: float) -> Recording:
    """The recording on a site whose `min_spoof_distance_m` is `r_m`."""
    site = recording.site.model_copy(update={"min_spoof_distance_m": float(r_m)})
    return replace(recording, site=site)


def choose_donors(episodes: Episodes, r_m: float, rng: np.random.Generator) -> Ints:
    """For each episode, a random one whose positions it can claim, or -1 where none fits."""
    donors = np.full(len(episodes), -1)
    for episode, own in enumerate(episodes.position_m):
        others = rng.choice(len(episodes), min(len(episodes), MAX_CANDIDATES), replace=False)
        fits = on_road_fits(np.linalg.norm(episodes.position_m[others] - own, axis=-1), r_m)
        donors[episode] = others[fits][0] if fits.any() else -1
    return donors


def on_road_trials(episodes: Episodes, r_m: float, rng: np.random.Generator) -> list[Recording]:
    """Two labelled recordings, in which each episode is once `honest<e>` and once `liar<e>`.

    Half of the episodes lie in each, so no detector hears the same RSS twice in one run. An
    episode that no other fits is in neither. The list is empty if that is true of all.
    """
    donors = choose_donors(episodes, r_m, rng)
    if not np.any(donors >= 0):
        return []
    claims, length = episodes.recording.claims, episodes.position_m.shape[1]
    member = np.flatnonzero(episodes.of_claim >= 0)
    claim_at = np.zeros((len(episodes), length), np.int64)
    claim_at[episodes.of_claim[member], episodes.step_of_claim[member]] = member
    first_half = rng.permutation(len(episodes)) % 2 == 0

    trials = []
    for lies in (first_half, ~first_half):
        false = member[lies[episodes.of_claim[member]]]
        source = claim_at[donors[episodes.of_claim[false]], episodes.step_of_claim[false]]
        told, truth = claims.copy(), episodes.recording.truth.copy()
        for field in CLAIMED:
            told[field][false] = claims[field][source]
        truth["attack"][np.append(lies, False)[episodes.of_truth]] = SPOOFING
        ids = [f"{'liar' if lie else 'honest'}{number}" for number, lie in enumerate(lies)]
        lying = replace(episodes, recording=replace(episodes.recording, claims=told, truth=truth))
        trials.append(lying.renamed(np.where(donors >= 0, ids, "")))
    return trials


def on_road_benchmark(
    honest: Recording,
    r_m: float,
    only: Collection[str] | None = None,
    seed: int = 0,
    rotations: Iterable[int] = range(ROTATIONS),
    block: int = BLOCK,
    episode: int = EPISODE,
) -> pd.DataFrame:
    """Split, train the detectors named in `only` (or all), lie and judge.

    Returns:
        Every window with its truth (see `windows.with_truth`) and its `rotation`.
    """
    parts = []
    for rotation in rotations:
        training, held_out = split(with_distance(honest, r_m), rotation, block)
        model = train_model(training.site, training.claims, training.rss, seed, only)
        rng = np.random.default_rng([seed, rotation])
        for trial in on_road_trials(cut_episodes(held_out, episode), r_m, rng):
            parts.append(judge(trial, model, seed).assign(rotation=rotation))
    if not parts:
        raise InputError(f"No two held-out episodes are {r_m:g} m apart. Use a smaller distance.")
    return pd.concat(parts, ignore_index=True)


def benchmark_error(windows: pd.DataFrame, column: str = "score") -> float:
    """Total error at the best threshold in each episode's last window; the mean over rotations."""
    ends = (last_windows(part) for _, part in windows.groupby("rotation"))
    return float(np.mean([total_error(end[column], end["truth"] == SPOOFING) for end in ends]))
