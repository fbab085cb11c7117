"""Episodes for the spoofing and jamming paper: real or simulated tracks, heard over its link."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lvs_ros.detectors.gdbn.signals import Signals
from lvs_ros.engine.observations import Floats, Ints
from lvs_ros.engine.windows import observe
from lvs_ros.errors import InputError
from lvs_ros.evaluation.papers import link
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation import Scenario, inject, simulate
from lvs_ros.simulation.roads import drive
from lvs_ros.simulation.scenario import Traffic
from lvs_ros.simulation.track_file import read_tracks
from lvs_ros.simulation.tracks import Tracks
from lvs_ros.site import Site

STEP_S = 0.1
STEPS = 70
ATTACK_STEP = 20
FOLDS = 3
MIN_EPISODES_PER_FOLD, MAX_EPISODES = 10, 1500
SAME_TRAFFIC = {"2_19": "2_16", "2_21": "2_16"}
"""Lankershim scenarios that overlap in time, and so must share a fold."""


@dataclass(frozen=True)
class Drives:
    """E episodes of `STEPS` samples, each by a vehicle of its own."""

    name: str
    position_m: Floats
    """(E, STEPS, 2)"""
    velocity_mps: Floats
    fold: Ints
    """(E,)"""

    @classmethod
    def simulated(cls, count: int, seed: int) -> "Drives":
        tracks = drive(Traffic(vehicles=count), STEPS, STEP_S, np.random.default_rng(seed))
        motion = (array.reshape(-1, STEPS, 2) for array in (tracks.position_m, tracks.velocity_mps))
        return cls("simulated", next(motion), next(motion), np.arange(count) % FOLDS)

    @classmethod
    def read(cls, path: Path, most: int = MAX_EPISODES) -> "Drives":
        """Cut a table of tracks in metres into episodes, and split them by scenario or vehicle."""
        tracks = read_tracks(path, _site(np.zeros(2)))
        stretch = np.cumsum(tracks.first | (np.diff(tracks.window, prepend=0) != 1))
        ends = np.flatnonzero(pd.Series(stretch).groupby(stretch).cumcount() % STEPS == STEPS - 1)
        ends = ends[np.unique(np.linspace(0, len(ends) - 1, min(most, len(ends))).astype(int))]
        scenarios = [name.partition("/")[0] for name in tracks.vehicle[ends]]
        group = np.array([SAME_TRAFFIC.get(name, name) for name in scenarios], str)
        fold, sizes = np.zeros(len(ends), np.int64), np.zeros(FOLDS, np.int64)
        for name, size in Counter(group.tolist()).most_common():
            fold[group == name] = sizes.argmin()
            sizes[sizes.argmin()] += size
        if sizes.min() < MIN_EPISODES_PER_FOLD:
            raise InputError(
                f"{path} needs {FOLDS} scenarios or vehicles with {MIN_EPISODES_PER_FOLD} "
                f"stretches of {STEPS * STEP_S:g} s each. Give more tracks."
            )
        rows = ends[:, None] + np.arange(1 - STEPS, 1)
        return cls(path.name, tracks.position_m[rows], tracks.velocity_mps[rows], fold)

    def recorded(self, rsu_range_m: float, seed: int) -> Recording:
        """Honest claims with GPS error, and each frame's mean power at an RSU to the north-east."""
        count = len(self.fold)
        tracks = Tracks(
            np.repeat(np.array([f"{number:05}" for number in range(count)], object), STEPS),
            np.tile(np.arange(STEPS), count),
            self.position_m.reshape(-1, 2),
            self.velocity_mps.reshape(-1, 2),
        )
        site = _site(np.median(tracks.position_m, axis=0) + rsu_range_m / np.sqrt(2))
        return simulate(Scenario(site=site, seed=seed, radio=link.RADIO), tracks)


@dataclass(frozen=True)
class Episodes:
    """What E vehicles send, before the link. Arrays are (E, STEPS, ...)."""

    power_dbm: Floats
    position_m: Floats
    velocity_mps: Floats

    @classmethod
    def of(cls, honest: Recording, lies: list[dict[str, Any]], seed: int) -> "Episodes":
        recording = inject(honest, lies, seed)
        seen = observe(recording.site, recording.claims, recording.rss)
        assert seen is not None
        arrays = seen.rss_dbm[:, 0], seen.position_m, seen.velocity_mps
        # Rows are in order of time and then of id, and every vehicle is in every window.
        by_step = (array[seen.claimed].reshape(STEPS, -1, *array.shape[1:]) for array in arrays)
        return cls(*(array.swapaxes(0, 1) for array in by_step))

    def __getitem__(self, episodes: np.ndarray) -> "Episodes":
        return Episodes(*(array[episodes] for array in vars(self).values()))

    def received(
        self, noise: str, modulation: str, jammer_dbm: float, rng: np.random.Generator
    ) -> Signals:
        """The RSU's signals, one episode after another. The jammer starts at `ATTACK_STEP`."""
        count = len(self.power_dbm)
        step = np.tile(np.arange(STEPS), count)
        power_dbm = self.power_dbm.ravel()
        noise_dbm = (
            power_dbm - link.STATED_SNR_DB if noise == "stated_snr" else link.THERMAL_NOISE_DBM
        )
        jnr_db = link.jammer_dbm(jammer_dbm, count, rng).repeat(STEPS) - noise_dbm
        jnr_db[step < ATTACK_STEP] = -np.inf
        frames = link.receive(power_dbm - noise_dbm, jnr_db, modulation, rng)
        position_m, velocity_mps = (
            np.where(frames.intact[:, None], claimed.reshape(-1, 2), np.nan)
            for claimed in (self.position_m, self.velocity_mps)
        )
        return Signals(
            time_ns=step * round(STEP_S * 1e9),
            vehicle=np.arange(count).astype(str).astype(object).repeat(STEPS),
            slot=np.zeros(len(step), np.int64),
            fresh=step == 0,
            rf=np.column_stack([frames.gain_db + noise_dbm, frames.residual_db]),
            position_m=position_m,
            velocity_mps=velocity_mps,
        )


def _site(rsu_m: Floats) -> Site:
    rsu = {"id": "rsu", "east_m": rsu_m[0], "north_m": rsu_m[1], "height_m": link.RSU_HEIGHT_M}
    return Scenario.model_validate({"site": {"window_s": STEP_S, "rsus": [rsu]}}).site
