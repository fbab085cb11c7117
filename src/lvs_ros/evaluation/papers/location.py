"""The experiments of "Machine Learning and Location Verification in Vehicular Networks".

Half of the training samples lie, each verifier keeps its own threshold, and the figure is the
total error on held-out samples. Beyond the paper: the live LRT, an SVM, the claim-only control, the
on-road liar, Rician fading, and a split by blocks of time.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from lvs_ros.detectors import lrt, ml_lvs, seed_for
from lvs_ros.detectors.ml_lvs.network import THRESHOLD, Network, scale
from lvs_ros.engine.observations import Flags, Floats, Ints
from lvs_ros.engine.windows import observe
from lvs_ros.errors import InputError
from lvs_ros.evaluation.metrics import proportion, ratio
from lvs_ros.evaluation.splits import BLOCK, ROTATIONS
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation import Scenario, simulate
from lvs_ros.simulation.attacks.informed import kl_optimal_claims, on_road_fits
from lvs_ros.simulation.attacks.liars import random_claims

DISTANCES_M = (50.0, 75.0, 100.0)
SIMULATED = {"simulated": "gaussian", "simulated_rician": "rician"}
"""Each simulated campaign's fading."""
ATTACKERS = ("random", "kl_optimal", "on_road")
METHODS = ("lrt_printed", "lrt_live", "ml", "svm", "claim_only")
SIZES = (20, 50, 100, 200, 350, 500)
VALIDATION_SHARE = 0.15
MAX_SAMPLES = 4000
Scores = tuple[str, Floats]
"""A method, and its scores for `_Pairs.both_ways`. It rejects from zero up."""


@dataclass(frozen=True)
class Campaign:
    """N honest samples of one site, in order of time."""

    name: str
    rsu_m: Floats
    position_m: Floats
    rss_dbm: Floats
    block: Ints
    distances_m: tuple[float, ...]
    """The paper's, and the same multiples of the site's own r."""

    @classmethod
    def of(cls, name: str, recording: Recording) -> "Campaign":
        if np.any(recording.truth["attack"] != "none"):
            raise InputError(f"{name} holds labelled attacks. Give a recording of honest traffic.")
        site = recording.site
        seen = observe(site, recording.claims, recording.rss)
        rows = np.flatnonzero(seen.claimed & seen.heard) if seen else np.empty(0, int)
        if not seen or len(np.unique(seen.window[rows])) < ROTATIONS * BLOCK:
            raise InputError(
                f"{name} needs {ROTATIONS * BLOCK} windows with both a claim and RSS, to hold out "
                "blocks of time. Give a longer recording."
            )
        block = np.unique(seen.window[rows], return_inverse=True)[1] // BLOCK
        kept = np.unique(np.linspace(0, len(rows) - 1, MAX_SAMPLES).astype(int))
        rows, own = rows[kept], np.multiply(DISTANCES_M, site.min_spoof_distance_m / DISTANCES_M[0])
        samples = site.rsu_positions_m(), seen.position_m[rows], seen.rss_dbm[rows]
        if not np.any(lrt.PathLoss.fit(*samples).exponent > 0):
            raise InputError(f"No RSU of {name} has RSS that falls with distance.")
        return cls(name, *samples, block[kept], tuple(sorted({*DISTANCES_M, *own.tolist()})))


def simulated(name: str, seed: int, quick: bool = False) -> Campaign:
    """Slow vehicles at 1 Hz on two roads that cross a 150 m square, with an RSU at its origin."""
    places = (0, 0), (140, 30), (60, 145)
    rsus = [{"id": f"rsu{n}", "east_m": x, "north_m": y} for n, (x, y) in enumerate(places, 1)]
    scenario = {
        "site": {"rsus": rsus},
        "seed": seed,
        "duration_s": 960 if quick else MAX_SAMPLES,
        "traffic": {
            "roads": [[(0, 75), (75, 75), (150, 75)], [(75, 0), (75, 75), (75, 150)]],
            "vehicles": 1,
            "min_speed_mps": 2,
            "max_speed_mps": 3,
        },
        "radio": {
            "shadowing_db": 4,
            "fading": SIMULATED[name],
            "frames_per_s": 1,
            "background_loss": 0,
        },
    }
    return Campaign.of(name, simulate(Scenario.model_validate(scenario)))


