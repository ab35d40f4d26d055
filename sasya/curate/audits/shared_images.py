"""Images that are filed under several species."""

import numpy as np

from sasya.core.tables import Array
from sasya.core.vectors.geometry import MAX_BLOCK_ROWS
from sasya.curate.audits.space import Space, compute_cosines
from sasya.curate.copies import count_shared_images


def find_overlapping_species(
    species: Array, duplicate_of: Array
) -> dict[tuple[int, int], tuple[int, int]]:
    """Pairs that share half of one's images or more: the shared count, and that one's total.

    The arguments have one row for each image of each species.
    """
    sizes = np.bincount(species)
    first, second, shared_counts = count_shared_images(species, duplicate_of)
    totals = np.minimum(sizes[first], sizes[second])
    is_listed = (first < second) & (2 * shared_counts >= totals)
    columns = np.column_stack([first, second, shared_counts, totals])[is_listed]
    return {(a, b): (count, total) for a, b, count, total in sorted(columns.tolist())}


def rank_shared_photos(
    space: Space, is_shared: Array, typicality: Array, is_approved: Array
) -> Array:
    """Return the photos marked in `is_shared`, sorted by descending fit to their species.

    Species too small for a typicality tie at 0. The nearest unshared photo then decides, then
    the size of the species. A hash of the name breaks other ties, equally for all images of a pair.
    """
    photos = np.flatnonzero(is_shared)
    nearest_cosine = np.full(len(is_shared), -1.0)
    for code in np.unique(space.species[photos]):
        members = space.members[code]
        shared_photos, reference_photos = (
            members[is_shared[members]],
            members[~is_shared[members]][:MAX_BLOCK_ROWS],
        )
        if len(reference_photos):
            points = space.get_points(reference_photos)
            for batch in np.array_split(shared_photos, 1 + len(shared_photos) // MAX_BLOCK_ROWS):
                nearest_cosine[batch] = compute_cosines(space.get_points(batch), points).max(axis=1)
    species = space.species[photos]
    keys = (
        np.array(space.seeds)[species],
        -np.bincount(space.species)[species],
        -nearest_cosine[photos],
        -typicality[photos],
        ~is_approved[photos],
    )
    ranked: Array = photos[np.lexsort(keys)]
    return ranked
