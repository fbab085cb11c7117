"""`lvs record`, beside a live center."""

import os
import resource
import signal

import numpy as np
import pytest
from center_support import Field, Outputs, lying

from lvs_ros import api
from lvs_ros.msg import PositionClaim
from lvs_ros.nodes.processing_center import ProcessingCenter
from lvs_ros.nodes.recorder import Recorder
from lvs_ros.recordings.bags import BagWriter, read_messages

TRAFFIC = lying(600)


def test_with_its_keys_a_bag_verifies_and_replays_as_the_live_center_judged(ros, lab, tmp_path):
    """In one process, center and recorder get the very same messages."""
    with BagWriter(path := tmp_path / "bag") as bag:
        recorder = ros.adopt(Recorder(bag, **ros.options()))
        center = ros.add(ProcessingCenter, model=lab.model, keys=lab.keys)
        # It begins with windows that are past and yet on time, as when a center has just started.
        out, field = Outputs(ros), Field(ros.node, TRAFFIC, lab.keys, subscribers=2, behind=3)
        ros.wait_until(out.caught_the_liar)
        field.publish(PositionClaim(vehicle="intruder", time_ns=field.sent[-1].time_ns))
        field.stop()
        recorder.write(everything=True)
        ros.remove(recorder)
    assert "intruder" in api.read_recording(path).claims["vehicle"]
    offline = api.verify(api.read_recording(path, keys=lab.keys), api.Model.load(lab.model))
    assert "intruder" not in offline["vehicle"]

    def assert_same(out):
        ends_ns = offline.window_time_ns[-1]
        ros.wait_until(lambda: out.attacks and out.attacks[-1].time_ns >= ends_ns)
        ros.wait_until(lambda: len(out.verifications) == len(out.attacks))
        assert out.columns()["verdict"].tolist() == offline["verdict"].tolist()
        np.testing.assert_allclose(out.columns()["score"], offline["score"], rtol=1e-6, atol=1e-6)

    assert_same(out)
    ros.remove(center)
    ros.add(ProcessingCenter, namespace="/again", model=lab.model, keys=lab.keys, use_sim_time=True)
    again = Outputs(ros, "/again")
    player = ros.lvs("play", path, "--rate", 0, "--wait", 600, "--namespace", "again")
    assert ros.finish(player) == 0, ros.log(player)
    assert_same(again)
    assert not any(np.any(message.tag) for message in again.verifications)


def record(ros, bag, *options, also=()):
    """Starts `lvs record`, and gives it with its count of claims, once it has flushed some."""
    recorder = ros.lvs("record", "--out", bag, *options)
    ros.wait_until(lambda: "Recording" in ros.log(recorder))

    def flushed():
        ros.spin_for(0.3)
        recorder.send_signal(signal.SIGSTOP)  # or the files would change while they are read
        assert os.waitid(os.P_PID, recorder.pid, os.WSTOPPED | os.WEXITED).si_code == os.CLD_STOPPED
        kinds = "lvs_ros/msg/PositionClaim", "lvs_ros/msg/RssReport", *also
        claims, *others = (len(list(read_messages(bag, kind))) for kind in kinds)
        recorder.send_signal(signal.SIGCONT)
        return claims >= 8 and all(others) and claims

    return recorder, ros.wait_until(flushed, "the first messages")


def test_ctrl_c_closes_a_bag_that_carries_its_site_and_is_never_replaced(ros, lab, tmp_path):
    ros.add(ProcessingCenter, site=lab.site, keys=lab.keys)
    Field(ros.node, TRAFFIC, lab.keys)
    also = "lvs_ros/msg/SiteDescription", "diagnostic_msgs/msg/DiagnosticArray"
    recorder, flushed = record(ros, bag := tmp_path / "bag", also=also)
    recorder.send_signal(signal.SIGINT)
    assert ros.finish(recorder) == 0
    assert "/diagnostics" in ros.log(recorder)
    recording = api.read_recording(bag, keys=lab.keys)
    assert len(recording.claims) >= flushed
    assert recording.site.to_yaml() == lab.site.read_text()

    before = {file: file.read_bytes() for file in bag.iterdir()}
    assert ros.finish(second := ros.lvs("record", "--out", bag)) == 1
    assert "exists" in ros.log(second)
    assert before == {file: file.read_bytes() for file in bag.iterdir()}


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_killed_recorder_leaves_what_it_had_flushed(ros, lab, tmp_path, storage):
    Field(ros.node, TRAFFIC)
    recorder, flushed = record(ros, tmp_path / "bag", "--site", lab.site, "--format", storage)
    recorder.kill()
    ros.finish(recorder)
    recording = api.read_recording(tmp_path / "bag")
    assert len(recording.claims) >= flushed
    assert len(recording.rss)
    assert "metadata.yaml" in " ".join(recording.notes)


def test_a_full_disk_ends_the_recording_and_keeps_its_start(ros, lab, tmp_path):
    """A limit on file size fails a write just as a full disk does, and needs no privilege."""
    Field(ros.node, TRAFFIC)
    recorder, flushed = record(ros, bag := tmp_path / "bag", "--site", lab.site)
    limit = next(bag.glob("*.mcap")).stat().st_size + 1000
    resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (limit, limit))
    assert ros.finish(recorder) == 1
    assert "Traceback" not in ros.log(recorder)
    assert str(bag) in ros.log(recorder).splitlines()[-1]
    recording = api.read_recording(bag)
    assert len(recording.claims) >= flushed
    assert "cut short" in " ".join(recording.notes)
