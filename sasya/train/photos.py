"""Which photos the loop trains on, and which are held out for the probes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sasya.core.schemas import PRETRAINING_PHOTOS
from sasya.core.tables import encode_column, get_columns
from sasya.curate.allocation.params import DEFAULT_CAP
from sasya.curate.split.assign import assign_splits
from sasya.curate.split.params import SplitParams
from sasya.sources.readers.layout import NO_SPECIES


def is_readable(scanned: pa.Table) -> pa.ChunkedArray:
    """Mark the photos of a SCAN table, also those outside any species directory."""
    return pc.equal(scanned["reason"].fill_null(NO_SPECIES), NO_SPECIES)


def split_photos(photos: pa.Table, params: SplitParams) -> pa.Table:
    """Return a PRETRAINING_PHOTOS table.

    With no embeddings, only identical files and observations are groups.
    """
    codes, _ = encode_column(photos["photo_id"])
    first_rows = np.unique(codes, return_index=True)[1]
    groups = {"duplicate_of": first_rows[codes], "scene": first_rows[codes]}
    species_column = {"species": photos["species"].fill_null("")}
    if len(pc.unique(photos["species"].drop_null())) < 2:
        params = SplitParams(val=0)  # A probe needs two classes.
    splits = assign_splits(
        pa.table(get_columns(photos) | groups | species_column), params, DEFAULT_CAP
    )["split"]
    # Of the rows of one file, those that would leak have no split, and the others agree.
    rows = np.flatnonzero(np.asarray(pc.is_valid(splits)))
    rows = rows[np.unique(codes[rows], return_index=True)[1]]
    return (
        PRETRAINING_PHOTOS.build(get_columns(photos) | {"split": splits})
        .select(PRETRAINING_PHOTOS.columns)
        .take(rows)
    )
