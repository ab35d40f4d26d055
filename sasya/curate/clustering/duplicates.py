"""Copies of one image (resized, recompressed, renamed), within and across species.

Copies are detected by their 8x8 thumbnail signatures (the `sketch` field). Embeddings cannot do
it: two photos of one subject are often closer than a photo is to its own thumbnail.
"""

import numpy as np

from sasya.core.graphs import find_components
from sasya.core.tables import Array
from sasya.core.vectors.geometry import SCALE, gather_points
from sasya.core.vectors.kernels import compile_kernel

# Different photos, such as dark frames, can have equal signatures but not equal vectors.
_MIN_COSINE = 0.75
_SORT_COUNT, _KEY_BITS, _WINDOW_SIZE = 6, 24, 6


def find_similar_signatures(signatures: Array, tolerance: float) -> Array:
    """Pairs of rows whose signatures may be copies, found in n log n.

    Each of several sorts, by the signs of random brightness differences, groups most copies.
    A pair that one sort misses is very likely found by another.
    """
    flat_signatures = signatures.reshape(len(signatures), -1)
    green_indices = np.arange(1, flat_signatures.shape[1], 3)
    rng = np.random.default_rng(0)
    pair_batches = []
    cells = np.stack([rng.permutation(green_indices)[: 2 * _KEY_BITS] for _ in range(_SORT_COUNT)])
    for keys in _compute_sort_keys(flat_signatures, cells):
        keys.sort()
        pairs = np.empty((len(flat_signatures) * _WINDOW_SIZE, 2), np.int32)
        pair_count = _find_window_pairs(
            flat_signatures, keys, _get_max_squared_difference(flat_signatures, tolerance), pairs
        )
        pair_batches.append(pairs[:pair_count].copy())
    return np.concatenate(pair_batches)


def mark_similar_pairs(records: Array, pairs: Array, tolerance: float) -> Array:
    """Which pairs of rows of `records` agree as a whole, in signature and in vector."""
    flat_signatures = records["sketch"].reshape(len(records), -1)
    is_similar: Array = _mark_pairs_within_limit(
        flat_signatures,
        pairs.astype(np.int64),
        _get_max_squared_difference(flat_signatures, tolerance),
    )
    is_similar[is_similar] = compute_cosines(records["vector"], pairs[is_similar]) >= _MIN_COSINE
    return is_similar


def confirm_copies(records: Array, pairs: Array, tolerance: float) -> Array:
    """Which pairs of rows of `records` are copies: similar as a whole, and in every region."""
    is_copy = mark_similar_pairs(records, pairs, tolerance)
    is_copy[is_copy] = measure_local_differences(records["sketch"], pairs[is_copy]) <= tolerance
    return is_copy


