"""Resolve species names through the `merge` decisions."""

from collections.abc import Sequence

from sasya.core.errors import SasyaError
from sasya.core.names import make_name_key
from sasya.curate.decisions.file import Decision


class SpeciesNameResolver:
    """`warnings` lists the names in `decisions` that are not among the source's `names`."""

    def __init__(self, names: Sequence[str], decisions: Sequence[Decision]) -> None:
        self.warnings: list[str] = []
        self._spellings = {make_name_key(name): name for name in names}
        for decision in decisions:
            key = make_name_key(decision.value)
            if decision.action in ("species", "merge") and key not in self._spellings:
                self._spellings[key] = decision.value
                self.warnings.append(f"line {decision.line}: '{decision.value}' is a new species")
        self.warnings += [
            f"line {decision.line}: the source has no species '{name}'"
            for decision in decisions
            for name in (decision.species, decision.value)
            if name and not decision.photo and make_name_key(name) not in self._spellings
        ]
        self._merges = {
            make_name_key(decision.species): decision
            for decision in decisions
            if decision.action == "merge"
        }

    def resolve_name(self, name: str) -> str:
        """Return the name that `name` has after all merges."""
        visited: dict[str, Decision] = {}
        while (key := make_name_key(name)) in self._merges:
            if key in visited:
                lines = ", ".join(map(str, sorted(merge.line for merge in visited.values())))
                raise SasyaError(
                    f"The merges on lines {lines} of the decisions file form a cycle. Delete one."
                )
            visited[key] = self._merges[key]
            name = visited[key].value
            if make_name_key(name) == key:  # Only its spelling changes.
                return name
        return self._spellings.get(key, name)
