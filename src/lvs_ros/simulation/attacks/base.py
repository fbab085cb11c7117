"""What attacks and faults share: when they act, on whom, and on which rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from lvs_ros.engine.observations import Flags, Floats, Ints
from lvs_ros.engine.traffic import Rows
from lvs_ros.errors import InputError
from lvs_ros.recordings.recording import Recording
from lvs_ros.settings import Settings


class Attack(Settings):
    """Something that happens to a recording between two times."""

    kind: str
    start_s: float = Field(
        0.0, ge=0, le=1e9, description="Seconds from the start of the recording."
    )
    end_s: float | None = Field(None, gt=0, le=1e9, description="The same; else to the end.")

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> "Attack":
        if self.end_s is not None and self.end_s <= self.start_s:
            raise ValueError("end_s must be later than start_s")
        return self

    def apply(self, recording: Recording, rng: np.random.Generator) -> Recording:
        """A changed copy of a recording that is labelled and in order of time."""
        raise NotImplementedError

    def under_way(self, time_ns: Ints, zero_ns: int | Ints) -> Flags:
        since_ns = time_ns - zero_ns
        end_ns = np.inf if self.end_s is None else round(self.end_s * 1e9)
        return (since_ns >= round(self.start_s * 1e9)) & (since_ns < end_ns)

    def require(self, affected: Flags) -> Flags:
        if not affected.any():
            raise InputError(
                f"{self.kind} finds nothing to change from start_s {self.start_s:g}. "
                "Give it a time within the recording."
            )
        return affected


class VehicleAttack(Attack):
    """Something that some vehicles do, or suffer."""

    vehicles: tuple[str, ...] = Field((), description="Vehicle ids; else a random `share` of all.")
    share: float = Field(1.0, gt=0, le=1, description="Share of vehicles, rounded up.")
    per_vehicle: bool = Field(
        False, description="Count `start_s` and `end_s` from each vehicle's own first claim."
    )

    def select(self, recording: Recording, rng: np.random.Generator) -> tuple[Flags, Flags, Flags]:
        """Which rows of the claims, the readings and the truth are affected."""
        claims = recording.claims
        ids, first = pd.unique(claims["vehicle"]), ~pd.Index(claims["vehicle"]).duplicated()
        if unknown := sorted(set(self.vehicles) - set(ids)):
            raise InputError(
                f"{self.kind} names the vehicle {unknown[0]!r}, which makes no claim. "
                f"The first vehicles are {', '.join(ids[:5])}."
            )
        if self.vehicles:
            chosen = pd.Index(ids).isin(self.vehicles)
        else:
            chosen = rng.permutation(len(ids)) < self.share * len(ids) - 1e-9
        window_ns = recording.site.window_ns
        zero_ns = claims["time_ns"][first] // window_ns * window_ns
        if not self.per_vehicle:
            zero_ns[:] = start_of(recording)
        chosen, zero_ns = np.append(chosen, False), np.append(zero_ns, 0)  # -1: no such vehicle

        def affected(rows: Rows) -> Flags:
            number = pd.Index(ids, dtype=object).get_indexer(
                pd.Index(rows["vehicle"], dtype=object)
            )
            return chosen[number] & self.under_way(rows["time_ns"], zero_ns[number])

        return self.require(affected(claims)), affected(recording.rss), affected(recording.truth)


def start_of(recording: Recording) -> int:
    """The start of the window that holds the first message of a recording in order of time."""
    first_ns = min([*recording.claims["time_ns"][:1], *recording.rss["time_ns"][:1]], default=0)
    return int(first_ns) // recording.site.window_ns * recording.site.window_ns


def by_vehicle(rows: Rows, wanted: Flags) -> Iterator[Ints]:
    """The wanted row numbers of one vehicle after another, in the order of the rows."""
    index = np.flatnonzero(wanted)
    number, _ = pd.factorize(rows["vehicle"][index])
    order = np.argsort(number, kind="stable")
    if len(index):
        yield from np.split(index[order], np.flatnonzero(np.diff(number[order])) + 1)


def cells(rows: Rows, window_ns: int) -> pd.MultiIndex:
    """Each row's window and vehicle."""
    return pd.MultiIndex.from_arrays([rows["time_ns"] // window_ns, rows["vehicle"]])


def has_fix(claims: Rows) -> Flags:
    latitude, longitude = claims["latitude"], claims["longitude"]
    on_earth = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 180)
    return on_earth & ((latitude != 0) | (longitude != 0))


def stated_velocity(claims: Rows) -> Floats:
    """East and north, shape (N, 2); NaN where a claim states none."""
    heading = np.radians(np.where(claims["speed_mps"] == 0, 0, claims["heading_deg"]))
    return claims["speed_mps"][:, None] * np.column_stack([np.sin(heading), np.cos(heading)])


def speed_and_heading(velocity_mps: Floats) -> tuple[Floats, Floats]:
    """The inverse of `stated_velocity`, to the precision of a receiver."""
    east, north = velocity_mps.T
    return np.hypot(east, north).round(3), np.degrees(np.arctan2(east, north)).round(2) % 360


def amplified(rss: Rows, wanted: Flags, gain_db: float | Floats) -> Rows:
    """A copy with the wanted readings stronger by `gain_db`, within what a card can report."""
    rss = rss.copy()
    level = rss["rss_dbm"][wanted]
    rss["rss_dbm"][wanted] = np.where(level < 0, np.clip(level + gain_db, -199, -0.1), level)
    return rss
