"""The columns of a source table that Sasya has no field for, which travel with each photo."""

import re

import pyarrow as pa

from sasya.core.errors import SasyaError

# It separates the user's headers from the names of Sasya's own columns.
SOURCE_COLUMN_PREFIX = "column:"
# A source column with one of these headers is stored only as the field of that name.
ATTRIBUTION_FIELDS = ("license", "credit")


def make_header_key(header: str) -> str:
    """Equal for headers that differ in letter case, punctuation or the spelling of color."""
    return re.sub(r"[\W_]", "", header.casefold()).replace("colour", "color")


def list_source_columns(table: pa.Table) -> list[str]:
    return [name for name in table.column_names if name.startswith(SOURCE_COLUMN_PREFIX)]


def list_source_headers(table: pa.Table) -> list[str]:
    """Return each header for which `find_source_column` finds a column."""
    return list(_map_headers_to_columns(table))


def find_source_column(table: pa.Table, header: str) -> pa.ChunkedArray | None:
    """The text of the source's column `header`, however it is spelled, or None if it has none."""
    names = _map_headers_to_columns(table)
    if header in names:
        return table[names[header]]
    key = make_header_key(header)
    matches = (name for candidate, name in names.items() if make_header_key(candidate) == key)
    return next(map(table.column, matches), None)


def require_source_column(table: pa.Table, header: str, setting: str) -> pa.ChunkedArray:
    """Return the source's column `header`, which the param `setting` names."""
    if (column := find_source_column(table, header)) is not None:
        return column
    remedy = f"Use a CSV or Parquet table with the columns path, species and {header}."
    if headers := list_source_headers(table):
        remedy = f"Choose one of its columns: {', '.join(headers)}."
    raise SasyaError(f"{setting}: the source has no column '{header}'. {remedy}")


def _map_headers_to_columns(table: pa.Table) -> dict[str, str]:
    names = {name.removeprefix(SOURCE_COLUMN_PREFIX): name for name in list_source_columns(table)}
    # Every photo table has these fields. They are all null if the source has no such column.
    return names | {
        name: name
        for name in ATTRIBUTION_FIELDS
        if name in table.column_names and table[name].null_count < len(table)
    }
