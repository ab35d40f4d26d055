"""Files from the Hugging Face Hub. A complete local cache needs no network."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

# The Hub's HTTP client raises OverflowError on a timeout of more than 2**31 milliseconds.
_MAX_TIMEOUT_SECONDS = 2_000_000


def clamp_hub_timeouts() -> None:
    """Make downloads work when HF_HUB_*_TIMEOUT is set to a huge value to disable it."""
    from huggingface_hub import constants

    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        setattr(constants, name, min(getattr(constants, name), _MAX_TIMEOUT_SECONDS))


def download_file(repository: str, filename: str, revision: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(repository, filename, revision=revision, local_files_only=True)
    except OSError:
        return hf_hub_download(repository, filename, revision=revision)


def download_snapshot(download: Callable[..., Any], repository: str, **options: Any) -> Path:
    """Return the directory of `download(repository, **options)`, with every requested file."""
    from huggingface_hub import get_cached_repo_tree
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    try:
        # Without a cached file listing, `local_files_only` accepts a partial snapshot.
        get_cached_repo_tree(repository)
        return Path(download(repository, local_files_only=True, **options))
    except CachedRepoTreeNotFoundError, OSError:
        return Path(download(repository, **options))
