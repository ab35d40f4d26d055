"""The published recipe, written plainly with the usual libraries and using all cores.

It is the baseline that Sasya is timed against. It reuses only Sasya's model loading and storage.
"""

import os
import zipfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from PIL import Image

from sasya.embed.models.loading import compute_weights_id, load_model
from sasya.embed.models.text import embed_prompts
from sasya.embed.params import DEFAULT_MODEL
from sasya.embed.snapshot import Snapshot

FLOWER_PROMPTS = ["a photo of a plant with flowers blooming", "a close-up photo of a single flower"]
LEAF_PROMPTS = ["a photo of a plant with leaves only, no flowers", "a close-up photo of a leaf"]
COLOR_PROMPTS = [
    f"a {color} flower" for color in ("red", "pink", "orange", "yellow", "white", "purple")
]
COLOR_PROMPTS.append("green leaves only")
CAP, VAL_SHARE, ORGAN_FLOOR, COLOR_FLOOR = 300, 0.1, 0.15, 0.08


class PhotoDataset:
    """The photos of a directory or zip, as a torch dataset."""

    def __init__(self, source: Path, transform=lambda image: image):
        self.source, self.transform, self._archive = source, transform, None
        if source.is_dir():
            self.names = sorted(path for path in source.rglob("*") if path.is_file())
        else:
            self.names = zipfile.ZipFile(source).namelist()

    @property
    def archive(self):  # Opened in each worker, since a file position cannot be shared.
        self._archive = self._archive or zipfile.ZipFile(self.source)
        return self._archive

    def __len__(self):
        return len(self.names)

    def __getitem__(self, index):
        file = self.names[index] if self.source.is_dir() else self.archive.open(self.names[index])
        return self.transform(Image.open(file).convert("RGB"))


@click.group(help=__doc__)
def main():
    pass


@main.command("embed")
@click.argument("source", type=Path)
@click.argument("target", type=Path)
def embed_photos(source, target):
    import open_clip
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = load_model(DEFAULT_MODEL).to(device)
    transform = open_clip.image_transform(256, False, (0.5,) * 3, (0.5,) * 3, "squash", "bicubic")
    loader = torch.utils.data.DataLoader(
        PhotoDataset(source, transform), 16, num_workers=os.cpu_count()
    )
    with torch.inference_mode():
        vectors = [model.encode_image(batch.to(device), normalize=True).cpu() for batch in loader]
    np.save(target, torch.cat(vectors).half().numpy())


def embed_recipe_prompts():
    texts = embed_prompts(
        DEFAULT_MODEL,
        compute_weights_id(DEFAULT_MODEL),
        FLOWER_PROMPTS + LEAF_PROMPTS + COLOR_PROMPTS,
    )
    return np.array([vector / np.linalg.norm(vector) for vector in texts.values()])


def fit_best_kmeans(vectors):
    """The fitted KMeans with the highest silhouette for k from 2 to 8, and that silhouette."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    fits = [KMeans(k, random_state=0).fit(vectors) for k in range(2, min(9, len(vectors)))]
    scored = [(silhouette_score(vectors, fit.labels_), fit) for fit in fits if fit.labels_.any()]
    score, fit = max(scored, key=lambda pair: pair[0], default=(0, None))
    return fit, score


def _select_rows(vectors, rows, quota):
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances_argmin

    if not 0 < quota < len(rows):
        return rows[:quota]
    centers = KMeans(quota, random_state=0).fit(vectors[rows]).cluster_centers_
    return rows[pairwise_distances_argmin(centers, vectors[rows])]


def _balance_species(vectors, prompts):
    vectors = vectors.astype(np.float32)
    scores = vectors @ prompts.T
    margin = scores[:, :2].mean(axis=1) - scores[:, 2:4].mean(axis=1)
    color = scores[:, 4:].argmax(axis=1)
    fit, _ = fit_best_kmeans(vectors)

    budget = min(CAP, len(vectors))
    order = np.random.default_rng(0).permutation(len(vectors))
    val, train = np.split(order, [round(budget * VAL_SHARE)])
    budget -= len(val)
    leaves, flowers = train[margin[train] < -0.03], train[margin[train] >= -0.03]
    leaf_share = np.clip(len(leaves) / len(train), ORGAN_FLOOR, 1 - ORGAN_FLOOR)
    leaf_quota = max(min(round(budget * leaf_share), len(leaves)), budget - len(flowers))
    picks = [_select_rows(vectors, leaves, leaf_quota)]
    groups = [flowers[color[flowers] == color_code] for color_code in np.unique(color[flowers])]
    floor = min(COLOR_FLOOR * budget, (budget - leaf_quota) / max(1, len(groups)))
    remaining_quota = budget - leaf_quota - floor * len(groups)
    for rows in groups:
        picks.append(
            _select_rows(vectors, rows, round(floor + remaining_quota * len(rows) / len(flowers)))
        )
    table = pd.DataFrame({"margin": margin, "color": color, "cluster": fit.labels_ if fit else 0})
    table["split"] = None
    table.loc[val, "split"], table.loc[np.concatenate(picks), "split"] = "val", "train"
    return table


@main.command("balance")
@click.argument("data", type=Path)
@click.argument("target", type=Path)
def balance_photos(data, target):
    """Zero-shot, cluster, split and sample."""
    photos = pd.read_parquet(data / "photos.parquet")
    vectors = Snapshot(data / "embeddings").read_records()["vector"]
    prompts = embed_recipe_prompts()
    tables = Parallel(n_jobs=-1, max_nbytes=None)(
        delayed(_balance_species)(vectors[rows.to_numpy()], prompts)
        for _, rows in photos.groupby("species", sort=False).vector
    )
    photos.join(pd.concat(tables, ignore_index=True)).to_parquet(target)


def resize_image(image):
    scale = 256 / min(image.size)
    return image.resize((round(image.width * scale), round(image.height * scale)), Image.BICUBIC)


def _pack_batch(source, indices, target):
    photos = PhotoDataset(source, resize_image)
    for index in indices:
        photos[index].save(target / f"{index}.jpg", quality=85)


@main.command("pack")
@click.argument("source", type=Path)
@click.argument("target", type=Path)
def pack_photos(source, target):
    target.mkdir()
    parts = np.array_split(np.arange(len(PhotoDataset(source))), os.cpu_count())
    Parallel(n_jobs=-1)(delayed(_pack_batch)(source, part, target) for part in parts)


if __name__ == "__main__":
    main()
