import mlcroissant
import pyarrow as pa
import pytest
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from sasya.core.axes import Axis
from sasya.core.schemas import MANIFEST
from sasya.embed.models.redaction import LOCAL_MODEL, redact_model_name
from sasya.export.card import build_dataset_card
from sasya.export.params import PackParams


@pytest.mark.parametrize("layout", ["folders", "shards"])
def test_the_card_and_croissant_match_the_manifest(project, layout):
    project.set_params({"pack.format": layout, "pack.license": "cc-by-4.0"})
    project.run_stage("pack")
    directory, manifest = (
        project.root / "data/dataset",
        project.read_table("dataset/manifest.parquet"),
    )
    dataset = mlcroissant.Dataset(directory / "croissant.json")  # Raises unless it is valid.
    records = list(dataset.records("files"))
    assert [record["files/path"].decode() for record in records] == manifest.path.tolist()
    assert [record["files/class_index"] for record in records] == manifest.class_index.tolist()

    card = (directory / "README.md").read_text()
    assert YAML().load(card.split("---")[1])["license"] == "cc-by-4.0"
    train = manifest[manifest.split == "train"]
    assert f"| train | {len(train)} | {(train['copy'] > 0).sum()} |" in card
    assert f"| Zinnia elegans | {(train.species == 'Zinnia elegans').sum()} |" in card
    assert "| allocate.policy | balanced |" in card and "| ViT-B-16-SigLIP-256 |" in card
    assert str(project.root) not in card


def test_a_local_models_path_is_not_in_the_pack(project):
    project.set_params({"embed.model": "local-dir:/home/ann-smith/siglip"})
    project.run_stage("pack")
    directory = project.root / "data/dataset"
    assert f"| embed.model | {LOCAL_MODEL} |" in (directory / "README.md").read_text()
    assert not any(b"ann-smith" in path.read_bytes() for path in directory.glob("*.*"))


def test_only_local_model_names_are_redacted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ann/sdxl").mkdir(parents=True)
    (tmp_path / "ann.pt").touch()
    local_names = ["local-dir:ann", "/home/ann/sdxl", "../sdxl", "C:\\ann", "ann/sdxl", "~/sdxl"]
    local_names += ["ViT-B-32//home/ann/weights.pt", "ViT-B-32/ann.pt"]
    assert set(map(redact_model_name, local_names)) == {LOCAL_MODEL}
    redaction = ["ViT-B-32", "ViT-B-32/openai", "hf-hub:timm/ViT-B-16-SigLIP2-256", "a/b-1.0"]
    assert list(map(redact_model_name, redaction)) == redaction


def test_names_and_credits_are_escaped(built):
    manifest = MANIFEST.read(built.root / "data/dataset/manifest.parquet").slice(0, 1)
    markup = "<script> a|b [x](y) *c* _d_ `e` &amp; \\"
    axis = Axis(markup)
    manifest = manifest.append_column(markup, pa.array([markup]))
    manifest = manifest.append_column(axis.origin_column, pa.array(["column"]))
    for name in ("species", "credit", "license"):
        manifest = manifest.drop_columns(name).append_column(name, pa.array([markup + "\n"]))
    tokens = (
        MarkdownIt().enable("table").parse(build_dataset_card(manifest, [axis], PackParams(), {}))
    )
    cells = [[(part.type, part.content) for part in token.children or []] for token in tokens]
    assert cells.count([("text", markup)]) == 6
