"""Moves a fix from the GNSS antenna to the Wi-Fi antenna, which is what the RSUs measure."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pyproj import Geod
from transforms3d.euler import euler2mat

from lvs_ros.sensors.gnss.fix import STILL_MPS, Fix

_WGS84 = Geod(ellps="WGS84")
_MIN_TRAVEL_M = 3.0
"""Without a stated course, the heading is the direction of the last stretch of this length."""


def moved(fix: Fix, east_m: float, north_m: float) -> Fix:
    azimuth_deg = math.degrees(math.atan2(east_m, north_m))
    longitude, latitude, _ = _WGS84.fwd(
        fix.longitude, fix.latitude, azimuth_deg, math.hypot(east_m, north_m)
    )
    return replace(fix, latitude=latitude, longitude=longitude)


class LeverArm:
    """The vehicle is taken to be level and to face the way that it last moved."""

    def __init__(self, offset_m: Sequence[float]) -> None:
        """`offset_m` is forward, left and up (REP 103), from the GNSS to the Wi-Fi antenna."""
        self._offset_m = tuple(offset_m)
        self._heading_deg = math.nan
        self._anchor: Fix | None = None

    def apply(self, fix: Fix) -> Fix:
        """Until the vehicle has moved, the offset has no direction and only widens the accuracy."""
        if not fix.has_position or not any(self._offset_m):
            return fix
        self._follow(fix)
        if math.isnan(self._heading_deg):
            return replace(fix, accuracy_m=math.hypot(fix.accuracy_m, *self._offset_m[:2]))
        yaw = math.radians(90 - self._heading_deg)
        east_m, north_m, _ = euler2mat(0, 0, yaw) @ self._offset_m
        return moved(fix, east_m, north_m)

    def _follow(self, fix: Fix) -> None:
        if self._anchor is None or fix.speed_mps < STILL_MPS:
            self._anchor = fix
        if fix.speed_mps >= STILL_MPS and math.isfinite(fix.heading_deg):
            self._heading_deg, self._anchor = fix.heading_deg, fix
            return
        azimuth_deg, _, travel_m = _WGS84.inv(
            self._anchor.longitude, self._anchor.latitude, fix.longitude, fix.latitude
        )
        if travel_m >= _MIN_TRAVEL_M:
            self._heading_deg, self._anchor = azimuth_deg, fix
