"""Time the audit and the report of a project, and how long the report takes to open.

PROJECT has run as far as `report`. For a full-scale one, see benchmarks/collection.py. That has no
photos, so --stand-ins fills the cache with others; point SASYA_CACHE_DIR at a scratch directory.
"""

import itertools
import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

import click
import pyarrow as pa
from playwright.sync_api import sync_playwright

from sasya.core.local_cache import Store
from sasya.sources.images.rendition import Rendition
from stages.report import main as report_stage

SELECTOR_BY_ROUTE = {
    "overview": ".tiles",
    "species": "tbody tr",
    "species/0": ".photo",
    "findings": ".photo",
}


def time_stage(project: Path, stage: str) -> None:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", f"stages.{stage}"], cwd=project)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{stage} failed")
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    click.echo(
        f"{stage}: {seconds:.0f} s ({cpu_seconds:.0f} s of CPU), {usage.ru_maxrss / 1e6:.1f} GB"
    )


def cache_placeholder_jpegs(project: Path, photos: Path) -> None:
    """Run the report stage until it requests its JPEGs, and cache `photos` under those ids."""
    jpegs = [
        Rendition().render_bytes(path.read_bytes()) for path in sorted(photos.glob("*/*"))[::10]
    ]

    def fill_store(store: Store, required_photos: pa.Table, *_: object) -> None:
        store.put(zip(required_photos["photo_id"].to_pylist(), itertools.cycle(jpegs)))
        raise StopIteration

    patched = mock.patch("sasya.review.report.thumbnails.fill_store", fill_store)
    with chdir(project), patched, suppress(StopIteration):
        report_stage.callback()


def time_page(report: Path) -> None:
    sizes = [path.stat().st_size for path in report.rglob("*") if path.is_file()]
    click.echo(f"report: {len(sizes)} files, {sum(sizes) / 1e6:.0f} MB")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for route, selector in SELECTOR_BY_ROUTE.items():
            seconds = []
            for _ in range(5):
                page = browser.new_page()  # With a cache of its own.
                start = time.perf_counter()
                page.goto(f"{(report / 'index.html').resolve().as_uri()}#/{route}")
                page.wait_for_selector(selector)
                page.evaluate("new Promise(requestAnimationFrame)")
                seconds.append(time.perf_counter() - start)
                page.close()
            click.echo(
                f"{route}: median {statistics.median(seconds):.2f} s, max {max(seconds):.2f} s"
            )


@click.command(help=__doc__)
@click.argument("project", type=click.Path(exists=True, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(["off_topic", "audit", "report", "page"]))
@click.option(
    "--stand-ins", type=click.Path(exists=True, path_type=Path), help="Placeholder photos."
)
def main(project: Path, parts: list[str], stand_ins: Path | None) -> None:
    if stand_ins:
        if "SASYA_CACHE_DIR" not in os.environ:
            raise click.UsageError(
                "--stand-ins writes placeholders to the cache. Set SASYA_CACHE_DIR."
            )
        cache_placeholder_jpegs(project, stand_ins)
    for part in parts or ("off_topic", "audit", "report", "page"):
        time_page(project / "data/report") if part == "page" else time_stage(project, part)


if __name__ == "__main__":
    main()
