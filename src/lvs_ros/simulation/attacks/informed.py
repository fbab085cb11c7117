"""False claims by a liar who has watched the site: its traffic, or its path loss."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.spatial.distance import cdist

from lvs_ros.engine.observations import Flags, Floats, Ints
from lvs_ros.engine.windows import observe
from lvs_ros.errors import InputError
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation.attacks.base import VehicleAttack
from lvs_ros.simulation.attacks.liars import Distance, Liar, Lie, Scene, unit_vectors

TRIES = 200
SHORTEST_PIECE = 8


def on_road_fits(apart_m: Floats, least_m: float) -> Flags:
    """Whether tracks, given their distances (..., claims) from the truth, suit an on-road liar."""
    return (apart_m.min(axis=-1) >= least_m) & (apart_m.mean(axis=-1) <= 2 * least_m)


class OnRoad(Liar):
    """Another stretch of the recording: always `distance_m` away, on average at most twice."""

    kind: Literal["on_road"] = "on_road"
    distance_m: Distance = None

    def lie(self, scene: Scene, rows: Ints, rng: np.random.Generator) -> Lie:
        def fits(own: Ints, others: Ints) -> Flags:
            apart_m = np.linalg.norm(scene.position_m[others] - scene.position_m[own], axis=-1)
            return on_road_fits(apart_m, scene.distance(self.distance_m))

        return _borrow(scene, rows, fits, rng)


class Replay(Liar):
    """A track that some vehicle claimed earlier, sent again as new."""

    kind: Literal["replay"] = "replay"
    min_age_s: float = Field(10.0, gt=0, description="The least age of a replayed track.")

    def lie(self, scene: Scene, rows: Ints, rng: np.random.Generator) -> Lie:
        def fits(own: Ints, others: Ints) -> Flags:
            return (scene.time_s[own] - scene.time_s[others]).min(axis=-1) >= self.min_age_s

        return _borrow(scene, rows, fits, rng)


def _borrow(
    scene: Scene, rows: Ints, fits: Callable[[Ints, Ints], Flags], rng: np.random.Generator
) -> Lie:
    """A run of one vehicle's claims that fits `rows`. Failing that, one for each half of them."""
    order, remaining = scene.tracks
    starts = np.flatnonzero(remaining >= len(rows))
    starts = rng.choice(starts, min(len(starts), 10 * TRIES), replace=False)
    starts = starts[fits(rows[:1], order[starts, None])][:TRIES]
    for part in np.array_split(starts, 1 + len(starts) * len(rows) // 20_000):
        others = order[part[:, None] + np.arange(len(rows))]
        for found in others[fits(rows, others)][:1]:
            return scene.position_m[found], scene.velocity_mps[found]
    if len(rows) <= SHORTEST_PIECE:
        return np.full((len(rows), 2), np.nan), np.full((len(rows), 2), np.nan)
    halves = [_borrow(scene, half, fits, rng) for half in np.array_split(rows, 2)]
    return np.concatenate([h[0] for h in halves]), np.concatenate([h[1] for h in halves])


class KlOptimal(Liar):
    """Each claim is the place at least `distance_m` away whose mean RSS is most alike."""

    kind: Literal["kl_optimal"] = "kl_optimal"
    distance_m: Distance = None

    def lies(self, scene: Scene, groups: list[Ints], rng: np.random.Generator) -> list[Lie]:
        from lvs_ros.detectors.lrt import PathLoss  # loads numba, which no other attack needs

        site = scene.recording.site
        seen = observe(site, scene.recording.claims, scene.recording.rss)
        fit = seen and PathLoss.fit(site.rsu_positions_m(), seen.position_m, seen.rss_dbm)
        if not fit or not np.any(used := fit.exponent > 0):
            raise InputError("kl_optimal needs RSS that falls with distance, to fit path loss to.")
        least_m = scene.distance(self.distance_m)
        cell_m = least_m / 50
        cells = np.round(scene.position_m[np.concatenate(groups)] / cell_m) @ [1, 1j]
        cells, cell = np.unique(cells, return_inverse=True)
        claims = kl_optimal_claims(
            np.column_stack([cells.real, cells.imag]) * cell_m,
            least_m + cell_m,
            scene.bounds_m,
            lambda place: (fit.mean_dbm(place) / fit.sigma_db)[:, used],
        )
        parts = np.split(claims[cell], np.cumsum([len(rows) for rows in groups])[:-1])
        return [(part, scene.velocity_mps[rows]) for part, rows in zip(parts, groups, strict=True)]


def kl_optimal_claims(
    true_m: Floats, least_m: float, bounds_m: Floats, signature: Callable[[Floats], Floats]
) -> Floats:
    """The location verification paper's equation 17, searched over a circle and a grid.

    `signature` gives the mean RSS (N, R) of positions (N, 2) in standard deviations, so that the
    divergence of equation 16 is half a squared distance. The optimum lies on the circle at
    `least_m` unless the site has a mirror image, which the grid over `bounds_m` finds.
    """
    circle = least_m * unit_vectors(np.arange(0.0, 360, 3))
    grid = np.stack(np.meshgrid(*np.linspace(bounds_m[0], bounds_m[1], 40).T), axis=-1).reshape(
        -1, 2
    )
    on_grid = signature(grid)
    claims = []
    for true in np.array_split(true_m, len(true_m) // 256 + 1):
        own, ring = signature(true), true[:, None] + circle
        on_ring = signature(ring.reshape(-1, 2)).reshape(len(true), len(circle), -1)
        cost = np.hstack(
            [
                ((on_ring - own[:, None]) ** 2).sum(axis=-1),
                np.where(cdist(true, grid) >= least_m, cdist(own, on_grid, "sqeuclidean"), np.inf),
            ]
        )
        places = np.hstack([ring, np.broadcast_to(grid, (len(true), *grid.shape))])
        claims.append(places[np.arange(len(true)), cost.argmin(axis=1)])
    return np.concatenate(claims)


class Sybil(VehicleAttack):
    """One transmitter adds identities `<id>_sybil1`, ..., which claim other places on the road."""

    kind: Literal["sybil"] = "sybil"
    identities: int = Field(3, ge=1, le=100, description="False identities per transmitter.")
    distance_m: Distance = None

    def apply(self, recording: Recording, rng: np.random.Generator) -> Recording:
        affected = self.select(recording, rng)
        tables = {"claims": recording.claims, "rss": recording.rss, "truth": recording.truth}
        parts = {name: [rows] for name, rows in tables.items()}
        real = set(recording.claims["vehicle"])
        for number in range(1, self.identities + 1):
            for (name, rows), wanted in zip(tables.items(), affected, strict=True):
                ghost = rows[wanted]
                ghost["vehicle"] = [f"{v[:55]}_sybil{number}" for v in ghost["vehicle"]]
                parts[name].append(ghost)
        ghosts = {vehicle for rows in parts["claims"][1:] for vehicle in rows["vehicle"]}
        if taken := sorted(ghosts & real):
            raise InputError(f"sybil would add {taken[0]!r} twice. Raise `identities` instead.")
        claims, rss, truth = (np.concatenate(rows) for rows in parts.values())
        crowded = replace(recording, claims=claims, rss=rss, truth=truth)
        return OnRoad(vehicles=tuple(ghosts), distance_m=self.distance_m).apply(crowded, rng)
