"""Label tables with random vectors, for tests that need no model."""

import hashlib

import numpy as np
import pyarrow as pa

from sasya.core.axes import Axis
from sasya.core.schemas import PHOTOS
from sasya.curate.allocation.params import AllocateParams
from sasya.embed.snapshot import create_record_dtype

PLANT_AXES = [
    Axis("organ", ("flower", "leaf", "fruit"), unclear_label="ambiguous"),
    Axis(
        "color",
        ("red", "pink", "orange", "yellow", "white", "purple", "blue"),
        "organ",
        {"organ": "flower"},
    ),
]


def create_allocate_params(cap=270, **overrides):
    """With the floors of params.yaml."""
    return AllocateParams(**{"cap": cap, "organ_floor": 0.15, "color_floor": 0.08} | overrides)


def create_unit_vectors(count, seed=0, dimensions=32):
    vectors = np.random.default_rng(seed).normal(size=(count, dimensions))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)


def build_records(vectors):
    """Snapshot records with these vectors, and random sketches."""
    records = np.zeros(len(vectors), create_record_dtype(vectors.shape[1]))
    records["vector"] = vectors
    records["sketch"] = np.random.default_rng(0).integers(10, 245, records["sketch"].shape)
    return records


def create_photo_table(species, **columns):
    """A row for each entry of `species`, with every column that split and allocate read."""
    count = len(species)
    defaults = {name: pa.nulls(count) for name in PHOTOS.columns} | {
        "photo_id": [hashlib.md5(str(row).encode()).hexdigest() for row in range(count)],
        "species": species,
        "vector": np.arange(count),
        "width": np.full(count, 100),
        "height": np.full(count, 100),
        "cluster": np.zeros(count, np.int8),
        "duplicate_of": np.arange(count),
        "scene": np.arange(count),
        "split": ["train"] * count,
        "organ": ["leaf"] * count,
        "color": pa.nulls(count, pa.string()),
        "organ_confidence": np.ones(count, np.float32),
        "color_confidence": np.ones(count, np.float32),
        "organ_origin": ["model"] * count,
        "color_origin": ["model"] * count,
    }
    return PHOTOS.build(defaults | columns)


def create_labeled_table(supply, species="Rosa", **columns):
    """`supply` counts photos by organ, or by flower color; plain 'flower' has no clear color."""
    kinds = [kind for kind, count in supply.items() for _ in range(count)]
    organs = ("leaf", "fruit", "ambiguous", "flower")
    labels = {
        "organ": [kind if kind in organs else "flower" for kind in kinds],
        "color": pa.array([None if kind in organs else kind for kind in kinds], pa.string()),
    }
    return create_photo_table([species] * len(kinds), **labels | columns)
