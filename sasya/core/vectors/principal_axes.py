"""Principal axes by power iteration, rounded to integers to be identical on every machine."""

import numpy as np

from sasya.core.tables import Array
from sasya.core.vectors.geometry import SCALE

_POWER_STEPS = 8


def compute_principal_axes(offsets: Array, count: int) -> Array:
    """Return `count` orthogonal rows of length `SCALE`, for integer `offsets` from a center."""
    offsets = offsets.astype(np.float64)
    axes = np.random.default_rng(0).integers(-99, 100, (count, offsets.shape[1])).astype(float)
    for _ in range(_POWER_STEPS):
        axes = np.rint(offsets @ axes.T / SCALE).T @ offsets
        # Gram-Schmidt orthonormalization.
        for index, axis in enumerate(axes):
            for previous_axis in axes[:index]:
                axis -= (axis * previous_axis).sum() * previous_axis
            length = np.sqrt((axis**2).sum())
            axis *= 1 / length if length >= 1 else 0
        axes = np.rint(axes * SCALE)
    return axes.astype(np.float32)
