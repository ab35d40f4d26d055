"""Requests and time for the traits of 3,819 species.

    python -m benchmarks.traits_requests

The services are the tests' loopback server, and the clock is simulated: a wait costs its seconds,
and each reply takes `--latency`. The request count is exact; the minutes depend on that option.
"""

import itertools
import os
import random
import string
import tempfile
import time
from collections import Counter

import click
import pytest

from sasya.gaps.sourcing.expected import build_expectations
from sasya.gaps.sourcing.words import Vocabulary
from sasya.gaps.traits.gather import gather_traits
from tests.loopback import ALL_SERVICES, COLOR_WORDS, Clock, Loopback, Observation

_DESCRIPTION = "Leaves green, with white hairs. Corolla white or pink, spotted red; anthers yellow."


@click.command(help=__doc__)
@click.option("--species", default=3819)
@click.option("--latency", default=0.3, help="Seconds per response.")
@click.option("--with-id", default=0.9, help="Share of species whose iNaturalist id Wikidata has.")
@click.option("--color-fields", default=5, help="Observations with a color field, per species.")
def main(species: int, latency: float, with_id: float, color_fields: int) -> None:
    server, rng = Loopback(), random.Random(0)
    endings = itertools.islice(itertools.product(string.ascii_lowercase, repeat=4), species)
    names = [f"Planta fict{''.join(letters)}" for letters in endings]
    for name in names:
        observations = [
            Observation({"Flower Color": "white"}, "flower") for _ in range(color_fields)
        ]
        has_id = rng.random() < with_id
        server.add_plant(
            name, descriptions=[_DESCRIPTION], observations=observations, wikidata_has_id=has_id
        )

    with tempfile.TemporaryDirectory() as cache, pytest.MonkeyPatch.context() as patch:
        os.environ.update(server.env, SASYA_CACHE_DIR=cache)
        clock, answer = Clock(patch), server.build_response
        patch.setattr(
            server, "build_response", lambda *request: time.sleep(latency) or answer(*request)
        )
        first_run = gather_traits(names, ALL_SERVICES, 0, "benchmark")
    server.close()
    assert not first_run.failures, first_run.failures
    by_service = Counter(request.path.split("/")[1] for request in server.log)
    print(f"first run: {first_run.request_count:,} requests {dict(by_service)}")
    print(
        f"  {clock.elapsed_seconds / 60:.0f} simulated minutes, "
        f"{server.bytes_sent / 1e6:.0f} MB of JSON"
    )

    with tempfile.TemporaryDirectory() as cache:
        os.environ["SASYA_CACHE_DIR"] = cache
        start, stored_tables = (
            time.process_time(),
            (first_run.taxa.to_pylist(), first_run.facts.to_pylist()),
        )
        second_run = gather_traits(names, ALL_SERVICES, 0, "benchmark", *stored_tables)
        print(
            f"rerun: {second_run.request_count} requests, "
            f"{time.process_time() - start:.1f} s of CPU"
        )
    vocabularies = {"color": Vocabulary([], COLOR_WORDS), "organ": Vocabulary.from_organs([])}
    start = time.process_time()
    build_expectations(names, first_run.taxa, first_run.facts, {}, vocabularies, 2)
    print(f"reading colors from the facts: {time.process_time() - start:.1f} s of CPU")


if __name__ == "__main__":
    main()
