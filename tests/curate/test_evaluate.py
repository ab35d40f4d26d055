import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import binomtest
from sklearn.linear_model import Ridge

from sasya.core.axes import Axis
from sasya.core.vectors.geometry import gather_points
from sasya.curate.allocation.allocate import allocate_photos
from sasya.curate.evaluation.coverage import compute_coverage_distances
from sasya.curate.evaluation.evaluate import HEADERS, evaluate_allocation
from sasya.curate.evaluation.intervals import estimate_paired_gain, estimate_proportion
from sasya.curate.evaluation.params import EvaluateParams
from sasya.curate.evaluation.probe import fit_probes
from tests.tables import (
    PLANT_AXES,
    create_allocate_params,
    create_labeled_table,
    create_photo_table,
    create_unit_vectors,
)


def run_evaluation(table, vectors, train_cap, axes=PLANT_AXES, **params):
    params = create_allocate_params(train_cap, **params)
    result = allocate_photos(table, vectors, PLANT_AXES, params)
    photos = result.photos.append_column("vector", table["vector"])
    scores = evaluate_allocation(
        photos, result.quotas, vectors, axes, EvaluateParams(), params.seed
    )
    tables = {
        name: pd.DataFrame(rows, columns=HEADERS[name]) for name, rows in scores.tables.items()
    }
    return scores.summary, {
        name: frame.set_index(frame.columns[0]) for name, frame in tables.items()
    }


def test_each_probe_is_a_weighted_ridge_regression():
    rng, vectors = np.random.default_rng(0), create_unit_vectors(5000)
    rows, classes = rng.permutation(5000), rng.integers(4, size=5000)
    selections = [rng.integers(4, size=5000), rng.integers(2, size=5000) * (classes != 2)]
    points = gather_points(vectors, rows).astype(float)
    for probe, weights in zip(
        fit_probes(vectors, rows, classes, selections, 0.5), selections, strict=True
    ):
        penalty = 0.5 * np.cov(points.T, fweights=weights, ddof=0).diagonal().mean() * weights.sum()
        reference = Ridge(penalty).fit(points, np.eye(4)[classes], weights)
        assert np.allclose(probe.weights.T, reference.coef_, atol=1e-12)
        assert (probe.predict(vectors, rows) == reference.predict(points).argmax(axis=1)).all()


def test_accuracy_has_the_wilson_interval():
    for correct_count, count in [(0, 1), (17, 20), (500, 500)]:
        interval = binomtest(correct_count, count).proportion_ci(method="wilson")
        assert estimate_proportion(np.arange(count) < correct_count) == pytest.approx(
            (correct_count / count, *interval), abs=1e-6
        )


@pytest.mark.parametrize("count", [30, 1000])
def test_weighted_gain_interval_has_95_percent_coverage(count):
    rng, is_covered = np.random.default_rng(0), []
    weights = rng.choice([1, 4], count)
    for samples in rng.random((1000, count)):
        gain = estimate_paired_gain(
            samples < 0.8, (samples > 0.05) & (samples < 0.7) | (samples > 0.95), weights
        )
        is_covered.append(gain.low <= 0.1 <= gain.high)
    assert 0.93 <= np.mean(is_covered) <= 0.98


def test_coverage_is_the_distance_to_the_nearest_kept_photo_of_the_species():
    vectors, copies = create_unit_vectors(5100), np.arange(5100) % 2
    members = [np.arange(100), np.arange(100, 5100)]
    distances = compute_coverage_distances(vectors, np.arange(5100), members, copies)
    for rows in members:
        nearest = cdist(vectors[rows[::25]], vectors[rows[copies[rows] > 0]], "cosine").min(axis=1)
        assert np.allclose(distances[rows[::25]], nearest, atol=2e-3)


@pytest.fixture(scope="module")
def imbalanced_collection():
    """20 species whose leaves, 3% of training, look nothing like their flowers."""
    kinds = [("train", "flower")] * 97 + [("train", "leaf")] * 3
    kinds += [("val", "flower")] * 10 + [("val", "leaf")] * 5
    splits, organs = zip(*kinds * 20, strict=True)
    species = np.repeat(np.arange(20), len(kinds))
    centers = create_unit_vectors(40, 1, 64)[2 * species + (np.array(organs) == "leaf")]
    vectors = centers + 0.3 * create_unit_vectors(len(centers), 2, 64)
    table = create_photo_table([f"S{n:02}" for n in species], split=splits, organ=organs)
    return table, (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)


