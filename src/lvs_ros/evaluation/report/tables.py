"""An evaluation's figures as tables."""

import math
from collections.abc import Callable

from lvs_ros.engine.verdicts import JAMMING, NONE, SPOOFING
from lvs_ros.evaluation.episodes import SAID
from lvs_ros.evaluation.methods import CONTROL, DEFAULT, PRINTED, title
from lvs_ros.evaluation.metrics import Estimate
from lvs_ros.evaluation.report.page import Cell, Row, Table
from lvs_ros.evaluation.report.words import NOTHING, duration, number, percent
from lvs_ros.evaluation.results import ON_ROAD, Evaluation

Form = Callable[[float], str]
error: Form = "{:.3f}".format
COLUMNS: dict[str, tuple[str, Form]] = {
    "total_error": ("Total error", error),
    "detection_rate": ("Attacks caught", percent),
    "spoofing_detection_rate": ("Liars caught", percent),
    "jamming_detection_rate": ("Jamming caught", percent),
    "time_to_detect_s": ("Time to detect", duration),
    "time_to_release_s": ("Time to release", duration),
    "liars_ending_verified": ("Liars ending verified", percent),
    "honest_ending_verified": ("Honest ending verified", percent),
    "false_alarm_windows": ("Honest windows with an alarm", percent),
    "false_alarm_episodes": ("Honest episodes with an alarm", percent),
    "false_alarms_per_vehicle_hour": ("False alarms per vehicle-hour", number),
    "unknown_share": ("Unknown", percent),
}


def cell(estimate: Estimate, form: Form, good: float = 0.0, best: bool = False) -> Cell:
    if math.isnan(estimate.value):
        return Cell(NOTHING)
    interval = f"{form(estimate.low)} to {form(estimate.high)}"
    return Cell(form(estimate.value), "" if math.isnan(estimate.low) else interval, good, best)


def heading(found: Evaluation, case: str, r_m: float) -> str:
    return f"r = {r_m:g} m" if found.injected else case


def live_methods(found: Evaluation) -> list[str]:
    """Those that can run without the truth."""
    return [method for method in found.methods if method != PRINTED]


def benchmark(found: Evaluation) -> Table:
    """Total error at the best threshold, by method and distance or recording."""
    columns = []
    for key in found.comparisons:
        errors = {m: found.estimate("best_total_error", m, *key) for m in found.methods}
        live = (errors[m].value for m in live_methods(found) if errors[m].episodes)
        least = min(live, default=0)
        count = max(estimate.episodes for estimate in errors.values())
        cells = [cell(e, error, best=e.value == least and m != PRINTED) for m, e in errors.items()]
        columns.append([*cells, Cell(f"{count:,}")])
    names = [*map(title, found.methods), "Episodes"]
    return Table(
        "Total error at the best threshold, with its 95% interval. 0.5 is a coin toss.",
        ["Method", *(heading(found, *key) for key in found.comparisons)],
        [list(row) for row in zip(names, *columns, strict=True)],
    )


def operating(found: Evaluation, case: str, r_m: float, folded: bool = False) -> Table:
    """What each method's own verdicts achieve in one case."""
    figures = {
        metric: [found.estimate(metric, method, case, r_m) for method in found.methods]
        for metric in COLUMNS
    }
    rows: list[Row] = [
        [COLUMNS[metric][0], *(cell(estimate, COLUMNS[metric][1]) for estimate in estimates)]
        for metric, estimates in figures.items()
        if any(estimate.episodes for estimate in estimates)
    ]
    caption = f"At each method's own threshold: {case}" + f", r = {r_m:g} m" * found.injected
    return Table(caption, ["", *map(title, found.methods)], rows, folded)


def other_cases(found: Evaluation, attacked: bool) -> list[str]:
    """The injected cases, besides the on-road liar, that hold an attack or that hold none."""
    episodes = found.episodes[found.episodes["case"] != ON_ROAD]
    holds = (episodes["truth"] != NONE).groupby(episodes["case"], sort=False).any()
    return list(holds.index[holds == attacked]) if found.injected else []


def attacks(found: Evaluation, honest: str) -> Table:
    methods = live_methods(found)

    def caught(case: str, method: str) -> Cell:
        rate, delay = (
            found.estimate(m, method, case) for m in ("detection_rate", "time_to_detect_s")
        )
        shown = cell(rate, percent)
        after = f"\nin {duration(delay.value)}" if delay.episodes else ""
        noise = found.estimate("false_alarm_episodes", method, honest).value
        return Cell(shown.text, shown.detail + after, max(0, rate.value - noise))

    rows: list[Row] = [["No attack: false alarms", *_false_alarms(found, honest, methods)]]
    for case in other_cases(found, attacked=True):
        count = _count(found, "detection_rate", case)
        rows.append([case, count, *(caught(case, method) for method in methods)])
    caption = "Episodes in which the attack was caught, and the median time that it took"
    return Table(caption, ["Attack", "Episodes", *map(title, methods)], rows)


def faults(found: Evaluation) -> Table:
    methods = [method for method in live_methods(found) if method != CONTROL]
    cases = other_cases(found, attacked=False)
    rows = [[case, *_false_alarms(found, case, methods)] for case in cases]
    caption = "Faults that are not attacks: episodes with a false alarm"
    return Table(caption, ["Fault", "Episodes", *map(title, methods)], rows)


def _false_alarms(found: Evaluation, case: str, methods: list[str]) -> list[str | Cell]:
    rates = (found.estimate("false_alarm_episodes", method, case) for method in methods)
    count = _count(found, "false_alarm_episodes", case)
    return [count, *(cell(rate, percent, -rate.value) for rate in rates)]


def _count(found: Evaluation, metric: str, case: str) -> str:
    return f"{found.estimate(metric, DEFAULT, case).episodes:,}"


def confusion(found: Evaluation) -> list[Table]:
    """For each method, what it said in the windows of each truth, over all cases."""
    rows = found.confusion[found.confusion["distance_m"] == found.main_distance_m]
    counts = rows.groupby(["method", "truth"])[[f"said_{word}" for word in SAID]].sum()
    tables = []
    for method in (m for m in live_methods(found) if m != CONTROL and m in counts.index):
        lines: list[Row] = []
        for truth in (t for t in (NONE, SPOOFING, JAMMING) if (method, t) in counts.index):
            said = counts.loc[(method, truth), :].to_numpy()
            shares = zip(SAID, said / said.sum(), strict=True)
            cells = [Cell(percent(s), good=s if word == truth else -s) for word, s in shares]
            lines.append([truth, *cells, f"{said.sum():,}"])
        tables.append(Table(f"{title(method)} said", ["Truth", *SAID, "Windows"], lines))
    return tables


def positions(found: Evaluation) -> Table:
    rows: list[Row] = [
        [
            heading(found, *key),
            cell(coverage, percent),
            cell(found.estimate("position_error_m", DEFAULT, *key), lambda m: f"{number(m)} m"),
        ]
        for key in found.comparisons
        if (coverage := found.estimate("ellipse_coverage", DEFAULT, *key)).episodes
    ]
    header = ("", "Truth inside the 95% ellipse", "Median error")
    return Table("Where the radio places each vehicle, honest or lying", header, rows)
