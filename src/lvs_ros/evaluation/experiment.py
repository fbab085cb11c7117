"""`evaluate`: every detector's figures on one site."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from lvs_ros.engine.model import Model
from lvs_ros.engine.verdicts import JAMMING, NONE, SPOOFING, UNKNOWN
from lvs_ros.errors import InputError
from lvs_ros.evaluation import methods, summary
from lvs_ros.evaluation.attacking import attack_and_score
from lvs_ros.evaluation.labelled import score_as_labelled
from lvs_ros.evaluation.plan import Plan
from lvs_ros.evaluation.results import Evaluation
from lvs_ros.evaluation.sweep import sweep
from lvs_ros.progress import Progress, silent
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation.attacks import labelled
from lvs_ros.simulation.attacks.base import has_fix


def evaluate(
    recordings: Mapping[str, Recording],
    plan: Plan | None = None,
    model: Model | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Score every detector on recordings of one site, given by name.

    One honest recording is attacked here; recordings with labelled attacks are scored as they are.
    Without a model, each rotation trains on the honest traffic outside its held-out blocks.
    """
    recordings = {name: _prepared(name, rec, model) for name, rec in recordings.items()}
    first = next(iter(recordings.values()))
    if any(other.site.rsus != first.site.rsus for other in recordings.values()):
        raise InputError("The recordings are of different sites. Evaluate them one by one.")
    asked = plan or Plan()
    plan = asked.fitted(first, fixed_r=model is not None)
    injected = len(recordings) == 1 and bool(np.all(first.truth["attack"] == NONE))
    run_all = partial(sweep, workers=workers, cluster=cluster, progress=progress)
    if injected:
        parts = attack_and_score(first, plan, model, run_all)
    else:
        parts = [
            score_as_labelled(name, recording, plan, model, run_all)
            for name, recording in recordings.items()
        ]
    progress("Working out intervals", 0.0)
    notes = [note for recording in recordings.values() for note in recording.notes]
    notes += [note for part in parts for note in part.notes]
    if not injected and (asked.distances_m or asked.attacks):
        notes.append(
            "Distances and attacks are for one honest recording, and were not used. These "
            "recordings are scored as they are labelled."
        )
    if not any(part.episodes for part in parts):
        raise InputError(f"Nothing could be evaluated. {' '.join(dict.fromkeys(notes))}")
    episodes = pd.concat([table for part in parts for table in part.episodes], ignore_index=True)
    no_samples = pd.DataFrame(columns=[*summary.KEYS, "score"])
    samples = pd.concat([table for part in parts for table in part.samples] or [no_samples])
    # A detector that was left out of the model has columns, and nothing in them.
    decides = episodes["last_verdict"].notna() & (episodes["last_verdict"] != UNKNOWN)
    decides |= episodes[[f"said_{word}" for word in (NONE, SPOOFING, JAMMING)]].any(axis=1)
    episodes = episodes[episodes["method"].isin({methods.DEFAULT, *episodes["method"][decides]})]
    return Evaluation(
        plan=plan,
        recordings=recordings,
        injected=injected,
        model=next(part.model for part in parts if part.model),
        given_model=model is not None,
        metrics=summary.summarise(episodes, samples, plan.seed),
        episodes=episodes,
        confusion=summary.confusion(episodes),
        roc=summary.roc_curves(samples),
        examples={title: rows for part in parts[::-1] for title, rows in part.examples.items()},
        notes=tuple(dict.fromkeys(notes)),
    )


def _prepared(name: str, recording: Recording, model: Model | None) -> Recording:
    if not has_fix(recording.claims).any():
        raise InputError(f"{name} holds no claim with a position, so there is nothing to score.")
    if not model and not np.ptp(recording.claims["time_ns"] // recording.site.window_ns):
        raise InputError(
            f"{name} has all its claims in one window, so no time can be held out. Give each "
            "sample its own time, or lower window_s."
        )
    site = model.adapted_to(recording.site) if model else recording.site
    return labelled(replace(recording, site=site))
