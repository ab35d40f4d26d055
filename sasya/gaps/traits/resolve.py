"""Resolve a class name to one taxon at GBIF and at iNaturalist. Only an exact match counts."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from sasya.gaps.services import gbif, inaturalist
from sasya.gaps.traits.answers import fetch_with_cache, validate_taxon_id
from sasya.gaps.traits.facts import Row
from sasya.gaps.traits.names import Name, get_canonical_name, parse_name
from sasya.sources.http.client import Client
from sasya.sources.http.fields import parse_optional_text
from sasya.sources.http.rate_limit import ServiceError


def resolve_classes(client: Client, species: Sequence[str], refresh: int) -> dict[str, Row]:
    """A row of the TAXA table for each class."""
    results = fetch_with_cache(
        client,
        "names",
        refresh,
        species,
        1,
        lambda batch: {batch[0]: _resolve_name(client, batch[0])},
        _validate_resolution,
    )
    rows = {}
    for name, result in results.items():
        has_failed = isinstance(result, ServiceError)
        fields = {"status": "failed", "note": str(result)} if has_failed else result
        rows[name] = {"species": name, "refresh": refresh, **fields}
    return rows


def is_resolution_outdated(row: Row) -> bool:
    """Whether a stored row rejects a name for a status that counts as accepted."""
    return (row.get("note") or "").endswith("(provisionally_accepted)")


def _validate_resolution(result: Any) -> None:
    for value in dict(result).values():
        parse_optional_text(value)
    if is_resolution_outdated(result):
        raise ValueError(f"outdated resolution: {result['note']}")


def _resolve_name(client: Client, raw_name: str) -> Row:
    if not (name := parse_name(raw_name)):
        return {"status": "unmatched", "note": "the name is not that of one species"}
    match, unmatched_epithet = _find_exact_match(client, name), ""
    if isinstance(match, str) and name.infraspecific:
        match = _find_exact_match(client, name._replace(infraspecific=(), suffix=""))
        unmatched_epithet = name.infraspecific[-1]
    if isinstance(match, str):
        return {"status": "unmatched", "note": match}
    if unmatched_epithet in re.findall(r"\w+", match.matched.authors.lower()):
        unmatched_epithet = ""  # "malus domestica borkh" only cites its author.
    trailing = name.get_variety("" if unmatched_epithet else match.matched.authors)
    variety = " ".join(filter(None, (unmatched_epithet, trailing)))
    return {
        "status": "accepted" if match.matched.key == match.accepted.key else "synonym",
        "matched_name": _format_usage(match.matched),
        "accepted_name": _format_usage(match.accepted),
        "variety": variety or None,
        "gbif_key": match.accepted.key,
        "checklist": gbif.BACKBONE,
    }


def _find_exact_match(client: Client, name: Name) -> gbif.Match | str:
    # Authors distinguish homonyms, but misspelled ones must not prevent the match.
    for query in dict.fromkeys([f"{name.full} {name.suffix}".strip(), name.full]):
        match = gbif.match_name(client, query)
        if isinstance(match, gbif.Match):
            if get_canonical_name(match.matched.canonical) == name.canonical:
                return match
            match = f"GBIF has only a similar name: {match.matched.name}"
    return match


def _format_usage(usage: gbif.Usage) -> str:
    """With its hybrid sign and rank marker, but no authors."""
    name = parse_name(usage.name)
    return (
        name.full
        if name and name.canonical == get_canonical_name(usage.canonical)
        else usage.canonical
    )


def resolve_inaturalist_ids(
    client: Client, names: Sequence[str], wikidata_ids: Mapping[str, int], refresh: int
) -> dict[str, Any]:
    """For each name, its taxon's id, None if there is none, or a `ServiceError`.

    `wikidata_ids` may be stale, but one request verifies a whole batch of them.
    """

    def verify_ids(batch: list[str]) -> dict[str, int | None]:
        taxa = inaturalist.fetch_taxa(client, sorted({wikidata_ids[name] for name in batch}))
        ids = {get_canonical_name(taxon.name): taxon.id for taxon in taxa}
        return {name: ids.get(get_canonical_name(name)) for name in batch}

    def search_id(batch: list[str]) -> dict[str, int | None]:
        canonical_name = get_canonical_name(batch[0])
        taxa = inaturalist.search_taxa(client, canonical_name) if canonical_name else []
        exact_ids = {taxon.id for taxon in taxa if get_canonical_name(taxon.name) == canonical_name}
        # A variety that iNaturalist merges into its species must not get that species' photos.
        eligible_taxa = [
            taxon
            for taxon in taxa
            if get_canonical_name(taxon.name).count(" ") >= canonical_name.count(" ")
        ]
        ids = exact_ids or {
            taxon.id
            for taxon in eligible_taxa
            if get_canonical_name(taxon.matched) == canonical_name
        }
        return {batch[0]: ids.pop() if len(ids) == 1 else None}

    names_with_id = [name for name in names if name in wikidata_ids]
    ids = fetch_with_cache(
        client,
        "ids",
        refresh,
        names_with_id,
        inaturalist.ID_BATCH_SIZE,
        verify_ids,
        validate_taxon_id,
    )
    unresolved_names = [name for name in names if not isinstance(ids.get(name), int)]
    return ids | fetch_with_cache(
        client, "names", refresh, unresolved_names, 1, search_id, validate_taxon_id
    )
