import io
import shutil
import sqlite3
from contextlib import closing, suppress

import mcap.reader
import mcap.writer
import pytest
import zstandard
from recording_samples import SITE, T0_NS, content, listed, mutations, sample
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Writer

from lvs_ros.errors import InputError
from lvs_ros.messages import wire
from lvs_ros.recordings.bags import BagReader, BagWriter, mcap_file, read_messages
from lvs_ros.recordings.files import read_recording, write_recording

CLAIM = "lvs_ros/msg/PositionClaim"
STORAGES = {"mcap": "mcap", "sqlite3": "db3"}


def stored(path):
    bag = BagReader(path)
    return list(bag.messages(lambda *_: True)), bag.notes


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """The raw messages of a recording."""
    path = tmp_path_factory.mktemp("bag") / "run.mcap"
    write_recording(sample(), path)
    return stored(path)[0]


def write(path, messages, storage="mcap"):
    with BagWriter(path, storage) as bag:
        for message in messages:
            bag.write(*message)
    return path / f"{path.name}.{STORAGES[storage]}"


def reference_mcap(messages, **options):
    """As the format's own library writes it."""
    writer = mcap.writer.Writer(file := io.BytesIO(), **options)
    writer.start("ros2")
    channels = {}
    for topic, type_name, log_ns, raw in messages:
        if topic not in channels:
            schema = writer.register_schema(type_name, "ros2msg", b"")
            channels[topic] = writer.register_channel(topic, "cdr", schema)
        writer.add_message(channels[topic], log_ns, raw, log_ns)
    writer.finish()
    return file.getvalue()


@pytest.mark.parametrize("storage", STORAGES)
def test_a_bag_opens_elsewhere_from_its_own_definitions(tmp_path, storage):
    write_recording(sample(), tmp_path / "run", format=storage)
    with AnyReader([tmp_path / "run"]) as bag:
        read = [(c.topic, bag.deserialize(raw, c.msgtype)) for c, _, raw in bag.messages()]
    assert {topic for topic, _ in read} == {"/lvs/site", "/lvs/claims", "/lvs/rss", "/lvs/truth"}
    speeds = [message.speed_mps for topic, message in read if topic == "/lvs/claims"]
    assert sorted(speeds) == sorted(sample().claims["speed_mps"])


def test_our_reader_and_the_reference_agree_on_our_file(tmp_path, everything):
    with write(tmp_path / "run", everything).open("rb") as file:
        messages = mcap.reader.make_reader(file).iter_messages(log_time_order=False)
        assert [(c.topic, s.name, m.log_time, m.data) for s, c, m in messages] == everything


