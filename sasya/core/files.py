"""Atomic writes, and format version checks."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sasya.core.errors import SasyaError


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, which replaces `target` on success."""
    temporary_path = target.with_name(f".{target.name}.partial")
    backup_path = target.with_name(f".{target.name}.old")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        _remove_paths(temporary_path, backup_path)  # A killed process leaves them behind.
        yield temporary_path
        if target.is_dir():
            target.rename(backup_path)
        temporary_path.replace(target)
    finally:
        _remove_paths(temporary_path, backup_path)


def _remove_paths(*paths: Path) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(json.dumps(value, indent=1, ensure_ascii=False).encode() + b"\n")


def check_version(subject: object, actual_version: int, max_version: int) -> None:
    """Raise `SasyaError` if `subject` is stored in the format of a later release."""
    if actual_version > max_version:
        raise SasyaError(
            f"{subject} has format version {actual_version}, "
            f"but this Sasya reads up to {max_version}. "
            "Install a newer Sasya, then run `sasya upgrade`."
        )
