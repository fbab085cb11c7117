"""How time and memory grow with ten times the vehicles, the RSUs and the duration."""

import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from commands import lvs
from results import Result

from lvs_ros import api
from lvs_ros.simulation import load_scenario, simulate

LINEAR = 12
"""Ten times the cost, with room for sorting and for noise."""


def traffic(
    vehicles: int, rsus: int, duration_s: float, seed: int, trip_s: float | None = 30
) -> api.Recording:
    """The bundled crossing inside a ring of RSUs, in windows of one second."""
    angles = 2 * np.pi * (np.arange(rsus) + 0.5) / rsus
    ring = [
        {"id": f"rsu{n}", "east_m": 60 * np.sin(angle), "north_m": 60 * np.cos(angle)}
        for n, angle in enumerate(angles)
    ]
    changes = {
        "site": {"window_s": 1.0, "rsus": ring},
        "traffic": {"vehicles": vehicles, "trip_s": trip_s},
    }
    return simulate(load_scenario("crossing").changed(seed=seed, duration_s=duration_s, **changes))


def measure(quick: bool) -> list[Result]:
    models = {rsus: api.train(traffic(10, rsus, 120, seed=1)) for rsus in (4, 40)}
    base = {"vehicles": 5 if quick else 20, "rsus": 4, "duration_s": 30 if quick else 60}

    def verifying(size: dict[str, int]) -> Callable[[], object]:
        # Short trips leave the road half empty at both ends, which would flatter a short run.
        recording, model = traffic(**size, seed=2, trip_s=None), models[size["rsus"]]
        api.Engine(recording.site, model).warm_up()
        return partial(api.verify, recording, model)

    results, small = [], verifying(base)
    for key, word in (("vehicles", "vehicles"), ("rsus", "RSUs"), ("duration_s", "seconds")):
        large = verifying(base | {key: 10 * base[key]})
        # They take turns for equally long, since a processor's speed drifts.
        base_s, large_s = np.mean([(_cpu_s(small, 10), _cpu_s(large, 1)) for _ in range(3)], axis=0)
        base_bytes, large_bytes = _peak_bytes(small), _peak_bytes(large)
        work = f"`api.verify` in 1 s windows, {10 * base[key]} {word} against {base[key]}"
        seconds = f"{large_s:.2f} s against {base_s:.2f} s"
        sizes = f"{large_bytes / 1e6:.1f} MB against {base_bytes / 1e6:.1f} MB"
        results += [
            Result(work, large_s / base_s, "x the CPU time", at_most=LINEAR, detail=seconds),
            Result(work, large_bytes / base_bytes, "x the memory", at_most=LINEAR, detail=sizes),
        ]
    return results + _streaming(models[4], 1 if quick else 5)


def _cpu_s(work: Callable[[], object], runs: int) -> float:
    return timeit.timeit(work, timer=time.process_time, number=runs) / runs


def _peak_bytes(work: Callable[[], object]) -> int:
    """The peak of what `work` allocates."""
    tracemalloc.start()
    work()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes


def _streaming(model: api.Model, vehicles: int) -> list[Result]:
    costs = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model.save(folder / "model.lvs")
        for hours in (1, 10):
            tables = folder / f"tables{hours}"
            api.write_recording(traffic(vehicles, 4, 3600 * hours, seed=2), tables)
            costs.append(
                lvs("verify", tables, "--model", folder / "model.lvs", "--out", folder / "out.csv")
            )
    one, ten = costs
    work = f"`lvs verify`, ten hours against one, {vehicles} at a time on the road, 1 s windows"
    detail = f"{ten} against {one}"
    return [
        Result(work, ten.cpu_s / one.cpu_s, "x the CPU time", at_most=LINEAR, detail=detail),
        Result(work, ten.peak_bytes / one.peak_bytes, "x the memory", at_most=1.5),
    ]
