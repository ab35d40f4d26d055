"""A timm model as the encoder that is pretrained, and its image embeddings."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np
import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torchvision import transforms

from sasya.core.errors import SasyaError
from sasya.core.parallel import map_in_threads, show_progress
from sasya.core.tables import Array
from sasya.train.images import ImageStore
from sasya.train.params import PretrainParams


class Backbone(nn.Module):
    """Maps images of `side` px to `width` features. `model` is the timm model, without a head."""

    def __init__(self, params: PretrainParams, pretrained: bool = False) -> None:
        super().__init__()
        self.side, self._batch_size = params.side, params.batch
        options: dict[str, Any] = dict(params.backbone_options)
        try:
            config = timm.get_pretrained_cfg(params.backbone)
            self._has_fixed_size = config is not None and config.fixed_input_size
            if self._has_fixed_size:
                options.setdefault("img_size", self.side)
            self.model = timm.create_model(params.backbone, pretrained, num_classes=0, **options)
            with torch.no_grad():
                self.width: int = self.eval()(torch.zeros(1, 3, self.side, self.side)).shape[1]
        except (RuntimeError, TypeError, AssertionError) as error:
            raise SasyaError(
                f"timm cannot run bridge.backbone '{params.backbone}' at {self.side} px ({error}). "
                "Check bridge.side, bridge.backbone_options and the name, in timm.list_models()."
            ) from error

    def forward(self, batch: Tensor) -> Any:
        return self.model(batch.contiguous(memory_format=torch.channels_last))

    def get_supported_side(self, side: int) -> int:
        """Return `side`, or the nearest input size that the model supports."""
        return self.side if self._has_fixed_size else max(side, min(32, self.side))

    @torch.no_grad()
    def embed(self, image_store: ImageStore, ids: Sequence[str]) -> Array:
        """Return float16 unit vectors, one row per id."""
        preprocess = transforms.Compose(
            [
                transforms.Resize(self.side),
                transforms.CenterCrop(self.side),
                transforms.ToTensor(),
                transforms.Normalize(IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD),
            ]
        )
        self.eval()
        device, batch_size = next(self.parameters()).device, self._batch_size
        batches = map_in_threads(
            lambda batch_ids: torch.stack(
                list(map(preprocess, image_store.open_images(batch_ids)))
            ),
            batched(ids, batch_size, strict=False),
            1,
        )
        vectors = np.empty((len(ids), self.width), np.float16)
        starts = range(0, len(ids), batch_size)
        for start, batch in zip(
            starts, show_progress(batches, len(starts), "encode", "batch"), strict=True
        ):
            features = nn.functional.normalize(self(batch.to(device)))
            vectors[start : start + batch_size] = features.cpu().numpy()
        return vectors
