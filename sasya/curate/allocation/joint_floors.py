"""Adjust file counts until the floors of several axes hold at once.

A cell is a combination of values, one on each axis. A floor bounds the sum over the cells of one
value, so every cell counts toward one floor on each axis.
"""

from dataclasses import dataclass

import numpy as np

from sasya.core.tables import Array


@dataclass(frozen=True)
class Floors:
    """`membership[axis, cell]` is the index of the floor that a cell counts toward, or -1.

    A floor is `shares` of all files, but at most an equal part of `parent_shares` among the
    `value_counts` values that divide it.
    """

    membership: Array
    shares: Array
    parent_shares: Array
    value_counts: Array

    def compute_targets(self, file_count: int) -> Array:
        equal_parts = (self.parent_shares * file_count + 1e-9).astype(int) // self.value_counts
        targets: Array = np.minimum(np.ceil(self.shares * file_count - 1e-9), equal_parts)
        return targets.astype(int)

    def sum_cells(self, values: Array) -> Array:
        """For each floor, the sum of `values` over its cells."""
        weights = np.tile(values, len(self.membership))
        sums = np.bincount(self.membership.ravel() + 1, weights, len(self.shares) + 1)
        return sums[1:].astype(int)

    def mark_cells(self, marked_floors: Array) -> Array:
        """For each axis and cell, whether the cell counts toward a marked floor."""
        marked: Array = np.append(marked_floors, False)[self.membership]
        return marked


def meet_floors(files: Array, supply: Array, floors: Floors, cap: int, max_copies: int) -> Array:
    """Return each cell's files, changed as little as the floors need.

    Files are added up to `cap`, and then moved between cells. A floor that exceeds what its photos
    can supply at `max_copies` gets all of that.
    """
    files, capacity = files.copy(), supply * max_copies
    attainable = floors.sum_cells(capacity)
    while True:
        targets = np.minimum(floors.compute_targets(files.sum()), attainable)
        surplus = floors.sum_cells(files) - targets
        if (surplus >= 0).all():
            return files
        usage = files / supply
        floors_helped = floors.mark_cells(surplus < 0).sum(axis=0) * (files < capacity)
        # An unused photo comes before a repeat, and then a cell that helps several floors.
        receiver = np.lexsort((usage, -floors_helped, usage >= 1, floors_helped == 0))[0]
        if files.sum() >= cap:
            differs = floors.membership != floors.membership[:, [receiver]]
            is_needed = (floors.mark_cells(surplus <= 0) & differs).any(axis=0)
            can_donate = (files > 0) & ~is_needed & _lacks_unmet_floor(floors, surplus, receiver)
            if not can_donate.any():
                return _solve_exactly(files, supply, capacity, floors, targets)
            files[np.where(can_donate, usage, -1).argmax()] -= 1
        files[receiver] += 1


def _lacks_unmet_floor(floors: Floors, surplus: Array, receiver: int) -> Array:
    """Mark the cells from which a move to `receiver` brings some floor closer."""
    is_unmet = floors.mark_cells(surplus < 0)[:, receiver]
    membership = floors.membership[is_unmet]
    lacks: Array = (membership != membership[:, [receiver]]).any(axis=0)
    return lacks


def _solve_exactly(
    files: Array, supply: Array, capacity: Array, floors: Floors, targets: Array
) -> Array:
    """Redistribute `files` by integer programming, where no single move helps.

    If the `targets` conflict, all shrink by one factor, the largest at which they fit. Above that,
    as little as possible of them is missed, and then as few files as possible move.
    """
    from scipy import sparse  # Slow to import, and most collections never get here.
    from scipy.optimize import Bounds, LinearConstraint, milp

    cell_count, floor_count, file_count = len(files), len(targets), files.sum()
    axes, cells = np.nonzero(floors.membership >= 0)
    entries = np.ones(len(cells)), (floors.membership[axes, cells], cells)
    incidence = sparse.csr_array(entries, (floor_count, cell_count))

    # The variables are the files added to each cell, its repeats removed, its distinct photos
    # removed, each floor's shortfall, and the common factor.
    repeats = np.maximum(files - supply, 0)
    upper_bounds = np.concatenate([capacity - files, repeats, files - repeats, targets, [1]])
    shortfalls, no_factor = sparse.eye_array(floor_count), np.zeros((floor_count, 1))
    changes = sparse.hstack([incidence, -incidence, -incidence])
    deficits = targets - incidence @ files
    net_change = np.repeat([1, -1, -1, 0], [cell_count] * 3 + [floor_count + 1])
    no_changes = sparse.csr_array(changes.shape)
    constraints = [
        LinearConstraint(net_change, 0, 0),
        LinearConstraint(sparse.hstack([changes, shortfalls, no_factor]), lb=deficits),
        # shortfall <= (1 - factor) * target
        LinearConstraint(sparse.hstack([no_changes, shortfalls, targets[:, None]]), ub=targets),
    ]
    is_integer = np.arange(len(upper_bounds)) < len(upper_bounds) - 1

    def minimize(costs: Array, min_factor: float) -> Array:
        bounds = Bounds(np.where(is_integer, 0, min_factor), upper_bounds)
        options = {"mip_rel_gap": 0}
        solution: Array = milp(
            costs, integrality=is_integer, bounds=bounds, constraints=constraints, options=options
        ).x
        return solution

    factor = minimize(np.where(is_integer, 0, -1), 0)[-1]
    move_costs = np.repeat([1, 1, 2, 4 * file_count, 0], [cell_count] * 3 + [floor_count, 1])
    solution = np.rint(minimize(move_costs, max(0, factor - 1e-6))).astype(int)
    added, removed_repeats, removed_photos = solution[: 3 * cell_count].reshape(3, -1)
    adjusted: Array = files + added - removed_repeats - removed_photos
    return adjusted
