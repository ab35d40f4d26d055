"""Hold photos out of a scene that cannot move whole, and omit their twins from training.

The similar photos of a uniform species chain into one scene, though most pairs are not twins.
"""

from collections.abc import Callable

import numpy as np

from sasya.core.tables import Array, group_rows

# Given two arrays of table rows, returns whether each of the first is a twin of each of the second.
type TwinTest = Callable[[Array, Array], Array]

TRAIN, VAL, TEST, OMITTED = 0, 1, 2, -1
_BATCH_SIZE, _CANDIDATES_PER_PHOTO, _EXTRA_CANDIDATES = 256, 4, 96


class Groups:
    """`unit` joins copies and observations, which are never divided. `group` adds scenes."""

    def __init__(self, unit: Array, group: Array) -> None:
        self.unit, self.group = unit, group
        self._order = np.argsort(group, kind="stable")
        self._sorted_groups = group[self._order]

    def get_rows(self, groups: Array) -> Array:
        starts, ends = (np.searchsorted(self._sorted_groups, groups + step) for step in (0, 1))
        return np.concatenate(
            [self._order[start:end] for start, end in zip(starts, ends, strict=True)]
        )


def mark_leaking_rows(groups: Groups, is_held_out: Array, twin_test: TwinTest | None) -> Array:
    """Mark the other rows whose unit has a held-out photo or a twin of one.

    Without `twin_test`, all photos of a scene count as twins.
    """
    is_leaking: Array = np.isin(groups.group, groups.group[is_held_out]) & ~is_held_out
    if twin_test:
        is_affected = is_held_out.copy()
        for group in np.unique(groups.group[is_leaking]):
            rows = groups.get_rows(np.array([group]))
            held_out, others = rows[is_held_out[rows]], rows[~is_held_out[rows]]
            for start in range(0, len(held_out), _BATCH_SIZE):
                batch = held_out[start : start + _BATCH_SIZE]
                is_affected[others] |= twin_test(batch, others).any(axis=0)
        is_leaking &= np.isin(groups.unit, groups.unit[is_affected])
    return is_leaking


def hold_out_from_scenes(
    splits: Array,
    part: int,
    groups: Groups,
    species: Array,
    hashes: Array,
    required_counts: Array,
    max_counts: Array,
    twin_test: TwinTest,
) -> None:
    """Move `required_counts` photos of each species to `part` in `sides`, at most `max_counts`.

    `species` is -1 for a row that does not count. The units with the fewest twins go first. A
    species loses at most a quarter of its training photos, or half for its first held-out photo.
    """
    is_counted = species >= 0

    def count_by_species(rows: Array) -> Array:
        return np.bincount(species[rows][is_counted[rows]], minlength=len(max_counts))

    initial_counts = count_by_species(np.flatnonzero(splits == TRAIN))
    held_out_counts, lost_counts = np.zeros((2, len(max_counts)), int)
    is_candidate = (splits == TRAIN) & is_counted & (required_counts > 0)[species]
    is_candidate &= np.isin(groups.group, groups.group[groups.unit != groups.group])
    members = group_rows(np.where(is_candidate, species, -1), len(max_counts))
    for code, candidates in enumerate(members):
        if not len(candidates):
            continue
        candidate_count = _CANDIDATES_PER_PHOTO * required_counts[code] + _EXTRA_CANDIDATES
        candidates = candidates[np.argsort(hashes[candidates], kind="stable")[:candidate_count]]
        rows = groups.get_rows(np.unique(groups.group[candidates]))
        units = groups.unit[rows]
        # For each candidate unit: its rows, and the rows of every unit that has a twin of it.
        candidate_units = list(dict.fromkeys(groups.unit[candidates].tolist()))
        queries = rows[np.isin(units, candidate_units)]
        is_twin = twin_test(queries, rows)
        options = []
        for unit in candidate_units:
            is_near = is_twin[groups.unit[queries] == unit].any(axis=0) | (units == unit)
            options.append((rows[units == unit], rows[np.isin(units, units[is_near])]))
        for unit_rows, near_rows in sorted(options, key=lambda option: len(option[1])):
            if held_out_counts[code] >= required_counts[code]:
                break
            if (splits[unit_rows] > TRAIN).any() or not np.isin(
                splits[near_rows], (TRAIN, OMITTED, part)
            ).all():
                continue
            removed_rows = near_rows[splits[near_rows] == TRAIN]
            new_lost_counts = lost_counts + count_by_species(removed_rows)
            new_held_out_counts = held_out_counts + count_by_species(unit_rows)
            max_lost_counts = np.maximum(
                lost_counts, initial_counts // np.where(held_out_counts, 4, 2)
            )
            if (new_lost_counts <= max_lost_counts).all() and (
                new_held_out_counts <= max_counts
            ).all():
                splits[removed_rows], splits[unit_rows] = OMITTED, part
                lost_counts, held_out_counts = new_lost_counts, new_held_out_counts
