"""Train on a pack of shards: `python train_shards.py DATASET`. Needs timm and pyarrow."""

import io
import json
import sys
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from training import create_transform, train_model, verify_checksums


class ShardDataset(Dataset):
    """Random access to one split's JPEGs, by the byte ranges in the manifest."""

    def __init__(self, directory: Path, split: str, transform: Callable) -> None:
        self.directory, self.transform = directory, transform
        columns = ["shard", "byte_offset", "byte_count", "class_index"]
        self.samples = pq.read_table(
            directory / "manifest.parquet", columns=columns, filters=[("split", "=", split)]
        )

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple:
        shard, offset, byte_count, label = (column[index].as_py() for column in self.samples)
        with open(self.directory / shard, "rb") as file:
            file.seek(offset)
            return self.transform(Image.open(io.BytesIO(file.read(byte_count)))), label


def create_loader(directory: Path, split: str, transform: Callable) -> DataLoader:
    dataset = ShardDataset(directory, split, transform)
    return DataLoader(dataset, 32, shuffle=split == "train", num_workers=2)


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    verify_checksums(directory)
    classes = json.loads((directory / "classes.json").read_bytes())["classes"]
    loaders = [
        create_loader(directory, split, create_transform(split)) for split in ("train", "val")
    ]
    train_model(*loaders, class_count=len(classes))
