"""The center on a live graph, by the system clock."""

import copy
import math
import os
import random
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from center_support import LIAR, Field, Outputs, lying, scenario
from ros_support import values
from visualization_msgs.msg import MarkerArray

from lvs_ros import messages
from lvs_ros.engine.inbox import MAX_CLOCK_LEAD_NS
from lvs_ros.engine.traffic import CLAIM, make_rows
from lvs_ros.errors import InputError
from lvs_ros.msg import PositionClaim, RssReport, SiteDescription
from lvs_ros.nodes import center_health, diagnostics, topics
from lvs_ros.nodes.diagnostics import ERROR, OK, STALE, WARN
from lvs_ros.nodes.markers import MARKERS_TOPIC
from lvs_ros.nodes.processes import node_command
from lvs_ros.nodes.processing_center import ProcessingCenter
from lvs_ros.security import Checker, Signer, node_keys, revoke
from lvs_ros.simulation import simulate

TRAFFIC = lying(600)


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(diagnostics, "PERIOD_S", 0.25)
    monkeypatch.setattr(center_health, "SILENT_S", 1.5)
    monkeypatch.setattr(center_health, "UNHEARD_S", 1.0)


@pytest.fixture
def status(ros):
    """Waits for a part of the center to report a level, and gives that status."""
    latest = ros.diagnostics()

    def wait(part, level=None, where=lambda status: True):
        def reported():
            found = latest.get(f"/processing_center: {part}")
            return found if found and level in (None, found.level) and where(found) else None

        latest.clear()
        return ros.wait_until(reported, f"the status of {part}")

    return wait


def test_it_refuses_to_start_without_keys_or_a_site(ros, lab):
    with pytest.raises(InputError, match="accept_unsigned"):
        ros.add(ProcessingCenter, model=lab.model)
    with pytest.raises(InputError, match="site"):
        ros.add(ProcessingCenter, accept_unsigned=True)


def test_without_a_model_it_answers_unknown_and_says_what_to_do(ros, lab, status):
    ros.add(ProcessingCenter, site=lab.site, accept_unsigned=True)
    out = Outputs(ros)
    descriptions = ros.collect(SiteDescription, topics.SITE, topics.latched())
    Field(ros.node, TRAFFIC)
    ros.wait_until(lambda: len(out.of(LIAR)) > 3 and descriptions)
    assert {*out.of(LIAR), *out.of("car1")} == {"unknown"}
    assert set(out.of(LIAR, "reason")) == {"no_model"}
    assert "lvs train" in status("model", WARN).message
    assert descriptions[0].yaml == lab.site.read_text()


def test_forged_replayed_and_malformed_messages_change_nothing(ros, lab, status):
    ros.add(ProcessingCenter, model=lab.model, keys=lab.keys)
    out, field = Outputs(ros), Field(ros.node, TRAFFIC, lab.keys)
    ros.wait_until(out.caught_the_liar)
    report = next(m for m in field.sent[::-1] if isinstance(m, RssReport))
    claim = next(m for m in field.sent[::-1] if getattr(m, "vehicle", "") == "car1")
    liar = Signer(node_keys(lab.keys, "vehicle", LIAR, False))
    framed, unsigned, stranger = (copy.deepcopy(claim) for _ in range(3))
    framed.latitude_deg = unsigned.latitude_deg = 10.0
    unsigned.tag, stranger.vehicle = np.zeros(16, np.uint8), "stranger"
    for message in (report, claim, unsigned, liar.sign(framed), liar.sign(stranger)):
        field.publish(message)
    field.publish(liar.sign(copy.deepcopy(report)))
    for kind, topic in ((PositionClaim, topics.CLAIMS), (RssReport, topics.RSS)):
        publisher = ros.publisher(kind, topic)
        for raw in (b"\0\1\0\0" + b"\xff" * 200, b"\0\1\0\0\2\0\0\0a\0\0\0"):
            publisher.publish(raw)

    wanted = {"replayed": 2, "unsigned": 1, "bad_tag": 2, "unknown_sender": 1, "rss_malformed": 2}
    wanted["malformed"] = 2
    status("drops", where=lambda s: all(values(s).get(k) == str(n) for k, n in wanted.items()))
    out.clear()
    ros.wait_until(lambda: len(out.verifications) > 8 and out.caught_the_liar())
    assert not out.of("stranger")
    assert np.nanmin(out.of("car1", "claimed_latitude_deg")) > 47.9
    checker = Checker(node_keys(lab.keys, "vehicle", "car1", False))
    assert all(checker.accepts(m, time.time_ns()) for m in out.verifications + out.attacks)


