"""Species without a training photo, after the source's split and the earlier checks."""

from collections.abc import Iterator

import numpy as np

from sasya.core.tables import group_rows
from sasya.curate.audits.findings import (
    EXAMPLE_COUNT,
    CheckResults,
    Finding,
)
from sasya.curate.audits.measurements import Measurements


def run_check(measured: Measurements, earlier: CheckResults) -> Iterator[Finding]:
    species, is_held_out = measured.row_species, measured.is_source_held_out
    is_trainable = measured.is_usable & ~earlier.get_exclusion_reasons().astype(bool)
    is_trainable &= ~np.isin(measured.duplicate_of, measured.duplicate_of[is_held_out])
    is_untrained = measured.is_usable & ~np.isin(species, species[is_trainable])
    # The synonym finding already explains a species that consists of another's images.
    explained_names = {
        finding.species
        for finding in earlier.findings["synonym"]
        if finding.verdict == "shared-photos"
    }
    members = group_rows(np.where(is_untrained, species, -1), len(measured.names))
    for name, rows in zip(measured.names, members, strict=True):
        if not len(rows) or name in explained_names:
            continue
        if held_out_count := np.count_nonzero(is_held_out[rows]):
            cause = f"the source holds out {held_out_count:,} of its {len(rows):,} photos"
        elif np.isin(measured.representatives[rows], measured.aggregate_rows).all():
            cause = f"its {len(rows):,} photos are copies of those of several species"
        else:
            cause = f"its {len(rows):,} photos are excluded, or copies of held-out photos"
        yield Finding(
            species=name, score=1.0, detail=f"no training photo: {cause}", rows=rows[:EXAMPLE_COUNT]
        )
