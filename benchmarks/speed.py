"""Time Sasya against the published recipe, and through DVC. Whole processes are timed."""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from benchmarks import collection, recipe
from sasya.core.local_cache import get_cache_directory
from sasya.core.schemas import ALLOCATION, CLUSTERS, PHOTOS, SCAN
from sasya.core.tables import encode_column, get_columns, group_rows
from sasya.embed.snapshot import Snapshot
from sasya.project.create import create_project
from sasya.sources.images.rendition import Rendition

ROOT = Path(__file__).parents[1]
BALANCING_STAGES = ("zero_shot", "cluster", "split", "allocate")
STAGES_AFTER_EMBED = ("traits", "zero_shot", "cluster", "off_topic", "audit", "split", "allocate")
ALWAYS_CHANGED_STAGES = {"check", "scan"}


@dataclass
class Measurement:
    seconds: float = 0
    gigabytes: float = 0  # Peak of the largest process.
    output: str = ""

    def __add__(self, other):
        return Measurement(self.seconds + other.seconds, max(self.gigabytes, other.gigabytes))

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def measure_command(directory, *arguments, **environment):
    """Run `python -m ARGUMENTS` in `directory`."""
    start, command = time.perf_counter(), [sys.executable, "-m", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = subprocess.Popen(command, cwd=directory, env=os.environ | environment, **pipes)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(output)
    unit = 1 if sys.platform == "darwin" else 1024
    return Measurement(time.perf_counter() - start, usage.ru_maxrss * unit / 1e9, output)


def run_in_subprocess(function, *arguments):
    """Isolate peak memory: a child's `ru_maxrss` starts at that of its parent."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def measure_stages(project, *names):
    return sum((measure_command(project, f"stages.{name}") for name in names), Measurement())


def print_comparison(description, recipe_cost, sasya_cost):
    speedup = recipe_cost.seconds / sasya_cost.seconds
    click.echo(f"{description}: recipe {recipe_cost}; Sasya {sasya_cost}; {speedup:.2f}x")


def edit_params(project, old, new):
    text = (project / "params.yaml").read_text()
    assert old in text
    (project / "params.yaml").write_text(text.replace(old, new))


@dataclass
class BenchmarkContext:
    real: Path
    photos: Path
    camera: Path
    scratch: Path

    def create_project(self, source):
        """Create a project whose photos are not in the local cache."""
        directory = self.scratch / "project"
        list(create_project(directory, source))
        return directory

    def create_camera_zip(self, count):
        originals = [path.read_bytes() for path in sorted(self.camera.iterdir())]
        with zipfile.ZipFile(self.scratch / "camera.zip", "w") as archive:
            for index in range(count):
                data = originals[index % len(originals)] + str(index).encode()
                archive.writestr(f"Species {index // len(originals)}/{index}.jpg", data)
        return self.scratch / "camera.zip"

    def create_synthetic_project(self, source_name, photo_count, species_count):
        paths = run_in_subprocess(
            collection.synthesize_collection,
            self.real,
            self.scratch / "synthetic",
            photo_count,
            species_count,
        )
        collection.write_source(paths, self.scratch / source_name)
        project = self.create_project(self.scratch / source_name)
        shutil.move(self.scratch / "synthetic/embeddings", project / "data")
        quality = Snapshot(project / "data/embeddings").encoder.quality
        edit_params(project, "quality: fast ", f"quality: {quality} ")
        return project

    def compare_embedding(self, description, source):
        recipe_cost = measure_command(
            ROOT, "benchmarks.recipe", "embed", source, self.scratch / "vectors.npy"
        )
        project = self.create_project(source)
        print_comparison(description, recipe_cost, measure_stages(project, "scan", "embed"))
        for store in get_cache_directory().glob("*.sqlite"):
            store.unlink()
        edit_params(project, "quality: fast ", "quality: fastest ")
        print_comparison(
            "  at embed.quality: fastest", recipe_cost, measure_stages(project, "scan", "embed")
        )


def time_small_embedding(context):
    paths = sorted(context.photos.glob("*/*"))
    paths = paths[:: max(1, len(paths) // 400)][:400]
    for path in paths:
        (context.scratch / "small" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, context.scratch / "small" / path.parent.name)
    context.compare_embedding(
        f"embed {len(paths)} photos of about 500 px", context.scratch / "small"
    )


def time_camera_embedding(context):
    context.compare_embedding("embed 200 camera JPEGs in a zip", context.create_camera_zip(200))


def time_balancing(context):
    project = context.create_project(None)
    full_size = collection.FULL_PHOTO_COUNT, collection.FULL_SPECIES_COUNT
    run_in_subprocess(collection.synthesize_collection, context.real, project / "data", *full_size)
    photos = get_columns(PHOTOS.read(project / "data/photos.parquet"))
    unused = {
        "reason": [None] * collection.FULL_PHOTO_COUNT,
        "decoder_revision": [0] * full_size[0],
    }
    scanned = SCAN.build(photos | unused)
    SCAN.write(scanned, project / "data/scan.parquet")
    edit_params(project, "cap: auto", "cap: 300")
    # Untimed: compiles kernels and encodes prompts, once per machine.
    measure_stages(project, *STAGES_AFTER_EMBED)
    recipe.embed_recipe_prompts()
    recipe_cost = measure_command(
        ROOT, "benchmarks.recipe", "balance", project / "data", context.scratch / "out"
    )
    costs = {name: measure_stages(project, name) for name in BALANCING_STAGES}
    print_comparison(
        "zero-shot + cluster + split + allocate, 788,467 photos",
        recipe_cost,
        sum(costs.values(), Measurement()),
    )
    click.echo("  " + "; ".join(f"{name} {cost}" for name, cost in costs.items()))
    _compare_clusters("synthetic", project / "data", stride=20)
    _compare_clusters("real", context.real, stride=1)


def _compare_clusters(name, data, stride):
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    photos = PHOTOS.read(data / "photos.parquet")
    clusters = CLUSTERS.read(data / "clusters.parquet")
    vectors = Snapshot(data / "embeddings").read_records()["vector"]
    codes, names = encode_column(photos["species"])
    totals = np.zeros((2, 2))
    with threadpool_limits(1):
        for rows in group_rows(codes, len(names))[::stride]:
            points = vectors[np.asarray(photos["vector"])[rows]].astype(np.float32)
            labels = np.asarray(clusters["cluster"])[rows]
            groups = [points[labels == label] for label in np.unique(labels)]
            inertia = sum(group.var(axis=0).sum() * len(group) for group in groups)
            totals[0] += silhouette_score(points, labels), inertia
            totals[1] += (
                recipe.fit_best_kmeans(points)[1],
                KMeans(len(groups), random_state=0).fit(points).inertia_,
            )
    silhouette, inertia = totals[0] / totals[1] - 1
    click.echo(
        f"  against scikit-learn, {name}: silhouette {silhouette:+.1%}, inertia {inertia:+.1%}"
    )


def time_packing(context):
    source = context.create_camera_zip(240)
    project = context.create_project(source)
    measure_stages(project, "scan", "embed", *STAGES_AFTER_EMBED, "repair")
    # These photos repeat a few images, and would be dropped as duplicates.
    table = project / "data/allocation.parquet"
    columns = get_columns(ALLOCATION.read(table)) | {"copies": [1] * 240}
    ALLOCATION.write(ALLOCATION.build(columns), table)
    recipe_cost = measure_command(
        ROOT, "benchmarks.recipe", "pack", source, context.scratch / "packed"
    )
    print_comparison(
        "pack 240 camera JPEGs after embed", recipe_cost, measure_stages(project, "pack")
    )
    for store in get_cache_directory().glob("jpeg-*"):
        store.unlink()
    cold = measure_command(project, "stages.pack")
    assert "240 photos encoded" in cold.output
    print_comparison("pack them with an empty JPEG cache", recipe_cost, cold)

    scores = []
    for path in sorted(context.camera.iterdir()):
        full_decode = recipe.resize_image(Image.open(path).convert("RGB"))
        recipe_jpeg = io.BytesIO()
        full_decode.save(recipe_jpeg, "JPEG", quality=85)
        jpegs = recipe_jpeg, io.BytesIO(Rendition().render_bytes(path.read_bytes()))
        errors = [np.asarray(Image.open(jpeg), float) - np.asarray(full_decode) for jpeg in jpegs]
        scores.append([10 * np.log10(255**2 / (error**2).mean()) for error in errors])
    click.echo(
        "  PSNR against a full decode: recipe {:.1f} dB, Sasya {:.1f} dB".format(
            *np.mean(scores, 0)
        )
    )


def time_slow_disk(context):
    source, log = context.create_camera_zip(48), context.scratch / "reads.log"
    throttle = {"PYTHONPATH": ROOT / "benchmarks/slow_disk", "SLOW_FILE": source, "SLOW_LOG": log}
    cost = measure_command(context.create_project(source), "dvc", "repro", **throttle)
    bytes_read, seeks = np.loadtxt(log).sum(axis=0)
    passes = bytes_read / source.stat().st_size
    click.echo(
        f"cold `dvc repro` of a zip at 40 MB/s: {cost}; {passes:.2f} passes, {seeks:.0f} seeks"
    )


def time_floor_change(context):
    project = context.create_synthetic_project(
        "full.zip", collection.FULL_PHOTO_COUNT, collection.FULL_SPECIES_COUNT
    )
    cost = measure_command(project, "dvc", "repro", "allocate")
    click.echo(f"first full-scale `dvc repro allocate`: {cost}")
    edit_params(project, "color_floor: 0.08", "color_floor: 0.12")
    cost = measure_command(project, "dvc", "repro", "allocate")
    click.echo(f"`dvc repro allocate` after a floor change: {cost}")


def time_idle_repro(context):
    project = context.create_synthetic_project("files", 100_000, 484)
    click.echo(
        f"first `dvc repro`, 100,000 cached files: {measure_command(project, 'dvc', 'repro')}"
    )
    idle = measure_command(project, "dvc", "repro")
    executed_stages = set(re.findall(r"Running stage '(.*)'", idle.output))
    assert executed_stages == ALWAYS_CHANGED_STAGES, executed_stages
    click.echo(f"`dvc repro` with nothing stale: {idle}")


def time_collection_shapes(context):
    """Time each stage on collections of one species and of very many, at two sizes."""
    for photo_count, species_count in [(5_000, 1), (50_000, 1), (24_000, 4_000), (240_000, 40_000)]:
        project = context.create_synthetic_project("shape.zip", photo_count, species_count)
        measure_stages(project, "scan", "embed", "traits", "zero_shot", "off_topic")
        timed_stages = ("cluster", "audit", "split", "allocate", "evaluate", "repair", "pack")
        costs = {
            name: measure_stages(project, name)
            for name in (*timed_stages, "gap_analysis", "report")
        }
        total_cost = sum(costs.values(), Measurement())
        click.echo(f"{photo_count:,} photos of {species_count:,} species: {total_cost}")
        click.echo("  " + "; ".join(f"{name} {cost}" for name, cost in costs.items()))
        shutil.rmtree(project)


def time_startup(_):
    modules = ["sasya", *(f"stages.{path.stem}" for path in sorted(ROOT.glob("stages/[a-z]*.py")))]
    modules.remove("stages.common")
    min_seconds = {
        name: min(measure_command(ROOT, name, "--help").seconds for _ in range(3))
        for name in modules
    }
    click.echo(
        "--help: " + ", ".join(f"{name} {seconds:.2f} s" for name, seconds in min_seconds.items())
    )


CASES = {
    "embed-small": time_small_embedding,
    "embed-camera": time_camera_embedding,
    "balance": time_balancing,
    "pack": time_packing,
    "slow-disk": time_slow_disk,
    "floor-change": time_floor_change,
    "nothing-stale": time_idle_repro,
    "shapes": time_collection_shapes,
    "start-up": time_startup,
}
DIRECTORY = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--real", type=DIRECTORY, required=True, help="data/ of a project on real photos.")
@click.option("--photos", type=DIRECTORY, required=True, help="Photos of ~500 px, by species.")
@click.option("--camera", type=DIRECTORY, required=True, help="Directory of 12-megapixel JPEGs.")
def main(cases, real, photos, camera):
    # Compiled once per machine, by the run that created `real`.
    kernels = get_cache_directory() / "kernels"
    for name in cases or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["SASYA_CACHE_DIR"] = f"{scratch}/cache"
            os.environ["DVC_SITE_CACHE_DIR"] = f"{scratch}/dvc"
            shutil.copytree(kernels, get_cache_directory() / "kernels")
            run_in_subprocess(CASES[name], BenchmarkContext(real, photos, camera, Path(scratch)))


if __name__ == "__main__":
    main()
