"""Corrections to the val and test parts, once decisions and audits have changed the species."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sasya.core.tables import Array, encode_column, group_rows


def mark_surplus_rows(
    photos: pa.Table,
    species: Array,
    is_drawn: Array,
    caps: Sequence[Mapping[str, int]],
) -> Array:
    """Mark the `is_drawn` rows beyond their species' `caps`, as after a merge."""
    is_surplus = np.zeros(len(photos), bool)
    for part in ("val", "test"):
        in_part = is_drawn & np.asarray(pc.equal(photos["split"], part).fill_null(False))
        members = group_rows(np.where(in_part, species, -1), len(caps))
        for rows, cap in zip(members, caps, strict=True):
            if len(rows) > cap[part]:
                # Ids are hashes, so their order is a fair sample of each merged name.
                order = np.asarray(pc.sort_indices(photos["photo_id"].take(rows)))
                is_surplus[rows[order[cap[part] :]]] = True
    return is_surplus


def count_identical_files(photos: pa.Table, species: Array, rows: Array) -> Array:
    """For the first of `rows` with the same bytes, species and split, their count; else 0.

    The dataset names a file by its hash, so identical files become copies of the first.
    """
    splits, _ = encode_column(photos["split"].take(rows))
    keys = np.column_stack([species[rows], splits, np.asarray(photos["vector"])[rows]])
    _, first, counts = np.unique(keys, axis=0, return_index=True, return_counts=True)
    file_counts = np.zeros(len(rows), np.int32)
    file_counts[first] = counts
    return file_counts


def list_untrained_species(allocation: pa.Table) -> dict[str, str]:
    """For each species of an ALLOCATION table without a training file, the commonest reason."""
    is_train = pc.equal(allocation["split"], "train").fill_null(False)
    is_training_file = pc.and_(is_train, pc.greater(allocation["copies"], 0))
    trained = pc.unique(allocation["species"].filter(is_training_file))
    untrained = allocation.filter(pc.invert(pc.is_in(allocation["species"], trained)))
    counts = untrained.group_by(["species", "reason"]).aggregate([([], "count_all")])
    order = [(column, "ascending") for column in ("species", "count_all", "reason")]
    return {row["species"]: row["reason"] for row in counts.sort_by(order).to_pylist()}
