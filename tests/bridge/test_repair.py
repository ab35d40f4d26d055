"""Generated variants in the dataset."""

import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sasya.bridge.params import RepairParams
from sasya.bridge.repair.gate import validate_variants
from sasya.bridge.repair.plan import Planner
from sasya.core.axes import Axis
from sasya.core.iteration import interleave_round_robin
from sasya.core.schemas import KEPT, VARIANTS
from sasya.curate.allocation.allocate import allocate_photos
from sasya.curate.allocation.params import AllocateParams
from sasya.curate.evaluation.params import EvaluateParams
from sasya.embed.models.hub import download_snapshot
from sasya.embed.models.redaction import LOCAL_MODEL
from sasya.export.variants import append_variants
from tests.helpers import DDPM, hash_files, list_stages_run
from tests.tables import PLANT_AXES, create_allocate_params, create_photo_table, create_unit_vectors


def plan_slots(colors, cap, species=None, licenses=None, **options):
    count, params = len(colors), RepairParams(**options)
    photos = create_photo_table(
        species or ["Rosa"] * count,
        organ=["flower"] * count,
        color=colors,
        split=["val" if row % 10 == 9 else "train" for row in range(count)],
        license=licenses or ["CC0"] * count,
    )
    vectors, rows = create_unit_vectors(count), np.arange(count)
    result = allocate_photos(
        photos, vectors, PLANT_AXES, create_allocate_params(cap, color_floor=0.2)
    )
    planner = Planner(result.photos, params, lambda _: cap)
    return result.photos, planner.plan(result.quotas, vectors, rows, rows[planner.is_eligible])


@given(
    st.lists(st.sampled_from(["red"] * 8 + ["pink", "blue"]), min_size=1, max_size=90),
    st.integers(1, 60),
    st.integers(1, 80),
    st.sampled_from([0.1, 0.25, 1.0]),
)
def test_no_plan_exceeds_the_budget_the_cap_or_the_share(colors, cap, budget, share):
    species = ["Rosa" if row % 4 else "Iris" for row in range(len(colors))]
    allocation, slots = plan_slots(colors, cap, species, budget=budget, max_share=share)
    rows = [
        {"photo_id": f"made-{number}", "anchor_row": slot.row, "verdict": KEPT}
        | {"replaces_repeat": slot.replaces_repeat}
        for number, slot in enumerate(slots)
    ]
    files = append_variants(allocation, VARIANTS.from_rows(rows)).to_pandas()
    assert len(slots) <= budget and (files.split[files.generated] == "train").all()
    assert ((files.copies > 0)[: len(colors)] == (np.asarray(allocation["copies"]) > 0)).all()
    for _, species_files in files[files.split == "train"].groupby("species"):
        assert (
            species_files.generated.sum() <= share * species_files.copies.sum()
            and species_files.copies.sum() <= cap
        )


def test_a_scarce_color_gets_variants_first_unless_its_license_forbids():
    colors = ["blue"] * 2 + ["red"] * 60
    _, slots = plan_slots(colors, 50, budget=4)
    assert slots[0].row < 2 and slots[0][2:] == ("floor", True)
    _, slots = plan_slots(colors, 100, licenses=["CC BY-NC-ND 4.0"] * 2 + ["CC0"] * 60, budget=40)
    assert slots and all(slot.row >= 2 for slot in slots)


def test_the_planner_fills_the_floor_of_any_axis():
    sites = ["south"] * 2 + ["north"] * 60
    photos = create_photo_table(["Rosa"] * 62, site=sites, site_confidence=[1.0] * 62)
    vectors, params = create_unit_vectors(62), AllocateParams(cap=50, site_floor=0.2)
    result = allocate_photos(photos, vectors, [Axis("site")], params)
    allocation = result.photos.drop_columns(["organ", "color"])
    planner = Planner(allocation, RepairParams(budget=4), lambda _: 50)
    slots = planner.plan(result.quotas, vectors, np.arange(62), np.array([], int))
    assert [(sites[slot.row], slot.purpose) for slot in slots] == [("south", "floor")] * 4


