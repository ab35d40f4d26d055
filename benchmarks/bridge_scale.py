"""Time BRIDGE's exact neighbor search among many vectors, against scikit-learn's.

The work is the same for every query, so a sample of the queries is timed, against all vectors.
"""

import resource
import time

import click
import numpy as np
from sklearn.neighbors import NearestNeighbors

from sasya.bridge.scoring import compute_sparsity


@click.command(help=__doc__)
@click.option("--points", "count", default=800_000, show_default=True)
@click.option("--dimensions", default=768, show_default=True)
@click.option("--queries", default=2048, show_default=True)
def main(count, dimensions, queries):
    rng, points = np.random.default_rng(0), np.empty((count, dimensions), np.float16)
    for block in np.array_split(points, 1 + count // 10_000):
        samples = rng.standard_normal(block.shape, np.float32)
        block[:] = samples / np.linalg.norm(samples, axis=1, keepdims=True)

    def time_search(name, compute_scores):
        start = time.perf_counter()
        scores = compute_scores()
        minutes = (time.perf_counter() - start) * count / queries / 60
        peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        click.echo(
            f"{name}: {minutes:.1f} minutes for all {count:,}; peak so far {peak_gigabytes:.1f} GB"
        )
        return scores

    sasya_scores = time_search("Sasya", lambda: compute_sparsity(points, 100, np.arange(queries)))
    search = NearestNeighbors(n_neighbors=101, algorithm="brute").fit(
        float32_points := points.astype("f4")
    )
    sklearn_scores = time_search(
        "scikit-learn", lambda: search.kneighbors(float32_points[:queries])[0][:, 1:].mean(1)
    )
    click.echo(f"largest difference in a score: {np.abs(sasya_scores - sklearn_scores).max():.5f}")


if __name__ == "__main__":
    main()
