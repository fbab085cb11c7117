"""The IM-MJPF and the whole engine, beside Stone Soup's multi-model particle filter.

Stone Soup has no coupled filter. Its nearest is one filter over the RF and GPS states together,
with the learned clusters as its models and the learned transition matrix. It is spared the
per-particle Kalman filters, the second resampling and the abnormalities.
"""

import time
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import partial

import numpy as np
from results import Result
from stonesoup.models.measurement.linear import LinearGaussian
from stonesoup.models.transition.linear import LinearGaussianTimeInvariantTransitionModel
from stonesoup.predictor.particle import MultiModelPredictor
from stonesoup.resampler.particle import SystematicResampler
from stonesoup.types.array import StateVectors
from stonesoup.types.detection import Detection
from stonesoup.types.hypothesis import SingleHypothesis
from stonesoup.types.state import MultiModelParticleState
from stonesoup.updater.particle import MultiModelParticleUpdater

from lvs_ros import api
from lvs_ros.detectors import Parameters
from lvs_ros.detectors.gdbn.filter import PARTICLES, CoupledFilter
from lvs_ros.detectors.gdbn.learning import learn
from lvs_ros.detectors.gdbn.signals import Generaliser, Signals
from lvs_ros.engine.traffic import Traffic
from lvs_ros.engine.windows import observe
from lvs_ros.simulation import load_scenario, simulate

RSUS = 8
WARM_UP = 5


def traffic(vehicles: int, duration_s: float, seed: int, **radio: float) -> api.Recording:
    angles = np.arange(RSUS) * 2 * np.pi / RSUS + 0.3
    rsus = [
        {"id": f"rsu{n}", "east_m": 60 * np.cos(a), "north_m": 60 * np.sin(a), "height_m": 4}
        for n, a in enumerate(angles)
    ]
    changes = {
        "site": {"rsus": rsus},
        "traffic": {"vehicles": vehicles, "trip_s": duration_s if vehicles == 1 else 30},
        "radio": radio,
    }
    return simulate(load_scenario("crossing").changed(seed=seed, duration_s=duration_s, **changes))


def signals_of(vehicles: int, duration_s: float, seed: int) -> Signals:
    """Every RSU hears every frame, since Stone Soup's measurements have a fixed length."""
    recording = traffic(vehicles, duration_s, seed, background_loss=0, sensitivity_dbm=-150)
    seen = observe(recording.site, recording.claims, recording.rss)
    rows = seen.time_ns, seen.vehicle, seen.slot, seen.fresh
    return Signals(*rows, seen.rss_dbm, seen.position_m, seen.velocity_mps)[seen.claimed]


def median_s(step: Callable, inputs: Iterable) -> float:
    """The CPU time of one call, once the first few have warmed it up."""
    times = []
    for argument in inputs:
        start = time.process_time()
        step(argument)
        times.append(time.process_time() - start)
    return float(np.median(times[WARM_UP:]))


