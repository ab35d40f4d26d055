"""The val and test parts that the source supplies. Only a decision changes them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sasya.core.tables import Array


def mark_source_held_out(photos: pa.Table) -> Array:
    """Mark the rows whose optional `source_split` is val or test."""
    if "source_split" not in photos.column_names:
        return np.zeros(len(photos), bool)
    return np.asarray(pc.is_in(photos["source_split"], pa.array(["val", "test"])))
