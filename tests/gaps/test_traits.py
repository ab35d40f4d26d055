"""Resolving classes and gathering their facts: batching, resuming and failure reporting."""

import json
import time

import pytest

from sasya.core.errors import SasyaError
from sasya.core.local_cache import open_store
from sasya.core.params import parse_params
from sasya.gaps.params import TraitsParams
from sasya.gaps.services import gbif
from sasya.gaps.traits.gather import gather_traits
from sasya.gaps.traits.names import HYBRID as X
from sasya.gaps.traits.taxa import list_confirmed_synonyms
from tests.helpers import list_stages_run
from tests.loopback import ALL_SERVICES, Observation

pytestmark = pytest.mark.usefixtures("clock")


def gather_all_traits(species, refresh=0, stored_result=None):
    rows = (
        (stored_result.taxa.to_pylist(), stored_result.facts.to_pylist()) if stored_result else ()
    )
    return gather_traits(species, ALL_SERVICES, refresh, "test", *rows)


def select_facts(result, kind):
    rows = result.facts.to_pylist()
    return {(row["service"], row["text"]) for row in rows if row["kind"] == kind}


def test_classes_resolve_to_accepted_names(services):
    services.add_plant("Solanum lycopersicum", synonyms=["Lycopersicon esculentum"])
    services.add_plant(f"Mentha {X} piperita", wikidata=["lilac"])
    services.add_plant("Brassica oleracea")
    services.add_plant("Brassica oleracea var. italica")
    services.add_plant("Malus domestica", authors="Borkh.")
    tomato, cabbage = "Solanum lycopersicum", "Brassica oleracea"
    expected = {
        "solanum_lycopersicum": ("accepted", tomato, None),
        "Lycopersicon esculentum Mill.": ("synonym", tomato, None),
        "Solanum lycopersicum 'Roma'": ("accepted", tomato, "roma"),
        "Solanum lycopersicum 'Tigerella'": ("accepted", tomato, "tigerella"),
        "MENTHA X PIPERITA": ("accepted", f"Mentha {X} piperita", None),
        "Brassica oleracea": ("accepted", cabbage, None),
        "Brassica oleracea var. italica": ("accepted", f"{cabbage} var. italica", None),
        "Brassica oleracea subsp. ficta": ("accepted", cabbage, "ficta"),
        "malus domestica borkh": ("accepted", "Malus domestica", None),
        "Solanum lycopersicun": ("unmatched", None, None),
        "Rosa": ("unmatched", None, None),
    }
    result = gather_all_traits(expected)
    assert {
        row["species"]: (row["status"], row["accepted_name"], row["variety"])
        for row in result.taxa.to_pylist()
    } == expected
    pair = "Lycopersicon esculentum Mill.", "solanum_lycopersicum", tomato
    assert list_confirmed_synonyms(result.taxa) == [pair]
    assert select_facts(result, "color") == {("Wikidata", "lilac")}
    assert not any("Rosa" in str(request.query) for request in services.log)


def test_an_exact_match_of_another_name_is_no_match(services):
    services.replay("match", "gbif/match_v2_exact")
    assert gather_all_traits(["Helianthus annua"]).taxa["status"].to_pylist() == ["unmatched"]


def test_each_fact_keeps_its_source_and_original_text(services):
    services.add_plant(
        "Rosa alba",
        descriptions=["Stems green. Petals <i>cream</i>.", "A shrub."],
        wikidata=["mauve"],
        observations=[Observation({"Color of Flowers": "Crimson"}, "fruit")],
    )
    result = gather_all_traits(["Rosa alba"])
    assert select_facts(result, "description") == {("GBIF", "Petals cream.")}
    assert select_facts(result, "color") == {("Wikidata", "mauve"), ("iNaturalist", "crimson")}
    assert select_facts(result, "organ") == {("iNaturalist", "fruit")}
    assert {service for service, _ in select_facts(result, "answered")} == {
        "GBIF",
        "Wikidata",
        "iNaturalist",
    }