def experiment(
    campaign: Campaign, attacker: str, r_m: float, sizes: tuple[int, ...], repeats: int, seed: int
) -> pd.DataFrame:
    """Each method's total error at each training size, over every rotation of held-out blocks.

    The interval comes from resampling blocks. A size is left out if too few samples can lie.
    """
    rng = np.random.default_rng(seed_for(seed, f"{attacker}/{r_m}"))
    blocks = campaign.block.max() + 1
    wrong: dict[tuple[str, int], Floats] = defaultdict(lambda: np.zeros(blocks))
    tried: dict[tuple[str, int], Floats] = defaultdict(lambda: np.zeros(blocks))
    for rotation in range(ROTATIONS):
        held_out = campaign.block % ROTATIONS == rotation
        path_loss = lrt.PathLoss.fit(
            campaign.rsu_m, campaign.position_m[~held_out], campaign.rss_dbm[~held_out]
        )
        pool, test = (
            _Pairs.of(campaign, rows, attacker, r_m, path_loss, rng)
            for rows in (~held_out, held_out)
        )
        if not len(pool) or not len(test):
            continue
        tests = _lrt_scores(pool, test, path_loss, r_m)
        for size in (size for size in sizes if size <= len(pool)):
            for _ in range(repeats):
                training = pool[rng.permutation(len(pool))[:size]]
                for method, score in (*tests, *_learned_scores(training, test, rng)):
                    # An honest claim and a lie for each sample. No score is no right answer.
                    errors = 2 - (score[: len(test)] < 0) - (score[len(test) :] >= 0)
                    key = method, size
                    wrong[key] += np.bincount(test.block, errors, blocks)
                    tried[key] += 2 * np.bincount(test.block, None, blocks)

    rows: list[dict[str, Any]] = []
    for (method, size), errors in wrong.items():
        estimate = ratio(errors, tried[method, size], seed)
        if np.isnan(estimate.low):  # every block did alike, so resampling them says nothing
            count = int(tried[method, size].sum() / repeats)
            estimate = proportion(np.arange(count) < round(estimate.value * count))
        case = {"data": campaign.name, "attacker": attacker, "r_m": r_m, "method": method}
        interval = {"total_error": estimate.value, "low": estimate.low, "high": estimate.high}
        rows.append(case | {"training_samples": size} | interval)
    return pd.DataFrame(rows)


@dataclass(frozen=True)
class _Pairs:
    """Samples, each with the place that it would claim as a liar."""

    rss_dbm: Floats
    true_m: Floats
    false_m: Floats
    block: Ints

    @classmethod
    def of(
        cls,
        campaign: Campaign,
        rows: Flags,
        attacker: str,
        r_m: float,
        path_loss: lrt.PathLoss,
        rng: np.random.Generator,
    ) -> "_Pairs":
        true_m, used = campaign.position_m[rows], path_loss.exponent > 0
        everything = np.vstack([campaign.position_m, campaign.rsu_m[:, :2]])
        bounds_m = np.array([everything.min(axis=0), everything.max(axis=0)])
        if attacker == "random":
            false_m = random_claims(true_m, r_m, bounds_m, rng)
        elif attacker == "kl_optimal":
            false_m = kl_optimal_claims(
                true_m,
                r_m,
                bounds_m,
                lambda m: (path_loss.mean_dbm(m) / path_loss.sigma_db)[:, used],
            )
        else:
            fits = on_road_fits(cdist(true_m, true_m)[..., None], r_m)
            donor = (fits * rng.random(fits.shape, np.float32)).argmax(axis=1)
            false_m = np.where(fits.any(axis=1, keepdims=True), true_m[donor], np.nan)
        pairs = cls(campaign.rss_dbm[rows], true_m, false_m, campaign.block[rows])
        return pairs[np.isfinite(false_m[:, 0])]

    def __len__(self) -> int:
        return len(self.block)

    def __getitem__(self, rows: np.ndarray) -> "_Pairs":
        return _Pairs(*(array[rows] for array in vars(self).values()))

    def both_ways(self) -> tuple[Floats, Floats]:
        """RSS and claims: every sample honest, then every sample lying."""
        return np.tile(self.rss_dbm, (2, 1)), np.vstack([self.true_m, self.false_m])


def _lrt_scores(pool: _Pairs, test: _Pairs, path_loss: lrt.PathLoss, r_m: float) -> list[Scores]:
    """As in the paper, the LRT knows the channel from all training blocks, at any training size."""
    rss, claim_m = test.both_ways()
    # For an honest claim, the printed form's alternative is where the attacker would have put it.
    other_m = np.vstack([test.false_m, test.true_m])
    candidates_m = lrt.candidates_around(pool.true_m, r_m)
    return [
        ("lrt_printed", lrt.printed_score(path_loss, rss, claim_m, other_m)),
        ("lrt_live", lrt.live_score(path_loss, rss, claim_m, candidates_m, r_m)),
    ]


def _learned_scores(training: _Pairs, test: _Pairs, rng: np.random.Generator) -> Iterator[Scores]:
    rss, claim_m = test.both_ways()
    order = np.arange(len(training))
    lying, validation = order % 2 == 1, order < VALIDATION_SHARE * len(training)
    told_m = np.where(lying[:, None], training.false_m, training.true_m)
    floor_dbm = np.fmin.reduce(training.rss_dbm) - 1
    for method, floor in (("claim_only", floor_dbm * np.nan), ("ml", floor_dbm)):
        known, new = (
            ml_lvs.inputs(training.rss_dbm, told_m, floor),
            ml_lvs.inputs(rss, claim_m, floor),
        )
        network = Network.fit(known, lying, validation, rng)
        yield method, network(new) - THRESHOLD
    known, new = (scale(inputs, network.low, network.high) for inputs in (known, new))
    yield "svm", SVC(C=10).fit(known, lying).decision_function(new)
