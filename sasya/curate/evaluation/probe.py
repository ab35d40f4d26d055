"""Ridge classifiers on cached vectors, fitted in closed form and in bounded memory.

scikit-learn's `Ridge` gives the same weights, but needs a dense photos-by-classes target matrix.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sasya.core.parallel import show_progress
from sasya.core.tables import Array, group_rows
from sasya.core.vectors.geometry import gather_points, map_single_threaded

_BATCH_SIZE = 2048


@dataclass(frozen=True)
class Probe:
    weights: Array
    biases: Array

    def predict(self, vectors: Array, rows: Array) -> Array:
        """The likeliest class of each of `vectors[rows]`."""

        def predict_batch(batch: Array) -> Array:
            scores = gather_points(vectors, batch) @ self.weights + self.biases
            classes: Array = scores.argmax(axis=1)
            return classes

        batches = np.array_split(rows, 1 + len(rows) // 512)
        return np.concatenate(
            list(show_progress(map_single_threaded(predict_batch, batches), len(batches), "score"))
        )


def fit_probes(
    vectors: Array, rows: Array, classes: Array, selections: Sequence[Array], ridge: float
) -> list[Probe]:
    """A probe for each selection, which says how often each of `vectors[rows]` is trained on.

    Each is the least-squares fit of one-hot `classes`, with an intercept. Its penalty is `ridge`
    times the mean eigenvalue of the scatter, so one value serves any model and number of photos.
    """
    dimension_count, class_count = vectors.shape[1], classes.max() + 1
    # Photos with equal counts in every selection share one product. The sums are integers, which
    # float64 holds exactly, so their order changes nothing.
    pattern = np.ravel_multi_index(
        tuple(selections), [selection.max() + 1 for selection in selections]
    )
    patterns, codes = np.unique(pattern, return_inverse=True)
    batches = [
        batch
        for pattern_rows in group_rows(np.where(pattern > 0, codes, -1), len(patterns))
        for batch in np.array_split(pattern_rows, 1 + len(pattern_rows) // _BATCH_SIZE)
        if len(batch)
    ]

    def compute_moments(batch: Array) -> tuple[Array, Array, Array]:
        batch = batch[np.argsort(classes[batch], kind="stable")]
        points = gather_points(vectors, rows[batch]).astype(np.float64)
        batch_classes, starts = np.unique(classes[batch], return_index=True)
        totals = [block.sum(axis=0) for block in np.split(points, starts[1:])]
        return points.T @ points, batch_classes, np.array(totals)

    gram_matrices = np.zeros((len(selections), dimension_count, dimension_count))
    sums = np.zeros((len(selections), class_count, dimension_count))
    results = show_progress(
        map_single_threaded(compute_moments, batches), len(batches), "probe", "batch"
    )
    for batch, (gram_matrix, batch_classes, totals) in zip(batches, results, strict=True):
        for index, selection in enumerate(selections):
            gram_matrices[index] += selection[batch[0]] * gram_matrix
            sums[index, batch_classes] += selection[batch[0]] * totals
    counts = [np.bincount(classes, selection, class_count) for selection in selections]
    return [
        _solve_ridge(*statistics, ridge)
        for statistics in zip(gram_matrices, sums, counts, strict=True)
    ]


def _solve_ridge(gram_matrix: Array, sums: Array, counts: Array, ridge: float) -> Probe:
    mean = sums.sum(axis=0) / counts.sum()
    scatter = gram_matrix - counts.sum() * np.outer(mean, mean)
    # At least one rounding step, for photos that are all the same.
    penalty = ridge * max(1, np.trace(scatter) / len(mean))
    targets = sums.T - np.outer(mean, counts)
    weights = np.linalg.solve(scatter + penalty * np.eye(len(mean)), targets)
    return Probe(weights, np.where(counts > 0, counts / counts.sum() - mean @ weights, -np.inf))