def test_absurd_values_from_anyone_do_not_stop_it(ros, lab, status):
    ros.add(ProcessingCenter, model=lab.model, accept_unsigned=True)
    out, field, rng = Outputs(ros), Field(ros.node, TRAFFIC), random.Random(0)
    ros.wait_until(lambda: out.verifications)
    ros.collect(MarkerArray, MARKERS_TOPIC)
    numbers = [math.nan, math.inf, -math.inf, 1e308, -1e308, 5e-324, 0.0, -60.0, 48.0, 11.0, 90.0]
    ids = ["", "odd", "other", "x" * 5000, "\x1b[2J", "é =1+1"]
    for _ in range(600):
        stamps_ns = [-(2**63), -1, 0, 2**63 - 1] + [time.time_ns()] * 8
        claim = PositionClaim(vehicle=rng.choice(ids), time_ns=rng.choice(stamps_ns))
        for name in ("latitude_deg", "longitude_deg", "speed_mps", "heading_deg", "accuracy_m"):
            setattr(claim, name, rng.choice(numbers))
        report = RssReport(rsu=rng.choice(["northeast", *ids]), time_ns=rng.choice(stamps_ns))
        report.vehicle = rng.choices(ids, k=2)
        report.sample_time_ns = rng.choices(stamps_ns, k=rng.choice([0, 2]))
        for name in ("rss_dbm", "noise_dbm", "frames", "frames_lost", "channel_busy"):
            setattr(report, name, rng.choices(numbers, k=rng.choice([0, 2, 2, 2, 2, 2, 2, 3])))
        field.publish(claim)
        field.publish(report)
        ros.executor.spin_once(0.001)
    status("drops", where=lambda s: {"rss_malformed", "claim_bad_position"} <= set(values(s)))
    ros.wait_until(lambda: out.of("odd"))
    out.clear()
    ros.wait_until(lambda: len(out.verifications) > 6 and out.caught_the_liar())


def test_wrong_clocks_and_silence_are_named_and_harm_nobody_else(ros, lab, status):
    traffic = replace(TRAFFIC, rss=TRAFFIC.rss[TRAFFIC.rss["vehicle"] != "car4"])
    ros.add(ProcessingCenter, model=lab.model, keys=lab.keys)
    out, field = Outputs(ros), Field(ros.node, traffic, lab.keys)
    field.offsets_s = {"southeast": 3, "car3": 8470}

    def judged_by_three(since_ns):
        honest = out.of("car1", "score", since_ns)
        return "rejected" in out.of(LIAR, since_ns=since_ns) and any(score < 0 for score in honest)

    def off_by(seconds):  # a stall of this process lowers the offset, but only for a moment
        return lambda s: abs(float(values(s)["clock_offset_s"]) - seconds) < 0.5

    assert "ahead" in status("rsu southeast", ERROR, off_by(3)).message
    assert "ahead" in status("vehicle car3", WARN, off_by(8470)).message
    status("vehicle car4", WARN, lambda s: "MAC address" in s.message)
    status("rsu northeast", OK)
    ros.wait_until(lambda: judged_by_three(0))
    assert "rejected" not in out.of("car3") + out.of("car4")
    assert "verified" not in out.of("car3") + out.of("car4")

    since_ns = time.time_ns() + MAX_CLOCK_LEAD_NS  # a report that was delayed may have counted
    field.offsets_s["southeast"] = -3600  # from before the center started, so refused as stale
    status("rsu southeast", ERROR, lambda s: "behind" in s.message)
    field.silent.add("southeast")
    status("rsu southeast", STALE)
    ros.wait_until(lambda: judged_by_three(since_ns) and out.attacks[-1].time_ns > since_ns)
    later = [message for message in out.attacks if message.time_ns > since_ns]
    assert not any(m.rsu_alive[m.rsu.index("southeast")] or any(m.rsu_jammed) for m in later)


def test_an_outage_is_stale_and_its_backlog_is_late(ros, lab, status):
    ros.add(ProcessingCenter, model=lab.model, keys=lab.keys)
    out, field = Outputs(ros), Field(ros.node, TRAFFIC, lab.keys)
    ros.wait_until(out.caught_the_liar)
    field.backlog = backlog = []
    ros.wait_until(lambda: len(backlog) > 60)  # more than a window and its grace
    status("inputs", STALE)
    field.backlog = None
    for message in backlog:
        field.publish(message)
    status("drops", WARN, lambda s: {"claim_late", "rss_late"} <= set(values(s)))
    status("inputs", OK)
    resumed_ns = time.time_ns()
    ros.wait_until(lambda: out.attacks[-1].time_ns > resumed_ns)
    times_ns = [message.time_ns for message in out.verifications]
    assert times_ns == sorted(set(times_ns))
    assert not any("jamming" in m.attack or any(m.rsu_jammed) for m in out.attacks)


def test_a_flood_of_invented_ids_pushes_nobody_out(ros, lab, status, tmp_path):
    site = tmp_path / "site.yaml"
    site.write_text(TRAFFIC.site.model_copy(update={"max_vehicles": 20}).to_yaml())
    center = ros.add(ProcessingCenter, site=site, model=lab.model, accept_unsigned=True)
    out, flooder = Outputs(ros), ros.publisher(PositionClaim, topics.CLAIMS)
    Field(ros.node, TRAFFIC)
    ros.wait_until(out.caught_the_liar)
    out.clear()
    names = (f"ghost{number}" for number in range(10**9))

    def flood():
        ghosts = np.array([next(names) for _ in range(200)], object)
        rows = make_rows(CLAIM, [time.time_ns()] * 200, vehicle=ghosts, latitude=48, longitude=11)
        for raw in messages.encode_claims(rows):
            flooder.publish(raw)
        return sum(len(m.vehicle) > 4 and any(m.rsu_alive) for m in out.attacks) > 5

    ros.wait_until(flood)
    assert all(len(m.vehicle) <= 20 for m in out.attacks)
    assert all({"car1", LIAR} <= {*m.vehicle} for m in out.attacks if any(m.rsu_alive))
    status("drops", where=lambda s: int(values(s).get("too_many_vehicles", 0)) > 500)
    assert int(status("vehicles").message.split()[0]) <= 40
    assert len(center._health.heard) == 4


