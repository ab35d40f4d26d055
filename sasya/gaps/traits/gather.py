"""Update the TAXA and FACTS tables, requesting only the rows that they lack."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sasya.core.schemas import FACTS, TAXA
from sasya.gaps.services import gbif, inaturalist, wikidata
from sasya.gaps.services.records import Statement
from sasya.gaps.traits.answers import fetch_with_cache, validate_statements
from sasya.gaps.traits.facts import ANSWERED, FAILED, Row
from sasya.gaps.traits.names import HYBRID, get_canonical_name
from sasya.gaps.traits.prose import extract_flower_sentences
from sasya.gaps.traits.resolve import (
    is_resolution_outdated,
    resolve_classes,
    resolve_inaturalist_ids,
)
from sasya.sources.http.client import Client, ServiceUrls
from sasya.sources.http.rate_limit import ServiceError

_SERVICES = {
    service.key: service for service in (gbif.GBIF, wikidata.WIKIDATA, inaturalist.INATURALIST)
}
# The citation on an infraspecific taxon's id. Stored answers without it have no organ counts.
_INFRASPECIFIC = "infraspecific taxon"


@dataclass(frozen=True)
class TraitResult:
    taxa: pa.Table
    facts: pa.Table
    request_count: int
    failures: Counter[str]


def gather_traits(
    species: Collection[str],
    services: Collection[str],
    refresh: int,
    contact: str | None,
    stored_taxa: Sequence[Row] = (),
    stored_facts: Sequence[Row] = (),
    urls: ServiceUrls | None = None,
) -> TraitResult:
    """Stored rows of this `refresh` are reused. Others are kept only where a service fails."""
    if not services:
        note = {"status": "not asked", "note": "traits.services is empty"}
        rows = [{"species": name, **note} for name in sorted(species)]
        return TraitResult(TAXA.from_rows(rows), FACTS.from_rows([]), 0, Counter())
    clients = {key: Client(_SERVICES[key], contact, urls) for key in services}
    gatherer = _TraitGatherer(clients, refresh, stored_facts)
    taxa = gatherer.resolve_taxa(sorted(species), stored_taxa)
    gbif_keys = {row["accepted_name"]: row["gbif_key"] for row in taxa if row.get("gbif_key")}
    # Wikidata and iNaturalist may list a taxon under the user's synonym.
    names = sorted({*gbif_keys, *(row["matched_name"] for row in taxa if row.get("gbif_key"))})
    gatherer.gather_gbif_facts(gbif_keys)
    if "wikidata" in services:
        gatherer.gather_wikidata_facts(names)
    if "inaturalist" in services:
        gatherer.gather_inaturalist_facts(names)
    facts = [row for key in sorted(gatherer.facts) for row in gatherer.facts[key]]
    request_count = sum(client.request_count for client in gatherer.clients.values())
    return TraitResult(
        TAXA.from_rows(taxa), FACTS.from_rows(facts), request_count, gatherer.failures
    )


def _is_infraspecific(name: str) -> bool:
    return len(get_canonical_name(name).split()) > 2


def _lacks_organs(row: Row) -> bool:
    """Whether a stored fact belongs to an answer from before infraspecific organs were counted."""
    is_id = (row["service"], row["kind"]) == (inaturalist.INATURALIST.name, "inaturalist_id")
    return is_id and row["citation"] != _INFRASPECIFIC and _is_infraspecific(row["name"])


class _TraitGatherer:
    def __init__(
        self, clients: dict[str, Client], refresh: int, stored_rows: Sequence[Row]
    ) -> None:
        self.clients, self._refresh = clients, refresh
        self.failures: Counter[str] = Counter()
        self.facts: dict[tuple[str, str], list[Row]] = {}
        self._stored_facts: dict[tuple[str, str], list[Row]] = {}
        for row in stored_rows:
            if row["kind"] != FAILED:
                self._stored_facts.setdefault((row["name"], row["service"]), []).append(row)

    def resolve_taxa(self, species: list[str], stored_rows: Sequence[Row]) -> list[Row]:
        rows = {
            row["species"]: row
            for row in stored_rows
            if row["status"] not in ("failed", "not asked")
        }
        current_names = {
            name
            for name, row in rows.items()
            if row["refresh"] == self._refresh and not is_resolution_outdated(row)
        }
        stale_names = [name for name in species if name not in current_names]
        for name, row in resolve_classes(self.clients["gbif"], stale_names, self._refresh).items():
            if row["status"] == "failed":
                self.failures[row["note"]] += 1
            if row["status"] != "failed" or name not in rows:
                rows[name] = row
        return [rows[name] for name in species]

    def gather_gbif_facts(self, gbif_keys: Mapping[str, str]) -> None:
        client = self.clients["gbif"]

        def fetch_batch(batch: list[str]) -> dict[str, list[Statement]]:
            fetched = gbif.fetch_descriptions(client, batch[0])
            excerpts = (
                statement._replace(text=extract_flower_sentences(*statement.text.split("\t", 1)))
                for statement in fetched
            )
            return {batch[0]: sorted({statement for statement in excerpts if statement.text})}

        names = self._reuse_stored_facts(client, sorted(gbif_keys))
        results = self._fetch_statements(
            client, "descriptions", [gbif_keys[name] for name in names], 1, fetch_batch
        )
        self._record_results(client, {name: results[gbif_keys[name]] for name in names})

    def gather_wikidata_facts(self, names: list[str]) -> None:
        client = self.clients["wikidata"]

        def fetch_batch(batch: list[str]) -> dict[str, list[Statement]]:
            spellings = {
                name: [name, name.replace(f"{HYBRID} ", HYBRID), name.replace(f"{HYBRID} ", "")]
                for name in batch
            }
            return wikidata.fetch_statements(client, spellings)

        pending_names = self._reuse_stored_facts(client, names)
        self._record_results(
            client,
            self._fetch_statements(
                client, "colors", pending_names, wikidata.BATCH_SIZE, fetch_batch
            ),
        )

    def gather_inaturalist_facts(self, names: list[str]) -> None:
        client = self.clients["inaturalist"]
        wikidata_ids = {
            name: int(row["text"])
            for name in names
            for row in self.facts.get((name, wikidata.WIKIDATA.name), ())
            if row["kind"] == "inaturalist_id"
        }
        ids = resolve_inaturalist_ids(
            client, self._reuse_stored_facts(client, names), wikidata_ids, self._refresh
        )

        def fetch_batch(citation: str, batch: list[str]) -> dict[str, list[Statement]]:
            fetched = inaturalist.fetch_statements(client, list(map(int, batch)))
            return {
                str(id_): [Statement("inaturalist_id", str(id_), citation), *statements]
                for id_, statements in fetched.items()
            }

        # A subspecies in its species' batch would take those observations away from it.
        for topic, citation in (("traits", ""), ("infraspecific traits", _INFRASPECIFIC)):
            group = {
                name: id_ for name, id_ in ids.items() if _is_infraspecific(name) == bool(citation)
            }
            queries = sorted({str(id_) for id_ in group.values() if isinstance(id_, int)})
            results = self._fetch_statements(
                client,
                topic,
                queries,
                inaturalist.TRAIT_BATCH_SIZE,
                functools.partial(fetch_batch, citation),
            )
            self._record_results(
                client,
                {
                    name: results[str(id_)] if isinstance(id_, int) else id_
                    for name, id_ in group.items()
                },
            )

    def _fetch_statements(
        self,
        client: Client,
        topic: str,
        queries: list[str],
        batch_size: int,
        fetch_batch: Callable[[list[str]], Mapping[str, list[Statement]]],
    ) -> dict[str, Any]:
        return fetch_with_cache(
            client, topic, self._refresh, queries, batch_size, fetch_batch, validate_statements
        )

    def _reuse_stored_facts(self, client: Client, names: list[str]) -> list[str]:
        """Reuse the stored rows that are current, and return the names that have none."""
        for key in ((name, client.name) for name in names):
            rows = self._stored_facts.get(key)
            if rows and rows[0]["refresh"] == self._refresh and not any(map(_lacks_organs, rows)):
                self.facts[key] = rows
        return [name for name in names if (name, client.name) not in self.facts]

    def _record_results(self, client: Client, results: Mapping[str, Any]) -> None:
        for name, result in results.items():
            key = name, client.name
            if has_failed := isinstance(result, ServiceError):
                self.failures[str(result)] += 1
                statements = [Statement(FAILED, str(result))]
            else:
                statements = [
                    Statement(ANSWERED, ""),
                    *(Statement(*statement) for statement in result or ()),
                ]
            common_fields = {"name": name, "service": client.name, "refresh": self._refresh}
            rows = [common_fields | statement._asdict() for statement in statements]
            self.facts[key] = self._stored_facts.get(key, rows) if has_failed else rows
