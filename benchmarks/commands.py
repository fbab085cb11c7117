"""What a user waits for: each offline command and the Python interface, start-up included."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from results import Result

from lvs_ros.simulation import load_scenario

HOUR_S, MILLION_SAMPLES_S, SMALL_S = 3600, 5040, 60
"""Durations of `crossing` with 20 vehicles at 10 Hz."""

# A process inherits its parent's peak memory, so a small one starts it and does the measuring.
_METER = """
import resource, subprocess, sys, time
start_s = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, time.perf_counter() - start_s, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)
"""
_INTERFACE = """
import sys
from lvs_ros import api
api.verify(api.read_recording(sys.argv[1]), api.Model.load(sys.argv[2]))
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_bytes: float

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s, {self.cpu_s:.1f} s of CPU, {self.peak_bytes / 1e6:,.0f} MB"


def python(*arguments: object, status: int = 0) -> Cost:
    """The cost of a new Python process, which must end with `status`."""
    command = [sys.executable, *map(str, arguments)]
    meter = [sys.executable, "-S", "-c", _METER, *command]
    done = subprocess.run(meter, capture_output=True, text=True, check=True)
    ended, *cost = map(float, done.stdout.split())
    if ended != status:
        raise RuntimeError(f"{' '.join(command)} ended with {ended:.0f}:\n{done.stderr}")
    return Cost(*cost)


def lvs(*arguments: object, status: int = 0) -> Cost:
    return python("-m", "lvs_ros.cli", *arguments, status=status)


def measure(quick: bool) -> list[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        scenario = load_scenario("crossing").changed(traffic={"vehicles": 20})
        (folder / "scenario.yaml").write_text(scenario.model_dump_json())
        results = _start_up() + _training(folder, SMALL_S) + _verifying(folder, SMALL_S)
        results += _studying(folder, SMALL_S) + _keys(folder, 10)
        if not quick:
            results += _training(folder, MILLION_SAMPLES_S) + _verifying(folder, HOUR_S)
            _simulate(folder, 10 * SMALL_S)
            results += _studying(folder, 10 * SMALL_S) + _keys(folder, 1000)
        return results


def _start_up() -> list[Result]:
    """They take turns, and the fastest run of each counts."""
    rounds = [
        (python("-c", "import numpy"), lvs("--help"), lvs("verify", "--seed=x", status=2))
        for _ in range(5)
    ]
    numpy_s, *ours_s = (min(cost.wall_s for cost in costs) for costs in zip(*rounds, strict=True))
    return [
        Result(
            work,
            seconds / numpy_s,
            "x `import numpy`",
            at_most=3,
            detail=f"{seconds * 1e3:.0f} ms against {numpy_s * 1e3:.0f} ms",
        )
        for work, seconds in zip(("`lvs --help`", "A refused argument"), ours_s, strict=True)
    ]


def _training(folder: Path, duration_s: int) -> list[Result]:
    """Leaves the model that the other commands use."""
    honest, model = folder / f"honest{duration_s}", folder / "model.lvs"
    lvs("simulate", folder / "scenario.yaml", "--seed=1", "--duration", duration_s, "--out", honest)
    if duration_s == SMALL_S:  # Only the first run after installing compiles.
        lvs("train", honest, "--out", model)
        lvs("verify", honest, "--model", model, "--out", folder / "verdicts.csv")
    cost = lvs("train", honest, "--out", model)
    work = f"`lvs train`, {_claims(honest):,} samples"
    if duration_s != MILLION_SAMPLES_S:
        return [_waited(work, cost)]
    return [
        _waited(work, cost, at_most=300),
        Result(f"{work}: peak memory", cost.peak_bytes / 1e9, "GB", at_most=4),
    ]


def _simulate(folder: Path, duration_s: int) -> Cost:
    tables = folder / f"tables{duration_s}"
    return lvs("simulate", folder / "scenario.yaml", "--duration", duration_s, "--out", tables)


def _verifying(folder: Path, duration_s: int) -> list[Result]:
    tables, bag = folder / f"tables{duration_s}", folder / f"{duration_s}.mcap"
    size = f"{duration_s:,} s of 20 vehicles at 10 Hz, 4 RSUs"
    results = [
        _waited(f"`lvs simulate`, {size}", _simulate(folder, duration_s)),
        _waited(f"`lvs convert` to a bag, {size}", lvs("convert", tables, "--out", bag)),
    ]
    for form, path in (("tables", tables), ("a bag", bag)):
        cost = lvs("verify", path, "--model", folder / "model.lvs", "--out", folder / "out.csv")
        work, target = f"`lvs verify` from {form}, {size}", 30 if duration_s == HOUR_S else None
        results.append(
            Result(work, duration_s / cost.wall_s, "x real time", target, detail=str(cost))
        )
    return results


def _studying(folder: Path, duration_s: int) -> list[Result]:
    tables, model, out = folder / f"tables{duration_s}", folder / "model.lvs", folder / "out.csv"
    costs = {
        "`lvs inject`": lvs(
            "inject", tables, "--attack=drift", "--out", folder / "attacked", "--overwrite"
        ),
        "`lvs verify --report`": lvs(
            "verify", tables, "--model", model, "--out", out, "--report", folder / "report.html"
        ),
        "`lvs evaluate --rotations 1`": lvs(
            "evaluate", tables, "--rotations=1", "--workers=1", "--out", folder / "evaluation"
        ),
        "`api.read_recording` and `api.verify`": python("-c", _INTERFACE, tables, model),
    }
    return [_waited(f"{work}, {_claims(tables):,} claims", cost) for work, cost in costs.items()]


def _keys(folder: Path, count: int) -> list[Result]:
    vehicles = [f"--vehicle=car{number}" for number in range(count)]
    cost = lvs("keys", "issue", "--keys", folder / f"keys{count}", "--center=center", *vehicles)
    return [_waited(f"`lvs keys issue`, {count:,} vehicles", cost)]


def _claims(tables: Path) -> int:
    return (tables / "claims.csv").read_bytes().count(b"\n") - 1


def _waited(work: str, cost: Cost, at_most: float | None = None) -> Result:
    return Result(work, cost.wall_s, "s", at_most=at_most, detail=str(cost))
