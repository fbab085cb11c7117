"""The `rsu` node: one signed RSS report per window, from a Wi-Fi card or a file."""

import time
from typing import Any, Literal

from pydantic import Field, model_validator

from lvs_ros.errors import InputError
from lvs_ros.messages import RSS_TOPIC, report_message
from lvs_ros.msg import RssReport
from lvs_ros.nodes.parameters import declare_settings
from lvs_ros.nodes.running import run_node
from lvs_ros.nodes.sender import Sender, SenderSettings
from lvs_ros.sensors.health import Status
from lvs_ros.sensors.replay import RecordedRsu
from lvs_ros.sensors.wifi.interfaces import NAME_PATTERN
from lvs_ros.sensors.wifi.iw import AccessPointCard, ChannelSurvey, Tuning
from lvs_ros.sensors.wifi.monitor import MonitorCard
from lvs_ros.sensors.wifi.receiver import CaptureCard, Card, Receiver
from lvs_ros.sensors.wifi.tally import vehicle_addresses
from lvs_ros.site import load_site


class RsuSettings(SenderSettings):
    rsu: str = Field(description="This RSU's id in the site file.")
    source: Literal["monitor", "access_point", "capture", "recording"] = Field(
        "monitor",
        description="monitor or access_point, on `interface`; capture or recording, from `file`.",
    )
    interface: str | None = Field(None, pattern=NAME_PATTERN, description="The Wi-Fi interface.")
    list_transmitters: bool = Field(
        False, description="Put other people's MAC addresses on /diagnostics, to find a vehicle's."
    )

    @model_validator(mode="after")
    def _source_is_complete(self) -> "RsuSettings":
        needs = {"recording": ["file"], "capture": ["file", "site"]}
        for name in needs.get(self.source, ["interface", "site"]):
            if getattr(self, name) is None:
                raise ValueError(f"source {self.source} needs the parameter {name}")
        return self


def open_source(settings: RsuSettings) -> Receiver | RecordedRsu:
    if settings.source == "recording" or settings.site is None:
        return RecordedRsu(settings.recording(), settings.rsu, settings.start_ns())
    site = load_site(settings.site)
    if settings.rsu not in site.rsu_ids:
        raise InputError(
            f"{settings.site} has no RSU {settings.rsu!r}. It has: {', '.join(site.rsu_ids)}."
        )
    addresses = vehicle_addresses(site)
    if not addresses and not settings.list_transmitters:
        raise InputError(
            f"{settings.site} gives no vehicle a MAC address, so there is nobody to report. Add "
            'vehicles: [{id: car1, macs: ["02:00:00:00:00:01"]}]'
        )
    interface, listed = settings.interface or "", settings.list_transmitters
    card: Card
    if settings.source == "capture" and settings.file:
        start_ns = settings.start_ns()
        card = CaptureCard(settings.file, start_ns, site.window_ns)
        return Receiver(site, settings.rsu, card, None, listed, start_ns)
    if settings.source == "access_point":  # its vehicles follow it to any channel
        card, tuning = AccessPointCard(interface), None
    else:
        card, tuning = MonitorCard(interface, None if listed else addresses), Tuning(interface)
    return Receiver(site, settings.rsu, card, ChannelSurvey(interface), listed, tuning=tuning)


class RsuNode(Sender):
    """Windows follow the system clock, which is what the kernel stamps frames with."""

    def __init__(self, **options: Any) -> None:
        super().__init__("rsu", **options)
        settings = declare_settings(self, RsuSettings)
        self._rsu = settings.rsu
        self._source = open_source(settings)
        self.begin(settings, "rsu", settings.rsu, RssReport, RSS_TOPIC)

    def poll(self) -> None:
        for time_ns, rows in self._source.poll(time.time_ns()):
            self.send(report_message(RssReport, self._rsu, time_ns, rows))

    def health(self) -> list[Status]:
        return self._source.health(time.time_ns())

    def destroy_node(self) -> None:
        self._source.close()
        super().destroy_node()


def main() -> None:
    run_node(RsuNode)
