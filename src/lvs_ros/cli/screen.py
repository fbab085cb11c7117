"""Draws a `Board` to fit the terminal. Every id and message stays plain text."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from lvs_ros.cli.terminal import printable
from lvs_ros.monitor.board import Board, clock_time

Cell = tuple[str, str]
"""Text and its style."""
STYLES = {
    "verified": "green",
    "up": "green",
    "rejected": "bold red",
    "spoofing": "bold red",
    "jamming": "bold magenta",
    "jammed": "bold magenta",
    "unknown": "yellow",
    "absent": "yellow",
}


def draw(board: Board, title: str, width: int, height: int) -> list[Text]:
    """At most `height` lines of at most `width` cells. Trouble comes first, so it is never cut."""
    top = [_heading(board, title), _rsus(board)]
    share = max(0, (height - 6) // 3 - 1, (height - 5 - len(board.vehicles)) // 2 - 1)
    bottom = _attacks(board, min(share, 9), width) + _warnings(board, min(share, 6))
    gap = [Text()] if height > 10 else []
    room = height - len(top) - len(gap) - len(bottom)
    lines = (top + gap + _vehicles(board, room, width) + bottom)[:height]
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    for line in lines[1:] if board.silent_s else []:
        line.stylize("not bold bright_black")  # an old `verified` must not look like a live one
    return lines


def one_line(text: str) -> str:
    return printable(text).replace("\n", r"\n")


def _line(*cells: Cell) -> Text:
    return Text.assemble(*((one_line(text), style) for text, style in cells))


def _word(word: str) -> Cell:
    return word, STYLES.get(word, "")


def _heading(board: Board, title: str) -> Text:
    state: Cell
    if board.time_ns is None:
        state = "waiting for verdicts", "yellow"
    elif board.silent_s:
        state = f"NO VERDICTS FOR {board.silent_s:.0f} s", "bold reverse red"
    else:
        state = f"{clock_time(board.time_ns)} UTC", ""
    return _line(state, (f"  {title}", "bold"))


def _rsus(board: Board) -> Text:
    up = sum(state != "absent" for state in board.rsus.values())
    cells = [(f"RSUs {up}/{len(board.rsus)}", "bold")]
    for state in ("jammed", "absent", "up"):
        if names := [rsu for rsu, its in board.rsus.items() if its == state]:
            cells += [(f"  {state}: ", STYLES[state]), (" ".join(names), "")]
    return _line(*cells)


def _vehicles(board: Board, room: int, width: int) -> list[Text]:
    counts = Counter(row.verdict for row in board.vehicles.values())
    summary = _line(
        (f"Vehicles {len(board.vehicles)}", "bold"),
        *((f"  {counts[word]} {word}", STYLES[word]) for word in sorted(counts.keys() & STYLES)),
    )
    header = ("vehicle", "verdict", "attack", "reason", "score", "radio sigma", "last claim")
    table = [[(name, "dim") for name in header]]
    cut = len(board.vehicles) > room - 2
    for vehicle in heapq.nsmallest(max(1, room - 2 - cut), board.vehicles, board.urgency):
        row = board.vehicles[vehicle]
        age_s = ((board.time_ns or 0) - row.claimed_ns) / 1e9 if row.claimed_ns else math.nan
        table.append(
            [
                (vehicle, ""),
                _word(row.verdict),
                _word(row.attack),
                (row.reason, ""),
                (_number(row.score, "{:5.1f}"), ""),
                (_number(row.estimated_sigma_m, "{:9.1f} m"), ""),
                (_number(age_s, "{:4.0f} s ago"), ""),
            ]
        )
    hidden = len(board.vehicles) - len(table) + 1
    more = [_line((f"and {hidden} more", "dim"))] if hidden else []
    return [summary, *_aligned(table, width), *more] if board.vehicles else [summary]


def _attacks(board: Board, room: int, width: int) -> list[Text]:
    if not board.attacks or room < 2:
        return []
    newest = sorted(board.attacks, key=lambda a: (board.ongoing(a), a.start_ns), reverse=True)
    table = [
        [
            (clock_time(attack.start_ns), ""),
            _word(attack.kind),
            (f"RSU {attack.subject}" if attack.kind == "jamming" else attack.subject, ""),
            ("ongoing", "bold")
            if board.ongoing(attack)
            else (f"until {clock_time(attack.last_ns)}", "dim"),
        ]
        for attack in newest[: room - 1]
    ]
    return [
        Text(),
        _line((f"Recent attacks {len(board.attacks)}", "bold")),
        *_aligned(table, width),
    ]


def _warnings(board: Board, room: int) -> list[Text]:
    if not board.warnings or room < 2:
        return []
    lines = [
        _line((f"{source}: ", "yellow"), (message, ""))
        for source, (message, _) in sorted(board.warnings.items())[: room - 1]
    ]
    return [Text(), _line((f"Warnings {len(board.warnings)}", "bold")), *lines]


def _aligned(table: Sequence[Sequence[Cell]], width: int) -> list[Text]:
    """Columns of equal width, none so wide that a long id pushes the verdict off the screen."""
    widths = [
        min(max(cell_len(one_line(text)) for text, _ in column), max(10, width // 3))
        for column in zip(*table, strict=True)
    ]
    rows = [[_line(cell) for cell in row] for row in table]
    for row in rows:
        for cell, cells in zip(row, widths, strict=True):
            cell.truncate(cells, overflow="ellipsis", pad=True)
    return [Text("  ").join(row) for row in rows]


def _number(value: float, form: str) -> str:
    return form.format(value) if math.isfinite(value) else ""
