"""The attacks and faults that an honest recording is put through, besides the on-road liar."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from lvs_ros.evaluation.splits import Episodes
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation.attacks.base import Attack, start_of
from lvs_ros.simulation.attacks.liars import unit_vectors

HONEST = "No attack"
JAMMER_RANGE_M = 25.0
MAX_JAMMINGS = 20
Cases = dict[str, list[Any]]
"""By title, what to give `inject`."""


def own_cases(attacks: Sequence[Attack]) -> Cases:
    """A case for each of the user's attacks, titled with its settings."""
    cases: Cases = {HONEST: []}
    for attack in attacks:
        settings = attack.model_dump(exclude_defaults=True, exclude={"kind"})
        cases[" ".join([attack.kind, *(f"{k}={v}" for k, v in settings.items())])] = [attack]
    return cases


def standard_cases(
    recording: Recording, episodes: Episodes, episode_s: float, rng: np.random.Generator
) -> Cases:
    """Half of the episodes lie, from a third of the way in unless the title says otherwise."""
    r = f"{recording.site.min_spoof_distance_m:g} m"
    cold = {"share": 0.5, "per_vehicle": True}
    late = cold | {"start_s": episode_s / 3}
    heard = recording.rss["rsu"][np.isfinite(recording.rss["rss_dbm"])]
    busiest = {"rsu": max(recording.site.rsu_ids, key=Counter(heard.tolist()).__getitem__)}
    ahead = {"kind": "constant_offset", "direction": "ahead"}
    single = {
        f"Jump of {r}": {"kind": "constant_offset", **late},
        "Jump of 10 m": {"kind": "constant_offset", "distance_m": 10, **late},
        f"Offset of {r} from the start": {**ahead, **cold},
        f"Offset of {r} from the start, 10 dB louder": {**ahead, "power_db": 10, **cold},
        "Drift of 1 m/s": {"kind": "drift", **late},
        "Frozen position": {"kind": "frozen", **late},
        "Replayed track": {"kind": "replay", **late},
        f"Random claims beyond {r}": {"kind": "random", **late},
        f"KL-optimal claims beyond {r}": {"kind": "kl_optimal", **late},
        "Two false identities": {"kind": "sybil", "identities": 2, **cold, "share": 0.25},
    }
    faults = {
        "Weak antenna, 6 dB down": {"kind": "power_change", "power_db": -6},
        "GPS outage": {"kind": "gps_outage", **late, "share": 1, "end_s": 2 * episode_s / 3},
        "Dead RSU": {"kind": "dead_rsu", "start_s": episode_s / 3, **busiest},
        "Stuck RSU": {"kind": "stuck_rsu", "start_s": episode_s / 3, **busiest},
        "Gain step of 6 dB at one RSU": {"kind": "gain_step", "start_s": episode_s / 3, **busiest},
    }
    spells = _spells(recording, episodes, episode_s, rng)
    return (
        {HONEST: []}
        | {title: [attack] for title, attack in single.items()}
        | {
            f"{mode.capitalize()} jammer": [{"kind": "jammer", "mode": mode, **s} for s in spells]
            for mode in ("constant", "periodic", "reactive")
            if spells
        }
        | {title: [fault] for title, fault in faults.items()}
    )


def _spells(
    recording: Recording, episodes: Episodes, episode_s: float, rng: np.random.Generator
) -> list[dict[str, float]]:
    """When and where a jammer sends: near the RSU closest to a vehicle, with pauses between."""
    masts_m = recording.site.rsu_positions_m()[:, :2]
    zero_ns = start_of(recording)
    start_s = (episodes.start_ns - zero_ns) / 1e9
    reports_s = (recording.rss["time_ns"] - zero_ns) / 1e9
    spells: list[dict[str, float]] = []
    for episode in np.argsort(start_s, kind="stable"):
        on_s, off_s = np.round(start_s[episode] + episode_s * np.array([1 / 3, 2 / 3]), 3)
        rested = not spells or start_s[episode] >= spells[-1]["end_s"] + episode_s
        if rested and np.ptp(np.searchsorted(reports_s, [on_s, off_s])):
            middle_m = episodes.position_m[episode].mean(axis=0)
            mast_m = masts_m[np.linalg.norm(masts_m - middle_m, axis=1).argmin()]
            east, north = mast_m + JAMMER_RANGE_M * unit_vectors(rng.uniform(0, 360))
            spells.append({"start_s": on_s, "end_s": off_s, "east_m": east, "north_m": north})
    return spells[:MAX_JAMMINGS]
