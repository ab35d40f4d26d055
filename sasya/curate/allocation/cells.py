"""Group each species' training photos into cells: combinations of values, one on each axis."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sasya.core.axes import NO_VALUE, Axis
from sasya.core.tables import Array
from sasya.curate.allocation.quotas import AxisFloor, Quotas, plan_quotas

_NO_LABELS = "unlabeled"


def select_axes(axes: Sequence[Axis], names: Collection[str]) -> list[Axis]:
    """The axes with these `names`, and those that they are nested in, in the order of `axes`."""
    selected = set(names)
    for axis in reversed(axes):
        if axis.name in selected and axis.within:
            selected.add(axis.within)
    return [axis for axis in axes if axis.name in selected]


class Cells:
    """`of_row` is each photo's cell, and `codes[cell, axis]` is an index into `values[axis]`.

    A label counts only if `evidence_photos` training photos of its species, within the parent's
    value, show it with `evidence_confidence`.
    """

    def __init__(
        self,
        photos: pa.Table,
        axes: Sequence[Axis],
        species: Array,
        is_training: Array,
        evidence_photos: int,
        evidence_confidence: float,
    ) -> None:
        self.axes = axes
        indices = {axis.name: index for index, axis in enumerate(axes)}
        self.parents = [indices.get(axis.within or "") for axis in axes]
        self.values: list[list[str]] = []
        self.of_row: Array = np.zeros(len(photos), np.int64)
        row_codes = np.empty((len(photos), len(axes)), np.int32)
        for index, (axis, parent) in enumerate(zip(axes, self.parents, strict=True)):
            codes, values = axis.encode_labels(photos)
            scope = species if parent is None else _combine_codes(species, row_codes[:, parent])
            scoped_codes = _combine_codes(scope, codes)
            is_evidence = is_training & axis.mark_confident(photos, evidence_confidence)
            evidence_counts = np.bincount(scoped_codes, is_evidence)[scoped_codes]
            row_codes[:, index] = np.where(evidence_counts >= evidence_photos, codes, NO_VALUE)
            self.of_row = _combine_codes(self.of_row, row_codes[:, index])
            self.values.append(values)
        self.codes = np.empty((self.of_row.max() + 1, len(axes)), np.int32)
        self.codes[self.of_row] = row_codes

    def list_names(self) -> list[str]:
        """A name for each cell, such as 'red flower'."""
        labels = (
            [self._get_label(axis, code) for axis, code in enumerate(codes)]
            for codes in self.codes.tolist()
        )
        return [" ".join(filter(None, reversed(each))) or _NO_LABELS for each in labels]

    def group_rows(self, rows: Array) -> dict[int, Array]:
        """The `rows` in each cell that has any."""
        order = np.argsort(self.of_row[rows], kind="stable")
        cells, starts = np.unique(self.of_row[rows[order]], return_index=True)
        return dict(zip(cells.tolist(), np.split(rows[order], starts[1:]), strict=True))

    def plan_quotas(
        self, pools: Mapping[int, Array], floors: Mapping[str, float], cap: int, max_copies: int
    ) -> Quotas:
        """`pools` is one species' result of `group_rows`, and `floors` is by axis name."""
        axis_floors = [
            AxisFloor(floors.get(axis.name, 0), parent)
            for axis, parent in zip(self.axes, self.parents, strict=True)
        ]
        supply = np.array([len(pool) for pool in pools.values()])
        return plan_quotas(self.codes[list(pools)], supply, axis_floors, cap, max_copies)

    def summarize_values(
        self, pools: Mapping[int, Array], copies: Array, quotas: Quotas
    ) -> list[dict[str, Any]]:
        """A QUOTAS row, less the species, for each value that the `pools` have."""
        rows: dict[tuple[int, int], dict[str, Any]] = {}
        for cell, pool in pools.items():
            file_count = int(copies[pool].sum())
            for axis, code in enumerate(self.codes[cell].tolist()):
                if label := self._get_label(axis, code):
                    counts = {"supply": 0, "floor": 0, "files": 0}
                    empty_row = {"axis": self.axes[axis].name, "value": label} | counts
                    row = rows.setdefault((axis, code), empty_row)
                    row["supply"] += len(pool)
                    row["files"] += file_count
        for (axis, _, code), floor in quotas.floors.items():
            if code != NO_VALUE:
                rows[axis, code]["floor"] += floor
        return list(rows.values())

    def _get_label(self, axis: int, code: int) -> str | None:
        return self.axes[axis].unclear_label if code == NO_VALUE else self.values[axis][code]


def _combine_codes(major: Array, minor: Array) -> Array:
    """Number the distinct pairs in sorted order. `minor` may hold `NO_VALUE`."""
    keys = major.astype(np.int64) * (minor.max() + 2) + minor + 1
    if keys.max() > 4 * len(keys):
        ranks: Array = np.unique(keys, return_inverse=True)[1]
    else:  # Several times quicker than sorting.
        ranks = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    return ranks
