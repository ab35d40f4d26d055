"""The tracked embedding cache: records sorted by photo id, in `.npy` shards by id prefix."""

import hashlib
import io
import itertools
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from sasya.core.errors import SasyaError
from sasya.core.files import check_version, write_atomically, write_json
from sasya.core.parallel import map_in_threads
from sasya.core.tables import Array, group_rows

FORMAT_VERSION = 1
SIGNATURE_SIDE = 8
# The stored name of a record's thumbnail signature.
SIGNATURE_FIELD = "sketch"
# The key in index.json for each field of `EncoderId`. The keys are part of the stored format.
_ENCODER_KEYS = {
    "model": "model",
    "weights": "weights",
    "quality": "quality",
    "preprocessing": "preprocessing",
}
# Smaller shards shorten the push after adding photos, but DVC has an overhead per file.
_MEAN_SHARD_RECORDS = 400


@dataclass(frozen=True)
class EncoderId:
    """Everything that a vector depends on, except the photo. It excludes the device."""

    model: str
    weights: str
    quality: str
    preprocessing: int = 1

    @property
    def fingerprint(self) -> str:
        text = f"{self.weights} {self.quality} {self.preprocessing}"
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def store_name(self) -> str:
        """The name of this encoder's records in the local cache."""
        return f"vectors-{self.fingerprint}"

    def to_json(self) -> dict[str, object]:
        return {key: getattr(self, field) for field, key in _ENCODER_KEYS.items()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{field: stored[key] for field, key in _ENCODER_KEYS.items()})


def create_record_dtype(dimensions: int) -> np.dtype[Any]:
    """The field names are stored. The signature, an 8x8 px thumbnail, identifies duplicates."""
    return np.dtype(
        [
            ("photo_id", "S32"),
            ("device", "S4"),
            (SIGNATURE_FIELD, "u1", (SIGNATURE_SIDE, SIGNATURE_SIDE, 3)),
            ("vector", "<f2", (dimensions,)),
        ]
    )


def parse_records(blobs: Sequence[bytes]) -> Array:
    dimensions = (len(blobs[0]) - create_record_dtype(0).itemsize) // 2
    return np.frombuffer(b"".join(blobs), create_record_dtype(dimensions))


def write_snapshot(
    directory: Path,
    encoder: EncoderId,
    ids: list[str],
    load_records: Callable[[list[str]], Array],
    decoder_revisions: Mapping[str, int] | None = None,
) -> None:
    """Replace `directory` with the records of `ids`, which are sorted.

    `decoder_revisions` is by photo id; the default revision is 0.
    """
    prefix_bit_count = ((len(ids) - 1) // _MEAN_SHARD_RECORDS).bit_length()
    shard_indices = np.array([int(photo_id[:8], 16) >> (32 - prefix_bit_count) for photo_id in ids])
    shards = {}
    with write_atomically(directory) as temporary_directory:
        temporary_directory.mkdir()
        for shard_index, rows in enumerate(group_rows(shard_indices, 2**prefix_bit_count)):
            if len(rows):
                records, name = load_records(ids[rows[0] : rows[-1] + 1]), f"{shard_index:05x}.npy"
                content = io.BytesIO()  # Given a path, numpy hides why a write failed.
                np.save(content, records)
                (temporary_directory / name).write_bytes(content.getbuffer())
                shards[name] = [len(records), zlib.crc32(records.view(np.uint8).data)]
        index = {"format_version": FORMAT_VERSION, "encoder": encoder.to_json()}
        index |= {"dimensions": records["vector"].shape[1], "shards": shards}
        if decoder_revisions:
            index["decoder_revisions"] = {
                photo_id: decoder_revisions[photo_id]
                for photo_id in ids
                if photo_id in decoder_revisions
            }
        write_json(temporary_directory / "index.json", index)


class Snapshot:
    """An embedding cache on disk. Opening it reads only its index."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        try:
            index = json.loads((directory / "index.json").read_bytes())
            check_version(directory, index["format_version"], FORMAT_VERSION)
            self.encoder = EncoderId.from_json(index["encoder"])
            self._dtype = create_record_dtype(index["dimensions"])
            self._shards: dict[str, list[int]] = index["shards"]
            self.decoder_revisions: dict[str, int] = index.get("decoder_revisions", {})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DamagedSnapshotError(directory / "index.json") from error

    def read_records(self) -> Array:
        """Return all records, CRC-checked, in id order. The `vector` column indexes them."""
        records, damaged = self._read_shards()
        if damaged:
            raise DamagedSnapshotError(self._directory / next(iter(damaged)))
        return records

    def read_intact_records(self) -> Array:
        """Return the records of the shards that pass their checksum."""
        records, damaged = self._read_shards()
        if damaged:
            return np.delete(records, np.r_[tuple(damaged.values())])
        return records

    def _read_shards(self) -> tuple[Array, dict[str, slice]]:
        spans, end = {}, 0
        for name, (count, _) in self._shards.items():
            spans[name], end = slice(end, end + count), end + count
        records = np.empty(end, self._dtype)

        def read_shard(name: str) -> bool:
            """Return whether the shard is complete and passes its checksum."""
            # Read in place: np.load would parse a header and copy the data for every shard.
            target = records[spans[name]].view(np.uint8).data
            try:
                with (self._directory / name).open("rb", buffering=0) as file:
                    # A .npy file has 8 bytes of magic and version, then the header length.
                    header_length = int.from_bytes(file.read(10)[8:], "little")
                    file.seek(header_length, io.SEEK_CUR)
                    is_complete = file.readinto(target) == len(target)
            except FileNotFoundError:
                return False
            return is_complete and zlib.crc32(target) == self._shards[name][1]

        def list_damaged_shards(names: Sequence[str]) -> list[str]:
            return [name for name in names if not read_shard(name)]

        results = map_in_threads(list_damaged_shards, itertools.batched(spans, 32, strict=False))
        return records, {name: spans[name] for names in results for name in names}


class DamagedSnapshotError(SasyaError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is missing or damaged. Restore it with `sasya verify --repair`, "
            "or rebuild it with `dvc repro embed`."
        )
