"""The accuracy figures of docs/detection.md, as Markdown tables.

python benchmarks/accuracy.py [--data FOLDER] [real] [crossing] [loss] [ablation]
"""

import argparse
import tarfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from lvs_ros import api
from lvs_ros.detectors.track import detector, jamming, motion, radio_map, receivers, training
from lvs_ros.engine.observations import Observations
from lvs_ros.engine.traffic import CLAIM, RSS, make_rows
from lvs_ros.engine.training import train_model
from lvs_ros.engine.windows import observe
from lvs_ros.evaluation.on_road import benchmark_error, on_road_trials, with_distance
from lvs_ros.evaluation.splits import ROTATIONS, cut_episodes, split
from lvs_ros.evaluation.windows import judge, last_windows
from lvs_ros.simulation import inject, load_scenario, simulate

DRAWS = 3
"""Pairings of liars with false tracks, per rotation."""
ALARMS = ["spoofing", "jamming"]
LATE = {"per_vehicle": True, "start_s": 10}
CROSSING_CASES = {
    "Honest": [],
    "Honest, 6 dB weaker": [{"kind": "power_change", "power_db": -6}],
    "Honest, 6 dB stronger": [{"kind": "power_change", "power_db": 6}],
    "Honest, an RSU dies": [{"kind": "dead_rsu", "start_s": 100}],
    "Jump of 10 m": [{"kind": "constant_offset", "distance_m": 10, **LATE}],
    "50 m along the road from the start": [{"kind": "constant_offset", "direction": "ahead"}],
    "The same, 10 dB stronger": [{"kind": "constant_offset", "direction": "ahead", "power_db": 10}],
    "100 m in any direction from the start": [{"kind": "constant_offset", "distance_m": 100}],
    "Replayed track": [{"kind": "replay", **LATE}],
    "Replayed track from the start": [{"kind": "replay"}],
    "Drift of 1 m/s, any direction": [{"kind": "drift", **LATE}],
    "Drift of 1 m/s along the road": [{"kind": "drift", "direction": "ahead", **LATE}],
}
DIAGONALS = [[[-90, -70], [0, 0], [90, 80]], [[-80, 90], [0, 0], [70, -90]]]
UNTRAINED_CASES = {
    "Honest, 6 m beside the training route": {"traffic": {"lane_offset_m": 8}},
    "Honest, 16 m beside it": {"traffic": {"lane_offset_m": 18}},
    "Honest, on two roads that training never saw": {"traffic": {"roads": DIAGONALS}},
    "Honest, GPS error 4 m and stated; 1.5 m in training": {"gps": {"error_m": 4}},
}


def show(rows: list[dict[str, object]]) -> None:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), end="\n\n", flush=True)


def on_road(honest: api.Recording, r_m: float, only: list[str]) -> tuple[pd.DataFrame, ...]:
    """Windows of the on-road liar's episodes, and of the unbroken held-out blocks."""
    honest = with_distance(honest, r_m)
    honest = replace(honest, site=honest.site.model_copy(update={"false_alarm_rate": 0.01}))
    episodes, blocks = [], []
    for rotation in range(ROTATIONS):
        learned, held_out = split(honest, rotation)
        model = train_model(learned.site, learned.claims, learned.rss, 0, only)
        blocks.append(judge(inject(held_out, []), model))
        for draw in range(DRAWS):
            rng = np.random.default_rng([draw, rotation])
            for trial in on_road_trials(cut_episodes(held_out), r_m, rng):
                windows = judge(trial, model, draw)
                ids = windows["vehicle"] + f"/{rotation}/{draw}"
                episodes.append(windows.assign(rotation=rotation * DRAWS + draw, vehicle=ids))
    return tuple(pd.concat(w).dropna(subset="claimed_latitude") for w in (episodes, blocks))


def first_claim_error(windows: pd.DataFrame, column: str = "score") -> float:
    return benchmark_error(windows.groupby("vehicle").head(1), column)


