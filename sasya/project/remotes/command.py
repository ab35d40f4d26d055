"""`sasya verify`."""

from pathlib import Path

import click


@click.command()
@click.option("--repair", is_flag=True, help="Replace each damaged copy with an intact one.")
@click.option("--remote", "remote_name", help="The DVC remote. Default: the default remote.")
@click.option("--all-tags", is_flag=True, help="Also check the outputs of every Git tag.")
def verify(repair: bool, remote_name: str | None, all_tags: bool) -> None:
    """Check the outputs on the remote and in DVC's cache against the hashes in dvc.lock."""
    from sasya.core.errors import SasyaError
    from sasya.project.remotes.verification import verify_outputs

    result = verify_outputs(Path.cwd(), repair, remote_name, all_tags)
    for damage in result.damage:
        state = "repaired" if damage.is_repaired else "damaged"
        click.echo(f"{state}: {damage.path} ({', '.join(damage.locations)})")
    unrepaired = [damage for damage in result.damage if not damage.is_repaired]
    summary = f"Files checked: {result.file_count:,}; damaged: {len(result.damage):,}."
    if unrepaired and not repair:
        raise SasyaError(f"{summary} Run `sasya verify --repair`.")
    if unrepaired:
        stages = " ".join(sorted({damage.stage for damage in unrepaired}))
        raise SasyaError(
            f"{summary} No intact copy of {len(unrepaired):,} is on this machine or the remote. "
            "Run `sasya verify --repair` in the project that pushed them, or run "
            f"`dvc repro --force --single-item {stages}` and then `sasya verify --repair` here."
        )
    click.echo(summary + " All were repaired." * bool(result.damage))