def test_balancing_gives_a_gain_on_rare_groups(imbalanced_collection):
    summary, tables = run_evaluation(*imbalanced_collection, 20)
    accuracy = tables["accuracy"]
    assert accuracy.photos.tolist() == [300, 300, 100]
    assert summary["rare_accuracy"] == 1 and summary["rare_gain_low"] > 0.3
    assert summary["gain"] == pytest.approx(summary["rare_gain"] / 3, abs=1e-3)
    assert np.allclose(accuracy.accuracy - accuracy.count_balanced, accuracy.gain, atol=2e-4)
    assert tables["balance"].before["flower-heavy"] == tables["balance"].after["balanced"] == 20
    assert tables["entropy"].before["organ"] == 0.1944 and summary["organ_entropy"] == 0.6098
    assert (summary["floors_met"], summary["train_files"], summary["color_entropy"]) == (
        1,
        400,
        None,
    )
    assert tables["coverage"].distance[100] < 0.2 < tables["coverage"].count_balanced[100]


def test_metrics_follow_the_axes(imbalanced_collection):
    # Without declared values, as for a source column, the most frequent value is first.
    summary, tables = run_evaluation(*imbalanced_collection, 20, axes=[Axis("organ")])
    assert summary["organ_entropy"] == 0.6098 and "color_entropy" not in summary
    assert tables["balance"].before["flower-heavy"] == summary["balanced_species"] == 20
    _, tables = run_evaluation(*imbalanced_collection, 20, axes=[Axis("organ", ("fruit", "leaf"))])
    assert tables["balance"].before.to_dict() == {
        "fruit-heavy": 0, "leaf-heavy": 20, "balanced": 0, "neither organ": 0,
    }  # fmt: skip
    summary, tables = run_evaluation(*imbalanced_collection, 20, axes=PLANT_AXES[::-1])
    assert tables["accuracy"].photos["rare groups"] == tables["balance"].before["neither color"] * 5
    summary, tables = run_evaluation(*imbalanced_collection, 20, axes=[])
    assert summary["accuracy"] > 0.6 and summary["balanced_species"] is summary["rare_gain"] is None
    assert tables["balance"].empty and tables["entropy"].empty


def test_the_random_policy_is_the_baseline(imbalanced_collection):
    summary, tables = run_evaluation(*imbalanced_collection, 20, policy="random", seed=3)
    assert tables["accuracy"].gain.tolist() == [0, 0, 0] and summary["floors_met"] < 0.6
    assert tables["coverage"].distance.equals(tables["coverage"].count_balanced)


def test_species_mean_weights_all_species_equally():
    # The validation photo of Iris is a Rosa.
    species = ["Iris"] * 6 + ["Rosa"] * 14
    vectors = create_unit_vectors(2)[[0] * 5 + [1] * 15]
    splits = ["train"] * 5 + ["val"] + ["train"] * 5 + ["val"] * 9
    summary, _ = run_evaluation(create_photo_table(species, split=splits), vectors, 5)
    assert (summary["accuracy"], summary["species_accuracy"]) == (0.9, 0.5)
    assert summary["rare_accuracy"] is None


def test_undefined_metrics_are_null():
    table = create_labeled_table(dict(ambiguous=3), organ_confidence=pa.nulls(3, pa.float32()))
    summary, tables = run_evaluation(table, create_unit_vectors(3), 5)
    measured = {name: value for name, value in summary.items() if value is not None}
    assert measured == dict(coverage_distance=0, balanced_species=0, train_files=3)
    assert tables["accuracy"].empty and tables["balance"].after["neither organ"] == 1


def test_dvc_reads_the_metrics_and_draws_the_plots(project):
    summary = json.loads((project.root / "metrics/summary.json").read_text())
    manifest = project.read_table("dataset/manifest.parquet")
    assert summary["train_files"] == (manifest.split == "train").sum()
    # Two species' drawn leaves are nearly the same; flowers and fruit must all be told apart.
    assert (
        summary["accuracy"] >= (manifest.query("split == 'val'").organ != "leaf").mean() - 1e-4 > 0
    )
    plots = json.loads(project.run_dvc("plots", "diff", "--json"))
    assert "errors" not in plots
    assert {name for name, renderings in plots["data"].items() if renderings[0]["content"]} == {
        f"metrics/{name}.csv" for name in HEADERS
    }
