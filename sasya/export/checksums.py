"""SHA256SUMS, by which a consumer checks a pack: `dvc get` and `dvc import` verify nothing."""

import hashlib
from collections.abc import Iterable, Mapping
from itertools import batched
from pathlib import Path

from sasya.core.parallel import map_in_threads


def hash_files(directory: Path, paths: Iterable[str]) -> dict[str, str]:
    """Return the SHA-256 of each of `paths`, which are relative to `directory`."""

    def hash_file(path: str) -> str:
        with open(f"{directory}/{path}", "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    batches = map_in_threads(
        lambda batch: {path: hash_file(path) for path in batch}, batched(paths, 32, strict=False)
    )
    return {path: checksum for batch in batches for path, checksum in batch.items()}


def write_checksums(directory: Path, checksums: Mapping[str, str]) -> None:
    """Write `checksums` in the format of `sha256sum --check`."""
    with (directory / "SHA256SUMS").open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{checksums[path]}  {path}\n" for path in sorted(checksums))
