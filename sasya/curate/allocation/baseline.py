"""Count balancing: the `random` policy, and what every selection is measured against."""

import numpy as np

from sasya.core.names import derive_seed, make_seed_key
from sasya.core.tables import Array


def sample_count_balanced(species: str, supply: int, cap: int, seed: int) -> Array:
    """1 for each of a species' `supply` photos that is sampled, else 0.

    A higher cap only adds photos.
    """
    ranks = np.random.default_rng(derive_seed(seed, make_seed_key(species))).permutation(supply)
    return (ranks < cap).astype(np.int32)
