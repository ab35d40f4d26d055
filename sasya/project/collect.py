"""The `sasya collect` command. It is not a DVC stage: it adds to a source, only on request."""

import click

from sasya.gaps.services.records import LICENSES


@click.command("collect")
@click.option("--species", multiple=True, help="Only this class. May be repeated.")
@click.option(
    "--max-downloads",
    type=click.IntRange(1),
    default=500,
    show_default=True,
    help="Stop after this many candidates, of at most 5 MB each. The next run resumes there.",
)
@click.option(
    "--license",
    "licenses",
    type=click.Choice(LICENSES),
    multiple=True,
    default=("cc0", "cc-by"),
    show_default=True,
    help="A license to accept. May be repeated.",
)
def collect(species: tuple[str, ...], max_downloads: int, licenses: tuple[str, ...]) -> None:
    """Fetch openly licensed photos for the gaps in data/sourcing.csv, into collected/.

    This sends the names of those classes to GBIF and iNaturalist.
    """
    from sasya.project.collect_run import run_collect  # Too slow to import for `--help`.

    run_collect(species, max_downloads, licenses)
