"""One position from a receiver, and how a NavSatFix message becomes one."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

UNKNOWN_COVARIANCE = 0
STILL_MPS = 0.5
"""Below this speed a receiver's course is noise."""


@dataclass(frozen=True, slots=True)
class Fix:
    """What is not known is NaN. Without a position, the receiver says that it has no fix."""

    time_ns: int
    """By the receiver's or its driver's clock; 0 if it gave no usable time."""
    latitude: float = math.nan
    longitude: float = math.nan
    speed_mps: float = math.nan
    heading_deg: float = math.nan
    """Clockwise from north."""
    accuracy_m: float = math.nan
    """One standard deviation along the worse horizontal axis."""

    @property
    def has_position(self) -> bool:
        return is_position(self.latitude, self.longitude)


@dataclass(frozen=True)
class Track:
    """What a file holds."""

    fixes: list[Fix]
    """One for each moment with a valid position, in the file's order."""
    dated: bool
    """If not, times count from 1970-01-01, as if it began on that day."""
    drops: Counter[str]
    notes: list[str]


def is_position(latitude: float, longitude: float) -> bool:
    """False for NaN, for what is off the globe, and for the 0, 0 of fields never filled in."""
    return abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude != 0 or longitude != 0)


def stamp_ns(stamp: Any) -> int | None:
    """A ROS time in nanoseconds, or None if it is malformed, as when a negative part wrapped."""
    if stamp.sec < 0 or not 0 <= stamp.nanosec < 1_000_000_000:
        return None
    return int(stamp.sec) * 1_000_000_000 + int(stamp.nanosec)


def from_navsatfix(message: Any) -> Fix:
    """The fix in a `sensor_msgs/NavSatFix`, from rclpy or from a bag. Altitude plays no part.

    A status below 0 is "no fix" (-1) or "never set" (-2, the default since Jazzy). Humble's
    default is 0, which means a fix, so there only the coordinates 0, 0 show an empty message.
    """
    time_ns = stamp_ns(message.header.stamp) or 0
    latitude, longitude = float(message.latitude), float(message.longitude)
    if message.status.status < 0 or not is_position(latitude, longitude):
        return Fix(time_ns)
    east, north = float(message.position_covariance[0]), float(message.position_covariance[4])
    stated = message.position_covariance_type != UNKNOWN_COVARIANCE and east > 0 and north > 0
    accuracy_m = math.sqrt(max(east, north)) if stated else math.nan
    return Fix(time_ns, latitude, longitude, accuracy_m=accuracy_m)


def speed_and_heading(east_mps: float, north_mps: float) -> tuple[float, float]:
    return math.hypot(east_mps, north_mps), math.degrees(math.atan2(east_mps, north_mps)) % 360
