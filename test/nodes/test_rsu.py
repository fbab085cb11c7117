import re
import subprocess
import sys
import time
from itertools import count, pairwise

import numpy as np
import pytest
import yaml
from lab_support import (
    CAR1,
    SECOND,
    START,
    STRANGER,
    Card,
    dot11,
    lab_site,
    pcap,
    radiotap,
    site_file,
)
from ros_support import values

from lvs_ros.engine.traffic import CLAIM, RSS, make_rows
from lvs_ros.errors import InputError
from lvs_ros.recordings.files import write_recording
from lvs_ros.recordings.recording import Recording
from lvs_ros.resources import share_folder
from lvs_ros.security import Checker, issue, load_keys
from lvs_ros.site import load_site

pytest.importorskip("rclpy")
from lvs_ros.msg import RssReport
from lvs_ros.nodes.diagnostics import ERROR, OK
from lvs_ros.nodes.rsu import RsuNode, RsuSettings
from lvs_ros.nodes.vehicle import VehicleSettings

WINDOW = SECOND // 5


@pytest.fixture(autouse=True)
def no_stall_is_a_clock_step(monkeypatch):
    """A node skips the windows of a long pause, such as a busy machine may impose."""
    monkeypatch.setattr("lvs_ros.sensors.wifi.receiver.MAX_POLL_GAP_NS", 3600 * SECOND)


def level(diagnostics, part):
    return getattr(diagnostics.get(f"/rsu: {part}"), "level", None)


def test_two_thousand_frames_a_second_give_one_report_per_window(own_network, ros, tmp_path):
    card = Card()
    reports, diagnostics = ros.collect(RssReport, "/lvs/rss"), ros.diagnostics()
    node = ros.add(RsuNode, rsu="north", site=site_file(tmp_path, window_s=0.2), interface="mon0")
    ros.wait_until(lambda: reports)
    assert list(reports[0].vehicle) == [""]  # alive, and heard nothing
    began = time.monotonic()
    for number in range(2000):
        card.hear(radiotap(dot11(CAR1, number), -61))
        card.hear(radiotap(dot11(STRANGER, number), -30))
        if number % 40 == 0:
            node.poll()  # on a busy machine this loop catches up in bursts
            ros.wait_until(lambda n=number: time.monotonic() - began >= n / 2000)
    end_ns = time.time_ns()
    ros.wait_until(lambda: reports[-1].time_ns > end_ns and level(diagnostics, "vehicles"))

    assert {b.time_ns - a.time_ns for a, b in pairwise(reports)} == {WINDOW}
    heard = [report for report in reports if len(report.vehicle) > 1]
    assert {(*report.vehicle, report.rss_dbm[1]) for report in heard} == {("", "car1", -61)}
    assert sum(report.frames[1] for report in heard) == 2000
    assert STRANGER.hex(":") not in str(diagnostics) + str(reports)
    card.unplug()


def test_an_unplugged_adapter_is_absent_and_comes_back(own_network, ros, tmp_path):
    reports, diagnostics = ros.collect(RssReport, "/lvs/rss"), ros.diagnostics()
    ros.add(RsuNode, rsu="north", site=site_file(tmp_path, window_s=0.2), interface="mon0")
    numbers = count()
    for _ in range(2):
        gone_ns = time.time_ns()
        ros.wait_until(lambda: "no interface mon0" in str(diagnostics))
        assert level(diagnostics, "source") == ERROR
        ros.spin_for(0.5)
        assert all(report.time_ns + WINDOW <= gone_ns for report in reports)
        reports.clear()
        card = Card()

        def heard(card=card):
            card.hear(radiotap(dot11(CAR1, next(numbers))))
            return any("car1" in report.vehicle for report in reports)

        ros.wait_until(lambda: heard() and level(diagnostics, "source") == OK)
        card.unplug()


def test_a_capture_plays_at_recorded_speed(ros, tmp_path):
    packets = [(START + n * WINDOW // 2, radiotap(dot11(CAR1, n), -50 - n // 2)) for n in range(8)]
    (tmp_path / "north.pcap").write_bytes(pcap(packets))
    reports, diagnostics = ros.collect(RssReport, "/lvs/rss"), ros.diagnostics()
    site = site_file(tmp_path, window_s=0.2)
    ros.add(RsuNode, rsu="north", site=site, source="capture", file=tmp_path / "north.pcap")
    ros.wait_until(lambda: "has ended" in str(diagnostics) and len(reports) >= 4)
    heard = [((r.time_ns - reports[0].time_ns) // WINDOW, *r.rss_dbm[1:]) for r in reports[:4]]
    assert heard == [(0, -50), (1, -51), (2, -52), (3, -53)]


def test_a_killed_node_rejoins_its_recording_and_is_still_trusted(ros, tmp_path):
    windows = np.arange(3000)
    rss = make_rows(
        RSS, START + windows * WINDOW, rsu="north", vehicle="car1", rss_dbm=-1 - windows / 32
    )
    claims = make_rows(CLAIM, [START], vehicle="car1", latitude=40, longitude=-84)
    write_recording(Recording(lab_site(window_s=0.2), claims, rss), tmp_path / "laps")
    issue(tmp_path / "keys", [("rsu", "north")])
    checker = Checker(load_keys(tmp_path / "keys"), time.time_ns())
    reports, diagnostics = ros.collect(RssReport, "/lvs/rss"), ros.diagnostics()
    start_s = int(time.time()) + 1
    parameters = {"source": "recording", "file": tmp_path / "laps", "start_time_s": start_s}
    for boots in (1, 2):
        node = ros.start("rsu", rsu="north", keys=tmp_path / "keys", **parameters)
        ros.wait_until(lambda n=boots: len({r.boot_id for r in reports}) == n and diagnostics)
        node.kill()
    assert all(checker.accepts(report, report.time_ns + WINDOW) for report in reports)
    for report in reports:
        assert report.rss_dbm[0] == -1 - (report.time_ns - start_s * SECOND) // WINDOW / 32
    assert values(diagnostics["/rsu: output"])["rsu"] == "north"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"rsu": "south", "interface": "mon0"}, "no RSU 'south'. It has: north, east, west"),
        ({"rsu": "north"}, "needs the parameter interface"),
        ({"rsu": "north", "interface": "--help"}, "parameter interface"),
        ({"rsu": "north", "source": "capture"}, "needs the parameter file"),
    ],
)
def test_a_wrong_parameter_is_named(ros, tmp_path, parameters, message):
    with pytest.raises(InputError, match=re.escape(message)):
        ros.add(RsuNode, site=site_file(tmp_path), **parameters)


@pytest.mark.parametrize("node", ["rsu", "vehicle"])
def test_field_nodes_import_nothing_heavy(node):
    code = f"import sys, lvs_ros.nodes.{node}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert {"torch", "numba", "pandas", "scipy"}.isdisjoint(loaded.stdout.split())


def test_the_example_files_fit_together():
    config = share_folder() / "config"
    site = load_site(config / "site.yaml")
    for node, kind in (("rsu", RsuSettings), ("vehicle", VehicleSettings)):
        text = (config / f"{node}.yaml").read_text()
        settings = kind.model_validate(yaml.safe_load(text)[f"/**/{node}"]["ros__parameters"])
        assert getattr(settings, node) in [member.id for member in getattr(site, f"{node}s")]
    assert settings.beacon_interface is settings.beacon_address is None
