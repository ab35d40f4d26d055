"""Name normalization, and random seeds derived from names."""

import hashlib
import re
import unicodedata

_FORBIDDEN_CHARACTERS = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[. ]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_MAX_BYTES = 120


def normalize_whitespace(name: str) -> str:
    """Return `name` in Unicode NFC, with single spaces."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def make_name_key(name: str) -> str:
    """Return a key that ignores case, underscores, spacing, Unicode form and the hybrid sign."""
    return make_seed_key(name.replace("\N{MULTIPLICATION SIGN}", " x "))


def make_seed_key(name: str) -> str:
    """Normalize `name` for `derive_seed`. Any change here changes which photos are selected."""
    return normalize_whitespace(name.replace("_", " ")).casefold()


def derive_seed(*parts: object) -> int:
    """Return a 32-bit seed that depends only on `repr(parts)`."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4], "big")


def make_directory_name(name: str) -> str:
    """Return a directory name that is valid on Windows, macOS and Linux."""
    directory = _FORBIDDEN_CHARACTERS.sub("_", name.encode()[:_MAX_BYTES].decode(errors="ignore"))
    # Hugging Face datasets skips directories named `__*`.
    directory = re.sub("^_+", "_", directory)
    return f"_{directory}" if _WINDOWS_DEVICE.fullmatch(directory) else directory
