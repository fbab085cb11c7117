"""Maps of the site and of single tracks."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lvs_ros.engine.observations import Floats
from lvs_ros.engine.verdicts import REJECTED, SPOOFING, UNKNOWN, VERIFIED
from lvs_ros.evaluation.methods import positions_m
from lvs_ros.evaluation.report.words import number, short
from lvs_ros.evaluation.style import BLUE, GREEN, GREY, INK, PALE, RED
from lvs_ros.site import Site

MAX_NAMED_RSUS = 8
"""A larger site's RSUs are shown by their place in the site file."""
MAX_BACKGROUND = 20_000
MAX_MARKS = 210


def site_map(drawing: Figure, site: Site, road_m: Floats, tracks: Iterable[pd.DataFrame]) -> None:
    """The RSUs, where traffic drove, and some tracks."""
    axes, masts_m = drawing.subplots(), site.rsu_positions_m()[:, :2]
    keys = _background(axes, site, road_m)
    shown = [masts_m, *([np.percentile(road_m, [0.2, 99.8], axis=0)] if len(road_m) else [])]
    for rows in tracks:
        shown.append(_track(axes, site, rows, keys))
    size_m = max(np.ptp(np.concatenate(shown[:2]), axis=0).max(), site.min_spoof_distance_m)
    _frame(axes, np.concatenate(shown), np.median(masts_m, axis=0), size_m, 1.6)
    # RSUs on one mast share a label.
    spots = pd.Series(np.arange(len(masts_m))).groupby(list(np.round(masts_m / size_m * 60).T))
    for _, members in spots:
        named = len(masts_m) <= MAX_NAMED_RSUS
        text = ", ".join(short(site.rsu_ids[n]) if named else str(n + 1) for n in members)
        east, north = masts_m[members.iloc[0]]
        label = axes.annotate(text, (east, north), (5, 4), textcoords="offset points", color=BLUE)
        label.set_in_layout(False)
    axes.set(xlabel="east (m)", ylabel="north (m)")
    drawing.legend(list(keys.values()), list(keys), loc="outside upper center", ncols=4)


def track_map(axes: Axes, site: Site, road_m: Floats, rows: pd.DataFrame) -> None:
    """One vehicle's surroundings, in the marks of `site_map`."""
    _background(axes, site, road_m)
    shown_m = _track(axes, site, rows, {})
    if len(shown_m):
        spread_m = np.ptp(np.percentile(shown_m, [2, 98], axis=0), axis=0).max()
        size_m = max(spread_m, site.min_spoof_distance_m)
        _frame(axes, shown_m, np.quantile(shown_m, 0.5, axis=0, method="lower"), size_m, 1)
    axes.set(xticks=[], yticks=[], xlabel=f"{number(np.ptp(axes.get_xlim()))} m across")
    axes.spines[:].set(visible=True, color=PALE)


def _background(axes: Axes, site: Site, road_m: Floats) -> dict[str, Line2D]:
    road_m = road_m[:: len(road_m) // MAX_BACKGROUND + 1]
    axes.plot(*road_m.T, ".", ms=3, color=PALE, rasterized=True)
    (masts,) = axes.plot(*site.rsu_positions_m()[:, :2].T, "^", color=BLUE, ms=7, zorder=4)
    return {"RSU": masts, "all traffic": Line2D([], [], ls="", marker="o", color=PALE)}


def _track(axes: Axes, site: Site, rows: pd.DataFrame, keys: dict[str, Line2D]) -> Floats:
    """Draw claims beside the truth or, without one, beside the estimate. Returns what it drew."""
    rows = rows.iloc[:: len(rows) // MAX_MARKS + 1]
    frame, known = site.frame(), "truth" in rows
    claim_m = positions_m(rows, "claimed", frame)
    false = (rows["truth"] == SPOOFING if known else rows["verdict"] == REJECTED).to_numpy()
    real_m = positions_m(rows, "true" if known else "estimated", frame)
    if known:
        step_m = np.nan_to_num(np.linalg.norm(np.diff(real_m, axis=0, prepend=real_m[:1]), axis=1))
        breaks = np.flatnonzero(step_m > max(10 * np.median(step_m), 20))
        line = np.insert(real_m, breaks, np.nan, axis=0)
        (keys["true track"],) = axes.plot(*line.T, color=INK, lw=0.9, zorder=3)
    else:
        real_m[~false] = np.nan
        if np.isfinite(real_m).any():
            (keys["where the radio places a rejected vehicle"],) = axes.plot(
                *real_m.T, "+", color=INK, ms=3, mew=0.6
            )
    for row in np.flatnonzero(false)[:: false.sum() // 4 + 1]:
        link = np.column_stack([real_m[row], claim_m[row]])
        (keys["the same moment"],) = axes.plot(*link, ":", color=GREY, lw=0.9)
    for verdict, colour in ((UNKNOWN, GREY), (VERIFIED, GREEN), (REJECTED, RED)):
        if len(points := claim_m[(rows["verdict"] == verdict) & rows["claimed"]]):
            (keys[f"claim, {verdict}"],) = axes.plot(*points.T, ".", color=colour, ms=5)
    drawn_m = np.concatenate([claim_m, real_m])
    return drawn_m[np.isfinite(drawn_m).all(axis=1)]


def _frame(axes: Axes, points_m: Floats, centre_m: Floats, size_m: float, aspect: float) -> None:
    """Show the points near the centre. One from another continent must not shrink the rest."""
    near_m = np.vstack([points_m[np.abs(points_m - centre_m).max(axis=1) < 1.5 * size_m], centre_m])
    middle = (near_m.max(axis=0) + near_m.min(axis=0)) / 2
    half = np.ptp(near_m, axis=0) / 2 + 0.07 * size_m
    low, high = middle + max(half[0] / aspect, half[1]) * np.outer([-1, 1], [aspect, 1])
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
