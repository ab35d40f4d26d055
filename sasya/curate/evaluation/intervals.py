"""95% intervals for weighted shares of photos, in closed form."""

from typing import NamedTuple

import numpy as np

from sasya.core.tables import Array

_Z = 1.959964


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def estimate_proportion(is_correct: Array, weights: Array | None = None) -> Estimate:
    """The share of `is_correct` that is true, with Wilson's interval."""
    value, count = (
        float(np.average(is_correct, weights=weights)),
        _compute_effective_count(is_correct, weights),
    )
    center = (value * count + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * (value * (1 - value) * count + _Z**2 / 4) ** 0.5 / (count + _Z**2)
    return Estimate(value, max(0, center - margin), min(1, center + margin))


def estimate_paired_gain(
    is_correct: Array, is_baseline_correct: Array, weights: Array | None = None
) -> Estimate:
    """How much more often `is_correct` is true than `is_baseline_correct`, on the same photos.

    The variance adds half a photo to each cell of the 2x2 table (after Agresti and Min), so that a
    small sample without disagreement has a nonzero width.
    """
    count = _compute_effective_count(is_correct, weights)
    win_share = float(np.average(is_correct & ~is_baseline_correct, weights=weights))
    loss_share = float(np.average(is_baseline_correct & ~is_correct, weights=weights))
    gain, wins, losses = win_share - loss_share, win_share * count + 0.5, loss_share * count + 0.5
    margin = _Z * (wins + losses - (wins - losses) ** 2 / (count + 2)) ** 0.5 / (count + 2)
    return Estimate(gain, max(-1, gain - margin), min(1, gain + margin))


def _compute_effective_count(is_correct: Array, weights: Array | None) -> float:
    """Return Kish's effective sample size."""
    return len(is_correct) if weights is None else float(weights.sum() ** 2 / (weights**2).sum())
