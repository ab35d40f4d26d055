"""iNaturalist: color fields, phenology annotations and photos."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

from sasya.gaps.services.inaturalist_terms import ANNOTATIONS, COLOR_FIELDS, build_search_link
from sasya.gaps.services.records import Candidate, Statement
from sasya.sources.http.client import Client, Query, Service
from sasya.sources.http.fields import parse_integer, parse_list, parse_optional_text, parse_text
from sasya.sources.http.rate_limit import ServiceError

_LIMITS = {60: 60, 86_400: 10_000}
INATURALIST = Service("iNaturalist", "inaturalist", "https://api.inaturalist.org", _LIMITS)
PHOTO_HOST = Service(
    "iNaturalist photos",
    "inaturalist_photos",
    "https://inaturalist-open-data.s3.amazonaws.com",
    _LIMITS,
    serves_photos=True,
)
ID_BATCH_SIZE, TRAIT_BATCH_SIZE = 30, 100
_PLANTAE_ID = 47126
_SPECIES_RANK_LEVEL = 10  # Also that of a hybrid. A "complex" of the same name is above it.
_COUNT_BITS = 31  # Counts are stored as int32.
_PAGE_SIZE = 200
_MAX_FIELD_PAGES, _MAX_PHOTO_PAGES = 250, 25


class Taxon(NamedTuple):
    """An active plant taxon. `matched` is the name that a search found it by."""

    id: int
    name: str
    matched: str
    is_infraspecific: bool


def fetch_taxa(client: Client, ids: Sequence[int]) -> list[Taxon]:
    return client.fetch_json(f"/v1/taxa/{','.join(map(str, ids))}", {}, _parse_plant_taxa)


def search_taxa(client: Client, name: str) -> list[Taxon]:
    """A fuzzy search, which also matches common names."""
    return client.fetch_json(
        "/v1/taxa", {"q": name, "is_active": "true", "per_page": 100}, _parse_plant_taxa
    )


def _parse_plant_taxa(response: Any) -> list[Taxon]:
    return [
        Taxon(
            parse_integer(row["id"]),
            parse_text(row["name"]),
            parse_optional_text(row.get("matched_term")),
            row["rank_level"] < _SPECIES_RANK_LEVEL,
        )
        for row in parse_list(response["results"])
        if row["is_active"] and _PLANTAE_ID in parse_list(row["ancestor_ids"])
        if row["rank_level"] <= _SPECIES_RANK_LEVEL
    ]


def fetch_statements(client: Client, ids: Sequence[int]) -> dict[int, list[Statement]]:
    """Count observations by color and by organ. No taxon in `ids` may descend from another."""
    statements: dict[int, list[Statement]] = {taxon_id: [] for taxon_id in ids}
    taxon_query = {"taxon_id": ",".join(map(str, ids))}

    def find_requested_id(taxon: Any) -> int | None:
        lineage = [taxon["id"], *reversed(taxon["ancestor_ids"])]
        return next((taxon_id for taxon_id in lineage if taxon_id in statements), None)

    counted_pairs: set[tuple[int, str]] = (
        set()
    )  # One observation may fill two fields with one value.
    for field in COLOR_FIELDS:

        def parse_field_values(row: Any, field: str = field) -> list[tuple[int | None, int, str]]:
            cells = [cell for cell in row["ofvs"] if cell["name"].casefold() == field.casefold()]
            ids = find_requested_id(row["taxon"]), parse_integer(row["id"])
            return [(*ids, parse_text(cell["value"]).strip()) for cell in cells]

        value_counts: Counter[tuple[int, str]] = Counter()
        query = taxon_query | {f"field:{field}": ""}
        for taxon_id, observation, value in _iterate_observations(
            client, query, parse_field_values, require_all=True
        ):
            if taxon_id and (observation, value.lower()) not in counted_pairs:
                counted_pairs.add((observation, value.lower()))
                value_counts[taxon_id, value.lower()] += 1
        for (taxon_id, value), count in sorted(value_counts.items()):
            link = build_search_link(taxon_id, "flower", {f"field:{field}": value})
            statements[taxon_id].append(Statement("color", value, field, link, count))

    def parse_species_counts(response: Any) -> Counter[int | None]:
        if response["total_results"] > response["per_page"]:
            raise ServiceError("iNaturalist: the response has more species than were requested")
        totals: Counter[int | None] = Counter()
        for row in parse_list(response["results"]):
            taxon_id = find_requested_id(row["taxon"])
            totals[taxon_id] = parse_integer(
                totals[taxon_id] + parse_integer(row["count"]), _COUNT_BITS
            )
        return totals

    for organ, (label, terms) in ANNOTATIONS.items():
        query = taxon_query | terms | {"per_page": "500"}
        for taxon_id, count in client.fetch_json(
            "/v1/observations/species_counts", query, parse_species_counts
        ).items():
            if taxon_id:
                statements[taxon_id].append(
                    Statement("organ", organ, label, build_search_link(taxon_id, organ), count)
                )

    # `species_counts` reports a subspecies' observations under its species' id.
    uncounted_ids = [
        taxon_id
        for taxon_id in ids
        if not any(statement.kind == "organ" for statement in statements[taxon_id])
    ]
    for batch in batched(uncounted_ids, ID_BATCH_SIZE, strict=False):
        for taxon in fetch_taxa(client, batch):
            if taxon.is_infraspecific and taxon.id in batch:
                statements[taxon.id] += _count_organs(client, taxon.id)
    return statements


def _count_organs(client: Client, taxon_id: int) -> Iterator[Statement]:
    """Count the annotated observations of one taxon of any rank, with a request per organ."""

    def parse_total(response: Any) -> int:
        return parse_integer(response["total_results"], _COUNT_BITS)

    for organ, (label, terms) in ANNOTATIONS.items():
        query = {"taxon_id": taxon_id, "per_page": 0, **terms}
        if count := client.fetch_json("/v1/observations", query, parse_total):
            yield Statement("organ", organ, label, build_search_link(taxon_id, organ), count)


def create_photo_searches(
    client: Client,
    taxon_id: int,
    organ: str,
    color: str,
    licenses: Collection[str],
    use_large_size: bool,
) -> list[list[Iterator[Candidate]]]:
    """Return lazy searches in three tiers: filtered by `color`, by `organ`, and unfiltered."""
    # Responses name the public bucket even when the photos are downloaded from a mirror.
    hosts = "|".join(map(re.escape, (PHOTO_HOST.default_url, PHOTO_HOST.get_url(client.urls))))
    photo_url_pattern = re.compile(rf"(?:{hosts})/photos/\d+/square\.(jpe?g|png)", re.I)

    def parse_candidates(row: Any) -> list[Candidate]:
        candidates = []
        for photo in row["photos"]:
            # The filter passes an observation if any one of its photos has such a license.
            license_code, url = (
                photo.get("license_code"),
                photo_url_pattern.match(photo.get("url") or ""),
            )
            if (
                license_code in licenses
                and url
                and not photo.get("hidden")
                and not photo.get("flags")
            ):
                photo_number, attribution = (
                    parse_integer(photo["id"]),
                    parse_text(photo["attribution"]),
                )
                credit = f"{attribution}, https://www.inaturalist.org/photos/{photo_number}"
                path = f"/photos/{photo_number}/{'large' if use_large_size else 'medium'}.{url[1]}"
                names = f"inaturalist-{photo_number}", f"inaturalist-{parse_integer(row['id'])}"
                candidates.append(Candidate(*names, license_code, credit, PHOTO_HOST.name, path))
        return candidates

    base_query = {"taxon_id": str(taxon_id), "photos": "true", "photo_license": ",".join(licenses)}
    # Garden plants are never research grade, so they require that the identifiers agree.
    quality_filters = [
        {"quality_grade": "research"},
        {"captive": "true", "identifications": "most_agree"},
    ]
    tiers: list[list[dict[str, str]]] = [
        [{f"field:{field}": color} for field in COLOR_FIELDS if color],
        [ANNOTATIONS[organ][1]] if organ in ANNOTATIONS else [],
        [{}],
    ]
    return [
        [
            _iterate_observations(
                client,
                base_query | quality_filter | tier_filter,
                parse_candidates,
                require_all=False,
            )
            for tier_filter in tier
            for quality_filter in quality_filters
        ]
        for tier in tiers
    ]


def _iterate_observations[T](
    client: Client, query: Query, parse_row: Callable[[Any], list[T]], require_all: bool
) -> Iterator[T]:
    def parse_page(response: Any) -> tuple[list[T], int, bool]:
        rows = parse_list(response["results"])
        last_id = max((parse_integer(row["id"]) for row in rows), default=0)
        is_last_page = not rows or response["total_results"] <= len(rows)
        return [item for row in rows for item in parse_row(row)], last_id, is_last_page

    # Numbered pages end in an error after 10,000 results; ids do not.
    paging = {"per_page": _PAGE_SIZE, "order_by": "id", "order": "asc", "id_above": 0}
    max_pages = _MAX_FIELD_PAGES if require_all else _MAX_PHOTO_PAGES
    for _ in range(max_pages):
        items, last_id, is_last_page = client.fetch_json(
            "/v1/observations", {**query, **paging}, parse_page
        )
        yield from items
        if is_last_page:
            return
        if last_id == paging["id_above"]:
            raise ServiceError("iNaturalist: the same page twice")
        paging["id_above"] = last_id
    if require_all:
        raise ServiceError(f"iNaturalist: over the limit of {max_pages} pages")
