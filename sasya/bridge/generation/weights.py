"""The weight files of a diffusers pipeline: which precision to fetch, and their size in memory."""

import math
from pathlib import Path
from typing import NamedTuple

import diffusers
import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import safe_open

from sasya.embed.models.hub import clamp_hub_timeouts, download_snapshot

_HALF_VARIANT = "fp16"
# transformers loads T5's output projections in float32 even when float16 is requested.
_FLOAT32_TENSOR = ".DenseReluDense.wo."


class PipelineWeights(NamedTuple):
    """`variant` is the argument of `from_pretrained` that loads `files`."""

    directory: Path
    variant: str | None
    files: list[Path]

    def count_bytes(self, dtype: torch.dtype) -> int:
        """Return the memory that the weights occupy when loaded as `dtype`."""
        byte_count = 0
        for file in self.files:
            with safe_open(file, "pt") as tensors:
                names = tensors.keys()
                for name in names:
                    itemsize = (torch.float32 if _FLOAT32_TENSOR in name else dtype).itemsize
                    byte_count += math.prod(tensors.get_slice(name).get_shape()) * itemsize
        return byte_count


def locate_weights(model: str, dtype: torch.dtype) -> PipelineWeights:
    """Find the weights of `model`, a directory or a Hub repository, downloading them if needed."""
    directory = Path(model) if Path(model).is_dir() else _download_pipeline(model, dtype)
    variant = _detect_variant(directory)
    files = []
    for component in _list_components(directory):
        files += _list_weights(component, variant) or _list_weights(component, None)
    if not files:
        raise ValueError("it holds no .safetensors weights.")
    return PipelineWeights(directory, variant, sorted(files))


def _download_pipeline(repository: str, dtype: torch.dtype) -> Path:
    clamp_hub_timeouts()
    download = diffusers.DiffusionPipeline.download
    if dtype == torch.float16 and not _has_cached_full_precision(repository):
        try:
            return download_snapshot(
                download, repository, use_safetensors=True, variant=_HALF_VARIANT
            )
        except (ValueError, OSError) as error:
            # diffusers names the variant when the repository does not publish it.
            if f"variant={_HALF_VARIANT}" not in str(error):
                raise
    return download_snapshot(download, repository, use_safetensors=True)


def _has_cached_full_precision(repository: str) -> bool:
    """Cached variants and checkpoints are keyed by the weight files, so those stay in use."""
    index_file = try_to_load_from_cache(repository, "model_index.json")
    if not isinstance(index_file, str):
        return False
    directory = Path(index_file).parent
    return any(_list_weights(directory / name, None) for name in ("unet", "transformer"))


def _detect_variant(directory: Path) -> str | None:
    """Return the half-precision variant if some component has no other weights."""
    for component in _list_components(directory):
        if _list_weights(component, _HALF_VARIANT) and not _list_weights(component, None):
            return _HALF_VARIANT
    return None


def _list_components(directory: Path) -> set[Path]:
    """Files in the root are single-file checkpoints, unless the pipeline has a flat layout."""
    return {file.parent for file in directory.glob("*/*.safetensors")} or {directory}


def _list_weights(component: Path, variant: str | None) -> list[Path]:
    """File names are `NAME[.VARIANT][-SHARD].safetensors`."""
    return [
        file
        for file in component.glob("*.safetensors")
        if (file.stem.partition(".")[2].partition("-")[0] or None) == variant
    ]
