import pyarrow as pa
import pytest
import webdataset
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sasya.core.executors import ComputeParams
from sasya.core.schemas import VARIANT_TABLE_NAME, VARIANTS
from sasya.curate.allocation.allocate import allocate_photos
from sasya.export import writers
from sasya.export.classes import assign_classes
from sasya.export.pack import pack_dataset
from sasya.export.params import PackParams
from sasya.sources.scan import scan_sources
from tests.helpers import hash_files
from tests.tables import PLANT_AXES, create_allocate_params, create_photo_table, create_unit_vectors


def pack_allocation(allocation, sources, output_directory, axes=(), variants=(), **params):
    variants_directory = output_directory.with_name("variants")
    VARIANTS.write(VARIANTS.from_rows(variants), variants_directory / VARIANT_TABLE_NAME)
    arguments = PackParams(**params), ComputeParams(), {}, variants_directory
    return pack_dataset(allocation, axes, sources, output_directory, *arguments)


@pytest.fixture
def pack_copies(tmp_path):
    """Return a function that packs 200 photos of 50 species, with the given copy counts."""
    for index in range(200):
        directory = tmp_path / "photos" / f"Rosa sp. {index % 50}"
        directory.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 20), (index, 0, 0)).save(directory / f"a.{index}.png")
    sources = {"main": tmp_path / "photos"}
    files = scan_sources(sources).to_pydict()
    photos = create_photo_table(
        files["species"], **{name: files[name] for name in ("photo_id", "source", "source_path")}
    )
    table = allocate_photos(
        photos, create_unit_vectors(200), PLANT_AXES, create_allocate_params(270)
    ).photos.drop_columns("copies")

    def write_pack(copies, **params):
        allocation = table.append_column("copies", pa.array(copies))
        return pack_allocation(allocation, sources, tmp_path / "out", **params)

    return write_pack


def test_a_repack_leaves_no_stale_file_and_encodes_only_new_photos(
    pack_copies, tmp_path, empty_cache
):
    assert pack_copies([2] * 100 + [0] * 100).encoded_count == 100
    second = pack_copies([0] * 50 + [1] * 150)
    assert second.encoded_count == 100
    packed = {path for path in hash_files(tmp_path / "out") if path.endswith(".jpg")}
    assert packed == set(second.manifest["path"].to_pylist()) and len(packed) == 150
    assert pack_copies([1] * 200, short_side=16).encoded_count == 200


def test_webdataset_reads_the_shards_and_a_small_change_rewrites_few(
    pack_copies, tmp_path, monkeypatch
):
    monkeypatch.setattr(writers, "_MEAN_SHARD_FILES", 8)
    manifest = pack_copies([1] * 200, format="shards").manifest.to_pandas()
    shards = sorted(map(str, (tmp_path / "out/train").glob("*.tar")))
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode("pil"))
    assert {f"{sample['__key__']}.jpg": sample["cls"] for sample in samples} == dict(
        manifest[["path", "class_index"]].values
    )
    assert len(samples) == 200 and samples[0]["jpg"].size == (20, 20)

    before = hash_files(tmp_path / "out/train")
    pack_copies([1] * 200, format="shards")
    assert hash_files(tmp_path / "out/train") == before
    pack_copies([3] * 4 + [1] * 196, format="shards")
    assert (
        1 <= len(hash_files(tmp_path / "out/train").items() - before.items()) <= 4 < len(before) / 4
    )


@given(st.sets(st.text("aA./\\:_ ?é", min_size=1) | st.sampled_from(["CON", "nul.x", "x" * 300])))
def test_class_directory_names_are_safe_and_distinct(names):
    names = {name.casefold(): name for name in sorted(names)}.values()  # As scan leaves them.
    directories = [label.directory_name for label in assign_classes(names).values()]
    assert directories == sorted(directories) and len(set(map(str.casefold, directories))) == len(
        names
    )
    for directory in directories:
        assert not set(directory) & set("/\\:?") and directory == directory.strip(". ")
        assert (
            directory.split(".")[0].lower() not in ("con", "nul") and len(directory.encode()) < 255
        )
