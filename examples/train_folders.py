"""Train on a `folders` pack: `python train_folders.py DATASET`. Needs timm and torchvision."""

import sys
from pathlib import Path

from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from training import create_transform, train_model, verify_checksums

if __name__ == "__main__":
    directory = Path(sys.argv[1])
    verify_checksums(directory)
    # allow_empty: a species with no validation photo keeps its directory and its class index.
    datasets = {
        split: ImageFolder(directory / split, create_transform(split), allow_empty=True)
        for split in ("train", "val")
    }
    loaders = [
        DataLoader(dataset, 32, shuffle=split == "train", num_workers=2)
        for split, dataset in datasets.items()
    ]
    train_model(*loaders, class_count=len(datasets["train"].classes))
