"""Select one representative row for each image in a species: its `duplicate_of`, if usable."""

from typing import Any

import numpy as np

from sasya.core.tables import Array


def find_representatives(species: Array, duplicate_of: Array, is_usable: Array) -> Array:
    """For each row, the usable row that represents its image within its species, or itself."""
    representatives = np.arange(len(species))
    rows = np.flatnonzero(is_usable & (np.bincount(duplicate_of)[duplicate_of] > 1))
    rows = rows[np.argsort(duplicate_of[rows] != rows, kind="stable")]
    keys = duplicate_of[rows].astype(np.int64) * (species.max() + 1) + species[rows]
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    representatives[rows] = rows[first][group]
    return representatives


def mark_representatives(species: Array, duplicate_of: Array, is_usable: Array) -> Array:
    """Mark the usable rows that are their own representative."""
    mask: Array = find_representatives(species, duplicate_of, is_usable) == np.arange(len(species))
    return mask & is_usable


def count_shared_images(species: Array, duplicate_of: Array) -> tuple[Array, Array, Array]:
    """Return (species, other species, count of shared images), with each pair in both orders."""
    from scipy.sparse import csr_array

    membership: Any = csr_array((np.ones(len(species), bool), (species, duplicate_of)))
    membership = membership.astype(np.int32)
    shared = (membership @ membership.T).tocoo()
    is_pair = shared.row != shared.col
    return shared.row[is_pair], shared.col[is_pair], shared.data[is_pair]


def mark_aggregate_copies(species: Array, duplicate_of: Array) -> Array:
    """Mark the rows of aggregate classes, such as `all_images`, whose image a species also has.

    An aggregate class contains most of each of two or more smaller classes. These make up most of
    it, or are at least three and most of the collection's classes.
    """
    is_distinct = mark_representatives(species, duplicate_of, np.ones(len(species), bool))
    sizes = np.bincount(species[is_distinct])
    outer, inner, shared_counts = count_shared_images(species, duplicate_of)
    contains = (2 * shared_counts > sizes[inner]) & (sizes[inner] < sizes[outer])
    contained_counts = np.bincount(outer[contains], minlength=len(sizes))
    is_shared = is_distinct & (np.bincount(duplicate_of, is_distinct)[duplicate_of] > 1)
    is_mostly_shared = 2 * np.bincount(species[is_shared], minlength=len(sizes)) > sizes
    spans_collection = (contained_counts >= 3) & (2 * contained_counts >= len(sizes))
    in_aggregate = ((contained_counts >= 2) & (is_mostly_shared | spans_collection))[species]
    mask: Array = in_aggregate & np.isin(duplicate_of, duplicate_of[~in_aggregate])
    return mask
