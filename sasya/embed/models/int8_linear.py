"""A linear layer on oneDNN's 8-bit matrix product, which is twice as fast as float32 on x86."""

import numpy as np
import torch


class Int8Linear:
    """Quantizes each token over its own range, so it needs no calibration photos."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        # SigLIP's outlier inputs have small weights, so equalizing the column norms reduces them.
        self._input_gain = layer.weight.norm(dim=0) ** 0.7
        weight = layer.weight / self._input_gain
        # Without VNNI, x86 adds two neighboring byte products in 16 bits, and saturates unless
        # those two weights sum to at most 128. That bound is looser than using 7-bit weights.
        pair_sums = (weight[:, 0::2] + weight[:, 1::2]).abs().amax(dim=1)
        self._weight_scale = torch.maximum(pair_sums, weight.abs().amax(dim=1)) / 127
        quantized_weights = (weight / self._weight_scale[:, None]).round_()
        self._offsets = torch.stack([quantized_weights.sum(dim=1) * self._weight_scale, layer.bias])
        self._packed_weights = torch.ops.onednn.qlinear_prepack(
            quantized_weights.to(torch.int8), None
        )
        self._zero_points = torch.zeros(len(quantized_weights), dtype=torch.long)

    def __call__(self, tokens: torch.Tensor) -> torch.Tensor:
        """Overwrites `tokens`, a (tokens, features) matrix."""
        tokens *= self._input_gain
        minimum = tokens.amin(dim=1, keepdim=True)
        step = (tokens.amax(dim=1, keepdim=True) - minimum).clamp_(min=1e-12) / 255
        tokens.sub_(minimum - step / 2).mul_(1 / step)
        # NumPy's cast is 7 times faster than torch's.
        quantized_inputs = torch.from_numpy(tokens.numpy().astype(np.uint8))
        product: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            quantized_inputs, 1.0, 0, self._packed_weights, self._weight_scale, self._zero_points,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        offset_factors = torch.cat([minimum, torch.ones_like(minimum)], 1)
        return product.mul_(step).addmm_(offset_factors, self._offsets)
