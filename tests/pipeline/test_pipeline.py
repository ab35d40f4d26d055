"""The pipeline as users run it: real DVC, real model."""

import json
import re
import shutil

import pytest
from PIL import Image

from tests.helpers import count_cache_entries, draw_photos, hash_files, list_stages_run

BEFORE_SAMPLING = {"sample", "scan", "embed", "zero-shot", "cluster", "split"}


def count_embedded(project):
    project.run_stage("scan")
    return int(re.search(r"(\d+) photos embedded", project.run_stage("embed"))[1])


def test_image_folder_reads_the_dataset_as_the_manifest_describes_it(built):
    from torchvision.datasets import ImageFolder

    dataset, manifest = built.root / "data/dataset", built.read_table("dataset/manifest.parquet")
    classes = json.loads((dataset / "classes.json").read_text())["classes"]
    for split, rows in manifest.groupby("split"):
        images = ImageFolder(dataset / split, allow_empty=True)
        assert images.class_to_idx == {each["folder"]: each["index"] for each in classes}
        assert dict(images.samples) == {
            str(dataset / r.path): r.class_index for r in rows.itertuples()
        }
    assert Image.open(dataset / manifest.path[0]).size == (256, 256)
    assert manifest.groupby("species").size().max() <= 16
    assert manifest.groupby("source_path").split.nunique().max() == 1
    assert manifest[manifest.species == "Portulaca grandiflora"].split.tolist() == ["train"]


def test_labels_match_what_was_drawn(built):
    photos = built.read_table("allocation.parquet")
    drawn = photos.source_path.str.extract(r"/(\w+)-")[0]
    assert photos.color.fillna(photos.organ).tolist() == drawn.tolist()


def test_nothing_reruns_and_a_rebuild_gives_the_same_bytes(project, monkeypatch):
    assert list_stages_run(project.run_dvc("repro")) == set()
    data = project.root / "data"
    before = hash_files(data)
    for path in data.iterdir():
        if path.name not in ("embeddings", ".gitignore"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.rmtree(project.root / ".dvc/cache")
    monkeypatch.setenv("SASYA_WORKERS", "3")
    assert "embed: 0 photos embedded" in project.run_dvc("repro")
    assert hash_files(data) == before


def test_a_floor_or_prompt_change_reruns_only_what_follows(project):
    project.set_params({"allocate.color_floor": 0.4})
    output = project.run_dvc("repro")
    assert {"allocate", "pack"} <= list_stages_run(output) and not list_stages_run(
        output
    ) & BEFORE_SAMPLING
    assert "0 photos encoded anew" in output
    manifest = project.read_table("dataset/manifest.parquet")
    assert manifest["copy"].max() > 0
    packed = {path for path in hash_files(project.root / "data/dataset") if path.endswith(".jpg")}
    assert packed == set(manifest.path)

    project.set_params({"zero_shot.axes.color.values.blue": ["a sky-blue blossom"]})
    assert list_stages_run(project.run_dvc("repro", "zero-shot")) == {"zero-shot"}


def test_a_moved_renamed_and_zipped_source_embeds_nothing(project, empty_cache, tmp_path):
    before = hash_files(project.root / "data/embeddings")
    moved = shutil.move(project.root / "photos", tmp_path / "My Fotos; $(x) é")
    (moved / "Zinnia elegans").rename(moved / "Zinnia")
    for source in (str(moved), shutil.make_archive(tmp_path / "all", "zip", moved)):
        project.set_params({"source.path": source})
        assert "embed: 0 photos embedded" in project.run_dvc("repro", "embed")
        assert hash_files(project.root / "data/embeddings") == before
    # The tracked vectors have seeded this machine's cache, which now repairs them.
    next((project.root / "data/embeddings").glob("*.npy")).write_bytes(b"damaged")
    assert count_embedded(project) == 0
    assert hash_files(project.root / "data/embeddings") == before


def test_new_photos_embed_once_though_the_run_is_killed(
    project, empty_cache, tmp_path, monkeypatch
):
    draw_photos(project.root / "photos", "Zinnia elegans", first=100, purple=10)
    whole = (project.root / "photos/Zinnia elegans/red-0.jpg").read_bytes()
    (project.root / "photos/Zinnia elegans/=cut.jpg").write_bytes(whole[:5000])
    uninterrupted = type(project)(shutil.copytree(project.root, tmp_path / "uninterrupted"))

    def count_stored():
        return count_cache_entries(empty_cache, "vectors-*") - 36

    project.run_stage("scan")
    assert project.kill_when(lambda: count_stored() >= 2, "python", "-m", "stages.embed")
    saved = count_stored()
    assert 2 <= saved < 10
    assert count_embedded(project) == 10 - saved

    monkeypatch.setenv("SASYA_CACHE_DIR", str(tmp_path / "another-cache"))
    monkeypatch.setenv("SASYA_WORKERS", "3")
    assert count_embedded(uninterrupted) == 10
    assert hash_files(project.root / "data/embeddings") == hash_files(
        uninterrupted.root / "data/embeddings"
    )
    (skipped,) = project.read_table("skipped.csv").itertuples()
    assert skipped.source_path == "Zinnia elegans/=cut.jpg" and "truncated" in skipped.reason


def test_another_model_gets_vectors_of_its_own(project, monkeypatch):
    monkeypatch.setenv("SASYA_ACCEPT_REMOVALS", "1")
    for photo in project.root.glob("photos/*/*"):
        if photo.name not in ("red-0.jpg", "fruit-0.jpg"):
            photo.unlink()
    assert count_embedded(project) == 0
    axes = {"organ": {"values": {"flower": ["a photo of a flower"], "fruit": ["a photo of fruit"]}}}
    project.set_params({"embed.model": "hf-hub:timm/ViT-B-16-SigLIP2-256", "zero_shot.axes": axes})
    assert count_embedded(project) == 2
    project.run_stage("zero_shot")
    assert project.read_table("labels.parquet").organ.tolist() == ["fruit", "flower"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"allocate.colour_floor": 0.1}, "unknown key 'colour_floor': did you mean 'color_floor'"),
        (
            {"allocate.organ_floor": 15},
            "organ_floor: must be a fraction from 0 to 1, got 15; for 15% write 0.15",
        ),
        ({"source.path": "/no/such/photos"}, "source.path: '/no/such/photos' does not exist"),
        ({"source.path": None}, "source.path: is empty"),
        ({"traits.table": ""}, "traits.table: must name a file"),
        ({"traits.table": "decisions.csv"}, "decisions.csv needs a header row"),
    ],
)
def test_bad_params_fail_first_and_remove_nothing(project, change, message):
    before = hash_files(project.root / "data")
    project.set_params(change)
    output = project.run_dvc("repro", fails=True)
    assert message in output and not list_stages_run(output)
    assert hash_files(project.root / "data") == before
