"""False claims that follow a rule. The vehicle's radio stays where it really is."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from lvs_ros.engine.observations import Floats, Ints
from lvs_ros.engine.verdicts import SPOOFING
from lvs_ros.errors import InputError
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation.attacks.base import (
    VehicleAttack,
    amplified,
    by_vehicle,
    has_fix,
    speed_and_heading,
    stated_velocity,
)

Distance = Annotated[
    float | None,
    Field(gt=0, le=1e6, description="Size of the lie; else the site's `min_spoof_distance_m`."),
]
Direction = Annotated[
    Literal["random", "ahead"] | float,
    BeforeValidator(lambda given: given.lower() if isinstance(given, str) else given),
    Field(description="Degrees from north, `random`, or `ahead` along the vehicle's road."),
]
Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]
Lie = tuple[Floats, Floats]
"""The false positions and velocities, each (N, 2). A NaN position leaves that claim honest."""


@dataclass(frozen=True)
class Scene:
    """What a liar knows: the recording, and every claim in it in local metres."""

    recording: Recording
    time_s: Floats
    position_m: Floats
    velocity_mps: Floats

    @classmethod
    def of(cls, recording: Recording) -> "Scene":
        claims = recording.claims
        latitude = np.where(has_fix(claims), claims["latitude"], np.nan)
        return cls(
            recording,
            (claims["time_ns"] - claims["time_ns"][0]) / 1e9,
            recording.site.frame().to_local(latitude, claims["longitude"]),
            stated_velocity(claims),
        )

    @cached_property
    def tracks(self) -> tuple[Ints, Ints]:
        """All claims, vehicle by vehicle, and how many of the same vehicle's remain from each."""
        tracks = list(by_vehicle(self.recording.claims, has_fix(self.recording.claims)))
        return np.concatenate(tracks), np.concatenate([np.arange(len(t), 0, -1) for t in tracks])

    @cached_property
    def bounds_m(self) -> Floats:
        """The corners, shape (2, 2), of the rectangle around the RSUs and the traffic."""
        points = np.concatenate([self.position_m, self.recording.site.rsu_positions_m()[:, :2]])
        return np.array([np.nanmin(points, axis=0), np.nanmax(points, axis=0)])

    def distance(self, given_m: float | None) -> float:
        return given_m or self.recording.site.min_spoof_distance_m


class Liar(VehicleAttack):
    """An attack on a vehicle's claims. A subclass says which false track it claims."""

    power_db: float = Field(0.0, ge=-60, le=60, description="Change of transmit power while lying.")

    def lie(self, scene: Scene, rows: Ints, rng: np.random.Generator) -> Lie:
        """What one vehicle claims in place of the claims numbered `rows`."""
        raise NotImplementedError

    def lies(self, scene: Scene, groups: list[Ints], rng: np.random.Generator) -> list[Lie]:
        """The same for every lying vehicle."""
        return [self.lie(scene, rows, rng) for rows in groups]

    def apply(self, recording: Recording, rng: np.random.Generator) -> Recording:
        in_claims, in_rss, in_truth = self.select(recording, rng)
        scene = Scene.of(recording)
        position, velocity = np.full((2, len(in_claims), 2), np.nan)
        fixed = self.require(in_claims & has_fix(recording.claims))
        groups = list(by_vehicle(recording.claims, fixed))
        for rows, lie in zip(groups, self.lies(scene, groups, rng), strict=True):
            position[rows], velocity[rows] = lie
        false = np.isfinite(position[:, 0])
        if not false.any():
            raise InputError(
                f"{self.kind} found no false position that fits this recording. "
                "Lower its distance_m, or start it later."
            )
        claims, truth = recording.claims.copy(), recording.truth.copy()
        latitude, longitude = recording.site.frame().to_geodetic(position[false])
        claims["latitude"][false], claims["longitude"][false] = latitude, longitude
        stated = false & np.isfinite(claims["speed_mps"])
        claims["speed_mps"][stated], claims["heading_deg"][stated] = speed_and_heading(
            velocity[stated]
        )

        notes = recording.notes
        if (spared := fixed & ~false).any():
            honest = set(claims[["time_ns", "vehicle"]][spared].tolist())
            in_truth &= [key not in honest for key in truth[["time_ns", "vehicle"]].tolist()]
            notes += (f"{self.kind} found no lie for {spared.sum():,} claims, which stay honest.",)
        if np.allclose(position[false], scene.position_m[false], rtol=0, atol=0.001):
            notes += (f"{self.kind} moves no claim here, yet the truth calls them spoofing.",)
        truth["attack"][in_truth] = SPOOFING
        rss = amplified(recording.rss, in_rss, self.power_db) if self.power_db else recording.rss
        return replace(recording, claims=claims, rss=rss, truth=truth, notes=notes)


