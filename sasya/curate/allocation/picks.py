"""Which photos fill a cell's quota."""

import itertools
from collections.abc import Sequence

import numpy as np

from sasya.core.tables import Array
from sasya.core.vectors.geometry import (
    MAX_BLOCK_ROWS,
    compute_squared_distances,
    gather_points,
    partition_rows,
)
from sasya.core.vectors.kmeans import find_cluster_representatives
from sasya.curate.allocation.matching import match_distribution

# Matching costs the square of a block's size. Blocks are cut by halving, so each gets half of
# this many picks or more.
_MAX_PICKS_PER_MATCHED_BLOCK = 128


def distribute_copies(vectors: Array, rows: Array, quota: int, seed: int) -> Array:
    """How often each of `rows` is used: all evenly, and the remainder by KMeans."""
    even_count, remainder = divmod(quota, len(rows))
    copies = np.full(len(rows), even_count, np.int32)
    if remainder:
        copies += pick_photos(vectors, [rows], [remainder], seed, match=False)[0]
    return copies


def pick_photos(
    vectors: Array, pools: Sequence[Array], pick_counts: Sequence[int], seed: int, match: bool
) -> list[Array]:
    """Return a mask for each of `pools` (rows of `vectors`) that marks its `pick_counts` photos.

    They are the representatives of KMeans clusters, refined by `match_distribution` if `match`.
    Many photos are handled in blocks of near neighbors, each with its share of a pool's picks.
    """
    rows, pool_sizes = np.concatenate(pools), np.array([len(pool) for pool in pools])
    pool_edges = np.append(0, np.cumsum(pool_sizes))
    block_size = MAX_BLOCK_ROWS
    if match:
        block_size = min(
            MAX_BLOCK_ROWS, _MAX_PICKS_PER_MATCHED_BLOCK * len(rows) // sum(pick_counts)
        )

    is_picked = np.zeros(len(rows), bool)
    visited_counts, picked_counts = np.zeros((2, len(pools)), int)
    for block in partition_rows(vectors, rows, block_size):
        block_edges = np.searchsorted(block, pool_edges)
        visited_counts += np.diff(block_edges)
        # Rounding the running total, and not each block's share, makes the counts add up.
        due_counts = visited_counts * pick_counts // pool_sizes
        block_pick_counts, picked_counts = due_counts - picked_counts, due_counts

        distances = compute_squared_distances(gather_points(vectors, rows[block]))
        block_mask = np.zeros(len(block), bool)
        for (start, end), k in zip(itertools.pairwise(block_edges), block_pick_counts, strict=True):
            if k == end - start:
                block_mask[start:end] = True
            elif k:
                pool_distances = np.ascontiguousarray(distances[start:end, start:end])
                block_mask[start + find_cluster_representatives(pool_distances, k, seed)] = True
        if match:
            match_distribution(distances, block_edges, block_mask)
        is_picked[block] = block_mask
    return np.split(is_picked, pool_edges[1:-1])
