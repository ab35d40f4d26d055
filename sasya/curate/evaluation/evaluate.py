"""Score an allocation against count balancing. docs/policies.md defines each figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sasya.core.axes import Axis
from sasya.core.errors import SasyaError
from sasya.core.tables import Array, encode_column, group_rows
from sasya.curate.allocation.baseline import sample_count_balanced
from sasya.curate.evaluation.composition import BALANCED, AxisComposition
from sasya.curate.evaluation.coverage import compute_coverage_distances
from sasya.curate.evaluation.intervals import estimate_paired_gain, estimate_proportion
from sasya.curate.evaluation.params import EvaluateParams
from sasya.curate.evaluation.probe import fit_probes

FORMAT_VERSION = 1
COLUMNS = ["photo_id", "species", "split", "group", "copies"]
HEADERS = {
    "accuracy": (
        *("measure", "photos", "accuracy", "low", "high"),
        *("count_balanced", "gain", "gain_low", "gain_high"),
    ),
    "balance": ("kind", "before", "count_balanced", "after"),
    "entropy": ("axis", "before", "count_balanced", "after"),
    "coverage": ("percentile", "count_balanced", "distance"),
}
_PERCENTILES = [*range(0, 100, 5), 99, 100]

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Evaluation:
    """`summary` holds None for what cannot be measured; `tables` has rows under `HEADERS`."""

    summary: dict[str, float | None]
    tables: dict[str, list[Row]]


def evaluate_allocation(
    photos: pa.Table,
    quotas: pa.Table,
    vectors: Array,
    axes: Sequence[Axis],
    params: EvaluateParams,
    seed: int,
) -> Evaluation:
    """`photos` has `COLUMNS`, `vector` and a column for each axis; `seed` is the policy's."""
    species, names = encode_column(photos["species"])
    rows, copies = np.asarray(photos["vector"]), np.asarray(photos["copies"])
    is_candidate = np.asarray(pc.is_valid(photos["group"]))
    if not is_candidate.any():
        raise SasyaError("No photo is left for training. See `reason` in the allocation table.")
    is_validation = np.asarray(pc.equal(photos["split"], "val").fill_null(False)) & (copies > 0)
    members = group_rows(np.where(is_candidate, species, -1), len(names))
    selected, baseline = copies * is_candidate, np.zeros_like(copies)
    for name, species_rows in zip(names, members, strict=True):
        # A species fills its cap or keeps every photo, so its file count substitutes for the cap.
        baseline[species_rows] = sample_count_balanced(
            name, len(species_rows), selected[species_rows].sum(), seed
        )
    selections = (is_candidate, baseline, selected)

    compositions = {axis.name: AxisComposition(photos, species, axis) for axis in axes}
    is_rare = np.zeros(len(photos), bool)
    for composition in compositions.values():
        is_rare |= composition.mark_rare_photos(is_candidate, params.rare_share)
    accuracy: list[Row] = []
    if is_validation.any():
        true_species = species[is_validation]
        probes = fit_probes(vectors, rows, species, [selected, baseline], params.ridge)
        is_correct, is_baseline_correct = (
            probe.predict(vectors, rows[is_validation]) == true_species for probe in probes
        )
        accuracy = _build_accuracy_rows(
            is_correct, is_baseline_correct, true_species, is_rare[is_validation]
        )
    balances = [
        compositions[axes[0].name].count_species_by_balance(counts, params.rare_share)
        if axes
        else {}
        for counts in selections
    ]
    entropies = {
        name: [composition.compute_mean_entropy(counts) for counts in selections]
        for name, composition in compositions.items()
    }
    distances = [
        compute_coverage_distances(vectors, rows, members, counts)[is_candidate]
        for counts in selections[1:]
    ]

    floors, files = np.asarray(quotas["floor"]), np.asarray(quotas["files"])
    summary = _summarize_accuracy(accuracy) | {
        "coverage_distance": distances[-1].mean(),
        **{f"{name}_entropy": bits[-1] for name, bits in entropies.items()},
        "floors_met": (files >= floors)[floors > 0].mean() if floors.any() else None,
        "balanced_species": balances[-1].get(BALANCED),
        "train_files": int(selected.sum()),
    }
    curves = [np.percentile(values, _PERCENTILES) for values in distances]
    tables: dict[str, list[Row]] = {
        "accuracy": accuracy,
        "balance": [(kind, *(counts[kind] for counts in balances)) for kind in balances[0]],
        "entropy": [(axis, *bits) for axis, bits in entropies.items()],
        "coverage": list(zip(_PERCENTILES, *curves, strict=True)),
    }
    return Evaluation(
        {name: _round_float(value) for name, value in summary.items()},
        {name: [tuple(map(_round_float, row)) for row in table] for name, table in tables.items()},
    )


def _build_accuracy_rows(
    is_correct: Array, is_baseline_correct: Array, species: Array, is_rare: Array
) -> list[Row]:
    measures = {
        "all photos": np.ones(len(is_correct)),
        "species mean": 1 / np.bincount(species)[species],
        "rare groups": is_rare.astype(float),
    }
    return [
        (
            *(name, int(np.count_nonzero(weights)), *estimate_proportion(is_correct, weights)),
            *(
                estimate_proportion(is_baseline_correct, weights).value,
                *estimate_paired_gain(is_correct, is_baseline_correct, weights),
            ),
        )
        for name, weights in measures.items()
        if weights.any()
    ]


def _summarize_accuracy(accuracy: list[Row]) -> dict[str, float | None]:
    by_measure = {row[0]: dict(zip(HEADERS["accuracy"], row, strict=True)) for row in accuracy}
    metrics = {"species_accuracy": by_measure.get("species mean", {}).get("accuracy")}
    for prefix, measure in (("", "all photos"), ("rare_", "rare groups")):
        row = by_measure.get(measure, {})
        metrics |= {prefix + key: row.get(key) for key in ("accuracy", "gain", "gain_low")}
    return {"accuracy": metrics["accuracy"]} | metrics


def _round_float(value: Any) -> Any:
    """Four decimals keep tables readable, and equal on all machines. Adding 0 normalizes -0."""
    return round(float(value), 4) + 0.0 if isinstance(value, float) else value
