"""The one way in which loops are compiled.

numba keeps machine code beside the source or, from a read-only install, under `~/.cache/numba`;
`NUMBA_CACHE_DIR` names another place.
"""

import inspect
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_REORDER = {"reassoc", "contract", "arcp", "nsz"}
"""The parts of fast-math that leave NaN and infinity intact."""


def compiled(function: F) -> F:
    """Compile on first call. Sums may be reordered so that they vectorise; NaN keeps working.

    As in numpy, division by zero gives infinity or NaN. Indices are not checked.
    """
    return _compile(function)


def compiled_in_place(function: F) -> F:
    """`compiled` for a function that makes no array, without reference counts.

    Counting costs two atomic operations per array per call, which can be most of a hot loop.
    """
    return _compile(function, _nrt=False)


def compiled_part(function: F) -> F:
    """`compiled_in_place` for a function that only compiled code calls: quicker to compile."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)


@cache
def _checksum(folder: Path) -> int:
    sources = [Path(__file__), *sorted(folder.glob("*.py"))]
    return zlib.crc32(b"".join(source.read_bytes() for source in sources))


def _compile(function: F, **options: Any) -> F:
    # numba notices a change only in a function's own file, but builds in what it uses from its
    # neighbours. The cache goes by this name, so after an upgrade no old machine code runs.
    function.__qualname__ += f"_{_checksum(Path(inspect.getfile(function)).parent):x}"
    options |= {
        "error_model": "numpy",
        "fastmath": _REORDER,
        # A call would reach one build of its target when fresh and another from the cache, and
        # the two round differently.
        "forceinline": True,
        "nogil": True,
        "no_cfunc_wrapper": True,
    }
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(F, numba.njit(**options)(function))


@compiled
def decay(x: float) -> float:
    """exp(-x) for x ≥ 0, in a form that vectorises: good to 1e-7 up to 50, and zero past 200."""
    y = -x / 1024
    value = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120)))))
    for _ in range(10):
        value *= value
    return value if x < 200 else 0.0
