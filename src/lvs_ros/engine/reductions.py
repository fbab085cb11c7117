"""Sums, means and medians of loose values, each of which names the cell that it belongs to."""

import numpy as np

from lvs_ros.engine.observations import Floats, Ints


def total(cell: Ints, values: Floats, cells: int) -> Floats:
    """The sum of each cell's finite values, or NaN where it has none."""
    known = np.isfinite(values)
    totals = np.bincount(cell[known], values[known], cells)
    return np.where(np.bincount(cell[known], minlength=cells) > 0, totals, np.nan)


def mean(cell: Ints, values: Floats, cells: int) -> Floats:
    counts = np.bincount(cell[np.isfinite(values)], minlength=cells)
    return total(cell, values, cells) / np.maximum(counts, 1)


def median(cell: Ints, values: Floats, weights: Floats, cells: int) -> Floats:
    """The weighted median of each cell, so that one wild frame barely counts. `cell` is sorted."""
    medians = np.full(cells, np.nan)
    if np.all(cell[1:] != cell[:-1]):
        medians[cell] = values
        return medians
    order = np.lexsort((values, cell))
    values, weights = values[order], np.minimum(weights[order], 1e6).astype(np.int64)
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    running = np.cumsum(weights)
    middle = (running - weights)[starts] + np.add.reduceat(weights, starts) / 2
    lower, upper = (np.searchsorted(running, middle, side) for side in ("left", "right"))
    medians[cell[starts]] = (values[lower] + values[upper]) / 2
    return medians
