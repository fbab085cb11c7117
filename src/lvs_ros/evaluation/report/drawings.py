"""The figures of the site: its map, vehicles' timelines, and path loss."""

from collections.abc import Mapping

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
from lvs_ros.evaluation.methods import CONTROL, PRINTED, answers, positions_m, title
from lvs_ros.evaluation.report.words import clock
from lvs_ros.evaluation.style import BLUE, GREEN, GREY, INK, PALE, PURPLE, RED, SKY
from lvs_ros.site import Site
from lvs_ros.text import printable

WIDTH_IN = 9.6
COLOURS = {VERIFIED: GREEN, REJECTED: RED, JAMMING: PURPLE, UNKNOWN: PALE}
_STATE_OF_TRUTH = {NONE: VERIFIED, SPOOFING: REJECTED, JAMMING: JAMMING}
MAX_LABELLED_RSUS = 30
MAX_PANELS = 24
PANEL_COLUMNS = 4


def site_map(
    drawing: Figure, site: Site, road_m: Floats, tracks: Mapping[str, pd.DataFrame]
) -> None:
    """Where traffic drove, and for each of `tracks` its claims beside its true or estimated way."""
    axes, frame, masts_m = drawing.subplots(), site.frame(), site.rsu_positions_m()[:, :2]
    road_m = road_m[np.isfinite(road_m[:, 0])]
    axes.plot(*road_m[:: len(road_m) // 20_000 + 1].T, ".", ms=3, color=PALE, rasterized=True)
    keys = {"all traffic": Line2D([], [], ls="", marker="o", color=PALE)}
    shown = [masts_m, np.percentile(road_m, [0.5, 99.5], axis=0) if len(road_m) else masts_m]
    for name, rows in tracks.items():
        claim_m = positions_m(rows, "claimed", frame)
        known = "true_latitude" in rows
        real_m = positions_m(rows, "true" if known else "estimated", frame)
        false = (rows["truth"] == SPOOFING if known else rows["verdict"] == REJECTED).to_numpy()
        if known:
            far = np.linalg.norm(np.diff(real_m, axis=0), axis=1)
            breaks = np.flatnonzero(far > max(10 * np.nanmedian([*far, 0]), 20)) + 1
            line = np.insert(real_m, breaks, np.nan, axis=0)
            (keys["true track"],) = axes.plot(*line.T, color=INK, lw=1, zorder=3)
        elif np.isfinite(real_m[false]).any():
            (keys["where the radio places it"],) = axes.plot(*real_m[false].T, "+", color=INK, ms=4)
        for row in np.flatnonzero(false)[:: false.sum() // 4 + 1]:
            link = np.column_stack([real_m[row], claim_m[row]])
            (keys["the lie"],) = axes.plot(*link, ":", color=GREY, lw=0.9)
        for verdict, colour in ((UNKNOWN, GREY), (VERIFIED, GREEN), (REJECTED, RED)):
            if len(points := claim_m[(rows["verdict"] == verdict) & rows["claimed"]]):
                (keys[f"claim, {verdict}"],) = axes.plot(
                    *points.T, ".", color=colour, ms=5, rasterized=True
                )
        for place in claim_m[np.isfinite(claim_m[:, 0]) & (false | ~false.any())][-1:]:
            _label(axes, name, place, INK)
        shown.append(claim_m[np.isfinite(claim_m[:, 0])])
    (keys["RSU"],) = axes.plot(*masts_m.T, "^", color=BLUE, ms=7, zorder=4)
    if len(site.rsus) <= MAX_LABELLED_RSUS:
        _label_masts(axes, site, masts_m)

    # One claim from another continent must not shrink the site to a dot.
    core, every = np.concatenate(shown[:2]), np.concatenate(shown)
    size = max(np.ptp(core, axis=0).max(), site.min_spoof_distance_m)
    centre = np.median(core, axis=0)
    near = every[np.abs(every - centre).max(axis=1) < 1.5 * size]
    middle, half = (near.max(axis=0) + near.min(axis=0)) / 2, np.ptp(near, axis=0) / 2 + 0.07 * size
    half = max(half[0] / 1.6, half[1]) * np.array([1.6, 1])
    axes.set(xlabel="east (m)", ylabel="north (m)", aspect="equal")
    axes.set(xlim=middle[0] + [-half[0], half[0]], ylim=middle[1] + [-half[1], half[1]])
    drawing.legend(list(keys.values()), list(keys), loc="outside upper center", ncols=len(keys))


def _label(axes: Axes, text: str, place: Floats, colour: str, size: int = 8) -> None:
    note = axes.annotate(
        _short(text),
        (place[0], place[1]),
        (5, 4),
        textcoords="offset points",
        color=colour,
        size=size,
    )
    note.set_in_layout(False)


def _label_masts(axes: Axes, site: Site, masts_m: Floats) -> None:
    """One label for the RSUs that would overprint each other."""
    reach = np.ptp(masts_m, axis=0).max() * np.array([0.2 if len(masts_m) > 8 else 0.03, 0.03])
    waiting = np.ones(len(masts_m), bool)
    for rsu, place in zip(site.rsu_ids, masts_m, strict=True):
        together = waiting & (np.abs(masts_m - place) <= reach).all(axis=1)
        if together[site.rsu_ids.index(rsu)]:
            more = f" +{together.sum() - 1}" if together.sum() > 1 else ""
            _label(axes, rsu + more, place, BLUE, 7)
            waiting &= ~together


def _short(text: str) -> str:
    text = printable(text)
    return text if len(text) <= 32 else f"{text[:31]}\N{HORIZONTAL ELLIPSIS}"


def timeline(drawing: Figure, heading: str, rows: pd.DataFrame) -> None:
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
    top, bottom = drawing.subplots(2, sharex=True, height_ratios=[6, len(strips)])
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
    bottom.set_yticks(range(len(strips)), [_short(name) for name in strips], size=8)
    bottom.tick_params(left=False)
    bottom.spines["left"].set_visible(False)
    bottom.grid(False)
    _time_axis(bottom, rows["time_ns"].to_numpy(), edges[:-1])

    top.plot(middle, rows["score"], color=BLUE, marker="." if len(rows) < 100 else "", lw=1.1)
    top.plot(middle, rows["threshold"], color=INK, ls="--", lw=0.9)
    top.set_yscale("symlog", linthresh=10, linscale=1.5)
    top.yaxis.set_major_formatter("{x:g}")
    top.tick_params(bottom=False)
    top.set(ylabel="score")
    top.set_title(printable(heading))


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
    panels = drawing.subplots(
        path_loss_rows(site), min(len(site.rsus), PANEL_COLUMNS), squeeze=False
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
        axes.set_title(_short(site.rsu_ids[rsu]), size=8)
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
    drawing.supxlabel("distance from the claimed position (m)", size=9)
    drawing.supylabel("RSS (dBm)", size=9)
