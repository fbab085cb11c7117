"""What an evaluation does, and how its blocks, episodes and distances are fitted to a recording."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from lvs_ros.evaluation.splits import BLOCK, EPISODE, ROTATIONS, sample_interval_s
from lvs_ros.recordings.recording import Recording
from lvs_ros.settings import Settings
from lvs_ros.simulation.attacks import AnyAttack
from lvs_ros.simulation.attacks.liars import Scene
from lvs_ros.site import Site

ATTACK_EPISODE_S = 30.0
SHORTEST_ATTACK_EPISODE = 15


class Plan(Settings):
    """`fitted` fills in whatever is left open."""

    seed: int = Field(0, ge=0, description="Seeds training, attacks and intervals.")
    distances_m: tuple[Annotated[float, Field(ge=1, le=100_000)], ...] = Field(
        (), max_length=20, description="The on-road liar's r; else half, once and twice the site's."
    )
    rotations: int = Field(ROTATIONS, ge=1, le=ROTATIONS, description="How many to run.")
    block: int = Field(0, ge=0, description="Windows with a claim in a block; 0 is open.")
    episode: int = Field(0, ge=0, description="Windows in an on-road episode.")
    attack_episode: int = Field(0, ge=0, description="Windows in the other episodes.")
    attacks: tuple[AnyAttack, ...] | None = Field(
        None, description="The other attacks, each tried alone; else the standard set."
    )
    max_claims: int = Field(
        6000,
        ge=1,
        description="Held-out claims per attack and rotation; thrice for the on-road liar.",
    )

    def main_distance_m(self, site: Site) -> float:
        """The distance nearest the site's r, at which the other attacks are tried."""
        return min(self.distances_m, key=lambda r_m: abs(r_m - site.min_spoof_distance_m))

    def fitted(self, recording: Recording, fixed_r: bool) -> "Plan":
        """Blocks of 60 and episodes of 8 samples, or as many seconds where sampling is faster.

        Both shrink where the recording or its tracks are too short for them.
        """
        interval_s = sample_interval_s(recording)
        per_second = max(1.0, 1 / interval_s)
        window = pd.Series(recording.claims["time_ns"] // recording.site.window_ns)
        track = int(window.groupby(recording.claims["vehicle"]).nunique().median())
        # Where vehicles take turns, a block needs more windows to hold as many samples of each.
        step = np.median(np.diff(np.unique(window), append=window.max() + 1))
        turns = max(1.0, float(interval_s / (step * recording.site.window_s)))
        block = self.block or max(
            1, min(round(BLOCK * per_second * turns), window.nunique() // ROTATIONS)
        )
        room = max(1, int(block / turns))
        wanted = max(SHORTEST_ATTACK_EPISODE, round(ATTACK_EPISODE_S / interval_s))
        fitted = {
            "block": block,
            "episode": self.episode or min(round(EPISODE * per_second), track, room),
            "attack_episode": self.attack_episode or min(wanted, track, max(1, room // 2)),
            "distances_m": tuple(sorted(set(self.distances_m))) or _distances(recording, fixed_r),
        }
        return self.model_copy(update=fitted)


def _distances(recording: Recording, fixed_r: bool) -> tuple[float, ...]:
    r_m = recording.site.min_spoof_distance_m
    if fixed_r:
        return (r_m,)
    low, high = np.nanpercentile(Scene.of(recording).position_m, [2, 98], axis=0)
    while r_m > np.linalg.norm(high - low) / 2 and r_m > 4:
        r_m /= 2
    return (max(1.0, r_m / 2), r_m, 2 * r_m)
