import copy
import os
import shutil
import struct
import time

import numpy as np
import pytest
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from hypothesis import given
from hypothesis import strategies as st
from recording_samples import SITE, T0_NS, TICK_NS, listed, mutations, sample

from lvs_ros import messages
from lvs_ros.engine.engine import Engine
from lvs_ros.errors import InputError
from lvs_ros.messages import wire
from lvs_ros.messages.fields import field_names
from lvs_ros.recordings.bags import BagWriter
from lvs_ros.recordings.files import open_recording, read_recording, write_recording
from lvs_ros.security import Checker, Signer, issue, load_keys, node_keys, revoke
from lvs_ros.security.checking import MAX_BOOTS, REORDER

NODES = [("rsu", "north"), ("rsu", "south"), ("vehicle", "car1"), ("vehicle", "car2")]
NODES += [("center", "main")]
RECORDING = sample()


@pytest.fixture
def keys(tmp_path):
    issue(tmp_path / "keys", NODES)
    return tmp_path / "keys"


@pytest.fixture(scope="module")
def lasting_keys(tmp_path_factory):
    issue(folder := tmp_path_factory.mktemp("keys"), NODES)
    return folder


def signer(keys, id):
    role = next(role for role, name in NODES if name == id)
    return Signer(node_keys(keys, role, id, False))


def center(keys, started_ns=T0_NS):
    return Checker(node_keys(keys, "center", None, False), started_ns)


def claim(vehicle="car1", time_ns=T0_NS, kind=None):
    message = messages.claim_message(
        kind or wire.message_class("PositionClaim"), RECORDING.claims[0]
    )
    message.vehicle, message.time_ns = vehicle, time_ns
    return message


def report(rsu="north", kind=None):
    kind = kind or wire.message_class("RssReport")
    return messages.report_message(kind, rsu, T0_NS, RECORDING.rss[:8])


def verdicts(kind=wire.message_class):
    judged = next(Engine(SITE, None).run(RECORDING.stream()))
    kinds = kind("Verifications"), kind("Attacks")
    return next(messages.verdict_messages(*kinds, judged, TICK_NS, SITE.rsu_ids))


def outcome(checker, message, received_ns=T0_NS):
    before = checker.drops.copy()
    accepted = checker.accepts(message, received_ns)
    return "accepted" if accepted else next(iter(checker.drops - before))


def changed(value):
    if isinstance(value, str | list):
        return value + ("x" if isinstance(value, str) else ["x"])
    if isinstance(value, np.ndarray):
        return np.append(value[:-1], not value[-1:].any()).astype(value.dtype)
    return value + 1 if value == value else 0.0


def test_a_change_to_any_field_is_refused(keys):
    originals = [signer(keys, "car1").sign(claim()), signer(keys, "north").sign(report())]
    originals += map(signer(keys, "main").sign, verdicts())
    for original in originals:
        checker = center(keys)
        for name in field_names(type(original)):
            forged = copy.copy(original)
            value = getattr(original, name)
            setattr(forged, name, value ^ 1 if name == "tag" else changed(value))
            assert outcome(checker, forged) in ("bad_tag", "unknown_sender"), name
        assert outcome(checker, original) == "accepted"


def test_rclpy_messages_check_live_and_from_a_bag(keys):
    serialization = pytest.importorskip("rclpy.serialization")
    from lvs_ros import msg

    signed = [signer(keys, "car1").sign(claim(kind=msg.PositionClaim))]
    signed += [signer(keys, "north").sign(report(kind=msg.RssReport))]
    signed += map(signer(keys, "main").sign, verdicts(lambda name: getattr(msg, name)))
    for message in signed:
        raw, kind = serialization.serialize_message(message), type(message)
        assert center(keys).accepts(serialization.deserialize_message(raw, kind), T0_NS)
        assert center(keys).accepts(wire.deserialize(raw, f"lvs_ros/msg/{kind.__name__}"), T0_NS)
    assert center(keys).accepts_claim(serialization.serialize_message(signed[0]), T0_NS)


