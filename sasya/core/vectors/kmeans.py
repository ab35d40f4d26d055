"""KMeans and silhouette on a matrix of squared distances, for thousands of small problems.

Clusters are refined by Hartigan's method: it moves one point at a time, at a cost that does not
depend on the vectors' length, and in many dimensions it reaches a lower inertia than Lloyd's.
Throughout, `sums[cluster, point]` is the point's summed squared distance to the cluster's members.
"""

import numpy as np

from sasya.core.tables import Array
from sasya.core.vectors.kernels import compile_kernel

_MAX_SWEEPS = 30


def find_best_clustering(distances: Array, ks: range, seed: int) -> tuple[Array, float]:
    """Return the KMeans labels with the highest mean silhouette among `ks`, and that score.

    Each k starts from the clustering for k - 1, by splitting its cluster of highest inertia.
    """
    random_values = np.random.default_rng(seed).random(max(2, min(ks.stop, len(distances))))
    result: tuple[Array, float] = _grow_clusters(distances, ks.start, random_values)
    return result


def find_cluster_representatives(distances: Array, k: int, seed: int) -> Array:
    """Return the point nearest the center of each of `k` clusters, seeded by greedy k-means++."""
    random_values = np.random.default_rng(seed).random((k, 2 + int(np.log(k))))
    representatives: Array = _find_central_points(
        distances, _select_seeds(distances, random_values)
    )
    return representatives


@compile_kernel
def _grow_clusters(distances: Array, min_k: int, random_values: Array) -> tuple[Array, float]:
    count = len(distances)
    labels = np.zeros(count, np.int64)
    best_labels, best_score = labels.copy(), -1.0
    # The silhouette needs sums of unsquared distances: `root_sums`, for the labels `scored_labels`.
    scored_labels = labels.copy()
    sums = np.zeros((len(random_values), count), np.float32)
    root_sums = np.zeros((len(random_values), count), np.float32)
    for i in range(count):
        row, total, root_total = distances[i], sums[0], root_sums[0]
        for j in range(count):
            total[j] += row[j]
        for j in range(count):
            root_total[j] += np.sqrt(row[j])
    for k in range(2, len(random_values)):
        _split_max_inertia_cluster(distances, labels, sums[:k], random_values[k])
        _refine_clusters(distances, labels, sums[:k])
        for i in range(count):
            if scored_labels[i] != labels[i]:
                row, source, target = (
                    distances[i],
                    root_sums[scored_labels[i]],
                    root_sums[labels[i]],
                )
                for j in range(count):
                    root = np.sqrt(row[j])
                    source[j] -= root
                    target[j] += root
                scored_labels[i] = labels[i]
        score = _compute_silhouette(labels, root_sums[:k])
        if k >= min_k and score > best_score:
            best_labels, best_score = labels.copy(), score
    return best_labels, best_score


@compile_kernel
def _split_max_inertia_cluster(
    distances: Array, labels: Array, sums: Array, random_value: float
) -> None:
    """Fill the last cluster, which is empty, with one side of the cluster of highest inertia."""
    new_cluster = len(sums) - 1
    sizes, inertia = _compute_sizes_and_inertia(labels, sums[:new_cluster])
    old_cluster = -1
    for cluster in range(new_cluster):
        if sizes[cluster] > 1 and (old_cluster < 0 or inertia[cluster] > inertia[old_cluster]):
            old_cluster = cluster
    members: Array = np.flatnonzero(labels == old_cluster)
    start = farthest_point = members[int(random_value * len(members))]
    for i in members:
        if i != start and (
            farthest_point == start or distances[start, i] > distances[start, farthest_point]
        ):
            farthest_point = i
    # The offset corrects for each pivot's mean distance, so that an outlier still gets members.
    offset = (sums[old_cluster, farthest_point] - sums[old_cluster, start]) / len(members)
    for i in members:
        if i == farthest_point or (
            i != start and distances[farthest_point, i] - distances[start, i] < offset
        ):
            _move_point(distances, labels, sums, i, new_cluster)


