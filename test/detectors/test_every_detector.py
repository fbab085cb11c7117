"""What the engine expects of any detector. A new one is picked up here without further work."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lvs_ros import detectors
from lvs_ros.engine.traffic import Traffic
from lvs_ros.engine.windows import END_OF_TIME_NS, Windows, observe
from lvs_ros.errors import CannotTrain
from lvs_ros.simulation import load_scenario, simulate

KINDS = detectors.available()
ACCUSATIONS = {"rejected", "spoofing", "jamming"}


def crossing(seed, duration_s, vehicles, window_s=0.5, **changes):
    return simulate(
        load_scenario("crossing").changed(
            seed=seed,
            duration_s=duration_s,
            site={"window_s": window_s},
            traffic={"vehicles": vehicles, "trip_s": None if window_s > 1 else 30},
            **changes,
        )
    )


def train(kind, recording):
    honest = observe(recording.site, recording.claims, recording.rss)
    return kind.train(honest, recording.site, np.random.default_rng(0))


@pytest.fixture(scope="module", params=sorted(KINDS))
def kind(request):
    return KINDS[request.param]


@pytest.fixture(scope="module")
def parameters(kind):
    return train(kind, crossing(1, 240, 4))


@pytest.fixture(scope="module")
def traffic():
    lie = {"kind": "constant_offset", "vehicles": ["car2"], "start_s": 12, "distance_m": 70}
    return crossing(2, 60, 3, attacks=[lie])


@pytest.fixture
def run(kind, parameters):
    def run(recording, cuts_ns=(), parameters=parameters):
        """The detector's columns by time and vehicle, with windows closed at each of `cuts_ns`."""
        detector, windows = kind(parameters, recording.site, 0), Windows(recording.site)
        claims, rss, parts = recording.claims, recording.rss, []
        for now_ns in [*cuts_ns, END_OF_TIME_NS]:
            seen = windows.step(Traffic(claims, rss, now_ns))
            claims, rss = claims[:0], rss[:0]
            if seen is not None:
                columns = detector.step(seen)
                part = pd.DataFrame({name: columns[name] for name in kind.columns})
                parts.append(part.assign(time_ns=seen.time_ns, vehicle=seen.vehicle))
        return pd.concat(parts).set_index(["time_ns", "vehicle"]).sort_index()

    return run


def words(table):
    return {value for value in table.to_numpy(object).ravel() if isinstance(value, str)}


def assert_same(left, right):
    pd.testing.assert_frame_equal(left, right, check_exact=True, check_dtype=False)


def test_parameters_are_arrays_that_a_model_file_can_hold(parameters):
    assert parameters
    for name, array in parameters.items():
        assert np.asarray(array).dtype.kind in "biuf", name


def test_gives_each_declared_column_for_every_row(kind, parameters, traffic):
    seen = observe(traffic.site, traffic.claims, traffic.rss)
    columns = kind(parameters, traffic.site, 0).step(seen)
    for name, blank in kind.columns.items():
        assert columns[name].shape == (len(seen),)
        if isinstance(blank, str):
            assert {type(value) for value in columns[name]} == {str}
        else:
            assert not np.isinf(columns[name]).any()


def test_leaves_the_observations_as_they_were(kind, parameters, traffic):
    seen, untouched = (observe(traffic.site, traffic.claims, traffic.rss) for _ in range(2))
    kind(parameters, traffic.site, 0).step(seen)
    np.testing.assert_equal(vars(seen), vars(untouched))


def test_results_do_not_depend_on_where_batches_are_cut(run, traffic):
    start_ns = traffic.claims["time_ns"][0]
    steps = np.random.default_rng(0).choice([0.5, 0.5, 0.5, 2, 7], 28)
    assert_same(run(traffic, start_ns + (steps.cumsum() * 1e9).astype(np.int64)), run(traffic))


def test_results_do_not_depend_on_the_slot(kind, parameters, traffic):
    seen = observe(traffic.site, traffic.claims, traffic.rss)
    moved = replace(seen, slot=40 - seen.slot)
    first, second = (kind(parameters, traffic.site, 0).step(s) for s in (seen, moved))
    np.testing.assert_equal(first, second)


