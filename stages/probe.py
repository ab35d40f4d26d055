import click

from sasya.core.extras import require_extra
from sasya.core.files import write_json
from sasya.project import paths
from sasya.project.settings import get_sources
from stages.common import define_stage


@define_stage("probe")
@click.argument("objective")
def main(objective: str) -> str:
    """Score a pretrained backbone on held-out photos, by linear probe and by kNN."""
    with require_extra("bridge", "bridge.objectives"):
        from sasya.bridge.cycles.score import score_backbone

    metrics = score_backbone(paths.get_bridge_directory(objective), get_sources())
    rounded = {name: round(value, 4) for name, value in metrics.items()}
    write_json(paths.METRICS / f"bridge-{objective}.json", rounded)
    scores = [f"{name} {value:.1%}" for name, value in metrics.items() if "accuracy" in name]
    return ", ".join(scores) or "no accuracy, which needs held-out photos of two species or more"


if __name__ == "__main__":
    main()