def test_round_robin_keeps_falsy_items_and_does_not_read_ahead():
    assert list(interleave_round_robin([[0, 1, 2], [], [None]])) == [0, None, 1, 2]
    first, second = iter("ab"), iter("cd")
    assert next(interleave_round_robin([first, second])) == "a"
    assert (list(first), list(second)) == (["b"], ["c", "d"])


@pytest.mark.parametrize("origin", ["model", "column", "decision", None])
def test_the_gate_reports_the_first_failed_check(origin):
    def create_unit_vector(*parts):
        vector = np.array(parts + (0,) * (8 - len(parts)), float)
        return (vector / np.linalg.norm(vector)).astype(np.float16)

    vectors = np.array(
        [create_unit_vector(3, 1), create_unit_vector(3, -1), create_unit_vector(3, 1, 0, 1)]
    )
    photos = create_photo_table(
        ["Rosa", "Iris", "Rosa"],
        organ=["flower"] * 3,
        organ_origin=pa.array([origin] * 3, pa.string()),
    )
    cases = [
        (create_unit_vector(3, 1, 1), "flower", KEPT),
        (create_unit_vector(3, 1, 1.1), "flower", "a near-copy"),  # of the first
        (create_unit_vector(3, 1, 0.1), "flower", "a near-copy"),  # of its anchor
        (create_unit_vector(3, 1, 0, 1.1), "flower", "a near-copy"),  # of a held-out photo
        (create_unit_vector(1, 1, 3), "flower", "far from its anchor"),
        (create_unit_vector(3, -0.3), "flower", "another species"),
        (create_unit_vector(3, 1, -1), "leaf", "another organ" if origin == "model" else KEPT),
    ]
    variant_vectors, organs, expected = zip(*cases, strict=True)
    cosines, verdicts = validate_variants(
        photos,
        vectors,
        np.array([True, True, False]),
        np.zeros(len(cases), int),
        np.array(variant_vectors),
        {"organ": pa.array(organs)},
        RepairParams(),
        ridge=EvaluateParams().ridge,
    )
    assert verdicts == list(expected) and cosines[0] == pytest.approx((10 / 11) ** 0.5, abs=1e-3)


def test_dvc_packs_marked_variants_without_changing_validation_or_the_gaps(project):
    from diffusers import DiffusionPipeline  # Slow to import.

    initial_manifest, data_hashes = (
        project.read_table("dataset/manifest.parquet"),
        hash_files(project.root / "data"),
    )
    assert not initial_manifest.generated.any()
    # This model makes 32 px images, which the default gate rejects.
    model_directory = str(download_snapshot(DiffusionPipeline.download, DDPM, use_safetensors=True))
    permissive_params = {
        "model": model_directory,
        "strength": 0.02,
        "diffusion_steps": 50,
        "min_cosine": 0.4,
    }
    project.set_params({f"repair.{key}": value for key, value in permissive_params.items()})
    project.set_params({"repair.budget": 8, "repair.variants": 1, "repair.acquire": "uniform"})
    assert list_stages_run(project.run_dvc("repro")) == {"repair", "pack"}

    manifest, variants = map(
        project.read_table, ("dataset/manifest.parquet", "variants/variants.parquet")
    )
    generated, kept = manifest[manifest.generated], variants[variants.verdict == KEPT]
    assert len(generated) and set(generated.photo_id) == set(kept.photo_id)
    assert set(generated.generated_anchor) <= set(
        initial_manifest.photo_id[initial_manifest.split == "train"]
    )
    assert set(generated.split) == {"train"} and set(generated.generated_model) == {LOCAL_MODEL}
    assert set(generated.generated_seed) == set(kept.seed)
    assert manifest.groupby("species").size().max() <= 16
    assert set(manifest.path) <= hash_files(project.root / "data/dataset").keys()
    assert hash_files(project.root / "data")["sourcing.csv"] == data_hashes["sourcing.csv"]
    assert set(variants.model) == {LOCAL_MODEL}
    assert f"generated by {LOCAL_MODEL}" in (project.root / "data/dataset/README.md").read_text()
    metrics = json.loads((project.root / "metrics/repair.json").read_text())
    assert metrics["acceptance"] == len(kept) / len(variants)
