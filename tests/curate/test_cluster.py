import io

import numpy as np
import pytest
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

from sasya.core.vectors.geometry import SCALE, compute_squared_distances, gather_points
from sasya.core.vectors.kmeans import find_best_clustering, find_cluster_representatives
from sasya.curate.clustering.cluster import cluster_photos
from sasya.curate.clustering.duplicates import find_canonical_rows
from sasya.curate.clustering.params import ClusterParams
from tests.tables import build_records, create_photo_table, create_unit_vectors


def create_blobs(cluster_count, count, spread=0.5):
    true_labels = np.arange(count) % cluster_count
    points = create_unit_vectors(cluster_count, 1)[true_labels] + spread * create_unit_vectors(
        count, 2
    ).astype(float)
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float16), true_labels


def compute_distances(vectors):
    return compute_squared_distances(gather_points(vectors, np.arange(len(vectors))))


def test_dot_products_are_exact():
    vectors = np.abs(create_unit_vectors(300, dimensions=768))
    points = gather_points(vectors, np.arange(300))
    assert (points @ points.T == points.astype(np.int64) @ points.astype(np.int64).T).all()
    assert np.abs(points @ points.T / SCALE**2 - vectors @ vectors.T.astype(float)).max() < 1e-3


@pytest.mark.parametrize(("cluster_count", "count"), [(2, 40), (5, 200), (8, 400), (3, 5000)])
def test_silhouette_selects_the_true_cluster_count(cluster_count, count):
    vectors, true_labels = create_blobs(cluster_count, count)
    clusters = cluster_photos(
        create_photo_table(["a"] * count), build_records(vectors), ClusterParams()
    )["cluster"]
    assert adjusted_rand_score(true_labels, np.asarray(clusters)) == 1


def test_silhouette_and_inertia_agree_with_scikit_learn():
    vectors = create_blobs(6, 300, spread=1.6)[0]
    points = vectors.astype(float)
    labels, score = find_best_clustering(compute_distances(vectors), range(6, 7), seed=0)
    assert score == pytest.approx(silhouette_score(points, labels), abs=1e-3)
    inertia = sum(
        points[labels == label].var(0).sum() * (labels == label).sum() for label in range(6)
    )
    assert inertia <= 1.02 * KMeans(6, n_init=10, random_state=0).fit(points).inertia_


def test_identical_points_still_give_distinct_picks():
    distances = compute_distances(np.repeat(create_unit_vectors(2), 10, axis=0))
    assert len(set(find_cluster_representatives(distances, 15, seed=0))) == 15


@pytest.mark.parametrize("count", [1, 2, 3])
def test_tiny_species_have_no_duplicates(count):
    table = cluster_photos(
        create_photo_table(["a"] * count),
        build_records(create_unit_vectors(count)),
        ClusterParams(),
    )
    assert table["duplicate_of"].to_pylist() == list(range(count))


def test_copies_are_found_across_species_and_the_largest_is_canonical():
    records = build_records(create_unit_vectors(300))
    records[200] = records[5]
    records["sketch"][200] += np.random.default_rng(1).integers(0, 3, (8, 8, 3), np.uint8)
    records["sketch"][201] = records["sketch"][6]  # Equal at 8x8 px, but another subject.
    records["vector"][8] = records["vector"][7]  # The same scene, but another image.
    vector, width = [*range(300), 9], np.where(np.arange(301) == 200, 4000, 100)
    photos = create_photo_table(["a"] * 150 + ["b"] * 151, vector=vector, width=width)
    table = cluster_photos(photos, records, ClusterParams()).to_pandas()
    assert table.duplicate_of[table.duplicate_of != table.index].to_dict() == {5: 200, 300: 9}
    assert table.scene[table.scene != table.index].to_dict() == {8: 7, 200: 5, 300: 9}


def test_duplicate_groups_do_not_chain():
    signatures = np.arange(0, 8, 2, np.uint8).repeat(192).reshape(4, 8, 8, 3)
    pairs = np.array([[0, 1], [1, 2], [2, 3]])
    assert find_canonical_rows(signatures, pairs, np.ones(4), tolerance=2.5).tolist() == [
        0,
        0,
        2,
        2,
    ]


def test_thousands_of_copies_of_one_image_are_one_group():
    records = np.repeat(build_records(create_unit_vectors(1)), 3000)
    table = cluster_photos(create_photo_table(["a"] * 3000), records, ClusterParams())
    assert len(set(table["duplicate_of"].to_pylist())) == 1


def compute_signature(image):
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return np.asarray(Image.open(buffer).resize((8, 8), Image.Resampling.BILINEAR))


@pytest.mark.parametrize("is_textured", [False, True])
@pytest.mark.parametrize("subject_width", [16, 48])
def test_small_subjects_on_one_background_are_distinct_but_their_copies_are_found(
    is_textured, subject_width
):
    rng = np.random.default_rng(0)
    texture = rng.integers(40, 200, (6, 8, 3)) if is_textured else np.full((6, 8, 3), 255)
    background = Image.fromarray(texture.astype(np.uint8)).resize((320, 240))
    images = [background.copy() for _ in range(60)]
    for image in images:
        color = tuple(rng.integers(60, 140, 3).tolist())
        image.paste(color, (136, 96, 136 + subject_width, 96 + subject_width))
    images += [image.resize((160, 120)) for image in images[:10]]
    vectors = create_blobs(1, 60, spread=0.3)[0]
    records = build_records(
        np.concatenate([vectors, vectors[:10] + 0.1 * create_unit_vectors(10, 3)])
    )
    records["sketch"] = [compute_signature(image) for image in images]
    width, height = np.array([image.size for image in images]).T
    photos = create_photo_table(
        [str(row % 60 % 3) for row in range(70)], width=width, height=height
    )
    duplicate_of = cluster_photos(photos, records, ClusterParams())["duplicate_of"].to_pylist()
    assert duplicate_of == [*range(60), *range(10)]


def test_recompressions_of_one_image_at_one_size_are_one_group():
    records = build_records(create_blobs(1, 6, spread=0.2)[0])
    noise = np.random.default_rng(1).integers(0, 3, records["sketch"].shape, np.uint8)
    records["sketch"] = records["sketch"][0] + noise
    table = cluster_photos(create_photo_table(["a"] * 6), records, ClusterParams())
    assert table["duplicate_of"].to_pylist() == [0] * 6
