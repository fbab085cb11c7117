"""The radio's estimate of one vehicle's position, as a `NavSatFix` on that vehicle.

The gate makes it from a signed verdict. A topic per vehicle at the center would be unsigned, and
would cost the center a publisher for each.
"""

import math

from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import NavSatFix, NavSatStatus

from lvs_ros.engine.verdicts import VERIFIED
from lvs_ros.nodes import topics
from lvs_ros.nodes.gate_verdicts import Entry

RADIO_TOPIC = "fix_radio"
ALTITUDE_VARIANCE_M2 = 1e6


class RadioFix:
    """The radio knows no altitude, and `navsat_transform` drops a fix without one. So the frame
    and altitude are those of the last verified GNSS fix, or of the first fix until there is one.
    """

    def __init__(self, node: Node) -> None:
        self.latest_fix = b""
        """The receiver's latest fix, serialised."""
        self._publisher = node.create_publisher(NavSatFix, RADIO_TOPIC, topics.reliable())
        self._frame_id, self._altitude_m = "", math.nan

    def publish(self, entry: Entry) -> None:
        if self.latest_fix and (entry.verdict == VERIFIED or math.isnan(self._altitude_m)):
            self._borrow(topics.decoded(self.latest_fix, NavSatFix))
        latitude, longitude = entry.estimated_latitude_deg, entry.estimated_longitude_deg
        east, north = entry.estimated_var_east_m2, entry.estimated_var_north_m2
        cross = entry.estimated_cov_east_north_m2
        if not math.isfinite(latitude + longitude + east + north + cross) or entry.time_ns < 0:
            return
        fix = NavSatFix(
            status=NavSatStatus(status=NavSatStatus.STATUS_FIX),
            latitude=latitude,
            longitude=longitude,
            altitude=self._altitude_m,
            position_covariance_type=NavSatFix.COVARIANCE_TYPE_APPROXIMATED,
        )
        fix.position_covariance[:] = east, cross, 0, cross, north, 0, 0, 0, ALTITUDE_VARIANCE_M2
        fix.header.stamp = Time(nanoseconds=entry.time_ns + entry.window_ns // 2).to_msg()
        fix.header.frame_id = self._frame_id
        self._publisher.publish(fix)

    def _borrow(self, fix: NavSatFix | None) -> None:
        if fix is not None:
            self._frame_id = fix.header.frame_id
            if fix.status.status >= NavSatStatus.STATUS_FIX and math.isfinite(fix.altitude):
                self._altitude_m = fix.altitude
