"""Evaluates a recording whose attacks are already labelled."""

import pandas as pd

from lvs_ros.detectors.ml_lvs.network import Network
from lvs_ros.engine.model import Model
from lvs_ros.engine.training import learn
from lvs_ros.engine.verdicts import JAMMING
from lvs_ros.engine.windows import observe
from lvs_ros.errors import InputError
from lvs_ros.evaluation import methods
from lvs_ros.evaluation.episodes import number_episodes, tabulate
from lvs_ros.evaluation.plan import ATTACK_EPISODE_S, Plan
from lvs_ros.evaluation.results import Part, samples_of, untrained
from lvs_ros.evaluation.splits import (
    honest_part,
    rotation_of,
    sample_interval_s,
    split,
)
from lvs_ros.evaluation.sweep import Sweep
from lvs_ros.evaluation.windows import judge
from lvs_ros.recordings.recording import Recording

MAX_SAMPLES = 20_000
"""Windows of a labelled recording that go into its ROC."""


def score_as_labelled(
    name: str,
    recording: Recording,
    plan: Plan,
    model: Model | None,
    run_all: Sweep,
) -> Part:
    """Score a labelled recording as it is."""
    whole = _judged(recording, model, plan.seed) if model else None
    jobs = [(recording, plan, rotation, model is None) for rotation in range(plan.rotations)]
    folds = run_all(_fold, jobs, stage=f"Scoring {name}")
    parts = []
    for rotation, (control, _, own) in enumerate(folds):
        windows = own if whole is None else _held_out(whole, recording, plan, rotation)
        parts.append(methods.with_control(windows, control, recording.site))
    every = pd.concat(parts, ignore_index=True)
    interval_s, r_m = sample_interval_s(recording), recording.site.min_spoof_distance_m
    honest_s = max(ATTACK_EPISODE_S, plan.attack_episode * interval_s)
    windows = number_episodes(every, interval_s, honest_s)
    if not len(windows):
        raise InputError(
            f"{name}: no row of the truth shares a window and a vehicle with a verdict."
        )

    part = Part(model=model or folds[0][1], examples={name: windows})
    part.notes += untrained(model or folds[0][1])
    if unlabelled := int((every["claimed"] & every["truth"].isna()).sum()):
        part.notes.append(f"{name}: {unlabelled:,} windows with a claim have no truth to score by.")
    table = tabulate(windows, recording.site, interval_s)
    part.episodes.append(table.assign(case=name, distance_m=r_m, rotation=0))
    claimed = windows[windows["claimed"] & (windows["truth"] != JAMMING)]
    claimed = claimed.iloc[:: len(claimed) // MAX_SAMPLES + 1]
    part.samples.append(samples_of(claimed.assign(group=claimed["episode"]), name, r_m, 0))
    return part


def _judged(recording: Recording, model: Model, seed: int) -> pd.DataFrame:
    return methods.with_printed_lrt(judge(recording, model, seed), recording, model, seed)


def _fold(
    recording: Recording, plan: Plan, rotation: int, train: bool
) -> tuple[Network | None, Model | None, pd.DataFrame | None]:
    """A rotation's control; with `train` also its model, and its held-out windows."""
    honest = honest_part(split(recording, rotation, plan.block)[0])
    seen = observe(honest.site, honest.claims, honest.rss)
    control = methods.train_control(honest.site, seen, plan.seed)
    if not train:
        return control, None, None
    try:
        model = learn(honest.site, seen, plan.seed)
    except InputError as error:
        raise InputError(
            f"The recording's honest part is too small to train on, so give --model. {error}"
        ) from error
    return (
        control,
        model,
        _held_out(_judged(recording, model, plan.seed), recording, plan, rotation),
    )


def _held_out(
    windows: pd.DataFrame, recording: Recording, plan: Plan, rotation: int
) -> pd.DataFrame:
    return windows[rotation_of(windows["time_ns"].to_numpy(), recording, plan.block) == rotation]
