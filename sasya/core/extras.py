"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from sasya.core.errors import SasyaError


@contextmanager
def require_extra(extra: str, setting: str) -> Iterator[None]:
    """Wrap the imports that `setting` requires: a missing module raises `SasyaError`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SasyaError(describe_missing_extra(extra, setting, error.name)) from None


def describe_missing_extra(extra: str, setting: str, package: str | None) -> str:
    return (
        f"{setting} needs the package {package}. Install Sasya with its extra: "
        f'`pip install ".[{extra}]"` in a clone of it.'
    )
