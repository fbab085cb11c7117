import json
import pickle
import zipfile

import numpy as np
import pytest

from lvs_ros.engine.model import Model
from lvs_ros.errors import InputError
from lvs_ros.site import Site

NORTH = {"id": "north", "latitude": 48.001, "longitude": 11}
SOUTH = {"id": "south", "latitude": 48, "longitude": 11}
MODEL = Model(Site(rsus=[NORTH, SOUTH]), {"lrt": {"fit": np.eye(2)}}, ("a note",))


@pytest.fixture
def saved(tmp_path):
    MODEL.save(tmp_path / "site.lvs")
    return tmp_path / "site.lvs"


def test_a_model_comes_back_as_it_was_saved(saved):
    np.testing.assert_equal(vars(Model.load(saved)), vars(MODEL))


def test_a_cut_file_is_refused_by_name(saved):
    saved.write_bytes(saved.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"site\.lvs is not a whole"):
        Model.load(saved)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.lvs", "w") as archive:
        archive.writestr("model.json", json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        Model.load(tmp_path / "new.lvs")


def test_a_pickle_in_a_model_is_never_run(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    with zipfile.ZipFile(saved, "a") as archive, archive.open("lrt/trap.npy", "w") as member:
        header = {"descr": "|O", "fortran_order": False, "shape": (1,)}
        np.lib.format.write_array_header_1_0(member, header)
        pickle.dump(Trap(), member)
    with pytest.raises(InputError):
        Model.load(saved)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"rsus": [NORTH | {"latitude": 48.002}, SOUTH]}, "'north' is 111 m"),
        ({"rsus": [NORTH, SOUTH | {"id": "east"}]}, "without RSU 'east'"),
        ({"window_s": 0.1}, "window_s: 0.1"),
    ],
)
def test_a_model_for_another_site_is_refused(changes, named):
    with pytest.raises(InputError, match=named):
        MODEL.adapted_to(Site(**{"rsus": [NORTH, SOUTH]} | changes))


def test_order_of_rsus_and_operating_settings_may_change():
    site = MODEL.adapted_to(Site(rsus=[SOUTH, NORTH], false_alarm_rate=0.01))
    assert (site.rsu_ids, site.false_alarm_rate) == (("north", "south"), 0.01)
