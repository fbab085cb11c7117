import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from recording_samples import SITE, mutations
from typer.testing import CliRunner

from lvs_ros.cli.main import app
from lvs_ros.errors import InputError
from lvs_ros.security import Checker, issue, load_keys, node_keys


@pytest.fixture
def lvs_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.yaml").write_text(SITE.to_yaml())
    return lambda line: CliRunner().invoke(app, f"keys {line}", catch_exceptions=False).output


@pytest.fixture
def keys(lvs_keys, tmp_path):
    lvs_keys("issue --site site.yaml --vehicle car2")
    return tmp_path / "keys"


def test_only_the_owner_can_read_keys(keys):
    files = {file.name: file.stat().st_mode & 0o777 for file in keys.glob("*.key")}
    names = ["center-main", "register", "rsu-north", "rsu-south", "vehicle-car1", "vehicle-car2"]
    assert files == {f"{name}.key": 0o600 for name in names}
    assert keys.stat().st_mode & 0o777 == 0o700
    (keys / "rsu-north.key").chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        node_keys(keys, "rsu", "north", False)


def test_a_secret_is_only_where_it_is_needed(keys, lvs_keys):
    for file in set(keys.glob("*-*.key")):
        own = load_keys(file)
        holders = {other.name for other in keys.iterdir() if own.secret.hex() in other.read_text()}
        shared_with = {"center-main.key", "register.key"} if own.role == "vehicle" else set()
        assert holders == {file.name, *shared_with}
        shown = lvs_keys("list") + repr(load_keys(keys)) + repr(own)
        assert own.secret.hex() not in shown and repr(own.secret) not in shown


def test_issuing_again_changes_nothing_and_revives_nobody(keys, lvs_keys):
    assert "center-main.key" in lvs_keys("revoke --rsu north")
    before = {file: file.read_bytes() for file in keys.iterdir()}
    assert "No key file changed" in lvs_keys("issue --site site.yaml --vehicle car2")
    assert {file: file.read_bytes() for file in keys.iterdir()} == before
    assert "rsu-north.key" in lvs_keys("issue --rsu north")
    states = [line.split()[2] for line in lvs_keys("list").splitlines() if "north" in line]
    assert states == ["revoked", "valid"]


def test_a_revocation_that_cannot_take_effect_is_an_error(keys, lvs_keys):
    with pytest.raises(InputError, match="no key of rsu 'nroth'"):
        lvs_keys("revoke --rsu nroth")
    (keys / "center-main.key").rename("moved")
    with pytest.raises(InputError, match="cannot learn of the change"):
        lvs_keys("revoke --rsu north")


def test_issuing_lists_the_folder_a_few_times_and_clears_what_a_kill_left(keys, monkeypatch):
    (left := keys / ".vehicle-car9.key.partial-x").mkdir()
    listings, glob = [], Path.glob
    monkeypatch.setattr(Path, "glob", lambda *given: listings.append(given) or glob(*given))
    issue(keys, [("vehicle", f"v{number}") for number in range(20)])
    assert len(listings) < 10 and not left.exists()
    assert [sender.id for sender in node_keys(keys, "vehicle", "v19", False).senders] == ["main"]


def test_an_id_that_the_terminal_cannot_show_is_escaped(keys):
    issue(keys, [("vehicle", "車")])
    command = [sys.executable, "-m", "lvs_ros.cli", "keys", "list", "--keys", keys]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"\u8eca" in subprocess.check_output(command, env=environment)


def test_an_id_cannot_lead_out_of_the_folder(keys):
    [path, *_] = issue(keys, [("rsu", "../../x")])
    assert path.parent == keys
    assert node_keys(keys, "rsu", "../../x", False).id == "../../x"


def test_a_node_starts_only_with_its_own_key_or_by_consent(keys):
    assert node_keys("", "center", None, accept_unsigned=True) is None
    assert Checker(None).accepts_claim(b"anything", 0)
    with pytest.raises(InputError, match=r"Refusing to start.*accept_unsigned"):
        node_keys("", "center", None, accept_unsigned=False)
    with pytest.raises(InputError, match="key of vehicle 'car1', not of vehicle 'car2'"):
        node_keys(keys / "vehicle-car1.key", "vehicle", "car2", False)
    with pytest.raises(InputError, match="does not exist"):
        node_keys(keys / "typo.key", "center", None, accept_unsigned=True)


def test_a_fuzzed_key_file_loads_or_is_refused(keys):
    path, loaded = keys / "center-main.key", 0
    for mutant in mutations(path.read_bytes(), 1000):
        path.write_bytes(mutant)
        with suppress(InputError):
            loaded += len(load_keys(path).secret) == 32
    assert 0 < loaded < 1000
