"""`lvs demo`, on a short scenario."""

import os
import signal
from collections import Counter
from pathlib import Path

import pytest

from lvs_ros import api
from lvs_ros.recordings.bags import BagReader, read_messages

SCENARIO = """
duration_s: DURATION
site:
  window_s: 0.5
  grace_s: 1
  false_alarm_rate: 1.0e-6
  rsus:
    - {id: a, east_m: 45, north_m: 40}
    - {id: b, east_m: -40, north_m: 45}
    - {id: c-1, east_m: 0, north_m: -50}
traffic: {vehicles: 2}
attacks:
  - {kind: random_offset, vehicles: [car2], distance_m: 150, start_s: 2}
"""
"""The liar leaps with every claim, so it is caught even if a busy machine starts the nodes late."""


def start_demo(ros, tmp_path, duration_s):
    (tmp_path / "short.yaml").write_text(SCENARIO.replace("DURATION", str(duration_s)))
    arguments = "demo", "--out", tmp_path / "out", "--scenario", tmp_path / "short.yaml"
    return ros.lvs(*arguments, env=os.environ | {"TMPDIR": str(tmp_path)})


def nodes(folder):
    """The running processes whose command line names the demo's keys."""
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [command] * (f"{folder}/lvs-demo-keys".encode() in command.read_bytes())
        except OSError:
            continue
    return found


def test_it_catches_the_liar_and_leaves_a_bag_and_nothing_else(ros, tmp_path):
    demo = start_demo(ros, tmp_path, 12)
    ros.wait_until(lambda: len(nodes(tmp_path)) == 8)
    assert ros.finish(demo) == 0, ros.log(demo)
    assert not nodes(tmp_path)
    assert not list(tmp_path.rglob("*.key"))
    (line,) = [line for line in ros.log(demo).splitlines() if line.startswith("spoofing")]
    assert "car2" in line
    assert "caught after" in line

    bag = tmp_path / "out" / "bag"
    counts = Counter(topic for topic, *_ in BagReader(bag).messages(lambda *_: True))
    assert {"/diagnostics", "/lvs/attacks", "/car1/fix_verified"} <= set(counts)
    fixes = read_messages(bag, "sensor_msgs/msg/NavSatFix")
    assert {topic for topic, _, fix in fixes if fix.status.status == -1} == {"/car2/fix_verified"}
    again = api.verify(api.read_recording(bag), api.Model.load(tmp_path / "out" / "site.model"))
    assert "rejected" in again["verdict"][again["vehicle"] == "car2"]


def test_ctrl_c_in_mid_run_closes_the_bag_and_leaves_no_process(ros, tmp_path):
    demo = start_demo(ros, tmp_path, 90)
    ros.wait_until(lambda: "RSU a: up" in ros.log(demo))
    demo.send_signal(signal.SIGINT)
    assert ros.finish(demo) == 130
    assert not nodes(tmp_path)
    assert "Traceback" not in ros.log(demo)
    assert (tmp_path / "out" / "bag" / "metadata.yaml").exists()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_it_starts_leaves_no_process(ros, tmp_path, stop):
    demo = start_demo(ros, tmp_path, 90)
    ros.wait_until(lambda: len(nodes(tmp_path)) >= 2)
    demo.send_signal(stop)
    assert ros.finish(demo) != 0
    ros.wait_until(lambda: not nodes(tmp_path))
