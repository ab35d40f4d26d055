"""Wikidata: flower color statements, and the iNaturalist id of each taxon."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from sasya.gaps.services.records import Statement
from sasya.sources.http.client import Client, Service
from sasya.sources.http.fields import parse_list, parse_text

# Sequential queries cannot exceed 60 s of query time per minute; 30 is the limit on errors.
WIKIDATA = Service(
    "Wikidata",
    "wikidata",
    "https://query.wikidata.org",
    {60: 30},
    media_type="application/sparql-results+json",
)
BATCH_SIZE = 50
_ITEM_URL = re.compile(r"http://www\.wikidata\.org/entity/(Q\d+)")
# Standard SPARQL 1.1. The label service and implicit prefixes exist only on some backends.
_QUERY = """PREFIX wdt: <http://www.wikidata.org/prop/direct/>
PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
SELECT ?name ?taxon ?color ?colorLabel ?inat WHERE {
VALUES ?name { %s } ?taxon wdt:P225 ?name .
OPTIONAL { ?taxon wdt:P2827 ?color .
OPTIONAL { ?color rdfs:label ?colorLabel FILTER (LANG(?colorLabel) = "en") } }
OPTIONAL { ?taxon wdt:P3151 ?inat } }"""


def fetch_statements(
    client: Client, spellings: Mapping[str, Sequence[str]]
) -> dict[str, list[Statement]]:
    """Return the statements about each name, under any of its spellings."""
    name_by_spelling = {spelling: name for name, forms in spellings.items() for spelling in forms}

    def parse_statements(response: Any) -> dict[str, list[Statement]]:
        statements_by_name: dict[str, set[Statement]] = {name: set() for name in spellings}
        for binding in parse_list(response["results"]["bindings"]):
            row = {variable: parse_text(cell["value"]) for variable, cell in binding.items()}
            statements = statements_by_name[name_by_spelling[row["name"]]]
            link = f"https://www.wikidata.org/wiki/{row['taxon'].rpartition('/')[2]}"
            # "Unknown value" is a blank node, not an item.
            if color := _ITEM_URL.fullmatch(row.get("color", "")):
                statements.add(Statement("color", row.get("colorLabel") or color[1], "P2827", link))
            if re.fullmatch(r"[0-9]{1,9}", row.get("inat", "")):
                statements.add(Statement("inaturalist_id", row["inat"], "P3151", link))
        return {name: sorted(statements) for name, statements in statements_by_name.items()}

    # A JSON string is a valid SPARQL string, with its quotes and backslashes escaped.
    names = " ".join(json.dumps(spelling, ensure_ascii=False) for spelling in name_by_spelling)
    return client.fetch_json(
        "/sparql", {"query": _QUERY % names, "format": "json"}, parse_statements
    )
