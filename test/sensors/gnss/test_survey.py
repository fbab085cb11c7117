import numpy as np
import pytest
from lab_support import SECOND, START, nmea_epoch
from typer.testing import CliRunner

from lvs_ros.cli.main import app
from lvs_ros.errors import InputError
from lvs_ros.sensors.gnss.fix import Fix
from lvs_ros.sensors.gnss.survey import average, place_rsu
from lvs_ros.site import LocalFrame, load_site

SITE = """\
# The car park
window_s: 0.5  # fast
RSUs:
  - {id: 007, latitude: 40.001, longitude: -84.0, height_m: 3}
  - id: "no"
    Latitude: 40.002  # a guess
    longitude: -84.0
vehicles:
  - {id: car1, macs: [02:00:00:00:00:01]}
"""


def scatter(place, offsets_m):
    return [Fix(0, *p) for p in zip(*LocalFrame(*place).to_geodetic(offsets_m), strict=True)]


@pytest.mark.parametrize("place", [(40, -84), (-16, 180)])
def test_the_average_ignores_a_cold_start(place):
    offsets_m = np.random.default_rng(0).normal(0, 2, (400, 2))
    offsets_m[:20] += 300
    found = average([Fix(0), *scatter(place, offsets_m)], 15)
    assert np.hypot(*LocalFrame(*place).to_local(found.latitude, found.longitude)) < 0.3
    assert (found.fixes, found.outliers) == (400, 20)


def test_a_moving_or_blind_receiver_is_refused():
    with pytest.raises(InputError, match="receiver moved"):
        average(scatter((40, -84), [(n, 0) for n in range(200)]), 15)
    with pytest.raises(InputError, match="Got 0 valid fixes"):
        average([Fix(0)] * 9, 15)


@pytest.mark.parametrize("rsu", ["007", "no", "7", "null"])
def test_only_the_surveyed_rsu_changes(tmp_path, rsu):
    path = tmp_path / "site.yaml"
    path.write_text(SITE)
    before = load_site(path)
    place_rsu(path, rsu, 40.0035, -84.0005, None)
    after = load_site(path)
    placed = after.rsus[after.rsu_ids.index(rsu)]
    assert (placed.latitude, placed.longitude, placed.height_m) == (
        40.0035,
        -84.0005,
        3 * (rsu == "007"),
    )
    assert [r for r in after.rsus if r.id != rsu] == [r for r in before.rsus if r.id != rsu]
    assert after.model_copy(update={"rsus": ()}) == before.model_copy(update={"rsus": ()})
    assert all(comment in path.read_text() for comment in ("# The car park", "# fast", "# a guess"))


def test_another_letter_case_moves_the_rsu_and_adds_none(tmp_path):
    (tmp_path / "site.yaml").write_text(SITE)
    place_rsu(tmp_path / "site.yaml", "NO", 40.0035, -84.0, None)
    rsus = load_site(tmp_path / "site.yaml").rsus
    assert [(rsu.id, rsu.latitude) for rsu in rsus] == [("007", 40.001), ("no", 40.0035)]


@pytest.mark.parametrize("text", [SITE, "rsus: [", "rsus: 5", "- a"])
def test_a_site_that_would_be_wrong_is_left_alone(tmp_path, text):
    (tmp_path / "site.yaml").write_text(text)
    with pytest.raises(InputError, match=r"site\.yaml"):
        place_rsu(tmp_path / "site.yaml", "far", 10.0, 10.0, None)
    assert (tmp_path / "site.yaml").read_text() == text


def test_the_command_starts_a_site_file_from_a_log(tmp_path):
    log, site = tmp_path / "north.nmea", tmp_path / "site.yaml"
    log.write_bytes(b"".join(nmea_epoch(START + n * SECOND, 40 + n / 1e6, -84) for n in range(5)))
    arguments = ["survey", "--rsu=north", f"--site={site}", f"--file={log}", "--height-m=2.5"]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert load_site(site).rsus[0].model_dump() == {
        "id": "north",
        "latitude": 40.000002,
        "longitude": -84,
        "height_m": 2.5,
    }