def test_a_slot_keeps_nothing_of_its_last_vehicle(kind, parameters, traffic):
    seen = observe(traffic.site, traffic.claims, traffic.rss)
    handed_on = np.where(seen.vehicle == "car4", seen.slot[seen.vehicle == "car1"][0], seen.slot)
    # car1 is renamed while it lingers, so that the two never hold the slot at once.
    gone = (seen.vehicle == "car1") & (seen.time_ns >= seen.time_ns[seen.vehicle == "car4"][0])
    handed_on[gone] = seen.slot.max() + 1
    fresh = seen.fresh | (gone & (np.cumsum(gone) == 1))
    first, second = (
        kind(parameters, traffic.site, 0).step(s)
        for s in (seen, replace(seen, slot=handed_on, fresh=fresh))
    )
    for name in kind.columns:
        np.testing.assert_equal(*(c[name][seen.vehicle == "car4"] for c in (first, second)))


def test_results_do_not_depend_on_other_vehicles(kind, run, traffic):
    if getattr(kind, "pools_vehicles", False):
        pytest.skip("it learns the state of the site from all vehicles")
    alone = replace(
        traffic,
        claims=traffic.claims[traffic.claims["vehicle"] == "car2"],
        rss=traffic.rss[np.isin(traffic.rss["vehicle"], ["car2", ""])],
    )
    together, apart = (run(r).xs("car2", level="vehicle") for r in (traffic, alone))
    pd.testing.assert_frame_equal(together, apart, rtol=1e-9, check_dtype=False)


@pytest.mark.parametrize("missing", ["claims", "rss"])
def test_missing_evidence_neither_verifies_nor_accuses(run, traffic, missing):
    rows = getattr(traffic, missing)
    result = run(replace(traffic, **{missing: rows[rows["vehicle"] != "car3"]}))
    said = words(result.xs("car3", level="vehicle"))
    assert not said & {"verified", "rejected", "spoofing"}
    assert missing == "claims" or "jamming" not in said


def test_a_vehicle_that_has_fallen_silent_is_not_verified_or_accused(run, traffic):
    last_ns = traffic.claims["time_ns"][traffic.claims["vehicle"] == "car1"][-1]
    lingering = run(traffic).xs("car1", level="vehicle").loc[last_ns:]
    assert len(lingering) > 2
    assert not words(lingering) & (ACCUSATIONS | {"verified"})


def test_windows_without_any_vehicle_give_no_rows(run, traffic):
    idle = replace(
        traffic, claims=traffic.claims[:0], rss=traffic.rss[traffic.rss["vehicle"] == ""]
    )
    assert run(idle).empty


def test_an_absent_rsu_does_not_turn_honest_vehicles_into_attackers(run, traffic):
    def accused_share(recording):
        honest = run(recording).drop("car2", level="vehicle")
        return honest.isin(ACCUSATIONS).any(axis=1).mean()

    without = replace(traffic, rss=traffic.rss[traffic.rss["rsu"] != "northeast"])
    assert accused_share(without) <= accused_share(traffic) + 0.08


def test_a_claim_from_the_other_side_of_the_world_overflows_nothing(run, traffic):
    claims = traffic.claims.copy()
    claims["latitude"][50::7], claims["longitude"][50::7] = -47.0, -168.0
    numbers = run(replace(traffic, claims=claims)).select_dtypes("number")
    assert not np.isinf(numbers.to_numpy()).any()


@pytest.mark.parametrize(("window_s", "samples"), [(0.05, 400), (60, 300), (1, 30), (1, 1)])
def test_trains_on_little_at_any_rate_or_says_why_not(kind, run, window_s, samples):
    recording = crossing(3, window_s * samples, 1, window_s)
    try:
        parameters = train(kind, recording)
    except CannotTrain as error:
        assert samples < 300 or window_s < 1, error
    else:
        assert len(run(recording, parameters=parameters)) >= samples


def test_trains_on_a_parked_vehicle_or_says_why_not(kind, run):
    recording = crossing(4, 150, 1, attacks=[{"kind": "frozen"}])
    recording.rss["rss_dbm"] = np.where(recording.rss["vehicle"] == "", np.nan, -60)
    recording.claims[["latitude", "longitude"]] = recording.claims[["latitude", "longitude"]][0]
    try:
        parameters = train(kind, recording)
    except CannotTrain as error:
        assert str(error)
    else:
        numbers = run(recording, parameters=parameters).select_dtypes("number")
        assert not np.isinf(numbers.to_numpy()).any()