def test_a_claims_tag_is_the_documented_hmac(keys):
    signed = signer(keys, "car1").sign(claim())
    mac = HMAC(node_keys(keys, "vehicle", "car1", False).secret, SHA256())
    mac.update(b"lvs_ros 1 PositionClaim\0" + struct.pack("<qq", T0_NS, 0))
    mac.update(struct.pack("<5d", *RECORDING.claims[0].tolist()[3:]))
    mac.update(struct.pack("<QQ", signed.boot_id, 1) + b"car1")
    assert bytes(signed.tag) == mac.finalize()[:16]


def test_a_sender_speaks_only_for_itself(keys):
    checker, gate = center(keys), Checker(node_keys(keys, "vehicle", "car2", False), T0_NS)
    assert outcome(checker, claim()) == outcome(checker, report()) == "unsigned"
    assert outcome(checker, signer(keys, "car1").sign(claim("car2"))) == "bad_tag"
    assert outcome(checker, signer(keys, "car1").sign(claim("ghost"))) == "unknown_sender"
    for other in ("car1", "south", "main"):
        assert outcome(checker, signer(keys, other).sign(report("north"))) == "bad_tag"
    assert outcome(gate, signer(keys, "north").sign(verdicts()[0])) == "unknown_sender"
    issue(keys, [("vehicle", "main")])
    namesake = Signer(node_keys(keys, "vehicle", "main", False))
    assert outcome(gate, namesake.sign(verdicts()[0])) == "bad_tag"
    assert outcome(gate, signer(keys, "main").sign(verdicts()[0])) == "accepted"


def test_two_sites_with_the_same_ids_refuse_each_other(keys, lasting_keys):
    for id, message in [("car1", claim()), ("north", report()), ("main", verdicts()[0])]:
        assert outcome(center(keys), signer(lasting_keys, id).sign(message)) == "bad_tag"


