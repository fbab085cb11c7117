import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from recording_samples import SITE, T0_NS, content, listed, mutations, sample

from lvs_ros.errors import InputError
from lvs_ros.recordings.files import read_recording, write_recording
from lvs_ros.recordings.tables import read_table


@pytest.fixture
def folder(tmp_path):
    write_recording(sample(), tmp_path / "run")
    return tmp_path / "run"


def edit(path, change):
    path.write_bytes(change(path.read_text()).encode())


def with_header(change):
    return lambda text: re.sub(".*", lambda header: change(header[0]), text, count=1)


AS_SAVED = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "semicolons": lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "capitals": lambda text: with_header(str.upper)(text).replace("north", "North"),
    "units": with_header(lambda header: header.replace("rss_dbm", "RSS (dBm)")),
    "title": lambda text: "Run 7, west lot\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "comments": lambda text: text + "# stopped, battery flat\n",
    "trailing separators": lambda text: text.replace("\n", ",,\n"),
    "no final line end": str.rstrip,
    "index column": lambda text: re.sub("^(?=.)", "7,", text, flags=re.M),
    "missing as NA": lambda text: text.replace(",,", ",NA,"),
    "two files joined": lambda text: text + text.partition("\n")[0] + "\n",
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_tables_as_people_save_them_read_the_same(folder, form):
    for table in folder.glob("*.csv"):
        edit(table, AS_SAVED[form])
    recording = read_recording(folder)
    assert content(recording) == content(sample())
    assert recording.notes == ()


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("rss", lambda t: t.replace("south", "west"), "unknown RSU 'west'"),
        ("rss", lambda t: re.sub(r"(car\d),-", r"\1,", t), "rss_dbm is positive"),
        ("rss", lambda t: t.replace("rss_dbm", "rssi"), "no column rss_dbm.*rssi"),
        ("rss", lambda t: t.replace("frames,", "rss_dbm,"), "rss_dbm twice"),
        ("rss", lambda t: t.replace("car1,-", "car1,x-", 1), "line 2, rss_dbm"),
        ("rss", lambda t: t + "1," * 20 + "\n", "line 122 has 21 cells"),
        ("rss", lambda t: t + "1" * 70_000, "past 65,536 characters"),
        ("claims", lambda t: t.replace("latitude,longitude", "longitude,latitude"), "swapped"),
        ("claims", lambda t: t.replace(",40.7", ",407"), "not in decimal degrees"),
        ("claims", lambda t: t.replace("1657039903,", "1657039903000,"), "milliseconds"),
        ("claims", lambda t: t.replace("\n1657039903,", "\n,"), "line 2, time.*empty"),
        ("truth", lambda t: re.sub(r"165703990(\d)\.?", r"44747.7\1", t), "spreadsheet's days"),
        ("truth", lambda t: t.replace("spoofing", "lying"), "unknown attack 'lying'"),
    ],
)
def test_a_mistake_is_named(folder, table, change, message):
    edit(folder / f"{table}.csv", change)
    with pytest.raises(InputError, match=message):
        read_recording(folder)


def test_utf16_is_refused_with_the_fix(folder):
    (folder / "rss.csv").write_text((folder / "rss.csv").read_text(), encoding="utf-16")
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_recording(folder)


@pytest.mark.parametrize(
    ("table", "change", "note"),
    [
        ("rss", lambda t: t.replace("car1,-", "car1,", 1), "positive in 1 rows"),
        ("rss", lambda t: t.replace("car1", "Car1"), "Letter case"),
        ("rss", lambda t: t.replace("16570399", "16570435"), "time zones"),
        ("claims", lambda t: t.replace("speed_mps", "speed"), "Is it speed_mps"),
    ],
)
def test_a_doubt_is_noted(folder, table, change, note):
    edit(folder / f"{table}.csv", change)
    assert note in " ".join(read_recording(folder).notes)


def test_rsus_far_from_all_traffic_stop_training_but_may_be_a_lie(folder):
    edit(folder / "site.yaml", lambda text: text.replace("40.7", "40.8"))
    with pytest.raises(InputError, match=r"far from all traffic, 1\d\.\d km"):
        read_recording(folder, honest=True)
    assert "far from all traffic" in read_recording(folder).notes[0]


def test_one_misplaced_rsu_is_named(folder):
    edit(folder / "site.yaml", lambda text: text.replace("40.769", "40.969"))
    with pytest.raises(InputError, match="RSU 'south' is far"):
        read_recording(folder, honest=True)


def test_a_liar_and_lost_fixes_are_no_fault_of_the_file(tmp_path):
    claims = sample().claims
    claims["latitude"][claims["vehicle"] == "car2"] = 10
    claims["latitude"][:20] = claims["longitude"][:20] = 0
    write_recording(replace(sample(), claims=claims), tmp_path / "run")
    assert read_recording(tmp_path / "run", honest=True).notes == ()


@pytest.mark.parametrize("ending", ["", "\0" * 100_000], ids=["cut", "zeros"])
def test_a_cut_anywhere_in_the_last_row_loses_only_that_row(tmp_path, ending):
    rows = "".join(f"{1657039903 + n},car1,40.770123,-111.840123\n" for n in range(30))
    path = tmp_path / "claims.csv"
    for cut in range(2, rows.index("\n") + 1):
        path.write_text(f"time,vehicle,latitude,longitude\n{rows[:-cut]}{ending}")
        notes = []
        assert read_table(path, "claims", notes=notes)["longitude"].tolist() == [-111.840123] * 29
        assert "line 31 on is lost" in notes[-1]


def test_a_foreign_table_reads_through_a_mapping(tmp_path):
    (tmp_path / "log.csv").write_text("Stamp;Car;Signal\n1657039903;car1;-61,5\n")
    names = {"time": "stamp", "vehicle": "Car", "rss_dbm": "Signal"}
    [row] = read_table(tmp_path / "log.csv", "rss", names, {"rsu": "north"})
    assert row.tolist()[:5] == (T0_NS, T0_NS, "north", "car1", -61.5)
    with pytest.raises(InputError, match="no column Noise"):
        read_table(tmp_path / "log.csv", "rss", names | {"noise_dbm": "Noise"}, {"rsu": "north"})


def test_a_named_site_replaces_the_recordings_own(folder):
    (folder / "site.yaml").unlink()
    with pytest.raises(InputError, match="--site"):
        read_recording(folder)
    assert listed(read_recording(folder, SITE).rss) == listed(sample().rss)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("table", ["claims", "rss", "truth"])
def test_fuzzed_tables_load_or_are_refused(tmp_path, table):
    write_recording(sample(4), tmp_path / "run")
    path, loaded = tmp_path / "run" / f"{table}.csv", 0
    for mutant in mutations(path.read_bytes().replace(b"1657039903,", b"2022-07-05 16:51,"), 200):
        path.write_bytes(mutant)
        with suppress(InputError):
            loaded += np.all(read_recording(path.parent, SITE).rss["time_ns"] >= 0)
    assert 0 < loaded < 200


def test_real_recordings_load_without_a_note(real_data):
    powder, feup = (read_recording(real_data / name, honest=True) for name in ("powder", "feup"))
    assert (len(powder.claims), len(powder.site.rsus)) == (2884, 22)
    assert powder.notes == feup.notes == ()
