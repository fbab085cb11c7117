"""The scenario file: a site, its traffic, its radio channel, GPS error and attacks."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from lvs_ros.errors import InputError
from lvs_ros.settings import Settings, checked, load_settings
from lvs_ros.simulation.attacks import AnyAttack
from lvs_ros.site import LocalFrame, Place, Site

BUNDLED = Path(__file__).parent / "scenarios"
DEFAULT_ORIGIN = {"latitude": 48.0, "longitude": 11.0}
TRAINING_VEHICLE_S = 7200.0
Metres = Annotated[float, Field(ge=-100_000, le=100_000)]
Road = Annotated[tuple[tuple[Metres, Metres], ...], Field(min_length=2, max_length=10_000)]


class Traffic(Settings):
    roads: tuple[Road, ...] = Field(
        (((-100, 0), (0, 0), (100, 0)), ((0, -100), (0, 0), (0, 100))),
        min_length=1,
        max_length=10_000,
        description="Lines of [east, north] metres. Roads meet where they share a point.",
    )
    vehicles: int = Field(5, ge=1, le=100_000, description="Vehicles on the road at once.")
    trip_s: float | None = Field(
        None, ge=1, description="After this long a vehicle makes way for one with a new id."
    )
    min_speed_mps: float = Field(6.0, ge=0.1, le=100, description="Lowest cruising speed.")
    max_speed_mps: float = Field(14.0, ge=0.1, le=100, description="Highest cruising speed.")
    stop_probability: float = Field(0.3, ge=0, le=1, description="Of stopping at a junction.")
    max_stop_s: float = Field(8.0, ge=0, le=3600, description="Longest wait at a junction.")
    lane_offset_m: float = Field(
        1.75, ge=-20, le=20, description="Distance right of the centre line; negative for left."
    )
    tracks: Path | None = Field(
        None, description="A table of tracks to drive in place of all the above."
    )

    @model_validator(mode="after")
    def _is_drivable(self) -> "Traffic":
        if self.min_speed_mps > self.max_speed_mps:
            raise ValueError("min_speed_mps is above max_speed_mps; lower it")
        if any(len(set(road)) < 2 for road in self.roads):
            raise ValueError("each road needs two different points")
        return self


class Radio(Settings):
    rss_at_1m_dbm: float = Field(-25.0, ge=-100, le=30, description="Mean RSS at one metre.")
    path_loss_exponent: float = Field(2.5, ge=1, le=8, description="2 is free space.")
    shadowing_db: float = Field(6.0, ge=0, le=30, description="Standard deviation of shadowing.")
    repeatable_share: float = Field(
        0.75, ge=0, le=1, description="Share of the shadowing's variance that belongs to the place."
    )
    decorrelation_m: float = Field(
        20.0, ge=0.1, le=10_000, description="Distance over which its correlation falls to 1/e."
    )
    decorrelation_s: float = Field(
        20.0, ge=0.001, description="The same over time, for the part that does not repeat."
    )
    place_seed: int = Field(
        0, ge=0, description="Seeds the repeatable shadowing, which `seed` leaves alone."
    )
    fading: Literal["gaussian", "rayleigh", "rician", "none"] = Field(
        "gaussian", description="Fading of each frame."
    )
    fading_db: float = Field(3.0, ge=0, le=30, description="Standard deviation of `gaussian`.")
    rician_k_db: float = Field(6.0, ge=-40, le=40, description="K-factor of `rician`.")
    vehicle_bias_db: float = Field(
        2.0, ge=0, le=30, description="Standard deviation of transmit power between vehicles."
    )
    frames_per_s: float = Field(
        10.0, gt=0, le=1000, description="Frames that a vehicle sends; at least one per window."
    )
    background_loss: float = Field(0.03, ge=0, le=1, description="Share of frames lost anyway.")
    sensitivity_dbm: float = Field(-95.0, ge=-199, le=0, description="Weaker frames are lost.")
    noise_dbm: float = Field(-99.0, ge=-190, le=-10, description="The RSUs' noise floor.")
    noise_readings: Literal["measured", "fixed", "absent"] = Field(
        "measured", description="`fixed` is a card that reports one value whatever happens."
    )
    noise_jitter_db: float = Field(0.5, ge=0, le=10, description="Scatter of `measured` noise.")
    loss_memory_s: float = Field(
        30.0,
        ge=0,
        description="An RSU reports a vehicle as missed this long after last hearing it.",
    )


class Gps(Settings):
    error_m: float = Field(1.5, ge=0, le=1000, description="Gauss-Markov error on each axis.")
    correlation_s: float = Field(30.0, ge=0.001, description="Its correlation time.")
    white_m: float = Field(0.3, ge=0, le=1000, description="White error on each axis.")
    white_mps: float = Field(0.2, ge=0, le=100, description="White error of the velocity.")
    velocity: bool = Field(True, description="Whether claims state speed and heading.")


class Scenario(Settings):
    site: Site = Field(
        description="A site file's content. An RSU may give `east_m` and `north_m` for its place."
    )
    seed: int = Field(0, ge=0, description="Seeds traffic, fading, GPS error and attacks.")
    duration_s: float = Field(60.0, gt=0, le=1e8, description="Length of the recording.")
    start_time: float = Field(1_700_000_000, ge=1e9, le=4e9, description="Unix seconds.")
    traffic: Traffic = Field(Traffic(), description="Who drives where.")
    radio: Radio = Field(Radio(), description="The channel and the receivers.")
    gps: Gps = Field(Gps(), description="The error in honest claims.")
    attacks: tuple[AnyAttack, ...] = Field(
        (), max_length=1000, description="Attacks and faults, applied in order."
    )

    @field_validator("site", mode="before")
    @classmethod
    def _place_rsus(cls, site: Any) -> Any:
        if not isinstance(site, dict) or not isinstance(site.get("rsus"), list | tuple):
            return site
        local = [isinstance(r, dict) and bool({"east_m", "north_m"} & set(r)) for r in site["rsus"]]
        if not any(local):
            return site
        origin = Place.model_validate(site.get("origin") or DEFAULT_ORIGIN)
        frame = LocalFrame(origin.latitude, origin.longitude)

        def placed(rsu: dict[str, Any]) -> dict[str, Any]:
            point = _Point.model_validate({key: rsu.get(key) for key in _Point.model_fields})
            latitude, longitude = frame.to_geodetic([point.east_m, point.north_m])
            rest = {key: value for key, value in rsu.items() if key not in _Point.model_fields}
            return rest | {"latitude": float(latitude), "longitude": float(longitude)}

        rsus = [placed(r) if here else r for r, here in zip(site["rsus"], local, strict=True)]
        return site | {"origin": origin, "rsus": rsus}

    def changed(self, **changes: Any) -> "Scenario":
        """A validated copy. A dictionary changes only its own keys: `radio={"fading": "none"}`."""
        fields = self.model_dump()
        for key, value in changes.items():
            both = isinstance(value, dict) and isinstance(fields.get(key), dict)
            fields[key] = fields[key] | value if both else value
        return checked(Scenario, fields, "The scenario")

    def honest(self) -> "Scenario":
        """The same place with other traffic, no attacks or faults, and enough of it to train on."""
        trip_s = max(1.0, min(self.traffic.trip_s or self.duration_s, self.duration_s))
        return self.changed(
            attacks=(),
            seed=self.seed + 1_000_003,
            duration_s=max(self.duration_s, TRAINING_VEHICLE_S / self.traffic.vehicles),
            traffic={"trip_s": trip_s},
        )


class _Point(Settings):
    east_m: Metres
    north_m: Metres


def bundled_scenarios() -> list[str]:
    """The names that `load_scenario` knows."""
    return sorted(file.stem for file in BUNDLED.glob("*.yaml"))


def load_scenario(source: str | Path) -> Scenario:
    """Read a scenario file, or a bundled scenario by name. `tracks` is relative to the file."""
    path = Path(source)
    if not path.is_file():
        if str(source) not in bundled_scenarios():
            raise InputError(
                f"{source} is neither a scenario file nor one of the bundled scenarios "
                f"({', '.join(bundled_scenarios())})."
            )
        path = BUNDLED / f"{source}.yaml"
    scenario = load_settings(Scenario, path)
    if scenario.traffic.tracks is None:
        return scenario
    return scenario.changed(traffic={"tracks": path.parent / scenario.traffic.tracks})