class ConstantOffset(Liar):
    """The true track, moved sideways or along the road. Started late, it is a jump."""

    kind: Literal["constant_offset"] = "constant_offset"
    distance_m: Distance = None
    direction: Direction = "random"

    def lie(self, scene: Scene, rows: Ints, rng: np.random.Generator) -> Lie:
        offset = scene.distance(self.distance_m) * _towards(self.direction, scene, rows, rng)
        return scene.position_m[rows] + offset, scene.velocity_mps[rows]


class RandomOffset(Liar):
    """Each claim is between one and two times `distance_m` off, in a new direction."""

    kind: Literal["random_offset"] = "random_offset"
    distance_m: Distance = None

    def lie(self, scene: Scene, rows: Ints, rng: np.random.Generator) -> Lie:
        size = scene.distance(self.distance_m) * rng.uniform(1, 2, (len(rows), 1))
        offset = size * unit_vectors(rng.uniform(0, 360, len(rows)))
        return scene.position_m[rows] + offset, scene.velocity_mps[rows]


class Drift(Liar):
    """An offset that grows steadily from zero, with velocities to match."""

    kind: Literal["drift"] = "drift"
    rate_mps: float = Field(1.0, gt=0, le=100, description="How fast the offset grows.")
    direction: Direction = "random"

    def lie(self, scene: Scene, rows: Ints, rng: np.random.Generator) -> Lie:
        rate = self.rate_mps * _towards(self.direction, scene, rows, rng)
        offset = np.outer(scene.time_s[rows] - scene.time_s[rows[0]], rate)
        return scene.position_m[rows] + offset, scene.velocity_mps[rows] + rate


class Frozen(Liar):
    """The position at the start of the attack, repeated with zero speed."""

    kind: Literal["frozen"] = "frozen"

    def lie(self, scene: Scene, rows: Ints, rng: np.random.Generator) -> Lie:
        return scene.position_m[rows[:1]], np.zeros((1, 2))


class ConstantPosition(Liar):
    """One fixed place, with zero speed: the given one, or one at least `distance_m` away."""

    kind: Literal["constant_position"] = "constant_position"
    distance_m: Distance = None
    position_m: tuple[Coordinate, Coordinate] | None = Field(
        None, description="The fixed place, as [east, north]."
    )

    def lie(self, scene: Scene, rows: Ints, rng: np.random.Generator) -> Lie:
        start, least_m = scene.position_m[rows[:1]], scene.distance(self.distance_m)
        place = self.position_m or random_claims(start, least_m, scene.bounds_m, rng)
        return np.reshape(place, (1, 2)), np.zeros((1, 2))


class RandomPosition(Liar):
    """Each claim is anywhere on the site, however near the truth."""

    kind: Literal["random_position"] = "random_position"

    def lie(self, scene: Scene, rows: Ints, rng: np.random.Generator) -> Lie:
        return rng.uniform(
            scene.bounds_m[0], scene.bounds_m[1], (len(rows), 2)
        ), scene.velocity_mps[rows]


class RandomFar(Liar):
    """Each claim is anywhere on the site at least `distance_m` from the truth."""

    kind: Literal["random"] = "random"
    distance_m: Distance = None

    def lie(self, scene: Scene, rows: Ints, rng: np.random.Generator) -> Lie:
        true, least_m = scene.position_m[rows], scene.distance(self.distance_m)
        return random_claims(true, least_m, scene.bounds_m, rng), scene.velocity_mps[rows]


def random_claims(
    true_m: Floats, least_m: float, bounds_m: Floats, rng: np.random.Generator
) -> Floats:
    """Uniform points in a rectangle, each at least `least_m` from its row of `true_m`.

    Where the rectangle has next to no such room, the point lies at `least_m`, outside it.
    """
    claims = true_m + least_m * unit_vectors(rng.uniform(0, 360, len(true_m)))
    open_rows = np.arange(len(true_m))
    for _ in range(200):
        drawn = rng.uniform(bounds_m[0], bounds_m[1], (len(open_rows), 2))
        far = np.linalg.norm(drawn - true_m[open_rows], axis=1) >= least_m
        claims[open_rows[far]] = drawn[far]
        if not len(open_rows := open_rows[~far]):
            break
    return claims


def unit_vectors(bearing_deg: float | Floats) -> Floats:
    """East and north components, shape (..., 2)."""
    return np.stack([np.sin(np.radians(bearing_deg)), np.cos(np.radians(bearing_deg))], axis=-1)


def _towards(direction: str | float, scene: Scene, rows: Ints, rng: np.random.Generator) -> Floats:
    if direction == "ahead":
        # Ten metres of travel outweigh GPS error; a vehicle that never moves has no "ahead".
        moved = scene.position_m[rows] - scene.position_m[rows[0]]
        for step in moved[np.linalg.norm(moved, axis=1) > 10][:1]:
            return step / np.linalg.norm(step)
    return unit_vectors(rng.uniform(0, 360) if isinstance(direction, str) else direction)
