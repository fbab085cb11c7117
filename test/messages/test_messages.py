"""Each conversion, with the classes of both libraries and through their serialisers."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recording_samples import T0_NS, TICK_NS, listed, mutations, sample

from lvs_ros import messages
from lvs_ros.engine.engine import Engine
from lvs_ros.engine.traffic import CLAIM, make_rows
from lvs_ros.engine.verdicts import Verdicts
from lvs_ros.messages import wire


@pytest.fixture(params=["rclpy", "rosbags"])
def library(request):
    if request.param == "rosbags":
        return SimpleNamespace(
            kind=wire.message_class,
            serialize=wire.serialize,
            sent=lambda message: wire.deserialize(wire.serialize(message), message.__msgtype__),
        )
    serialization = pytest.importorskip("rclpy.serialization")
    from lvs_ros import msg

    serialize = serialization.serialize_message
    return SimpleNamespace(
        kind=lambda name: getattr(msg, name),
        serialize=serialize,
        sent=lambda message: serialization.deserialize_message(serialize(message), type(message)),
    )


def test_batches_of_claims_are_the_librarys_own_bytes(library):
    claims = sample(vehicles=("a", "Zoë", "abc", "abcd")).claims
    kind = library.kind("PositionClaim")
    raws = [library.serialize(messages.claim_message(kind, claim)) for claim in claims]
    assert all(map(bytes.startswith, raws, messages.encode_claims(claims)))
    decoded, malformed = messages.decode_claims(raws, claims["received_ns"])
    assert (listed(decoded), malformed) == (listed(claims), 0)


@given(st.integers(-(2**63), 2**63 - 1), st.floats(), st.text().filter(lambda id: "\0" not in id))
def test_any_claim_comes_back_unchanged(time_ns, latitude, vehicle):
    claims = make_rows(CLAIM, [time_ns], vehicle=vehicle, latitude=latitude)
    assert listed(messages.decode_claims(messages.encode_claims(claims), time_ns)[0]) == listed(
        claims
    )


def test_a_fuzzed_claim_is_counted_or_read_as_the_library_reads_it():
    [raw] = messages.encode_claims(sample().claims[:1])
    mutants = list(mutations(raw, 2000))
    rows, malformed = messages.decode_claims(mutants, np.arange(len(mutants)))
    assert len(rows) + malformed == len(mutants) and len(rows) > 100 < malformed
    for row in rows:
        if claim := wire.deserialize(mutants[row["received_ns"]], "lvs_ros/msg/PositionClaim"):
            assert (row["vehicle"], row["time_ns"]) == (claim.vehicle, claim.time_ns)


def test_nothing_decodes_to_no_rows():
    assert len(messages.decode_claims([], [])[0]) == len(messages.rss_rows([], [])[0]) == 0


def test_reports_come_back_as_their_rows(library):
    rss = sample().rss
    timed = list(messages.report_messages(library.kind("RssReport"), rss, TICK_NS))
    arrivals = [arrival_ns for arrival_ns, _ in timed]
    assert arrivals == sorted(arrivals)
    assert len(timed) == 30 * 2 + 1  # One per RSU and window, and the late row.
    rows, malformed = messages.rss_rows([library.sent(r) for _, r in timed], arrivals, TICK_NS)
    assert (listed(rows), malformed) == (listed(rss), 0)


def test_an_empty_report_says_alive_and_a_ragged_one_is_counted(library):
    kind, rss = library.kind("RssReport"), sample().rss
    empty = messages.report_message(kind, "north", T0_NS, rss[:0])
    ragged = messages.report_message(kind, "south", T0_NS, rss[:2])
    ragged.vehicle = ["car1"]
    [row], malformed = messages.rss_rows([ragged, library.sent(empty)], [1, 2])
    assert (row.tolist()[:4], malformed) == ((T0_NS, 2, "north", ""), 1)


def test_the_two_topics_carry_every_column_also_of_an_added_detector(library):
    recording = sample()
    verdicts = Verdicts.join(list(Engine(recording.site, None).run(recording.stream())))
    rng = np.random.default_rng(0)
    for name in [*verdicts.columns, "mine_score", "mine_verdict"][2:]:
        is_text = name == "mine_verdict" or (name != "mine_score" and verdicts[name].dtype == "O")
        values = rng.normal(size=len(verdicts))
        verdicts.columns[name] = values.astype(str).astype(object) if is_text else values
    kinds = library.kind("Verifications"), library.kind("Attacks")
    pairs = list(messages.verdict_messages(*kinds, verdicts, TICK_NS, recording.site.rsu_ids))
    windows = [messages.verdict_columns(*map(library.sent, pair)) for pair in pairs]
    carried = {name: np.concatenate([window[name] for window in windows]) for name in windows[0]}
    np.testing.assert_equal(carried, verdicts.columns)
    assert [list(attacks.rsu_alive) for _, attacks in pairs] == verdicts.rsu_alive.tolist()


def test_every_field_has_a_comment():
    for text in wire.definitions().values():
        assert not re.findall(r"^[a-z][^#\n]*$", text, re.M)
