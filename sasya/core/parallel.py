"""Ordered, bounded work on all cores, with a progress bar."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tqdm import tqdm

from sasya.core.errors import SasyaError
from sasya.core.terminal import make_printable


def get_cpu_count() -> int:
    """Return the worker count: `SASYA_WORKERS`, else the CPUs that this process may use."""
    if setting := os.environ.get("SASYA_WORKERS"):
        if not setting.strip().isdecimal():
            raise SasyaError(f"SASYA_WORKERS must be a whole number, got '{setting}'.")
        return max(1, int(setting))
    return os.process_cpu_count() or 1


def map_in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], items_per_worker: int = 2
) -> Iterator[R]:
    """Like `map`, with a bounded buffer. The caller's thread iterates `items`, in order.

    Threads suffice because Pillow, torch, BLAS and the compiled kernels all release the GIL.
    """
    worker_count = get_cpu_count()
    with ThreadPoolExecutor(worker_count) as pool:
        yield from pool.map(function, items, buffersize=worker_count * items_per_worker)


def batch_by_time[T](items: Iterable[T], seconds: float = 0.2) -> Iterator[list[T]]:
    """Yield the items of each interval of `seconds`, so that a fast producer needs few commits."""
    batch, deadline = [], time.monotonic() + seconds
    for item in items:
        batch.append(item)
        if time.monotonic() >= deadline:
            yield batch
            batch, deadline = [], time.monotonic() + seconds
    yield batch


def show_progress[T](items: Iterable[T], total: int, label: str, unit: str = "photo") -> tqdm[Any]:
    """Show the rate and the remaining time, after a delay of two seconds."""
    label = make_printable(label)
    return tqdm(items, label, total, unit=unit, delay=2, mininterval=1, smoothing=0.05, leave=False)
