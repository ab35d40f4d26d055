"""The fidelity gate: a variant must be like its anchor, and yet no copy of anything."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from sasya.bridge.params import RepairParams
from sasya.core.axes import FROM_MODEL, Axis
from sasya.core.schemas import KEPT
from sasya.core.tables import Array, encode_column, group_rows
from sasya.core.vectors.geometry import SCALE, gather_points
from sasya.curate.evaluation.probe import fit_probes


def validate_variants(
    photos: pa.Table,
    vectors: Array,
    is_training: Array,
    anchors: Array,
    variant_vectors: Array,
    labels: Mapping[str, pa.Array],
    params: RepairParams,
    ridge: float,
) -> tuple[Array, list[str]]:
    """Return each variant's cosine to its anchor, and `KEPT` or the first check that it fails.

    `photos` is the allocation with the column `vector`, and `anchors` are rows of it. `labels` has
    the variants' zero-shot labels by axis. `ridge` is the penalty of the species probe.
    """
    species, species_names = encode_column(photos["species"])
    vector_rows, variant_rows = np.asarray(photos["vector"]), np.arange(len(variant_vectors))
    variant_points = gather_points(variant_vectors, variant_rows)
    anchor_points = gather_points(vectors, vector_rows[anchors])
    cosines = (variant_points * anchor_points).sum(axis=1) / SCALE**2
    weights = np.ones(is_training.sum(), np.int64)
    (probe,) = fit_probes(vectors, vector_rows[is_training], species[is_training], [weights], ridge)
    failures = {
        "far from its anchor": cosines < params.min_cosine,
        "another species": probe.predict(variant_vectors, variant_rows) != species[anchors],
    }
    for axis, variant_labels in labels.items():
        # The model need not reproduce a column's or a decision's label even on the anchor itself.
        is_comparable = _to_objects(photos[Axis(axis).origin_column].take(anchors)) == FROM_MODEL
        is_different = _to_objects(photos[axis].take(anchors)) != _to_objects(variant_labels)
        failures[f"another {axis}"] = is_comparable & is_different
    verdicts = np.select(list(failures.values()), list(failures), KEPT).astype(object)

    # Held-out photos count too: a near-copy of one would leak it into training.
    photo_groups = group_rows(species, len(species_names))
    variant_groups = group_rows(
        np.where(verdicts == KEPT, species[anchors], -1), len(species_names)
    )
    max_product = params.max_cosine * SCALE**2
    for photo_rows, rows in zip(photo_groups, variant_groups, strict=True):
        if not len(rows):
            continue
        photo_points, kept_rows = gather_points(vectors, vector_rows[photo_rows]), list[int]()
        for row in rows:
            references = photo_points, variant_points[kept_rows]
            if any((points @ variant_points[row] > max_product).any() for points in references):
                verdicts[row] = "a near-copy"
            else:
                kept_rows.append(row)
    return cosines, verdicts.tolist()


def _to_objects(column: pa.Array | pa.ChunkedArray) -> Array:
    """Nulls become None, so two of them compare equal."""
    return np.array(column.to_pylist(), object)
