"""Loops that numba compiles once per machine.

Numba caches compiled code beside a function's source file, so every project and every
`dvc exp run --temp` directory would compile again, for about ten seconds. A kernel therefore names
as its source file a content-addressed copy of its module, in the local cache.
"""

import functools
import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba

from sasya.core.errors import SasyaError
from sasya.core.local_cache import get_cache_directory

Kernel = Callable[..., Any]


def compile_kernel(function: Kernel) -> Kernel:
    """Compile `function` on first use; it runs without the GIL.

    It may use only the kernels and constants of its own module, since the cache key covers no
    other file.
    """
    source_copy = _prepare_module_cache(function.__module__, Path(function.__code__.co_filename))
    function.__code__ = function.__code__.replace(co_filename=str(source_copy))
    return cast(Kernel, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


@functools.cache
def _prepare_module_cache(module_name: str, source_path: Path) -> Path:
    """Return the path of the module's copy, after deleting any corrupt compiled code beside it."""
    source = source_path.read_bytes()
    context = f"{module_name} {sys.implementation.cache_tag} {numba.__version__}\n"
    digest = hashlib.sha256(context.encode() + source).hexdigest()[:16]
    source_copy = get_cache_directory() / "kernels" / digest / source_path.name
    try:
        if not source_copy.exists() or source_copy.read_bytes() != source:
            source_copy.parent.mkdir(parents=True, exist_ok=True)
            # The name is unique because concurrent processes write the same copy.
            temporary_path = source_copy.with_suffix(f".{uuid.uuid4().hex}")
            temporary_path.write_bytes(source)
            temporary_path.replace(source_copy)
        for path in source_copy.parent.glob("__pycache__/*.nb[ci]"):
            if not _is_loadable(path):
                path.unlink(missing_ok=True)
    except OSError as error:
        raise SasyaError(
            f"Cannot write compiled code to {source_copy.parent}: {error}. Free some space, or "
            "set SASYA_CACHE_DIR to a writable directory."
        ) from error
    return source_copy


def _is_loadable(path: Path) -> bool:
    """Return whether `path` is a sequence of valid pickles, as numba's cache files are."""
    try:
        with path.open("rb") as file:
            pickle.load(file)
            while file.peek(1):
                pickle.load(file)
    except Exception:  # Unpickling corrupt data can raise any exception.
        return False
    return True
