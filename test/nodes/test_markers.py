import math

import numpy as np
import pytest
import yaml
from scipy.stats import chi2
from transforms3d.quaternions import quat2mat
from verdict_samples import SITE, window

pytest.importorskip("rclpy")
from visualization_msgs.msg import Marker, MarkerArray

from lvs_ros.nodes.markers import COLOURS, MARKERS_TOPIC, MAX_DETAILED, SiteMarkers
from lvs_ros.resources import share_folder


def drawn(ros, verdicts):
    """The markers of one picture, by namespace."""
    markers = SiteMarkers(ros.node, SITE)
    arrays = ros.collect(MarkerArray, MARKERS_TOPIC)
    ros.wait_until(lambda: markers.publish(verdicts) or arrays)
    clear, *rest = arrays[0].markers
    assert clear.action == Marker.DELETEALL
    assert {marker.header.frame_id for marker in arrays[0].markers} == {"lvs_site"}
    assert len({(marker.ns, marker.id) for marker in rest}) == len(rest)
    return {space: [m for m in rest if m.ns == space] for space in {m.ns for m in rest}}


def at(prefix, places_m):
    latitude, longitude = SITE.frame().to_geodetic(places_m)
    return {f"{prefix}_latitude": latitude, f"{prefix}_longitude": longitude}


def test_claims_stand_where_they_were_claimed_in_their_verdicts_colour(ros):
    verdicts = {"a": "verified", "b": "rejected", "c": "unknown"}
    places = at("claimed", [(10, 20), (-30, 5), (math.nan, math.nan)])
    picture = drawn(ros, window(10**18, verdicts, jammed=["north"], **places))
    for marker, word, place in zip(
        picture["claims"], ["verified", "rejected"], [(10, 20), (-30, 5)], strict=True
    ):
        assert (marker.color.r, marker.color.g, marker.color.b) == pytest.approx(COLOURS[word])
        assert [(p.x, p.y) for p in marker.points] == [pytest.approx(place, abs=1e-3)]
    [halo] = picture["jammed_rsus"]
    assert (halo.pose.position.y, halo.pose.position.z) == pytest.approx((111.0, 4), abs=0.1)
    assert len(picture["rsus"]) == 3
    assert "estimates" not in picture


def test_the_ellipse_is_the_95_percent_contour_of_the_covariance(ros):
    covariance = np.array([[9.0, -5.0], [-5.0, 16.0]])
    verdicts = window(
        10**18,
        {"a": "rejected"},
        **at("estimated", [(40, -7)]),
        estimated_var_east_m2=covariance[0, 0],
        estimated_var_north_m2=covariance[1, 1],
        estimated_cov_east_north_m2=covariance[0, 1],
    )
    [ellipse] = drawn(ros, verdicts)["ellipses"]
    turn, size, centre = ellipse.pose.orientation, ellipse.scale, ellipse.pose.position
    angles = np.linspace(0, 6, 12)
    rim = np.array([size.x * np.cos(angles), size.y * np.sin(angles)]) / 2
    rim = quat2mat([turn.w, turn.x, turn.y, turn.z])[:2, :2] @ rim
    assert (rim * np.linalg.solve(covariance, rim)).sum(0) == pytest.approx(chi2.ppf(0.95, 2))
    assert (centre.x, centre.y) == pytest.approx((40, -7), abs=1e-3)


def test_a_fleet_is_drawn_whole_and_its_liar_labelled(ros):
    fleet = {f"car{n:04}": "verified" for n in range(1000)} | {"car0777": "rejected"}
    picture = drawn(ros, window(10**18, fleet))
    assert sum(len(marker.points) for marker in picture["claims"]) == 1000
    labels = [marker.text for marker in picture["vehicle_labels"]]
    assert (labels[0], len(labels)) == ("car0777", MAX_DETAILED)


def test_verdicts_are_not_even_read_while_nobody_subscribes(ros):
    markers = SiteMarkers(ros.node, SITE)
    markers.publish(None)
    ros.collect(MarkerArray, MARKERS_TOPIC)
    with pytest.raises(AttributeError):
        ros.wait_until(lambda: markers.publish(None))


def test_the_rviz_configuration_shows_our_topic_in_our_frame():
    rviz = yaml.safe_load((share_folder() / "config" / "site.rviz").read_text())
    manager = rviz["Visualization Manager"]
    assert manager["Global Options"]["Fixed Frame"] == "lvs_site"
    assert manager["Displays"][1]["Topic"]["Value"] == f"/{MARKERS_TOPIC}"
