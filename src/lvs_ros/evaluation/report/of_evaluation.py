"""The folder that `lvs evaluate` writes: the report, tables, JSON and vector figures."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from lvs_ros.engine.verdicts import JAMMING, SPOOFING
from lvs_ros.evaluation.catalogue import HONEST
from lvs_ros.evaluation.methods import DEFAULT
from lvs_ros.evaluation.report import curves, site_sections, story, tables
from lvs_ros.evaluation.report.digest import alarmed, sample_readings, thinned
from lvs_ros.evaluation.report.page import Page, Section, Table
from lvs_ros.evaluation.report.site_sections import MAX_TIMELINES, Gallery
from lvs_ros.evaluation.report.words import counted, listed
from lvs_ros.evaluation.results import ON_ROAD, Evaluation
from lvs_ros.evaluation.summary import MEANINGS
from lvs_ros.outputs import replacing
from lvs_ros.recordings import write_csv
from lvs_ros.version import version

_SEE_NOTES = "Some things were left out or skipped. Method lists them."
_CONFUSION = (
    "The attack column against the truth, window by window and over all cases. A lie counts as "
    "spoofing however small it is."
)
_SHOWN_FIRST = (ON_ROAD, "Jump", "Drift", "Replayed", HONEST, "Constant jammer", "Offset")


def write_evaluation(found: Evaluation, folder: str | Path) -> None:
    """Write report.html, results.json, four CSV tables and figures/ into `folder`."""
    folder = Path(folder)
    episodes = found.episodes.set_index(["case", "distance_m", "rotation", "method"]).reset_index()
    data = {"metrics": found.metrics, "confusion": found.confusion, "roc": found.roc}
    for name, table in (data | {"episodes": episodes.drop(columns="episode")}).items():
        write_csv(folder / f"{name}.csv", {str(c): table[c].to_numpy() for c in table.columns})
    results = {
        "lvs_ros": version(),
        "recordings": list(found.recordings),
        "trained": "given model" if found.given_model else "in each rotation",
        "settings": found.plan.model_dump(mode="json"),
        "site": found.site.model_dump(mode="json"),
        "notes": found.notes,
        **{
            name: json.loads(data[name].to_json(orient="records"))
            for name in ("metrics", "confusion")
        },
    }
    with replacing(folder / "results.json") as draft:
        draft.write_text(json.dumps(results, indent=1), encoding="utf-8")
    for pattern in ("timeline-*", "total-error", "roc", "path-loss"):  # Not every run draws these.
        for kind in ("svg", "pdf"):
            for old in folder.glob(f"figures/{pattern}.{kind}"):
                old.unlink()
    _page(found, Gallery(folder / "figures")).write(folder / "report.html")


def _page(found: Evaluation, gallery: Gallery) -> Page:
    site, recordings = found.site, list(found.recordings.values())
    first, claims = recordings[0], sum(len(recording.claims) for recording in recordings)
    vehicles = sum(len(set(recording.claims["vehicle"])) for recording in recordings)
    truth = first.truth[:: len(first.truth) // 20_000 + 1]
    tracks, which = _tracks(found)
    return Page(
        f"Evaluation of {listed(list(found.recordings))}",
        f"{counted(claims, 'claim')} of {counted(vehicles, 'vehicle')}, "
        f"{counted(len(site.rsus), 'RSU')}, windows of {site.window_s:g} s, seed {found.plan.seed}",
        [*story.story(found), *([_SEE_NOTES] if found.notes else [])],
        story.headlines(found),
        [
            _scores(found, gallery),
            _verdicts(found),
            _other_attacks(found),
            Section(
                "Confusion",
                [_CONFUSION, tables.confusion(found)],
            ),
            *site_sections.track_sections(gallery, site, truth, tracks, which),
            site_sections.path_loss_section(
                gallery, site, found.model, sample_readings(first.claims, first.rss, site)
            ),
            Section("What training said", found.model.notes),
            _method(found),
        ],
    )


def _tracks(found: Evaluation) -> tuple[dict[str, pd.DataFrame], str]:
    if found.injected:
        cases = list(found.examples)
        favoured = (next((c for c in cases if c.startswith(word)), "") for word in _SHOWN_FIRST)
        standard = found.plan.attacks is None
        chosen = [case for case in favoured if case] if standard else cases
        which = "The first attacked episode of each case, whatever its outcome."
        return {case: thinned(found.examples[case]) for case in chosen}, which
    tracks = {}
    for name, windows in found.examples.items():
        marks = {word: windows["truth"] == word for word in (SPOOFING, JAMMING)}
        counts = (
            pd.DataFrame(marks | {"alarms": alarmed(windows)}).groupby(windows["vehicle"]).sum()
        )
        ranked = counts.sort_values([SPOOFING, "alarms", JAMMING], ascending=False)
        for vehicle in ranked.index[: max(1, MAX_TIMELINES // len(found.examples))]:
            label = f"{name}: {vehicle}" if len(found.examples) > 1 else vehicle
            tracks[label] = thinned(windows[windows["vehicle"] == vehicle])
    return tracks, "The vehicles that lied longest, then those with most alarms."


def _scores(found: Evaluation, gallery: Gallery) -> Section:
    if DEFAULT not in set(found.roc["method"]):
        return Section("Scores", [])
    sample = (
        "The liar keeps one held-out episode's RSS and claims another's track, always at least "
        "r away and on average at most 2r. Each episode is judged by its last window."
        if found.injected
        else "Every window with a claim and without a jammer counts."
    )
    parts: list[Any] = [
        "How well each score separates liars from honest vehicles, at the threshold that "
        "is best in hindsight. This ranks methods; the next section says what they would really "
        f"have answered. {sample}",
        "An episode is a short stretch of one vehicle's drive. Default gives the verdicts of "
        "lvs_ros. LRT (a likelihood ratio test), ML-LVS (a neural network) and C-GDBN (a Bayesian "
        "filter) are published methods. The LRT with the truth known is told where a liar is, so "
        "it cannot run live. The control sees no radio, and should do no better than a coin.",
        tables.benchmark(found),
    ]
    if found.injected and len(found.comparisons) > 1:
        caption = "The same, with 95% intervals."
        parts.append(gallery.draw("total-error", caption, 3.2, curves.error_by_distance, found))
    caption = "ROC. A missing score counts as a false alarm or a miss."
    return Section("Scores", [*parts, gallery.draw("roc", caption, 3.0, curves.roc, found)])


def _verdicts(found: Evaluation) -> Section:
    if not found.comparisons:
        return Section("Verdicts", [])
    main, estimates = story.main_case(found), tables.positions(found)
    return Section(
        "Verdicts",
        [
            "What each method answered, at the threshold that it fixed in training. "
            "Unknown is never correct. Read what a method catches beside its false alarms: "
            "one that often rejects honest vehicles catches liars by chance.",
            tables.operating(found, *main),
            *(
                tables.operating(found, *key, folded=True)
                for key in found.comparisons
                if key != main
            ),
            *([estimates] if estimates.rows else []),
        ],
    )


def _other_attacks(found: Evaluation) -> Section:
    parts: list[Any] = []
    if tables.other_cases(found, attacked=True):
        text = (
            f"Each is injected alone into episodes of {found.plan.attack_episode} windows. "
            "The greener a cell, the further it stands above the method's false alarms."
        )
        if found.plan.attacks is None:
            text += " Lies start a third of the way in, unless the name says otherwise."
        parts += [text, tables.attacks(found, HONEST)]
    if len(tables.other_cases(found, attacked=False)) > 1:
        parts.append(tables.faults(found))
    return Section("Other attacks and faults", parts)


def _method(found: Evaluation) -> Section:
    plan = found.plan
    trained = (
        "The detectors come from the given model, so their figures hold only if it was trained on "
        "other traffic. The claim-only control is"
        if found.given_model
        else "Every detector and threshold is"
    )
    names = {metric: name for metric, (name, _) in tables.COLUMNS.items()}
    meanings = [[names.get(metric, metric), metric, text] for metric, text in MEANINGS.items()]
    return Section(
        "Method",
        [
            f"Time is cut into blocks of {counted(plan.block, 'window')} with a claim, and "
            f"every fourth is held out, in {counted(plan.rotations, 'rotation')}. {trained} "
            "trained on the honest traffic of the other blocks."
            + (f" An on-road episode has {counted(plan.episode, 'window')}." * found.injected),
            "Intervals are 95%, over episodes. Episodes of one drive, or under one jammer, are not "
            "independent, so another day's figures may fall outside them. results.json holds every "
            "figure, with the settings that made it.",
            *found.notes,
            Table(
                "What the figures mean",
                ("Figure", "In the files", "Meaning"),
                meanings,
                True,
                range(3),
            ),
        ],
    )
