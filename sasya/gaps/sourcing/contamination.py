"""Colors that a class shows and no source expects: a wrong species, or incomplete sources."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from sasya.core.axes import NO_VALUE, Axis
from sasya.curate.allocation.params import AllocateParams
from sasya.gaps.plant_axes import COLOR, select_plant_axes
from sasya.gaps.sourcing.expected import Expectation


class UnexpectedColor(NamedTuple):
    """`source` and `source_path` locate the most confident of the `photos`."""

    species: str
    color: str
    photos: int
    expected: str
    source: str
    source_path: str


def list_unexpected_colors(
    allocation: pa.Table,
    expectations: Mapping[str, Expectation],
    axes: Sequence[Axis],
    params: AllocateParams,
) -> list[UnexpectedColor]:
    """Sorted by descending photo count. A class whose colors are not fully known has no row."""
    if not (axis := select_plant_axes(axes).get(COLOR)):
        return []
    # A dropped duplicate is not independent evidence.
    is_distinct = pc.or_(pc.is_valid(allocation["group"]), pc.greater(allocation["copies"], 0))
    has_color = axis.encode_labels(allocation)[0] != NO_VALUE
    is_evidence = has_color & axis.mark_confident(allocation, params.evidence_confidence)
    photos = allocation.filter(pc.and_(is_distinct, is_evidence))
    photos = photos.sort_by([(axis.confidence_column, "descending")])
    groups = photos.group_by(["species", COLOR], use_threads=False).aggregate(
        [([], "count_all"), ("source", "first"), ("source_path", "first")]
    )
    unexpected = []
    for row in groups.to_pylist():
        species, color, photo_count = row["species"], row[COLOR], row["count_all"]
        expectation = expectations[species]
        colors = expectation.group_facts(COLOR)
        if expectation.incomplete_reason or color in colors or photo_count < params.evidence_photos:
            continue
        example = row["source_first"], row["source_path_first"]
        color_list = ", ".join(sorted(colors)) or "none"
        unexpected.append(UnexpectedColor(species, color, photo_count, color_list, *example))
    return sorted(unexpected, key=lambda entry: (-entry.photos, entry))
