"""Sampling policies and their peers on real photos: `python -m benchmarks.policies SETS`.

Every method gets the same photos, without duplicates, and sees only SigLIP's vectors. The groups
that are scored come from labels that are independent of SigLIP.
"""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import stats

from benchmarks.labels_search import VALUES
from benchmarks.labels_sets import (
    RECIPE_LABELS,
    PhotoSet,
    load_true_labels,
    load_zero_shot_params,
    predict_labels,
)
from benchmarks.policies_peers import PEERS
from sasya.core.axes import Axis
from sasya.core.graphs import find_components
from sasya.core.schemas import ALLOCATION
from sasya.core.tables import Array, group_rows
from sasya.curate.allocation.allocate import allocate_photos
from sasya.curate.allocation.params import FLOOR_SUFFIX, AllocateParams
from sasya.curate.allocation.recipe import RECIPE_FLOORS
from sasya.curate.evaluation.params import EvaluateParams
from sasya.curate.evaluation.probe import fit_probes
from sasya.curate.labels.params import AxisParams, ZeroShotParams

CAPS = {"garden": 20, "trees": 6, "ripe": 6}
TEST_SHARE, RARE_SHARE, MIN_RARE_COUNT = 0.3, 0.1, 2
# What a user with these photos would put in params.yaml.
RIPENESS = ZeroShotParams(
    axes={
        "organ": AxisParams(
            values={
                "raw": ["a photo of unripe green fruit", "a photo of raw fruit"],
                "ripe": ["a photo of ripe fruit", "a photo of red, yellow or brown fruit"],
            }
        )
    }
)


@dataclasses.dataclass(frozen=True)
class Collection:
    """`photos` has `species` and `kind`: the true group, where it is known.

    `labels` and `axes` are keyed by policy.
    """

    photos: pd.DataFrame
    backbones: dict[str, Array]
    labels: dict[str, pd.DataFrame]
    axes: dict[str, list[Axis]]


def load_collection(photo_set: PhotoSet) -> Collection:
    photos, siglip = photo_set.list_photos(), photo_set.embed_with_siglip()
    true_labels = (
        load_true_labels()
        .query("set == @photo_set.name")
        .pivot(index="path", columns="axis")["value"]
    )
    kinds = true_labels["organ"]
    if photo_set.name == "garden":
        kinds = true_labels["color"].where(true_labels["color"].isin(VALUES["color"]))
        kinds = kinds.fillna(true_labels["organ"].where(true_labels["color"].isna()))
    elif photo_set.name == "ripe":
        kinds = true_labels.index.to_series().str.split("/").str[3]
    photos["kind"] = photos["path"].map(kinds)
    points = siglip.astype(np.float32)
    scene = find_components(len(photos), np.argwhere(points @ points.T > 0.975))
    is_used = (scene == np.arange(len(photos))) & (photos["species"] != "other").to_numpy()
    default_params = RIPENESS if photo_set.name == "ripe" else load_zero_shot_params()
    params_by_policy = {"balanced": default_params, "recipe": load_zero_shot_params(RECIPE_LABELS)}
    return Collection(
        photos[is_used].reset_index(drop=True),
        {"SigLIP": siglip[is_used], "ResNet-18": photo_set.embed_with_resnet()[is_used]},
        {
            policy: predict_labels(siglip[is_used], params)
            for policy, params in params_by_policy.items()
        },
        {policy: params.list_axes() for policy, params in params_by_policy.items()},
    )


def create_skewed_split(photos: pd.DataFrame, seed: int) -> tuple[Array, Array, Array]:
    """Masks of the training pool, the test photos, and photos of a group that is rare in the pool.

    Each species keeps its commonest group; the others are thinned to a tenth of it, so that the
    pool is as skewed as the recipe's examples. Test photos keep the natural mix.
    """
    random_ranks = np.random.default_rng(seed).random(len(photos))
    test = random_ranks < TEST_SHARE
    pool, rare = ~test, np.zeros(len(photos), bool)
    for _, species_photos in photos.groupby("species"):
        sizes = species_photos["kind"].value_counts()
        for kind in sizes.index[1:]:
            rows = species_photos.index[species_photos["kind"] == kind]
            pool_rows = rows[pool[rows]]
            max_count = max(MIN_RARE_COUNT, round(RARE_SHARE * (1 - TEST_SHARE) * sizes.iloc[0]))
            pool[pool_rows[np.argsort(random_ranks[pool_rows])][max_count:]] = False
            rare[rows] = len(pool_rows) > 0
    return pool, test, rare