def inside_ellipse(windows: pd.DataFrame, site: api.Site) -> float:
    frame = site.frame()
    east, north = (
        frame.to_local(windows["estimated_latitude"], windows["estimated_longitude"])
        - frame.to_local(windows["claimed_latitude"], windows["claimed_longitude"])
    ).T
    ee, nn, en = (windows[f"estimated_{t}_m2"] for t in ("var_east", "var_north", "cov_east_north"))
    squared = (east**2 * nn + north**2 * ee - 2 * east * north * en) / (ee * nn - en**2)
    return float(np.mean(squared.dropna() <= -2 * np.log(0.05)))


def few_receivers(recording: api.Recording, count: int) -> api.Recording:
    ids = np.random.default_rng(0).choice(recording.site.rsu_ids, count, replace=False)
    site = recording.site.model_copy(
        update={"rsus": tuple(r for r in recording.site.rsus if r.id in ids)}
    )
    return replace(recording, site=site, rss=recording.rss[np.isin(recording.rss["rsu"], ids)])


def real(data: Path) -> None:
    powder, feup = (api.read_recording(data / name) for name in ("powder", "feup"))
    short = replace(powder, claims=powder.claims[:480])
    cases = [("POWDER", powder, r_m) for r_m in (100, 200, 400)] + [("FEUP", feup, 50)]
    cases += [
        ("POWDER, 5 receivers", few_receivers(powder, 5), 400),
        ("POWDER, 480 claims", short, 200),
    ]
    errors, rates = [], []
    for name, honest, r_m in cases:
        windows, blocks = on_road(honest, r_m, ["track", "lrt", "ml"])
        case = {"Data": name, "r": f"{r_m} m"}
        scores = {c: benchmark_error(windows, c) for c in ("score", "lrt_score", "ml_score")}
        scores |= {
            f"{c}, first claim": first_claim_error(windows, c) for c in ("score", "lrt_score")
        }
        errors.append(case | {column: f"{error:.3f}" for column, error in scores.items()})
        ends, lying = last_windows(windows), windows["truth"] == "spoofing"
        verified = (ends["verdict"] == "verified").groupby(ends["truth"]).mean()
        caught = (windows["verdict"] == "rejected")[lying].groupby(windows["vehicle"][lying]).any()
        shares = {
            "Honest windows with an alarm: episodes": windows["attack"][~lying].isin(ALARMS).mean(),
            "Whole blocks": blocks["attack"].isin(ALARMS).mean(),
            "Honest end verified": verified["none"],
            "Liars end verified": verified["spoofing"],
            "Liars rejected in 8 claims": caught.mean(),
            "Inside the 95% ellipse": inside_ellipse(blocks, honest.site),
        }
        rates.append(case | {column: f"{share:.1%}" for column, share in shares.items()})
    show(errors)
    show(rates)


def trips(recording: api.Recording, model: api.Model) -> pd.DataFrame:
    """The windows of whole 30 s trips, with `age_s` since each began."""
    windows = judge(recording, model)
    age_s = (windows["time_ns"] - windows.groupby("vehicle")["time_ns"].transform("min")) / 1e9
    return windows.assign(age_s=age_s)[age_s.groupby(windows["vehicle"]).transform("max") > 32]


def alarmed(windows: pd.DataFrame) -> float:
    return float(windows["attack"].isin(ALARMS).groupby(windows["vehicle"]).any().mean())


def simulated(**changes: object) -> tuple[api.Model, api.Recording]:
    """A model of the crossing, and later traffic on it."""
    scenario = load_scenario("crossing").changed(**changes)
    honest = simulate(scenario)
    model = train_model(honest.site, honest.claims, honest.rss, 0, ["track"])
    return model, simulate(scenario.changed(seed=101, duration_s=960))


def untrained_trips(case: str, model: api.Model) -> pd.DataFrame:
    scenario = load_scenario("crossing").changed(seed=102, duration_s=960, **UNTRAINED_CASES[case])
    return trips(simulate(scenario), model)


def jammers_found(model: api.Model, later: api.Recording, mode: str = "constant") -> float:
    """The share of 20 dBm jammers, each at a random place for 10 s, that are named within 3 s."""
    starts, rng = range(20, 940, 23), np.random.default_rng(0)
    places = (
        {"east_m": e, "north_m": n} for e, n in rng.uniform(-80, 80, (len(starts), 2)).tolist()
    )
    spells = [
        {"kind": "jammer", "mode": mode, "start_s": start, "end_s": start + 10, **place}
        for start, place in zip(starts, places, strict=True)
    ]
    verdicts = api.verify(inject(later, spells), model)
    since_s = (verdicts["time_ns"] - verdicts["time_ns"][0]) / 1e9
    called = since_s[verdicts["attack"] == "jamming"]
    return float(
        np.mean(
            [
                np.any((called >= s) & (called < s + 3))
                and not np.any((called > s - 1) & (called < s))
                for s in starts
            ]
        )
    )


