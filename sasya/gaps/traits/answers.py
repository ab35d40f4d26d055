"""Query a service in batches, and cache each result locally, so that a run can resume."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import batched
from typing import Any

from sasya.core.local_cache import open_store
from sasya.core.parallel import show_progress
from sasya.sources.http.client import Client
from sasya.sources.http.fields import parse_integer, parse_list, parse_text
from sasya.sources.http.rate_limit import ServiceError

_WEEK_SECONDS = 7 * 86_400
# A key keeps its first value, and entries without this suffix were stored unvalidated.
_VALIDATED_SUFFIX = " validated"


def validate_statements(result: Any) -> None:
    for *texts, observation_count in parse_list(result):
        _kind, _text, _citation, _link = map(parse_text, texts)
        parse_integer(observation_count, bit_count=31)


def validate_taxon_id(result: Any) -> None:
    if result is not None:
        parse_integer(result)


def _is_valid(entry: bytes, validate: Callable[[Any], None]) -> bool:
    try:
        validate(json.loads(entry))
    except ValueError, TypeError:
        return False
    return True


def fetch_with_cache(
    client: Client,
    topic: str,
    refresh: int,
    queries: Sequence[str],
    batch_size: int,
    fetch_batch: Callable[[list[str]], Mapping[str, Any]],
    validate: Callable[[Any], None],
) -> dict[str, Any]:
    """Return each query's result as JSON values, or the `ServiceError` that its batch raised.

    A cached result for which `validate` raises `ValueError` is requested again.
    """

    def make_key(query: str, week: float) -> str:
        return json.dumps([client.url, topic, refresh, int(week), query])

    # Entries expire after the following week, so that a new project gets recent results.
    week = time.time() // _WEEK_SECONDS
    with open_store("service-answers-v1") as store:
        query_by_key = {
            make_key(query, cache_week) + suffix: query
            for cache_week in (week - 1, week)
            for suffix in ("", _VALIDATED_SUFFIX)
            for query in queries
        }
        cached = {
            key: entry
            for key, entry in store.get(list(query_by_key)).items()
            if _is_valid(entry, validate)
        }
        results = {
            query: json.loads(cached[key]) for key, query in query_by_key.items() if key in cached
        }

        uncached = [query for query in queries if query not in results]
        batches = [list(group) for group in batched(uncached, batch_size, strict=False)]
        for batch in show_progress(batches, len(batches), f"{client.name} {topic}", "batch"):
            try:
                serialized = {
                    query: json.dumps(result) for query, result in fetch_batch(batch).items()
                }
            except ServiceError as error:
                results |= dict.fromkeys(batch, error)
            else:
                store.put(
                    (make_key(query, week) + _VALIDATED_SUFFIX, text.encode())
                    for query, text in serialized.items()
                )
                results |= {query: json.loads(text) for query, text in serialized.items()}
    return results
