"""The table of each service's statements about each name, with their original text."""

from typing import Any

import pyarrow as pa

# Each name and service has one row of kind ANSWERED or FAILED, to distinguish an empty result from
# a failure. The other kinds are color, description, organ and inaturalist_id.
ANSWERED, FAILED = "answered", "failed"
Row = dict[str, Any]


def group_facts_by_name(facts: pa.Table) -> dict[str, list[Row]]:
    rows_by_name: dict[str, list[Row]] = {}
    for row in facts.to_pylist():
        rows_by_name.setdefault(row["name"], []).append(row)
    return rows_by_name
