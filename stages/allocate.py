import numpy as np

from sasya.core.schemas import ALLOCATION, AUDIT, CLUSTERS, LABELS, PHOTOS, QUOTAS, SPLIT
from sasya.core.tables import join_aligned_tables
from sasya.core.terminal import warn
from sasya.curate.allocation.allocate import allocate_photos
from sasya.curate.allocation.held_out import list_untrained_species
from sasya.curate.allocation.params import AllocateParams
from sasya.curate.labels.params import ZeroShotParams
from sasya.curate.split.params import SplitParams
from sasya.embed.snapshot import Snapshot
from sasya.project import paths
from sasya.project.settings import (
    read_params,
)
from stages.common import define_stage


@define_stage("allocate")
def main() -> str:
    """Choose each species' training photos under the cap and the floors."""
    params, split = read_params("allocate", AllocateParams), read_params("split", SplitParams)
    axes = read_params("zero_shot", ZeroShotParams).list_axes()
    train_cap = split.divide_cap(params.cap)["train"]
    photos = join_aligned_tables(
        PHOTOS.read(paths.PHOTO_TABLE),
        LABELS.read(paths.LABEL_TABLE),
        CLUSTERS.read(paths.CLUSTER_TABLE),
        AUDIT.read(paths.AUDIT_TABLE),
        SPLIT.read(paths.SPLIT_TABLE),
    )
    vectors = Snapshot(paths.EMBEDDINGS).read_records()["vector"]
    result = allocate_photos(photos, vectors, axes, params, split)
    ALLOCATION.write(result.photos, paths.ALLOCATION_TABLE)
    QUOTAS.write(result.quotas, paths.QUOTA_TABLE)
    untrained_species = list_untrained_species(result.photos)
    for name, reason in untrained_species.items():
        warn(f"The species '{name}' has no training photo ({reason}).")
    if untrained_species:
        warn(f"Add photos, or see {paths.FINDINGS} and edit {paths.DECISIONS}.")
    copies = np.asarray(result.photos["copies"])
    kept = np.count_nonzero(copies)
    return (
        f"kept {kept:,} of {len(copies):,} photos and added {copies.sum() - kept:,} repeats, "
        f"at a cap of {params.cap} ({train_cap} train)"
    )


if __name__ == "__main__":
    main()
