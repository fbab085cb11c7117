"""Sums up frames into one reading per vehicle and window. Live RSUs and `lvs import` share it."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import median

from lvs_ros.engine.traffic import RSS, Rows, make_rows
from lvs_ros.sensors.wifi.frames import Frame, mac_bytes
from lvs_ros.sensors.wifi.sequences import SequenceTracker
from lvs_ros.site import Site


def vehicle_addresses(site: Site) -> dict[bytes, str]:
    return {mac_bytes(mac): vehicle.id for vehicle in site.vehicles for mac in vehicle.macs}


@dataclass
class _Link:
    signals: list[int] = field(default_factory=list)
    lost: float | None = None


@dataclass
class _Window:
    links: dict[str, _Link] = field(default_factory=lambda: defaultdict(_Link))
    noises: list[int] = field(default_factory=list)
    valid: int = 0
    invalid: int = 0
    overflowed: bool = False


class Tally:
    """Other people's frames give only the noise floor. Nothing of their addresses is kept."""

    def __init__(self, site: Site, rsu: str) -> None:
        self.counts: Counter[str] = Counter()
        self.faulty = False
        """The card's latest readings were all invalid, so its silence means nothing."""
        self._rsu = rsu
        self._window_ns = site.window_ns
        self._vehicles = vehicle_addresses(site)
        self._trackers: dict[bytes, SequenceTracker] = defaultdict(SequenceTracker)
        self._windows: dict[int, _Window] = defaultdict(_Window)

    def add(self, frame: Frame) -> str | None:
        """Count a frame, and give the vehicle that sent it."""
        number = frame.time_ns // self._window_ns
        window = self._windows[number]
        if frame.noise_dbm is not None:
            window.noises.append(frame.noise_dbm)
        if frame.rss_dbm is None:
            window.invalid += 1
            self.counts["invalid_signal"] += 1
        else:
            window.valid += 1
        vehicle = self._vehicles.get(frame.transmitter)
        if vehicle is None:
            self.counts["bystander"] += 1
            return None
        repeated, lost = False, None
        if frame.content:
            tracker = self._trackers[frame.transmitter]
            repeated, lost = tracker.follow(frame, number * self._window_ns)
        if repeated:
            self.counts["retry"] += 1
            return vehicle
        link = window.links[vehicle]
        if lost is not None:
            link.lost = (link.lost or 0) + lost
        if frame.rss_dbm is not None:
            link.signals.append(frame.rss_dbm)
            self.counts["samples"] += 1
        return vehicle

    def add_unreadable(self, time_ns: int) -> None:
        """The card delivered something whose header made no sense."""
        self._windows[time_ns // self._window_ns].invalid += 1

    def add_overflow(self, time_ns: int) -> None:
        """This host dropped frames, so gaps in this window and the next are not the channel's."""
        for step in (0, 1):
            self._windows[time_ns // self._window_ns + step].overflowed = True

    def pending(self) -> list[int]:
        """The windows that hold something, in order."""
        return sorted(self._windows)

    def close(
        self, number: int, noise_dbm: float | None = None, channel_busy: float | None = None
    ) -> Rows | None:
        """A window's rows, or None if the RSU must stay absent because its card is faulty.

        The first row is about the channel. A vehicle's signal is the median of its frames, which
        one wild reading barely moves. A given `noise_dbm` takes the place of the frames'.
        """
        window = self._windows.pop(number, _Window())
        heard = dict(sorted(window.links.items()))
        if heard:
            self.faulty = not any(link.signals for link in heard.values())
        elif window.valid or window.invalid:
            self.faulty = not window.valid
        if self.faulty:
            return None
        if noise_dbm is None and window.noises:
            noise_dbm = median(window.noises)
        rows = make_rows(
            RSS, [number * self._window_ns] * (len(heard) + 1), rsu=self._rsu, vehicle=["", *heard]
        )
        rows["noise_dbm"][0] = math.nan if noise_dbm is None else noise_dbm
        rows["channel_busy"][0] = math.nan if channel_busy is None else channel_busy
        for row, link in zip(rows[1:], heard.values(), strict=True):
            if not link.signals:  # too strong to read, most often; it must not look lost
                row["frames_lost"] = 0
                continue
            row["rss_dbm"], row["frames"] = median(link.signals), len(link.signals)
            if link.lost is not None and not window.overflowed:
                row["frames_lost"] = max(link.lost, 0)
        return rows
