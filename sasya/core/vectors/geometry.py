"""Dot products and distances that are bit-identical on every machine.

Unit vectors are scaled by `SCALE` and rounded to integers. Every partial sum of a dot product
is then an integer below 2**24, which float32 holds exactly, so no BLAS, thread count or batch shape
can change a bit. The rounding moves a cosine by about 0.0001.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from sasya.core.parallel import map_in_threads
from sasya.core.tables import Array
from sasya.core.vectors.kernels import compile_kernel

SCALE = 4000
# The maximum row count of a distance matrix; beyond it, run time grows linearly.
MAX_BLOCK_ROWS = 2048


# The scaled and rounded value of each float16 bit pattern.
with np.errstate(invalid="ignore"):  # Some of the 65,536 bit patterns are NaN.
    QUANTIZATION_TABLE = np.rint(
        np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32) * SCALE
    )


def gather_points(vectors: Array, rows: Array) -> Array:
    """Return `rows` of the float16 unit `vectors`, scaled and rounded to integers in float32."""
    points = np.empty((len(rows), vectors.shape[1]), np.float32)
    _quantize_rows(
        vectors.view(np.uint16), rows.astype(np.int64, copy=False), QUANTIZATION_TABLE, points
    )
    return points


@compile_kernel
def _quantize_rows(bits: Array, rows: Array, table: Array, out: Array) -> None:
    for i in range(len(rows)):
        source, target = bits[rows[i]], out[i]
        for j in range(len(target)):
            target[j] = table[source[j]]


def compute_squared_distances(points: Array) -> Array:
    """Return 2 - 2 cosine for all pairs of rows of a `gather_points` result."""
    gram: Array = points @ points.T
    _convert_gram_to_distances(gram, gram.diagonal().copy())
    return gram


@compile_kernel
def _convert_gram_to_distances(gram: Array, squared_norms: Array) -> None:
    inverse_scale = np.float32(1 / SCALE**2)
    for i in range(len(squared_norms)):
        row, norm = gram[i], squared_norms[i]
        for j in range(len(squared_norms)):
            row[j] = ((norm - row[j]) + (squared_norms[j] - row[j])) * inverse_scale


def partition_rows(vectors: Array, rows: Array, size: int = MAX_BLOCK_ROWS) -> Iterator[Array]:
    """Partition `rows` into sets of at most `size` neighbors; yield indices into `rows`."""
    pending = [np.arange(len(rows))]
    while pending:
        indices = pending.pop()
        if len(indices) <= size:
            yield indices
            continue
        # Split at the median along the line between two distant points.
        points = gather_points(vectors, rows[indices])
        first_pivot = points[(points @ points[0]).argmin()]
        first_similarities = points @ first_pivot
        second_pivot = points[first_similarities.argmin()]
        order = np.argsort(first_similarities - points @ second_pivot, kind="stable")
        pending += [np.sort(indices[half]) for half in np.array_split(order, 2)]


def map_single_threaded[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, with one item per thread. On small matrices that is faster than threaded BLAS."""
    batches = itertools.batched(items, 4, strict=False)
    with threadpool_limits(1):
        for results in map_in_threads(
            lambda batch: list(map(function, batch)), batches, items_per_worker=8
        ):
            yield from results


@compile_kernel
def find_top_k(matrix: Array, count: int) -> tuple[Array, Array]:
    """Return the column indices and values of each row's `count` largest entries, descending."""
    columns = np.full((len(matrix), count), -1, np.int32)
    values = np.full((len(matrix), count), -np.inf, np.float32)
    for i in range(len(matrix)):
        row, top_values, top_columns = matrix[i], values[i], columns[i]
        threshold = np.float32(-np.inf)
        for j in range(len(row)):
            if row[j] > threshold:
                rank = count - 1
                while rank and top_values[rank - 1] < row[j]:
                    top_values[rank] = top_values[rank - 1]
                    top_columns[rank] = top_columns[rank - 1]
                    rank -= 1
                top_values[rank], top_columns[rank] = row[j], j
                threshold = top_values[count - 1]
    return columns, values
