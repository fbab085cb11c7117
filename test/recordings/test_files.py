import signal
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from recording_samples import SITE, T0_NS, content, disk_full_after, listed, sample
from typer.testing import CliRunner

from lvs_ros.cli.main import app
from lvs_ros.engine.engine import Engine
from lvs_ros.engine.verdicts import Verdicts
from lvs_ros.errors import InputError
from lvs_ros.messages import encode_claims
from lvs_ros.recordings import csv_reader, files, spool, write_csv
from lvs_ros.recordings.bags import BagReader, BagWriter, traffic
from lvs_ros.recordings.files import open_recording, read_recording, write_recording

FORMS = [
    ("run", None),
    ("run", "mcap"),
    ("run", "sqlite3"),
    ("run.mcap", None),
    ("run.db3", None),
]
AWKWARD_IDS = ("=1+1", "<script>", "\x1b[31m", ' a,"b"\n', "'x", "NA", "007", "Zoë")


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(csv_reader, "CELLS_PER_CHUNK", 2000)
    monkeypatch.setattr(traffic, "_BYTES_PER_CHUNK", 20_000)
    monkeypatch.setattr(spool, "ROWS_PER_SLICE", 300)
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 1)


def lvs(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(("name", "format"), FORMS)
def test_every_form_gives_back_what_was_written(tmp_path, name, format):
    written = sample(vehicles=AWKWARD_IDS)
    write_recording(written, tmp_path / name, format=format)
    read = read_recording(tmp_path / name)
    assert content(read) == content(written)
    assert read.notes == ()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_convert_goes_to_the_other_kind_and_back_to_the_same_bytes(tmp_path):
    first, bag, back = (tmp_path / name for name in "abc")
    write_recording(sample(), first)
    assert "as mcap: 60 claims" in lvs("convert", first, "--out", bag).output
    assert "as tables" in lvs("convert", bag, "--out", back).output
    assert (bag / "metadata.yaml").exists()
    for table in first.iterdir():
        assert (back / table.name).read_bytes() == table.read_bytes()


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("format", ["tables", "mcap"])
def test_a_stream_gives_the_verdicts_of_the_whole(tmp_path, small_chunks, format, shuffled):
    written = sample(400)
    write_recording(written, tmp_path / "run", format=format)
    for table in (tmp_path / "run").glob("*.csv") if shuffled else ():
        header, *rows = table.read_text().splitlines()
        table.write_text("\n".join([header, *np.random.default_rng(0).permutation(rows), ""]))
    slices = list(open_recording(tmp_path / "run").stream())
    assert listed(np.concatenate([part.rss for part in slices])) == listed(written.rss)
    streamed, whole = Engine(written.site, None), Engine(written.site, None)
    np.testing.assert_equal(
        Verdicts.join(list(streamed.run(slices))).columns,
        Verdicts.join(list(whole.run(written.stream()))).columns,
    )
    assert streamed.drops == whole.drops


@pytest.mark.parametrize("format", ["tables", "sqlite3"])
def test_ten_times_the_length_streams_in_the_same_memory(tmp_path, small_chunks, format):
    def peak_bytes(windows):
        path = tmp_path / str(windows)
        write_recording(sample(windows), path, format=format)
        open_recording(path)  # Imports and caches are no part of it.
        tracemalloc.start()
        try:
            assert sum(len(part.claims) for part in open_recording(path).stream()) == 2 * windows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # A real growth shows every time. One of the interpreter's own tables grows only once.
    limit = 1.5 * peak_bytes(300)
    assert peak_bytes(3000) < limit or peak_bytes(3001) < limit


@pytest.mark.parametrize("limit", ["MAX_ROWS_IN_MEMORY", "MAX_BYTES_IN_MEMORY"])
def test_past_the_limit_a_recording_can_only_be_streamed(tmp_path, monkeypatch, limit):
    write_recording(sample(), tmp_path / "run")
    monkeypatch.setattr(files, limit, 100)
    with pytest.raises(InputError, match="past the limit"):
        read_recording(tmp_path / "run")
    assert open_recording(tmp_path / "run").rows == 180
    assert "60 claims" in lvs("convert", tmp_path / "run", "--out", tmp_path / "bag").output


def test_converting_in_slices_keeps_every_value_and_the_order_of_arrival(tmp_path, small_chunks):
    written = sample(400)
    written.claims["accuracy_m"][-1] = 2.5  # A column that only the last slice fills.
    written.rss["received_ns"][10] += 20 * 10**9
    write_recording(written, tmp_path / "run")
    lvs("convert", tmp_path / "run", "--out", tmp_path / "bag")
    lvs("convert", tmp_path / "bag", "--out", tmp_path / "back")
    assert content(read_recording(tmp_path / "back")) == content(written)
    stored = BagReader(tmp_path / "bag").messages(lambda *_: True)
    assert np.all(np.diff([log_ns for _, _, log_ns, _ in stored]) >= 0)


@pytest.mark.parametrize(("name", "format"), FORMS)
def test_a_recording_is_replaced_only_when_asked(tmp_path, name, format):
    write_recording(sample(), tmp_path / name, format=format)
    with pytest.raises(InputError, match="--overwrite"):
        write_recording(sample(5), tmp_path / name, format=format)
    write_recording(sample(5), tmp_path / name, overwrite=True, format=format)
    assert content(read_recording(tmp_path / name)) == content(sample(5))


def test_overwriting_takes_the_old_recording_and_nothing_else(tmp_path):
    write_recording(sample(), tmp_path / "run")
    (tmp_path / "run" / "notes.txt").write_text("rain")
    write_recording(replace(sample(), truth=sample().truth[:0]), tmp_path / "run", overwrite=True)
    names = sorted(path.name for path in (tmp_path / "run").iterdir())
    assert names == ["claims.csv", "notes.txt", "rss.csv", "site.yaml"]
    with pytest.raises(InputError, match="not a recording"):
        write_recording(sample(), tmp_path, overwrite=True)
    for folder in (tmp_path, tmp_path / "run"):
        write_recording(sample(5), folder / "monday.mcap")
        with pytest.raises(InputError, match=r"another recording, monday\.mcap"):
            write_recording(sample(), folder, overwrite=True)
    with pytest.raises(InputError, match="belongs to a recording"):
        write_csv(tmp_path / "run" / "rss.csv", {"verdict": ["verified"]})


@pytest.mark.parametrize(("name", "format"), FORMS)
def test_a_full_disk_leaves_the_old_recording(tmp_path, name, format):
    write_recording(sample(5), tmp_path / name, format=format)
    with disk_full_after(50_000), pytest.raises(OSError, match=f"{tmp_path}/run"):
        write_recording(sample(1000), tmp_path / name, overwrite=True, format=format)
    assert content(read_recording(tmp_path / name)) == content(sample(5))
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_kill_during_convert_leaves_the_old_recording(tmp_path):
    write_recording(sample(), tmp_path / "new")
    write_recording(sample(5), tmp_path / "old", format="mcap")
    convert = ["convert", tmp_path / "new", "--out", tmp_path / "old", "--overwrite"]
    killed = (
        "import os; from lvs_ros.cli.main import main;"
        "os.fsync = lambda _: os.kill(os.getpid(), 9); main()"
    )
    assert subprocess.run([sys.executable, "-c", killed, *convert]).returncode == -signal.SIGKILL
    assert content(read_recording(tmp_path / "old")) == content(sample(5))
    lvs(*convert)
    assert content(read_recording(tmp_path / "old")) == content(sample())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new", "old"]


def test_a_bare_file_finds_the_site_file_of_its_folder(tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        [raw] = encode_claims(sample().claims[:1])
        bag.write("/lvs/claims", "lvs_ros/msg/PositionClaim", T0_NS, raw)
    (tmp_path / "run" / "site.yaml").write_text(SITE.to_yaml())
    assert read_recording(tmp_path / "run" / "run.mcap").site == SITE


@pytest.mark.parametrize(("format", "part"), [("tables", "rss.csv"), ("mcap", "metadata.yaml")])
def test_a_part_of_a_recording_stands_for_its_folder(tmp_path, format, part):
    write_recording(sample(), tmp_path / "run", format=format)
    assert content(read_recording(tmp_path / "run" / part)) == content(sample())
    assert open_recording(tmp_path / "run" / part).rows == 180
    assert "60 claims" in lvs("convert", tmp_path / "run" / part, "--out", tmp_path / "b").output


def test_verifying_does_not_need_a_readable_truth(tmp_path):
    write_recording(sample(), tmp_path / "run")
    (tmp_path / "run" / "truth.csv").write_text("our own labels\n")
    assert open_recording(tmp_path / "run").rows == 180


def test_what_is_no_recording_is_named(tmp_path):
    write_recording(sample(), tmp_path / "run")
    for path in (tmp_path, tmp_path / "run" / "site.yaml"):
        with pytest.raises(InputError, match="is not a recording"):
            read_recording(path)
    (tmp_path / "run" / "claims.csv").unlink()
    with pytest.raises(InputError, match=r"has no claims\.csv"):
        read_recording(tmp_path / "run")
