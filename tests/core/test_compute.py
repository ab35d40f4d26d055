"""The local executor's queue, and what is checked before Ray starts."""

import sys
import threading

import pytest

from sasya.core import executors
from sasya.core.errors import SasyaError
from sasya.core.executors import ComputeParams, count_cores_per_gpu, require_ray, run_batches
from sasya.core.parallel import map_in_threads


def test_queued_bytes_are_bounded_for_any_core_count(monkeypatch):
    monkeypatch.setenv("SASYA_WORKERS", "64")
    monkeypatch.setattr(executors, "MAX_QUEUED_BYTES", 1000)
    read_count = 0

    def read_photos():
        nonlocal read_count
        for index in range(200):
            read_count += 1
            yield index, bytes(100)

    results = run_batches(list, read_photos(), ComputeParams(), batch_size=lambda: 4)
    for expected_index, (index, _) in enumerate(results):
        assert index == expected_index
        assert read_count - index <= 10 + 4  # The limit, plus the batch that crossed it.
    assert index == 199


def test_map_in_threads_reads_a_bounded_prefix_on_the_calling_thread(monkeypatch):
    monkeypatch.setenv("SASYA_WORKERS", "3")
    reader_threads = []

    def read_items():
        for index in range(100):
            reader_threads.append(threading.current_thread())
            yield index

    for index, result in enumerate(map_in_threads(str, read_items())):
        assert result == str(index) and len(reader_threads) <= index + 1 + 3 * 2
    assert reader_threads == [threading.current_thread()] * 100


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ([{"CPU": 64}, {"CPU": 4, "GPU": 1}], 4),
        ([{"CPU": 96, "GPU": 2}], 8),
        ([{"CPU": 32, "GPU": 1}, {"CPU": 12, "GPU": 4}], 3),
        ([{"CPU": 8}, {"GPU": 1}], 0),
    ],
)
def test_a_gpu_task_fits_every_gpu_node(resources, expected):
    nodes = [{"Alive": True, "Resources": node} for node in resources]
    dead_node = {"Alive": False, "Resources": {"CPU": 1, "GPU": 1}}
    assert count_cores_per_gpu([*nodes, dead_node]) == expected


@pytest.mark.parametrize(
    ("version", "message"),
    [((3, 15, 0), r"no build for Python 3\.15.*null.*Python 3\.14"), ((3, 14, 0), r"\.\[ray\]")],
)
def test_the_error_for_missing_ray_names_the_fix(monkeypatch, version, message):
    with monkeypatch.context() as patch, pytest.raises(SasyaError, match=message):
        patch.setitem(sys.modules, "ray", None)
        patch.setattr(sys, "version_info", version)
        require_ray(ComputeParams())
        run_batches(list, [], ComputeParams(ray="127.0.0.1:1"), batch_size=lambda: 1)
