"""The report of `lvs verify`: what the engine saw in traffic whose truth is unknown."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from lvs_ros.engine.model import Model
from lvs_ros.engine.verdicts import JAMMING, REJECTED, SPOOFING, UNKNOWN, VERIFIED
from lvs_ros.evaluation.report import site_sections
from lvs_ros.evaluation.report.digest import Digest
from lvs_ros.evaluation.report.page import Cell, Page, Section, Table
from lvs_ros.evaluation.report.words import clock, counted, duration, listed, percent

MAX_ROWS = 200
UNFOLDED_ROWS = 25


def write_run_report(
    path: Path,
    name: str,
    digest: Digest,
    model: Model,
    notes: Sequence[str] = (),
    drops: Mapping[str, int] | None = None,
) -> None:
    """Write the report of a run. `notes` are findings about the site and the recording."""
    site, gallery, vehicles = digest.site, site_sections.Gallery(), digest.vehicles
    shown = vehicles.index[: site_sections.MAX_TIMELINES]
    tracks = {str(v): rows for v in shown if len(rows := digest.rows[digest.rows["vehicle"] == v])}
    readings = digest.readings
    order = f"{counted(len(tracks), 'vehicle')} of {len(vehicles):,}, most rejected first."
    Page(
        f"Verification of {name}",
        f"{clock(digest.first_ns)} to {clock(digest.last_ns)}, {counted(len(site.rsus), 'RSU')}, "
        f"windows of {site.window_s:g} s",
        [*_story(digest), *notes[:3]],
        _headlines(digest),
        [
            _alarms(digest),
            *site_sections.track_sections(gallery, site, readings, tracks, order),
            _vehicles(digest),
            _health(digest, [*notes, *(f"From training: {n}" for n in model.notes)], drops or {}),
            site_sections.path_loss_section(gallery, site, model, readings),
        ],
    ).write(path)


def _share(digest: Digest, verdict: str) -> float:
    total = sum(digest.reasons.values())
    return digest.vehicles[verdict].sum() / total if total else np.nan


def _story(digest: Digest) -> list[str]:
    vehicles, site = digest.vehicles, digest.site
    if not digest.reasons:
        story = ["No vehicle claimed a position."]
    elif len(rejected := vehicles[vehicles[REJECTED] > 0]):
        worst = digest.events[digest.events["what"] == SPOOFING].head(1)
        story = [
            f"{len(rejected):,} of {counted(len(vehicles), 'vehicle')} had claims rejected: "
            f"{listed(list(rejected.index))}."
            + "".join(
                f" The longest alarm was for {event['who']}, from {clock(event['start_ns'])} for "
                f"{duration((event['end_ns'] - event['start_ns']) / 1e9)}."
                for event in worst.to_dict("records")
            ),
            f"In all, {percent(_share(digest, REJECTED))} of claims were rejected. The site "
            f"allows {percent(site.false_alarm_rate)} for false alarms on honest traffic.",
        ]
    else:
        story = [f"No claim was rejected, among {counted(len(vehicles), 'vehicle')}."]
    jammed = [rsu for rsu, count in zip(site.rsu_ids, digest.jammed, strict=True) if count]
    story.append(
        f"Jamming was found at {listed(jammed)}, for up to "
        f"{duration(digest.jammed.max() * site.window_s)} at one RSU."
        if jammed
        else "No jamming was found."
    )
    unknown = [(count, why) for (word, why), count in digest.reasons.items() if word == UNKNOWN]
    if unknown:
        story[-1] += (
            f" In {percent(_share(digest, UNKNOWN))} of windows with a claim the evidence allowed "
            f"no verdict, most often for the reason '{max(unknown)[1]}'."
        )
    return story


def _headlines(digest: Digest) -> list[Cell]:
    total = sum(digest.reasons.values())
    return [
        Cell(f"{total:,}", "windows with a claim"),
        *(Cell(percent(_share(digest, word)), word) for word in (VERIFIED, REJECTED, UNKNOWN)),
    ]


def _table(
    caption: str, header: Sequence[str], rows: list[list[str]], total: int, words: Sequence[int]
) -> Table:
    caption += f" ({len(rows):,} of {total:,})" if total > len(rows) else ""
    return Table(caption, header, rows, len(rows) > UNFOLDED_ROWS, words)


def _alarms(digest: Digest) -> Section:
    if not len(digest.events):
        return Section("Alarms", [])
    rows = [
        [
            clock(event["start_ns"]),
            "RSU jammed" if event["what"] == JAMMING else "vehicle rejected",
            event["who"],
            event["reason"],
            duration((event["end_ns"] - event["start_ns"]) / 1e9),
            f"{event['windows']:,}",
        ]
        for event in digest.events.head(UNFOLDED_ROWS).sort_values("start_ns").to_dict("records")
    ]
    header = ("Start", "Alarm", "Id", "First reason", "Length", "Windows")
    return Section(
        "Alarms", [_table("The longest alarms", header, rows, len(digest.events), range(4))]
    )


def _vehicles(digest: Digest) -> Section:
    if not digest.reasons:
        return Section("Vehicles", [])
    rows = [
        [
            str(vehicle),
            f"{row['claims']:,}",
            *(percent(row[word] / max(row["claims"], 1)) for word in (VERIFIED, REJECTED, UNKNOWN)),
            f"{row[JAMMING]:,}",
        ]
        for vehicle, row in digest.vehicles.head(MAX_ROWS).iterrows()
    ]
    header = (
        "Vehicle",
        "Windows with a claim",
        "Verified",
        "Rejected",
        "Unknown",
        "Windows jammed",
    )
    total = sum(digest.reasons.values())
    reasons = [[*key, f"{n:,}", percent(n / total)] for key, n in digest.reasons.most_common()]
    return Section(
        "Vehicles",
        [
            _table("Verdicts by vehicle", header, rows, len(digest.vehicles), (0,)),
            Table("Why", ("Verdict", "Reason", "Windows", "Share"), reasons, words=(0, 1)),
        ],
    )


def _health(digest: Digest, notes: Sequence[str], drops: Mapping[str, int]) -> Section:
    rows = [
        [rsu, percent(alive / max(digest.windows, 1)), duration(jammed * digest.site.window_s)]
        for rsu, alive, jammed in zip(digest.site.rsu_ids, digest.alive, digest.jammed, strict=True)
    ]
    tables = [_table("RSUs", ("RSU", "Windows reported", "Jammed for"), rows, len(rows), (0,))]
    if drops:
        unusable = [[cause, f"{count:,}"] for cause, count in drops.items()]
        tables.append(Table("Input that could not be used", ("Cause", "Rows"), unusable))
    return Section("Site health", [*notes, *tables])
