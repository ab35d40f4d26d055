"""How many files each cell of one species gets, for any number of axes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sasya.core.axes import NO_VALUE
from sasya.core.tables import Array
from sasya.curate.allocation.joint_floors import Floors, meet_floors
from sasya.curate.allocation.nested_quotas import Group, apportion, plan_nested_quotas

# An axis's index, the code of its parent's value, and the code of its own.
type FloorKey = tuple[int, int, int]


class AxisFloor(NamedTuple):
    """The minimum share of each value. It applies within each value of the axis `parent`."""

    share: float
    parent: int | None = None


@dataclass(frozen=True)
class Quotas:
    """The files of each cell, and the floors, in files, that they were meant to reach."""

    files: Array
    floors: dict[FloorKey, int]


def plan_quotas(
    cells: Array, supply: Array, axes: Sequence[AxisFloor], cap: int, max_copies: int
) -> Quotas:
    """Distribute at most `cap` files among `cells`, which hold `supply` distinct photos each.

    `cells` has a row a cell and a value code for each of `axes`, in which a parent precedes its
    children. The first axis and its first child set the mix; any others then adjust it.
    """
    inner_axis = next((index for index, axis in enumerate(axes) if axis.parent == 0), None)
    nested_axes = [0 if axes else None, inner_axis]
    outer_codes, inner_codes = (_get_codes(cells, axis).tolist() for axis in nested_axes)
    members: dict[Group, dict[int, int]] = defaultdict(dict)
    for cell, count in enumerate(supply.tolist()):
        members[outer_codes[cell], inner_codes[cell]][cell] = count
    group_supply = {group: sum(counts.values()) for group, counts in members.items()}
    outer_floor, inner_floor = (0 if axis is None else axes[axis].share for axis in nested_axes)
    nested = plan_nested_quotas(group_supply, cap, outer_floor, inner_floor, max_copies)

    if len(axes) == sum(axis is not None for axis in nested_axes):
        targets = {(0, NO_VALUE, outer): floor for outer, floor in nested.outer_floors.items()}
        if inner_axis is not None:
            targets |= {(inner_axis, *group): floor for group, floor in nested.inner_floors.items()}
        return Quotas(np.array(list(nested.files.values()), int), targets)

    files = np.zeros(len(cells), int)
    for group, counts in members.items():
        shares = {cell: count / group_supply[group] for cell, count in counts.items()}
        quota = nested.files[group]
        files[list(counts)] = list(apportion(shares, {}, quota, quota).values())
    keys, floors = _list_floors(cells, files, axes)
    files = meet_floors(files, supply, floors, cap, max_copies)
    return Quotas(files, dict(zip(keys, floors.compute_targets(files.sum()).tolist(), strict=True)))


def _get_codes(cells: Array, axis: int | None) -> Array:
    return np.full(len(cells), NO_VALUE) if axis is None else cells[:, axis]


def _list_floors(
    cells: Array, files: Array, axes: Sequence[AxisFloor]
) -> tuple[list[FloorKey], Floors]:
    """One floor for each value of each axis, within each value of its parent."""
    keys: list[FloorKey] = []
    parent_shares, value_counts = [], []
    membership = np.full((len(axes), len(cells)), -1)
    for index, axis in enumerate(axes):
        codes, parent_codes = cells[:, index], _get_codes(cells, axis.parent)
        for parent_code in np.unique(parent_codes).tolist():
            in_parent = parent_codes == parent_code
            parent_share = files[in_parent].sum() / max(1, files.sum())
            if axis.parent is not None and parent_code != NO_VALUE:
                # The parent's own floor may yet raise it.
                sibling_count = len(np.setdiff1d(parent_codes, NO_VALUE))
                parent_share = max(parent_share, min(axes[axis.parent].share, 1 / sibling_count))
            has_value = in_parent & (codes != NO_VALUE)
            values, value_indices = np.unique(codes[has_value], return_inverse=True)
            membership[index, has_value] = len(keys) + value_indices
            keys += [(index, parent_code, code) for code in values.tolist()]
            parent_shares += [parent_share] * len(values)
            value_counts += [len(values)] * len(values)
    shares = np.array([axes[index].share for index, *_ in keys])
    return keys, Floors(membership, shares, np.array(parent_shares), np.array(value_counts, int))
