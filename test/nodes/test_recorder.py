"""`lvs record`, beside a live center."""

import signal
import sys

import numpy as np
import pytest
from center_support import Field, Outputs, lying

from lvs_ros import api
from lvs_ros.msg import PositionClaim
from lvs_ros.nodes.processing_center import ProcessingCenter
from lvs_ros.recordings.bags import read_messages

TRAFFIC = lying(300)


def claims_in(bag):
    if not any(bag.glob("*.mcap")) and not any(bag.glob("*.db3")):
        return []
    return [message for _, _, message in read_messages(bag, "lvs_ros/msg/PositionClaim")]


def test_a_recorded_run_verifies_and_replays_with_its_keys(ros, lab, tmp_path):
    bag = tmp_path / "bag"
    recorder = ros.lvs("record", "--out", bag)
    ros.wait_until(lambda: "Recording" in ros.log(recorder))
    center = ros.add(ProcessingCenter, model=lab.model, keys=lab.keys)
    out, field = Outputs(ros), Field(ros.node, TRAFFIC, lab.keys, subscribers=2)
    ros.wait_until(out.caught_the_liar)
    field.publish(PositionClaim(vehicle="intruder", time_ns=field.sent[-1].time_ns))
    seen = len(out.verifications)
    ros.wait_until(lambda: len(out.verifications) > seen + 3)
    field.stop()
    recorder.send_signal(signal.SIGINT)
    assert ros.finish(recorder) == 0
    assert "/diagnostics" in ros.log(recorder)

    assert "intruder" in api.read_recording(bag).claims["vehicle"]
    offline = api.verify(api.read_recording(bag, keys=lab.keys), api.Model.load(lab.model))
    assert "intruder" not in offline["vehicle"]
    assert {"verified", "rejected"} <= set(offline["verdict"])

    ros.remove(center)
    ros.add(ProcessingCenter, namespace="/again", model=lab.model, keys=lab.keys, use_sim_time=True)
    again = Outputs(ros, "/again")
    assert ros.finish(ros.lvs("play", bag, "--rate", 0, "--namespace", "again")) == 0
    ros.wait_until(lambda: len(again.attacks) == len(again.verifications) == len(offline.rsu_alive))
    assert again.columns()["verdict"].tolist() == offline["verdict"].tolist()
    assert not any(np.any(message.tag) for message in again.verifications)

    before = {file: file.read_bytes() for file in bag.iterdir()}
    assert ros.finish(second := ros.lvs("record", "--out", bag)) == 1
    assert "exists" in ros.log(second)
    assert before == {file: file.read_bytes() for file in bag.iterdir()}


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_killed_recorder_leaves_what_it_had_flushed(ros, lab, tmp_path, storage):
    bag = tmp_path / "bag"
    recorder = ros.lvs("record", "--out", bag, "--site", lab.site, "--format", storage)
    Field(ros.node, TRAFFIC)
    ros.wait_until(lambda: "Recording" in ros.log(recorder))
    while (flushed := len(claims_in(bag))) < 8:
        assert recorder.poll() is None
        ros.spin_for(0.3)
    recorder.kill()
    ros.finish(recorder)
    recording = api.read_recording(bag)
    assert len(recording.claims) >= flushed
    assert len(recording.rss)
    assert "metadata.yaml" in " ".join(recording.notes)


def test_a_full_disk_ends_the_recording_and_keeps_its_start(ros, lab, tmp_path):
    """A limit on file size fails a write just as a full disk does, and needs no privilege."""
    bag = tmp_path / "bag"
    command = [sys.executable, "-m", "lvs_ros.cli", "record", "--out", bag, "--site", lab.site]
    recorder = ros.run("prlimit", "--fsize=30000", *command)
    Field(ros.node, TRAFFIC)
    assert ros.finish(recorder) == 1
    assert "Traceback" not in ros.log(recorder)
    assert str(bag) in ros.log(recorder).splitlines()[-1]
    recording = api.read_recording(bag)
    assert len(recording.claims) > 4
    assert "cut short" in " ".join(recording.notes)
