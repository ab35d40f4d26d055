"""Parsing class names, and extracting flower colors from descriptions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sasya.gaps.sourcing.words import Vocabulary
from sasya.gaps.traits.names import HYBRID as X
from sasya.gaps.traits.names import parse_name
from sasya.gaps.traits.prose import extract_flower_colors, extract_flower_sentences
from tests.loopback import COLOR_WORDS

MEANINGS = Vocabulary([], COLOR_WORDS).meanings


@pytest.mark.parametrize(
    ("raw_name", "full", "variety"),
    [
        ("Rosa_canina", "Rosa canina", ""),
        ("ROSA CANINA L.", "Rosa canina", ""),
        ("  rosa\N{NO-BREAK SPACE} canina ", "Rosa canina", ""),
        ("rosa-canina", "Rosa canina", ""),
        ("0042_Rosa_canina_L", "Rosa canina", ""),
        ("Rosa canina Linnaeus, 1753", "Rosa canina", ""),
        ("07_Plantae_Tracheophyta_Magnoliopsida_Rosales_Rosaceae_Rosa_canina", "Rosa canina", ""),
        ("Kalanchoë blossfeldiana Poelln.", "Kalanchoe blossfeldiana", ""),
        ("Hibiscus rosa-sinensis", "Hibiscus rosa-sinensis", ""),
        ("Tectona grandis L. f.", "Tectona grandis", ""),
        ("Erodium cicutarium (L.) L'Hér. ex Aiton", "Erodium cicutarium", ""),
        ("Mentha x piperita", f"Mentha {X} piperita", ""),
        (f"Mentha {X}piperita L.", f"Mentha {X} piperita", ""),
        (f"{X}Chitalpa tashkentensis", f"{X} Chitalpa tashkentensis", ""),
        ("Populus x canadensis (P. nigra x deltoides)", f"Populus {X} canadensis", ""),
        ("Xanthium strumarium", "Xanthium strumarium", ""),
        ("Brassica oleracea L. var. italica Plenck", "Brassica oleracea var. italica", ""),
        ("daucus_carota_ssp_sativus", "Daucus carota subsp. sativus", ""),
        ("Brassica oleracea italica", "Brassica oleracea italica", ""),
        ("Digitalis purpurea f. alba", "Digitalis purpurea f. alba", ""),
        ("Tulipa gesneriana 'Queen of Night'", "Tulipa gesneriana", "queen of night"),
        ("Rosa gallica L. cv. Versicolor", "Rosa gallica", "versicolor"),
        ("Tulipa gesneriana Apeldoorn", "Tulipa gesneriana", "apeldoorn"),
    ],
)
def test_a_name_is_parsed_into_taxon_and_variety(raw_name, full, variety):
    name = parse_name(raw_name)
    assert (name.full, name.get_variety()) == (full, variety)


@pytest.mark.parametrize(
    "raw_name",
    [
        *("Rosa", "Rosa L.", "Rosa sp. 1", "Rosa cf. canina", "Rosa 'Peace'", "PlantCLEF 55", ""),
        *("Salix alba x Salix fragilis", "Salix alba x fragilis", 'Rosa "} DROP', "=1+1 x"),
    ],
)
def test_a_name_that_is_not_one_species_parses_to_none(raw_name):
    assert parse_name(raw_name) is None


def test_trailing_words_are_authors_only_if_gbif_names_them():
    assert parse_name("Acer saccharum Marshall").get_variety("Marshall") == ""
    assert parse_name("Malus domestica Borkhausen").get_variety("(Suckow) Borkh.") == ""
    assert parse_name("Rosa canina L. Leaf").get_variety("L.") == "leaf"


@given(
    st.lists(st.sampled_from(["Rosa", "alba", "x", "var.", "'", "f.", "cv"]) | st.text(max_size=4))
)
def test_a_parsed_name_parses_to_itself(words):
    if name := parse_name(" ".join(words)):
        assert parse_name(name.full).canonical == name.canonical


@pytest.mark.parametrize(
    ("description", "colors"),
    [
        ("Flowers white, pale pink or rarely crimson.", "white pink red"),
        ("Stems with white hairs. Petals 5, ca. 4 mm diam., yellow.", "yellow"),
        ("Flowers covered in white hairs.", ""),
        ("Flowers red, white hairs on the stalk.", "red"),
        ("Corolla mauve with white, red or yellow spots; anthers yellow.", "purple"),
        ("Corolla cream, tinged pink, yellow at the base, drying blue.", "white"),
        ("Petals white, red-veined, yellow when dry.", "white"),
        ("Petals yellowish green or blue-violet.", "green purple"),
        ("Flowers blue, never white.", "blue"),
        ("The flowers are not red.", ""),
        ("The flowers of this species are violet and the berries are red.", "purple"),
        ("A shrub with red stems and small white, bell-shaped flowers.", "white"),
        ("It bears red tube-shaped flowers and blue fruit.", "red"),
        ("The flowers, in many shades of purple and pink, hang down.", "purple pink"),
        ("Flower color varies from white to pink.", "white pink"),
        ("Ray florets white; disc florets yellow.", "white"),
        ("Flower buds red. Leaves purple beneath.", ""),
        ("The flowers attract blue butterflies.", ""),
        ("Flowers small; mesocarp orange.", ""),
        ("Anthers in male flowers yellow.", ""),
        ("Corolla 2 cm long; lobes pink.", "pink"),
        ("White clover has flowers in summer.", ""),
        ("<p><b>Flowers</b>:&nbsp;orange</p><p>Fruit red</p>", "orange"),
    ],
)
def test_only_flower_colors_are_extracted(description, colors):
    sentences = extract_flower_sentences("description", description).split("\n")
    assert {c for each in sentences for c in extract_flower_colors(each, MEANINGS)} == set(
        colors.split()
    )


def test_a_heading_can_name_the_flower():
    assert extract_flower_colors(extract_flower_sentences("Flower colour", "lilac"), MEANINGS) == {
        "purple"
    }
    assert extract_flower_sentences("habitat", "red soil") == ""


@given(st.lists(st.sampled_from(["red", "white", "hairs", "with", ",", ";", "not", "in", "are"])))
def test_without_a_flower_there_is_no_flower_color(words):
    assert extract_flower_colors(" ".join(words), MEANINGS) == set()
    assert extract_flower_colors(" ".join([*words, "petals", *words]), MEANINGS) <= {"red", "white"}
