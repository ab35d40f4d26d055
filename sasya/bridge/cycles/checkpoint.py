"""A loop's state on disk, outside the project, where DVC cannot remove it."""

import hashlib
import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from filelock import FileLock

from sasya.bridge.cycles.loop import Loop
from sasya.core.errors import SasyaError
from sasya.core.files import write_atomically
from sasya.core.local_cache import get_cache_directory

# Saving takes at most 2% of the run time, for any model size.
_MIN_INTERVAL_SECONDS, _INTERVAL_TO_SAVE_RATIO = 1.0, 50


class Checkpoint:
    def __init__(self, path: Path, loop: Loop) -> None:
        self._path, self._loop, self._next_save_time = (
            path,
            loop,
            time.monotonic() + _MIN_INTERVAL_SECONDS,
        )
        if path.exists():
            try:
                loop.restore(torch.load(path, "cpu", weights_only=True))
            except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
                raise SasyaError(f"{path} is damaged. Delete it to restart training.") from error
        self._saved_cycle_count = len(loop.cycles)

    def save_if_due(self) -> None:
        if (start_time := time.monotonic()) < self._next_save_time and len(
            self._loop.cycles
        ) == self._saved_cycle_count:
            return
        with write_atomically(self._path) as temporary_path, temporary_path.open("wb") as file:
            torch.save(self._loop.get_state(), file)
        now, self._saved_cycle_count = time.monotonic(), len(self._loop.cycles)
        self._next_save_time = now + max(
            _MIN_INTERVAL_SECONDS, _INTERVAL_TO_SAVE_RATIO * (now - start_time)
        )


def list_training_code_files() -> list[Path]:
    """An edit to one of these files invalidates the checkpoints of unfinished runs."""
    root = Path(__file__).parents[2]
    return sorted(file for name in ("bridge", "train") for file in (root / name).rglob("*.py"))


@contextmanager
def open_checkpoint(loop: Loop, *inputs: object) -> Iterator[Checkpoint]:
    """Resume any earlier run of this code on these `inputs`. On success, delete its checkpoint."""
    digest = hashlib.sha256(repr(inputs).encode())
    for file in list_training_code_files():
        digest.update(file.read_bytes())
    path = get_cache_directory() / "checkpoints" / f"{digest.hexdigest()[:16]}.pt"
    with FileLock(path.with_suffix(".lock")):
        yield Checkpoint(path, loop)
        path.unlink(missing_ok=True)
