import csv
import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lvs_ros.recordings import csv_writer, write_csv
from lvs_ros.recordings.cells import (
    BadCell,
    number_text,
    number_texts,
    read_numbers,
    read_texts,
    read_times,
    safe_text,
    seconds_text,
)


@pytest.mark.parametrize(
    "cell",
    [
        "1657039903.1",
        " 1657039903,100 ",
        "1657039903.100000000",
        f"{1657039903.1:.9f}",
        f"{1657039903.1:.18e}",
        repr(math.nextafter(1657039903.1, 0)),
        "2022-07-05T16:51:43.1Z",
        "2022-07-05 16:51:43,1",
        "2022-07-05 16:51:43.100 UTC",
        "2022-07-05T10:51:43.1-06:00",
        "2022-07-05 18:51:43.1 +0200",
        "20220705T165143.1Z",
        "2022/7/5 16:51:43.1",
        "05.07.2022 16:51:43.1",
        "5 Jul 2022 16:51:43.1",
        "July 5, 2022, 16:51:43.1",
    ],
)
def test_a_time_lands_exactly_in_its_window(cell):
    assert read_times([cell]).tolist() == [1_657_039_903_100_000_000]


def test_a_true_nanosecond_before_a_window_stays_before_it():
    assert read_times(["1657039903.099999999"]).tolist() == [1_657_039_903_099_999_999]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("1657039903100", "milliseconds"),
        ("1657039903100000", "microseconds"),
        ("1657039903100000000", "nanoseconds"),
        ("1.65704E+09", "rounded by a spreadsheet"),
        ("05/07/2022 16:51:43", "one meaning"),
        ("2022-07-05 4:51:43 PM", "one meaning"),
        ("2022-07-05 16:51:43 CEST", "one meaning"),
        ("2022-13-05 16:51:43", "not a time"),
        ("1969-07-20 20:17:40", "1970"),
        ("16:51:43", "one meaning"),
    ],
)
def test_a_doubtful_time_is_refused_with_its_cause(cell, cause):
    with pytest.raises(BadCell, match=cause):
        read_times([cell, cell])


@given(st.integers(0, 4 * 10**18))
def test_times_come_back_unchanged(time_ns):
    assert read_times([seconds_text(time_ns)]).tolist() == [time_ns]


@given(st.floats())
def test_numbers_come_back_unchanged(value):
    np.testing.assert_equal(read_numbers([number_text(value)]), [value])


@given(st.lists(st.floats() | st.floats(-1e3, 1e3)))
@example([0.0, -0.0, 100.0, 1e-4, 9.9e-5, 1e-7, 1e15, 1e16, math.nan, -math.inf])
def test_a_column_of_numbers_is_written_as_each_would_be(values):
    assert number_texts(np.array(values, float)) == list(map(number_text, values))


@given(st.text() | st.text("'=+-@%;20 \t\n\x1b"))
@example("=1+1")
@example("a;=1+1")
@example("'=1+1")
@example("\x1b[2J")
def test_text_is_inert_and_comes_back_unchanged(text):
    cell = safe_text(text)
    assert cell.isprintable()
    assert not any(part.lstrip().startswith(tuple("=+-@")) for part in cell.split(";"))
    assert read_texts([cell]).tolist() == [text]


def test_the_writer_gives_seconds_and_empty_cells(tmp_path):
    path = tmp_path / "out.csv"
    with csv_writer(path) as append:
        append({"time_ns": np.array([1657039903100000000]), "id": ['a,"b"'], "x": [-1.5]})
        append({"time_ns": [1657039904000000000], "id": ["-1"], "x": np.array([np.nan])})
        assert not path.exists()
    assert list(csv.reader(path.read_text().splitlines())) == [
        ["time", "id", "x"],
        ["1657039903.1", 'a,"b"', "-1.5"],
        ["1657039904", "'-1", ""],
    ]


def test_a_table_without_rows_has_its_header(tmp_path):
    write_csv(tmp_path / "out.csv", {"time_ns": [], "id": []})
    assert (tmp_path / "out.csv").read_text() == "time,id\n"
