"""Plant twins across species, just above `cluster.scene_cosine`, and time the search for them.

DATA holds `embeddings` and `photos.parquet`, as `benchmarks.collection` writes them.
"""

import time
from pathlib import Path

import click
import numpy as np

from sasya.core.graphs import find_components
from sasya.core.schemas import PHOTOS
from sasya.core.tables import Array, encode_column
from sasya.core.vectors.twins import link_twins
from sasya.curate.clustering.params import ClusterParams
from sasya.embed.snapshot import Snapshot

COSINES, PAIR_COUNT = (0.976, 0.99), 1000


def normalize_rows(points: Array) -> Array:
    unit_points: Array = points / np.linalg.norm(points, axis=1, keepdims=True)
    return unit_points


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data: Path) -> None:
    photos = PHOTOS.read(data / "photos.parquet", ["species", "vector"])
    vectors = Snapshot(data / "embeddings").read_records()["vector"]
    rows, species = (
        np.asarray(photos["vector"]).astype(np.int64),
        encode_column(photos["species"])[0],
    )
    samples = np.random.default_rng(0).choice(len(rows), (len(COSINES), 4, PAIR_COUNT), False)
    for cosine, (originals, twins, starts, ends) in zip(COSINES, rows[samples], strict=True):
        # A twin is offset along the difference of two photos, as real photos vary.
        points = vectors[originals].astype(float)
        offsets = vectors[ends].astype(float) - vectors[starts]
        offsets -= (offsets * points).sum(axis=1, keepdims=True) * points
        vectors[twins] = cosine * points + (1 - cosine**2) ** 0.5 * normalize_rows(offsets)

    scene_cosine = ClusterParams().scene_cosine
    link_twins(vectors, rows[:2], np.arange(2), scene_cosine)  # Compiles the kernels.
    start = time.process_time()
    scenes = find_components(len(rows), link_twins(vectors, rows, species, scene_cosine))
    click.echo(f"{len(rows):,} photos: {time.process_time() - start:.1f} s of CPU")
    for cosine, (originals, twins, _, _) in zip(COSINES, samples, strict=True):
        is_linked = (scenes[originals] == scenes[twins])[species[originals] != species[twins]]
        click.echo(f"recall at cosine {cosine}: {is_linked.mean():.3f}")


if __name__ == "__main__":
    main()
