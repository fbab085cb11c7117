"""Learns a model from honest traffic."""

from collections.abc import Collection

import numpy as np

from lvs_ros import detectors
from lvs_ros.engine.model import Model
from lvs_ros.engine.observations import Observations
from lvs_ros.engine.traffic import Rows
from lvs_ros.engine.windows import observe
from lvs_ros.errors import CannotTrain, InputError
from lvs_ros.progress import Progress, silent
from lvs_ros.site import Site


def train_model(
    site: Site,
    claims: Rows,
    rss: Rows,
    seed: int = 0,
    only: Collection[str] | None = None,
    progress: Progress = silent,
) -> Model:
    """Train every detector, or those named in `only`. One that cannot be trained leaves a note."""
    return learn(site, observe(site, claims, rss), seed, only, progress)


def learn(
    site: Site,
    honest: Observations | None,
    seed: int = 0,
    only: Collection[str] | None = None,
    progress: Progress = silent,
) -> Model:
    """`train_model` on windows that are already assembled."""
    if honest is None or not np.any(honest.claimed & honest.heard):
        raise InputError(
            "No window holds both a claim and an RSS reading of the same vehicle. Check that the "
            "vehicle and RSU ids match, and that the clocks agree."
        )
    kinds = {n: kind for n, kind in detectors.available().items() if only is None or n in only}
    parameters, notes = {}, []
    for done, (name, kind) in enumerate(kinds.items()):
        progress(f"Training {name}", done / len(kinds))
        rng = np.random.default_rng(detectors.seed_for(seed, name))
        try:
            parameters[name] = kind.train(honest, site, rng)
            if hasattr(kind, "notes"):
                notes.extend(kind.notes(parameters[name], site))
        except CannotTrain as error:
            notes.append(f"{name} was left out: {error}")
    if not parameters:
        raise InputError(f"No detector could be trained. {' '.join(notes)}")
    return Model(site, parameters, tuple(notes))
