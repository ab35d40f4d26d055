"""The device that models run on."""

import functools
import gc
import os
import sys

import torch

from sasya.core.errors import SasyaError

_DEVICES = ("cuda", "mps", "cpu")


def select_device() -> str:
    """Return `SASYA_DEVICE`, else the first of CUDA, MPS and the CPU that can run a kernel."""
    return _select_device(os.environ.get("SASYA_DEVICE", ""))


def release_device_memory(device: str) -> None:
    """Return the allocator's cached blocks on `device` to the system."""
    if device != "cpu":
        gc.collect()  # Reference cycles keep the tensors of an unloaded model allocated.
        torch.get_device_module(device).empty_cache()


@functools.cache
def _select_device(requested: str) -> str:
    """Cached, so that a process probes and prints its device once."""
    available = [name for name in _DEVICES if torch.get_device_module(name).is_available()]
    if requested and requested not in available:
        raise SasyaError(
            f"SASYA_DEVICE is '{requested}', but this machine has: {', '.join(available)}."
        )
    for device in [requested] if requested else available:
        try:
            _run_probe_kernel(device)
            break
        except RuntimeError as error:
            message = (
                f"torch {torch.__version__} cannot use {device} ({str(error).splitlines()[0]}). "
                "Free the GPU's memory, or install a torch build that supports it (pytorch.org)"
            )
            if requested:
                raise SasyaError(f"SASYA_DEVICE is '{requested}', but {message}.") from error
            print(f"warning: {message}.", file=sys.stderr)
    gpu_name = f" ({torch.cuda.get_device_name()})" if device == "cuda" else ""
    print(f"device: {device}{gpu_name}", file=sys.stderr)
    return device


def _run_probe_kernel(device: str) -> None:
    """`is_available` is also true for a GPU whose architecture this torch has no kernels for."""
    matrix = torch.ones(2, 2, device=device)
    (matrix @ matrix).sum().item()
