"""Hold out whole values of the source columns in `split.group_by`, such as sites.

A block is the set of rows that those values connect. Blocks span species, so the share applies to
the collection, and `allocate` enforces each species' bound. Copies, twins and observations do not
join blocks, as a few would chain all of them: their training side is omitted instead.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sasya.core.errors import SasyaError
from sasya.core.graphs import find_components, link_equal_codes
from sasya.core.names import derive_seed, make_name_key
from sasya.core.schemas import SPLITS
from sasya.core.source_columns import require_source_column
from sasya.core.tables import Array, encode_column
from sasya.core.terminal import warn
from sasya.curate.split.chained_scenes import (
    OMITTED,
    TEST,
    TRAIN,
    VAL,
    Groups,
    TwinTest,
    mark_leaking_rows,
)
from sasya.curate.split.params import SplitParams

# The held-out count may exceed its target by this factor, unless it would stay under half of it.
_MAX_OVERSHOOT = 1.2


class ColumnGroups:
    """`species` is -1 for an unusable row. Only rows in `is_counted` count toward a share."""

    def __init__(
        self,
        photos: pa.Table,
        params: SplitParams,
        groups: Groups,
        group_hashes: Array,
        species: Array,
        names: Sequence[str],
        is_counted: Array,
    ) -> None:
        self._groups, self._species, self._names = groups, species, names
        self._is_counted = is_counted
        self._setting = f"split.group_by ({', '.join(params.group_by)})"
        columns = [_hash_values(photos, header, params.seed) for header in params.group_by]
        self._value_codes = [codes for codes, _ in columns]
        has_value = np.any([codes >= 0 for codes in self._value_codes], axis=0)
        if not has_value.any():
            raise SasyaError(f"{self._setting}: no photo has a value. Choose another column.")
        # Rows without any value form blocks by their group.
        all_codes = [*self._value_codes, np.where(has_value, -1, groups.group)]
        links = np.concatenate([link_equal_codes(codes) for codes in all_codes])
        self._block = find_components(len(photos), links)
        # The hash of a value does not depend on its photos, so added photos keep the order.
        value_hashes = np.min([hashes for _, hashes in columns], axis=0)
        self._hashes = np.ones(len(photos))
        np.minimum.at(
            self._hashes, self._block, np.where(has_value, value_hashes, group_hashes[groups.group])
        )

    def omit_source_leaks(self, splits: Array) -> None:
        """Omit the training rows that share a value with the source's val or test part."""
        new_splits = splits.copy()
        for codes in self._value_codes:
            val_codes, test_codes = (codes[(splits == part) & (codes >= 0)] for part in (VAL, TEST))
            if shared_count := len(np.intersect1d(val_codes, test_codes)):
                warn(
                    f"{self._setting}: the source has {shared_count:,} values in both its val and "
                    "its test part. Both parts are used unchanged."
                )
            new_splits[(splits == TRAIN) & np.isin(codes, [*val_codes, *test_codes])] = OMITTED
        if len(rows := self._find_untrained_species_rows(splits, new_splits)):
            raise SasyaError(
                f"{self._setting} leaves {len(rows):,} species, such as "
                f"'{self._names[self._species[rows[0]]]}', no training photo: the source's val or "
                "test part has all of their values. Change the source's split, or split.group_by."
            )
        splits[:] = new_splits

    def hold_out(self, splits: Array, part: int, share: float, twin_test: TwinTest | None) -> None:
        """Move blocks with about `share` of the photos to `part` in `splits`; omit what leaks."""
        block, group, is_training = self._block, self._groups.group, splits == TRAIN
        is_eligible = np.ones(len(block), bool)
        is_eligible[block[splits > TRAIN]] = False
        while True:
            is_selected = self._select_blocks(splits, part, share, is_eligible)
            is_held_out = is_selected[block] & is_training
            new_splits = np.where(is_held_out, part, splits)
            new_splits[mark_leaking_rows(self._groups, is_held_out, twin_test) & is_training] = (
                OMITTED
            )
            rows = self._find_untrained_species_rows(splits, new_splits)
            if not len(rows):
                break
            # Retry without the blocks that remove those rows. Each retry has fewer blocks.
            is_eligible[block[is_held_out & np.isin(group, group[rows])]] = False
        splits[:] = new_splits
        self._validate_part(splits == part, SPLITS[part], share)

    def _select_blocks(self, splits: Array, part: int, share: float, is_eligible: Array) -> Array:
        """Mark the block ids to hold out, greedily in hash order."""
        from scipy.sparse import csr_array

        species_count = len(self._names)
        rows = np.flatnonzero(self._is_counted & (splits == TRAIN))
        block, species = self._block[rows], self._species[rows]
        counts = csr_array(
            (np.ones(len(rows), int), (block, species)), (len(splits), species_count)
        )
        sizes = np.bincount(block, minlength=len(splits))
        candidates = np.flatnonzero(is_eligible & (sizes > 0))
        # Validation takes the lowest hashes and test the highest.
        order = np.argsort(self._hashes[candidates], kind="stable")
        candidates = candidates[order if part == VAL else order[::-1]]

        totals = self._count_by_species(self._is_counted)
        training_counts = np.bincount(species, minlength=species_count)
        deficits = share * totals - self._count_by_species(self._is_counted & (splits == part))
        target_total, total_deficit = share * totals.sum(), deficits.sum()
        is_selected = np.zeros(len(splits), bool)

        def add_block(block_id: int, min_training_counts: Array, must_balance: bool) -> bool:
            nonlocal total_deficit
            entries = slice(counts.indptr[block_id], counts.indptr[block_id + 1])
            codes, added = counts.indices[entries], counts.data[entries]
            if (training_counts[codes] - added < min_training_counts[codes]).any():
                return False
            # The change in the chi-squared distance of the species from their targets.
            if must_balance and (added * (added - 2 * deficits[codes]) / totals[codes]).sum() >= 0:
                return False
            is_selected[block_id] = True
            training_counts[codes] -= added
            deficits[codes] -= added
            total_deficit -= sizes[block_id]
            return True

        def add_blocks(
            min_training_counts: Array, max_overshoot: float, must_balance: bool
        ) -> None:
            """Add each block that brings the held-out count nearer to `target_total`."""
            allowance = (max_overshoot - 1) * target_total
            for block_id in candidates[~is_selected[candidates]].tolist():
                if sizes[block_id] < total_deficit + min(total_deficit, allowance):
                    add_block(block_id, min_training_counts, must_balance)

        one_photo = np.ones(species_count)
        half_of_training = np.maximum(1, (training_counts - share * totals) / 2)
        add_blocks(half_of_training, _MAX_OVERSHOOT, must_balance=True)
        add_blocks(half_of_training, _MAX_OVERSHOOT, must_balance=False)
        for min_training_counts in (half_of_training, one_photo):
            if total_deficit > target_total / 2:
                add_blocks(min_training_counts, 2, must_balance=False)
        if total_deficit > target_total / 2 and not is_selected.any():
            # Every block is too large: hold out the smallest feasible one.
            for block_id in candidates[np.argsort(sizes[candidates], kind="stable")].tolist():
                if add_block(block_id, one_photo, must_balance=False):
                    break
        return is_selected

    def _validate_part(self, is_held_out: Array, name: str, share: float) -> None:
        """Raise if the part `name` is empty; warn if it misses `share`, or lacks species."""
        if not is_held_out.any():
            raise SasyaError(
                f"{self._setting}: no value can be held out for {name}, because each would leave "
                "a species no training photo. Values that share a photo count as one. Use fewer "
                f"columns or one with more values, or set split.{name} to 0."
            )
        totals = self._count_by_species(self._is_counted)
        held_out_counts = self._count_by_species(self._is_counted & is_held_out)
        actual_share = held_out_counts.sum() / totals.sum()
        if not 0.5 * share <= actual_share <= 1.5 * share:
            warn(
                f"{self._setting}: {name} has {actual_share:.1%} of the photos, not {share:.1%}, "
                "because values move whole and every species keeps training photos."
            )
        if len(missing := np.flatnonzero((totals > 0) & (held_out_counts == 0))):
            warn(
                f"{self._setting}: {len(missing):,} species, such as '{self._names[missing[0]]}', "
                f"have no {name} photo, because they have none with a held-out value."
            )

    def _count_by_species(self, mask: Array) -> Array:
        return np.bincount(self._species[mask], minlength=len(self._names))

    def _find_untrained_species_rows(self, splits: Array, new_splits: Array) -> Array:
        """Return one training row of `splits` for each species that has none in `new_splits`."""
        is_untrained = ~np.isin(self._species, self._species[new_splits == TRAIN])
        rows = np.flatnonzero((splits == TRAIN) & (self._species >= 0) & is_untrained)
        first_rows: Array = rows[np.unique(self._species[rows], return_index=True)[1]]
        return first_rows


def _hash_values(photos: pa.Table, header: str, seed: int) -> tuple[Array, Array]:
    """Return each row's value code and its hash in [0, 1); -1 and 1 for an empty cell."""
    column = require_source_column(photos, header, "split.group_by")
    raw_codes, values = encode_column(column)
    # Values that differ only in case or spacing are one value.
    normalized = pa.array([make_name_key(value) or None for value in values], pa.string())
    key_codes, keys = encode_column(normalized)
    codes = np.append(key_codes, -1)[raw_codes]
    hashes = np.array([*(derive_seed("split", seed, key) / 2**32 for key in keys), 1])
    return codes, hashes[codes]
