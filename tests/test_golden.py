"""Values that 0.2.0 computes and stores. A change to one moves a split or voids stored data."""

import hashlib
import json

import numpy as np
import pytest

import sasya
from sasya.core import schemas
from sasya.core.names import derive_seed
from sasya.core.schemas import AUDIT, FACTS, FINDINGS, PRETRAINING_PHOTOS, TAXA, TOPICS, VARIANTS
from sasya.curate.split.assign import assign_splits
from sasya.curate.split.params import SplitParams
from sasya.embed.snapshot import EncoderId, create_record_dtype, write_snapshot
from sasya.gaps.collect.ledger import LedgerRow
from sasya.gaps.sourcing.contamination import UnexpectedColor
from sasya.gaps.sourcing.expected import Fact
from sasya.gaps.sourcing.shortfalls import Gap
from sasya.sources.images.rendition import Rendition
from tests.tables import create_photo_table, create_unit_vectors

FILE_COLUMNS = "photo_id source source_path species width height source_split observation license"
RELEASED_COLUMNS = [
    (schemas.SCAN, f"{FILE_COLUMNS} credit reason"),
    (schemas.PHOTOS, f"{FILE_COLUMNS} credit vector"),
    (schemas.CLUSTERS, "photo_id cluster duplicate_of scene"),
    (schemas.SPLIT, "photo_id split"),
    (schemas.ALLOCATION, "photo_id source source_path species split cluster group copies reason"),
    (schemas.QUOTAS, "species axis value supply floor files"),
    (schemas.MANIFEST, "path class_index copy photo_id species split license credit generated"),
    (TOPICS, "photo_id off_topic off_topic_score"),
    (AUDIT, "photo_id species duplicate_of excluded"),
    (FINDINGS, "kind species other_species source_path score action verdict detail rows"),
    (VARIANTS, "photo_id species anchor anchor_row purpose replaces_repeat model seed verdict"),
    (PRETRAINING_PHOTOS, "photo_id source source_path species split"),
    (TAXA, "species status matched_name accepted_name variety gbif_key checklist note refresh"),
    (FACTS, "name service kind text citation link observations refresh"),
]


def compute_digest(values):
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:12]


def test_seeds():
    assert (derive_seed("split", 0), derive_seed(0, "rosa canina")) == (4289107371, 2621385919)


def test_the_split():
    species = np.repeat(list("abcd"), [20, 40, 200, 900]).tolist()
    photos = create_photo_table(species, scene=np.arange(len(species)) // 2 * 2)
    sides = assign_splits(photos, SplitParams(test=0.05), 300)["split"].to_pylist()
    assert compute_digest(sides) == "631bf38aed3a"


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("balanced", "d3533065ac75"),
        ("recipe", "4c124c94b463"),
        ("kmeans", "3133beb9df54"),
        ("random", "c1c21aa912da"),
    ],
)
def test_the_picks(policy, expected):
    generator = np.random.default_rng(0)
    labels = np.repeat(["Rosa", "Tulipa", "Bellis"], [700, 150, 50])
    organs = generator.choice(
        ["flower", "leaf", "fruit", "ambiguous"], 900, p=[0.8, 0.08, 0.07, 0.05]
    )
    colors = generator.choice(["red", "white", "pink", None], 900, p=[0.7, 0.1, 0.1, 0.1])
    colors[organs != "flower"] = None
    rows = sasya.balance(
        create_unit_vectors(900), labels, 90, organs=organs, colors=colors, policy=policy
    )
    assert compute_digest(rows.tolist()) == expected


@pytest.mark.parametrize(("schema", "columns"), RELEASED_COLUMNS)
def test_tables_keep_their_released_columns(schema, columns):
    assert schema.version == 1 and set(columns.split()) <= set(schema.columns)


def test_csv_headers():
    headers = [" ".join(record._fields) for record in (LedgerRow, Gap, Fact, UnexpectedColor)]
    assert headers == [
        "path species license credit observation origin axis value format_version",
        "species axis value have need status priority evidence link",
        "species axis value source says citation link doubt",
        "species color photos expected source source_path",
    ]


def test_cache_names():
    assert EncoderId("model", "weights", "fast").fingerprint == "4fabef0dae7d518c"
    assert Rendition().store_name == "jpeg-v1-256px-q85"


def test_the_snapshot(tmp_path):
    records = np.zeros(1, create_record_dtype(4))
    write_snapshot(tmp_path / "e", EncoderId("m", "w", "fast"), ["0" * 32], lambda _: records)
    assert np.load(tmp_path / "e/00000.npy").dtype.descr == [
        ("photo_id", "|S32"),
        ("device", "|S4"),
        ("sketch", "|u1", (8, 8, 3)),
        ("vector", "<f2", (4,)),
    ]
    assert json.loads((tmp_path / "e/index.json").read_text()) == {
        "format_version": 1,
        "encoder": {"model": "m", "weights": "w", "quality": "fast", "preprocessing": 1},
        "dimensions": 4,
        "shards": {"00000.npy": [1, 6778268]},
    }


def test_classes_json(built):
    listing = json.loads((built.root / "data/dataset/classes.json").read_text())
    expected = {"index": 0, "folder": "Portulaca grandiflora", "species": "Portulaca grandiflora"}
    assert listing["format_version"] == 1 and listing["classes"][0] == expected
