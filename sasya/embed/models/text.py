"""Vectors of prompts, kept in the local cache so that the model loads only for a new prompt."""

from collections.abc import Sequence

import numpy as np

from sasya.core.local_cache import open_store
from sasya.core.parallel import map_in_threads, show_progress
from sasya.core.tables import Array
from sasya.embed.models.loading import load_model, load_tokenizer, require_same_weights


def embed_prompts(model: str, weights: str, prompts: Sequence[str]) -> dict[str, Array]:
    """Return each prompt's vector, scaled so that its product with a photo's vector is a logit.

    `weights` is the id that the photos' vectors were made with.
    """
    keys = [f"{weights} {prompt}" for prompt in prompts]
    with open_store("prompts") as store:
        cached = store.get(keys)
        missing = {key: text for key, text in zip(keys, prompts, strict=True) if key not in cached}
        if missing:
            require_same_weights(model, weights)
            store.put(zip(missing, _encode_prompts(model, list(missing.values())), strict=True))
            cached = store.get(keys)
    return {
        text: np.frombuffer(cached[key], "<f4") for key, text in zip(keys, prompts, strict=True)
    }


def _encode_prompts(name: str, prompts: list[str]) -> list[bytes]:
    import torch

    model, tokens = load_model(name), load_tokenizer(name)(prompts)
    torch.set_num_threads(1)

    def encode_prompt(row: int) -> bytes:
        # A batch of one, so that no prompt's vector depends on the others.
        vector = model.encode_text(tokens[row : row + 1], normalize=True) * model.logit_scale.exp()
        return bytes(vector.numpy().astype("<f4").tobytes())

    vectors = map_in_threads(encode_prompt, range(len(prompts)))
    return list(show_progress(vectors, len(prompts), "prompts", "prompt"))
