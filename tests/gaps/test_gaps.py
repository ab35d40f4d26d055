"""The trait table, the expected values of each class, and the lists derived from them."""

import csv
from urllib.parse import parse_qs, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sasya.core.axes import Axis
from sasya.core.errors import SasyaError
from sasya.core.schemas import FACTS, TAXA
from sasya.curate.allocation.allocate import allocate_photos
from sasya.curate.allocation.params import AllocateParams
from sasya.gaps.plant_axes import list_plant_axis_values
from sasya.gaps.sourcing.contamination import list_unexpected_colors
from sasya.gaps.sourcing.expected import build_expectations
from sasya.gaps.sourcing.shortfalls import build_sourcing_list
from sasya.gaps.sourcing.trait_table import TraitRule, read_trait_table
from sasya.gaps.sourcing.words import create_vocabularies
from tests.loopback import COLOR_WORDS
from tests.tables import (
    PLANT_AXES,
    create_allocate_params,
    create_labeled_table,
    create_photo_table,
    create_unit_vectors,
)

LABELS = {axis.name: axis.values for axis in PLANT_AXES}
ROSE = "Rosa gallica"


def create_plant_vocabularies():
    return create_vocabularies(LABELS, COLOR_WORDS)


def create_fact_row(service, kind, text, observations=0):
    common_fields = {"name": ROSE, "citation": "", "link": f"{service}/{text}", "refresh": 0}
    return common_fields | {
        "service": service,
        "kind": kind,
        "text": text,
        "observations": observations,
    }


