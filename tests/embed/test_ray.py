"""A real two-node Ray cluster on loopback."""

import importlib.util
import os
import shutil
import subprocess
import time

import psutil
import pytest

from tests.helpers import hash_files

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("ray"), reason="needs Ray, which has no build for Python 3.15"
)


@pytest.fixture
def cluster_address(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps every node on loopback.
    utilities = importlib.import_module("ray.cluster_utils")
    # Even with usage statistics off, that server probes the clouds' metadata addresses.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    cluster = utilities.Cluster(
        initialize_head=True, head_node_args=node | {"include_dashboard": False}
    )
    cluster.add_node(**node)
    yield cluster.address
    cluster.shutdown()


def find_worker_with_model():
    for process in psutil.Process(os.getpid()).children(recursive=True):
        try:
            if process.cmdline()[0].startswith("ray::") and process.memory_info().rss > 2**30:
                return process
        except psutil.Error, IndexError:
            continue
    return None


def test_ray_output_equals_local_output_after_a_worker_is_killed(
    built, project, empty_cache, cluster_address
):
    shutil.rmtree(project.root / "data/embeddings")
    project.set_params({"compute.ray": cluster_address})
    killed = False
    with subprocess.Popen(["python", "-m", "stages.embed"], cwd=project.root) as process:
        while not killed and process.poll() is None:
            if worker := find_worker_with_model():
                worker.kill()
                killed = True
            time.sleep(0.5)
    assert killed and process.returncode == 0

    for store_path in empty_cache.glob("jpeg-*"):
        store_path.unlink()
    assert "; 0 photos encoded" not in project.run_stage("pack")
    for output in ("data/embeddings", "data/dataset"):
        assert hash_files(project.root / output) == hash_files(built.root / output)
