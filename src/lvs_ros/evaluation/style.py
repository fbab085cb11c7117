"""One look for every figure, in the report and in vector files."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from lvs_ros.outputs import replacing

BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (  # Okabe and Ito's, which colour-blind readers tell apart
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
INK, GREY, PALE = "#22272E", "#7A828C", "#D9DDE2"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, GREY)

_STYLE: Any = {
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#ECEEF1",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "lvs_ros",
    "text.parse_math": False,  # an id such as $x$ is text
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}


@contextmanager
def figure(width_in: float = 6.4, height_in: float = 3.6) -> Iterator[Figure]:
    """A figure in the shared style. Draw and save it inside the block; it needs no display.

    Mathematical text is off, so give a logarithmic axis a plain formatter.
    """
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # Text stays text in SVG, where the viewer's fonts draw the scripts that ours lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield Figure((width_in, height_in), layout="constrained")


def render(drawing: Figure, kind: str) -> bytes:
    """The figure as `svg`, `pdf` or `png`. The same figure gives the same bytes."""
    undated: Any = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    buffer = io.BytesIO()
    drawing.savefig(buffer, format=kind, dpi=150, metadata=undated.get(kind))
    return buffer.getvalue()


def save(drawing: Figure, path: Path) -> None:
    """Write the figure in the format that the path's suffix names."""
    with replacing(path) as draft:
        draft.write_bytes(render(drawing, path.suffix[1:]))