@pytest.fixture(scope="module")
def analyze_gaps(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "traits.csv"

    def run_analysis(photos, facts=(), table="", name=ROSE, variety=None):
        """`photos` counts training flowers by color. Returns gaps and unexpected colors."""
        path.write_text(f"species,colors,organs\n{table}", "utf-8")
        taxon = {"species": name, "status": "accepted", "accepted_name": ROSE, "variety": variety}
        taxa, vocabularies = TAXA.from_rows([taxon] if facts else []), create_plant_vocabularies()
        table = read_trait_table(path, vocabularies)
        expectations = build_expectations(
            [name], taxa, FACTS.from_rows(facts), table, vocabularies, 2
        )
        photo_table = create_labeled_table(photos, name)
        params = create_allocate_params(100)
        result = allocate_photos(
            photo_table, create_unit_vectors(len(photo_table)), PLANT_AXES, params
        )
        gaps = build_sourcing_list(result.photos, result.quotas, expectations, PLANT_AXES, params)
        unexpected = list_unexpected_colors(result.photos, expectations, PLANT_AXES, params)
        return {gap.value: gap for gap in gaps}, unexpected

    return run_analysis


def summarize_gaps(gaps):
    return {value: (gap.status, gap.have, gap.need) for value, gap in gaps.items()}


def test_without_table_or_services_floors_are_listed_and_colors_are_unknown(analyze_gaps):
    gaps, unexpected = analyze_gaps({"red": 200, "pink": 3})
    assert summarize_gaps(gaps) == {"pink": ("scarce", 3, 5), "any": ("unknown", 0, 0)}
    assert (gaps["pink"].evidence, unexpected) == ("floor", [])
    assert parse_qs(urlsplit(gaps["pink"].link).query)["taxon_name"] == [ROSE]


def analyze_axis(axis, labels, table_path):
    """Return the gaps and unexpected colors of a project with one `axis`, whose floor is 0.2."""
    columns = {axis.name: labels, axis.confidence_column: [1.0] * len(labels)}
    photos = create_photo_table([ROSE] * len(labels), **columns)
    params = AllocateParams(**{"cap": 50, f"{axis.name}_floor": 0.2})
    result = allocate_photos(photos, create_unit_vectors(len(labels)), [axis], params)
    table_path.write_text(f"species,colors,organs\n{ROSE},red/white,fruit\n")
    vocabularies = create_vocabularies(list_plant_axis_values(result.photos, [axis]), COLOR_WORDS)
    table = read_trait_table(table_path, vocabularies)
    expectations = build_expectations(
        [ROSE], TAXA.from_rows([]), FACTS.from_rows([]), table, vocabularies, 2
    )
    gaps = build_sourcing_list(result.photos, result.quotas, expectations, [axis], params)
    return gaps, list_unexpected_colors(result.photos, expectations, [axis], params)


def test_a_project_without_plant_axes_lists_only_its_own_floors(tmp_path):
    labels = ["north"] * 80 + ["south"] * 3
    gaps, unexpected = analyze_axis(Axis("site"), labels, tmp_path / "traits.csv")
    assert gaps == [(ROSE, "site", "south", 3, 7, "scarce", 0.7, "floor", "")]
    assert unexpected == []


def test_the_floor_of_an_absent_color_counts_files_without_a_color(tmp_path):
    axis, labels = Axis("color", ("red", "white")), ["red"] * 40 + [None] * 40
    gaps, _ = analyze_axis(axis, labels, tmp_path / "traits.csv")
    assert [(gap.value, gap.status, gap.need) for gap in gaps] == [("white", "missing", 10)]


def test_missing_scarce_and_unexpected_colors_are_distinguished(analyze_gaps):
    facts = [
        create_fact_row("Wikidata", "color", "crimson"),
        create_fact_row("Wikidata", "color", "cream"),
        create_fact_row(
            "GBIF", "description", "Petals white, mauve or green.\nPetals with yellow hairs."
        ),
        create_fact_row("iNaturalist", "inaturalist_id", "77"),
        create_fact_row("iNaturalist", "organ", "fruit", 9),
    ]
    gaps, unexpected = analyze_gaps({"red": 200, "blue": 20, "purple": 1}, facts)
    assert list(summarize_gaps(gaps).items()) == [
        ("white", ("missing", 0, 8)),
        ("fruit", ("missing", 0, 15)),
        ("purple", ("scarce", 1, 7)),
    ]
    assert gaps["white"].evidence == "GBIF: Petals white, mauve or green.; Wikidata: cream"
    assert "?taxon_id=77&term_id=12&term_value_id=13&" in gaps["white"].link
    assert [each[:4] for each in unexpected] == [(ROSE, "blue", 20, "green, purple, red, white")]


def test_a_rarely_observed_color_is_neither_missing_nor_unexpected(analyze_gaps):
    observation_counts = {"red": 400, "pink": 30, "blue": 3, "white": 1}
    facts = [
        create_fact_row("iNaturalist", "color", color, count)
        for color, count in observation_counts.items()
    ]
    gaps, unexpected = analyze_gaps({"red": 200, "blue": 20}, facts)
    assert (list(gaps), unexpected) == (["pink"], [])
    assert gaps["pink"].link == "iNaturalist/pink"


def test_a_failed_lookup_makes_the_colors_unknown(analyze_gaps):
    facts = [
        create_fact_row("Wikidata", "color", "red"),
        create_fact_row("GBIF", "failed", "GBIF: HTTP 500"),
    ]
    gaps, unexpected = analyze_gaps({"red": 200, "blue": 20}, facts)
    assert (summarize_gaps(gaps), unexpected) == ({"any": ("unknown", 0, 0)}, [])
    assert gaps["any"].evidence == "lookup failed (GBIF: HTTP 500)"
    assert analyze_gaps({"red": 200}, facts, f"{ROSE},only red")[0] == {}


@pytest.mark.parametrize(
    ("row", "missing"),
    [
        ("", "white pink fruit"),
        ("rosa_gallica L.,yellow", "white pink fruit yellow"),
        ("Rosa gallica,not white", "pink fruit"),
        ('Rosa gallica,"yellow but not cream or pink",no fruit', "yellow"),
        ('Rosa gallica,"only red, blue",leaves', "blue fruit leaf"),
        ("Rosa gallica,none,none", ""),
        ("Rosa gallica var. lutea,only yellow", "white pink fruit yellow"),
        ("Rosa provincialis,not pink", "white fruit"),
        ("Rosa canina,blue", "white pink fruit"),
    ],
)
def test_the_table_adds_to_the_services_and_overrides_them(analyze_gaps, row, missing):
    facts = [
        create_fact_row("Wikidata", "color", "white, pink"),
        create_fact_row("iNaturalist", "organ", "fruit", 5),
    ]
    gaps, _ = analyze_gaps({"red": 200}, facts, row, name="Rosa provincialis")
    assert set(gaps) == set(missing.split())


def test_a_cultivar_does_not_require_the_colors_of_its_species(analyze_gaps):
    name, facts = "Rosa gallica 'Tuscany'", [create_fact_row("Wikidata", "color", "white")]
    gaps, _ = analyze_gaps({"red": 200}, facts, f"{ROSE},pink\n{name},purple", name, "tuscany")
    unknown = "unknown", 0, 0
    assert summarize_gaps(gaps) == {"purple": ("missing", 0, 8), "pink": unknown, "white": unknown}
    assert summarize_gaps(analyze_gaps({"red": 200}, [], f"{ROSE},pink", name)[0]) == {
        "pink": unknown
    }


@given(
    st.dictionaries(st.sampled_from(LABELS["color"]), st.integers(2, 60), min_size=1),
    st.sets(st.sampled_from(LABELS["color"]), min_size=1),
)
def test_missing_and_unexpected_colors_are_the_set_differences(
    analyze_gaps, photos, expected_colors
):
    gaps, unexpected = analyze_gaps(photos, table=f"{ROSE},{'/'.join(expected_colors)}")
    assert {
        v for v, gap in gaps.items() if gap.status == "missing"
    } == expected_colors - photos.keys()
    assert {each.color for each in unexpected} == photos.keys() - expected_colors
    assert all(gap.have == photos.get(v, 0) and gap.need > 0 for v, gap in gaps.items())
    priorities = [gap.priority for gap in gaps.values()]
    assert priorities == sorted(priorities, reverse=True)


@pytest.mark.parametrize(
    "text",
    [
        'species,colors\nRosa gallica,"red, white"\n',
        "\ufeffMy plants\r\n\r\nScientific Name;Flower colour\r\nrosa_gallica;Crimson / Cream\r\n",
        "taxon\tcolor\nRosa gallica L.\tred\nRosa gallica\tpale yellowish white\nBellis\tNA\n",
        'species,colors\nRosa gallica,"red\nwhite"\n',
        "species,colors\nRosa gallica,\"['red', 'white']\"\n",
        None,
    ],
)
def test_trait_table_formats_parse_identically(tmp_path, text):
    path, vocabularies = tmp_path / ("t.csv" if text else "t.parquet"), create_plant_vocabularies()
    if text:
        path.write_bytes(text.encode())
    else:
        pq.write_table(pa.table({"species": [ROSE], "colors": [["red", "white"]]}), path)
    assert read_trait_table(path, vocabularies) == {
        ("color", ROSE): {"": TraitRule({"red", "white"})}
    }
    assert not vocabularies["color"].unknown


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("species,height\nRosa,2\n", "needs a header row"),
        ("species,color\nRosa,red\n,white\n", "line 3, has 'white' but no species"),
    ],
)
def test_an_invalid_trait_table_is_rejected(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(SasyaError, match=message):
        read_trait_table(tmp_path / "t.csv", create_plant_vocabularies())


def test_the_california_table_parses_without_unknown_words(shared_data):
    path, vocabularies = shared_data / "california-flower-colors.csv", create_plant_vocabularies()
    with path.open(encoding="utf-8") as file:
        rows = {row["taxon_name"]: row["flower_color"] for row in csv.DictReader(file)}
    table = read_trait_table(path, vocabularies)
    expectations = build_expectations(
        rows, TAXA.from_rows([]), FACTS.from_rows([]), table, vocabularies, 2
    )
    assert sum(map(len, table.values())) == sum(map(bool, rows.values())) == 515
    assert not vocabularies["color"].unknown
    for name, colors in rows.items():
        if name == "Stachys":  # A genus has no colors of its own.
            continue
        certain_values = {
            create_fact_row.value
            for create_fact_row in expectations[name].facts
            if not create_fact_row.doubt
        }
        parts = [rows[other] or "" for other in rows if f"{other} ".startswith(f"{name} ")]
        assert certain_values == set(",".join(parts).split(",")) - {""}, (name, colors)


def test_the_stage_escapes_spreadsheet_formulas(project):
    for name in ("allocation.parquet", "quotas.parquet"):
        table = pq.read_table(project.root / "data" / name)
        names = [each.replace("Zinnia", "=Z&1") for each in table["species"].to_pylist()]
        column_index = table.column_names.index("species")
        (project.root / "data" / name).unlink()
        pq.write_table(
            table.set_column(column_index, "species", pa.array(names)), project.root / "data" / name
        )
    (project.root / "traits.csv").write_text("species,colors\n=Z&1 elegans,red/white/puce\n")
    summary = project.run_stage("gap_analysis")
    assert "covers 1 of 3 species; words not in traits.color_words: 1 puce" in summary
    gap = project.read_table("sourcing.csv").iloc[0]
    assert (gap.species, gap.value, gap.status) == ("'=Z&1 elegans", "white", "missing")
    assert parse_qs(urlsplit(gap.link).query)["taxon_name"] == ["=Z&1 elegans"]
    unexpected = project.read_table("contamination.csv")
    assert unexpected[["species", "color"]].values.tolist() == [["'=Z&1 elegans", "yellow"]]
