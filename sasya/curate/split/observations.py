"""Which values of the source's observation column identify an observation."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sasya.core.tables import Array

# With more photos of a species than this, or over half of them, a value cannot be held out.
_MAX_PHOTOS_PER_SPECIES = 30
_MIN_CATEGORY_SIZE, _MIN_SINGLE_SPECIES_CATEGORY_SIZE = 10, 20


def encode_observations(column: pa.ChunkedArray, species: Array) -> tuple[Array, list[str]]:
    """Return each row's observation code (-1 for none), and the values ignored as categories.

    A category, such as 'dicot', is too large to hold out in three species. A value without a digit
    is unlikely to be an id, so two species suffice, or all of one.
    """
    encoded = pc.dictionary_encode(column).combine_chunks()
    codes, values = np.asarray(encoded.indices.fill_null(-1)), encoded.dictionary
    has_value = codes >= 0
    if not has_value.any():
        return codes, []
    species_sizes = np.bincount(species[has_value])
    keys = codes[has_value].astype(np.int64) * len(species_sizes) + species[has_value]
    keys, photo_counts = np.unique(keys, return_counts=True)
    key_value, key_species = np.divmod(keys, len(species_sizes))
    totals = species_sizes[key_species]
    is_oversized = photo_counts > np.minimum(_MAX_PHOTOS_PER_SPECIES, totals // 2)
    oversized_species_counts = np.bincount(key_value, is_oversized)
    covers_species = np.bincount(key_value, photo_counts == totals) > 0
    sizes = np.bincount(codes[has_value])
    has_digit = np.asarray(pc.match_substring_regex(values, r"\d"))

    is_category = oversized_species_counts >= np.where(has_digit, 3, 2)
    is_category &= sizes >= _MIN_CATEGORY_SIZE
    is_category |= covers_species & ~has_digit & (sizes >= _MIN_SINGLE_SPECIES_CATEGORY_SIZE)
    if 2 * sizes[is_category].sum() > sizes.sum():  # The column's rarer values are categories too.
        is_category |= covers_species
    return np.where(is_category[codes], -1, codes), sorted(values.filter(is_category).to_pylist())