def compute_cosines(vectors: Array, pairs: Array) -> Array:
    products = [
        np.einsum(
            "ij,ij->i", gather_points(vectors, batch[:, 0]), gather_points(vectors, batch[:, 1])
        )
        for batch in np.array_split(pairs, 1 + len(pairs) // 4096)
    ]
    cosines: Array = np.concatenate(products).astype(np.float64) / SCALE**2
    return cosines


def measure_local_differences(signatures: Array, pairs: Array) -> Array:
    """For each pair, how far its four most different cells stand out, in levels of 255.

    Resizing and compression spread their error over the frame; another subject concentrates it.
    """
    flat_signatures = signatures.reshape(len(signatures), -1)
    differences: Array = _measure_pairs(flat_signatures, pairs.astype(np.int64))
    return differences


def find_canonical_rows(
    signatures: Array, copies: Array, pixel_counts: Array, tolerance: float
) -> Array:
    """For each row, the row that represents its copies: the largest by `pixel_counts`.

    A row joins only a canonical row that it matches itself, so groups cannot chain.
    """
    flat_signatures, linked_rows = signatures.reshape(len(signatures), -1), np.unique(copies)
    components = find_components(len(linked_rows), np.searchsorted(linked_rows, copies))
    order = np.lexsort((-pixel_counts[linked_rows], components))
    canonical_rows = np.arange(len(flat_signatures))
    limit = _get_max_squared_difference(flat_signatures, tolerance)
    _assign_canonical_rows(
        flat_signatures,
        linked_rows[order],
        components[order],
        limit,
        float(tolerance),
        canonical_rows,
    )
    return canonical_rows


def _get_max_squared_difference(flat_signatures: Array, tolerance: float) -> float:
    return float(tolerance**2 * flat_signatures.shape[1])


@compile_kernel
def _compute_sort_keys(flat_signatures: Array, cells: Array) -> Array:
    """For each sort, a key per row: the signs, then a coarse brightness, then the row number."""
    keys = np.empty((len(cells), len(flat_signatures)), np.int64)
    for row in range(len(flat_signatures)):
        signature, brightness = flat_signatures[row], 0
        for cell in range(1, len(signature), 3):
            brightness += signature[cell]
        for sort_index in range(len(cells)):
            key = 0
            for index in range(0, cells.shape[1], 2):
                # The offset keeps noise on a plain background from flipping signs.
                key = 2 * key + (
                    signature[cells[sort_index, index]]
                    > signature[cells[sort_index, index + 1]] + 3
                )
            keys[sort_index, row] = (key << 39) | (brightness >> 4 << 29) | row
    return keys


@compile_kernel
def _compute_squared_difference(first: Array, second: Array, limit: float) -> np.int64:
    total = np.int64(0)
    for index in range(len(first)):
        total += (np.int64(first[index]) - np.int64(second[index])) ** 2
        if total > limit:
            break
    return total


@compile_kernel
def _measure_local_difference(first: Array, second: Array) -> float:
    """The root mean square of the 4 most different cells, less 3 times that of the 48 least."""
    squares = np.zeros(len(first) // 3)
    for channel in range(3):
        differences = first[channel::3].astype(np.float64) - second[channel::3]
        squares += (differences - np.median(differences)) ** 2
    squares.sort()
    peak, noise = np.sqrt(squares[-4:].mean() / 3), np.sqrt(squares[:48].mean() / 3)
    return float(peak - 3 * noise)


@compile_kernel
def _measure_pairs(flat_signatures: Array, pairs: Array) -> Array:
    differences = np.empty(len(pairs))
    for index in range(len(pairs)):
        differences[index] = _measure_local_difference(
            flat_signatures[pairs[index, 0]], flat_signatures[pairs[index, 1]]
        )
    return differences


@compile_kernel
def _find_window_pairs(flat_signatures: Array, keys: Array, limit: float, pairs: Array) -> int:
    count = 0
    for i in range(len(keys)):
        for j in range(max(0, i - _WINDOW_SIZE), i):
            first, second = keys[i] & (2**29 - 1), keys[j] & (2**29 - 1)
            has_similar_key = (
                keys[i] >> 39 == keys[j] >> 39 and (keys[i] >> 29) - (keys[j] >> 29) <= 12
            )
            if (
                has_similar_key
                and _compute_squared_difference(
                    flat_signatures[first], flat_signatures[second], limit
                )
                <= limit
            ):
                pairs[count, 0], pairs[count, 1] = first, second
                count += 1
    return count


@compile_kernel
def _mark_pairs_within_limit(flat_signatures: Array, pairs: Array, limit: float) -> Array:
    is_within_limit = np.empty(len(pairs), np.bool_)
    for index in range(len(pairs)):
        is_within_limit[index] = (
            _compute_squared_difference(
                flat_signatures[pairs[index, 0]], flat_signatures[pairs[index, 1]], limit
            )
            <= limit
        )
    return is_within_limit


@compile_kernel
def _assign_canonical_rows(
    flat_signatures: Array,
    rows: Array,
    components: Array,
    limit: float,
    tolerance: float,
    canonical_rows: Array,
) -> None:
    canonical_candidates, count = np.empty(len(rows), np.int64), 0
    for index, row in enumerate(rows):
        if index and components[index] != components[index - 1]:
            count = 0
        for candidate in canonical_candidates[:count]:
            is_similar = (
                _compute_squared_difference(flat_signatures[row], flat_signatures[candidate], limit)
                <= limit
            )
            if (
                is_similar
                and _measure_local_difference(flat_signatures[row], flat_signatures[candidate])
                <= tolerance
            ):
                canonical_rows[row] = candidate
                break
        else:
            canonical_candidates[count] = row
            count += 1
