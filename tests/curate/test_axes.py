"""Floors on any number of axes."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sasya
from sasya.core.axes import NO_VALUE, LabelOverride, override_labels
from sasya.core.tables import get_columns
from sasya.curate.allocation.quotas import AxisFloor, plan_quotas
from tests.tables import PLANT_AXES, create_labeled_table, create_unit_vectors


@st.composite
def draw_species(draw, max_cells, max_supply, max_cap):
    """Arguments for `plan_quotas`, with at least one axis beyond the first and its child."""
    shares = st.sampled_from([0, 0.05, 0.1, 0.2, 0.35, 0.5, 1])
    axes = [AxisFloor(draw(shares)), AxisFloor(draw(shares))]
    for _ in range(draw(st.integers(0, 2))):
        axes.append(AxisFloor(draw(shares), draw(st.none() | st.integers(0, len(axes) - 1))))
    codes = st.tuples(*[st.integers(NO_VALUE, 2)] * len(axes))
    supplies = st.integers(1, 4) | st.integers(1, max_supply)
    supply = draw(st.dictionaries(codes, supplies, min_size=1, max_size=max_cells))
    cells, counts = (np.array(each) for each in zip(*sorted(supply.items()), strict=True))
    return cells, counts, axes, draw(st.integers(1, max_cap)), draw(st.integers(1, 3))


def list_requirements(cells, supply, axes, max_copies, quotas):
    """A mask of cells for each floor, and the files that it needs and its photos can give."""
    masks = []
    for axis, parent_code, code in quotas.floors:
        parent = axes[axis].parent
        masks.append((cells[:, axis] == code) & (parent is None or cells[:, parent] == parent_code))
    masks = np.reshape(masks, (len(masks), len(cells))).astype(int)
    return masks, np.minimum(list(quotas.floors.values()), masks @ supply * max_copies)


@settings(max_examples=300)
@given(draw_species(max_cells=25, max_supply=400, max_cap=300))
def test_the_cap_holds_and_a_species_under_it_loses_nothing(arguments):
    cells, supply, axes, cap, max_copies = arguments
    quotas = plan_quotas(*arguments)
    assert quotas.files.sum() <= cap
    assert ((quotas.files >= 0) & (quotas.files <= supply * max_copies)).all()
    if quotas.files.sum() < cap:
        masks, required = list_requirements(cells, supply, axes, max_copies, quotas)
        assert (quotas.files >= supply).all() and (masks @ quotas.files >= required).all()
    for (axis, _, _), floor in quotas.floors.items():
        if axes[axis].parent is None:
            value_count = len(set(cells[:, axis]) - {NO_VALUE})
            assert floor >= int(min(axes[axis].share, 1 / value_count) * quotas.files.sum() - 1e-6)


@settings(max_examples=400)
@given(draw_species(max_cells=5, max_supply=9, max_cap=9))
def test_floors_are_met_or_shrink_no_further_than_in_any_other_selection(arguments):
    cells, supply, axes, _, max_copies = arguments
    quotas = plan_quotas(*arguments)
    masks, required = list_requirements(cells, supply, axes, max_copies, quotas)
    masks, required = masks[required > 0], required[required > 0]
    picks = itertools.combinations_with_replacement(range(len(cells)), quotas.files.sum())
    selections = np.array([np.bincount(each, minlength=len(cells)) for each in picks])
    selections = selections[(selections <= supply * max_copies).all(axis=1)]
    best_factor = (selections @ masks.T / required).min(axis=1, initial=1).max()
    assert (masks @ quotas.files / required).min(initial=1) == pytest.approx(best_factor)


def test_conflicting_floors_shrink_by_one_factor():
    # Each value of the second axis excludes the first axis's values, and both ask for all files.
    cells = np.array([[NO_VALUE, 0], [NO_VALUE, 1], [0, NO_VALUE], [1, NO_VALUE]])
    quotas = plan_quotas(cells, np.array([900, 50, 400, 60]), [AxisFloor(0.5)] * 2, 100, 1)
    assert quotas.files.tolist() == [25] * 4


def test_balance_meets_the_floors_of_three_axes():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "weather": generator.choice(["sun", "rain", "snow"], 2000, p=[0.9, 0.07, 0.03]),
            "time": generator.choice(["day", "night"], 2000, p=[0.95, 0.05]),
            "road": generator.choice(["city", "track", None], 2000, p=[0.8, 0.04, 0.16]),
        }
    )
    rows = sasya.balance(create_unit_vectors(2000), [0] * 2000, 200, axes=frame, time_floor=0.3)
    assert len(rows) == 200
    for axis, floor in (("weather", 20), ("time", 60), ("road", 20)):
        assert frame[axis].iloc[rows].value_counts().min() >= floor


def test_an_override_keeps_nested_axes_consistent():
    photos = create_labeled_table(dict(leaf=2, red=2))
    overrides = {
        "color": LabelOverride(
            np.array([1, 1, 0, 0], bool), pa.array(["blue", "blue", None, None])
        ),
        "organ": LabelOverride(np.array([0, 1, 1, 0], bool), pa.array([None, "fruit", None, None])),
    }
    result = pa.table(override_labels(get_columns(photos), PLANT_AXES, overrides, "decision"))
    assert result["organ"].to_pylist() == ["flower", "fruit", "ambiguous", "flower"]
    assert result["color"].to_pylist() == ["blue", None, None, "red"]
    assert result["organ_origin"].to_pylist() == ["decision"] * 3 + ["model"]
