"""The user's table of the colors and organs that each species can have."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sasya.core.errors import SasyaError
from sasya.core.names import make_name_key
from sasya.core.spreadsheets import read_rows
from sasya.gaps.sourcing.words import Vocabulary
from sasya.gaps.traits.names import parse_name

_REQUIRED_COLUMNS = {
    "species": ["species", "scientific_name", "taxon_name", "taxon", "name"],
    "color": ["flower_colors", "flower_color", "colors", "color"],
}
_OPTIONAL_COLUMNS = {"organ": ["organs", "organ"]}
# A plant without authors or marks, and the part of it that is meant: a subspecies or a cultivar.
Plant = tuple[str, str]


@dataclass
class TraitRule:
    """The table's values for one axis. If `complete`, the services' values are ignored."""

    added: set[str] = field(default_factory=set)
    removed: set[str] = field(default_factory=set)
    complete: bool = False

    def update(self, other: TraitRule) -> None:
        self.added |= other.added
        self.removed |= other.removed
        self.complete |= other.complete


# By axis and species, then by the part of the species; "" is the whole species.
TraitTable = dict[tuple[str, str], dict[str, TraitRule]]


def parse_plant(text: str) -> Plant:
    """Equal for the spellings of one plant. A name that is not botanical is its own key."""
    if not (name := parse_name(text)):
        return make_name_key(text), ""
    part = " ".join(filter(None, (*name.infraspecific[-1:], name.get_variety())))
    return f"{name.genus} {name.epithet}", part


def read_trait_table(path: Path, vocabularies: Mapping[str, Vocabulary]) -> TraitTable:
    """Read one row per species or per color. Only the axes in `vocabularies` are read."""
    table: TraitTable = {}
    for line, row in read_rows(path, _REQUIRED_COLUMNS, _OPTIONAL_COLUMNS):
        for axis in sorted(vocabularies.keys() & row.keys()):
            rule = _parse_rule(row[axis], vocabularies[axis])
            if "species" in row:
                species, part = parse_plant(row["species"])
                table.setdefault((axis, species), {}).setdefault(part, TraitRule()).update(rule)
            elif rule != TraitRule():
                raise SasyaError(
                    f"{path}, line {line}, has '{row[axis]}' but no species. Name the species "
                    "on every row: a merged cell is saved on its first row only."
                )
    return table


def _parse_rule(cell: str, vocabulary: Vocabulary) -> TraitRule:
    """A "not" applies up to the next comma, and "only" or "none" to the whole cell."""
    text, marker_count = re.subn(r"\b(?:only|none)\b", " ", cell.casefold())
    rule = TraitRule(complete=bool(marker_count))
    for phrase in re.split(r"[,;|\n]", text):
        included, *excluded = re.split(r"\b(?:but )?(?:not|no|never)\b", phrase)
        rule.added |= vocabulary.parse_values(included)
        rule.removed |= vocabulary.parse_values(",".join(excluded))
    return rule
