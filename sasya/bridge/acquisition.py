"""Select the images to generate variants of."""

import math

import numpy as np

from sasya.bridge.params import VariationParams
from sasya.core.tables import Array

_HISTOGRAM_BINS = 50
_CANDIDATES_PER_ANCHOR = 4


def select_anchors(
    points: Array, scores: Array, eligible: Array, count: int, params: VariationParams, seed: int
) -> Array:
    """Return up to `count` of the `eligible` rows, by descending priority."""
    rows: Array = np.flatnonzero(eligible)
    if params.acquire == "uniform":
        return np.random.default_rng(seed).permutation(rows)[:count]
    if params.acquire == "tail":
        return rows.take(np.argsort(-scores[rows], kind="stable")[:count])

    start, end = int(params.band_low * len(scores)), math.ceil(params.band_high * len(scores))
    band = np.argsort(scores, kind="stable")[start:end]
    band = np.sort(band[eligible[band]])
    if not len(band):
        return band
    counts, edges = np.histogram(scores[band].astype(np.float64), _HISTOGRAM_BINS)
    modal_bin = counts.argmax()
    mode = edges[modal_bin : modal_bin + 2].mean()
    order_by_distance = np.argsort(np.abs(scores[band] - mode), kind="stable")
    candidates = band[order_by_distance[: _CANDIDATES_PER_ANCHOR * count]]
    return candidates[sample_farthest_points(points[candidates], count)]


def sample_farthest_points(points: Array, count: int) -> Array:
    """Select the first unit vector, then repeatedly the one farthest from those selected."""
    points = points.astype(np.float32)
    max_similarities, selected = np.full(len(points), -np.inf, np.float32), []
    for _ in range(min(count, len(points))):
        selected.append(int(max_similarities.argmin()))
        np.maximum(max_similarities, points @ points[selected[-1]], out=max_similarities)
        max_similarities[selected[-1]] = np.inf
    return np.array(selected, int)
