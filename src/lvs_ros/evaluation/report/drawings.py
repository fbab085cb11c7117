"""Vehicles' timelines, and RSUs' path loss."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from lvs_ros.detectors.lrt import PathLoss, distances_m
from lvs_ros.engine.observations import Floats
from lvs_ros.engine.verdicts import JAMMING, NONE, REJECTED, SPOOFING, UNKNOWN, VERIFIED
from lvs_ros.evaluation.methods import CONTROL, PRINTED, answers, title
from lvs_ros.evaluation.report.maps import MAX_NAMED_RSUS, track_map
from lvs_ros.evaluation.report.words import clock, short
from lvs_ros.evaluation.style import BLUE, GREEN, INK, PALE, PURPLE, RED, SKY
from lvs_ros.site import Site
from lvs_ros.text import printable

WIDTH_IN = 9.6
COLOURS = {VERIFIED: GREEN, REJECTED: RED, JAMMING: PURPLE, UNKNOWN: PALE}
_STATE_OF_TRUTH = {NONE: VERIFIED, SPOOFING: REJECTED, JAMMING: JAMMING}
MAX_PANELS = 24
PANEL_COLUMNS = 4


def timeline(drawing: Figure, heading: str, rows: pd.DataFrame, site: Site, road_m: Floats) -> None:
    """The default detector's score and threshold, above the truth and each method's answers.

    The axis counts windows, so that a silence takes no room.
    """
    strips = {
        title(name): said.verdict.mask(
            (said.attack == JAMMING) & (said.verdict != REJECTED), JAMMING
        )
        for name, said in answers(rows).items()
        if name not in (PRINTED, CONTROL)
    }
    if "truth" in rows:
        strips = {"Truth": rows["truth"].map(_STATE_OF_TRUTH)} | strips
    drawing.set_layout_engine(None)  # Fixed margins line the timelines up, and draw faster.
    margins = {
        "left": 0.075,
        "right": 0.995,
        "bottom": 0.11,
        "top": 0.89,
        "wspace": 0.03,
        "hspace": 0.08,
    }
    grid = drawing.add_gridspec(
        2, 2, height_ratios=[6, len(strips)], width_ratios=[4, 1], **margins
    )
    top = drawing.add_subplot(grid[0, 0])
    bottom = drawing.add_subplot(grid[1, 0], sharex=top)
    track_map(drawing.add_subplot(grid[:, 1]), site, road_m, rows)
    edges = np.append(0, np.cumsum(rows["weight"]))
    middle = (edges[1:] + edges[:-1]) / 2
    for height, states in enumerate(strips.values()):
        for state, colour in COLOURS.items():
            spans = _spans((states == state).to_numpy(), edges)
            bottom.broken_barh(spans, (height - 0.4, 0.8), color=colour, lw=0)
            if state in (REJECTED, JAMMING) and height == 0:
                top.broken_barh(
                    spans,
                    (0, 1),
                    color=colour,
                    alpha=0.12,
                    lw=0,
                    transform=top.get_xaxis_transform(),
                )
    bottom.set(ylim=(len(strips) - 0.5, -0.5), xlim=(0, edges[-1]))
    bottom.set_yticks(range(len(strips)), [name[:11] for name in strips], size=8)
    bottom.tick_params(left=False)
    bottom.spines["left"].set_visible(False)
    bottom.grid(False)
    _time_axis(bottom, rows["time_ns"].to_numpy(), edges[:-1])

    top.plot(middle, rows["score"], color=BLUE, marker="." if len(rows) < 100 else "", lw=1.1)
    top.plot(middle, rows["threshold"], color=INK, ls="--", lw=0.9)
    top.set_yscale("symlog", linthresh=10, linscale=1.5)
    top.yaxis.set_major_formatter("{x:g}")
    top.tick_params(bottom=False, labelbottom=False)
    low, high = top.get_ylim()
    top.set_ylim(min(low, -10), 1.3 * max(high, 10))
    top.set(ylabel="score")
    top.set_title(printable(heading)[-90:])


def timeline_key(drawing: Figure) -> None:
    names = ("verified, or honest", "rejected, or lying", "jamming", "unknown")
    keys = [Line2D([], [], color=BLUE), Line2D([], [], color=INK, ls="--", lw=0.9)]
    patches = [Patch(color=colour) for colour in COLOURS.values()]
    drawing.legend([*keys, *patches], ["score", "threshold", *names], loc="center", ncols=6)


def _spans(wanted: np.ndarray, edges: Floats) -> list[tuple[float, float]]:
    changes = edges[np.flatnonzero(np.diff(wanted.astype(int), prepend=0, append=0))]
    return list(zip(changes[::2], changes[1::2] - changes[::2], strict=True))


def _time_axis(axes: Axes, time_ns: np.ndarray, place: Floats) -> None:
    since_s = (time_ns - time_ns[0]) / 1e9
    if since_s[-1] > 900:
        rows = np.unique(np.linspace(0, len(place) - 1, 7).astype(int))[:-1]
        form = "%d %b %H:%M" if since_s[-1] > 43_200 else "%H:%M:%S"
        axes.set_xticks(place[rows], [clock(time, form) for time in time_ns[rows]])
        return
    marks = np.array(MaxNLocator(8).tick_values(0, max(since_s[-1], 0.1)))
    marks = marks[(marks >= 0) & (marks <= since_s[-1])]
    ticks = np.interp(marks, since_s, place)
    apart = np.diff(ticks, prepend=-np.inf) > 0.04 * place[-1]
    axes.set_xticks(ticks[apart], [f"{mark:g} s" for mark in marks[apart]])


def path_loss_rows(site: Site) -> int:
    return -(-min(len(site.rsus), MAX_PANELS) // PANEL_COLUMNS)


def path_loss(drawing: Figure, site: Site, fit: PathLoss, readings: pd.DataFrame) -> None:
    """Each RSU's readings against distance, with its fitted line and one standard deviation."""
    drawing.set_layout_engine(None)  # Fitting margins to each panel takes longer than drawing.
    height_in = drawing.get_figheight()
    margins = {"left": 0.07, "right": 0.99, "bottom": 0.5 / height_in, "top": 1 - 0.22 / height_in}
    panels = drawing.subplots(
        path_loss_rows(site),
        min(len(site.rsus), PANEL_COLUMNS),
        squeeze=False,
        gridspec_kw=margins | {"hspace": 0.42, "wspace": 0.2},
    )
    range_m = distances_m(
        fit.rsu_m, site.frame().to_local(readings["latitude"], readings["longitude"])
    )
    for rsu, axes in enumerate(panels.flat):
        if rsu >= len(site.rsus):
            axes.remove()
            continue
        own = (readings["rsu"] == site.rsu_ids[rsu]).to_numpy() & (range_m[:, rsu] < 100_000)
        axes.plot(
            range_m[own, rsu], readings["rss_dbm"][own], ".", ms=2, color=SKY, rasterized=True
        )
        mark = f"{rsu + 1}  " * (len(site.rsus) > MAX_NAMED_RSUS)
        axes.set_title(mark + short(site.rsu_ids[rsu]), size=8)
        axes.tick_params(labelsize=7)
        if not own.any():
            continue
        ends_m = np.array([range_m[own, rsu].min() / 1.05, range_m[own, rsu].max() * 1.05])
        line = fit.intercept_dbm[rsu] - 10 * fit.exponent[rsu] * np.log10(ends_m)
        axes.plot(ends_m, line, color=INK)
        for side in (-1, 1):
            axes.plot(ends_m, line + side * fit.sigma_db[rsu], color=INK, lw=0.6, ls="--")
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if ends_m[1] < 50 * ends_m[0] else (1,))
        )
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_locator(NullLocator())
    drawing.supxlabel("distance from the claimed position (m)", size=9, y=0.05 / height_in)
    drawing.supylabel("RSS (dBm)", size=9, x=0.005)
