"""The parts that a report is made of, and the page that holds them. All text is escaped."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import jinja2
from markupsafe import Markup

from lvs_ros.outputs import replacing
from lvs_ros.text import printable
from lvs_ros.version import version


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """Smaller, below the text."""
    good: float = 0.0
    """Shading, from -1 (bad) to 1 (good)."""
    best: bool = False


Row = Sequence[str | Cell]


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Row]
    folded: bool = False
    words: Sequence[int] = (0,)
    """The columns that hold words and not numbers."""

    def plain_rows(self, details: bool) -> list[list[str]]:
        """The rows as text, for a terminal."""
        rows = (
            [Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows
        )
        return [
            [f"{c.text} ({c.detail})" if details and c.detail else c.text for c in r] for r in rows
        ]


@dataclass(frozen=True)
class Picture:
    caption: str
    svg: bytes

    @property
    def markup(self) -> Markup:
        """matplotlib has escaped the text inside."""
        text = self.svg.decode()
        return Markup(text[text.index("<svg") :])


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence["str | Table | Picture | list[Table]"]
    """A string is a paragraph, and a list is small tables side by side."""


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    story: Sequence[str]
    headlines: Sequence[Cell]
    sections: Sequence[Section]

    def write(self, path: Path) -> None:
        engine = jinja2.Environment(
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=lambda value: printable(value) if type(value) is str else value,
        )
        template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        with replacing(path) as draft:
            html = engine.from_string(template).render(page=self, version=version())
            draft.write_text(html, encoding="utf-8")