def crossing() -> None:
    model, later = simulated()
    rows = []
    print(
        f"Honest windows with an alarm: {trips(later, model)['attack'].isin(ALARMS).mean():.3%}\n"
    )
    for case, attacks in CROSSING_CASES.items():
        windows = trips(inject(later, attacks), model)
        rows.append((case, alarmed(windows), windows["vehicle"].nunique()))
    for case in UNTRAINED_CASES:
        windows = untrained_trips(case, model)
        rows.append((case, alarmed(windows), windows["vehicle"].nunique()))
    rows.append(("Jammer, within 3 s", jammers_found(model, later), 40))
    rows.append(("Reactive jammer, within 3 s", jammers_found(model, later, "reactive"), 40))
    rows.append(
        (
            "Jammer, no noise readings",
            jammers_found(*simulated(radio={"noise_readings": "absent"})),
            40,
        )
    )
    show([{"Case": c, "Episodes with an alarm": f"{share:.1%}", "Of": n} for c, share, n in rows])


def rutgers_links(archive: Path) -> dict[tuple[int, str, str], np.ndarray]:
    """Each of 300 frames' RSS in dBm, NaN if lost, by injected noise, sender and receiver."""
    links = {}
    with tarfile.open(archive) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            noise, sender, receiver = Path(member.name).parts[-3:]
            number, rssi = np.array(tar.extractfile(member).read().split(), int).reshape(-1, 2).T
            valid, rss_dbm = (rssi < 95) & (number < 300), np.full(300, np.nan)
            rss_dbm[number[valid]] = rssi[valid] - 95
            links[int(noise.removeprefix("dbm")), sender.split("_")[1], receiver] = rss_dbm
    return links


