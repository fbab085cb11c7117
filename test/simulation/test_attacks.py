"""Each attack does what it says, labels it, and leaves the rest alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from lvs_ros.cli.main import app
from lvs_ros.engine.traffic import CLAIM, RSS, make_rows
from lvs_ros.errors import InputError
from lvs_ros.recordings.files import read_recording
from lvs_ros.recordings.recording import Recording
from lvs_ros.simulation import inject, load_scenario, simulate
from lvs_ros.simulation.attacks import KINDS, load_attacks, parse_attack
from lvs_ros.simulation.attacks.base import stated_velocity
from lvs_ros.simulation.attacks.informed import kl_optimal_claims

HONEST = simulate(load_scenario("demo").changed(attacks=(), site={"window_s": 0.5}, duration_s=120))
ZERO_NS = 1_700_000_000 * 10**9
LIES = [
    "random",
    "kl_optimal",
    "on_road",
    "constant_offset",
    "random_offset",
    "constant_position",
    "random_position",
    "drift",
    "frozen",
    "replay",
]


def bare(recording):
    """Only the required columns, out of order, and without truth or heartbeats."""
    claims, rss = recording.claims[::-1], recording.rss[np.isfinite(recording.rss["rss_dbm"])]
    return Recording(
        recording.site,
        make_rows(
            CLAIM, claims["time_ns"], **{k: claims[k] for k in ("vehicle", "latitude", "longitude")}
        ),
        make_rows(RSS, rss["time_ns"], **{k: rss[k] for k in ("rsu", "vehicle", "rss_dbm")}),
    )


def local(rows):
    return HONEST.site.frame().to_local(rows["latitude"], rows["longitude"])


def during(rows, start_s=40, end_s=60):
    return (rows["time_ns"] >= ZERO_NS + start_s * 10**9) & (
        rows["time_ns"] < ZERO_NS + end_s * 10**9
    )


def same(first, second):
    return pd.DataFrame(first).equals(pd.DataFrame(second))


def attacked(kind, source=HONEST, **settings):
    return inject(source, [{"kind": kind, "start_s": 40, "end_s": 60, **settings}])


def lie(kind, **settings):
    """car1's false claims, and their displacement from its honest ones."""
    rows = during(HONEST.claims) & (HONEST.claims["vehicle"] == "car1")
    claims = attacked(kind, vehicles=["car1"], **settings).claims[rows]
    return claims, local(claims) - local(HONEST.claims[rows])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("source", [HONEST, bare(HONEST)], ids=["full", "bare"])
def test_every_kind_changes_only_its_own_time_in_a_copy(kind, source):
    before = source.claims.copy(), source.rss.copy(), source.truth.copy()
    result, untouched = attacked(kind, source), inject(source, [])
    assert all(map(same, before, (source.claims, source.rss, source.truth)))
    assert not (same(result.claims, untouched.claims) and same(result.rss, untouched.rss))
    for table in ("claims", "rss", "truth"):
        new, old = getattr(result, table), getattr(untouched, table)
        assert same(new[~during(new)], old[~during(old)])
        assert same(new, getattr(attacked(kind, source), table))
    label = "spoofing" if kind in (*LIES, "sybil") else "jamming" if kind == "jammer" else "none"
    assert set(result.truth["attack"]) == {"none", label}


@pytest.mark.parametrize("kind", LIES)
def test_a_lie_leaves_the_radio_and_the_true_track_alone(kind):
    result = attacked(kind, vehicles=["car1"])
    assert same(result.rss, HONEST.rss)
    assert np.array_equal(local(result.truth), local(HONEST.truth))
    lying = during(result.truth) & (result.truth["vehicle"] == "car1")
    assert np.array_equal(result.truth["attack"] == "spoofing", lying)
    assert same(result.claims[~lying], HONEST.claims[~lying])
    assert np.isnan(attacked(kind, bare(HONEST)).claims["speed_mps"]).all()


@pytest.mark.parametrize("kind", ["random", "kl_optimal", "on_road", "random_offset"])
def test_lies_keep_their_least_distance(kind):
    assert np.linalg.norm(lie(kind, distance_m=60)[1], axis=1).min() >= 60 - 1e-6


def test_an_offset_has_its_size_and_bearing():
    assert np.abs(lie("constant_offset", distance_m=30, direction=90)[1] - [30, 0]).max() < 1e-6


def test_an_offset_ahead_runs_along_the_road():
    offset = lie("constant_offset", direction="ahead", start_s=40)[1][0]
    track = local(HONEST.claims[during(HONEST.claims) & (HONEST.claims["vehicle"] == "car1")])
    moved = next(step for step in track - track[0] if np.linalg.norm(step) > 15)
    assert offset @ moved / np.linalg.norm(moved) > 45


