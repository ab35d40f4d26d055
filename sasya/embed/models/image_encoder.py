"""Encode images as unit vectors, on the selected device."""

import copy
import functools
import threading
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from PIL import Image, ImageOps

from sasya.core.errors import SasyaError
from sasya.core.tables import Array
from sasya.embed.models.devices import select_device
from sasya.embed.models.fast_vit import FastTower
from sasya.embed.models.loading import get_input_size, load_model
from sasya.embed.params import DEFAULT_MODEL, EmbedParams

GPU_BATCH_SIZE = 32


class ImageEncoder:
    """Thread-safe. An image's vector does not depend on the others in its batch."""

    def __init__(self, params: EmbedParams, device: str) -> None:
        model = load_model(params.model)
        config = model.visual.preprocess_cfg
        self.device = device
        # On a CPU, one image per core is faster than a multithreaded batch, and deterministic.
        self.batch_size = 1 if device == "cpu" else GPU_BATCH_SIZE
        self._size, self._resize_mode = get_input_size(model), config["resize_mode"]
        self._filter = Image.Resampling[config["interpolation"].upper()]
        self._mean, self._std = (
            255 * torch.tensor(config[key], device=device).view(3, 1, 1) for key in ("mean", "std")
        )
        is_approximate = params.quality != "exact"
        self._dtype = torch.float16 if is_approximate and device != "cpu" else torch.float32
        # `Module.to` works in place, and `compute_weights_id` hashes the shared model on the CPU.
        tower = model.visual if device == "cpu" else copy.deepcopy(model.visual)
        self._tower = tower.to(device, self._dtype)
        self._device_lock = threading.Lock()
        torch.set_num_threads(1)
        # The accuracy of `FastTower` has been measured on the default model only.
        if is_approximate and device == "cpu" and params.model == DEFAULT_MODEL:
            self._tower = FastTower(model.visual.trunk, merge=params.quality == "fastest")

    def preprocess(self, image: Image.Image) -> Array:
        """Resize `image` to the input size. As uint8, it takes a quarter of the GPU transfer."""
        if self._resize_mode == "squash":
            return np.asarray(image.resize(self._size, self._filter))
        fit = ImageOps.fit if self._resize_mode == "shortest" else ImageOps.pad
        return np.asarray(fit(image, self._size, self._filter))

    def __call__(self, pixels: Sequence[Array]) -> Array:
        """Return float16 unit vectors for up to `batch_size` results of `preprocess`."""
        # The lock covers the allocation too, so pinned memory is one batch for any thread count.
        with nullcontext() if self.device == "cpu" else self._device_lock:
            # Always a full batch: another size could select kernels that round differently.
            shape = (self.batch_size, *pixels[0].shape)
            batch = torch.zeros(shape, dtype=torch.uint8, pin_memory=self.device == "cuda")
            np.stack(pixels, out=batch.numpy()[: len(pixels)])
            vectors = self._encode_batch(batch.to(self.device, non_blocking=True)).cpu()
        if not vectors.isfinite().all():
            raise SasyaError("The model overflowed in half precision. Set embed.quality: exact.")
        return vectors[: len(pixels)].half().numpy()

    @torch.inference_mode()
    def _encode_batch(self, batch: torch.Tensor) -> torch.Tensor:
        normalized = (batch.permute(0, 3, 1, 2) - self._mean) / self._std
        return torch.nn.functional.normalize(self._tower(normalized.to(self._dtype)).float())


@functools.cache
def load_image_encoder(params: EmbedParams) -> ImageEncoder:
    """This process's one encoder for `params`."""
    return ImageEncoder(params, select_device())
