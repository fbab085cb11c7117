"""The sections that both reports share: the map, the timelines and path loss."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lvs_ros.detectors.lrt import PathLoss
from lvs_ros.engine.model import Model
from lvs_ros.engine.traffic import Rows
from lvs_ros.evaluation import style
from lvs_ros.evaluation.report import drawings, maps
from lvs_ros.evaluation.report.digest import POINTS_PER_VEHICLE
from lvs_ros.evaluation.report.page import Picture, Section, Table
from lvs_ros.evaluation.report.words import number
from lvs_ros.outputs import replacing
from lvs_ros.site import Site

MAX_TIMELINES = 10


class Gallery:
    """Draws figures for the page. Given a folder, it also keeps them there as vector files."""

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
                with replacing(self._folder / f"{name}.svg") as draft:
                    draft.write_bytes(svg)
                if not name.startswith("timeline"):
                    drawing.set_layout_engine(None)  # The SVG's layout holds for the PDF.
                    style.save(drawing, self._folder / f"{name}.pdf")
        return Picture(caption, svg)


def track_sections(
    gallery: Gallery,
    site: Site,
    places: Rows | pd.DataFrame,
    tracks: Mapping[str, pd.DataFrame],
    which: str,
) -> list[Section]:
    """The map and the timelines. `places` is where traffic drove; `which` introduces `tracks`."""
    road_m = (
        site.frame().to_local(places["latitude"], places["longitude"])
        if len(places)
        else np.empty((0, 2))
    )
    road_m = road_m[np.isfinite(road_m).all(axis=1)]
    first = list(tracks.items())[:1]
    caption = "The site" + "".join(f", and the first of the timelines: {name}" for name, _ in first)
    if len(site.rsus) > maps.MAX_NAMED_RSUS:
        caption += ". RSUs are numbered as under Path loss"
    overview = gallery.draw(
        "map", f"{caption}.", 6.2, maps.site_map, site, road_m, [rows for _, rows in first]
    )
    parts: list[Any] = [
        f"{which} The score is the default detector's, and the rows below it are each method's "
        f"answers. The shading repeats the first row's alarms. Silences take no room. "
        f"Past {POINTS_PER_VEHICLE} windows, the worst of each "
        "stretch is drawn, so alarms look longer than they were.",
        gallery.draw("", "", 0.35, drawings.timeline_key),
    ]
    for count, (name, rows) in enumerate(list(tracks.items())[:MAX_TIMELINES], 1):
        data = (name, rows, site, road_m)
        parts.append(gallery.draw(f"timeline-{count}", "", 2.3, drawings.timeline, *data))
    return [Section("Map", [overview]), Section("Timelines", parts if tracks else [])]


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
    rows = [[str(count), *row] for count, row in enumerate(rows, 1)]
    header = ("", "RSU", "RSS at 1 m (dBm)", "Exponent", "Scatter (dB)")
    height_in = 0.6 + 1.55 * drawings.path_loss_rows(site)
    return Section(
        "Path loss",
        [
            "The steeper an RSU's line beside its scatter, the more that RSU says about distance.",
            gallery.draw("path-loss", caption, height_in, drawings.path_loss, site, fit, readings),
            Table("The fitted lines", header, rows, folded=len(rows) > 8, words=(0, 1)),
        ],
    )