def stone_soup_s(learned: Parameters, track: Signals) -> float:
    """Per step. The state is the values, their derivatives, and a 1 that carries the control."""
    step_s, paired = float(learned["step_s"]), learned["interaction"].argmax(axis=1)
    rates, variances = (
        np.hstack([learned[f"rf_{key}"], learned[f"gps_{key}"][paired]])
        for key in ("rate", "rate_variance")
    )
    width = rates.shape[1]
    size, models = 2 * width + 1, []
    for rate, variance in zip(rates, variances, strict=True):
        matrix = np.diag([1.0] * width + [0.0] * width + [1.0])
        matrix[:-1, -1] = [*step_s * rate, *rate]
        models.append(
            LinearGaussianTimeInvariantTransitionModel(
                transition_matrix=matrix,
                covariance_matrix=np.diag([*step_s**2 * variance, *variance, 0]),
            )
        )
    rf, gps = Generaliser(track.rf.shape[1], step_s).step(track)
    observed = np.hstack([rf.value, gps.value, rf.rate, gps.rate])[1:]
    noise = np.append(learned["rf_noise"], learned["gps_noise"])
    gain = np.append(rf.rate_gain[1], gps.rate_gain[1])
    sensor = LinearGaussian(size, tuple(range(size - 1)), np.diag([*noise, *noise * gain**2]))
    predictor = MultiModelPredictor(
        transition_models=models,
        transition_matrix=learned["rf_transitions"].mean(axis=0),
        model_mappings=[list(range(size))] * len(models),
    )
    updater = MultiModelParticleUpdater(
        measurement_model=sensor, predictor=predictor, resampler=SystematicResampler()
    )
    state = MultiModelParticleState(
        StateVectors(np.tile(np.append(observed[0], 1)[:, None], PARTICLES)),
        log_weight=np.full(PARTICLES, -np.log(PARTICLES)),
        dynamic_model=np.arange(PARTICLES) % len(models),
        timestamp=datetime(2024, 1, 1),
    )

    def step(value: np.ndarray) -> None:
        nonlocal state
        now = state.timestamp + timedelta(seconds=step_s)
        prediction = predictor.predict(state, timestamp=now)
        state = updater.update(SingleHypothesis(prediction, Detection(value, timestamp=now)))

    return median_s(step, observed)


def filter_s(learned: Parameters, signals: Signals, rows_per_call: int) -> float:
    calls = (signals[n : n + rows_per_call] for n in range(0, len(signals), rows_per_call))
    return median_s(CoupledFilter(learned, 0).step, calls) / rows_per_call


def engine_s(model: api.Model, vehicles: int, duration_s: float) -> float:
    """Per vehicle, with one window of traffic in each step, as the live center gives it."""
    recording = traffic(vehicles, duration_s, seed=3)
    site, tables = recording.site, (recording.claims, recording.rss)
    stamps = np.unique(recording.claims["time_ns"]).tolist()
    slices = (
        Traffic(*(rows[rows["time_ns"] == stamp] for rows in tables), stamp + site.window_ns // 2)
        for stamp in stamps
    )
    return median_s(api.Engine(site, model).step, slices) / vehicles


def compared(work: str, ours: Callable, peer: Callable, target: float | None) -> Result:
    """The peer runs just before and just after, and its faster run counts."""
    before_s, ours_s, after_s = peer(), ours(), peer()
    peer_s = min(before_s, after_s)
    detail = f"{ours_s * 1e6:,.1f} µs against {peer_s * 1e6:,.0f} µs per vehicle-step"
    return Result(work, peer_s / ours_s, "x Stone Soup", at_least=target, detail=detail)


def measure(quick: bool) -> list[Result]:
    honest, track = signals_of(10, 120, seed=1), signals_of(1, 200, seed=2)
    honest = honest[np.argsort(honest.vehicle, kind="stable")]
    fleets = {count: signals_of(count, 4, seed=2) for count in ([100] if quick else [100, 1000])}
    results = []
    for clusters in (5, 25):
        learned = learn(honest, np.random.default_rng(0), clusters)
        peer = partial(stone_soup_s, learned, track[:200])
        cases = [("one vehicle, a step per call", track, 1, None)]  # all Python's overhead
        cases += [("one vehicle, 10 s per call", track, 100, 100)]
        cases += [(f"{n:,} vehicles, a step per call", s, n, 100) for n, s in fleets.items()]
        for case, signals, rows, target in cases:
            work = f"IM-MJPF step, {clusters} clusters, {case}"
            results.append(compared(work, partial(filter_s, learned, signals, rows), peer, target))

    model = api.train(traffic(10, 300, seed=1))
    for count in fleets:
        work = f"Whole engine, {RSUS} RSUs, 25 clusters, {count:,} vehicles"
        target = 20 if count == 1000 else None
        results.append(compared(work, partial(engine_s, model, count, 8), peer, target))
    return results
