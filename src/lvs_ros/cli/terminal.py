"""Terminal output that every command shares."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from lvs_ros.progress import Progress
from lvs_ros.text import printable


def say(text: str) -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Aligned columns. Cells are plain text, never markup."""
    lines = [[printable(str(cell)).replace("\n", r"\n") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on standard error while it is a terminal; otherwise one line per stage."""
    if not sys.stderr.isatty():
        stages: set[str] = set()

        def announce(stage: str, done: float) -> None:
            if stage not in stages:
                stages.add(stage)
                warn(stage)

        yield announce
        return

    from rich import console, markup, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, done: bar.update(
            task, description=markup.escape(printable(stage)), completed=done
        )
