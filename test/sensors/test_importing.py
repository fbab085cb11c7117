import math
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import pytest
from lab_support import (
    CAR1,
    SECOND,
    START,
    STRANGER,
    dot11,
    lab_site,
    nmea_epoch,
    pcap,
    radiotap,
    site_file,
)
from typer.testing import CliRunner

from lvs_ros.cli.main import app
from lvs_ros.errors import InputError
from lvs_ros.recordings.files import read_recording
from lvs_ros.sensors.inspection import inspect_file

SITE = lab_site()
FRAME = SITE.frame()
SECONDS = 120


def place_m(second):
    return 80 * math.cos(second / 11), 70 * math.sin(second / 7)


def signal(rsu, second):
    return round(
        -20 - 25 * math.log10(5 + math.dist(place_m(second), SITE.rsu_positions_m()[rsu, :2]))
    )


@pytest.fixture(scope="module")
def heard():
    """By RSU: (time, packet) of a 5 Hz beacon of which every fifth frame is lost."""
    generator = np.random.default_rng(0)
    return {
        name: [
            (START + n * SECOND // 5 + SECOND // 10, radiotap(dot11(sender, n), dbm))
            for n in range(5 * SECONDS)
            for sender, dbm in (
                (CAR1, signal(rsu, n / 5 + 0.1) + generator.integers(-3, 4)),
                (STRANGER, -30),
            )
            if n % 5 != 2 or n < 5
        ]
        for rsu, name in enumerate(SITE.rsu_ids)
    }


@pytest.fixture
def lab(tmp_path, monkeypatch, heard):
    monkeypatch.chdir(tmp_path)
    site_file(tmp_path)

    def write(ahead_s=(0, 0, 0), fixes_ahead_s=0, kinds="GGA RMC"):
        for (name, packets), seconds in zip(heard.items(), ahead_s, strict=True):
            shifted = [(at + round(seconds * SECOND), packet) for at, packet in packets]
            (tmp_path / f"{name}.pcap").write_bytes(pcap(shifted))
        times = [START + (n + fixes_ahead_s) * SECOND for n in range(SECONDS)]
        places = zip(*FRAME.to_geodetic([place_m(n) for n in range(SECONDS)]), strict=True)
        log = (nmea_epoch(at, *place, kinds=kinds) for at, place in zip(times, places, strict=True))
        (tmp_path / "car1.nmea").write_bytes(b"".join(log))
        return [*(f"--rsu={name}={name}.pcap" for name in heard), "--vehicle=car1=car1.nmea"]

    return write


def run(*arguments):
    command = ["import", "--site=site.yaml", "--out=laps", "--overwrite", *arguments]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return read_recording("laps"), result.output


def assert_in_step(recording):
    rss = recording.rss[recording.rss["vehicle"] != ""]
    assert set(rss["vehicle"]) == {"car1"}
    assert recording.claims["time_ns"].tolist() == [START + n * SECOND for n in range(SECONDS)]
    for number, name in enumerate(SITE.rsu_ids):
        own = rss[rss["rsu"] == name]
        assert own["time_ns"].tolist() == recording.claims["time_ns"].tolist()
        true_dbm = [signal(number, n + 0.5) for n in range(0, SECONDS, 10)]
        np.testing.assert_allclose(own["rss_dbm"][::10], true_dbm, atol=4)
        assert set(own[["frames", "frames_lost"]][1:].tolist()) == {(4, 1)}


def test_captures_and_a_log_become_a_recording_without_bystanders(lab, tmp_path):
    recording, output = run(*lab())
    assert_in_step(recording)
    assert "--offset" not in output
    written = "".join(file.read_text() for file in (tmp_path / "laps").iterdir())
    assert STRANGER.hex(":") not in written + output


@pytest.mark.parametrize("ahead_s", [(2.345, 0, -0.7), (-86_400 * 400, 7200, 0)])
def test_offsets_between_captures_are_measured_and_corrected(lab, ahead_s):
    recording, output = run(*lab(ahead_s))
    assert_in_step(recording)
    assert f"{-ahead_s[0]:+.3f} s" in output


def test_an_offset_of_the_fixes_is_reported_with_its_cure(lab):
    files = lab(fixes_ahead_s=18)
    output = run(*files)[1]
    assert output.count("--offset") == 1
    advised = float(output.partition("--offset car1=")[2].split()[0])
    assert advised == pytest.approx(-18, abs=0.5)
    assert_in_step(run(*files, "--offset=car1=-18")[0])


def test_files_that_do_not_overlap_are_refused_with_the_gap(lab):
    files = lab(ahead_s=(7200,) * 3)
    with pytest.raises(InputError, match=r"start \+7,200\.0 s"):
        run(*files)
    assert_in_step(run(*files, "--offset=east=-7200")[0])


@pytest.mark.parametrize("fault", [{"kinds": "GGA"}, {"fixes_ahead_s": -1024 * 604_800}])
def test_a_missing_or_rolled_over_date_is_taken_from_the_captures(lab, fault):
    assert_in_step(run(*lab(**fault))[0])


def test_a_capture_that_paused_leaves_its_rsu_absent(lab, heard, tmp_path):
    files = lab()
    kept = [(at, packet) for at, packet in heard["east"] if not 10 <= (at - START) / SECOND < 100]
    kept = [(at, packet) for at, packet in kept if not 3 <= (at - START) / SECOND < 6]
    (tmp_path / "east.pcap").write_bytes(pcap(kept))
    rss = run(*files)[0].rss
    alive = set((rss["time_ns"][rss["rsu"] == "east"] - START) // SECOND)
    assert alive == {*range(10), *range(100, SECONDS)}


@pytest.mark.parametrize("from_s", [20, 60])
def test_a_clock_that_was_stepped_during_a_capture_is_named(lab, heard, tmp_path, from_s):
    files = lab()
    assert "stepped" not in run(*files)[1]
    stepped = [(at + 3 * SECOND * (at > START + from_s * SECOND), p) for at, p in heard["east"]]
    (tmp_path / "east.pcap").write_bytes(pcap(stepped))
    assert "north or east was stepped" in run(*files)[1]


@pytest.mark.parametrize("options", [[], ["--rss-vehicle=car1"]])
def test_the_table_of_lvs_inspect_is_read_without_its_bystanders(lab, heard, options):
    files = ["--rsu=east=east.csv", lab()[-1]]
    inspect_file(Path("east.pcap"), Path("east.csv"))
    rss = run(*files, *options)[0].rss
    assert rss["vehicle"].tolist() == ["car1"] * (len(heard["east"]) // 2)


def test_every_spelling_of_an_address_and_of_no_reading_is_understood(lab, tmp_path):
    ours = ["020000000001", "2:0:0:0:0:1", "0200.0000.0001"]
    rows = [f"{name},-60,0" for name in (*ours, STRANGER.hex().upper(), "Apple_12:34:56")]
    rows += [f"car1,{dbm},-90" for dbm in (0, -127, -128)]
    lines = ["vehicle,rss_dbm,noise_dbm,time", *(f"{row},{START // SECOND}" for row in rows)]
    (tmp_path / "east.csv").write_text("\n".join(lines))
    rss = run("--rsu=east=east.csv", lab()[-1])[0].rss
    assert rss[["vehicle", "rss_dbm"]].tolist() == [("car1", -60)] * len(ours)
    assert np.isnan(rss["noise_dbm"]).all()


def test_a_labs_own_tables_are_mapped(lab, tmp_path):
    lab()
    (tmp_path / "sniffer.csv").write_text(
        "Stamp;Node;Source;Signal\n"
        f"{START // 10**6 + 250};NORTH;{CAR1.hex('-').upper()};-61,5\n"
        f"{START // 10**6 + 300};north;{STRANGER.hex(':')};-30\n"
    )
    moment = datetime.fromtimestamp(START // SECOND, timezone.utc).isoformat()
    (tmp_path / "gps.csv").write_text(f"UTC,Lat,Lon\n{moment},40.0001,-84.0002\n")
    names = "rss.time=Stamp rsu=Node vehicle=Source rss_dbm=Signal"
    names += " claims.time=UTC latitude=Lat longitude=Lon"
    options = [f"--column={name}" for name in names.split()]
    recording, _ = run("--rss=sniffer.csv", "--vehicle=car1=gps.csv", "--time-unit=ms", *options)
    assert recording.rss[["time_ns", "rsu", "vehicle", "rss_dbm"]].tolist() == [
        (START + SECOND // 4, "north", "car1", -61.5)
    ]
    assert recording.claims[["time_ns", "vehicle", "longitude"]].tolist() == [
        (START, "car1", -84.0002)
    ]


def test_readings_that_name_no_vehicle_need_to_be_told_whose(lab, tmp_path):
    files = ["--rsu=east=east.csv", lab()[-1]]
    (tmp_path / "east.csv").write_text(f"time,rss_dbm\n{START // SECOND},-70\n")
    with pytest.raises(InputError, match="no column vehicle"):
        run(*files)
    rss = run(*files, "--rss-vehicle=car1")[0].rss
    assert rss[["rsu", "vehicle", "rss_dbm"]].tolist() == [("east", "car1", -70)]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--rsu=south=north.pcap", "no RSU 'south'"),
        ("--rsu=north.pcap", "needs a name"),
        ("--rsu=west=north.pcap", "named twice"),
        ("--rsu=north=car1.nmea", "not a pcap"),
        ("--vehicle=car2=gone.nmea", "does not exist"),
        ("--offset=car9=1", "no RSU or vehicle"),
        ("--offset=car1=nan", "needs seconds"),
        ("--column=signal=x", "'signal' is not"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(lab, tmp_path, argument, message):
    with pytest.raises(InputError, match=message):
        run(*lab(), argument)
    assert not (tmp_path / "laps").exists()
