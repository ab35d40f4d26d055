"""Append the generated variants to an allocation."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sasya.core.schemas import GENERATED, KEPT, VARIANT_SOURCE
from sasya.core.tables import get_columns

_TEXT = pa.string()


def get_variant_file_name(photo_id: str) -> str:
    return f"{photo_id}.jpg"


def append_variants(allocation: pa.Table, variants: pa.Table) -> pa.Table:
    """Return `allocation` with the GENERATED columns, and one more row for each kept variant."""
    kept = variants.filter(pc.equal(variants["verdict"], KEPT))
    anchor_rows, copies = np.asarray(kept["anchor_row"]), np.asarray(allocation["copies"]).copy()
    np.subtract.at(copies, anchor_rows, np.asarray(kept["replaces_repeat"]).astype(copies.dtype))
    photo_columns = get_columns(allocation) | {"copies": copies}
    photo_columns |= {
        name: pa.nulls(len(copies), data_type) for name, data_type in GENERATED.items()
    }
    photo_columns["generated"] = pa.repeat(False, len(copies))
    # A variant inherits its anchor's labels (`repair` checked them), license and source columns.
    variant_columns = get_columns(allocation.take(anchor_rows)) | {
        "photo_id": kept["photo_id"],
        "source": pa.repeat(VARIANT_SOURCE, len(kept)),
        "source_path": pa.array(map(get_variant_file_name, kept["photo_id"].to_pylist()), _TEXT),
        "copies": np.ones(len(kept), copies.dtype),
        "generated": pa.repeat(True, len(kept)),
    }
    variant_columns |= {f"generated_{name}": kept[name] for name in ("anchor", "model", "seed")}
    table = pa.table(photo_columns)
    return pa.concat_tables([table, pa.table(variant_columns).select(table.column_names)])
