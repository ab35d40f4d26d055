"""The distance from each photo to the nearest selected one."""

from collections.abc import Sequence

import numpy as np

from sasya.core.parallel import show_progress
from sasya.core.tables import Array
from sasya.core.vectors.geometry import MAX_BLOCK_ROWS, SCALE, gather_points, map_single_threaded


def compute_coverage_distances(
    vectors: Array, rows: Array, members: Sequence[Array], copies: Array
) -> Array:
    """The cosine distance from each of `vectors[rows]` to a kept one among its `members`."""
    distances = np.zeros(len(rows))

    def split_blocks(photos: Array) -> list[Array]:
        return [
            photos[start : start + MAX_BLOCK_ROWS]
            for start in range(0, len(photos), MAX_BLOCK_ROWS)
        ]

    def measure_species(photos: Array) -> None:
        for dropped in split_blocks(photos[copies[photos] == 0]):
            points = gather_points(vectors, rows[dropped])
            max_similarities = [
                (points @ gather_points(vectors, rows[kept]).T).max(axis=1)
                for kept in split_blocks(photos[copies[photos] > 0])
            ]
            distances[dropped] = np.maximum(0, 1 - np.max(max_similarities, axis=0) / SCALE**2)

    list(
        show_progress(
            map_single_threaded(measure_species, members), len(members), "coverage", "species"
        )
    )
    return distances
