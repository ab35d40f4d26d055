"""The two dataset layouts. Each writer returns the manifest columns that locate its files."""

import tarfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from sasya.core.local_cache import Store
from sasya.core.names import derive_seed
from sasya.core.parallel import show_progress
from sasya.export.classes import Class

SHARD_COLUMNS = ("shard", "byte_offset", "byte_count")
_MEAN_SHARD_FILES = 4096
# The maximum number of shards that a change to one species rewrites. Loaders mix across shards.
_SHARDS_PER_SPECIES = 4


class PackedFile(NamedTuple):
    split: str
    label: Class
    photo_id: str
    copy: int

    @property
    def stem(self) -> str:
        """Independent of the source's file name, in which a dot would split a WebDataset key."""
        return f"{self.photo_id[:20]}_{self.copy}"


type Writer = Callable[[Path, Sequence[PackedFile], Iterable[Class], Store], dict[str, list[Any]]]


def write_directories(
    output_directory: Path, files: Sequence[PackedFile], classes: Iterable[Class], store: Store
) -> dict[str, list[Any]]:
    """Write `SPLIT/SPECIES/PHOTO.jpg`, for torchvision's ImageFolder."""
    populated = {(file.split, file.label.index) for file in files}
    splits = {"train", "val"} | {split for split, _ in populated}
    for label in classes:
        for split in splits:
            (output_directory / split / label.directory_name).mkdir(parents=True)
            if (split, label.index) not in populated:
                # DVC stores no empty directory, and a missing one shifts every later class index.
                (output_directory / split / label.directory_name / ".keep").touch()
    paths = []
    for batch in batched(show_progress(files, len(files), "pack", "file"), 512, strict=False):
        jpegs = store.get([file.photo_id for file in batch])
        for file in batch:
            paths.append(f"{file.split}/{file.label.directory_name}/{file.stem}.jpg")
            with open(f"{output_directory}/{paths[-1]}", "wb") as output_file:
                output_file.write(jpegs[file.photo_id])
    return {"path": paths}


def write_shards(
    output_directory: Path, files: Sequence[PackedFile], classes: Iterable[Class], store: Store
) -> dict[str, list[Any]]:
    """Write `SPLIT/NNNNN-CRC.tar` of `KEY.jpg` and `KEY.cls`, shuffled, for WebDataset."""
    file_counts = Counter(file.split for file in files)
    shard_counts = {split: _compute_shard_count(count) for split, count in file_counts.items()}
    class_hashes = {
        label.index: [derive_seed(label.species, index) for index in range(_SHARDS_PER_SPECIES)]
        for label in classes
    }
    keys, shard_samples = [], defaultdict(list)
    for index, file in enumerate(files):
        sort_key = derive_seed(file.photo_id, file.copy)
        hashes = class_hashes[file.label.index]
        shard_index = hashes[sort_key % len(hashes)] % shard_counts[file.split]
        # The same photo may be in two species, and a key must be unique.
        keys.append(f"{file.stem}_{hashes[0]:08x}")
        shard_samples[file.split, shard_index].append((sort_key, keys[-1], index, file))

    shards, offsets, sizes = [""] * len(files), [0] * len(files), [0] * len(files)
    for (split, shard_index), samples in show_progress(
        shard_samples.items(), len(shard_samples), "pack", "shard"
    ):
        jpegs, tar = store.get([file.photo_id for *_, file in samples]), bytearray()
        for _, key, index, file in sorted(samples):
            tar += _encode_tar_member(f"{key}.cls", str(file.label.index).encode())
            offsets[index], sizes[index] = len(tar) + tarfile.BLOCKSIZE, len(jpegs[file.photo_id])
            tar += _encode_tar_member(f"{key}.jpg", jpegs[file.photo_id])
        tar += bytes(2 * tarfile.BLOCKSIZE)
        # Loaders cache shards by name, so different content must have a different name.
        shard = f"{split}/{shard_index:05d}-{zlib.crc32(tar):08x}.tar"
        (output_directory / split).mkdir(exist_ok=True)
        (output_directory / shard).write_bytes(tar)
        for *_, index, _ in samples:
            shards[index] = shard
    paths = [f"{key}.jpg" for key in keys]
    return {"path": paths, **dict(zip(SHARD_COLUMNS, (shards, offsets, sizes), strict=True))}


def _compute_shard_count(file_count: int) -> int:
    """Round up to a power of two, so that the count rarely changes as a dataset grows."""
    return 1 << ((file_count - 1) // _MEAN_SHARD_FILES).bit_length()


def _encode_tar_member(name: str, data: bytes) -> bytes:
    header = tarfile.TarInfo(name)
    header.size = len(data)
    return header.tobuf(tarfile.USTAR_FORMAT) + data + bytes(-len(data) % tarfile.BLOCKSIZE)


WRITERS: dict[str, Writer] = {"folders": write_directories, "shards": write_shards}
