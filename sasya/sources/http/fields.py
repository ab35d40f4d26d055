"""Validate the fields of a JSON response. Each function raises `ValueError` on an invalid value."""

from typing import Any


def parse_text(value: Any) -> str:
    """Return a string that UTF-8 can encode. JSON also allows lone surrogates."""
    if not isinstance(value, str):
        raise ValueError(f"expected a string, got {value!r}")
    value.encode()
    return value


def parse_optional_text(value: Any) -> str:
    return "" if value is None else parse_text(value)


def parse_integer(value: Any, bit_count: int = 63) -> int:
    """Return a non-negative integer of at most `bit_count` bits, given as a number or a string."""
    if type(value) not in (int, str) or not 0 <= int(value) < 2**bit_count:
        raise ValueError(f"expected an unsigned {bit_count}-bit integer, got {value!r}")
    return int(value)


def parse_list(value: Any) -> list[Any]:
    """An empty string or object would otherwise iterate like an empty result."""
    if not isinstance(value, list):
        raise ValueError(f"expected an array, got {value!r}")
    return value
