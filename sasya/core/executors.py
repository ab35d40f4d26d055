"""Run per-photo work on this machine's cores, or the same work on a Ray cluster."""

import importlib.util
import itertools
import logging
import math
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from sasya.core.errors import SasyaError
from sasya.core.extras import describe_missing_extra
from sasya.core.parallel import get_cpu_count
from sasya.core.params import Params

# Photos per Ray task. A CPU task takes about ten seconds, which bounds the work lost to a kill.
_CPU_TASK_SIZE, _GPU_TASK_SIZE = 16, 512
_MAX_CORES_PER_GPU = 8
# Limit on the encoded photos that are read but not yet processed, for any core count.
MAX_QUEUED_BYTES = 2 * 2**30


class ComputeParams(Params):
    ray: str | None = None


def require_ray(compute: ComputeParams) -> None:
    """Raise `SasyaError` if `compute.ray` is set and Ray is not installed. Does not import Ray."""
    if compute.ray is None or importlib.util.find_spec("ray"):
        return
    if sys.version_info[:2] >= (3, 15):
        version = ".".join(map(str, sys.version_info[:2]))
        raise SasyaError(
            f"compute.ray is '{compute.ray}', but Ray has no build for Python {version}. Set "
            "compute.ray to null to run on this machine, or install Sasya with its `ray` extra "
            "in a Python 3.14 environment."
        )
    raise SasyaError(describe_missing_extra("ray", "compute.ray", "ray"))


def run_batches[T, R](
    process_batch: Callable[[list[T]], list[R]],
    items: Iterable[T],
    compute: ComputeParams,
    batch_size: Callable[[], int],
    use_gpu: bool = False,
) -> Iterator[R]:
    """Yield one result per item, in order. Each worker process calls `batch_size` first."""
    if compute.ray is None:
        return _run_on_threads(process_batch, items, batch_size)
    require_ray(compute)
    return _run_on_ray(process_batch, items, batch_size, compute.ray, use_gpu)


def _run_on_threads[T, R](
    process_batch: Callable[[list[T]], list[R]], items: Iterable[T], batch_size: Callable[[], int]
) -> Iterator[R]:
    worker_count = get_cpu_count()
    batches = itertools.batched(items, batch_size(), strict=False)
    pool = ThreadPoolExecutor(worker_count)

    def submit_batch(batch: Iterable[T]) -> Future[list[R]]:
        return pool.submit(process_batch, list(batch))

    try:
        yield from _collect_results(submit_batch, batches, 2 * worker_count, MAX_QUEUED_BYTES)
    finally:
        pool.shutdown(cancel_futures=True)


def _collect_results[T, R](
    submit: Callable[[list[T]], Future[list[R]]],
    batches: Iterable[tuple[T, ...]],
    max_batch_count: int,
    max_byte_count: float = math.inf,
) -> Iterator[R]:
    """Submit `batches` and yield their results in order, with both limits on the pending ones.

    `Executor.map` can bound only the count, and Ray has no `Executor`.
    """
    queue: deque[tuple[Future[list[R]], int]] = deque()
    queued_bytes = 0
    for batch in batches:
        byte_count = _count_bytes(batch)
        queue.append((submit(list(batch)), byte_count))
        queued_bytes += byte_count
        while len(queue) >= max_batch_count or queued_bytes > max_byte_count:
            future, byte_count = queue.popleft()
            queued_bytes -= byte_count
            yield from future.result()
    while queue:
        yield from queue.popleft()[0].result()


def _count_bytes(value: object) -> int:
    """Return the total length of the `bytes` objects in nested lists and tuples."""
    if isinstance(value, list | tuple):
        return sum(map(_count_bytes, value))
    return len(value) if isinstance(value, bytes) else 0


def count_cores_per_gpu(nodes: Iterable[Mapping[str, Any]]) -> int:
    """Return the CPU count that every GPU in `ray.nodes()` can reserve on its own node."""
    resources = [node["Resources"] for node in nodes if node["Alive"]]
    ratios = [int(node.get("CPU", 0) // node["GPU"]) for node in resources if node.get("GPU")]
    return min([_MAX_CORES_PER_GPU, *ratios])


def _run_on_ray[T, R](
    process_batch: Callable[[list[T]], list[R]],
    items: Iterable[T],
    batch_size: Callable[[], int],
    address: str,
    use_gpu: bool,
) -> Iterator[R]:
    """The driver reads and stores, so workers need no shared disk. Ray retries a lost task."""
    ray = _connect_ray(address)
    try:
        resources = ray.cluster_resources()
        gpu_count = int(resources.get("GPU", 0)) if use_gpu else 0
        cpu_count = int(resources.get("CPU", 1))
        cores_per_task = count_cores_per_gpu(ray.nodes()) if gpu_count else 1
        task = ray.remote(
            lambda batch: list(_run_on_threads(process_batch, batch, batch_size))
        ).options(
            num_cpus=cores_per_task,
            num_gpus=min(gpu_count, 1),
            max_retries=10,
            runtime_env={"env_vars": {"SASYA_WORKERS": str(cores_per_task)}},
        )
        batches = itertools.batched(
            items, _GPU_TASK_SIZE if gpu_count else _CPU_TASK_SIZE, strict=False
        )
        yield from _collect_results(
            lambda batch: task.remote(batch).future(), batches, 2 * (gpu_count or cpu_count)
        )
    finally:
        ray.shutdown()


def _connect_ray(address: str) -> Any:
    import ray

    try:
        # Upload this copy of the library, so that an experiment runs its own code on every node.
        runtime_env = {"py_modules": [str(Path(__file__).parents[1])]}
        ray.init(address, runtime_env=runtime_env, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise SasyaError(
            f"Cannot reach compute.ray '{address}' ({error}). Start the cluster, or set it to null."
        ) from error
    return ray
