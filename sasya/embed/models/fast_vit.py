"""The default model's image tower with less arithmetic, for CPUs.

Linear layers run in 8 bits, and late blocks can merge their most similar tokens (Bolya et al.,
"Token Merging: Your ViT But Faster", 2023). docs/benchmarks.md gives each one's error.
"""

import platform
from typing import Any

import torch
from torch.nn import functional

from sasya.embed.models.int8_linear import Int8Linear

# The count of tokens that merging removes in each block, of 256.
# Starting one block earlier costs one point of accuracy.
MERGE_COUNTS = (0, 0, 0, 0, 0, 0, 64, 48, 24, 8, 8, 0)
HAS_INT8 = platform.machine().lower() in ("x86_64", "amd64")


class FastTower:
    """Replaces the timm `trunk`, for a batch of one normalized image."""

    def __init__(self, trunk: Any, merge: bool) -> None:
        self._trunk, self._merge_counts = trunk, MERGE_COUNTS if merge else (0,) * len(MERGE_COUNTS)
        pool = trunk.attn_pool
        query = pool.q(pool.latent).view(pool.num_heads, -1) * pool.scale
        key_weights = pool.kv.weight.chunk(2)[0].view(*query.shape, -1)
        self._pool_queries = torch.einsum("hd,hdc->ch", query, key_weights)
        self._layers = [
            [
                Int8Linear(layer) if HAS_INT8 else layer
                for layer in (block.attn.qkv, block.attn.proj, block.mlp.fc1, block.mlp.fc2)
            ]
            for block in trunk.blocks
        ]

    def __call__(self, image: torch.Tensor) -> torch.Tensor:
        trunk = self._trunk
        tokens = (trunk.patch_embed(image) + trunk.pos_embed)[0].contiguous()
        sizes, bias = torch.ones(len(tokens), 1), None
        for block, layers, merge_count in zip(
            trunk.blocks, self._layers, self._merge_counts, strict=True
        ):
            qkv, project, expand, contract = layers
            heads = qkv(block.norm1(tokens)).view(1, len(tokens), 3, block.attn.num_heads, -1)
            query, key, value = heads.permute(2, 0, 3, 1, 4)
            attended = functional.scaled_dot_product_attention(query, key, value, bias)
            tokens += project(attended[0].transpose(0, 1).flatten(1))
            if merge_count:
                keys = key[0].transpose(0, 1).flatten(1)
                importance = self._compute_token_importance(tokens, sizes)
                tokens, sizes = _merge_tokens(tokens, sizes, keys, importance, merge_count)
                # A merged token gets the attention weight of all the tokens in it.
                bias = sizes.log().view(1, 1, 1, -1)
            tokens += contract(block.mlp.act(expand(block.norm2(tokens))))
        pooled: torch.Tensor = trunk.attn_pool(trunk.norm(tokens)[None], attn_mask=bias)
        return pooled

    def _compute_token_importance(self, tokens: torch.Tensor, sizes: torch.Tensor) -> torch.Tensor:
        """Return the cost weight of merging each token.

        Preserving the tokens that the final pooling attends to nearly halves the error.
        """
        attention = (self._trunk.norm(tokens) @ self._pool_queries).softmax(dim=0)
        relative_attention = len(tokens) * attention.mean(1, keepdim=True)
        importance: torch.Tensor = sizes.sqrt() * (1 + relative_attention)
        return importance


def _merge_tokens(
    tokens: torch.Tensor,
    sizes: torch.Tensor,
    keys: torch.Tensor,
    importance: torch.Tensor,
    count: int,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Average `count` even-indexed tokens into the odd-indexed ones with the most similar keys."""
    keys = functional.normalize(keys)
    costs = (1 - keys[0::2] @ keys[1::2].T) * (importance[0::2] + importance[1::2].T)
    min_costs, target_indices = costs.min(dim=1)
    source_indices = min_costs.topk(count, largest=False).indices
    # Norms are averaged separately, since averaging vectors shortens them.
    sums = torch.cat([tokens, tokens.norm(dim=1, keepdim=True), torch.ones_like(sizes)], 1) * sizes
    sums.index_add_(0, 2 * target_indices[source_indices] + 1, sums[2 * source_indices])
    sums = sums[torch.ones(len(sums), dtype=torch.bool).index_fill_(0, 2 * source_indices, False)]
    directions, lengths, sizes = sums.split([tokens.shape[1], 1, 1], dim=1)
    return functional.normalize(directions) * (lengths / sizes), sizes