def select_with_each_method(
    data: Collection, pool: Array, cap: int, seed: int
) -> Iterator[tuple[str, Array]]:
    """Yield each method's name, and its number of copies of each photo."""
    vectors, rows = data.backbones["SigLIP"], np.arange(len(pool))

    def select_with_policy(policy: str, cap: int) -> Array:
        labeling = policy if policy in data.labels else "balanced"
        labels, axes = data.labels[labeling], data.axes[labeling]
        columns = {name: pa.nulls(len(rows)) for name in ALLOCATION.columns} | {
            **{name: pa.array(column) for name, column in labels.items()},
            "species": data.photos["species"].tolist(),
            "split": pa.array(["train"] * len(rows), mask=~pool),
            "vector": rows,
            "duplicate_of": rows,
        }
        floors = {axis.name + FLOOR_SUFFIX: RECIPE_FLOORS[axis.name] for axis in axes}
        params = AllocateParams(policy=policy, cap=cap, seed=seed, **floors)
        allocation = allocate_photos(ALLOCATION.build(columns), vectors, axes, params)
        return np.asarray(allocation.photos["copies"])

    for policy in ("balanced", "recipe", "kmeans", "random"):
        yield policy, select_with_policy(policy, cap)
    species, names = data.photos["species"].factorize()
    for name, select in PEERS.items():
        copies = np.zeros(len(rows), int)
        for species_rows in group_rows(np.where(pool, species, -1), len(names)):
            points = vectors[species_rows].astype(np.float32)
            selected = select(points, cap, seed) if len(points) > cap else np.arange(len(points))
            copies[species_rows[selected]] = 1
        yield name, copies
    yield "random, 2.5 times the cap", select_with_policy("random", round(2.5 * cap))
    yield "everything", pool.astype(int)


def run_trial(data: Collection, cap: int, seed: int) -> Iterator[dict[str, object]]:
    pool, test, rare = create_skewed_split(data.photos, seed)
    species, rows = data.photos["species"].factorize()[0], np.arange(len(pool))
    for method, copies in select_with_each_method(data, pool, cap, seed):
        scores: dict[str, object] = {"method": method, "seed": seed}
        for backbone, vectors in data.backbones.items():
            (probe,) = fit_probes(vectors, rows, species, [copies], EvaluateParams().ridge)
            is_correct = probe.predict(vectors, rows[test]) == species[test]
            scores[f"{backbone}, all"] = 100 * is_correct.mean()
            scores[f"{backbone}, rare"] = 100 * is_correct[rare[test]].mean()
        yield scores


def summarize_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Tabulate mean accuracy, and the paired difference from `balanced` with its 95% margin."""
    means = scores.groupby("method", sort=False).mean()
    differences = (scores - scores.loc["balanced"]).groupby("method", sort=False)
    margins = differences.sem() * stats.t.ppf(0.975, len(scores.loc["balanced"]) - 1)
    table = means.map("{:.1f}".format)
    suffixes = differences.mean().map(" ({:+.1f}".format) + margins.map(" ± {:.1f})".format)
    table.iloc[1:] += suffixes.loc[table.index[1:]]
    gap = means.loc["everything"] - means.loc["random"]
    closed_share = (means.loc["balanced"] - means.loc["random"]) / gap
    gaps = scores.loc["everything"] - scores.loc["random"]
    closed_share = closed_share.map("{:.0%}".format).where(gap > 2 * gaps.sem(), "no clear gap")
    table.loc["gap from random to everything, closed"] = closed_share
    return table


@click.command()
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(CAPS), help="Just this set.")
@click.option("--seeds", default=20)
@click.option("--cap", type=int, help="Training files per species; overrides each set's default.")
def main(directory: Path, only: tuple[str, ...], seeds: int, cap: int | None) -> None:
    """Print a table for each of the sets in DIRECTORY."""
    for name in only or CAPS:
        data, train_cap = load_collection(PhotoSet(name, directory)), cap or CAPS[name]
        pool, test, rare = create_skewed_split(data.photos, 0)
        click.echo(
            f"{name}: {data.photos['species'].nunique()} species, {train_cap} files each; about "
            f"{pool.sum()} to pick from, {test.sum()} to test on, {(test & rare).sum()} rare"
        )
        rows = [row for seed in range(seeds) for row in run_trial(data, train_cap, seed)]
        click.echo(
            summarize_scores(pd.DataFrame(rows).set_index(["method", "seed"])).to_csv(sep="|")
        )


if __name__ == "__main__":
    main()
