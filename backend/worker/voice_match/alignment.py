"""Dynamic time warping. librosa's finds the same path, but is slow to start: see docs/cloning.md."""

import numpy as np
from numpy.typing import NDArray

from backend.media.audio import Samples

_STALL_COST = 0.1  # for a step that advances only one side


def warp(distances: Samples) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the rows and columns of the cheapest path from the first corner to the last."""
    totals = np.full(np.add(distances.shape, 1), np.inf)
    totals[0, 0] = 0
    for row, costs in enumerate(distances.astype(np.float64), 1):
        from_above = costs + np.minimum(totals[row - 1, :-1], totals[row - 1, 1:] + _STALL_COST)
        # Steps along a row add up, so a running minimum finds the best place to have entered it.
        along = np.cumsum(costs + _STALL_COST)
        totals[row, 1:] = along + np.minimum.accumulate(from_above - along)

    path = []
    row, column = distances.shape
    while row and column:
        row, column = row - 1, column - 1
        path.append((row, column))
        _, row, column = min(
            (totals[row, column], row, column),
            (totals[row, column + 1] + _STALL_COST, row, column + 1),
            (totals[row + 1, column] + _STALL_COST, row + 1, column),
        )
    rows, columns = np.array(path[::-1]).T
    return rows, columns
