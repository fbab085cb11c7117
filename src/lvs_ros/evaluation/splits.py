"""Cuts a recording into blocks of time and into episodes.

Neighbouring samples share their shadowing, so a random split would leak it into the test.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lvs_ros.engine.observations import Flags, Floats, Ints
from lvs_ros.engine.traffic import Rows
from lvs_ros.engine.verdicts import JAMMING, SPOOFING
from lvs_ros.errors import InputError
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation.attacks import labelled
from lvs_ros.simulation.attacks.base import cells, has_fix

ROTATIONS = 4
BLOCK = 60
EPISODE = 8


def rotation_of(time_ns: Ints, recording: Recording, block: int = BLOCK) -> Ints:
    """The rotation that holds each time out.

    A block is `block` consecutive windows that hold a claim, with all that came between them.
    """
    window_ns = recording.site.window_ns
    starts = np.unique(recording.claims["time_ns"] // window_ns)[block::block]
    return np.searchsorted(starts, time_ns // window_ns, "right") % ROTATIONS


def split(recording: Recording, rotation: int, block: int = BLOCK) -> tuple[Recording, Recording]:
    """The training and the held-out part: every fourth block, starting from block `rotation`."""
    recording = labelled(recording)
    training, held_out = {}, {}
    for table in ("claims", "rss", "truth"):
        rows = getattr(recording, table)
        held = rotation_of(rows["time_ns"], recording, block) == rotation
        training[table], held_out[table] = rows[~held], rows[held]
    return replace(recording, **training), replace(recording, **held_out)


def honest_part(recording: Recording) -> Recording:
    """Without any window in which a jammer sent, and without each liar's while it lied."""
    truth, window_ns = recording.truth, recording.site.window_ns
    jammed = truth["time_ns"][truth["attack"] == JAMMING] // window_ns
    lies = cells(truth[truth["attack"] == SPOOFING], window_ns)
    claims, rss, truth = (
        rows[~np.isin(rows["time_ns"] // window_ns, jammed) & ~cells(rows, window_ns).isin(lies)]
        for rows in (recording.claims, recording.rss, truth)
    )
    return replace(recording, claims=claims, rss=rss, truth=truth)


def longest_pause_s(interval_s: float) -> float:
    """The longest silence that an episode may span."""
    return max(30.0, 5 * interval_s)


def sample_interval_s(recording: Recording) -> float:
    """The usual time from a vehicle's window with a claim to its next."""
    samples = _samples(recording).drop_duplicates().sort_values(["vehicle", "window"])
    steps = samples.groupby("vehicle")["window"].diff().dropna()
    return recording.site.window_s * (float(steps.median()) if len(steps) else 1.0)


@dataclass(frozen=True)
class Episodes:
    """E runs of L consecutive windows in which one vehicle claimed."""

    recording: Recording
    position_m: Floats
    """(E, L, 2) The mean claimed position in each window."""
    start_ns: Ints
    """(E,)"""
    of_claim: Ints
    """The episode of each of the recording's claims, or -1."""
    step_of_claim: Ints
    """Which of its episode's L windows each claim is in."""
    of_rss: Ints
    of_truth: Ints

    def __len__(self) -> int:
        return len(self.position_m)

    def renamed(self, ids: np.ndarray) -> Recording:
        """A recording with episode e under the vehicle id `ids[e]`; an empty id leaves it out.

        Each keeps its own time, so that an RSU's reports never contradict each other. The
        readings that are left out still say that their RSU was alive.
        """
        ids = np.append(np.asarray(ids, object), "")

        def rename(rows: Rows, episode: Ints) -> Rows:
            rows = rows.copy()
            rows["vehicle"] = ids[episode]
            return rows

        source = self.recording
        claims, truth = rename(source.claims, self.of_claim), rename(source.truth, self.of_truth)
        rss = rename(source.rss, self.of_rss)
        for field in ("rss_dbm", "frames", "frames_lost"):
            rss[field][rss["vehicle"] == ""] = np.nan
        claims, truth = (rows[rows["vehicle"] != ""] for rows in (claims, truth))
        return replace(source, claims=claims, rss=rss, truth=truth)


def cut_episodes(recording: Recording, length: int = EPISODE) -> Episodes:
    """As many episodes of `length` windows as each vehicle's unbroken stretches hold.

    Raises:
        InputError: There is none.
    """
    recording = labelled(recording)
    recording = replace(recording, claims=recording.claims[has_fix(recording.claims)])
    site, claims = recording.site, recording.claims
    place = site.frame().to_local(claims["latitude"], claims["longitude"])
    grouped = (
        _samples(recording)
        .assign(east=place[:, 0], north=place[:, 1])
        .groupby(["vehicle", "window"])
    )
    samples = grouped.mean().reset_index()

    pause_s = longest_pause_s(sample_interval_s(recording))
    joined = samples.groupby("vehicle")["window"].diff() * site.window_s <= pause_s
    stretches = samples.groupby((~joined).cumsum())["window"]
    place_in_stretch = stretches.cumcount().to_numpy()
    whole: Flags = place_in_stretch < stretches.transform("size").to_numpy() // length * length
    if not whole.any():
        raise InputError(
            f"No vehicle claims in {length} consecutive windows. Shorten the episodes."
        )
    episode = np.where(whole, (np.cumsum(whole) - 1) // length, -1)

    members = samples[whole]
    first, last = (members["window"].to_numpy()[edge::length] for edge in (0, length - 1))
    ids = pd.Index(pd.unique(claims["vehicle"]), dtype=object)
    owner = members["vehicle"].to_numpy()[::length]

    def episode_of(rows: Rows) -> Ints:
        vehicle = ids.get_indexer(pd.Index(rows["vehicle"], dtype=object))
        window = rows["time_ns"] // site.window_ns
        # Complex numbers sort by vehicle, then by window.
        found = np.searchsorted(owner + 1j * first, vehicle + 1j * window, "right") - 1
        return np.where(
            (found >= 0) & (owner[found] == vehicle) & (window <= last[found]), found, -1
        )

    sample = grouped.ngroup().to_numpy()
    return Episodes(
        recording,
        position_m=members[["east", "north"]].to_numpy().reshape(-1, length, 2),
        start_ns=first * site.window_ns,
        of_claim=episode[sample],
        step_of_claim=(place_in_stretch[sample] % length).astype(np.int64),
        of_rss=episode_of(recording.rss),
        of_truth=episode_of(recording.truth),
    )


def _samples(recording: Recording) -> pd.DataFrame:
    """Each claim's window, and its vehicle as a number in order of appearance."""
    claims = recording.claims
    return pd.DataFrame(
        {
            "vehicle": pd.factorize(claims["vehicle"])[0],
            "window": claims["time_ns"] // recording.site.window_ns,
        }
    )
