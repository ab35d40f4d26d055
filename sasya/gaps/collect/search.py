"""Candidates for one gap, from both services."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sasya.core.iteration import interleave_round_robin
from sasya.gaps.plant_axes import COLOR
from sasya.gaps.services import gbif, inaturalist
from sasya.gaps.services.inaturalist_terms import get_search_organ
from sasya.gaps.services.records import Candidate
from sasya.gaps.traits.facts import Row
from sasya.gaps.traits.resolve import resolve_classes, resolve_inaturalist_ids
from sasya.sources.http.client import Client, ServiceUrls
from sasya.sources.http.rate_limit import ServiceError


class Target(NamedTuple):
    """One taxon's id at each service."""

    gbif_key: str
    inaturalist_id: int | None


class Search:
    """A failure is counted in `failures`, and the other searches continue."""

    def __init__(
        self,
        licenses: Collection[str],
        use_large_size: bool,
        contact: str | None,
        refresh: int,
        urls: ServiceUrls,
    ) -> None:
        services = gbif.GBIF, gbif.PHOTO_HOST, inaturalist.INATURALIST, inaturalist.PHOTO_HOST
        self.clients = {service.name: Client(service, contact, urls) for service in services}
        self._gbif, _, self._inaturalist, _ = self.clients.values()
        self._licenses, self._use_large_size, self._refresh = licenses, use_large_size, refresh
        self.failures: Counter[str] = Counter()

    @property
    def is_down(self) -> bool:
        """Whether neither service can deliver a photo any more."""
        outages = [client.outage for client in self.clients.values()]
        gbif_outages, inaturalist_outages = outages[:2], outages[2:]
        return any(gbif_outages) and any(inaturalist_outages)

    def resolve_target(self, species: str, taxon: Row | None, known_id: int | None) -> Target | str:
        """Return the taxon to search for, or the reason why there is none."""
        if not taxon or taxon["status"] in ("failed", "not asked"):
            taxon = resolve_classes(self._gbif, [species], self._refresh)[species]
        if taxon["status"] == "failed":
            self.failures[taxon["note"]] += 1
        if not taxon.get("gbif_key"):
            return str(taxon["note"])
        if taxon["variety"]:
            return f"the services cannot tell it from other {taxon['accepted_name']}"
        for name in dict.fromkeys([taxon["accepted_name"], taxon["matched_name"]]):
            inaturalist_id = (
                known_id
                or resolve_inaturalist_ids(self._inaturalist, [name], {}, self._refresh)[name]
            )
            if isinstance(inaturalist_id, ServiceError):
                self.failures[str(inaturalist_id)] += 1
            elif inaturalist_id:
                return Target(taxon["gbif_key"], inaturalist_id)
        return Target(taxon["gbif_key"], None)

    def iterate_candidates(self, target: Target, axis: str, value: str) -> Iterator[Candidate]:
        """Yield photos tagged with the color first, then the other searches in round-robin."""
        organ, color = get_search_organ(axis, value), value if axis == COLOR else ""
        options = self._licenses, self._use_large_size
        by_color, by_organ, unfiltered = (
            inaturalist.create_photo_searches(
                self._inaturalist, target.inaturalist_id, organ, color, *options
            )
            if target.inaturalist_id
            else ([], [], [])
        )
        gbif_search = gbif.search_photos(self._gbif, target.gbif_key, *options)
        # Photos annotated with the organ match more often, so those searches have triple weight.
        for searches in (by_color, [*by_organ * 3, *unfiltered, gbif_search]):
            yield from interleave_round_robin(map(self._stop_on_failure, searches))

    def _stop_on_failure(self, search: Iterator[Candidate]) -> Iterator[Candidate]:
        """Yield from `search` until its service or photo host fails, and count that failure."""
        try:
            for candidate in search:
                if outage := self.clients[candidate.host].outage:
                    self.failures[outage] += 1
                    return
                yield candidate
        except ServiceError as error:
            self.failures[str(error)] += 1
