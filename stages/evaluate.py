from sasya.core.files import write_json
from sasya.core.schemas import ALLOCATION, PHOTOS, QUOTAS
from sasya.core.spreadsheets import write_csv
from sasya.core.tables import join_aligned_tables
from sasya.curate.allocation.params import AllocateParams
from sasya.curate.evaluation.evaluate import COLUMNS, FORMAT_VERSION, HEADERS, evaluate_allocation
from sasya.curate.evaluation.params import EvaluateParams
from sasya.curate.labels.params import ZeroShotParams
from sasya.embed.snapshot import Snapshot
from sasya.project import paths
from sasya.project.settings import read_params
from stages.common import define_stage


@define_stage("evaluate")
def main() -> str:
    """Score the selection on held-out photos, against count balancing."""
    params = read_params("evaluate", EvaluateParams)
    seed = read_params("allocate", AllocateParams).seed
    axes = read_params("zero_shot", ZeroShotParams).list_axes()
    photos = join_aligned_tables(
        PHOTOS.read(paths.PHOTO_TABLE, ["photo_id", "vector"]),
        ALLOCATION.read(paths.ALLOCATION_TABLE, [*COLUMNS, *(axis.name for axis in axes)]),
    )
    vectors = Snapshot(paths.EMBEDDINGS).read_records()["vector"]
    result = evaluate_allocation(
        photos, QUOTAS.read(paths.QUOTA_TABLE), vectors, axes, params, seed
    )
    write_json(paths.METRICS / "summary.json", result.summary | {"format_version": FORMAT_VERSION})
    for name, rows in result.tables.items():
        write_csv(paths.METRICS / f"{name}.csv", HEADERS[name], rows)
    scores = [
        f"{measure} {accuracy:.1%} correct of {count:,} "
        f"({100 * gain:+.1f} points on count balancing, {100 * low:+.1f} to {100 * high:+.1f})"
        for measure, count, accuracy, *_, gain, low, high in result.tables["accuracy"][::2]
    ]
    return "; ".join(scores) or "no accuracy, as no photo is held out for validation (split.val)"


if __name__ == "__main__":
    main()
