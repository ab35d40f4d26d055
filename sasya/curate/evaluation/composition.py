"""The distribution of one axis's values within each species."""

import numpy as np
import pyarrow as pa

from sasya.core.axes import NO_VALUE, Axis
from sasya.core.tables import Array

BALANCED = "balanced"


class AxisComposition:
    """Each method takes `copies`: how many times each photo is counted."""

    def __init__(self, photos: pa.Table, species: Array, axis: Axis) -> None:
        self._axis, self._species = axis, species
        self._codes, self._values = axis.encode_labels(photos)
        # A cell is a (species, value) pair that occurs; a source column may have many values.
        code_count = len(self._values) + 1
        keys = species.astype(np.int64) * code_count + self._codes + 1
        cell_keys, self._cells = np.unique(keys, return_inverse=True)
        self._cell_species = cell_keys // code_count

    def mark_rare_photos(self, copies: Array, rare_share: float) -> Array:
        """Mark the photos whose value makes up less than `rare_share` of their species."""
        value_counts = np.bincount(self._cells, copies)[self._cells]
        species_counts = np.bincount(self._species, copies)[self._species]
        is_rare: Array = (self._codes != NO_VALUE) & (value_counts < rare_share * species_counts)
        return is_rare

    def compute_mean_entropy(self, copies: Array) -> float | None:
        """In bits, averaged over the species that have any clear value."""
        counts = np.bincount(self._cells, copies * (self._codes != NO_VALUE))
        species, counts = self._cell_species[counts > 0], counts[counts > 0]
        if not len(counts):
            return None
        shares = counts / np.bincount(species, counts)[species]
        return float((shares * np.log2(1 / shares)).sum() / len(np.unique(species)))

    def count_species_by_balance(self, copies: Array, rare_share: float) -> dict[str, int]:
        """Count species by which of the first two values is under `rare_share` of both together.

        Values from a source column follow the axis's own, most frequent first. With fewer than two
        values, the result is empty.
        """
        frequencies = np.bincount(self._codes[self._codes != NO_VALUE])
        by_frequency = [self._values[code] for code in np.argsort(-frequencies, kind="stable")]
        values = list(dict.fromkeys([*self._axis.values, *by_frequency]))[:2]
        if len(values) < 2:
            return {}
        first, second = (self._count_value(value, copies) for value in values)
        min_counts = rare_share * (first + second) - 1e-9
        kinds = np.select(
            [first + second == 0, second < min_counts, first < min_counts], [3, 0, 1], 2
        )
        names = (*(f"{value}-heavy" for value in values), BALANCED, f"neither {self._axis.name}")
        return dict(zip(names, np.bincount(kinds, minlength=len(names)).tolist(), strict=True))

    def _count_value(self, value: str, copies: Array) -> Array:
        has_value = value in self._values and self._codes == self._values.index(value)
        return np.bincount(self._species, copies * has_value)
