"""`lvs play` into a center under `use_sim_time`, beside `lvs verify`."""

from dataclasses import replace

import numpy as np
import pytest
from center_support import Outputs, jumping, scenario
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import serialize_message
from rclpy.time import Time
from ros_support import values
from rosgraph_msgs.msg import Clock

from lvs_ros import api, messages
from lvs_ros.engine.inbox import MAX_CLOCK_LEAD_NS
from lvs_ros.engine.traffic import CLAIM, make_rows
from lvs_ros.messages import wire
from lvs_ros.msg import PositionClaim
from lvs_ros.nodes import topics
from lvs_ros.nodes.player import Player, Playlist, with_ticks
from lvs_ros.nodes.processing_center import ProcessingCenter
from lvs_ros.nodes.recorder import Recorder
from lvs_ros.recordings.bags import BagWriter
from lvs_ros.recordings.bags.traffic import site_bytes

SITE = scenario().site


def play(ros, out, path, expected):
    out.clear()
    player = ros.lvs("play", path, "--rate", 0, "--wait", 600)
    assert ros.finish(player) == 0, ros.log(player)
    ros.wait_until(lambda: out.attacks and out.attacks[-1].time_ns == expected.window_time_ns[-1])
    ros.wait_until(lambda: len(out.verifications) == len(out.attacks))
    assert [message.time_ns for message in out.attacks] == expected.window_time_ns.tolist()
    assert [list(message.rsu_jammed) for message in out.attacks] == expected.rsu_jammed.tolist()
    live = out.columns()
    for name, column in expected.columns.items():
        if column.dtype.kind == "f":
            np.testing.assert_allclose(live[name], column, rtol=1e-6, atol=1e-6, err_msg=name)
        else:
            assert live[name].tolist() == column.tolist(), name


def untidy():
    """With a liar, late rows, a vehicle 8,470 s ahead, an RSU 3 s off, and an hour's silence."""
    recording, rng = jumping(14, start_s=5), np.random.default_rng(0)
    claims, rss = recording.claims.copy(), recording.rss.copy()
    for rows in (claims, rss):
        rows["time_ns"][rows["time_ns"] > rows["time_ns"].min() + 10e9] += 3600 * 10**9
        rows["received_ns"] = rows["time_ns"] + rng.choice([0, 0, 10**9, 12 * 10**8], len(rows))
    claims["time_ns"][claims["vehicle"] == "car3"] += 8470 * 10**9
    adrift = (rss["rsu"] == "southeast") & (rss["time_ns"] > rss["time_ns"].min() + 8e9)
    rss["time_ns"][adrift] -= 3 * 10**9
    return replace(recording, claims=claims, rss=rss)


def test_replay_equals_verify_twice_over(ros, lab, tmp_path):
    recording, model = untidy(), api.Model.load(lab.model)
    api.write_recording(recording, tmp_path / "bag")
    api.write_recording(recording, tmp_path / "tables")
    expected = api.verify(api.read_recording(tmp_path / "bag"), model)
    assert {"verified", "rejected"} <= set(expected["verdict"])

    ros.add(ProcessingCenter, model=lab.model, use_sim_time=True)
    out, latest = Outputs(ros), ros.diagnostics()
    ros.wait_until(lambda: ros.node.count_publishers(topics.ATTACKS))
    play(ros, out, tmp_path / "bag", expected)
    play(ros, out, tmp_path / "tables", expected)
    assert not any(any(message.tag) for message in out.verifications)
    ros.wait_until(lambda: latest)
    ros.wait_until(lambda: values(latest["/processing_center: model"])["clock_resets"] == "1")
    future = str(2 * np.sum(recording.claims["vehicle"] == "car3"))
    ros.wait_until(
        lambda: values(latest["/processing_center: drops"]).get("claim_future") == future
    )

    # The wrong clock of one vehicle changes nothing for the others.
    without = replace(recording, claims=recording.claims[recording.claims["vehicle"] != "car3"])
    assert api.verify(without, model)["verdict"].tolist() == expected["verdict"].tolist()


def test_a_bag_recorded_from_a_replay_verifies_and_replays_as_the_original(ros, lab, tmp_path):
    model = api.Model.load(lab.model)
    api.write_recording(untidy(), tmp_path / "bag")
    expected = api.verify(api.read_recording(tmp_path / "bag"), model)
    ros.add(ProcessingCenter, model=lab.model, use_sim_time=True)
    out = Outputs(ros)
    # Within one process nothing is lost, and the topics keep their order.
    with BagWriter(tmp_path / "again") as bag:
        recorder = ros.adopt(Recorder(bag, **ros.options()))
        player = ros.add(Player)
        for item in with_ticks(Playlist(tmp_path / "bag", None).events(), model.site, rate=0):
            tick = isinstance(item, int) and Clock(clock=Time(nanoseconds=item).to_msg())
            player._send(*((topics.CLOCK, tick) if tick else item[1:]))
        ros.wait_until(
            lambda: len(out.attacks) == len(out.verifications) == len(expected.rsu_alive)
        )
        recorder.write(everything=True)
        ros.remove(recorder)
        ros.remove(player)

    again = api.verify(api.read_recording(tmp_path / "again"), model)
    np.testing.assert_equal(again.columns, expected.columns)
    play(ros, out, tmp_path / "again", expected)


