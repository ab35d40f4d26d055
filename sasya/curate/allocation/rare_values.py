"""Keep the confident photos of a value that a species' selection would otherwise lack."""

import numpy as np
import pyarrow as pa

from sasya.core.axes import NO_VALUE
from sasya.core.tables import Array
from sasya.core.vectors.geometry import gather_points
from sasya.curate.allocation.cells import Cells
from sasya.curate.allocation.quotas import Quotas


class RareValues:
    """A value with fewer than `evidence_photos` confident photos has no quota to protect them."""

    def __init__(
        self, photos: pa.Table, cells: Cells, evidence_photos: int, min_confidence: float
    ) -> None:
        self._cells, self._evidence_photos = cells, evidence_photos
        self._vector_rows = np.asarray(photos["vector"])
        self._codes = [axis.encode_labels(photos)[0] for axis in cells.axes]
        self._confident_codes = [
            np.where(axis.mark_confident(photos, min_confidence), codes, NO_VALUE)
            for axis, codes in zip(cells.axes, self._codes, strict=True)
        ]

    def plan_swaps(
        self, vectors: Array, rows: Array, copies: Array, quotas: Quotas
    ) -> list[tuple[int, int]]:
        """Return (row to add, row that gives up one file) pairs for one species' training `rows`.

        `copies` is indexed by table row. A swap never removes a value's last file.
        """
        file_counts, swaps = copies[rows], list[tuple[int, int]]()
        if file_counts.all():
            return swaps
        value_masks = [
            codes == value
            for codes in (each[rows] for each in self._confident_codes)
            for value in np.unique(codes[codes != NO_VALUE])
        ]
        is_rare = np.zeros(len(rows), bool)
        for mask in value_masks:
            is_rare |= mask & (mask.sum() < self._evidence_photos)
        for mask in value_masks:
            for index in np.flatnonzero(mask & (file_counts == 0)).tolist():
                if not is_rare[index] and file_counts[mask].any():
                    continue
                is_required = is_rare.copy()
                for other_mask in value_masks:
                    is_required |= other_mask & (file_counts[other_mask].sum() == 1)
                donors = np.flatnonzero(file_counts > is_required)
                if not len(donors):  # The cap is below the count of values.
                    return swaps
                donor = self._select_donor(vectors, rows, file_counts, index, donors, quotas)
                file_counts[index], file_counts[donor] = 1, file_counts[donor] - 1
                swaps.append((int(rows[index]), int(rows[donor])))
        return swaps

    def _select_donor(
        self,
        vectors: Array,
        rows: Array,
        file_counts: Array,
        receiver: int,
        donors: Array,
        quotas: Quotas,
    ) -> int:
        """`receiver`, `donors` and the result are indices into `rows`."""
        cell_of_row = self._cells.of_row[rows]
        codes = self._cells.codes[cell_of_row]
        breaks_floor = np.zeros(len(rows), bool)
        for (axis, parent_code, code), floor in quotas.floors.items():
            is_member = codes[:, axis] == code
            if (parent := self._cells.parents[axis]) is not None:
                is_member &= codes[:, parent] == parent_code
            if not is_member[receiver] and file_counts[is_member].sum() <= floor:
                breaks_floor |= is_member
        points = gather_points(vectors, self._vector_rows[rows[np.append(receiver, donors)]])
        first_axis_codes = self._codes[0][rows]
        # From the weakest preference to the strongest.
        preferences = (
            points[1:] @ points[0],
            file_counts[donors],
            np.bincount(cell_of_row, file_counts)[cell_of_row[donors]],
            first_axis_codes[donors] == first_axis_codes[receiver],
            cell_of_row[donors] == cell_of_row[receiver],
            ~breaks_floor[donors],
        )
        return int(donors[np.lexsort(preferences)[-1]])
