"""The site file: where the RSUs stand, which vehicles belong, and how claims are judged."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from lvs_ros.settings import Settings, load_settings
from lvs_ros.site.frame import LocalFrame, distances_m

FORMAT_VERSION = 1
MAX_EXTENT_M = 100_000
"""The furthest that an RSU or the origin may be from the site's other RSUs."""


class Place(Settings):
    latitude: float = Field(ge=-90, le=90, description="Degrees north, WGS 84.")
    longitude: float = Field(ge=-180, le=180, description="Degrees east, WGS 84.")

    @field_validator("latitude", mode="before")
    @classmethod
    def _is_no_longitude(cls, given: Any) -> Any:
        try:
            swapped = 90 < abs(float(given)) <= 180
        except (TypeError, ValueError, OverflowError):
            return given
        if swapped:
            raise ValueError(f"{given} is past the pole; are latitude and longitude swapped?")
        return given


class Rsu(Place):
    id: str = Field(min_length=1, max_length=64, description="The RSU's name, without spaces.")
    height_m: float = Field(0.0, ge=0, le=1000, description="Height above the vehicles' antennas.")

    @field_validator("id")
    @classmethod
    def _is_one_word(cls, id: str) -> str:
        if id.split() != [id]:
            raise ValueError(f"{id!r} has a space, which separates ids in jammed_rsus; use _")
        return id


class Vehicle(Settings):
    id: str = Field(min_length=1, max_length=64, description="The id in the vehicle's claims.")
    macs: tuple[str, ...] = Field((), description="The addresses that the vehicle transmits from.")

    @field_validator("macs", mode="before")
    @classmethod
    def _listed(cls, macs: Any) -> Any:
        return re.split(r"\s*[,;]\s*", macs) if isinstance(macs, str) else macs

    @field_validator("macs")
    @classmethod
    def _in_one_spelling(cls, macs: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(_mac_address, macs)))


def _mac_address(text: str) -> str:
    """Any usual spelling as lower-case pairs with colons."""
    groups = re.split(r"[:.\- ]", text.strip().lower())
    digits = "".join(group.zfill(2) if group and len(groups) == 6 else group for group in groups)
    if not re.fullmatch("[0-9a-f]{12}", digits):
        raise ValueError(f"{text[:80]!r} is not a MAC address, such as 02:00:00:00:00:01")
    return bytes.fromhex(digits).hex(":")


class Site(Settings):
    format_version: int = Field(FORMAT_VERSION, description="The format of this file.")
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

    @model_validator(mode="before")
    @classmethod
    def _is_a_known_format(cls, given: Any) -> Any:
        version = given.get("format_version", FORMAT_VERSION) if isinstance(given, dict) else 1
        if version not in (FORMAT_VERSION, str(FORMAT_VERSION)):
            raise ValueError(f"format_version is not {FORMAT_VERSION}; upgrade lvs_ros to read it")
        return given

    @model_validator(mode="after")
    def _is_in_one_place(self) -> "Site":
        places: dict[str, Place] = {f"RSU {rsu.id!r}": rsu for rsu in self.rsus}
        named = list((places | ({"the origin": self.origin} if self.origin else {})).items())
        degrees = np.array([(place.latitude, place.longitude) for _, place in named])
        middle = distances_m(degrees, degrees).sum(axis=1).argmin()
        ranges_m = distances_m(degrees, degrees[[middle]]).ravel()
        if ranges_m[far := ranges_m.argmax()] > MAX_EXTENT_M:
            swapped = distances_m(degrees[[far], ::-1], degrees[[middle]]).item() < MAX_EXTENT_M
            cause = "latitude and longitude are swapped" if swapped else "check digits and signs"
            raise ValueError(
                f"{named[far][0]} is {ranges_m[far] / 1000:,.0f} km from {named[middle][0]}; "
                f"{cause} in one of them"
            )
        return self

    @model_validator(mode="after")
    def _ids_are_unique(self) -> "Site":
        for kind, members in (("rsus", self.rsus), ("vehicles", self.vehicles)):
            for name, count in Counter(member.id for member in members).items():
                if count > 1:
                    raise ValueError(f"{kind} lists the id {name!r} {count} times; keep one")
        owners: dict[str, str] = {}
        for vehicle in self.vehicles:
            for mac in vehicle.macs:
                if owners.setdefault(mac, vehicle.id) != vehicle.id:
                    raise ValueError(
                        f"{owners[mac]!r} and {vehicle.id!r} both list {mac}; keep one"
                    )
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
        members: list[Rsu | Vehicle] = [*self.rsus, *self.vehicles]
        # Unescaped, some control characters would read back as spaces.
        plain = all(member.id.isprintable() for member in members)
        return yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, allow_unicode=plain)


def load_site(path: str | Path) -> Site:
    """Read a site file."""
    return load_settings(Site, Path(path))
