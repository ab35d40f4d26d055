"""Exact nearest neighbors, in blocks."""

from collections.abc import Iterator

import torch

from sasya.core.parallel import show_progress
from sasya.core.tables import Array
from sasya.embed.models.devices import select_device

# One block of products is 134 MB, whatever the number of points.
_QUERY_BLOCK_SIZE, _POINT_BLOCK_SIZE = 1024, 32_768
# Query blocks that share one float32 conversion. Converting all points at once would take 2.4 GB.
_QUERY_BLOCKS_PER_PASS = 32


def find_nearest_neighbors(queries: Array, points: Array, k: int) -> Iterator[tuple[Array, Array]]:
    """For each block of `queries`, the cosines and rows of the `k` nearest `points`, nearest first.

    Both hold float16 unit vectors. Products are computed in float32.
    """
    device = select_device()
    point_blocks = torch.from_numpy(points).to(device).split(_POINT_BLOCK_SIZE)
    pass_size = _QUERY_BLOCK_SIZE * _QUERY_BLOCKS_PER_PASS
    starts = range(0, len(queries), pass_size)
    for start in show_progress(starts, len(starts), "neighbors", "pass"):
        pass_queries = torch.tensor(queries[start : start + pass_size], device=device).float()
        query_blocks = pass_queries.split(_QUERY_BLOCK_SIZE)
        nearest = [(block[:, :0], block[:, :0].long()) for block in query_blocks]
        for point_index, point_block in enumerate(point_blocks):
            converted, first_row = point_block.float(), point_index * _POINT_BLOCK_SIZE
            for query_index, query_block in enumerate(query_blocks):
                top = (query_block @ converted.T).topk(min(k, len(converted)), sorted=False)
                cosines, rows = nearest[query_index]
                rows = torch.cat([rows, top.indices + first_row], 1)
                cosines, order = torch.cat([cosines, top.values], 1).topk(min(k, rows.shape[1]))
                nearest[query_index] = cosines, rows.gather(1, order)
        for cosines, rows in nearest:
            yield cosines.cpu().numpy(), rows.cpu().numpy()
