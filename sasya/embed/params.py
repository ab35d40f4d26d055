from typing import Literal

from sasya.core.params import Params

DEFAULT_MODEL = "ViT-B-16-SigLIP-256"


class EmbedParams(Params):
    model: str = DEFAULT_MODEL
    quality: Literal["exact", "fast", "fastest"] = "fast"
