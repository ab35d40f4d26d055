"""Sasya: a visually diverse, pinned training set from a lopsided photo collection."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sasya.api import audit, balance

__all__ = ["audit", "balance"]


def __getattr__(name: str) -> object:
    # Every stage imports this package, so the API loads only when it is asked for.
    if name not in __all__:
        raise AttributeError(f"module 'sasya' has no attribute '{name}'")
    from sasya import api

    return getattr(api, name)
