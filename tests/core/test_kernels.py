"""The cache of compiled code, across processes and project directories."""

import os
import subprocess
import sys

import pytest

MODULE_SOURCE = """
from sasya.core.vectors.kernels import compile_kernel

@compile_kernel
def add_offset(value):
    return value + {offset}

print(add_offset(1), "cached" if add_offset.stats.cache_hits else "compiled")
"""


def start_project(directory, offset=1):
    directory.mkdir()
    (directory / "example.py").write_text(MODULE_SOURCE.format(offset=offset))
    command = [
        sys.executable,
        "-c",
        f"import sys; sys.path += [{str(directory)!r}]; import example",
    ]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def read_output(process):
    return process.communicate()[0].strip()


@pytest.mark.slow
def test_compiled_code_is_shared_by_content_and_recompiled_if_corrupt(tmp_path, empty_cache):
    concurrent_processes = [start_project(tmp_path / name) for name in "ab"]
    assert [read_output(process)[:1] for process in concurrent_processes] == ["2", "2"]
    assert read_output(start_project(tmp_path / "copy")) == "2 cached"
    for suffix in ("nbc", "nbi"):
        (path,) = empty_cache.glob(f"kernels/*/__pycache__/*.{suffix}")
        os.truncate(path, 30)
        assert read_output(start_project(tmp_path / suffix)) == "2 compiled"
    assert read_output(start_project(tmp_path / "edited", offset=5)) == "6 compiled"
