"""File quotas over one axis and one axis nested in it, such as colors within each organ.

docs/allocation.md explains the rules with an example.
"""

import bisect
import math
from collections.abc import Mapping
from dataclasses import dataclass

from sasya.core.axes import NO_VALUE

# The codes of an outer and an inner value. `NO_VALUE` stands for "no clear one", and has no floor.
type Group = tuple[int, int]
_EPSILON = 1e-9


@dataclass(frozen=True)
class NestedQuotas:
    """The files of each group, and the floors, in files, that they were meant to reach."""

    files: dict[Group, int]
    outer_floors: dict[int, int]
    inner_floors: dict[Group, int]


def plan_nested_quotas(
    supply: Mapping[Group, int], cap: int, outer_floor: float, inner_floor: float, max_copies: int
) -> NestedQuotas:
    """Distribute at most `cap` files, given each group's count (above zero) of distinct photos.

    The budget is the smallest at which no photo is dropped, so a small species is not padded.
    """
    shares = _Shares(supply, outer_floor, inner_floor, max_copies)

    def keeps_every_photo(budget: int) -> bool:
        return all(count >= supply[group] for group, count in shares.count_files(budget).items())

    budgets = range(min(sum(supply.values()), cap), cap)
    budget = budgets.start + bisect.bisect_left(budgets, True, key=keeps_every_photo)
    outer_floors, inner_floors = {}, {}
    # A floor is rounded up, except where the budget has no file left for that.
    for outer, quotas in shares.round_shares(budget).items():
        if outer != NO_VALUE:
            outer_floors[outer] = min(
                ceil(shares.outer_floors[outer] * budget), sum(quotas.values())
            )
        for group, count in quotas.items():
            inner_floors[group] = min(ceil(shares.inner_floors[group] * budget), count)
    return NestedQuotas(shares.count_files(budget), outer_floors, inner_floors)


class _Shares:
    """Each group's share of any budget."""

    def __init__(
        self, supply: Mapping[Group, int], outer_floor: float, inner_floor: float, max_copies: int
    ) -> None:
        self.supply, self.max_copies = supply, max_copies
        self.groups_by_outer: dict[int, list[Group]] = {}
        for group in supply:
            self.groups_by_outer.setdefault(group[0], []).append(group)
        totals = {
            outer: sum(supply[group] for group in groups)
            for outer, groups in self.groups_by_outer.items()
        }
        outer_floor = min(outer_floor, 1 / max(1, len(totals.keys() - {NO_VALUE})))
        self.outer_floors = {outer: outer_floor * (outer != NO_VALUE) for outer in totals}
        self.outer_shares = _raise_to_floors(totals, self.outer_floors)

        self.inner_floors: dict[Group, float] = {}
        self.group_shares: dict[Group, float] = {}
        # Groups without an inner value, to which the inner floors leave under half of their share.
        self.starved_groups: list[Group] = []
        for outer, groups in self.groups_by_outer.items():
            outer_share = self.outer_shares[outer]
            value_count = sum(inner != NO_VALUE for _, inner in groups)
            floor = min(inner_floor, outer_share / max(1, value_count))
            free_share = outer_share - value_count * floor
            for group in groups:
                self.inner_floors[group] = floor * (group[1] != NO_VALUE)
                proportional_share = free_share * supply[group] / totals[outer]
                self.group_shares[group] = self.inner_floors[group] + proportional_share
                if group[1] == NO_VALUE and free_share < outer_share / 2:
                    self.starved_groups.append(group)

    def round_shares(self, budget: int) -> dict[int, dict[Group, int]]:
        """The files of each outer value's groups, if no group ran short of photos."""
        outer_counts = apportion(self.outer_shares, self.outer_floors, budget, budget)
        return {
            outer: apportion(
                {group: self.group_shares[group] for group in groups},
                self.inner_floors,
                budget,
                outer_counts[outer],
            )
            for outer, groups in self.groups_by_outer.items()
        }

    def count_files(self, budget: int) -> dict[Group, int]:
        files: dict[Group, int] = {}
        for outer, quotas in self.round_shares(budget).items():
            groups, outer_quota = self.groups_by_outer[outer], sum(quotas.values())
            capacities = {group: self.supply[group] * self.max_copies for group in groups}
            files |= {group: min(quotas[group], capacities[group]) for group in groups}
            if unfilled := outer_quota - sum(files[group] for group in groups):
                # Unfilled quota stays within its outer value first: it goes to unused photos,
                # then to repeats, but only as far as that value's floor needs them.
                unfilled -= _add_files(files, {g: self.supply[g] for g in groups}, unfilled)
                shortfall = ceil(self.outer_floors[outer] * budget) - (outer_quota - unfilled)
                _add_files(files, capacities, min(unfilled, shortfall))
        _add_files(files, self.supply, budget - sum(files.values()))
        for group in self.starved_groups:
            self._replace_repeats(group, files, budget)
        return {group: files[group] for group in self.supply}

    def _replace_repeats(self, starved: Group, files: dict[Group, int], budget: int) -> None:
        """Give the `starved` group the repeats that no floor needs.

        Otherwise no budget might keep all its photos, which pads a small species to the cap.
        """
        for outer, groups in self.groups_by_outer.items():
            for group in groups:
                required = max(self.supply[group], ceil(self.inner_floors[group] * budget))
                moved = min(files[group] - required, self.supply[starved] - files[starved])
                if outer != starved[0]:
                    outer_floor = ceil(self.outer_floors[outer] * budget)
                    moved = min(moved, sum(files[each] for each in groups) - outer_floor)
                if moved > 0:
                    files[group] -= moved
                    files[starved] += moved


def ceil(value: float) -> int:
    """Round up, but not because of a floating-point error."""
    return math.ceil(value - _EPSILON)


def _raise_to_floors[K](totals: Mapping[K, int], floors: Mapping[K, float]) -> dict[K, float]:
    """Proportional shares, with those under their floor raised to it and the others scaled down."""
    raised: dict[K, float] = {}
    while True:
        others = {key: total for key, total in totals.items() if key not in raised}
        scale = max(0, 1 - sum(raised.values())) / (sum(others.values()) or 1)
        below = {
            k: floors[k] for k, total in others.items() if total * scale < floors[k] - _EPSILON
        }
        if not below:
            return {key: raised.get(key, total * scale) for key, total in totals.items()}
        raised |= below


def apportion[K](
    shares: Mapping[K, float], floors: Mapping[K, float], budget: int, total: int
) -> dict[K, int]:
    """Round `shares` of `budget` to counts that sum to `total`, by the largest remainder method.

    A count that would end under its floor is rounded up first.
    """
    exact = {key: share * budget + _EPSILON for key, share in shares.items()}
    counts = {key: int(value) for key, value in exact.items()}

    def get_priority(key: K) -> tuple[bool, float]:
        meets_floor = counts[key] >= ceil(floors.get(key, 0) * budget)
        return meets_floor, -(exact[key] % 1)

    if remaining := total - sum(counts.values()):
        for key in sorted(counts, key=get_priority)[:remaining]:
            counts[key] += 1
    return counts


def _add_files(files: dict[Group, int], limits: Mapping[Group, int], amount: int) -> int:
    """Add up to `amount` files, in proportion to the headroom under `limits`; return how many."""
    headroom = {g: limit - files[g] for g, limit in limits.items() if limit > files[g]}
    total = sum(headroom.values())
    if (amount := min(amount, total)) <= 0:
        return 0
    shares = {group: each / total for group, each in headroom.items()}
    for group, count in apportion(shares, {}, amount, amount).items():
        files[group] += count
    return amount
