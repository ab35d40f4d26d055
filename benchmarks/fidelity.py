"""Measure what a faster `embed.quality` changes on real photos, against float32.

SETS is the directory in docs/labels.md. "mixed" alternates the two qualities, as in a cache that
a CPU and a GPU have filled. The optimizations were tuned on 24 of these photos.
"""

from collections import defaultdict
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

from benchmarks.labels_sets import (
    RECIPE_LABELS,
    PhotoSet,
    load_true_labels,
    load_zero_shot_params,
    predict_labels,
)
from sasya.curate.clustering.cluster import cluster_photos
from sasya.curate.clustering.params import ClusterParams
from sasya.embed.params import EmbedParams
from sasya.embed.snapshot import create_record_dtype, parse_records
from sasya.embed.worker import compute_thumbnail_signature, embed_batch, get_batch_size
from sasya.sources.images.decode import decode_photo


def load_encoder(params):
    get_batch_size(params)

    def embed_photo(data):
        return parse_records([embed_batch(params, [("", data)])[0].record])["vector"][0]

    return embed_photo


def find_duplicate_groups(photos, sketches, vectors):
    records = np.zeros(len(photos), create_record_dtype(vectors.shape[1]))
    records["sketch"], records["vector"] = sketches, vectors
    table = photos.assign(photo_id=photos.path, vector=photos.index, width=1, height=1)
    return cluster_photos(pa.table(table), records, ClusterParams())["duplicate_of"].to_numpy()


@click.command(help=__doc__)
@click.argument("sets", type=click.Path(exists=True, path_type=Path))
@click.option("--quality", type=click.Choice(["fast", "fastest"]), default="fast")
def main(sets, quality):
    params, true_labels = load_zero_shot_params(), load_true_labels()
    unconditional_color = (
        load_zero_shot_params(RECIPE_LABELS).axes["color"].model_copy(update={"only": {}})
    )
    recipe = params.model_copy(update={"axes": {"color": unconditional_color}})
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)
    results_by_quality = defaultdict(lambda: defaultdict(list))
    for name in ("garden", "trees", "clef"):
        photo_set = PhotoSet(name, sets)
        photos, exact = photo_set.list_photos(), photo_set.embed_with_siglip()
        fast = photo_set.load_or_compute_vectors(
            quality, lambda: load_encoder(EmbedParams(quality=quality))
        )
        sketches = [
            compute_thumbnail_signature(
                decode_photo((photo_set.directory / path).read_bytes(), 256)
            )
            for path in photos.path
        ]
        mixed = np.where(np.arange(len(exact))[:, None] % 2, fast, exact)
        reference = None
        for variant, vectors in {"exact": exact, "fast": fast, "mixed": mixed}.items():
            predicted = predict_labels(vectors, params).set_index(photos.path)
            measurements = results_by_quality[variant]
            predicted["duplicate_of"] = find_duplicate_groups(photos, sketches, vectors)
            predicted = predicted.fillna({"color": "none"})
            reference = predicted if reference is None else reference
            measurements["cosine to float32"] += list((vectors.astype(float) * exact).sum(axis=1))
            # The default prompts were tuned on these float32 vectors, which favors float32.
            untuned = (
                predict_labels(vectors, recipe).set_index(photos.path).fillna({"color": "none"})
            )
            for measure, axis, labels in (
                ("organ right", "organ", predicted),
                ("color right", "color", predicted),
                ("color right, by the recipe's prompts", "color", untuned),
            ):
                clear = true_labels[
                    (true_labels.set == name) & true_labels.value.isin(params.axes[axis].values)
                ]
                measurements[measure] += list(labels[axis][clear.path].to_numpy() == clear.value)
            for column in ("organ", "color", "duplicate_of"):
                measurements[f"same {column} as float32"] += list(
                    predicted[column] == reference[column]
                )
            if name != "clef":  # It has one photo per species.
                probe = cross_val_score(
                    RidgeClassifier(0.1), vectors.astype(float), photos.species, cv=folds
                )
                measurements[f"linear probe, {name}"] += [probe.mean()] * len(photos)
    table = pd.DataFrame(
        {k: {m: np.mean(v) for m, v in o.items()} for k, o in results_by_quality.items()}
    )
    click.echo(table.round(4).assign(photos=[len(v) for v in results_by_quality["exact"].values()]))
    cosines = results_by_quality["fast"]["cosine to float32"]
    click.echo(f"1st percentile of cosine: {np.percentile(cosines, 1):.3f}")


if __name__ == "__main__":
    main()
