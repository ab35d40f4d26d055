"""GBIF: accepted names, descriptions and photos."""

import hashlib
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from sasya.gaps.services.records import Candidate, Statement
from sasya.sources.http.client import Client, Query, Service
from sasya.sources.http.fields import parse_integer, parse_list, parse_optional_text, parse_text
from sasya.sources.http.rate_limit import ServiceError

# GBIF sets no rate, but asks for sequential requests.
GBIF = Service("GBIF", "gbif", "https://api.gbif.org", {1: 10})
PHOTO_HOST = replace(GBIF, name="GBIF photos", serves_photos=True)
# The other checklist has keys that the species endpoints are not known to take.
BACKBONE = "d7dddbf4-2cf0-4f39-9b2a-bb099caae36c"
_INATURALIST_DATASET = "50c9509d-22c7-4a22-a47d-8c48425ef4a7"
_RANKS = {"SPECIES", "SUBSPECIES", "VARIETY", "SUBVARIETY", "FORM", "INFRASPECIFIC_NAME"}
# PROVISIONALLY_ACCEPTED is the Catalogue of Life's term for the Backbone's DOUBTFUL.
_STATUSES = {"ACCEPTED", "DOUBTFUL", "PROVISIONALLY_ACCEPTED"}
_STATUSES |= {"SYNONYM", "HOMOTYPIC_SYNONYM", "HETEROTYPIC_SYNONYM"}
_MAX_PAGES = 50
_LICENSE_URL = re.compile(
    r"https?://(?:www\.)?creativecommons\.org/(?:licenses/([a-z-]+)|publicdomain/zero)/\d\.\d(/\S*)?"
)


class Usage(NamedTuple):
    """A GBIF name usage. `canonical` has no authors, rank marker or hybrid sign."""

    key: str
    name: str
    canonical: str
    authors: str


class Match(NamedTuple):
    matched: Usage
    accepted: Usage


def match_name(client: Client, name: str) -> Match | str:
    """The plant with exactly this name, or the reason why there is none."""

    def parse_usage(entry: Any) -> Usage:
        key, authors = parse_integer(entry["key"]), parse_optional_text(entry.get("authorship"))
        names = parse_text(entry["name"]), parse_text(entry["canonicalName"])
        return Usage(str(key), *names, authors)

    def parse_match(response: Any) -> Match | str:
        match_type = parse_text(response["diagnostics"]["matchType"])
        if match_type == "NONE":
            return "GBIF has no such name"
        matched = response["usage"]
        accepted = response["acceptedUsage"] if response.get("synonym") else matched
        matched_name, rank = parse_text(matched["name"]), parse_text(matched["rank"])
        if match_type == "HIGHERRANK" or {rank, parse_text(accepted["rank"])} - _RANKS:
            return f"GBIF knows only the {rank.lower()} {matched_name}"
        if match_type != "EXACT":
            return f"GBIF has only a similar name: {matched_name}"
        lineage = parse_list(response["classification"])
        if not any(parse_text(level["name"]) == "Plantae" for level in lineage):
            return f"{matched_name} is no plant"
        if (status := parse_text(matched["status"])) not in _STATUSES:
            return f"GBIF finds {matched_name} ambiguous ({status.lower()})"
        return Match(parse_usage(matched), parse_usage(accepted))

    query = {"scientificName": name, "kingdom": "Plantae", "checklistKey": BACKBONE}
    return client.fetch_json("/v2/species/match", query, parse_match)


def fetch_descriptions(client: Client, key: str) -> list[Statement]:
    """Every English description, or one of no stated language, with its heading before a tab."""

    def parse_description(row: Any) -> list[Statement]:
        if (parse_optional_text(row.get("language")) or "eng") not in ("eng", "en"):
            return []
        heading, body, source = (
            parse_optional_text(row.get(field)) for field in ("type", "description", "source")
        )
        text = f"{' '.join(heading.split())}\t{body}"
        link = f"https://www.gbif.org/species/{key}"
        return [Statement("description", text, source, link)]

    return list(
        _iterate_pages(
            client, f"/v1/species/{key}/descriptions", {}, parse_description, require_all=True
        )
    )


def search_photos(
    client: Client, key: str, licenses: Collection[str], use_large_size: bool
) -> Iterator[Candidate]:
    """Photos of living plants, filtered by each photo's license and not by the record's."""

    def parse_candidates(record: Any) -> list[Candidate]:
        candidates, occurrence_key = [], parse_integer(record["key"])
        for media in record.get("media") or ():
            url = parse_optional_text(media.get("identifier"))
            author = parse_optional_text(media.get("creator") or media.get("rightsHolder"))
            license_url = _LICENSE_URL.fullmatch(parse_optional_text(media.get("license")))
            license_code = license_url and (f"cc-{license_url[1]}" if license_url[1] else "cc0")
            if not (license_url and license_code and url and media.get("type") == "StillImage"):
                continue
            if license_code not in licenses or not (author or license_code == "cc0"):
                continue
            digest = hashlib.md5(url.encode(), usedforsecurity=False).hexdigest()
            origin, observation = f"gbif-{occurrence_key}-{digest}", f"gbif-{occurrence_key}"
            inaturalist_photo = re.search(r"/photos/(\d+)/", url)
            if inaturalist_photo and record.get("datasetKey") == _INATURALIST_DATASET:
                origin = f"inaturalist-{inaturalist_photo[1]}"
                catalog_number = parse_text(str(record.get("catalogNumber") or observation))
                observation = f"inaturalist-{catalog_number}"
            page_url = f"https://www.gbif.org/occurrence/{occurrence_key}"
            credit = f"{author or 'Unnamed'}, {license_url[0]}, {page_url}"
            # GBIF's own resizer, so that no URL written by a publisher is ever requested.
            width = 1024 if use_large_size else 500
            path = f"/v1/image/cache/{width}x/occurrence/{occurrence_key}/media/{digest}"
            candidates.append(
                Candidate(origin, observation, license_code, credit, PHOTO_HOST.name, path)
            )
        return candidates

    query = {"taxonKey": key, "checklistKey": BACKBONE, "mediaType": "StillImage"}
    query |= {"basisOfRecord": "HUMAN_OBSERVATION", "occurrenceStatus": "PRESENT"}
    return _iterate_pages(
        client, "/v1/occurrence/search", query, parse_candidates, require_all=False
    )


def _iterate_pages(
    client: Client, path: str, query: Query, parse_row: Any, require_all: bool
) -> Iterator[Any]:
    def parse_page(response: Any) -> tuple[list[Any], int, bool]:
        rows = parse_list(response["results"])
        return (
            [item for row in rows for item in parse_row(row)],
            len(rows),
            response["endOfRecords"],
        )

    offset = 0
    for _ in range(_MAX_PAGES):
        items, row_count, is_last_page = client.fetch_json(
            path, {**query, "limit": 100, "offset": offset}, parse_page
        )
        yield from items
        offset += row_count  # GBIF may silently lower the limit.
        if is_last_page or not row_count:
            return
    if require_all:
        raise ServiceError(f"GBIF: over the limit of {_MAX_PAGES} pages")
