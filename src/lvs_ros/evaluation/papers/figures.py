"""The papers' figures, drawn from our runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from lvs_ros.detectors.gdbn.anchors import Clusters
from lvs_ros.detectors.gdbn.signals import Generaliser
from lvs_ros.evaluation import style
from lvs_ros.evaluation.papers.drives import ATTACK_STEP, STEP_S
from lvs_ros.evaluation.papers.findings import NOISES, PAPER_ERROR, Findings
from lvs_ros.evaluation.papers.location import ATTACKERS
from lvs_ros.evaluation.papers.spoofing import JAMMERS_DBM, Example

METHODS = {
    "lrt_printed": ("LRT, as printed", style.ORANGE),
    "lrt_live": ("LRT, live", style.RED),
    "ml": ("ML-LVS", style.BLUE),
    "svm": ("SVM", style.GREEN),
    "claim_only": ("Claim-only control", style.GREY),
}
LIARS = dict(zip(ATTACKERS, ("Random", "KL-optimal", "On-road"), strict=True))


def draw_all(found: Findings, examples: list[Example], folder: Path, kinds: Sequence[str]) -> None:
    """Write each figure in each kind of file. The last of `examples` has the most clusters."""

    @contextmanager
    def page(name: str, width_in: float, height_in: float) -> Iterator[Figure]:
        with style.figure(width_in, height_in) as drawing:
            yield drawing
            for kind in kinds:
                style.save(drawing, folder / "figures" / f"{name}.{kind}")

    for data, rows in found.location.groupby("data"):
        with page(f"location_{data}", 1 + 2.3 * rows["r_m"].nunique(), 7) as drawing:
            _learning_curves(drawing, rows, str(data))
    with page("clusters", 8, 7) as drawing:
        _clusters(drawing, examples)
    with page("transitions", 9, 5.6) as drawing:
        _transitions(drawing, examples)
    with page("abnormality", 9.5, 3.6) as drawing:
        _abnormality(drawing, examples[-1])
    with page("prediction_rmse", 9.5, 3.2) as drawing:
        _prediction(drawing, found)
    with page("jammer_detection", 8, 3.6) as drawing:
        _jammer(drawing, found)
    with page("spoofer_detection", 8, 3.6) as drawing:
        _spoofer(drawing, found)


def _band(axes: Axes, x: Any, rows: pd.DataFrame, column: str = "value", **look: Any) -> None:
    (line,) = axes.plot(x, rows[column], marker=".", **look)
    axes.fill_between(x, rows["low"], rows["high"], color=line.get_color(), alpha=0.15, lw=0)


def _legend(drawing: Figure, axes: Axes, columns: int = 4) -> None:
    drawing.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def _learning_curves(drawing: Figure, rows: pd.DataFrame, data: str) -> None:
    distances = sorted(set(rows["r_m"]))
    grid = drawing.subplots(len(LIARS), len(distances), sharex=True, sharey=True, squeeze=False)
    for line, (attacker, liar) in zip(grid, LIARS.items(), strict=True):
        for axes, r_m in zip(line, distances, strict=True):
            case = rows[(rows["attacker"] == attacker) & (rows["r_m"] == r_m)]
            for method, (label, colour) in METHODS.items():
                curve = case[case["method"] == method]
                _band(axes, curve["training_samples"], curve, "total_error", label=label, c=colour)
                if attacker == "random" and (error := PAPER_ERROR.get(method, {}).get(r_m)):
                    axes.plot(500, error, "*", ms=9, c=colour, label=f"The paper's {label}")
            axes.set(title=f"{liar} liar, r = {r_m:g} m", ylim=(0, 0.6))
        line[0].set_ylabel("Total error")
    for axes in grid[-1]:
        axes.set_xlabel("Training samples")
    drawing.suptitle(data)
    _legend(drawing, max(grid[0], key=lambda axes: len(axes.lines)))


def _clusters(drawing: Figure, examples: list[Example]) -> None:
    labels = {"gps": ("East (m)", "North (m)"), "rf": ("Gain (dBm)", "Residual (dB)")}
    for line, example in zip(drawing.subplots(len(examples), 2), examples, strict=True):
        signals = Generaliser(2, STEP_S).step(example.honest)[::-1]
        for axes, signal, (chain, (x, y)) in zip(line, signals, labels.items(), strict=True):
            clusters = Clusters.of(example.learned, chain)
            misfit, _, peak = clusters.compare(signal._replace(value=signal.level)).swapaxes(0, 1)
            likeliest = (misfit - np.log(peak)).argmin(axis=1)
            shown = slice(None, None, len(likeliest) // 2500 + 1)
            axes.scatter(*signal.level[shown].T, 4, likeliest[shown] % 20, cmap="tab20", lw=0)
            axes.plot(*clusters.mean, "+", c=style.INK)
            title = f"{chain.upper()} signal, {clusters.mean.shape[1]} clusters"
            axes.set(title=title, xlabel=x, ylabel=y)


def _transitions(drawing: Figure, examples: list[Example]) -> None:
    grid = drawing.subplots(len(examples), 3)
    for line, example in zip(grid, examples, strict=True):
        learned = example.learned
        panels = (
            (learned["rf_transitions"][2], "RF, after 4 to 7 steps", "Next cluster", "Cluster"),
            (learned["gps_transitions"][2], "GPS, after 4 to 7 steps", "Next cluster", "Cluster"),
            (learned["interaction"], "Interactive matrix", "GPS cluster", "RF cluster"),
        )
        for axes, (matrix, title, x, y) in zip(line, panels, strict=True):
            mesh = axes.pcolormesh(matrix, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
            axes.set(title=title, xlabel=x, ylabel=y, ylim=(len(matrix), 0))
    drawing.colorbar(mesh, ax=grid, label="Probability", shrink=0.6)


def _abnormality(drawing: Figure, example: Example) -> None:
    tracks, *panels = drawing.subplots(1, 3)
    names = "Normal", "Jammer, 30 dBm", "Spoofer, 50 m"
    for name, (signals, filtered) in zip(names, example.cases.values(), strict=True):
        tracks.plot(*signals.position_m.T, ".", ms=3)
        for axes, values in zip(panels, filtered.abnormality.T, strict=True):
            axes.plot(signals.time_ns / 1e9, values, ".-", ms=3, lw=1, label=name)
    tracks.set(title="Claims received", xlabel="East (m)", ylabel="North (m)")
    tracks.set_aspect("equal", "datalim")
    for axes, chain, limit in zip(
        panels, ("RF", "GPS"), example.learned["thresholds"], strict=True
    ):
        axes.axhline(limit, c=style.INK, ls="--", lw=1, label="Threshold")
        axes.axvline(ATTACK_STEP * STEP_S, c=style.GREY, lw=1, label="Attack starts")
        axes.set(title=f"{chain} abnormality", xlabel="Time (s)", yscale="log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    _legend(drawing, panels[0], 5)


def _prediction(drawing: Figure, found: Findings) -> None:
    panels = (
        ("Position, one step ahead (m)", "position_m", "constant_velocity_m"),
        ("Position from RF alone (m)", "position_from_rf_m", "site_centre_m"),
        ("Channel gain, one step ahead (dB)", "gain_db"),
    )
    for axes, (title, *measures) in zip(drawing.subplots(1, 3), panels, strict=True):
        for number, measure in enumerate(measures):
            rows = found.rates("honest", f"rmse_{measure}", over="clusters")
            label = measure[:-2].replace("_", " ").capitalize() if number else "IM-MJPF"
            _band(axes, rows["clusters"], rows, label=label)
        axes.set(title=title, xlabel="Clusters", ylabel="RMSE", ylim=(0, 1.1 * axes.get_ylim()[1]))
        axes.legend(loc="lower right")


def _jammer(drawing: Figure, found: Findings) -> None:
    panels = drawing.subplots(1, 2, sharey=True)
    for axes, (noise, title) in zip(panels, NOISES.items(), strict=True):
        for label, measure, setup in (
            ("Episodes, 25 clusters", "episodes", {}),
            ("Steps, 25 clusters", "steps", {}),
            ("Steps by equation 12 as printed", "strict_steps", {}),
            ("Steps, 5 clusters", "steps", {"clusters": 5}),
            ("Steps, 16-QAM", "steps", {"modulation": "16qam"}),
        ):
            cases = (f"jammer_{power}_dbm" for power in JAMMERS_DBM)
            rows = pd.concat([found.rates(case, measure, noise=noise, **setup) for case in cases])
            if len(rows):
                _band(axes, JAMMERS_DBM, rows, label=label)
        axes.set_xticks(JAMMERS_DBM)
        axes.set(title=f"With the {title}", xlabel="Jammer power (dBm)", ylim=(0, 1.03))
    panels[0].set_ylabel("Detection probability")
    _legend(drawing, panels[1], 3)


def _spoofer(drawing: Figure, found: Findings) -> None:
    cases = {
        "offset_50_m": "Sudden 50 m",
        "offset_25_m": "Sudden 25 m",
        "offset_10_m": "Sudden 10 m",
        "cold_offset_50_m": "50 m from the start",
        "drift_1_mps": "Drift of 1 m/s",
        "honest": "False alarms of either kind",
    }
    panels = drawing.subplots(1, 2, sharey=True)
    for axes, measure in zip(panels, ("steps", "episodes"), strict=True):
        for case, label in cases.items():
            rows = found.rates(case, measure, over="clusters")
            _band(axes, rows["clusters"], rows, label=label)
        axes.set_xticks(rows["clusters"])
        axes.set(title=f"Share of {measure}, at 20 dB SNR", xlabel="Clusters", ylim=(0, 1.03))
    panels[0].set_ylabel("Detection probability")
    _legend(drawing, panels[0], 3)
