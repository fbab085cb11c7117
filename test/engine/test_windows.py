import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvs_ros.engine.reductions import median
from lvs_ros.engine.traffic import CLAIM, RSS, Traffic, make_rows
from lvs_ros.engine.windows import END_OF_TIME_NS, Windows, observe
from lvs_ros.site import Site

T0, SECOND = 1_700_000_000 * 10**9, 10**9
SITE = Site(rsus=[{"id": name, "latitude": 48, "longitude": 11} for name in "ab"])
NO_CLAIMS, NO_RSS = np.empty(0, CLAIM), np.empty(0, RSS)


def at(seconds):
    return T0 + np.rint(np.multiply(seconds, SECOND)).astype(np.int64)


def claims(seconds, east_m=0.0, vehicle="car", **fields):
    place = np.column_stack(np.broadcast_arrays(east_m, np.zeros(len(seconds))))
    latitude, longitude = SITE.frame().to_geodetic(place)
    place = {"latitude": latitude, "longitude": longitude}
    return make_rows(CLAIM, at(seconds), vehicle=vehicle, **place | fields)


def readings(seconds, rss_dbm=-60.0, vehicle="car", rsu="a", **fields):
    return make_rows(RSS, at(seconds), vehicle=vehicle, rsu=rsu, rss_dbm=rss_dbm, **fields)


def test_a_window_closes_at_its_deadline_and_later_rows_are_counted():
    windows = Windows(SITE)
    assert windows.step(Traffic(claims([0.5]), NO_RSS, at(1.25) - 1)) is None
    late = readings([0.9, 0.9], rsu=["a", "b"], received_ns=[at(1.25) - 1, at(1.25)])
    seen = windows.step(Traffic(NO_CLAIMS, late, at(1.25)))
    np.testing.assert_array_equal(seen.rss_dbm, [[-60, np.nan]])
    np.testing.assert_array_equal(seen.rsu_alive, [[True, False]])
    assert windows.drops == {"rss_late": 1}


def test_unusable_rows_are_counted_by_cause():
    windows = Windows(SITE)
    told = [claims([0, 0]), claims([0.1], latitude=np.nan), claims([0.2], latitude=91)]
    told += [claims([9], received_ns=at(0)), claims([0], vehicle="x" * 65)]
    heard = [readings([0], rsu="c"), readings([0], 5), readings([0, 0])]
    seen = windows.step(Traffic(np.concatenate(told), np.concatenate(heard), at(2)))
    assert seen.vehicle.tolist() == ["car"]
    assert set(windows.drops.values()) == {1}
    assert set(windows.drops) == {
        *(
            f"claim_{c}"
            for c in ("duplicate", "no_fix", "bad_position", "future", "bad_vehicle_id")
        ),
        *(f"rss_{cause}" for cause in ("unknown_rsu", "bad_value", "duplicate")),
    }


def test_a_silent_vehicle_lingers_three_seconds_and_a_long_silence_costs_nothing():
    seen = observe(SITE, claims([0, 10**8]), NO_RSS)
    assert ((seen.time_ns - T0) // SECOND).tolist() == [0, 1, 2, 3, *range(10**8, 10**8 + 4)]
    assert np.flatnonzero(seen.fresh).tolist() == [0, 4]


def test_velocity_is_as_stated_or_else_differenced():
    told = claims([0, 2, 3], [0, 10, 11], speed_mps=[np.nan, np.nan, 7], heading_deg=0)
    seen = observe(SITE, told, NO_RSS)
    expected = [[np.nan, np.nan], [5, 0], [0, 7]]
    np.testing.assert_allclose(seen.velocity_mps[seen.claimed], expected, atol=1e-6)


def test_invented_ids_neither_push_out_nor_lock_out_a_vehicle_that_is_heard():
    site = SITE.model_copy(update={"max_vehicles": 5})
    flood = claims(np.repeat([1, 2], 100), vehicle=[f"a{n}" for n in range(200)])
    seen = observe(site, flood, readings([0, 2, 2], vehicle=["old", "old", "young"]))
    assert seen.slot.max() == 4
    assert {"old", "young"} <= set(seen.vehicle[seen.time_ns == at(2)])
    assert np.count_nonzero(seen.fresh[seen.vehicle == "old"]) == 1


@given(st.integers(0, 2**32), st.lists(st.floats(0, 30), max_size=6))
def test_neither_order_nor_batching_changes_what_detectors_see(seed, cuts):
    rng = np.random.default_rng(seed)
    who, when = rng.choice(["p", "q", "r"], (2, 40)), rng.integers(0, 60, (2, 40)) / 2
    told = claims(when[0], rng.integers(0, 3, 40), who[0].astype(object))
    heard = readings(when[1], rng.integers(-62, -59, 40), who[1].astype(object))
    whole, windows = observe(SITE, told, heard), Windows(SITE)
    first = Traffic(rng.permutation(told), rng.permutation(heard), 0)
    rest = (Traffic(NO_CLAIMS, NO_RSS, now) for now in [*at(sorted(cuts)), END_OF_TIME_NS])
    parts = [seen for seen in map(windows.step, [first, *rest]) if seen is not None]
    for name in ("time_ns", "vehicle", "fresh", "position_m", "velocity_mps", "rss_dbm", "frames"):
        joined = np.concatenate([getattr(part, name) for part in parts])
        np.testing.assert_array_equal(joined, getattr(whole, name), name)


@given(st.lists(st.tuples(st.integers(-99, -1), st.integers(1, 5)), min_size=1, max_size=12))
def test_the_weighted_median_is_the_median_of_the_frames(rows):
    values, frames = np.array(rows, float).T
    found = median(np.ones(len(rows), np.int64), values, frames, 2)
    assert np.isnan(found[0])
    assert found[1] == pytest.approx(np.median(values.repeat(frames.astype(int))))
