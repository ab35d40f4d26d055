"""Distinguish copies from distinct subjects on one background, such as white paper.

A small subject hardly shows in an 8x8 signature, so these pairs need more evidence than others.
"""

import numpy as np

from sasya.core.graphs import find_components
from sasya.core.tables import Array
from sasya.curate.clustering.duplicates import compute_cosines, measure_local_differences

# 99% of real copies have a local difference under this, in levels of 255.
_MAX_LOCAL_DIFFERENCE = 1.15
# This many matching files of one width and height are a camera's frames, not recompressions.
_MIN_FRAME_COUNT = 12
_MAX_PLAIN_CONTRAST = 3
_MIN_RESIZED_COSINE, _MIN_RECOMPRESSED_COSINE, _MIN_IDENTICAL_COSINE = 0.85, 0.955, 0.9995
_MAX_DISTANCE_RATIO, _MAX_ASPECT_DIFFERENCE = 0.25, 0.02


def mark_distinct_subjects(records: Array, pairs: Array, sizes: Array) -> tuple[Array, Array]:
    """Mark the `pairs` that only share a background, and those of them that may still be copies.

    `pairs` are distinct pairs of rows of `records` with similar signatures, and `sizes` has each
    row's width and height. On a shared background, a copy differs nowhere locally, and is either
    the best match at another size or far closer than any other photo.
    """
    local_differences = measure_local_differences(records["sketch"], pairs)
    is_local = local_differences > _MAX_LOCAL_DIFFERENCE
    size_codes = sizes[:, 0] << 32 | sizes[:, 1]
    is_distinct = _mark_shared_backgrounds(records["sketch"], pairs, is_local, size_codes)
    pairs, is_local = pairs[is_distinct], is_local[is_distinct]

    cosines = compute_cosines(records["vector"], pairs)
    # Each pair once from either end.
    rows, partners = np.concatenate([pairs, pairs[:, ::-1]]).T
    distances = np.tile(1 - cosines, 2)
    # A locally different partner is the last choice.
    costs = distances + np.tile(local_differences[is_distinct].clip(_MAX_LOCAL_DIFFERENCE), 2)
    _, row_and_size = np.unique([rows, size_codes[partners]], axis=1, return_inverse=True)
    is_best = _get_min_of_others(row_and_size, costs) >= costs
    is_outstanding = distances <= _MAX_DISTANCE_RATIO * _get_min_of_others(rows, distances)
    aspects = np.log(sizes[pairs, 0] / sizes[pairs, 1])

    is_resized = size_codes[pairs[:, 0]] != size_codes[pairs[:, 1]]
    is_resized &= np.abs(aspects[:, 0] - aspects[:, 1]) <= _MAX_ASPECT_DIFFERENCE
    is_best_match = is_best.reshape(2, -1).all(axis=0) & (cosines >= _MIN_RESIZED_COSINE)
    is_resized &= is_best_match
    is_recompressed = is_outstanding.reshape(2, -1).any(axis=0)
    is_recompressed &= cosines >= _MIN_RECOMPRESSED_COSINE
    is_copy = is_resized | is_recompressed | (cosines >= _MIN_IDENTICAL_COSINE)
    is_uncertain = is_distinct.copy()
    is_uncertain[is_distinct] = is_best_match & ~is_copy & ~is_local
    is_distinct[np.flatnonzero(is_distinct)[is_copy & ~is_local]] = False
    return is_distinct, is_uncertain


def _mark_shared_backgrounds(
    signatures: Array, pairs: Array, is_local: Array, size_codes: Array
) -> Array:
    """Mark the pairs of each component that is plain, often differs locally, or has many frames."""
    rows = np.unique(pairs)
    indices = np.searchsorted(rows, pairs)
    roots, component = np.unique(find_components(len(rows), indices), return_inverse=True)
    pair_component = component[indices[:, 0]]
    pair_counts = np.bincount(pair_component)
    is_shared = (pair_counts >= 3) & (3 * np.bincount(pair_component, is_local) > pair_counts)

    keys, frame_counts = np.unique([component, size_codes[rows]], axis=1, return_counts=True)
    is_shared[keys[0, frame_counts >= _MIN_FRAME_COUNT]] = True

    cells = signatures[rows[roots]].reshape(len(roots), 64, 3).astype(np.float32)
    contrasts = np.abs(cells - np.median(cells, axis=1, keepdims=True)).max(axis=2)
    is_shared |= (contrasts <= _MAX_PLAIN_CONTRAST).mean(axis=1) >= 0.75
    mask: Array = is_shared[pair_component]
    return mask


def _get_min_of_others(keys: Array, values: Array) -> Array:
    """For each entry, the minimum value among the other entries with its key; infinity for none."""
    order = np.lexsort((values, keys))
    sorted_keys, sorted_values = np.append(keys[order], -1), np.append(values[order], np.inf)
    first = np.searchsorted(sorted_keys[:-1], sorted_keys[:-1])
    other_index = first + (first == np.arange(len(keys)))
    min_of_others = np.empty(len(keys))
    min_of_others[order] = np.where(
        sorted_keys[other_index] == keys[order], sorted_values[other_index], np.inf
    )
    return min_of_others