def test_a_stale_id_from_wikidata_is_not_trusted(services):
    rose, other = services.add_plant("Rosa alba"), services.add_plant("Bellis perennis")
    services.replay(f"taxa/{rose.id}", "inaturalist/taxon_babiana")
    ids = select_facts(gather_all_traits([rose.name, other.name]), "inaturalist_id")
    assert {text for service, text in ids if service == "iNaturalist"} == {"1001", "1002"}
    assert len(services.find_requests("v1/taxa$")) == 2


def test_requests_are_batched_and_an_interrupted_run_resumes(services, monkeypatch):
    names = [services.add_plant(f"Rosa {a}{b}a").name for a in "abcdef" for b in "mnopqrsuvw"]
    fetch_descriptions = gbif.fetch_descriptions

    def fetch_or_interrupt(client, key):
        if key == "1031":
            raise KeyboardInterrupt
        return fetch_descriptions(client, key)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(gbif, "fetch_descriptions", fetch_or_interrupt)
        gather_all_traits(names)
    first = gather_all_traits(names)
    counts = [
        len(services.find_requests(each)) for each in ("match", "descr", "sparql", "taxa", "observ")
    ]
    assert counts == [60, 60, 2, 4, 6]
    second = gather_all_traits(reversed(names))
    assert (second.request_count, second.taxa, second.facts) == (0, first.taxa, first.facts)


def test_stored_results_are_reused_until_a_refresh(services, monkeypatch, tmp_path):
    rose = services.add_plant("Rosa alba", wikidata=["white"])
    services.add_plant("Bellis perennis")
    first = gather_all_traits([rose.name])
    rose.wikidata = ["pink"]
    monkeypatch.setenv("SASYA_CACHE_DIR", str(tmp_path))  # A teammate's machine.
    assert gather_all_traits([rose.name], stored_result=first).request_count == 0
    services.log.clear()
    assert select_facts(
        gather_all_traits([rose.name, "Bellis perennis"], stored_result=first), "color"
    ) == {("Wikidata", "white")}
    assert not any("Rosa" in str(request.query) for request in services.log)
    assert select_facts(gather_all_traits([rose.name], 1, first), "color") == {("Wikidata", "pink")}

    services.inject_faults(".", 500, forever=True)
    failed = gather_all_traits([rose.name], 2, first)
    assert (failed.taxa, failed.facts) == (first.taxa, first.facts)
    assert failed.failures.total() == 4  # The name, and each service's facts.


def test_cached_results_expire(services):
    services.add_plant("Rosa alba")
    request_count = gather_all_traits(["Rosa alba"]).request_count
    time.sleep(15 * 86_400)
    assert gather_all_traits(["Rosa alba"]).request_count == request_count > 0


@pytest.mark.parametrize(
    ("url_pattern", "service"),
    [
        ("descriptions", "GBIF"),
        ("sparql", "Wikidata"),
        ("taxa", "iNaturalist"),
        ("counts", "iNaturalist"),
    ],
)
def test_a_failure_is_recorded_and_retried(services, url_pattern, service):
    services.add_plant("Rosa alba")
    services.inject_faults(url_pattern, 502, forever=True)
    failed = gather_all_traits(["Rosa alba"])
    assert select_facts(failed, "failed") == {(service, f"{service}: HTTP 502")}
    assert service not in {name for name, _ in select_facts(failed, "answered")}
    services.faults.clear()
    assert (
        len(select_facts(gather_all_traits(["Rosa alba"], stored_result=failed), "answered")) == 3
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"services": ["wikidata"], "contact": "x"}, "must include gbif"),
        ({"services": ALL_SERVICES}, "set traits.contact"),
        ({"contact": "a\r\nCookie: b"}, "one short line"),
        ({"color_words": {"red": ["rose"], "pink": ["Rose"]}}, "under both red and pink"),
        ({"urls": {"gbiff": None}}, "did you mean 'gbif'"),
        ({"urls": {"gbif": "example.invalid"}}, "gbif must be null or an http"),
        ({"urls": {"wikidata": "https://example.invalid/sparql"}}, "must omit '/sparql'"),
        ({"table": None}, "must name a file"),
        ({"table": ""}, "must name a file"),
    ],
)
def test_invalid_params_are_rejected_with_a_reason(values, message):
    with pytest.raises(SasyaError, match=message):
        parse_params(TraitsParams, {"table": "traits.csv"} | values, "traits")


