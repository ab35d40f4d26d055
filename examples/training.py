"""Fine-tune a small network. The pack is balanced already, so no sampler or weights are needed."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path

import timm
import torch
from torch.utils.data import DataLoader

MODEL_NAME, IMAGE_SIZE, EPOCH_COUNT = "resnet18.a1_in1k", 96, 8


def verify_checksums(dataset_directory: Path) -> None:
    """Exit if a file differs from SHA256SUMS. `dvc get` and `dvc import` do not check that."""
    for line in (dataset_directory / "SHA256SUMS").read_text(encoding="utf-8").splitlines():
        expected, _, name = line.partition("  ")
        path = dataset_directory / name
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != expected:
            sys.exit(
                f"{path} is damaged or missing. Ask the publisher to run "
                "`sasya verify --repair --all-tags`, then fetch the dataset again."
            )


def create_transform(split: str) -> Callable:
    options = {"is_training": split == "train", "scale": (0.6, 1.0), "color_jitter": None}
    return timm.data.create_transform(IMAGE_SIZE, **options)


def train_model(train_loader: DataLoader, val_loader: DataLoader, class_count: int) -> None:
    torch.manual_seed(0)
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    model = timm.create_model(MODEL_NAME, pretrained=True, num_classes=class_count).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for epoch in range(1, EPOCH_COUNT + 1):
        model.train()
        losses = []
        for images, labels in train_loader:
            logits = model(images.to(device))
            loss = torch.nn.functional.cross_entropy(logits, labels.to(device), reduction="none")
            optimizer.zero_grad()
            loss.mean().backward()
            optimizer.step()
            losses += loss.tolist()
        print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f} on {len(losses)} files")

    model.eval()
    is_correct = []
    with torch.inference_mode():
        for images, labels in val_loader:
            is_correct += (model(images.to(device)).argmax(1).cpu() == labels).tolist()
    print(f"validation: {sum(is_correct)} of {len(is_correct)} right")