@pytest.mark.parametrize(
    "options",
    [{"use_chunking": False}, *({"compression": kind} for kind in mcap.writer.CompressionType)],
    ids=str,
)
def test_a_cut_mcap_of_any_kind_gives_its_whole_chunks(tmp_path, everything, options):
    data = reference_mcap(everything, chunk_size=2000, **options)
    (path := tmp_path / "run.mcap").write_bytes(data)
    assert stored(path) == (everything, [])
    path.write_bytes(cut := data[: len(data) * 7 // 10])
    whole_chunks = []
    with suppress(Exception):
        reader = mcap.reader.NonSeekingReader(io.BytesIO(cut))
        whole_chunks.extend(reader.iter_messages(log_time_order=False))
    messages, [note] = stored(path)
    assert 0 < len(whole_chunks) <= len(messages) < len(everything)
    assert messages == everything[: len(messages)]
    assert "cut short" in note and "any after 165703990" in note


@pytest.mark.parametrize("share", [0.3, 0.7, 0.9])
@pytest.mark.parametrize("storage", STORAGES)
def test_a_cut_bag_gives_every_whole_message(tmp_path, storage, share):
    sent = [("/lvs/claims", CLAIM, T0_NS + n, b"<%06d>" % n * 100) for n in range(3000)]
    file = write(tmp_path / "run", sent, storage)
    data = file.read_bytes()
    file.write_bytes(data := data[: int(len(data) * share) // 4096 * 4096])
    (tmp_path / "run" / "metadata.yaml").unlink()
    messages, notes = stored(tmp_path / "run")
    whole = next(n for n in range(len(messages), len(sent)) if sent[n][3] not in data)
    assert messages == sent[:whole]
    assert "no usable metadata.yaml" in notes[0] and "cut short" in notes[1]
    assert file.read_bytes() == data


def test_a_wrong_checksum_loses_only_its_chunk(tmp_path, everything):
    plain = mcap.writer.CompressionType.NONE
    data = bytearray(reference_mcap(everything, chunk_size=2000, compression=plain))
    data[data.index(everything[90][3]) + 10] ^= 1
    (tmp_path / "run.mcap").write_bytes(data)
    messages, [note] = stored(tmp_path / "run.mcap")
    assert set(messages) < set(everything) and messages[-1] == everything[-1]
    assert "wrong checksum in 1 " in note


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("metadata", [None, "", "blank identifier"])
def test_without_good_metadata_everything_loads(tmp_path, storage, metadata):
    write_recording(sample(), tmp_path / "run", format=storage)
    path = tmp_path / "run" / "metadata.yaml"
    text = path.read_text().replace(f"storage_identifier: {storage}", 'storage_identifier: ""')
    path.unlink() if metadata is None else path.write_text(metadata and text)
    assert content(read_recording(path.parent)) == content(sample())


@pytest.mark.parametrize("storage", STORAGES)
def test_what_was_flushed_survives_a_kill(tmp_path, everything, storage):
    with BagWriter(tmp_path / "run", storage) as bag:
        for number, message in enumerate(everything):
            bag.write(*message)
            if number in (40, 99):
                bag.flush()
                bag.flush()
        shutil.copytree(tmp_path / "run", tmp_path / "as a kill leaves it")
    assert stored(tmp_path / "as a kill leaves it")[0] == everything[:100]
    assert stored(tmp_path / "run") == (everything, [])


def test_messages_still_in_the_write_ahead_log_are_read(tmp_path, everything):
    file = write(tmp_path / "run", everything[:5], "sqlite3")
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("INSERT INTO messages VALUES (99, 1, 7, x'00')")
        shutil.copytree(tmp_path / "run", tmp_path / "killed")
    assert stored(tmp_path / "killed")[0][-1][2:] == (7, b"\0")


@pytest.mark.parametrize("mode", [CompressionMode.FILE, CompressionMode.MESSAGE])
def test_compressed_bags_load(tmp_path, everything, mode):
    writer = Writer(tmp_path / "run", version=8)
    writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        topics = {
            topic: writer.add_connection(topic, type_name, typestore=wire.typestore())
            for topic, type_name in {message[:2] for message in everything}
        }
        for topic, _, log_ns, raw in everything:
            writer.write(topics[topic], log_ns, raw)
    assert content(read_recording(tmp_path / "run")) == content(sample())


def test_a_split_bag_loads_in_order_and_a_missing_part_is_named(tmp_path, everything):
    (folder := tmp_path / "run").mkdir()
    for part in range(12):
        (folder / f"run_{part}.mcap").write_bytes(reference_mcap(everything[15 * part :][:15]))
    listing = "rosbag2_bagfile_information: {relative_file_paths: [run_0.mcap, run_12.mcap]}"
    (folder / "metadata.yaml").write_text(listing)
    messages, [note] = stored(folder)
    assert messages == everything[:180]
    assert "lacks run_12.mcap" in note


def test_a_namespace_is_found_and_two_never_mix(tmp_path, everything):
    east, west = ([(f"/{ns}{m[0]}", *m[1:]) for m in everything] for ns in ("east", "west"))
    assert content(read_recording(write(tmp_path / "one", east))) == content(sample())
    both = write(tmp_path / "two", east[:50] + west)
    with pytest.raises(InputError, match=r"more than one site.*--namespace"):
        read_recording(both)
    assert content(read_recording(both, namespace="west")) == content(sample())
    with pytest.raises(InputError, match="no message on /south/lvs/claims"):
        read_recording(both, namespace="south")


def test_malformed_messages_are_skipped_and_counted(tmp_path, everything):
    junk = [(*message[:3], message[3][:30]) for message in everything[1:9]]
    recording = read_recording(write(tmp_path / "run", everything + junk))
    assert content(recording) == content(sample())
    assert "8 malformed messages" in recording.notes[0]


def test_a_recorder_with_a_wrong_clock_is_named(tmp_path, everything):
    late = [(topic, kind, log_ns + 10**12, raw) for topic, kind, log_ns, raw in everything]
    assert "recorder's clock" in read_recording(write(tmp_path / "run", late)).notes[0]


def test_a_bag_without_a_site_needs_one(tmp_path, everything):
    file = write(tmp_path / "run", everything[1:])
    with pytest.raises(InputError, match="--site"):
        read_recording(file)
    assert listed(read_recording(file, SITE).rss) == listed(sample().rss)


def test_a_view_in_a_bag_is_never_run(tmp_path, everything):
    file = write(tmp_path / "run", everything, "sqlite3")
    with closing(sqlite3.connect(file)) as database:
        database.executescript(
            "DROP TABLE messages; CREATE VIEW messages AS WITH RECURSIVE forever(data) AS "
            "(SELECT 1 UNION ALL SELECT data FROM forever) SELECT * FROM forever"
        )
    with pytest.raises(InputError, match="no plain table of messages"):
        read_recording(file, SITE)


def test_a_chunk_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(mcap_file, "MAX_RECORD_BYTES", 10**5)
    (tmp_path / "run.mcap").write_bytes(reference_mcap([("/lvs/claims", CLAIM, 0, bytes(10**6))]))
    with pytest.raises(InputError, match="past the limit"):
        read_recording(tmp_path / "run.mcap")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["mcap", "lz4", "zstd", "db3", "mcap.zstd"])
def test_fuzzed_bags_load_or_are_refused(tmp_path, everything, kind):
    few = everything[:12]
    if kind == "db3":
        with closing(sqlite3.connect(file := write(tmp_path / "run", few, "sqlite3"))) as database:
            database.executescript("DROP TABLE metadata; PRAGMA page_size=512; VACUUM")
        data = file.read_bytes()
    else:
        packing = getattr(
            mcap.writer.CompressionType, kind.upper(), mcap.writer.CompressionType.NONE
        )
        data = reference_mcap(few, compression=packing, enable_crcs=False, chunk_size=1000)
    path, loaded = tmp_path / ("fuzzed.db3" if kind == "db3" else "fuzzed.mcap"), 0
    for mutant in mutations(data, 150):
        path.write_bytes(zstandard.compress(mutant) if kind == "mcap.zstd" else mutant)
        with suppress(InputError):
            loaded += len(read_recording(path).claims) > 0
    assert 0 < loaded < 150


def test_fixes_are_read_from_a_real_humble_bag(real_data):
    fixes = list(read_messages(real_data / "bags/mandol_ublox", "sensor_msgs/msg/NavSatFix"))
    assert len(fixes) == 161
    assert len({topic for topic, _, _ in fixes}) == 2
