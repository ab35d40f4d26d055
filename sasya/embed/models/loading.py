"""Load an open_clip model and its tokenizer by name. Torch is imported only when one is needed."""

import functools
import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sasya.core.errors import SasyaError
from sasya.embed.models.hub import clamp_hub_timeouts, download_file, download_snapshot
from sasya.embed.params import DEFAULT_MODEL

# The original checkpoint, pinned, so its identity is known without downloading it.
_DEFAULT_REPOSITORY = "google/siglip-base-patch16-256"
_DEFAULT_REVISION = "b078df89e446d623010d890864d4207fe6399f61"
_DEFAULT_INPUT = {"mean": (0.5,) * 3, "std": (0.5,) * 3, "resize_mode": "squash"}
_DEFAULT_SIDE = 256


@contextmanager
def _wrap_load_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        raise SasyaError(
            f"Cannot load embed.model '{name}': {str(error).splitlines()[0]}\n"
            "Its first use needs huggingface.co. A name is 'hf-hub:OWNER/REPO', "
            "'local-dir:DIRECTORY', 'ARCHITECTURE/TAG' or an open_clip architecture."
        ) from error


def _parse_model_name(name: str) -> tuple[str, str | None]:
    import open_clip

    if ":" in name:
        return name, None
    architecture, _, tag = name.partition("/")
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    if not tags:
        raise ValueError("open_clip knows no pretrained model of that name.")
    return architecture, tag or tags[0]


@functools.cache
def load_model(name: str) -> Any:
    """Return the pretrained model, on the CPU in float32. It is shared: do not modify it."""
    import open_clip
    import torch
    from safetensors import SafetensorError

    from sasya.embed.models.siglip_checkpoint import load_open_clip_weights

    clamp_hub_timeouts()
    with _wrap_load_errors(name):
        if name != DEFAULT_MODEL:
            model = open_clip.create_model(*_parse_model_name(name), require_pretrained=True)
            return model.eval().requires_grad_(False)
        file = download_file(_DEFAULT_REPOSITORY, "model.safetensors", _DEFAULT_REVISION)
    logging.disable(logging.WARNING)  # open_clip would warn that no weights are loaded.
    with torch.device("meta"):
        model = open_clip.create_model(name, device="meta", force_preprocess_cfg=_DEFAULT_INPUT)
    logging.disable(logging.NOTSET)
    try:
        model.load_state_dict(load_open_clip_weights(file), assign=True)
    except SafetensorError as error:
        raise SasyaError(
            f"The model file {Path(file).resolve()} is damaged ({error}). Delete it and run again."
        ) from error
    return model.eval().requires_grad_(False)


def load_tokenizer(name: str) -> Any:
    import open_clip
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars
    from open_clip.tokenizer import HFTokenizer

    clamp_hub_timeouts()
    with _wrap_load_errors(name):
        architecture, _ = _parse_model_name(name)
        text_config = (open_clip.get_model_config(architecture) or {}).get("text_cfg", {})
        if name.startswith("local-dir:") or not text_config.get("hf_tokenizer_name"):
            return open_clip.get_tokenizer(architecture)
        # From a directory: given a repository, transformers demands a config.json that these lack.
        files = ["*.json", "*.model", "*.txt"]
        with disable_progress_bars():
            directory = download_snapshot(
                snapshot_download, text_config["hf_tokenizer_name"], allow_patterns=files
            )
        return HFTokenizer(
            str(directory),
            context_length=text_config.get("context_length", 77),
            tokenizer_mode=text_config.get("tokenizer_mode"),
            **text_config.get("tokenizer_kwargs", {}),
        )


@functools.cache
def compute_weights_id(name: str) -> str:
    """Return an id of the weights and preprocessing that `name` currently resolves to."""
    if name == DEFAULT_MODEL:
        return f"{_DEFAULT_REPOSITORY}@{_DEFAULT_REVISION}"
    model = load_model(name)
    digest = hashlib.sha256(repr(sorted(model.visual.preprocess_cfg.items())).encode())
    for _, tensor in sorted(model.state_dict().items()):
        digest.update(tensor.contiguous().numpy().data)
    return f"sha256:{digest.hexdigest()}"


def require_same_weights(name: str, expected_weights_id: str) -> None:
    """Raise `SasyaError` if new vectors of the model `name` would not match the stored ones."""
    if compute_weights_id(name) != expected_weights_id:
        raise SasyaError(
            f"The weights of '{name}' have changed since the photos were embedded. "
            "Run `dvc repro --force --single-item embed`, then `dvc repro`."
        )


def get_input_side(name: str) -> int:
    """Return the longer side, in pixels, of the model's input."""
    if name == DEFAULT_MODEL:
        return _DEFAULT_SIDE
    return max(get_input_size(load_model(name)))


def get_input_size(model: Any) -> tuple[int, int]:
    """Return the width and height of the model's input."""
    size = model.visual.preprocess_cfg["size"]
    return (size, size) if isinstance(size, int) else (size[1], size[0])
