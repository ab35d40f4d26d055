"""Text that is safe to write to a terminal."""

import re
import sys
from typing import Any

# Control characters except newline, bidirectional overrides, line separators and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def make_printable(text: str) -> str:
    """Replace each character that a terminal would interpret by its Python escape sequence."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def warn(message: str) -> None:
    print(make_printable(message), file=sys.stderr)


def format_counts(counts: dict[Any, int]) -> str:
    """Return text such as '12 red, 3 blue', in descending order of count."""
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    return ", ".join(f"{count:,} {value}" for value, count in ranked if value is not None)