def test_a_killed_center_comes_back_and_refuses_what_it_accepted_before(ros, lab, status):
    first = ros.start("processing_center", model=lab.model, keys=lab.keys)
    out, field = Outputs(ros), Field(ros.node, TRAFFIC, lab.keys)
    ros.wait_until(out.caught_the_liar)
    first.kill()
    ros.finish(first)
    old, boot_id = field.sent[-8:], out.verifications[-1].boot_id
    center = ros.add(ProcessingCenter, model=lab.model, keys=lab.keys)
    ros.wait_until(lambda: out.verifications[-1].boot_id != boot_id)
    out.clear()
    ros.wait_until(out.caught_the_liar)
    before = center._checker.drops["stale"]
    for message in old:
        field.publish(message)
    status("drops", where=lambda s: values(s).get("stale") == str(before + len(old)))


def test_revoked_keys_stop_working_without_a_restart(ros, lab, status, tmp_path):
    keys = shutil.copytree(lab.keys, tmp_path / "keys")
    ros.add(ProcessingCenter, site=lab.site, keys=keys)
    out = Outputs(ros)
    Field(ros.node, TRAFFIC, lab.keys)
    ros.wait_until(lambda: out.attacks and all(out.attacks[-1].rsu_alive))
    revoke(keys, [("vehicle", LIAR), ("rsu", "southeast")])
    status("drops", where=lambda s: "revoked" in values(s))
    since_ns = time.time_ns()
    ros.wait_until(lambda: np.isfinite(out.of("car1", "claimed_latitude_deg", since_ns)).sum() > 3)
    assert np.isnan(out.of(LIAR, "claimed_latitude_deg", since_ns)).all()
    later = [message for message in out.attacks if message.time_ns >= since_ns]
    assert {m.rsu[n] for m in later for n in np.flatnonzero(m.rsu_alive)} == {
        "northeast",
        "northwest",
        "southwest",
    }


def test_two_sites_in_two_namespaces_do_not_mix(ros, lab):
    latest = ros.diagnostics()
    honest = simulate(scenario(duration_s=600, attacks=[]))
    for namespace, traffic in (("/east", TRAFFIC), ("/west", honest)):
        ros.add(ProcessingCenter, namespace=namespace, model=lab.model, accept_unsigned=True)
        Field(ros.node, traffic, namespace=namespace)
    east, west, root = Outputs(ros, "/east"), Outputs(ros, "/west"), Outputs(ros)
    ros.wait_until(lambda: east.caught_the_liar() and west.of(LIAR).count("verified") > 5)
    for out, traffic in ((east, TRAFFIC), (west, honest)):  # a mix would give their mean
        own = traffic.claims["latitude"][traffic.claims["vehicle"] == LIAR]
        claimed = np.array(out.of(LIAR, "claimed_latitude_deg"))
        assert np.nanmax(np.abs(claimed[:, None] - own).min(axis=1)) < 1e-8
    assert not root.verifications
    ros.wait_until(
        lambda: {f"/{s}/processing_center: inputs" for s in ("east", "west")} <= {*latest}
    )


def test_steps_of_the_system_clock_raise_no_alarm_and_no_flood(ros, lab, status, tmp_path):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        pytest.skip("needs libfaketime")
    offset, draft = tmp_path / "offset", tmp_path / "draft"
    offset.write_text("+0")
    faked = {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }
    command = node_command("processing_center", {"model": lab.model, "keys": lab.keys})
    ros.run(*command, env=os.environ | faked)
    out, field = Outputs(ros), Field(ros.node, TRAFFIC, lab.keys)
    ros.wait_until(out.caught_the_liar)
    for resets, step_s in enumerate((-5, 86_400), 1):
        draft.write_text(f"{step_s:+d}")
        draft.replace(offset)
        field.offsets_s[None] = step_s
        status("model", where=lambda s, resets=resets: values(s)["clock_resets"] == str(resets))
        since_ns = time.time_ns() + max(step_s, 0) * 10**9  # past every window from before
        ros.wait_until(lambda ns=since_ns: "verified" in out.of("car1", since_ns=ns))
    assert out.verifications[-1].time_ns == pytest.approx(time.time_ns() + 86_400e9, abs=300e9)
    assert len(out.verifications) < len(field.sent) / 8 + 50
    assert "rejected" not in out.of("car1")
    assert not any(any(message.rsu_jammed) for message in out.attacks)
