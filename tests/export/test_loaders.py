"""The loader recipes in docs/remotes.md and examples/, on synthetic packs."""

import hashlib
import importlib
import itertools
import json
import random
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from torch.utils.data import DataLoader

from sasya.core.schemas import ALLOCATION
from sasya.export import writers
from sasya.export.classes import assign_classes
from sasya.sources.scan import scan_sources
from tests.export.test_pack import pack_allocation
from tests.helpers import ROOT, encode_image, hash_files, run_command

pytestmark = pytest.mark.slow
# The libraries differ in how they sort, skip, or infer a split from such names.
SPECIES = ["Abies alba", "Rosa 10", "Rosa 2", "acer", "Seed test plot", "??unknown", "Érica [x]"]
CLASS_COUNT, WINDOW_SIZE = 3819, 3200


def run_recipe(heading):
    manual = (ROOT / "docs/remotes.md").read_text(encoding="utf-8")
    namespace = {}
    exec(re.search(rf"### {heading}\n.*?```python\n(.*?)```", manual, re.S)[1], namespace)
    return SimpleNamespace(**namespace)


@pytest.fixture
def import_example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module


@pytest.fixture
def create_pack(tmp_path, monkeypatch):
    """Packs SPECIES into ./dataset, and returns each split's sorted (image width, class index).

    An image's width identifies its species. The first species has no validation photo.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(writers, "_MEAN_SHARD_FILES", 4)
    widths = {species: 16 + index for index, species in enumerate(SPECIES)}
    for (species, width), height in itertools.product(widths.items(), (30, 31)):
        (tmp_path / "photos" / species).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (width, height)).save(tmp_path / "photos" / species / f"{height}.png")
    sources = {"main": tmp_path / "photos"}
    rows = scan_sources(sources).to_pylist()
    for row in rows:
        is_validation = row["source_path"].endswith("31.png") and row["species"] != SPECIES[0]
        row["split"] = "val" if is_validation else "train"

    def write_pack(layout, train_copies=2):
        for row in rows:
            row["copies"] = train_copies if row["split"] == "train" else 1
        pack_allocation(ALLOCATION.from_rows(rows), sources, tmp_path / "dataset", format=layout)
        classes = json.loads((tmp_path / "dataset/classes.json").read_bytes())["classes"]
        indices = {entry["species"]: entry["index"] for entry in classes}
        return {
            split: sorted(
                (widths[row["species"]], indices[row["species"]])
                for row in rows
                for _ in range(row["copies"] * (row["split"] == split))
            )
            for split in ("train", "val")
        }

    return write_pack


def list_samples(samples):
    return sorted((image.width, label) for image, label in samples)


@pytest.mark.parametrize("library", ["torchvision", "timm"])
def test_directory_loaders_use_the_packs_class_indices(create_pack, library):
    expected, recipe = create_pack("folders"), run_recipe(library)
    assert {split: list_samples(getattr(recipe, split)) for split in expected} == expected


@pytest.mark.parametrize(
    ("layout", "image", "label"), [("folders", "image", "label"), ("shards", "jpg", "cls")]
)
def test_hugging_face_uses_the_packs_class_indices(
    create_pack, layout, image, label, tmp_path, monkeypatch
):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets-cache")
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    expected, recipe = create_pack(layout), run_recipe("Hugging Face datasets")
    assert set(recipe.splits) == {"train", "validation"}
    for split, samples in expected.items():
        assert list_samples((row[image], row[label]) for row in getattr(recipe, split)) == samples


@pytest.mark.parametrize("layout", ["folders", "shards"])
def test_croissant_yields_each_image_with_its_class(create_pack, layout, tmp_path, monkeypatch):
    extraction = importlib.import_module("mlcroissant._src.operation_graph.operations.extract")
    monkeypatch.setattr(extraction, "EXTRACT_PATH", extraction.epath.Path(tmp_path / "extracted"))
    for train_copies in (1, 2):  # The second version must not come from the first one's cache.
        expected = create_pack(layout, train_copies)
        samples = run_recipe("Croissant").samples
        assert list_samples(samples) == sorted(expected["train"] + expected["val"])


def test_shard_loaders_yield_each_sample_once(create_pack, import_example, tmp_path):
    expected = create_pack("shards")
    assert list_samples(run_recipe("WebDataset").train) == expected["train"]
    for split, samples in expected.items():
        dataset = import_example("train_shards").ShardDataset(
            tmp_path / "dataset", split, Image.Image.copy
        )
        assert list_samples(dataset) == samples


@pytest.mark.parametrize("layout", ["folders", "shards"])
def test_checksums_detect_damage_to_any_file(create_pack, import_example, layout, tmp_path):
    create_pack(layout)
    directory, verify_checksums = tmp_path / "dataset", import_example("training").verify_checksums
    verify_checksums(directory)
    if shutil.which("sha256sum"):
        run_command("sha256sum", "--check", "SHA256SUMS", cwd=directory)
    for name in hash_files(directory).keys() - {"SHA256SUMS"}:
        if content := (directory / name).read_bytes():
            (directory / name).write_bytes(content[:-1])
            with pytest.raises(SystemExit, match=re.escape(name)):
                verify_checksums(directory)
            (directory / name).write_bytes(content)


def write_synthetic_shards(directory, file_counts):
    """Shards of one tiny JPEG, with `file_counts[i]` training files of class i."""
    classes = assign_classes(f"species {index:04d}" for index in range(len(file_counts)))
    files = [
        writers.PackedFile(
            "train", label, hashlib.md5(f"{name} {file_index}".encode()).hexdigest(), 0
        )
        for name, label in classes.items()
        for file_index in range(file_counts[label.index])
    ]
    jpeg = encode_image(Image.new("L", (8, 8)))
    store = SimpleNamespace(get=lambda ids: dict.fromkeys(ids, jpeg))
    directory.mkdir()
    columns = writers.write_shards(directory, files, classes.values(), store)
    labels = [file.label.index for file in files]
    manifest = pa.table(columns | {"class_index": labels, "split": ["train"] * len(files)})
    pq.write_table(manifest, directory / "manifest.parquet")
    return labels


def read_window(loader):
    """The first labels of an epoch, read in this process: workers take seconds to start."""
    loader = DataLoader(loader.dataset, batch_sampler=loader.batch_sampler)
    return [
        int(label) for _, labels in itertools.islice(loader, WINDOW_SIZE // 32) for label in labels
    ]


def test_shard_loaders_mix_classes_and_a_change_rewrites_few_shards(
    import_example, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(writers, "_MEAN_SHARD_FILES", 256)
    labels = write_synthetic_shards(tmp_path / "dataset", [6] * CLASS_COUNT)
    shuffled_count = len(set(random.Random(0).sample(labels, WINDOW_SIZE)))
    loader = import_example("train_shards").create_loader(tmp_path / "dataset", "train", np.array)
    first_epoch, second_epoch = read_window(loader), read_window(loader)
    assert first_epoch != second_epoch
    streamed = [label for _, label in itertools.islice(run_recipe("WebDataset").train, WINDOW_SIZE)]
    for window in (first_epoch, second_epoch, streamed):
        assert len(set(window)) >= 0.9 * shuffled_count

    write_synthetic_shards(tmp_path / "changed", [60] + [6] * (CLASS_COUNT - 1))
    before, after = (hash_files(tmp_path / name / "train") for name in ("dataset", "changed"))
    assert len(before) == 128 and 1 <= len(after.items() - before.items()) <= 4
