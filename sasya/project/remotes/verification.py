"""Find and replace damaged copies of DVC outputs.

DVC trusts any object that exists under its hash, so `dvc push` never replaces a damaged one.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dvc.config import NoRemoteError
from dvc.exceptions import DvcException
from dvc.repo import Repo

from sasya.core.errors import SasyaError

_CONCURRENT_READS = 16
_BLOCK_BYTES = 2**22
_DIRECTORY_SUFFIX = ".dir"


@dataclass(frozen=True)
class Damage:
    path: str
    stage: str
    locations: list[str]
    is_repaired: bool


@dataclass(frozen=True)
class VerificationResult:
    file_count: int
    damage: list[Damage]


@dataclass(frozen=True)
class _ObjectCopy:
    """One copy of an object, on a DVC file system. `md5` is None if the file does not exist."""

    filesystem: Any
    path: str
    md5: str | None


@dataclass(frozen=True)
class _DvcObject:
    """A file or a directory listing that DVC stores under `object_id`.

    `paths` are all workspace files with that content. `remote` is a DVC object database or None.
    """

    object_id: str
    paths: tuple[str, ...]
    stage: str
    remote: Any
    is_pushed: bool = False

    @property
    def md5(self) -> str:
        return self.object_id.removesuffix(_DIRECTORY_SUFFIX)


def verify_outputs(
    project_directory: Path, repair: bool, remote_name: str | None = None, all_tags: bool = False
) -> VerificationResult:
    """Hash every object of the project's outputs, on the remote and in DVC's cache."""
    try:
        with (
            Repo(str(project_directory)) as repo,
            repo.lock,
            ThreadPoolExecutor(_CONCURRENT_READS) as executor,
        ):
            outputs = list(_list_outputs(repo, remote_name, all_tags))
            verifier = _Verifier(repo, repair)
            file_count, damage = 0, list[Damage | None]()
            for output in outputs:
                damage.append(verifier.verify_object(output))
                files = verifier.list_files(output)
                damage += executor.map(verifier.verify_object, files, buffersize=1024)
                file_count += len(files) or 1
            return VerificationResult(file_count, list(filter(None, damage)))
    except DvcException as error:
        raise SasyaError(f"Cannot verify {project_directory}: {error}") from error


def _list_outputs(repo: Any, remote_name: str | None, all_tags: bool) -> Iterator[_DvcObject]:
    outputs = dict.fromkeys(
        (output.hash_info.value, str(output), output.stage.addressing, output.remote)
        for _ in repo.brancher(all_tags=all_tags)
        for output in repo.index.outs
        if output.use_cache and output.hash_info and output.hash_name == "md5"
    )
    for object_id, path, stage, output_remote in outputs:
        try:
            remote = repo.cloud.get_remote_odb(output_remote or remote_name, "verify")
        except NoRemoteError:
            remote = None
        yield _DvcObject(object_id, (path,), stage, remote)


class _Verifier:
    def __init__(self, repo: Any, repair: bool) -> None:
        self._cache, self._repair = repo.cache.local, repair
        self._quarantine_directory = Path(repo.tmp_dir, "damaged")
        self._intact_ids: set[str] = set()

    def list_files(self, output: _DvcObject) -> list[_DvcObject]:
        """Return the distinct files of a directory output, from an intact copy of its listing."""
        if not output.object_id.endswith(_DIRECTORY_SUFFIX):
            return []
        copies = self._inspect_stores(output)
        listing = next((copy for copy in copies.values() if copy.md5 == output.md5), None)
        if not listing:
            return []
        paths: dict[str, list[str]] = {}
        for entry in json.loads(listing.filesystem.cat_file(listing.path)):
            paths.setdefault(entry["md5"], []).append(f"{output.paths[0]}/{entry['relpath']}")
        # DVC uploads a listing last, and treats it as proof that the remote has all its files.
        is_pushed = "remote" in copies and copies["remote"].md5 is not None
        return [
            replace(output, object_id=md5, paths=tuple(names), is_pushed=is_pushed)
            for md5, names in paths.items()
        ]

    def verify_object(self, dvc_object: _DvcObject) -> Damage | None:
        """Return the damage to `dvc_object`, if any, after repairing it if that was requested."""
        if dvc_object.object_id in self._intact_ids:  # Tags share most of their files.
            return None
        copies = self._inspect_stores(dvc_object)
        damaged = {
            location: copy
            for location, copy in copies.items()
            if copy.md5 != dvc_object.md5
            and (copy.md5 or (location == "remote" and dvc_object.is_pushed))
        }
        if not damaged:
            self._intact_ids.add(dvc_object.object_id)
            return None

        is_file = dvc_object.object_id == dvc_object.md5
        workspace = [_inspect_copy(self._cache.fs, path) for path in dvc_object.paths if is_file]
        # Any other difference is an edit or another revision, which must not be overwritten.
        damaged_hashes = {copy.md5 for copy in damaged.values()} - {None}
        damaged_checkouts = [copy for copy in workspace if copy.md5 in damaged_hashes]
        intact = next(
            (copy for copy in (*copies.values(), *workspace) if copy.md5 == dvc_object.md5), None
        )
        if self._repair and intact:
            self._replace_copies(dvc_object, intact, [*damaged.values(), *damaged_checkouts])
        elif self._repair and "cache" in damaged:
            self._quarantine_copies(dvc_object, [damaged["cache"], *damaged_checkouts])
        locations = [*damaged, *["workspace"] * bool(damaged_checkouts)]
        return Damage(
            dvc_object.paths[0], dvc_object.stage, locations, self._repair and bool(intact)
        )

    def _inspect_stores(self, dvc_object: _DvcObject) -> dict[str, _ObjectCopy]:
        return {
            location: _inspect_copy(store.fs, store.oid_to_path(dvc_object.object_id))
            for location, store in (("cache", self._cache), ("remote", dvc_object.remote))
            if store is not None
        }

    def _replace_copies(
        self, dvc_object: _DvcObject, intact: _ObjectCopy, damaged: list[_ObjectCopy]
    ) -> None:
        with tempfile.TemporaryDirectory() as directory:
            download = f"{directory}/object"
            intact.filesystem.get_file(intact.path, download)
            for copy in damaged:
                copy.filesystem.put_file(download, copy.path)
                if _inspect_copy(copy.filesystem, copy.path).md5 != dvc_object.md5:
                    raise SasyaError(
                        f"{copy.path} does not match MD5 {dvc_object.md5} after it was rewritten. "
                        "Check that storage, then run `sasya verify --repair` again."
                    )

    def _quarantine_copies(self, dvc_object: _DvcObject, local_copies: list[_ObjectCopy]) -> None:
        """DVC would restore a damaged cache object over the output of a rerun stage."""
        self._quarantine_directory.mkdir(parents=True, exist_ok=True)
        for copy in reversed(local_copies):  # A workspace file may be a link into the cache.
            shutil.move(
                copy.path, self._quarantine_directory / f"{dvc_object.object_id}.{copy.md5}"
            )


def _inspect_copy(filesystem: Any, path: str) -> _ObjectCopy:
    digest = hashlib.md5(usedforsecurity=False)
    try:
        with filesystem.open(path, "rb") as file:
            while block := file.read(_BLOCK_BYTES):
                digest.update(block)
    except FileNotFoundError:
        return _ObjectCopy(filesystem, path, None)
    return _ObjectCopy(filesystem, path, digest.hexdigest())
