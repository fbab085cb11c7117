"""Draws the site for RViz and Foxglove, while someone is looking."""

import math
import time
from collections.abc import Iterator, Sequence

import numpy as np
from geometry_msgs.msg import Point
from rclpy.duration import Duration
from rclpy.node import Node
from visualization_msgs.msg import Marker, MarkerArray

from lvs_ros.engine.verdicts import REJECTED, UNKNOWN, VERIFIED, Verdicts
from lvs_ros.monitor.board import CLAIM_GAP_NS, SILENT_AFTER_S, Board, VehicleRow
from lvs_ros.site import Site

MARKERS_TOPIC = "lvs/markers"
SITE_FRAME = "lvs_site"
MAX_DETAILED = 50
"""Only this many vehicles, the most troubled, get a label and an ellipse."""
MIN_PERIOD_S = 0.2
MAX_SHARE_OF_TIME = 0.05
"""Drawing slows down rather than take more than this from the center."""
SIGMAS_FOR_95_PERCENT = math.sqrt(-2 * math.log(0.05))

Colour = tuple[float, float, float]
BLUE, WHITE = (0.34, 0.71, 0.91), (1.0, 1.0, 1.0)
COLOURS = {
    VERIFIED: (0.0, 0.75, 0.45),
    REJECTED: (1.0, 0.25, 0.1),
    UNKNOWN: (0.94, 0.89, 0.26),
    "up": WHITE,
    "absent": (0.4, 0.4, 0.4),
    "jammed": (0.9, 0.3, 0.9),
}


class SiteMarkers:
    """Publishes `lvs/markers`. The center calls `publish` with each `Verdicts`."""

    def __init__(self, node: Node, site: Site) -> None:
        self._publisher = node.create_publisher(MarkerArray, MARKERS_TOPIC, 1)
        self._site = site
        self._frame = site.frame()
        self._rsus_m = site.rsu_positions_m()
        self._size_m = max(2.0, float(np.ptp(self._rsus_m[:, :2], axis=0).max()) / 50)
        self._lifetime = Duration(seconds=site.window_s + SILENT_AFTER_S).to_msg()
        self._board = Board()
        self._next_s = 0.0

    def publish(self, verdicts: Verdicts) -> None:
        if not self._publisher.get_subscription_count():
            return
        self._board.add(verdicts, self._site.rsu_ids, self._site.window_s)
        if (start_s := time.monotonic()) < self._next_s:
            return
        self._board.tick()
        markers = [Marker(action=Marker.DELETEALL), *self._rsus(), *self._vehicles()]
        markers[0].header.frame_id = SITE_FRAME
        self._publisher.publish(MarkerArray(markers=markers))
        spent_s = time.monotonic() - start_s
        self._next_s = start_s + max(MIN_PERIOD_S, spent_s / MAX_SHARE_OF_TIME)

    def _rsus(self) -> Iterator[Marker]:
        for number, (rsu, state) in enumerate(self._board.rsus.items()):
            place = self._rsus_m[number]
            yield self._marker("rsus", number, Marker.CUBE, COLOURS[state], 1.2, place)
            yield self._label(
                "rsu_labels", number, rsu if state == "up" else f"{rsu}:{state}", place
            )
            if state == "jammed":
                halo = self._marker("jammed_rsus", number, Marker.SPHERE, COLOURS[state], 6, place)
                halo.color.a = 0.3
                yield halo

    def _vehicles(self) -> Iterator[Marker]:
        board = self._board
        oldest_ns = (board.time_ns or 0) - CLAIM_GAP_NS
        ids = [vehicle for vehicle, row in board.vehicles.items() if row.time_ns > oldest_ns]
        ids.sort(key=board.urgency)
        rows = [board.vehicles[vehicle] for vehicle in ids]
        claims_m = self._frame.to_local(
            [row.claimed_latitude for row in rows], [row.claimed_longitude for row in rows]
        )
        estimates_m = self._frame.to_local(
            [row.estimated_latitude for row in rows], [row.estimated_longitude for row in rows]
        )
        claimed, estimated = (np.isfinite(m.sum(axis=1)) for m in (claims_m, estimates_m))
        verdict = np.array([row.verdict for row in rows], object)

        for number, word in enumerate((VERIFIED, REJECTED, UNKNOWN)):
            places = claims_m[claimed & (verdict == word)]
            yield from self._many("claims", number, Marker.SPHERE_LIST, COLOURS[word], 1, places)
        yield from self._many("estimates", 0, Marker.CUBE_LIST, BLUE, 0.5, estimates_m[estimated])
        lies = np.hstack([claims_m, estimates_m])[claimed & estimated & (verdict == REJECTED)]
        yield from self._many("lies", 0, Marker.LINE_LIST, COLOURS[REJECTED], 0.15, lies)
        for number, row in enumerate(rows[:MAX_DETAILED]):
            if claimed[number] or estimated[number]:
                place = (claims_m if claimed[number] else estimates_m)[number]
                yield self._label("vehicle_labels", number, ids[number], place)
            if estimated[number]:
                yield from self._ellipse(number, row, estimates_m[number])

    def _ellipse(self, number: int, row: VehicleRow, place_m: np.ndarray) -> Iterator[Marker]:
        """The estimate's 95% region, as a flat cylinder."""
        east, north = row.estimated_var_east_m2, row.estimated_var_north_m2
        cross = row.estimated_cov_east_north_m2
        middle, spread = (east + north) / 2, math.hypot((east - north) / 2, cross)
        if spread < middle < math.inf:
            marker = self._marker("ellipses", number, Marker.CYLINDER, BLUE, 0.02, place_m)
            marker.color.a = 0.25
            marker.scale.x = 2 * SIGMAS_FOR_95_PERCENT * math.sqrt(middle + spread)
            marker.scale.y = 2 * SIGMAS_FOR_95_PERCENT * math.sqrt(middle - spread)
            yaw = math.atan2(2 * cross, east - north) / 2
            marker.pose.orientation.z = math.sin(yaw / 2)
            marker.pose.orientation.w = math.cos(yaw / 2)
            yield marker

    def _label(self, space: str, number: int, text: str, place_m: np.ndarray) -> Marker:
        marker = self._marker(space, number, Marker.TEXT_VIEW_FACING, WHITE, 1.2, place_m)
        marker.pose.position.y += 1.5 * self._size_m
        marker.text = text
        return marker

    def _many(
        self, space: str, number: int, kind: int, colour: Colour, size: float, places_m: np.ndarray
    ) -> Iterator[Marker]:
        if len(places_m):  # RViz reports an empty list as an error.
            marker = self._marker(space, number, kind, colour, size, (0, 0))
            marker.points = [Point(x=x, y=y) for x, y in places_m.reshape(-1, 2).tolist()]
            yield marker

    def _marker(
        self,
        space: str,
        number: int,
        kind: int,
        colour: Colour,
        size: float,
        place_m: Sequence[float] | np.ndarray,
    ) -> Marker:
        marker = Marker(ns=space, id=number, type=kind, lifetime=self._lifetime)
        marker.header.frame_id = SITE_FRAME
        marker.pose.position = Point(**dict(zip("xyz", map(float, place_m), strict=False)))
        marker.scale.x = marker.scale.y = marker.scale.z = size * self._size_m
        marker.color.r, marker.color.g, marker.color.b = colour
        marker.color.a = 1.0
        return marker