def test_a_clock_beside_a_live_run_makes_nothing_late_or_punctual(tmp_path):
    def arrivals_ns(name, signed):
        site = wire.deserialize(site_bytes(SITE, 0), "lvs_ros/msg/SiteDescription")
        site.tag = np.ones(64 * signed, np.uint8)
        tick = serialize_message(Clock(clock=Time(seconds=1000).to_msg()))
        raws = messages.encode_claims(make_rows(CLAIM, [10**18, 10**12], vehicle="car1"))
        with BagWriter(tmp_path / name) as bag:
            bag.write("/lvs/site", site.__msgtype__, 10**18, wire.serialize(site))
            for raw in raws:
                bag.write("/clock", "rosgraph_msgs/msg/Clock", 10**18, tick)
                bag.write("/lvs/claims", "lvs_ros/msg/PositionClaim", 10**18 + 5, raw)
        return api.read_recording(tmp_path / name).claims["received_ns"].tolist()

    assert arrivals_ns("unsigned", False) == [10**18 + 5, 10**12]
    assert arrivals_ns("signed", True) == [10**18 + 5, 10**18 + 5]


def test_real_measurements_replay_as_they_verify(ros, real_data, tmp_path):
    powder = api.read_recording(real_data / "powder")
    times_ns = np.sort(powder.claims["time_ns"])

    def part(first, stop):
        claims, rss = (
            rows[(rows["time_ns"] >= times_ns[first]) & (rows["time_ns"] < times_ns[stop])]
            for rows in (powder.claims, powder.rss)
        )
        return replace(powder, claims=claims, rss=rss)

    model = api.train(part(0, 600))
    model.save(tmp_path / "model")
    api.write_recording(part(600, 800), tmp_path / "bag")
    expected = api.verify(api.read_recording(tmp_path / "bag"), model)
    assert np.isfinite(expected["score"]).sum() > 150

    ros.add(ProcessingCenter, model=tmp_path / "model", use_sim_time=True)
    play(ros, Outputs(ros), tmp_path / "bag", expected)


def test_a_best_effort_clock_of_a_kilohertz_and_one_old_message(ros, lab):
    """As from `ros2 bag play --clock` or a simulator."""
    ros.add(ProcessingCenter, site=lab.site, use_sim_time=True)
    out, latest = Outputs(ros), ros.diagnostics()
    clock = ros.publisher(Clock, topics.CLOCK, topics.best_effort(5000))
    claims = ros.publisher(PositionClaim, topics.CLAIMS, topics.best_effort(5000))
    start_ns = 1_700_000_000 * 10**9
    for millisecond in range(3000):
        now_ns = start_ns + millisecond * 10**6
        clock.publish(Clock(clock=Time(nanoseconds=now_ns).to_msg()))
        if millisecond % 100 == 0:
            stamp_ns = now_ns - 60 * 10**9 * (millisecond == 500)
            (row,) = make_rows(CLAIM, stamp_ns, vehicle="car1", latitude=48, longitude=11)
            claims.publish(messages.claim_message(PositionClaim, row))
    ros.wait_until(lambda: len(out.verifications) == 9)
    assert [m.time_ns - start_ns for m in out.verifications] == [n * 2 * 10**8 for n in range(9)]
    assert set(out.of("car1", "reason")) == {"no_model"}
    ros.wait_until(lambda: latest and values(latest["/processing_center: drops"]))
    assert values(latest["/processing_center: drops"]) == {"claim_late": "1"}
    assert values(latest["/processing_center: model"])["clock_resets"] == "0"


@pytest.mark.parametrize("rate", [0, 1, 30])
@given(
    st.lists(st.tuples(st.integers(0, 3 * 10**9), st.integers(-3 * 10**9, 3 * 10**9)), min_size=1)
)
def test_the_ticks_around_a_message_decide_as_its_arrival_does(rate, steps):
    arrivals_ns = 10**18 + np.cumsum([gap for gap, _ in steps])
    stamps_ns = arrivals_ns + [lead for _, lead in steps]
    raws = messages.encode_claims(make_rows(CLAIM, stamps_ns, vehicle="a"))
    events = [(ns, topics.CLAIMS, raw) for ns, raw in zip(arrivals_ns.tolist(), raws, strict=True)]
    items = list(with_ticks(events, SITE, rate))
    ticks = [item for item in items if isinstance(item, int)]
    assert ticks == sorted(ticks)
    assert [item for item in items if not isinstance(item, int)] == events

    def fate(stamp_ns, arrival_ns):
        deadline_ns = (stamp_ns // SITE.window_ns + 1) * SITE.window_ns + SITE.grace_ns
        return arrival_ns >= deadline_ns, stamp_ns - MAX_CLOCK_LEAD_NS > arrival_ns

    places = [place for place, item in enumerate(items) if not isinstance(item, int)]
    for number, (place, stamp_ns) in enumerate(zip(places, stamps_ns, strict=True)):
        before_ns, after_ns = ticks[place - number - 1 : place - number + 1]
        inferred_ns = max(before_ns, min(stamp_ns, after_ns - 1))
        assert fate(stamp_ns, inferred_ns) == fate(stamp_ns, arrivals_ns[number])
