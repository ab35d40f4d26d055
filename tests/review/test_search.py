import json

import pytest
from click.testing import CliRunner
from PIL import Image

from sasya.cli import main


@pytest.fixture
def run_search(built, monkeypatch):
    monkeypatch.chdir(built.root)
    return lambda *arguments: CliRunner().invoke(main, ["search", *map(str, arguments)])


def test_text_finds_a_color_within_a_genus(run_search):
    lines = run_search("a yellow flower", "--species", "zinnia", "--top", 5).stdout.splitlines()
    assert ["/yellow-" in line for line in lines] == [True] * 4 + [False]
    assert all("Zinnia elegans  Zinnia elegans/" in line for line in lines)


def test_an_example_photo_and_its_reencoded_copy_rank_the_original_first(
    run_search, built, tmp_path
):
    existing_photo = built.root / "photos/Solanum lycopersicum/fruit-3.jpg"
    with Image.open(existing_photo) as image:
        image.save(tmp_path / "new.png")
    for example in (existing_photo, tmp_path / "new.png"):
        results = list(map(json.loads, run_search("--like", example, "--json").stdout.splitlines()))
        assert results[0]["source_path"] == "Solanum lycopersicum/fruit-3.jpg"
        assert results[0]["cosine"] > 0.99 and all(
            "fruit" in row["source_path"] for row in results[:5]
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" "], "Give either a text"),
        (["red", "--species", "Zinia elegans"], "Did you mean Zinnia elegans?"),
        (["--like", "params.yaml"], "Cannot search by 'params.yaml': not a photo"),
        (["red", "--data", "stages"], "stages has no embedded photos"),
    ],
)
def test_invalid_arguments_give_an_actionable_error(run_search, arguments, message):
    result = run_search(*arguments)
    assert result.exit_code and message in result.stderr
