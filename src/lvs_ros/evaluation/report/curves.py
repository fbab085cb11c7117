"""The figures that compare methods."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lvs_ros.evaluation.methods import CONTROL, DEFAULT, PRINTED, title
from lvs_ros.evaluation.report.tables import heading
from lvs_ros.evaluation.results import Evaluation
from lvs_ros.evaluation.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY
from lvs_ros.text import printable

_COLOURS = {
    DEFAULT: BLUE,
    "lrt": ORANGE,
    PRINTED: ORANGE,
    "ml": GREEN,
    "gdbn": PURPLE,
    CONTROL: GREY,
}
_SPARE = (RED, SKY, INK)
MAX_PANELS = 3


def _look(found: Evaluation, method: str) -> dict[str, Any]:
    spare = _SPARE[found.methods.index(method) % len(_SPARE)]
    return {
        "color": _COLOURS.get(method, spare),
        "ls": "--" if method in (PRINTED, CONTROL) else "-",
        "lw": 2.2 if method == DEFAULT else 1.3,
        "zorder": 3 if method == DEFAULT else 2,
        "label": title(method),
    }


def error_by_distance(drawing: Figure, found: Evaluation) -> None:
    axes = drawing.subplots()
    places = np.arange(len(found.comparisons))
    for number, method in enumerate(found.methods):
        estimates = [found.estimate("best_total_error", method, *key) for key in found.comparisons]
        value, low, high, _ = np.transpose(estimates)
        look, aside = _look(found, method), places + 0.02 * (number - len(found.methods) / 2)
        axes.plot(aside, value, marker="o", ms=4, **look)
        axes.vlines(aside, low, high, color=look["color"], lw=0.9)
    axes.set_xticks(places, [f"{r_m:g} m" for _, r_m in found.comparisons])
    axes.set(ylim=(0, 0.52), xlabel="smallest lie, r", ylabel="total error at the best threshold")
    drawing.legend(loc="outside right center")


def roc(drawing: Figure, found: Evaluation) -> None:
    curves = dict(list(found.roc.groupby(["case", "distance_m", "method"])))
    keys = [key for key in found.comparisons if (*key, DEFAULT) in curves][:MAX_PANELS]
    panels = drawing.subplots(1, max(1, len(keys)), sharey=True, squeeze=False)[0]
    for axes, key in zip(panels, keys, strict=False):
        for method in found.methods:
            if (curve := curves.get((*key, method))) is not None:
                axes.plot(
                    curve["false_alarm_rate"], curve["detection_rate"], **_look(found, method)
                )
        axes.set(xlim=(-0.02, 1), ylim=(0, 1.02), xlabel="false-alarm rate")
        axes.set_title(printable(heading(found, *key))[-40:])
    panels[0].set_ylabel("detection rate")
    drawing.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
