from pathlib import Path

import pyarrow as pa

from sasya.bridge.params import RepairParams
from sasya.core.extras import require_extra
from sasya.core.files import write_atomically, write_json
from sasya.core.schemas import ALLOCATION, KEPT, PHOTOS, QUOTAS, VARIANT_TABLE_NAME, VARIANTS
from sasya.core.tables import count_values, join_aligned_tables
from sasya.core.terminal import format_counts
from sasya.curate.allocation.params import AllocateParams
from sasya.curate.evaluation.params import EvaluateParams
from sasya.curate.labels.params import ZeroShotParams
from sasya.curate.split.params import SplitParams
from sasya.embed.snapshot import Snapshot
from sasya.project import paths
from sasya.project.settings import get_sources, read_params
from stages.common import define_stage


@define_stage("repair")
def main() -> str:
    """Generate variants where the dataset is sparse, and keep the faithful ones."""
    params = read_params("repair", RepairParams)
    with write_atomically(paths.VARIANT_DIRECTORY) as temporary_path:
        temporary_path.mkdir()
        table = (
            _generate_variants(params, temporary_path) if params.budget else VARIANTS.from_rows([])
        )
        VARIANTS.write(table, temporary_path / VARIANT_TABLE_NAME)
    verdicts, variant_count = count_values(table["verdict"]), len(table)
    acceptance_rate = verdicts.get(KEPT, 0) / variant_count if variant_count else None
    metrics = {
        "variants": variant_count,
        "acceptance": acceptance_rate,
        "format_version": VARIANTS.version,
    }
    write_json(paths.METRICS / "repair.json", metrics)
    if not variant_count:
        return "no photo can take a variant" if params.budget else "off: repair.budget is 0"
    return (
        f"{acceptance_rate:.0%} of {variant_count:,} variants accepted: {format_counts(verdicts)}"
    )


def _generate_variants(params: RepairParams, directory: Path) -> pa.Table:
    with require_extra("bridge", "repair.budget"):
        from sasya.bridge.repair.repair import repair_dataset

    allocate, split = read_params("allocate", AllocateParams), read_params("split", SplitParams)
    photos = join_aligned_tables(
        PHOTOS.read(paths.PHOTO_TABLE, ["photo_id", "vector"]),
        ALLOCATION.read(paths.ALLOCATION_TABLE),
    )
    return repair_dataset(
        photos,
        QUOTAS.read(paths.QUOTA_TABLE),
        Snapshot(paths.EMBEDDINGS),
        get_sources(),
        directory,
        params,
        read_params("zero_shot", ZeroShotParams),
        lambda species: allocate.get_train_cap(species, split),
        read_params("evaluate", EvaluateParams).ridge,
    )


if __name__ == "__main__":
    main()
