"""The sections that both reports share: the map, the timelines and path loss."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lvs_ros.detectors.lrt import PathLoss
from lvs_ros.engine.model import Model
from lvs_ros.engine.observations import Floats
from lvs_ros.evaluation import style
from lvs_ros.evaluation.report import drawings
from lvs_ros.evaluation.report.digest import POINTS_PER_VEHICLE
from lvs_ros.evaluation.report.page import Picture, Section, Table
from lvs_ros.evaluation.report.words import number
from lvs_ros.site import Site

MAX_TIMELINES = 10
MAX_MAPPED = 4


class Gallery:
    """Draws figures for the page. Given a folder, it also keeps each there as SVG and PDF."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    def draw(
        self, name: str, caption: str, height_in: float, draw: Callable[..., None], *data: Any
    ) -> Picture:
        """An empty `name` is for a figure that means nothing outside the page."""
        with style.figure(drawings.WIDTH_IN, height_in) as drawing:
            draw(drawing, *data)
            svg = style.render(drawing, "svg")
            if self._folder and name:
                drawing.set_layout_engine("none")  # the layout is done
                for kind in ("svg", "pdf"):
                    style.save(drawing, self._folder / f"{name}.{kind}")
        return Picture(caption, svg)


def map_section(
    gallery: Gallery, site: Site, road_m: Floats, tracks: Mapping[str, pd.DataFrame], caption: str
) -> Section:
    tracks = dict(list(tracks.items())[:MAX_MAPPED])
    return Section(
        "Map", [gallery.draw("map", caption, 6.2, drawings.site_map, site, road_m, tracks)]
    )


def timeline_section(gallery: Gallery, tracks: Mapping[str, pd.DataFrame], which: str) -> Section:
    if not tracks:
        return Section("Timelines", [])
    parts: list[Any] = [
        f"{which} The score is the default detector's, and the rows below it are each method's "
        f"answers. Silences take no room. Past {POINTS_PER_VEHICLE} windows, the worst of each "
        "stretch is drawn, so alarms look longer than they were.",
        gallery.draw("", "", 0.35, drawings.timeline_key),
    ]
    for count, (name, rows) in enumerate(list(tracks.items())[:MAX_TIMELINES], 1):
        parts.append(gallery.draw(f"timeline-{count}", "", 2.3, drawings.timeline, name, rows))
    return Section("Timelines", parts)


def path_loss_section(
    gallery: Gallery, site: Site, model: Model, readings: pd.DataFrame
) -> Section:
    if "lrt" not in model.parameters or not len(readings):
        return Section("Path loss", [])
    fit = PathLoss.of(model.parameters["lrt"])
    caption = "A sample of readings, with the model's line and one standard deviation on each side."
    if len(site.rsus) > drawings.MAX_PANELS:
        caption += f" The first {drawings.MAX_PANELS} RSUs are drawn."
    rows = [
        [rsu, number(at_1m), f"{exponent:.2f}", number(sigma)]
        if np.isfinite(exponent)
        else [rsu, "refused" if refused else "too few readings", "", ""]
        for rsu, at_1m, exponent, sigma, refused in zip(
            site.rsu_ids, fit.intercept_dbm, fit.exponent, fit.sigma_db, fit.refused, strict=True
        )
    ]
    header = ("RSU", "RSS at 1 m (dBm)", "Exponent", "Scatter (dB)")
    height_in = 0.6 + 1.55 * drawings.path_loss_rows(site)
    return Section(
        "Path loss",
        [
            "The steeper an RSU's line beside its scatter, the more that RSU says about distance.",
            gallery.draw("path-loss", caption, height_in, drawings.path_loss, site, fit, readings),
            Table("The fitted lines", header, rows, folded=len(rows) > 8),
        ],
    )
