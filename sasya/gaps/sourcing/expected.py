"""The expected values of each class, from the services and the trait table, with their sources."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from sasya.core.names import make_name_key
from sasya.gaps.plant_axes import COLOR
from sasya.gaps.sourcing.trait_table import TraitRule, TraitTable, parse_plant
from sasya.gaps.sourcing.words import Vocabulary
from sasya.gaps.traits.facts import FAILED, Row, group_facts_by_name
from sasya.gaps.traits.prose import extract_flower_colors

TABLE = "trait table"
# A common species has a few mislabeled observations of every color.
_MIN_OBSERVATION_SHARE = 0.02


class Fact(NamedTuple):
    """A row of expected.csv. A fact with a `doubt` does not by itself make its value missing."""

    species: str
    axis: str
    value: str
    source: str
    says: str = ""
    citation: str = ""
    link: str = ""
    doubt: str = ""


TOO_FEW_OBSERVATIONS = "too few observations"
VARIETY = "said of the whole species"
OVERRULED = "overruled"


@dataclass
class Expectation:
    """`incomplete_reason` is set if the class may have colors that `facts` lacks."""

    name: str
    inaturalist_id: int | None = None
    facts: list[Fact] = field(default_factory=list)
    incomplete_reason: str = ""
    is_in_table: bool = False

    def group_facts(self, axis: str) -> dict[str, list[Fact]]:
        """The facts for each value that the user has not overruled."""
        facts_by_value: dict[str, list[Fact]] = {}
        for fact in self.facts:
            if fact.axis == axis and fact.doubt != OVERRULED:
                facts_by_value.setdefault(fact.value, []).append(fact)
        return facts_by_value


def build_expectations(
    species: Iterable[str],
    taxa: pa.Table,
    facts: pa.Table,
    table: TraitTable,
    vocabularies: Mapping[str, Vocabulary],
    min_observations: int,
) -> dict[str, Expectation]:
    taxon_by_key = {make_name_key(row["species"]): row for row in taxa.to_pylist()}
    rows_by_name = group_facts_by_name(facts)
    expectations = {}
    for name in sorted(species):
        taxon = taxon_by_key.get(make_name_key(name), {"note": "the name was not looked up"})
        aliases = [each for each in map(taxon.get, ("accepted_name", "matched_name")) if each]
        rows = _merge_alias_rows([rows_by_name.get(alias, []) for alias in dict.fromkeys(aliases)])
        variety = taxon.get("variety") or ""
        expectation = expectations[name] = Expectation(next(iter(aliases), name))
        expectation.inaturalist_id = get_inaturalist_id(rows)
        service_facts = list(_extract_service_facts(name, rows, vocabularies, min_observations))
        has_complete_colors = False
        for axis in vocabularies:
            rule, inherited_values = _resolve_table_rule(table, axis, name, aliases, variety)
            expectation.is_in_table |= bool(inherited_values) or rule != TraitRule()
            # A cultivar bears fruit as its species does, but need not have all of its colors.
            variety_doubt = VARIETY if axis == COLOR else ""
            table_facts = [Fact(name, axis, value, TABLE) for value in sorted(rule.added)]
            other_facts = [
                Fact(name, axis, value, TABLE, doubt=variety_doubt)
                for value in sorted(inherited_values)
            ]
            for fact in (fact for fact in service_facts if fact.axis == axis):
                other_facts.append(fact._replace(doubt=fact.doubt or variety_doubt * bool(variety)))
            if rule.complete:
                other_facts = [fact._replace(doubt=OVERRULED) for fact in other_facts]
                has_complete_colors |= axis == COLOR
            for fact in table_facts + other_facts:
                is_overruled = fact.value in rule.removed
                expectation.facts.append(fact._replace(doubt=OVERRULED) if is_overruled else fact)
        if not has_complete_colors:
            expectation.incomplete_reason = _explain_incomplete_colors(expectation, taxon, rows)
    return expectations


def get_inaturalist_id(rows: Iterable[Row]) -> int | None:
    """The id that iNaturalist itself has confirmed."""
    ids = (
        row for row in rows if (row["service"], row["kind"]) == ("iNaturalist", "inaturalist_id")
    )
    return next((int(row["text"]) for row in ids), None)


def _merge_alias_rows(rows_by_alias: list[list[Row]]) -> list[Row]:
    """Two names may resolve to one taxon at iNaturalist, whose observations must count once."""
    distinct = {(*row.values(),)[1:]: row for rows in rows_by_alias for row in rows}
    return list(distinct.values())


def _extract_service_facts(
    species: str, rows: list[Row], vocabularies: Mapping[str, Vocabulary], min_observations: int
) -> Iterator[Fact]:
    counted_facts: list[tuple[Fact, int]] = []
    for row in rows:
        axis = COLOR if row["kind"] == "description" else row["kind"]
        if axis not in vocabularies:
            continue
        for text in row["text"].split("\n"):
            if row["kind"] == "description":
                values = extract_flower_colors(text, vocabularies[axis].meanings)
            else:
                values = vocabularies[axis].parse_values(text)
            count = row["observations"]
            quote = f"{text} in {count:,} observations" if count else text
            origin = row["service"], quote, row["citation"], row["link"]
            counted_facts += [
                (Fact(species, axis, value, *origin), count) for value in sorted(values)
            ]
    value_counts: Counter[tuple[str, str]] = Counter()
    axis_counts: Counter[str] = Counter()
    for fact, count in counted_facts:
        value_counts[fact.axis, fact.value] += count
        axis_counts[fact.axis] += count
    for fact, count in sorted(counted_facts, key=lambda each: -each[1]):
        min_count = max(min_observations, _MIN_OBSERVATION_SHARE * axis_counts[fact.axis])
        yield (
            fact._replace(doubt=TOO_FEW_OBSERVATIONS)
            if count and value_counts[fact.axis, fact.value] < min_count
            else fact
        )


def _resolve_table_rule(
    table: TraitTable, axis: str, name: str, aliases: list[str], variety: str
) -> tuple[TraitRule, set[str]]:
    """Return the class's rule and, for a variety, the values that it inherits from its species."""
    rule, inherited_values = TraitRule(), set()
    plants = {parse_plant(name)}
    for species, part in map(parse_plant, aliases):
        plants.add((species, " ".join(filter(None, (part, variety)))))
    is_whole_species = not variety and (bool(aliases) and not parse_plant(aliases[0])[1])
    for species, part in plants:
        for row_part, row_rule in table.get((axis, species), {}).items():
            if row_part == part or (is_whole_species and not row_part):
                rule.update(row_rule)
            elif not part:
                rule.added |= row_rule.added  # A species includes its subspecies.
            elif not row_part:
                inherited_values |= row_rule.added - row_rule.removed
    return rule, inherited_values - rule.added


def _explain_incomplete_colors(expectation: Expectation, taxon: Row, rows: list[Row]) -> str:
    failures = [row["text"] for row in rows if row["kind"] == FAILED]
    if taxon.get("status") == "failed":
        failures.append(taxon["note"])
    if failures:
        return f"lookup failed ({'; '.join(failures)})"
    if any(fact.axis == COLOR and fact.doubt in ("", VARIETY) for fact in expectation.facts):
        return ""
    return "no source gives its colors" + (f" ({taxon['note']})" if taxon.get("note") else "")
