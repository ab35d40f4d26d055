"""A small run of BRIDGE's loop, with the real generator."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pytest

from sasya.bridge.cycles.finished import hash_inputs
from sasya.bridge.params import BridgeParams
from sasya.core.errors import SasyaError
from sasya.core.schemas import SCAN
from sasya.core.tables import get_columns
from sasya.curate.split.params import SplitParams
from sasya.sources.scan import scan_sources
from sasya.train.images import ImageStore
from sasya.train.probes import compute_probe_accuracies
from tests.helpers import DDPM, count_cache_entries, hash_files, list_stages_run

SMALL_RUN_PARAMS = {
    "backbone": "test_resnet",
    "side": 32,
    "steps": 12,
    "batch": 8,
    "cycles": 2,
    "anchors": 3,
    "variants": 2,
    "neighbors": 5,
    "model": DDPM,
    "strength": 0.2,
    "diffusion_steps": 5,
}


def test_dvc_runs_the_loop_and_a_killed_run_resumes_to_the_same_bytes(
    project, empty_cache, monkeypatch
):
    monkeypatch.setenv("SASYA_WORKERS", "1")
    project.set_params({f"bridge.{key}": value for key, value in SMALL_RUN_PARAMS.items()})
    project.set_params({"bridge.objectives": ["simclr"], "bridge.steps": 90})
    assert list_stages_run(project.run_dvc("repro", "probe")) == {"pretrain@simclr", "probe@simclr"}
    metrics = json.loads((project.root / "metrics/bridge-simclr.json").read_text())
    assert metrics["linear_accuracy"] > 0.5 and metrics["knn_accuracy"] > 0.5
    photos, added = (
        project.read_table(f"bridge-simclr/{n}.parquet") for n in ("photos", "variants")
    )
    assert added.cycle.tolist() == [0] * 6 + [1] * 6
    assert set(added.anchor) <= set(photos.photo_id[photos.split == "train"])
    uninterrupted_hashes = hash_files(project.root / "data/bridge-simclr")
    assert {f"variants/{id_}.jpg" for id_ in added.photo_id} | {
        "sheet.jpg"
    } <= uninterrupted_hashes.keys()

    shutil.rmtree(empty_cache)
    shutil.rmtree(project.root / "data/bridge-simclr")
    command = "python", "-m", "stages.pretrain", "simclr"
    assert project.kill_when(lambda: count_cache_entries(empty_cache, "variants-*"), *command)
    assert 0 < count_cache_entries(empty_cache, "variants-*") < 12
    checkpoints = []

    def is_training_again():
        if count_cache_entries(empty_cache, "variants-*") == 12:
            checkpoints.extend(f.stat().st_ino for f in empty_cache.glob("checkpoints/[!.]*.pt"))
        return len(set(checkpoints)) > 1

    assert project.kill_when(is_training_again, *command)
    assert "resumed at step" in project.run_stage("pretrain", "simclr")
    assert hash_files(project.root / "data/bridge-simclr") == uninterrupted_hashes
    assert not list(empty_cache.glob("checkpoints/*.pt"))


def run_pretraining(objective, source, output_directory, **changes):
    from sasya.bridge.cycles.pretrain import pretrain_backbone

    sources, params = {"main": source}, BridgeParams(**SMALL_RUN_PARAMS | changes)
    return pretrain_backbone(
        objective, scan_sources(sources), sources, output_directory, params, SplitParams()
    )


def test_dino_trains_a_transformer_on_photos_without_species(built, tmp_path):
    import timm
    from safetensors.torch import load_file

    from sasya.bridge.cycles.score import score_backbone

    flat_directory = shutil.copytree(built.root / "photos/Zinnia elegans", tmp_path / "flat")
    (flat_directory / "cut.jpg").write_bytes((flat_directory / "red-0.jpg").read_bytes()[:5000])
    result = run_pretraining(
        "dino", flat_directory, tmp_path / "out", backbone="test_vit", when="once", steps=3
    )
    assert (result.photo_count, result.variant_count, result.skipped_count) == (22, 12, 1)
    assert "cut.jpg,damaged" in (tmp_path / "out/skipped.csv").read_text()
    (cycle,) = json.loads((tmp_path / "out/run.json").read_text())["cycles"]
    assert (cycle["step"], cycle["anchors"]) == (1, 6)
    model = timm.create_model("test_vit", num_classes=0, img_size=32)
    model.load_state_dict(load_file(tmp_path / "out/backbone.safetensors"))
    assert "linear_accuracy" not in score_backbone(tmp_path / "out", {"main": flat_directory})


@pytest.mark.parametrize(
    ("objective", "change", "message"),
    [
        ("moco", {}, "'moco' is unknown. Allowed: simclr, dino"),
        ("simclr", {"backbone": "resnet51"}, "cannot run bridge.backbone 'resnet51'"),
        ("simclr", {"model": "./nothing/is/here"}, "Cannot use bridge.model"),
    ],
)
def test_invalid_params_fail_before_any_photo_is_decoded(
    built, tmp_path, empty_cache, objective, change, message
):
    with pytest.raises(SasyaError, match=message):
        run_pretraining(objective, built.root / "photos", tmp_path / "out", **change)
    assert not count_cache_entries(empty_cache, "jpeg-*")


def test_a_missing_cached_image_raises_with_the_remedy(empty_cache):
    with pytest.raises(SasyaError, match=r"Delete .*checkpoints"):
        ImageStore(32).read_jpegs(["a variant"])


def test_the_input_hash_covers_a_source_column_only_if_the_split_groups_by_it():
    def hash_sites(sites, group_by, row_order=(0, 1)):
        scanned = SCAN.from_rows([{"photo_id": id_, "species": "Rosa"} for id_ in "ab"])
        table = pa.table(get_columns(scanned) | {"column:Site": list(sites)})
        return hash_inputs(table.take(list(row_order)), SplitParams(group_by=group_by))

    assert hash_sites("xy", []) == hash_sites("xx", [])
    assert len({hash_sites("xy", []), hash_sites("xy", ["site"]), hash_sites("xx", ["site"])}) == 3
    assert hash_sites("xy", ["site"]) == hash_sites("xy", ["site"], row_order=(1, 0))


def test_the_checkpoint_key_covers_the_training_code():
    from sasya.bridge.cycles.checkpoint import list_training_code_files

    names = {f"{file.parent.name}/{file.name}" for file in list_training_code_files()}
    assert names >= {
        "train/trainer.py",
        "bridge/scoring.py",
        "cycles/loop.py",
        "generation/generator.py",
    }


def test_probes_weight_all_classes_equally():
    classes = np.repeat([0, 1, 2], [300, 40, 3])
    train, tail = np.eye(3, dtype=np.float16)[classes], np.array([False, False, True])
    test = np.eye(3, dtype=np.float16)[[0] * 10 + [1, 2, 0]]
    metrics = compute_probe_accuracies(train, classes, test, np.array([0] * 10 + [1, 2, 2]), tail)
    for probe in ("linear", "knn"):
        assert metrics[f"{probe}_accuracy"] == pytest.approx(2.5 / 3)
        assert metrics[f"{probe}_tail_accuracy"] == 0.5


def test_only_neighborhoods_that_gained_images_shrink():
    from sasya.bridge.cycles.loop import measure_shrinkage
    from sasya.bridge.scoring import compute_sparsity

    real_points = np.eye(8, dtype=np.float16)
    metrics = measure_shrinkage(
        np.r_[real_points, real_points[:1]], compute_sparsity(real_points, 2), np.array([0]), 2
    )
    assert metrics == pytest.approx({"anchor_shrinkage": 0.5, "matched_shrinkage": 0})
