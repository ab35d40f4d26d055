"""GBIF, Wikidata and iNaturalist on a loopback port, serving their recorded responses.

A response is either replayed as recorded (`replay`), or is a recorded one with the values of a
synthetic plant filled in (`add`). Real hosts in either are rewritten to this server.
"""

import hashlib
import json
import re
import threading
import time
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from ruamel.yaml import YAML

from tests.helpers import ROOT, SHARED

RESPONSE_DIRECTORY = SHARED / "services" / "replies"
HOSTS = {
    "gbif": "https://api.gbif.org",
    "wikidata": "https://query.wikidata.org",
    "inaturalist": "https://api.inaturalist.org",
    "inaturalist_photos": "https://inaturalist-open-data.s3.amazonaws.com",
}
ALL_SERVICES = ["gbif", "wikidata", "inaturalist"]
COLOR_WORDS = YAML(typ="safe").load(ROOT / "params.yaml")["traits"]["color_words"]
CC_BY_URL = "http://creativecommons.org/licenses/by/4.0/"
_ORGAN_BY_TERM_ID = {"13": "flower", "14": "fruit", "38": "leaf"}


def load_recorded_response(name):
    return json.loads((RESPONSE_DIRECTORY / f"{name}.json").read_bytes())


def strip_name(name):
    """A name without authors, rank marker or hybrid sign."""
    words = re.sub(r"\xd7 ?|\b(subsp|var|f)\. ", "", name).split()
    return " ".join(
        [words[0], *(word for word in words[1:3] if word.islower() and "." not in word)]
    )


@dataclass
class Observation:
    """`photos` holds (bytes, license code) pairs."""

    fields: dict = field(default_factory=dict)
    organ: str = ""
    photos: list = field(default_factory=list)
    captive: bool = False
    id: int = 0


@dataclass
class Plant:
    name: str
    authors: str = "L."
    synonyms: tuple = ()
    descriptions: tuple = ()
    wikidata: tuple = ()
    wikidata_has_id: bool = True
    observations: list = field(default_factory=list)
    gbif_photos: list = field(default_factory=list)
    id: int = 0


@dataclass
class Request:
    path: str
    query: dict
    user_agent: str
    timestamp: float


