"""Classification accuracy on frozen features. No other training code reads labels."""

import numpy as np

from sasya.core.tables import Array
from sasya.curate.evaluation.probe import fit_probes
from sasya.train.neighbors import find_nearest_neighbors

_NEIGHBOR_COUNT, _RIDGE = 20, 0.05


def mark_tail_classes(class_sizes: Array) -> Array:
    """Mark the smaller half of the classes."""
    is_tail = np.zeros(len(class_sizes), bool)
    is_tail[np.argsort(class_sizes, kind="stable")[: len(class_sizes) // 2]] = True
    return is_tail


def compute_probe_accuracies(
    train_vectors: Array,
    train_classes: Array,
    test_vectors: Array,
    test_classes: Array,
    is_tail: Array,
) -> dict[str, float]:
    """Return the mean per-class accuracy of a linear probe and of kNN, overall and on `is_tail`.

    Both weight all classes equally, or they would measure the imbalance, not the features.
    """
    class_sizes = np.bincount(train_classes, minlength=len(is_tail))
    weights = np.rint(class_sizes.max() / class_sizes[train_classes]).astype(np.int64)
    (probe,) = fit_probes(
        train_vectors, np.arange(len(train_vectors)), train_classes, [weights], _RIDGE
    )
    knn_predictions = [
        np.bincount(train_classes[rows], weights[rows]).argmax()
        for _, block in find_nearest_neighbors(test_vectors, train_vectors, _NEIGHBOR_COUNT)
        for rows in block
    ]
    test_counts, accuracies = np.bincount(test_classes, minlength=len(is_tail)), {}
    for name, predictions in (
        ("linear", probe.predict(test_vectors, np.arange(len(test_vectors)))),
        ("knn", knn_predictions),
    ):
        correct_counts = np.bincount(test_classes, test_classes == predictions, len(is_tail))
        for suffix, mask in (("", test_counts > 0), ("_tail", (test_counts > 0) & is_tail)):
            if mask.any():
                accuracies[f"{name}{suffix}_accuracy"] = float(
                    (correct_counts[mask] / test_counts[mask]).mean()
                )
    return accuracies