def loss(data: Path) -> None:
    """Real frame loss: half of the senders train, the others meet 30 s of quiet and 30 of noise."""
    links = rutgers_links(data / "rutgers_noise" / "rutgers_noise.tar.gz")
    levels, senders, rsus = (sorted(set(part)) for part in zip(*links, strict=True))
    site = api.Site(window_s=0.1, rsus=[{"id": r, "latitude": 0, "longitude": 0} for r in rsus])

    def replayed(spells: list[int], who: list[str]) -> Observations:
        rows = [
            make_rows(
                RSS, (10**10 + 300 * spell + np.arange(300)) * 10**8, rsu=rsu, vehicle=sender,
                rss_dbm=rss_dbm, frames_lost=np.isnan(rss_dbm),
            )
            for spell, level in enumerate(spells)
            for (noise, sender, rsu), rss_dbm in links.items()
            if noise == level and sender in who
        ]  # fmt: skip
        return observe(site, np.empty(0, CLAIM), np.concatenate(rows))

    quiet, rows = jamming.learn_quiet(replayed(levels[:1], senders[::2]), 0.1), []
    for level in levels:
        seen = replayed([levels[0], level], senders[1::2])
        check = jamming.JammingCheck(quiet, np.array(jamming.MIN_THRESHOLDS), 0.1)
        named = check.step(seen)[300:330].any(axis=0)
        heard = np.isfinite(seen.rss_dbm)
        before, after = (heard[seen.window // 300 == n].sum(axis=0) for n in (0, 1))
        hurt = after < before / 2
        rows.append(
            {
                "Injected noise": f"{level} dBm",
                "Frames still delivered": f"{after.sum() / before.sum():.0%}",
                "Receivers that lost over half: named": f"{named[hurt].sum()} of {hurt.sum()}",
                "The others: named": f"{named[~hurt].sum()} of {(~hurt).sum()}",
            }
        )
    show(rows)


def never(test: str) -> AbstractContextManager[object]:
    """Switch one test off by putting its threshold out of reach."""

    def learn(*arguments: object) -> dict[str, np.ndarray]:
        learned = dict(training.learn(*arguments))
        return learned | {f"{test}_thresholds": learned[f"{test}_thresholds"] + 1e6}

    return mock.patch.object(detector.Track, "train", staticmethod(learn))


@contextmanager
def without_jumps() -> Iterator[None]:
    with never("jump"), mock.patch.object(motion, "MAX_THRESHOLD", np.inf):
        yield


@contextmanager
def without_map() -> Iterator[None]:
    with mock.patch.object(radio_map.linalg, "cho_solve", lambda _, residual: 0 * residual):
        yield


def without_trimming() -> AbstractContextManager[object]:
    return mock.patch.object(radio_map.ndimage, "maximum_filter", lambda density, _: 0 * density)


def ablation(data: Path) -> None:
    powder = api.read_recording(data / "powder")

    def error(first: bool = False) -> str:
        windows = on_road(powder, 200, ["track"])[0]
        return f"{first_claim_error(windows) if first else benchmark_error(windows):.3f}"

    def found(case: str) -> str:
        model, later = simulated()
        return f"{alarmed(trips(inject(later, CROSSING_CASES[case]), model)):.1%}"

    def loss_only() -> str:
        return f"{jammers_found(*simulated(radio={'noise_readings': 'absent'})):.1%}"

    def gain_drift() -> str:
        scenario = load_scenario("crossing").changed(
            seed=103, duration_s=3600, traffic={"vehicles": 4}
        )
        windows = trips(
            inject(simulate(scenario), [{"kind": "gain_drift", "db_per_hour": 10}]), simulated()[0]
        )
        return f"{(windows['verdict'][len(windows) * 3 // 4 :] == 'verified').mean():.1%}"

    def faulty_rsu() -> str:
        site = load_scenario("crossing").site.model_dump()
        more = [
            {"id": "north", "east_m": 10, "north_m": 90},
            {"id": "west", "east_m": -90, "north_m": -10},
        ]
        model, later = simulated(site={"rsus": [*site["rsus"], *more]})
        return f"{alarmed(trips(inject(later, [{'kind': 'gain_step', 'gain_db': 20}]), model)):.1%}"

    def beside() -> str:
        windows = untrained_trips("Honest, 6 m beside the training route", simulated()[0])
        return f"{alarmed(windows):.1%}"

    drift, total = "Drift of 1 m/s, any direction", "Total error, POWDER, r = 200 m"
    parts = [
        ("Learned map (else path loss)", total, error, without_map()),
        ("Evidence over time (else one claim)", total, error, nullcontext()),
        ("Jump check", "10 m jumps found", lambda: found("Jump of 10 m"), without_jumps()),
        ("Small-lie bank", "Drifts found", lambda: found(drift), never("near")),
        (
            "Road term",
            "Drifts found",
            lambda: found(drift),
            mock.patch.object(detector, "ROAD_ODDS", 0),
        ),
        (
            "Trimming GPS error off the route",
            "Honest trips with an alarm, 6 m beside it",
            beside,
            without_trimming(),
        ),
        ("Frame loss", "Jammers found without noise readings", loss_only, never("loss")),
        (
            "Gain following",
            "Honest windows verified after 45 min of drift at 10 dB/h",
            gain_drift,
            mock.patch.object(receivers, "_GAIN_STEP", 0),
        ),
        (
            "Setting an RSU aside",
            "Honest trips with an alarm, one of six RSUs 20 dB off",
            faulty_rsu,
            mock.patch.object(receivers, "_QUORUM", 10**6),
        ),
    ]
    rows, whole = [], {}
    for part, figure, measure, removed in parts:
        whole[figure] = whole.get(figure) or measure()
        with removed:
            without = error(first=True) if isinstance(removed, nullcontext) else measure()
        rows.append({"Part": part, "Figure": figure, "With": whole[figure], "Without": without})
    show(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["real", "crossing", "loss", "ablation"])
    parser.add_argument("--data", type=Path, help="the folder that holds the measurements")
    arguments = parser.parse_args()
    for table in arguments.tables:
        if table == "crossing":
            crossing()
        elif arguments.data is None:
            parser.error(f"{table} needs --data")
        else:
            {"real": real, "loss": loss, "ablation": ablation}[table](arguments.data)