class Loopback(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        # Cached results and rate limits are keyed by URL, and ports are reused.
        self.url = f"http://127.0.0.1:{self.server_port}/{uuid.uuid4().hex}"
        self.env = {f"SASYA_{name.upper()}_URL": f"{self.url}/{name}" for name in HOSTS}
        self.plants, self.names, self.files, self.log, self.faults = {}, {}, {}, [], []
        self.page_limit, self.bytes_sent, self._last_id = 200, 0, 1000
        self._match = load_recorded_response("gbif/match_v2_exact")
        self._description = load_recorded_response("gbif/descriptions_passer")["results"][0]
        self._occurrence = load_recorded_response("gbif/occurrence_media_cycas")["results"][0]
        self._taxon = load_recorded_response("inaturalist/taxa_search_tussilago")["results"][0]
        self._observation = load_recorded_response("inaturalist/observation_ceanothus")["results"][
            0
        ]
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients disconnect on purpose, and a server bug surfaces as a failed request."""

    def add_plant(self, name, **details):
        plant = Plant(name, **details)
        for each in (plant, *plant.observations):
            each.id = self._last_id = self._last_id + 1
        self.plants[plant.id] = plant
        self.names |= {strip_name(each): plant for each in (name, *plant.synonyms)}
        return plant

    def inject_faults(self, pattern, *faults, forever=False):
        """Answer the next requests whose URL matches `pattern` with `faults`, one each.

        A fault is a status, (status, headers, body), "hang", "drip", "slow_headers", "cut" or
        "trace".
        """
        self.faults.append((pattern, list(faults), forever))

    def replay(self, pattern, *names):
        bodies = [(200, {}, (RESPONSE_DIRECTORY / f"{name}.json").read_bytes()) for name in names]
        self.inject_faults(pattern, *bodies, forever=len(names) == 1)

    def find_requests(self, pattern):
        return [request for request in self.log if re.search(pattern, request.path)]

    def take_fault(self, url):
        for pattern, faults, forever in self.faults:
            if faults and re.search(pattern, url):
                return faults[0] if forever else faults.pop(0)
        return None

    def build_response(self, path, query):
        """JSON values, a photo's bytes, or None for 404."""
        routes = {
            r"/gbif/v2/species/match": self._serve_gbif_match,
            r"/gbif/v1/species/(\d+)/descriptions": self._serve_gbif_descriptions,
            r"/gbif/v1/occurrence/search": self._serve_gbif_occurrences,
            r"/wikidata/sparql": self._serve_sparql,
            r"/inaturalist/v1/taxa(?:/([\d,]+))?": self._serve_taxa,
            r"/inaturalist/v1/observations": self._serve_observations,
            r"/inaturalist/v1/observations/species_counts": self._serve_species_counts,
        }
        for pattern, route in routes.items():
            if match := re.fullmatch(pattern, path):
                return route(query, *match.groups())
        return self.files.get(
            re.sub(r"large\.|1024x", lambda m: _STORED_SIZE_BY_REQUESTED[m[0]], path)
        )

    def _serve_gbif_match(self, query):
        requested_name = strip_name(query["scientificName"])
        if not (plant := self.names.get(requested_name)):
            is_infraspecific = " ".join(requested_name.split()[:2]) in self.names
            return load_recorded_response(
                "gbif/match_v2_higherrank" if is_infraspecific else "gbif/match_v2_none"
            )
        rank = "SPECIES" if len(strip_name(plant.name).split()) == 2 else "VARIETY"
        usage = {"key": str(plant.id), "name": f"{plant.name} {plant.authors}", "rank": rank}
        usage |= {"canonicalName": strip_name(plant.name), "authorship": plant.authors}
        usage = self._match["usage"] | usage
        if requested_name == strip_name(plant.name):
            return self._match | {"usage": usage}
        overrides = {
            "key": "1",
            "name": f"{requested_name} L.",
            "canonicalName": requested_name,
            "status": "SYNONYM",
        }
        return self._match | {"usage": usage | overrides, "acceptedUsage": usage, "synonym": True}

    def _build_gbif_page(self, rows, query):
        offset, limit = int(query["offset"]), min(int(query["limit"]), self.page_limit)
        page = {"offset": offset, "limit": limit, "endOfRecords": offset + limit >= len(rows)}
        return page | {"results": rows[offset : offset + limit]}

    def _serve_gbif_descriptions(self, query, key):
        texts = self.plants[int(key)].descriptions if int(key) in self.plants else ()
        common_fields = {"type": "description", "language": "eng", "source": "A flora"}
        return self._build_gbif_page(
            [self._description | common_fields | {"description": t} for t in texts], query
        )

    def _serve_gbif_occurrences(self, query):
        plant, rows = self.plants[int(query["taxonKey"])], []
        for number, (data, license_url) in enumerate(plant.gbif_photos, plant.id * 10_000):
            url = f"{self.url}/publisher/../../{number}.exe"
            digest = hashlib.md5(url.encode()).hexdigest()
            self.files[f"/gbif/v1/image/cache/500x/occurrence/{number}/media/{digest}"] = data
            media = self._occurrence["media"][0] | {"identifier": url, "license": license_url}
            rows.append(self._occurrence | {"key": number, "datasetKey": "other", "media": [media]})
        return self._build_gbif_page(rows, query)

    def _serve_sparql(self, query):
        values = re.search(r"VALUES \?name \{ (.*) \} \?taxon", query["query"])[1]
        bindings = []
        for name in map(json.loads, re.findall(r'"(?:[^"\\]|\\.)*"', values)):
            if (plant := self.names.get(strip_name(name))) and name == plant.name:
                row = {
                    "name": {"type": "literal", "value": name},
                    "taxon": _build_wikidata_item(plant.id),
                }
                if plant.wikidata_has_id:
                    row["inat"] = {"type": "literal", "value": str(plant.id)}
                labels = [{"type": "literal", "xml:lang": "en", "value": c} for c in plant.wikidata]
                bindings += [
                    row | {"color": _build_wikidata_item(943), "colorLabel": c} for c in labels
                ] or [row]
        return load_recorded_response("wikidata/single_var_sparql_results") | {
            "results": {"bindings": bindings}
        }

    def _build_taxon(self, plant, **changes):
        lineage = [*self._taxon["ancestor_ids"][:-1], plant.id]
        overrides = {"id": plant.id, "name": plant.name, "ancestor_ids": lineage}
        rank_level = 10 if len(strip_name(plant.name).split()) == 2 else 5
        return self._taxon | overrides | {"rank_level": rank_level} | changes

    def _find_plants(self, ids):
        return [self.plants[id_] for id_ in map(int, ids.split(",")) if id_ in self.plants]

    def _serve_taxa(self, query, ids):
        if ids:
            assert len(ids.split(",")) <= 30
            return _build_inaturalist_page(
                [self._build_taxon(plant) for plant in self._find_plants(ids)]
            )
        plant = self.names.get(query["q"])
        return _build_inaturalist_page(
            [self._build_taxon(plant, matched_term=query["q"])] if plant else []
        )

    def _filter_observations(self, query):
        def matches_query(observation):
            fields = ((key[6:], value) for key, value in query.items() if key.startswith("field:"))
            licenses = query.get("photo_license", "").split(",")
            return (
                observation.id > int(query.get("id_above", 0))
                and all(
                    k in observation.fields and v in ("", observation.fields[k].lower())
                    for k, v in fields
                )
                and _ORGAN_BY_TERM_ID.get(query.get("term_value_id"), observation.organ)
                == observation.organ
                and (licenses == [""] or any(code in licenses for _, code in observation.photos))
                and ("quality_grade" if observation.captive else "captive") not in query
            )

        plants = self._find_plants(query["taxon_id"])
        return [
            (plant, observation)
            for plant in plants
            for observation in plant.observations
            if matches_query(observation)
        ]

    def _serve_observations(self, query):
        matches, rows = sorted(self._filter_observations(query), key=lambda pair: pair[1].id), []
        for plant, observation in matches[: min(int(query["per_page"]), self.page_limit)]:
            photos = []
            for number, (data, code) in enumerate(observation.photos, observation.id * 100):
                self.files[f"/inaturalist_photos/photos/{number}/medium.jpg"] = data
                url = f"{HOSTS['inaturalist_photos']}/photos/{number}/square.jpg"
                overrides = {"id": number, "license_code": code, "url": url}
                photos.append(self._observation["photos"][0] | overrides)
            cell = self._observation["ofvs"][0]
            ofvs = [
                cell | {"name": name, "value": value} for name, value in observation.fields.items()
            ]
            overrides = {
                "id": observation.id,
                "taxon": self._build_taxon(plant),
                "photos": photos,
                "ofvs": ofvs,
            }
            rows.append(self._observation | overrides)
        return _build_inaturalist_page(rows) | {"total_results": len(matches)}

    def _serve_species_counts(self, query):
        # The real service aggregates by `min_species_taxon_id`, which is never below a species.
        species_names = (
            strip_name(plant.name).split()[:2] for plant, _ in self._filter_observations(query)
        )
        ids = [self.names[" ".join(words)].id for words in species_names]
        taxa = {id_: self._build_taxon(self.plants[id_]) for id_ in ids}
        rows = [{"count": ids.count(id_), "taxon": taxon} for id_, taxon in taxa.items()]
        return _build_inaturalist_page(rows) | {"per_page": 500}


_STORED_SIZE_BY_REQUESTED = {"large.": "medium.", "1024x": "500x"}


def _build_wikidata_item(number):
    return {"type": "uri", "value": f"http://www.wikidata.org/entity/Q{number}"}


def _build_inaturalist_page(results):
    return load_recorded_response("inaturalist/observations_empty") | {
        "total_results": len(results),
        "results": results,
    }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, parts = self.server, urlsplit("/" + self.path.split("/", 2)[2])
        query = dict(parse_qsl(parts.query, keep_blank_values=True))
        server.log.append(
            Request(unquote(parts.path), query, self.headers["User-Agent"], time.time())
        )
        fault = server.take_fault(unquote(self.path))
        if isinstance(fault, int | tuple):
            status, headers, body = fault if isinstance(fault, tuple) else (fault, {}, b"<html>")
        else:
            body = server.build_response(unquote(parts.path), query)
            status, headers = 404 if body is None else 200, {}
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        for name, host in HOSTS.items():
            body = body.replace(host.encode(), f"{server.url}/{name}".encode())
        if fault == "trace":  # How a Wikidata query times out.
            body = body[: len(body) // 2] + b"\njava.util.concurrent.TimeoutException"
        if fault == "hang":
            self.rfile.read(1)  # Blocks until the client times out.
            return
        if fault == "slow_headers":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Padding: ")
            for _ in range(500):
                self.wfile.write(b"x")
                threading.Event().wait(0.02)
            return
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        server.bytes_sent += len(body)
        if fault == "drip":
            for index in range(len(body)):
                self.wfile.write(body[index : index + 1])
                threading.Event().wait(0.02)
        else:
            self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)


class Clock:
    """Replaces `time.time` and `time.sleep`, so that a sleep advances the time instantly."""

    def __init__(self, patch):
        self.elapsed_seconds, start = 0.0, time.time()
        patch.setattr(time, "time", lambda: start + self.elapsed_seconds)
        patch.setattr(time, "sleep", self._sleep)

    def _sleep(self, seconds):
        self.elapsed_seconds += seconds


@pytest.fixture
def services(monkeypatch):
    """Points every service and photo URL at a new loopback server."""
    if not RESPONSE_DIRECTORY.is_dir():
        pytest.skip("needs the recorded replies in ../shared/services")
    server = Loopback()
    for name, url in server.env.items():
        monkeypatch.setenv(name, url)
    yield server
    server.close()


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)
