"""The one way in which loops are compiled.

numba keeps machine code beside the source or, from a read-only install, under `~/.cache/numba`;
`NUMBA_CACHE_DIR` names another place. It notices a change only in the function's own file.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_REORDER = {"reassoc", "contract", "arcp", "nsz"}
"""The parts of fast-math that leave NaN and infinity intact."""


def compiled(function: F) -> F:
    """Compile on first call. Sums may be reordered so that they vectorise; NaN keeps working.

    As in numpy, division by zero gives infinity or NaN. Indices are not checked.
    """
    options = {"error_model": "numpy", "fastmath": _REORDER, "nogil": True}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(F, numba.njit(**options)(function))
