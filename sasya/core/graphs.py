"""Connected components."""

import numpy as np

from sasya.core.tables import Array


def find_components(count: int, pairs: Array) -> Array:
    """Return, for each of `count` nodes, the minimum node that the edges `pairs` connect it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    _, labels = connected_components(graph, directed=False)
    min_nodes: Array = np.unique(labels, return_index=True)[1][labels]
    return min_nodes


def link_equal_codes(codes: Array) -> Array:
    """Return edges from each row to the first row with its code. Code -1 gets no edge."""
    first_rows = np.full(codes.max(initial=0) + 2, len(codes))
    np.minimum.at(first_rows, codes, np.arange(len(codes)))
    pairs = np.column_stack([first_rows[codes], np.arange(len(codes))])
    edges: Array = pairs[(codes >= 0) & (pairs[:, 0] != pairs[:, 1])]
    return edges
