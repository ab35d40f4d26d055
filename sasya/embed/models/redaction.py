"""Model names for published files. A local path would disclose the user's name."""

import re
from pathlib import Path

LOCAL_MODEL = "a local model"
_PUBLIC_NAME = re.compile(r"(hf-hub:)?\w[\w.-]*(/(?P<tag>[\w.@-]+))?")


def redact_model_name(name: str) -> str:
    """Return `name` if it identifies a public model, else `LOCAL_MODEL`."""
    match = _PUBLIC_NAME.fullmatch(name)
    # diffusers accepts a relative directory as OWNER/REPO, and open_clip a weights file as TAG.
    is_local = not match or Path(name).is_dir() or Path(match["tag"] or "").is_file()
    return LOCAL_MODEL if is_local else name