def test_no_request_is_sent_by_default(project, services):
    assert "no service asked" in project.run_stage("traits")
    assert services.log == []


def test_a_color_words_change_reruns_only_gap_analysis(project, services):
    services.add_plant("Zinnia elegans", wikidata=["sky"])
    services.inject_faults("match.*Solanum", 404, forever=True)
    project.set_params({"traits.services": ALL_SERVICES, "traits.contact": "test"})
    output = project.run_dvc("repro", "gap-analysis")
    assert "FAILED lookups: 1 GBIF: HTTP 404" in output
    assert "words not in traits.color_words: 1 sky" in output
    unknown = project.read_table("sourcing.csv").query("status == 'unknown'")
    assert unknown[["species", "evidence"]].values.tolist() == [
        ["Solanum lycopersicum", "lookup failed (GBIF: HTTP 404)"]
    ]
    services.log.clear()
    project.set_params({"traits.color_words.blue": ["sky"]})
    assert list_stages_run(project.run_dvc("repro", "gap-analysis")) == {"gap-analysis"}
    blue = project.read_table("sourcing.csv").query("value == 'blue'")
    assert (blue.evidence.tolist(), services.log) == (["Wikidata: sky"], [])


def test_a_name_given_in_the_decisions_is_looked_up(project, services):
    services.add_plant("Zinnia violacea")
    project.set_params({"traits.services": ["gbif"]})
    rows = "action,photo,species,value\nmerge,,Zinnia elegans,Zinnia violacea\ncolor,a.jpg,,red\n"
    (project.root / "decisions.csv").write_text(rows)
    project.run_stage("traits")
    assert project.read_table("taxa.parquet").accepted_name.dropna().tolist() == ["Zinnia violacea"]


def test_a_null_table_is_explained_by_dvc_repro(project):
    project.set_params({"traits.table": None})
    assert "traits.table: must name a file" in project.run_dvc("repro", fails=True)


def test_urls_come_from_the_environment_and_otherwise_from_params(services, monkeypatch):
    services.add_plant("Rosa alba")
    assert gbif.GBIF.get_url({"gbif": f"{services.url}/unused"}) == f"{services.url}/gbif"
    urls = {"gbif": services.env["SASYA_GBIF_URL"] + "/"}
    monkeypatch.delenv("SASYA_GBIF_URL")
    assert gbif.GBIF.get_url({"gbif": None}) == "https://api.gbif.org"
    # A default on loopback, so that a regression cannot reach the public service.
    monkeypatch.setitem(vars(gbif.GBIF), "default_url", f"{services.url}/unused")
    result = gather_traits(["Rosa alba"], ["gbif"], 0, None, urls=urls)
    assert result.taxa["status"].to_pylist() == ["accepted"]


def test_a_subspecies_gets_its_own_organs_even_if_stored_without_them(services):
    services.add_plant("Brassica oleracea", observations=[Observation(organ="leaf")])
    variety = services.add_plant(
        "Brassica oleracea var. italica", observations=[Observation(organ="flower")] * 3
    )
    result = gather_all_traits([variety.name])
    facts = result.facts.to_pylist()
    organs = [(row["text"], row["observations"]) for row in facts if row["kind"] == "organ"]
    assert organs == [("flower", 3)]
    assert gather_all_traits([variety.name], stored_result=result).request_count == 0

    old_facts = [
        row | {"citation": ""} if row["service"] == "iNaturalist" else row
        for row in facts
        if row["kind"] != "organ"
    ]
    updated = gather_traits(
        [variety.name], ALL_SERVICES, 0, "test", result.taxa.to_pylist(), old_facts
    )
    assert updated.facts == result.facts


