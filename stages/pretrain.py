import click

from sasya.bridge.cycles.finished import is_run_current
from sasya.bridge.params import BridgeParams
from sasya.core.extras import require_extra
from sasya.core.schemas import SCAN
from sasya.curate.split.params import SplitParams
from sasya.project import paths
from sasya.project.last_build import LastBuild
from sasya.project.settings import get_sources, read_params
from stages.common import define_stage


@define_stage("pretrain")
@click.argument("objective")
def main(objective: str) -> str:
    """Pretrain a backbone without labels, adding generated variants where the data is sparse."""
    params, split = read_params("bridge", BridgeParams), read_params("split", SplitParams)
    directory, scanned = paths.get_bridge_directory(objective), SCAN.read(paths.SCANNED)
    last_split = LastBuild().get_params(f"pretrain@{objective}").get("split", {})
    if is_run_current(directory, scanned, params, split, SplitParams(**last_split) == split):
        return f"{directory} was trained on these photos and settings; delete it to retrain"
    with require_extra("bridge", "bridge.objectives"):
        from sasya.bridge.cycles.pretrain import pretrain_backbone

    result = pretrain_backbone(objective, scanned, get_sources(), directory, params, split)
    resumed = f", resumed at step {result.resumed_step:,}" if result.resumed_step else ""
    return (
        f"{params.steps:,} steps{resumed}, on {result.photo_count:,} photos and "
        f"{result.variant_count:,} variants; {result.skipped_count:,} files skipped; "
        f"see {directory}"
    )


if __name__ == "__main__":
    main()
