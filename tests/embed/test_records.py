"""`embed_photos` and its callers, with the image encoder mocked."""

import io

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from sasya.core.errors import PhotoError, SasyaError
from sasya.core.executors import ComputeParams
from sasya.embed.collection import embed_collection
from sasya.embed.models.loading import compute_weights_id
from sasya.embed.params import DEFAULT_MODEL, EmbedParams
from sasya.embed.records import load_photo_record
from sasya.embed.snapshot import EncoderId, Snapshot
from sasya.sources.scan import scan_sources

ENCODER = EncoderId(DEFAULT_MODEL, compute_weights_id(DEFAULT_MODEL), "fast")


class MeanColorEncoder:
    device, batch_size, image_count = "cpu", 1, 0

    def preprocess(self, image):
        return np.asarray(image).mean(axis=(0, 1))

    def __call__(self, colors):
        self.image_count += len(colors)
        return (colors / np.linalg.norm(colors, axis=1, keepdims=True)).astype(np.float16)


@pytest.fixture
def image_encoder(monkeypatch, empty_cache):
    encoder = MeanColorEncoder()
    monkeypatch.setattr("sasya.embed.worker.load_image_encoder", lambda params: encoder)
    return encoder


def encode_png(color):
    buffer = io.BytesIO()
    Image.new("RGB", (300, 300), color).save(buffer, "PNG")
    return buffer.getvalue()


def test_the_stage_reuses_a_single_photos_record_and_keeps_source_columns(image_encoder, tmp_path):
    assert load_photo_record(encode_png("red"), ENCODER)["vector"].tolist() == [[1, 0, 0]]
    (tmp_path / "photos/Rosa").mkdir(parents=True)
    for color in ("red", "blue"):
        (tmp_path / f"photos/Rosa/{color}.png").write_bytes(encode_png(color))
    sources, directory = {"main": tmp_path / "photos"}, tmp_path / "embeddings"
    scanned = scan_sources(sources).append_column("column:site", pa.array(["north", "south"]))

    result = embed_collection(scanned, sources, directory, EmbedParams(), ComputeParams())
    assert (result.computed_count, result.reused_count) == (1, 1)
    assert result.photos["column:site"].to_pylist() == ["north", "south"]
    vectors = Snapshot(directory).read_records()["vector"][np.asarray(result.photos["vector"])]
    assert vectors.tolist() == [[0, 0, 1], [1, 0, 0]]
    load_photo_record(encode_png("blue"), ENCODER)
    assert image_encoder.image_count == 2


def test_undecodable_data_raises_photo_error(image_encoder):
    with pytest.raises(PhotoError):
        load_photo_record(b"not an image", ENCODER)


def test_changed_weights_are_rejected_before_embedding(image_encoder):
    with pytest.raises(SasyaError, match=r"weights of .* have changed"):
        load_photo_record(encode_png("red"), EncoderId(DEFAULT_MODEL, "other weights", "fast"))
    assert image_encoder.image_count == 0
