"""Make the distribution of a species' picks match that of all its photos.

KMeans picks the most central photo of each cluster, cell by cell, so together the picks are biased
toward the mean. One pass of swaps lowers the maximum mean discrepancy (as kernel herding does)
between them and all the photos, which are weighted by inverse density.
All sums are of integers, so every machine makes the same swaps.
"""

import numpy as np

from sasya.core.tables import Array
from sasya.core.vectors.kernels import compile_kernel

_MAX_SIMILARITY = 4096


@compile_kernel
def match_distribution(distances: Array, pool_edges: Array, is_picked: Array) -> None:
    """Swap picked photos for others of their pool, in `is_picked`.

    `distances` are squared, and are overwritten.
    """
    similarities = _convert_to_similarities(distances)
    # A photo's total similarity to the picks, less what it would be if the distributions matched.
    excess = -_compute_weighted_means(similarities) * is_picked.sum()
    for pick in np.flatnonzero(is_picked):
        _add_scaled(excess, similarities[pick], 1)
    for pool in range(len(pool_edges) - 1):
        start, end = pool_edges[pool], pool_edges[pool + 1]
        for old in start + np.flatnonzero(is_picked[start:end]):
            old_similarities, new = similarities[old], old
            min_excess = excess[old] - old_similarities[old]
            for candidate in range(start, end):
                candidate_excess = excess[candidate] - old_similarities[candidate]
                if candidate_excess < min_excess and not is_picked[candidate]:
                    min_excess, new = candidate_excess, candidate
            if new != old:
                is_picked[old], is_picked[new] = False, True
                _add_scaled(excess, old_similarities, -1)
                _add_scaled(excess, similarities[new], 1)


@compile_kernel
def _convert_to_similarities(distances: Array) -> Array:
    """In place: an RBF kernel whose bandwidth is the mean distance, with exp(-x) as (1 - x/4)^4."""
    total = np.int64(0)
    for row in distances:
        for j in range(len(row)):
            total += np.int32(row[j] * np.float32(2**20))
    rate = np.float32(2**18 * distances.size / max(int(total), 1))
    for row in distances:
        for j in range(len(row)):
            root = max(np.float32(0), np.float32(1) - rate * row[j])
            row[j] = np.floor(root * root * root * root * np.float32(_MAX_SIMILARITY))
    return distances


@compile_kernel
def _compute_weighted_means(similarities: Array) -> Array:
    """Each photo's mean similarity to all, which are weighted by density to the power -7/8."""
    sums, total_weight = np.zeros(len(similarities)), 0
    for row in similarities:
        density = np.int64(0)
        for j in range(len(row)):
            density += np.int32(row[j])
        # The eighth root still lets the denser of two regions win a spare pick.
        weight = int(2**30 * np.sqrt(np.sqrt(np.sqrt(density))) / density)
        total_weight += weight
        _add_scaled(sums, row, weight)
    return sums / total_weight


@compile_kernel
def _add_scaled(totals: Array, row: Array, factor: int) -> None:
    for j in range(len(row)):
        totals[j] += np.float64(factor) * row[j]