@compile_kernel
def _select_seeds(distances: Array, random_values: Array) -> Array:
    count = len(distances)
    # Fixed point, so that the sums below vectorize and are identical on every machine.
    fixed_point_scale = np.float32(2**17)
    nearest = np.full(count, 4 * 2**17, np.int32)
    cumulative_distances = np.empty(count, np.int64)
    seeds = np.empty(len(random_values), np.int64)
    for step in range(len(random_values)):
        total = 0
        for i in range(count):
            total += nearest[i]
            cumulative_distances[i] = total
        min_potential = np.int64(2**62)
        for random_value in random_values[step]:
            # Sample a candidate in proportion to its squared distance, by binary search.
            low, high, target = 0, count - 1, random_value * total
            while low < high:
                middle = (low + high) // 2
                if cumulative_distances[middle] <= target:
                    low = middle + 1
                else:
                    high = middle
            row, potential = distances[low], np.int64(0)
            for i in range(count):
                potential += min(nearest[i], np.int32(row[i] * fixed_point_scale))
            if potential < min_potential:
                min_potential, seeds[step] = potential, low
        row = distances[seeds[step]]
        for i in range(count):
            # At least 1, so that identical points can still be drawn.
            nearest[i] = min(nearest[i], max(np.int32(1), np.int32(row[i] * fixed_point_scale)))
        nearest[seeds[step]] = 0
    return seeds


@compile_kernel
def _find_central_points(distances: Array, seeds: Array) -> Array:
    count = len(distances)
    labels: Array = np.zeros(count, np.int64)
    nearest = np.full(count, np.inf, np.float32)
    for cluster, seed in enumerate(seeds):
        row = distances[seed]
        for i in range(count):
            if row[i] < nearest[i]:
                nearest[i], labels[i] = row[i], cluster
        nearest[seed], labels[seed] = -1, cluster
    sums = np.zeros((len(seeds), count), np.float32)
    for i in range(count):
        row, total = distances[i], sums[labels[i]]
        for j in range(count):
            total[j] += row[j]
    _refine_clusters(distances, labels, sums)
    representatives = np.full(len(seeds), -1)
    for i, cluster in enumerate(labels):
        if (
            representatives[cluster] < 0
            or sums[cluster, i] < sums[cluster, representatives[cluster]] - 1e-6
        ):
            representatives[cluster] = i
    return representatives


@compile_kernel
def _move_point(distances: Array, labels: Array, sums: Array, point: int, cluster: int) -> None:
    row, source, target = distances[point], sums[labels[point]], sums[cluster]
    for j in range(len(row)):
        source[j] -= row[j]
    for j in range(len(row)):
        target[j] += row[j]
    labels[point] = cluster


@compile_kernel
def _compute_sizes_and_inertia(labels: Array, sums: Array) -> tuple[Array, Array]:
    sizes, inertia = np.zeros(len(sums)), np.zeros(len(sums))
    for cluster in labels:
        sizes[cluster] += 1
    for i, cluster in enumerate(labels):
        inertia[cluster] += sums[cluster, i] / (2 * sizes[cluster])
    return sizes, inertia


@compile_kernel
def _refine_clusters(distances: Array, labels: Array, sums: Array) -> None:
    """Move points while that lowers the inertia. No cluster is emptied."""
    sizes, inertia = _compute_sizes_and_inertia(labels, sums)
    insertion_factors = np.empty(len(sums))
    for cluster in range(len(sums)):
        insertion_factors[cluster] = 1 / (sizes[cluster] + 1)
    for _ in range(_MAX_SWEEPS):
        move_count = 0
        for i in range(len(labels)):
            old_cluster = new_cluster = labels[i]
            if sizes[old_cluster] == 1:
                continue
            removal_gain = (sums[old_cluster, i] - inertia[old_cluster]) / (sizes[old_cluster] - 1)
            min_cost = removal_gain - 1e-6
            for cluster in range(len(sums)):
                insertion_cost = (sums[cluster, i] - inertia[cluster]) * insertion_factors[cluster]
                if insertion_cost < min_cost and cluster != old_cluster:
                    min_cost, new_cluster = insertion_cost, cluster
            if new_cluster != old_cluster:
                _move_point(distances, labels, sums, i, new_cluster)
                move_count += 1
                inertia[old_cluster] -= removal_gain
                inertia[new_cluster] += min_cost
                sizes[old_cluster] -= 1
                sizes[new_cluster] += 1
                insertion_factors[old_cluster], insertion_factors[new_cluster] = (
                    1 / (sizes[old_cluster] + 1),
                    1 / (sizes[new_cluster] + 1),
                )
        if move_count <= len(labels) // 200:
            break


@compile_kernel
def _compute_silhouette(labels: Array, sums: Array) -> float:
    sizes = np.zeros(len(sums))
    for label in labels:
        sizes[label] += 1
    total = 0.0
    for i in range(len(labels)):
        own_cluster, separation = labels[i], np.inf
        for cluster in range(len(sums)):
            if cluster != own_cluster:
                separation = min(separation, sums[cluster, i] / sizes[cluster])
        if sizes[own_cluster] > 1 and separation > 0:
            cohesion = sums[own_cluster, i] / (sizes[own_cluster] - 1)
            total += (separation - cohesion) / max(separation, cohesion)
    return total / len(labels)
