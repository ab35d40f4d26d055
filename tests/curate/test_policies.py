import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sasya.core.errors import SasyaError
from sasya.core.params import parse_params
from sasya.curate.allocation.allocate import allocate_photos
from sasya.curate.allocation.nested_quotas import plan_nested_quotas
from sasya.curate.allocation.params import AllocateParams
from sasya.curate.split.assign import assign_splits
from sasya.curate.split.params import SplitParams
from tests.curate.test_allocate import COLORS, FLOORS, GROUPS, allocate_rows, count_files
from tests.tables import (
    PLANT_AXES,
    create_allocate_params,
    create_labeled_table,
    create_photo_table,
    create_unit_vectors,
)

POLICIES = ["balanced", "recipe", "kmeans", "random"]


def test_the_recipe_raises_floors_but_repeats_nothing():
    assert count_files(dict(pink=552, leaf=48), policy="recipe") == dict(pink=229, leaf=41)
    assert count_files(dict(red=600, orange=17), policy="recipe") == dict(red=253, orange=17)


def test_the_recipe_trusts_one_unsure_photo_and_gives_fruit_no_floor():
    unsure = np.array([1] * 2000 + [0.4], np.float32)
    table = create_labeled_table(dict(red=1900, fruit=100, blue=1), color_confidence=unsure)
    rows = allocate_rows(table, 40, policy="recipe")
    assert rows.groupby(rows.color.fillna(rows.organ)).copies.sum().to_dict() == dict(
        red=37, fruit=2, blue=1
    )


@pytest.mark.parametrize("policy", ["kmeans", "random"])
def test_a_baseline_picks_the_same_photos_whatever_the_labels(policy):
    one, other = create_labeled_table(dict(red=90, leaf=10)), create_labeled_table(dict(fruit=100))
    picks = [allocate_rows(table, 20, policy=policy).copies.tolist() for table in (one, other)]
    assert picks[0] == picks[1] != allocate_rows(one, 20, policy=policy, seed=1).copies.tolist()


def test_the_defaults_picks_resemble_their_species_more_than_kmeans_picks_do():
    mean_errors = {}
    for policy in ("balanced", "kmeans"):
        vectors, table = (
            create_unit_vectors(4000),
            create_photo_table([f"S{n // 200:02}" for n in range(4000)]),
        )
        copies = allocate_photos(
            table, vectors, PLANT_AXES, create_allocate_params(12, policy=policy)
        ).photos["copies"]
        by_species = vectors.astype(float).reshape(20, 200, -1)
        picks = by_species[np.reshape(copies, (20, 200)) == 1].reshape(20, 12, -1)
        mean_errors[policy] = np.linalg.norm(picks.mean(1) - by_species.mean(1), axis=1).mean()
    assert mean_errors["balanced"] < 0.9 * mean_errors["kmeans"]


@pytest.mark.parametrize(("cluster_size", "cap"), [(200, 12), (1500, 270), (5000, 12)])
def test_matching_keeps_quotas_and_a_rare_mode(cluster_size, cap):
    vectors = np.repeat(
        create_unit_vectors(2), [cluster_size + 40, 5], axis=0
    ) + 0.05 * create_unit_vectors(cluster_size + 45, 1)
    table = create_labeled_table(dict(leaf=40, red=cluster_size + 5))
    result = allocate_photos(
        table, vectors.astype(np.float16), PLANT_AXES, create_allocate_params(cap)
    )
    copies, quotas = np.asarray(result.photos["copies"]), result.quotas.to_pandas()
    assert copies.sum() == cap and copies[-5:].sum() >= 1
    assert copies[:40].sum() == quotas.set_index("value").files["leaf"]


@settings(max_examples=40)
@given(
    st.dictionaries(st.sampled_from([*COLORS, "leaf", "fruit"]), st.integers(1, 30), min_size=1),
    st.integers(1, 90),
    st.sampled_from(POLICIES[1:]),
)
def test_baselines_fill_the_cap_without_repeats_and_share_the_defaults_groups(supply, cap, policy):
    table = create_labeled_table(supply)
    ours, other = (
        allocate_photos(
            table,
            create_unit_vectors(len(table)),
            PLANT_AXES,
            create_allocate_params(cap, policy=name),
        )
        for name in ("balanced", policy)
    )
    rows, quotas = other.photos.to_pandas(), other.quotas.to_pandas()
    assert rows.copies.sum() == min(cap, len(table)) and rows.copies.max() == 1
    assert (rows.reason.str.startswith("kept") == (rows.copies == 1)).all()
    assert other.photos["group"] == ours.photos["group"]
    assert other.quotas["supply"] == ours.quotas["supply"]
    assert quotas[quotas.axis == "organ"].files.sum() == rows.copies.sum()


@settings(max_examples=400)
@given(st.dictionaries(st.sampled_from(GROUPS), st.integers(300, 9000), min_size=1),
       st.integers(1, 300), FLOORS, FLOORS)  # fmt: skip
def test_with_photos_to_spare_every_stated_floor_is_met(supply, cap, organ_floor, color_floor):
    quotas = plan_nested_quotas(supply, cap, organ_floor, color_floor, 3)
    assert all(quotas.files[group] >= floor for group, floor in quotas.inner_floors.items())
    for organ, floor in quotas.outer_floors.items():
        assert sum(n for group, n in quotas.files.items() if group[0] == organ) >= floor


def test_a_species_has_its_own_floors_under_any_spelling():
    supply = dict(red=900, leaf=100)
    table = pa.concat_tables(create_labeled_table(supply, name) for name in ("Rosa canina", "Iris"))
    for column in ("vector", "duplicate_of"):
        table = table.drop_columns(column).append_column(column, [np.arange(len(table))])
    rows = allocate_rows(table, 100, species={"rosa_canina": {"organ_floor": 0.4}})
    leaves = rows[rows.organ == "leaf"].groupby("species").copies.sum()
    assert leaves.to_dict() == {"Iris": 15, "Rosa canina": 40}


@pytest.mark.parametrize("policy", POLICIES)
def test_a_species_own_cap_includes_validation(policy):
    species = ["Iris"] * 400 + ["Rosa"] * 400 + ["Viola"] * 400
    params = create_allocate_params(
        cap=50, policy=policy, species={"Iris": {"cap": 10}, "Rosa": {"cap": 90}}
    )
    splits = assign_splits(
        create_photo_table(species),
        SplitParams(),
        lambda name: params.resolve_for_species(name).cap,
    )
    table = create_photo_table(species, split=splits["split"])
    rows = allocate_photos(
        table, create_unit_vectors(len(table)), PLANT_AXES, params, SplitParams()
    ).photos.to_pandas()
    assert rows.groupby(["species", "split"]).copies.sum().tolist() == [9, 1, 81, 9, 45, 5]


def test_mistakes_in_a_species_params_are_named():
    with pytest.raises(SasyaError, match=r"no species 'rossa'\. Did you mean 'Rosa'"):
        allocate_rows(create_photo_table(["Rosa"]), species={"Rossa": {"cap": 5}})
    for wrong, message in [
        ({"species": {"Rosa": {"color_floor": 12}}}, r"Rosa\.color_floor: .* write 0\.12"),
        ({"species": {"Rosa": {"caps": 3}}}, "did you mean 'cap'"),
        ({"species": {"Rosa x": {}, "rosa_x": {}}}, "are one species"),
        ({"policy": "best"}, "'balanced', 'recipe', 'kmeans' or 'random', got 'best'"),
    ]:
        with pytest.raises(SasyaError, match=message):
            parse_params(AllocateParams, wrong, "allocate")
