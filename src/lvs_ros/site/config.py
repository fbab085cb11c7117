"""The site file: where the RSUs stand, which vehicles belong, and how claims are judged."""

from collections import Counter
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray
from pydantic import Field, model_validator

from lvs_ros.settings import Settings, load_settings
from lvs_ros.site.frame import LocalFrame


class Place(Settings):
    latitude: float = Field(ge=-90, le=90, description="Degrees north, WGS 84.")
    longitude: float = Field(ge=-180, le=180, description="Degrees east, WGS 84.")


class Rsu(Place):
    id: str = Field(pattern=r"^\S{1,64}$", description="The RSU's name, without spaces.")
    height_m: float = Field(0.0, ge=0, le=1000, description="Height above the vehicles' antennas.")


class Vehicle(Settings):
    id: str = Field(min_length=1, max_length=64, description="The id in the vehicle's claims.")
    macs: tuple[str, ...] = Field((), description="The addresses that the vehicle transmits from.")


class Site(Settings):
    origin: Place | None = Field(None, description="Origin of `lvs_site`; else the first RSU.")
    window_s: float = Field(1.0, ge=0.01, le=600, description="Length of one decision window.")
    grace_s: float = Field(
        0.25, ge=0, le=60, description="How long after its end a window waits for messages."
    )
    min_spoof_distance_m: float = Field(
        50.0, ge=1, le=100_000, description="The smallest lie that matters: the papers' r."
    )
    false_alarm_rate: float = Field(
        0.001, ge=1e-9, le=0.5, description="Share of honest windows that may raise any alarm."
    )
    max_vehicles: int = Field(
        5000, ge=1, le=100_000, description="Vehicles tracked at once; further ids are dropped."
    )
    rsus: tuple[Rsu, ...] = Field(min_length=1, max_length=256, description="The receivers.")
    vehicles: tuple[Vehicle, ...] = Field((), description="Vehicles that hardware RSUs report.")

    @model_validator(mode="after")
    def _ids_are_unique(self) -> "Site":
        for kind, members in (("rsus", self.rsus), ("vehicles", self.vehicles)):
            for name, count in Counter(member.id for member in members).items():
                if count > 1:
                    raise ValueError(f"{kind} lists the id {name!r} {count} times; keep one")
        return self

    @property
    def window_ns(self) -> int:
        return round(self.window_s * 1e9)

    @property
    def grace_ns(self) -> int:
        return round(self.grace_s * 1e9)

    @property
    def rsu_ids(self) -> tuple[str, ...]:
        return tuple(rsu.id for rsu in self.rsus)

    def frame(self) -> LocalFrame:
        """The local frame. Making one takes a millisecond, so keep it."""
        origin = self.origin or self.rsus[0]
        return LocalFrame(origin.latitude, origin.longitude)

    def rsu_positions_m(self) -> NDArray[np.float64]:
        """East, north and height of each RSU, shape (RSUs, 3)."""
        ground = self.frame().to_local(
            [rsu.latitude for rsu in self.rsus], [rsu.longitude for rsu in self.rsus]
        )
        return np.column_stack([ground, [rsu.height_m for rsu in self.rsus]])

    def to_yaml(self) -> str:
        """The text of a site file that loads as this site."""
        fields = self.model_dump(mode="json", exclude_none=True)
        return yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, allow_unicode=True)


def load_site(path: str | Path) -> Site:
    """Read a site file."""
    return load_settings(Site, Path(path))
