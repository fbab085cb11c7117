import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from recording_samples import SITE, disk_full_after

from lvs_ros import outputs
from lvs_ros.cli.main import app
from lvs_ros.engine.model import Model
from lvs_ros.errors import InputError
from lvs_ros.outputs import replacing


def test_an_interrupted_write_leaves_the_old_file_and_no_litter(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_two_writers_leave_each_others_drafts_alone(tmp_path):
    with replacing(tmp_path / "out") as slow:
        slow.write_text("slow")
        with replacing(tmp_path / "out") as quick:
            quick.write_text("quick")
    assert (tmp_path / "out").read_text() == "slow"


def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "out").touch(0o600)
    with replacing(path) as draft:
        draft.write_text("new")
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with replacing(pipe) as draft:
        assert draft == pipe
    assert pipe.is_fifo()


def test_a_folder_is_replaced_where_the_file_system_cannot_swap(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "_RENAME_EXCHANGE", 1 << 20)  # A flag that none supports.
    (tmp_path / "run" / "old").mkdir(parents=True)
    with replacing(tmp_path / "run", overwrite=True) as draft:
        (draft / "new").mkdir(parents=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["new", "run"]


def test_a_full_disk_leaves_the_old_model(tmp_path):
    (path := tmp_path / "site.lvs").write_text("old")
    weights = np.random.default_rng(0).random(100_000)
    with disk_full_after(50_000), pytest.raises(OSError, match=r"site\.lvs"):
        Model(SITE, {"lrt": {"weights": weights}}).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_kill_during_train_leaves_the_old_model(tmp_path):
    (path := tmp_path / "site.lvs").write_text("old")
    recording = Path(__file__).parent / "fixtures" / "format_1" / "tables"
    killed_while_saving = (
        "import os, numpy; from lvs_ros.cli.main import main;"
        "numpy.save = lambda *_, **__: os.kill(os.getpid(), 9); main()"
    )
    command = [sys.executable, "-c", killed_while_saving, "train", recording, "--out", path]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    "command",
    [
        "train run --out run/site.yaml",
        "train run --site other.yaml --out other.yaml",
        "train run --out new --places run/../new",
        "verify run --model model --out model",
        "verify run --model model --out run/site.yaml",
        "verify run --model model --out new --report new",
        "verify run --model model --keys keys --out keys/register.key",
    ],
)
def test_no_output_replaces_an_input_or_another_output(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    inputs = list(map(Path, ["run/site.yaml", "other.yaml", "model", "keys/register.key"]))
    for path in inputs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("old")
    with pytest.raises(InputError, match="is an input, or another output"):
        app(command.split(), standalone_mode=False)
    assert {path.read_text() for path in inputs} == {"old"}


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("train run --out model/new", "is a file"),
        ("evaluate run --out model/new", "is a file"),
        ("inject run --attack drift --out model/a/b", "is a file"),
        ("verify run --model model --out new --report model/new", "is a file"),
        ("verify run --model model --out run/truth.csv", "belongs to a recording"),
    ],
)
def test_a_bad_output_is_refused_before_any_input_is_read(tmp_path, monkeypatch, command, fault):
    monkeypatch.chdir(tmp_path)
    Path("run").mkdir()
    Path("model").touch()
    with pytest.raises(InputError, match=fault):
        app(command.split(), standalone_mode=False)