def test_only_invalid_cache_entries_are_requested_again(services):
    rose = services.add_plant("Rosa alba", descriptions=["Petals white."], wikidata=["white"])
    outdated = {"status": "unmatched", "note": "GBIF finds it ambiguous (provisionally_accepted)"}
    entries = {
        ("gbif", "names", rose.name): outdated,
        ("gbif", "descriptions", str(rose.id)): [["description", "Petals \ud800.", "", "", 0]],
        ("wikidata", "colors", rose.name): [["color", "mauve", "P2827", "", 0]],
        ("inaturalist", "traits", str(rose.id)): [["color", None, "", "", 2**40]],
    }
    week = int(time.time() // (7 * 86_400))
    with open_store("service-answers-v1") as store:
        for (service, topic, question), answer in entries.items():
            key = json.dumps([f"{services.url}/{service}", topic, 0, week, question])
            store.put([(key, json.dumps(answer).encode())])
    stored_taxa = [outdated | {"species": rose.name, "refresh": 0}]
    result = gather_traits([rose.name], ALL_SERVICES, 0, "test", stored_taxa)
    assert select_facts(result, "description") == {("GBIF", "Petals white.")}
    assert select_facts(result, "color") == {("Wikidata", "mauve")}
    assert gather_all_traits([rose.name]).request_count == 0


def replace_field(response, field, value):
    """Return a copy of `response` with `value` under every key named `field`, at any depth."""
    if isinstance(response, dict):
        return {
            k: value if k == field else replace_field(v, field, value) for k, v in response.items()
        }
    return (
        [replace_field(v, field, value) for v in response]
        if isinstance(response, list)
        else response
    )


REQUIRED_FIELDS = {
    "match": ["key", "name", "canonicalName", "rank", "status", "matchType", "classification"],
    "descriptions": ["results"],
    "sparql": ["value", "bindings"],
    "taxa": ["id", "name", "ancestor_ids", "rank_level", "results"],
    "observations": ["id", "value", "results"],
    "species_counts": ["count", "results"],
}
OPTIONAL_FIELDS = {"match": ["authorship"], "descriptions": ["description", "type", "source"]}


@pytest.mark.parametrize("endpoint", REQUIRED_FIELDS)
def test_an_invalid_field_fails_the_lookup_and_is_not_cached(services, monkeypatch, endpoint):
    observations = [Observation({"Flower Color": "white"}, "flower")]
    details = {"descriptions": ["Petals white."], "wikidata": ["white"], "wikidata_has_id": False}
    services.add_plant("Rosa alba", observations=observations, **details)
    expected, answer = gather_all_traits(["Rosa alba"]), services.build_response
    cases = [
        (field, value) for field in REQUIRED_FIELDS[endpoint] for value in (None, "a\ud800", {})
    ]
    cases += [(field, "Petals \udfff") for field in OPTIONAL_FIELDS.get(endpoint, ())]
    cases += [("count", 2**40), ("count", float("inf"))] * (endpoint == "species_counts")
    for refresh, (field, value) in enumerate(cases, 1):

        def corrupt_answer(path, query, field=field, value=value):
            response = answer(path, query)
            return replace_field(response, field, value) if path.endswith(endpoint) else response

        with monkeypatch.context() as patch:
            patch.setattr(services, "build_response", corrupt_answer)
            assert gather_all_traits(["Rosa alba"], refresh).failures, (field, value)
        facts = gather_all_traits(["Rosa alba"], refresh).facts
        assert facts.drop_columns("refresh") == expected.facts.drop_columns("refresh")
