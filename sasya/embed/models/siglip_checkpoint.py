"""Google's SigLIP checkpoint, renamed to fit open_clip's `ViT-B-16-SigLIP-256`."""

import torch
from safetensors.torch import load_file

_VISION_RENAMES = {
    "vision_model.": "visual.trunk.",
    "embeddings.patch_embedding": "patch_embed.proj",
    "embeddings.position_embedding.weight": "pos_embed",
    "encoder.layers": "blocks",
    "layer_norm": "norm",
    "self_attn.out_proj": "attn.proj",
    "self_attn.qkv_": "attn.qkv.",
    "post_layernorm": "norm",
    "head.probe": "attn_pool.latent",
    "head.attention.out_proj": "attn_pool.proj",
    "head.layernorm": "attn_pool.norm",
    "head.": "attn_pool.",
}
_TEXT_RENAMES = {
    "text_model.": "text.",
    "embeddings.position_embedding.weight": "positional_embedding",
    "embeddings.token_embedding": "token_embedding",
    "encoder.layers": "transformer.resblocks",
    "final_layer_norm": "ln_final",
    "layer_norm": "ln_",
    "self_attn.qkv_": "attn.in_proj_",
    "self_attn": "attn",
    "mlp.fc1": "mlp.c_fc",
    "mlp.fc2": "mlp.c_proj",
    "head.": "text_projection.",
}


def load_open_clip_weights(path: str) -> dict[str, torch.Tensor]:
    """Read a transformers-style SigLIP safetensors file as an open_clip state dict."""
    weights = load_file(path)
    for key in [key for key in weights if ".q_proj." in key]:
        parts = [weights.pop(key.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        weights[key.replace("q_proj.", "qkv_")] = torch.cat(parts)
    for kind in ("weight", "bias"):
        joined = weights.pop(f"vision_model.head.attention.in_proj_{kind}")
        width = len(joined) // 3
        weights[f"vision_model.head.q.{kind}"] = joined[:width]
        weights[f"vision_model.head.kv.{kind}"] = joined[width:]

    renamed = {}
    for key, tensor in weights.items():
        for old, new in (
            _TEXT_RENAMES if key.startswith("text_model.") else _VISION_RENAMES
        ).items():
            key = key.replace(old, new)
        renamed[key] = tensor.squeeze(0) if key.startswith("logit_") else tensor
    renamed["visual.trunk.pos_embed"] = renamed["visual.trunk.pos_embed"].unsqueeze(0)
    return renamed