def test_drift_grows_at_its_rate_with_velocities_to_match():
    claims, offset = lie("drift", rate_mps=2, direction=0)
    assert offset[:, 1] == pytest.approx(np.arange(40) * 0.5 * 2, abs=1e-6)
    honest = HONEST.claims[during(HONEST.claims) & (HONEST.claims["vehicle"] == "car1")]
    assert np.abs(stated_velocity(claims) - stated_velocity(honest) - [0, 2]).max() < 0.01


@pytest.mark.parametrize("kind", ["frozen", "constant_position"])
def test_a_fixed_claim_stands_still(kind):
    claims, _ = lie(kind)
    assert np.ptp(local(claims), axis=0).max() == 0
    assert not claims["speed_mps"].any()


@pytest.mark.parametrize("kind", ["on_road", "replay"])
def test_borrowed_claims_were_once_honest(kind):
    claims, offset = lie(kind)
    apart_m = np.linalg.norm(local(claims)[:, None] - local(HONEST.claims), axis=2)
    assert apart_m.min(axis=1).max() < 1e-3
    age_s = (claims["time_ns"] - HONEST.claims["time_ns"][apart_m.argmin(axis=1)]) / 1e9
    assert age_s.min() >= 10 if kind == "replay" else np.linalg.norm(offset, axis=1).mean() <= 100


def test_claims_for_which_no_lie_exists_stay_honest_and_say_so():
    result = inject(HONEST, [{"kind": "replay", "min_age_s": 30}])
    changed = result.claims["latitude"] != HONEST.claims["latitude"]
    assert np.array_equal(result.truth["attack"] == "spoofing", changed)
    assert not changed[during(result.claims, 0, 30)].any()
    assert f"{np.sum(~changed)} claims" in result.notes[0]
    with pytest.raises(InputError, match="distance_m"):
        attacked("on_road", distance_m=5000)


def test_the_kl_optimal_liar_finds_a_mirror_image():
    masts = np.array([[-50.0, 0], [50, 0]])

    def signature(place):
        return 20 * np.log10(np.linalg.norm(place[:, None] - masts, axis=2))

    bounds = np.array([[-100.0, -100], [100, 100]])
    claim = kl_optimal_claims(np.array([[10.0, 60]]), 50, bounds, signature)
    assert claim[0] == pytest.approx([10, -60], abs=4)


def test_a_liar_can_change_its_power():
    change = (
        attacked("frozen", vehicles=["car1"], power_db=7).rss["rss_dbm"] - HONEST.rss["rss_dbm"]
    )
    lying = during(HONEST.rss) & (HONEST.rss["vehicle"] == "car1")
    assert np.nanmax(np.abs(change - 7 * lying)) < 1e-9


def test_false_identities_share_their_transmitters_signal():
    result = attacked("sybil", vehicles=["car1"], identities=2)
    rss = result.rss[during(result.rss)]
    own, ghost = (rss["rss_dbm"][rss["vehicle"] == name] for name in ("car1", "car1_sybil2"))
    assert np.array_equal(own, ghost, equal_nan=True)
    liars = set(result.truth["vehicle"][result.truth["attack"] == "spoofing"])
    assert liars == {"car1_sybil1", "car1_sybil2"}


def test_a_share_of_vehicles_lies_by_its_own_clock():
    trips = simulate(load_scenario("crossing").changed(duration_s=60, site={"window_s": 1}))
    truth = inject(
        trips, [{"kind": "drift", "share": 0.5, "start_s": 10, "per_vehicle": True}]
    ).truth
    assert (
        list(pd.Series(truth["vehicle"][truth["attack"] == "spoofing"]).value_counts()) == [20] * 6
    )


@pytest.mark.parametrize(("mode", "duty"), [("constant", 1), ("periodic", 0.5), ("reactive", 0)])
def test_a_jammer_raises_the_noise_by_its_link_budget(mode, duty):
    rss = attacked("jammer", mode=mode, east_m=45, north_m=0, power_dbm=10).rss
    noise = rss["noise_dbm"][during(rss) & (rss["rsu"] == "northeast") & (rss["vehicle"] == "")]
    jammed_dbm = 10 - 45 - 25 * np.log10(np.hypot(40, 4))
    assert np.mean(np.abs(noise - jammed_dbm) < 2) == duty
    assert np.mean(np.abs(noise + 99) < 2) == 1 - duty


