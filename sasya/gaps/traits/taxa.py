"""The table of each class's accepted name."""

import itertools

import pyarrow as pa


def list_confirmed_synonyms(taxa: pa.Table) -> list[tuple[str, str, str]]:
    """Sorted (species, other species, accepted name) for the classes that resolve to one taxon.

    Two cultivars of a species are not such a pair, nor are a cultivar and its species.
    """
    classes: dict[tuple[str, str, str], list[str]] = {}
    for row in taxa.to_pylist():
        if row["gbif_key"]:
            plant = row["accepted_name"], row["gbif_key"], row["variety"]
            classes.setdefault(plant, []).append(row["species"])
    return sorted(
        (first, second, plant[0])
        for plant, names in classes.items()
        for first, second in itertools.combinations(sorted(names), 2)
    )
