"""Select the photos that get thumbnails, and compute their positions on a species' map."""

import bisect

import numpy as np

from sasya.core.tables import Array
from sasya.core.vectors.geometry import gather_points
from sasya.core.vectors.principal_axes import compute_principal_axes

_MAX_SAMPLE_SIZE = 256


def compute_group_limit(sizes: Array, budget: int) -> int:
    """Return the largest limit for which `sizes`, each clipped to it, sum to at most `budget`."""
    limits = range(int(sizes.max(initial=0)) + 1)
    return bisect.bisect_right(limits, budget, key=lambda limit: np.minimum(sizes, limit).sum()) - 1


def select_round_robin(groups: Array, count: int) -> Array:
    """Return `count` indices into `groups`, taken round-robin so that rare groups are included."""
    order = np.argsort(groups, kind="stable")
    rank_in_group = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return np.sort(order[np.argsort(rank_in_group, kind="stable")[:count]])


def compute_map_positions(vectors: Array, rows: Array) -> Array:
    """Project `vectors[rows]` on their first two principal axes, scaled to [0, 999]."""
    points = gather_points(vectors, rows)
    sample = points[:: 1 + len(points) // _MAX_SAMPLE_SIZE]
    axes = compute_principal_axes(sample - np.rint(sample.mean(axis=0, dtype=np.float64)), 2)
    projected = (points @ axes.T).astype(np.float64)
    minimum, span = projected.min(axis=0), np.ptp(projected, axis=0)
    positions: Array = np.where(span > 0, (projected - minimum) / np.maximum(span, 1) * 999, 500)
    return positions.round().astype(int)