def test_a_stronger_jammer_destroys_more_frames_and_at_last_the_claims():
    results = [attacked("jammer", power_dbm=power) for power in (-40, 10, 20, 80)]
    frames = [np.nansum(result.rss["frames"][during(result.rss)]) for result in results]
    assert frames[0] == np.nansum(HONEST.rss["frames"][during(HONEST.rss)])
    assert frames[0] > frames[1] > frames[2] > frames[3] == 0
    assert np.nansum(results[2].rss["frames"] + results[2].rss["frames_lost"]) == np.nansum(
        HONEST.rss["frames"] + HONEST.rss["frames_lost"]
    )
    assert not during(results[3].claims).any()
    assert same(attacked("jammer", power_dbm=80, blocks_claims=False).claims, HONEST.claims)


def test_a_jammed_rsu_without_loss_counts_is_still_alive():
    rss = attacked("jammer", bare(HONEST), power_dbm=80).rss
    assert set(rss["vehicle"][during(rss)]) == {""}
    assert set(rss["rsu"][during(rss)]) == set(HONEST.site.rsu_ids)


def test_receiver_faults():
    hit = during(HONEST.rss) & (HONEST.rss["rsu"] == "southwest")
    dead, stuck, step, drift = (
        attacked(kind, rsu="southwest").rss
        for kind in ("dead_rsu", "stuck_rsu", "gain_step", "gain_drift")
    )
    assert same(dead, HONEST.rss[~hit])
    assert pd.Series(stuck["rss_dbm"][hit]).nunique() == 1
    assert np.nanmax(np.abs(step["rss_dbm"] - HONEST.rss["rss_dbm"] - 6 * hit)) < 1e-9
    assert np.nanmax(drift["rss_dbm"] - HONEST.rss["rss_dbm"]) == pytest.approx(
        6 * 20 / 3600, abs=0.01
    )


def test_claims_without_a_fix_are_not_made_into_lies():
    blind = replace(attacked("gps_outage"), truth=HONEST.truth[:0])
    result = inject(blind, [{"kind": "constant_offset"}])
    assert np.array_equal(np.isnan(result.claims["latitude"]), during(result.claims))


def test_an_attack_typed_on_one_line():
    attack = parse_attack("Constant-Offset vehicles=007,no direction=Ahead distance_m=1e2")
    assert (attack.vehicles, attack.direction, attack.distance_m) == (("007", "no"), "ahead", 100)
    for text, message in (("drift 5", "key=value"), ("drift rate=5", "rate_mps"), ("", "one of")):
        with pytest.raises(InputError, match=message):
            parse_attack(text)


def test_the_commands_write_what_the_functions_give_and_keep_existing_recordings(tmp_path):
    def lvs(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    (tmp_path / "list.yaml").write_text("attacks: [{kind: dead_rsu, start_s: 3}]")
    lvs("simulate", "crossing", "--duration-s", 5, "--seed", 9, "--out", tmp_path / "a")
    options = ("--attacks", tmp_path / "list.yaml", "--attack", "drift share=0.5", "--seed", 2)
    lvs("inject", tmp_path / "a", *options, "--out", tmp_path / "b")
    honest = simulate(load_scenario("crossing").changed(duration_s=5, seed=9))
    attacks = [{"kind": "dead_rsu", "start_s": 3}, {"kind": "drift", "share": 0.5}]
    written, expected = read_recording(tmp_path / "b"), inject(honest, attacks, seed=2)
    assert all(same(getattr(written, t), getattr(expected, t)) for t in ("claims", "rss", "truth"))
    with pytest.raises(InputError, match="overwrite"):
        lvs("inject", tmp_path / "a", *options, "--out", tmp_path / "a")
    assert all(kind in lvs("inject", "--list").output for kind in KINDS)


def test_a_mistake_from_python_is_an_input_error_that_names_the_key():
    scenario = load_scenario("demo").changed(duration_s=1, attacks=[])
    with pytest.raises(InputError, match="did you mean duration_s"):
        scenario.changed(duration={"s": 1})
    with pytest.raises(InputError, match="did you mean vehicles"):
        inject(simulate(scenario), [{"kind": "drift", "vehicle": "car1"}])


def test_attacks_may_be_a_bare_list_and_ids_may_follow_a_space(tmp_path):
    (tmp_path / "list.yaml").write_text("- {kind: drift, vehicles: [a, b]}\n")
    assert load_attacks(tmp_path / "list.yaml") == (parse_attack("drift vehicles=a, b"),)


def test_a_lie_that_moves_no_claim_is_pointed_out():
    single = simulate(load_scenario("demo").changed(duration_s=0.1, attacks=[]))
    assert "moves no claim" in inject(single, ["frozen"]).notes[0]
    assert not inject(single, ["constant_offset"]).notes
