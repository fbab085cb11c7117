import time

import pytest
from lab_support import CAR1, SECOND, STRANGER, Card, dot11, radiotap, site_file

from lvs_ros.site import load_site

pytest.importorskip("rclpy")
from sensor_msgs.msg import NavSatFix

from lvs_ros.msg import PositionClaim, RssReport
from lvs_ros.nodes import topics


def run(ros, meanwhile, *arguments):
    """The exit code and output of a command, while `meanwhile` is called again and again."""
    process = ros.lvs(*arguments)

    def ended():
        meanwhile()
        return process.poll() is not None

    ros.wait_until(ended)
    return process.returncode, ros.log(process)


def run_until(ros, meanwhile, lines, *arguments):
    """As `run`, once the output has all of `lines`.

    A command listens for a set time, in which a busy machine may deliver nothing. So each try
    listens for longer.
    """
    for duration_s in (1, 2, 4, 8, 16, 32):
        code, output = run(ros, meanwhile, *arguments, f"--duration-s={duration_s}")
        if not (missing := [line for line in lines if line not in output]):
            return code, output
    pytest.fail(f"{missing} never showed in:\n{output}")


@pytest.mark.parametrize("listed", [False, True])
def test_a_card_is_checked_and_bystanders_are_named_only_on_request(
    own_network, ros, tmp_path, listed
):
    card = Card()

    def traffic():
        for sender, signal in ((STRANGER, -30), (CAR1, -61)):
            card.hear(radiotap(dot11(sender), signal))

    options = ["--interface=mon0", f"--site={site_file(tmp_path)}", "--no-ros"]
    options += ["--channel=6", "--list-transmitters"] if listed else ["--channel=11"]
    lines = ["ok   mode", "ok   permissions", "frames at -61 dBm", "WARN hears car2"]
    lines += ["frames at -30 dBm"] * listed
    code, output = run_until(ros, traffic, lines, "doctor", *options)
    card.unplug()
    assert code == (0 if listed else 1)
    assert ("not 11. Run: sudo iw dev mon0 set channel 11" in output) != listed
    assert (STRANGER.hex(":") in output) == listed


def test_a_wrong_mode_and_an_absent_gpsd_each_get_their_cure(own_network, ros):
    code, output = run(
        ros, lambda: None, "doctor", "--interface=lo", "--gpsd=127.0.0.1:2947", "--no-ros"
    )
    assert code == 1
    assert "sudo iw dev lo set type monitor" in output
    assert "sudo systemctl start gpsd" in output


def test_the_graph_shows_wrong_clocks_missing_rsus_and_mismatched_qos(ros, tmp_path):
    fixes = ros.node.create_publisher(NavSatFix, "/fix", topics.best_effort())
    ros.collect(NavSatFix, "/fix", topics.reliable())
    reports = ros.node.create_publisher(RssReport, "/lvs/rss", 10)
    claims = ros.node.create_publisher(PositionClaim, "/lvs/claims", 10)

    def traffic():
        fixes.publish(NavSatFix())
        reports.publish(RssReport(rsu="north", time_ns=time.time_ns() - SECOND // 5))
        reports.publish(RssReport(rsu="east", time_ns=time.time_ns() - 30 * SECOND))
        claims.publish(PositionClaim(vehicle="car\x1b[2J", time_ns=time.time_ns() + 8470 * SECOND))

    site = site_file(tmp_path, window_s=0.2, grace_s=5)
    lines = (
        "FAIL fix: The receiver answers, but has no fix",
        "FAIL qos: probe cannot hear probe on /fix",
        "No report from west.",
        "No processing center",
        "ok   clock of north",
        "FAIL clock of east: ",
        "FAIL clock of car\\x1b[2J: +8,4",
    )
    code, output = run_until(ros, traffic, lines, "doctor", f"--site={site}", "--topic=/fix")
    assert code == 1
    east_s = float(output.partition("FAIL clock of east: ")[2].split()[0])
    assert -40 < east_s <= -29.8  # any delay adds to it


def test_a_live_survey_through_gpsd(ros, mouse, tmp_path):
    options = ["--rsu=north", f"--site={tmp_path}/site.yaml", f"--gpsd={mouse.address}"]
    code, _ = run_until(ros, lambda: mouse.fix(40.5, -84.25), ["Wrote"], "survey", *options)
    assert code == 0
    rsu = load_site(tmp_path / "site.yaml").rsus[0]
    assert (rsu.latitude, rsu.longitude) == (40.5, -84.25)
