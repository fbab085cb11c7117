"""The live view that `lvs monitor` and `lvs demo` share."""

import time
from collections.abc import Sequence

from rich.console import Console
from rich.live import Live
from rich.text import Text

from lvs_ros.cli.screen import draw, one_line
from lvs_ros.cli.terminal import say
from lvs_ros.engine.verdicts import Verdicts
from lvs_ros.monitor.board import Board

REDRAW_S = 0.25


class LiveView:
    """A screen on a terminal, and one line per change anywhere else.

    Inside `with LiveView(title) as view`, pass news to `add` and `warn`, and call `refresh` at
    least a few times a second. The last screen stays in the terminal afterwards.
    """

    def __init__(self, title: str) -> None:
        self.title = title
        self._board = Board()
        console = Console()
        on_terminal = console.file.isatty() and not console.is_dumb_terminal
        self._live = Live(console=console, auto_refresh=False) if on_terminal else None
        self._next_draw_s = 0.0

    def __enter__(self) -> "LiveView":
        if self._live:
            self._live.start()
        else:
            self._log([self.title])
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._draw(self._live)
            self._live.stop()

    def add(self, verdicts: Verdicts, rsu_ids: Sequence[str], window_s: float) -> None:
        self._log(self._board.add(verdicts, rsu_ids, window_s))

    def warn(self, source: str, message: str | None) -> None:
        """Show what is wrong with `source`; None clears it."""
        self._log(self._board.warn(source, message))

    def refresh(self) -> None:
        if time.monotonic() < self._next_draw_s:
            return
        self._next_draw_s = time.monotonic() + REDRAW_S
        self._log(self._board.tick())
        if self._live:
            self._draw(self._live)

    def _draw(self, live: Live) -> None:
        width, height = live.console.size
        lines = draw(self._board, self.title, width, max(1, height - 1))
        live.update(Text("\n").join(lines), refresh=True)

    def _log(self, lines: list[str]) -> None:
        if lines and not self._live:
            say("\n".join(map(one_line, lines)))
