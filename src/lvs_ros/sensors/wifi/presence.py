"""Notices a vehicle whose adapter may have taken a new address. It never rebinds one."""

from dataclasses import dataclass

from lvs_ros.sensors.health import OK, WARN, Status
from lvs_ros.sensors.wifi.frames import Frame
from lvs_ros.site import Site

SILENT_NS = 5_000_000_000
_STEADY_NS = 2_000_000_000
_MAX_STRANGERS = 256
_LOCALLY_ADMINISTERED = 0x02


@dataclass
class _Stranger:
    first_ns: int
    last_ns: int
    rss_dbm: int | None


class Presence:
    """Strangers' addresses stay in memory for seconds, and are shown only if `name_strangers`."""

    def __init__(self, site: Site, name_strangers: bool) -> None:
        self._heard_ns = dict.fromkeys((vehicle.id for vehicle in site.vehicles if vehicle.macs), 0)
        self._name_strangers = name_strangers
        self._strangers: dict[bytes, _Stranger] = {}

    def add(self, frame: Frame, vehicle: str | None) -> None:
        if vehicle is not None:
            self._heard_ns[vehicle] = frame.time_ns
        elif stranger := self._strangers.get(frame.transmitter):
            stranger.last_ns, stranger.rss_dbm = frame.time_ns, frame.rss_dbm
        elif len(self._strangers) < _MAX_STRANGERS:
            stranger = _Stranger(frame.time_ns, frame.time_ns, frame.rss_dbm)
            self._strangers[frame.transmitter] = stranger

    def health(self, now_ns: int) -> Status:
        self._strangers = {
            address: stranger
            for address, stranger in self._strangers.items()
            if abs(now_ns - stranger.last_ns) < SILENT_NS
        }
        newest_ns = max(
            (
                stranger.first_ns
                for address, stranger in self._strangers.items()
                if address[0] & _LOCALLY_ADMINISTERED
                and stranger.last_ns - stranger.first_ns >= _STEADY_NS
            ),
            default=-1,
        )
        silent = {v: at for v, at in self._heard_ns.items() if now_ns - at >= SILENT_NS}
        replaced = [vehicle for vehicle, heard_ns in silent.items() if newest_ns >= heard_ns]
        values: dict[str, object] = {"other_transmitters": len(self._strangers)}
        if self._name_strangers:
            values |= {a.hex(":"): f"{s.rss_dbm} dBm" for a, s in self._strangers.items()}
        summary = f"Hearing {len(self._heard_ns) - len(silent)} of {len(self._heard_ns)} vehicles."
        if not replaced:
            return Status("vehicles", OK, summary, values)
        hint = (
            f"{summary} Not heard: {', '.join(replaced[:10])}, while a new locally administered "
            "address is. If the vehicle is on, its adapter may have changed its MAC address. Pin "
            "it, or find the new one with `lvs doctor --list-transmitters` and edit the site file."
        )
        # A vehicle that this RSU has never heard is most often just switched off.
        level = WARN if any(silent[vehicle] for vehicle in replaced) else OK
        return Status("vehicles", level, hint, values)
