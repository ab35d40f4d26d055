"""How sparse the data is around each image."""

import numpy as np

from sasya.core.tables import Array
from sasya.train.neighbors import find_nearest_neighbors


def compute_sparsity(points: Array, k: int, rows: Array | None = None) -> Array:
    """The mean distance from each of `points`, or those `rows`, to its `k` nearest others."""
    if len(points) < 2:
        return np.zeros(len(points) if rows is None else len(rows), np.float32)
    neighbor_blocks = find_nearest_neighbors(
        points if rows is None else points[rows], points, k + 1
    )
    return np.concatenate(
        [np.sqrt((2 - 2 * cosines[:, 1:]).clip(0)).mean(axis=1) for cosines, _ in neighbor_blocks]
    )