@given(st.lists(st.integers(0, 29), max_size=80))
def test_each_message_is_accepted_once_in_any_order(lasting_keys, order):
    starts = [signer(lasting_keys, "car1") for _ in range(3)]
    raws = [wire.serialize(starts[n // 10].sign(claim(time_ns=T0_NS + n))) for n in range(30)]
    checker = center(lasting_keys)
    accepted = [n for n in order if checker.accepts_claim(raws[n], T0_NS + 100)]
    assert accepted == list(dict.fromkeys(order))


def test_replay_is_refused_after_the_sequence_has_moved_far_on(keys):
    car, checker = signer(keys, "car1"), center(keys)
    sent = [car.sign(claim()) for _ in range(REORDER + 10)]
    assert {outcome(checker, message) for message in sent} == {"accepted"}
    assert {outcome(checker, message) for message in sent} == {"replayed"}


def test_replay_is_refused_after_the_receiver_restarts(keys):
    car = signer(keys, "car1")
    old = car.sign(claim())
    assert outcome(center(keys), old) == "accepted"
    restarted = center(keys, now_ns := T0_NS + TICK_NS)
    assert outcome(restarted, old, now_ns) == "stale"
    assert restarted.stale_offsets_ns == {("vehicle", "car1"): -TICK_NS}
    assert outcome(restarted, car.sign(claim(time_ns=now_ns)), now_ns) == "accepted"
    assert outcome(restarted, old, now_ns) == "stale"


def test_replay_is_refused_after_any_number_of_sender_restarts(keys):
    checker, count = center(keys), 5 * MAX_BOOTS
    sent = [signer(keys, "car1").sign(claim(time_ns=T0_NS + n)) for n in range(count)]
    assert {outcome(checker, message, message.time_ns) for message in sent} == {"accepted"}
    assert {outcome(checker, m, T0_NS + count) for m in sent + sent[::-1]} == {"stale", "replayed"}
    assert sum(map(len, checker._boots.values())) == MAX_BOOTS


def test_a_clock_set_back_locks_nobody_out(keys):
    car, checker = signer(keys, "car1"), center(keys)
    assert outcome(checker, old := car.sign(claim())) == "accepted"
    times_ns = T0_NS - 86_400 * 10**9 + np.arange(3) * TICK_NS
    after = [outcome(checker, car.sign(claim(time_ns=t)), t + 5) for t in times_ns.tolist()]
    assert after[1:] == ["accepted", "accepted"]
    assert outcome(checker, old, T0_NS) == "replayed"


def test_a_flood_of_forgeries_leaves_no_state_and_spoils_no_sequence(keys):
    checker = center(keys)
    raw = wire.serialize(signer(keys, "car1").sign(claim()))
    # The two bytes of options after the encoding, and padding at the end, are no field values.
    forgeries = [m for m in mutations(raw, 3000) if m[4 : len(raw)] != raw[4:]]
    assert not any(checker.accepts_claim(forged, T0_NS) for forged in forgeries)
    assert not checker._boots and not checker.stale_offsets_ns
    assert checker.accepts_claim(raw, T0_NS)


def test_a_running_center_picks_up_revoked_and_new_keys(keys):
    checker, car, rsu = center(keys), signer(keys, "car1"), signer(keys, "north")
    revoke(keys, [("vehicle", "car1"), ("rsu", "north")])
    assert checker.refresh() == ""
    assert outcome(checker, car.sign(claim())) == outcome(checker, rsu.sign(report())) == "revoked"
    issue(keys, [("vehicle", "car1")])
    checker.refresh()
    assert outcome(checker, signer(keys, "car1").sign(claim())) == "accepted"
    assert outcome(checker, car.sign(claim())) == "revoked"


def test_a_damaged_key_file_changes_nothing_in_a_running_center(keys):
    checker = center(keys)
    os.truncate(keys / "center-main.key", 100)
    assert "not a whole key file" in checker.refresh()
    assert outcome(checker, signer(keys, "car1").sign(claim())) == "accepted"
    assert outcome(checker, claim()) == "unsigned"


def test_with_keys_a_bag_loses_what_the_live_center_refused(keys, tmp_path):
    car, thief, rsu = signer(keys, "car1"), signer(keys, "car2"), signer(keys, "north")
    live_keys = shutil.copytree(keys, tmp_path / "as they were")
    revoke(keys, [("vehicle", "car1")])
    good, good_report = car.sign(claim()), rsu.sign(report())
    sent = [good, good, claim(time_ns=T0_NS + 1), thief.sign(claim(time_ns=T0_NS + 2))]
    sent += [good_report, good_report, thief.sign(report("south"))]
    with BagWriter(tmp_path / "run") as bag:
        for message in sent:
            topic = "/lvs/rss" if hasattr(message, "rsu") else "/lvs/claims"
            bag.write(topic, message.__msgtype__, T0_NS, wire.serialize(message))
        too_late = wire.serialize(car.sign(claim()))
        bag.write("/lvs/claims", good.__msgtype__, time.time_ns(), too_late)
    live = center(live_keys)
    assert [live.accepts(message, T0_NS) for message in sent] == [1, 0, 0, 0, 1, 0, 0]

    recording = read_recording(tmp_path / "run", SITE, keys)
    assert listed(recording.claims) == listed(RECORDING.claims[:1])
    assert listed(recording.rss) == listed(messages.rss_rows([good_report], T0_NS)[0])
    assert "2 bad_tag, 2 replayed, 1 revoked, 1 unsigned" in recording.notes[0]
    assert open_recording(tmp_path / "run", SITE, keys / "center-main.key").rows == 9
    assert len(read_recording(tmp_path / "run", SITE).claims) == 5
    recorded = (tmp_path / "run" / "run.mcap").read_bytes()
    assert not any(sender.key in recorded for sender in load_keys(keys).senders)


def test_with_keys_neither_tables_nor_an_unsigned_site_pass(keys, tmp_path):
    for name, message in [("run", "carry no signatures"), ("run.mcap", "no signed site")]:
        write_recording(RECORDING, tmp_path / name)
        with pytest.raises(InputError, match=message):
            read_recording(tmp_path / name, keys=keys)
    with pytest.raises(InputError, match="no message passes these keys: 121 unsigned"):
        read_recording(tmp_path / "run.mcap", SITE, keys)
