"""Baseline methods that select `k` of one species' unit vectors. Each returns row indices."""

import functools

import numpy as np
from sklearn.cluster import KMeans

from sasya.core.tables import Array


def select_k_center(points: Array, k: int, seed: int) -> Array:
    """Greedy farthest-point picks (Sener and Savarese, 2018), from a random start."""
    similarity = points @ points.T
    picks = [np.random.default_rng(seed).integers(len(points))]
    while len(picks) < k:
        picks.append(similarity[picks].max(axis=0).argmin())
    return np.array(picks)


def select_facility_location(points: Array, k: int, seed: int) -> Array:
    """apricot-select's exact greedy, on its default similarity: squared distances, reversed."""
    return _load_apricot_selector()(k, optimizer="naive").fit(points.astype(float)).ranking


@functools.cache
def _load_apricot_selector() -> type:
    from apricot.functions import facilityLocation as module

    # Without the cache, apricot recompiles these for each selection.
    for name in ("calculate_gains", "calculate_gains_sieve"):
        setattr(module, name, functools.cache(getattr(module, name)))
    return module.FacilityLocationSelection


def select_hierarchical_kmeans(points: Array, k: int, seed: int) -> Array:
    """Two levels of KMeans, then equal draws down the tree (after Vo and others, 2024).

    Their resampling step is left out: a species' few dozen centers are too few for it.
    """
    rng = np.random.default_rng(seed)
    leaves = KMeans(max(k, len(points) // 3), random_state=seed).fit(points)
    root_labels = KMeans(max(1, k // 2), random_state=seed).fit_predict(leaves.cluster_centers_)

    def interleave(queues: list[list[int]]) -> list[int]:
        entries = [
            (rank, rng.random(), item) for queue in queues for rank, item in enumerate(queue)
        ]
        return [item for *_, item in sorted(entries)]

    def sort_by_centrality(leaf: int) -> list[int]:
        rows = np.flatnonzero(leaves.labels_ == leaf)
        return rows[np.argsort(-points[rows] @ leaves.cluster_centers_[leaf])].tolist()

    branches = [np.flatnonzero(root_labels == root_label) for root_label in np.unique(root_labels)]
    branch_queues = [interleave(list(map(sort_by_centrality, branch))) for branch in branches]
    return np.array(interleave(branch_queues)[:k])


PEERS = {
    "k-center greedy": select_k_center,
    "facility location": select_facility_location,
    "hierarchical k-means": select_hierarchical_kmeans,
}
