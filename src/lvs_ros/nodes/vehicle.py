"""The `vehicle` node: one signed claim per fix, and a beacon for the RSUs to measure."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, IPvAnyAddress, model_validator
from sensor_msgs.msg import NavSatFix

from lvs_ros.messages import CLAIMS_TOPIC, claim_message
from lvs_ros.msg import PositionClaim
from lvs_ros.nodes import topics
from lvs_ros.nodes.navsat import FIX_TOPIC, NavSatInput, navsatfix
from lvs_ros.nodes.parameters import declare_settings
from lvs_ros.nodes.running import run_node, steady_timer
from lvs_ros.nodes.sender import Sender, SenderSettings
from lvs_ros.sensors.gnss.claims import Claimant, fix_of
from lvs_ros.sensors.gnss.fix import Fix
from lvs_ros.sensors.gnss.gpsd import ADDRESS_PATTERN, DEFAULT_ADDRESS, Gpsd
from lvs_ros.sensors.health import SourceDown, Status
from lvs_ros.sensors.replay import RecordedVehicle
from lvs_ros.sensors.wifi.beacon import DISCARD_PORT, Beacon, address_health, own_addresses
from lvs_ros.sensors.wifi.interfaces import NAME_PATTERN
from lvs_ros.site import load_site

Metres = Annotated[float, Field(ge=-100, le=100)]


class VehicleSettings(SenderSettings):
    vehicle: str = Field(min_length=1, max_length=64, description="The id in this node's claims.")
    source: Literal["navsatfix", "gpsd", "recording"] = Field(
        "navsatfix",
        description="navsatfix reads the topic `fix`; gpsd; or recording, which publishes `fix`.",
    )
    velocity: Literal["none", "twist", "twist_with_covariance"] = Field(
        "none", description="The stamped type on `fix_velocity`, whose x is east and y north."
    )
    gpsd: str = Field(DEFAULT_ADDRESS, pattern=ADDRESS_PATTERN, description="gpsd's host:port.")
    gpsd_device: str | None = Field(None, description="The receiver, where gpsd has several.")
    antenna_offset_m: tuple[Metres, Metres, Metres] = Field(
        (0.0, 0.0, 0.0), description="Forward, left and up from the GNSS to the Wi-Fi antenna."
    )
    beacon_interface: str | None = Field(
        None, pattern=NAME_PATTERN, description="Send the beacon on this interface."
    )
    beacon_address: IPvAnyAddress | None = Field(None, description="Send it to this IP address.")
    beacon_port: int = Field(DISCARD_PORT, ge=1, le=65535, description="The beacon's UDP port.")
    beacon_rate_hz: float = Field(20.0, ge=0.1, le=200, description="Beacon frames per second.")
    lie_m: tuple[float, float] = Field(
        (0.0, 0.0), description="For testing a site: claim to be this far east and north."
    )

    @model_validator(mode="after")
    def _source_is_complete(self) -> "VehicleSettings":
        if self.source == "recording" and self.file is None:
            raise ValueError("source recording needs the parameter file")
        return self


class VehicleNode(Sender):
    def __init__(self, **options: Any) -> None:
        super().__init__("vehicle", **options)
        self._settings = settings = declare_settings(self, VehicleSettings)
        self._site = load_site(settings.site) if settings.site else None
        self._claimant = Claimant(settings.vehicle, settings.antenna_offset_m, settings.lie_m)
        self._down: SourceDown | None = None
        self._source: NavSatInput | Gpsd | RecordedVehicle
        if settings.source == "recording":
            recording = settings.recording()
            self._source = RecordedVehicle(recording, settings.vehicle, settings.start_ns())
            self._fixes = self.create_publisher(NavSatFix, FIX_TOPIC, topics.reliable(50))
        elif settings.source == "gpsd":
            self._source = Gpsd(settings.gpsd, settings.gpsd_device)
        else:
            self._source = NavSatInput(self, settings.velocity, self._claimant.counts)
        self._beacon = None
        if settings.beacon_interface or settings.beacon_address:
            address = str(settings.beacon_address or "")
            macs = own_addresses(self._site, settings.vehicle) if self._site else []
            self._beacon = Beacon(
                settings.beacon_interface, address, settings.beacon_port, *macs[:1]
            )
            steady_timer(self, 1 / settings.beacon_rate_hz, self._beacon.send)
        self.begin(settings, "vehicle", settings.vehicle, PositionClaim, CLAIMS_TOPIC)

    def poll(self) -> None:
        for fix, time_ns in self._read():
            (claim,) = self._claimant.claim(fix, time_ns)
            self.send(claim_message(PositionClaim, claim, fix.time_ns))

    def _read(self) -> list[tuple[Fix, int]]:
        """New fixes, each with the host's time for it."""
        if isinstance(self._source, RecordedVehicle):
            claims = self._source.poll(time.time_ns())
            for claim in claims:
                self._fixes.publish(navsatfix(claim))
            return [(fix, fix.time_ns) for fix in map(fix_of, claims)]
        if isinstance(self._source, NavSatInput):
            fixes = self._source.read()
            if fixes and self.get_parameter("use_sim_time").value:
                return [(fix, self.get_clock().now().nanoseconds) for fix, _ in fixes]
            return fixes
        try:
            self._down = None
            # After a stall, only the newest of the waiting fixes is true of this moment.
            return [(fix, time.time_ns()) for fix in self._source.read()[-1:]]
        except SourceDown as down:
            self._down = down
            return []

    def health(self) -> Iterator[Status]:
        hint = "Check the receiver with `gpspipe -w`."
        if isinstance(self._source, NavSatInput):
            hint = f"Start the GNSS driver, and remap {self._source.topic} to its NavSatFix topic."
        source, *others = self._claimant.health(hint)
        if isinstance(self._source, RecordedVehicle):
            (source,) = self._source.health(time.time_ns())
        elif self._down:
            source = replace(source, level=self._down.level, message=str(self._down))
        yield from (source, *others)
        if self._beacon:
            yield self._beacon.health()
        if self._site and self._settings.beacon_interface:
            yield address_health(
                self._site, self._settings.vehicle, self._settings.beacon_interface
            )

    def destroy_node(self) -> None:
        for part in (self._source, self._beacon):
            if isinstance(part, Gpsd | Beacon):
                part.close()
        super().destroy_node()


def main() -> None:
    run_node(VehicleNode)
