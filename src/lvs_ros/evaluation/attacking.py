"""Evaluates an honest recording: split, train, inject and score."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lvs_ros.engine.model import Model
from lvs_ros.engine.training import learn
from lvs_ros.engine.verdicts import NONE
from lvs_ros.engine.windows import observe
from lvs_ros.errors import InputError
from lvs_ros.evaluation import catalogue, methods
from lvs_ros.evaluation.episodes import number_episodes, tabulate
from lvs_ros.evaluation.on_road import on_road_trials, with_distance
from lvs_ros.evaluation.plan import Plan
from lvs_ros.evaluation.results import ON_ROAD, Part, samples_of, untrained
from lvs_ros.evaluation.splits import (
    ROTATIONS,
    Episodes,
    cut_episodes,
    sample_interval_s,
    split,
)
from lvs_ros.evaluation.sweep import Sweep
from lvs_ros.evaluation.windows import judge
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation.attacks import inject


def attack_and_score(
    honest: Recording,
    plan: Plan,
    model: Model | None,
    run_all: Sweep,
) -> list[Part]:
    main_m = plan.main_distance_m(honest.site)
    jobs = [
        (honest, plan, model, r_m, rotation, r_m == main_m and plan.attacks != ())
        for r_m in sorted(plan.distances_m, key=lambda r_m: r_m != main_m)
        for rotation in range(plan.rotations)
    ]
    return run_all(_attack_rotation, jobs, stage="Training and attacking")


def _attack_rotation(
    honest: Recording, plan: Plan, model: Model | None, r_m: float, rotation: int, others: bool
) -> Part:
    """One rotation at one distance: the on-road liar, and with `others` the other attacks."""
    part, rng = Part(), np.random.default_rng([plan.seed, rotation])
    training, held_out = split(with_distance(honest, r_m), rotation, plan.block)
    held_out = replace(held_out, site=honest.site) if model else held_out
    interval_s = sample_interval_s(honest)
    try:
        trials = on_road_trials(_first(held_out, plan.episode, 3 * plan.max_claims), r_m, rng)
        if not trials:
            part.notes.append(f"In some rotations no two held-out episodes are {r_m:g} m apart.")
        if not trials and not others:
            return part
        seen = observe(training.site, training.claims, training.rss)
        trained = part.model = model or learn(training.site, seen, plan.seed)
    except InputError as error:
        part.notes.append(f"Some rotations were left out: {error}")
        return part
    part.notes += untrained(trained)
    control = methods.train_control(training.site, seen, plan.seed)
    del seen

    def run(case: str, recording: Recording) -> pd.DataFrame:
        windows = judge(recording, trained, plan.seed)
        if case == ON_ROAD:
            windows = methods.with_printed_lrt(windows, recording, trained, plan.seed)
        windows = methods.with_control(windows, control, training.site)
        windows = number_episodes(windows, interval_s, np.inf)
        table = tabulate(windows, recording.site, interval_s)
        part.episodes.append(table.assign(case=case, distance_m=r_m, rotation=rotation))
        return windows

    for trial in trials:
        windows = run(ON_ROAD, trial)
        ends = windows[windows["claimed"]].drop_duplicates("vehicle", keep="last")
        name = f"{rotation}/" + ends["vehicle"]
        twins = name.str.replace("honest|liar", "", regex=True)
        part.samples.append(
            samples_of(ends.assign(episode=name, group=twins), ON_ROAD, r_m, rotation)
        )
        if r_m == plan.main_distance_m(honest.site):
            part.examples.setdefault(ON_ROAD, _example(windows))
    if not others:
        return part

    try:
        episodes = _first(held_out, plan.attack_episode, plan.max_claims)
    except InputError as error:
        part.notes.append(f"Some rotations had no episode for the other attacks: {error}")
        return part
    clean = episodes.renamed(np.array([f"episode{n}" for n in range(len(episodes))]))
    clean, episode_s = with_distance(clean, r_m), plan.attack_episode * interval_s
    cases = (
        catalogue.own_cases(plan.attacks)
        if plan.attacks
        else catalogue.standard_cases(clean, episodes, episode_s, rng)
    )
    for case, attacks in cases.items():
        try:
            attacked = inject(clean, attacks, plan.seed * ROTATIONS + rotation)
            windows = run(case, replace(attacked, site=held_out.site))
        except InputError as error:
            part.notes.append(f"{case} was left out of some rotations: {error}")
        else:
            part.examples[case] = _example(windows)
    return part


def _first(held_out: Recording, length: int, claims: int) -> Episodes:
    """Episodes from the start of the held-out part, until they hold about `claims` claims."""
    episodes = cut_episodes(held_out, length)
    if len(episodes) <= (wanted := max(2, claims // length)):
        return episodes
    last = np.argsort(episodes.start_ns, kind="stable")[wanted - 1]
    end_ns = episodes.recording.claims["time_ns"][episodes.of_claim == last].max()
    end_ns = (end_ns // held_out.site.window_ns + 1) * held_out.site.window_ns
    tables = {name: getattr(held_out, name) for name in ("claims", "rss", "truth")}
    early = {name: rows[rows["time_ns"] < end_ns] for name, rows in tables.items()}
    return cut_episodes(replace(held_out, **early), length)


def _example(windows: pd.DataFrame) -> pd.DataFrame:
    """The first vehicle to be attacked, or else the first; never one picked for its outcome."""
    attacked = windows[windows["truth"] != NONE]
    pool = attacked if len(attacked) else windows
    return windows[windows["vehicle"] == pool["vehicle"].iloc[pool["time_ns"].argmin()]]
