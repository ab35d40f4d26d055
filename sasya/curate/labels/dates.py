"""Convert a text column of dates to months or seasons, without converting time zones."""

import re
from datetime import date, datetime
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

# Not `calendar.month_name`, which depends on the locale.
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
SEASONS = ("Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov")
_LABELS_BY_PERIOD = {
    "month": dict(enumerate(MONTHS, 1)),
    "season": {month: SEASONS[month % 12 // 3] for month in range(1, 13)},
}

# These patterns have Arrow's syntax, RE2. Without the times, a column has few distinct values.
_SPACE = r"[\s\p{Zs}]"
_ZONE = (
    rf"(?:{_SPACE}*(?:Z|[A-Z]{{1,4}}T\b|UTC))?(?:{_SPACE}*[+-]\d\d?(?::?\d\d)?)?"
    rf"(?:{_SPACE}*(?:\(.*\)|\[.*\]|UTC))?"
)
_CLOCK = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:{_SPACE}*(?i:[ap]\.?m\.?))?"
_TIME = rf"(?:T|_|,?{_SPACE}+(?:at )?){_CLOCK}{_ZONE}"
_DATE_WITH_COLONLESS_TIME = (
    r"^(\d{8}|\d+[./-]\d\d?[./-]\d+)[T_ ]\d\d?[.h-]?\d\d(?:[.-]?\d\d(?:\.\d+)?)?" + _ZONE + "$"
)

_SEPARATOR = r"(?:[^\w]|_)+"
_YEAR_FIRST = re.compile(rf"(\d{{4}}){_SEPARATOR}(\d\d?)(?:{_SEPARATOR}(\d\d?))?\.?")
_COMPACT = re.compile(r"((?:18|19|20)\d\d)(\d\d)(\d\d)(?:\d{6})?")
_MONTH_AND_YEAR = re.compile(rf"(\d\d?){_SEPARATOR}(\d{{4}})")
_YEAR_LAST = re.compile(rf"(\d\d?){_SEPARATOR}(\d\d?){_SEPARATOR}(\d{{4}}|\d\d)\.?")
# A camera whose clock is not set writes zeros or spaces.
_UNSET_DATE = re.compile(r"0000\W00\W00|:[\s:]*")
_LEAP_YEAR = 2000


class DateColumnError(ValueError):
    """Its message is a predicate whose subject is the column."""


class _MonthCandidates(NamedTuple):
    """The month of a date in each order of day and month, or None where it is invalid."""

    day_first: int | None
    month_first: int | None


def convert_to_periods(
    cells: pa.ChunkedArray, period: Literal["month", "season"], day_first: bool | None
) -> pa.ChunkedArray:
    """Return the month or season of each date. If `day_first` is None, infer it from all dates."""
    dates = pc.replace_substring_regex(cells, _TIME, "")
    dates = pc.replace_substring_regex(dates, _DATE_WITH_COLONLESS_TIME, r"\1")
    labels_by_month = _LABELS_BY_PERIOD[period]
    day_first_labels: dict[str, str] = {}
    month_first_labels: dict[str, str] = {}
    texts = [
        text for text in pc.unique(dates).drop_null().to_pylist() if not _UNSET_DATE.fullmatch(text)
    ]
    for text in texts:
        months = _parse_months(text.strip())
        if not any(months):
            cell = cells[pc.index(dates, text).as_py()].as_py()
            raise DateColumnError(
                f"has the value '{cell[:80]}', which is not a date. Write it like 2024-05-31, "
                "or leave the cell empty."
            )
        if months.day_first:
            day_first_labels[text] = labels_by_month[months.day_first]
        if months.month_first:
            month_first_labels[text] = labels_by_month[months.month_first]

    labels = _select_order(texts, day_first_labels, month_first_labels, day_first)
    indices = pc.index_in(dates, pa.array(list(labels), pa.string()))
    return pc.take(pa.array(list(labels.values()), pa.string()), indices)


def _select_order(
    texts: list[str],
    day_first_labels: dict[str, str],
    month_first_labels: dict[str, str],
    day_first: bool | None,
) -> dict[str, str]:
    """Return the labels of the order in which all `texts` are valid dates."""
    month_first_example = next((text for text in texts if text not in day_first_labels), None)
    day_first_example = next((text for text in texts if text not in month_first_labels), None)
    if month_first_example and day_first_example:
        raise DateColumnError(
            f"has dates with the day first ('{day_first_example}') and with the month first "
            f"('{month_first_example}'). Write them all like 2024-05-31."
        )
    if example := day_first_example or month_first_example:
        is_day_first = day_first_example is not None
        if day_first not in (None, is_day_first):
            raise DateColumnError(
                f"has the date '{example}', which contradicts "
                f"`day_first: {str(day_first).lower()}`. Correct the date or `day_first`."
            )
        day_first = is_day_first
    if day_first is None and day_first_labels != month_first_labels:
        example = next(text for text in texts if day_first_labels[text] != month_first_labels[text])
        raise DateColumnError(
            f"has ambiguous dates, such as '{example}'. Set the axis's `day_first` to true for "
            "day/month/year, or to false for month/day/year."
        )
    return day_first_labels if day_first else month_first_labels


def _parse_months(text: str) -> _MonthCandidates:
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, match.groups())
        year += _LEAP_YEAR if year < 100 else 0
        return _MonthCandidates(
            _validate_month(year, second, first), _validate_month(year, first, second)
        )
    if match := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        month = _validate_month(int(match[1]), int(match[2]), int(match[3] or 1))
    elif match := _MONTH_AND_YEAR.fullmatch(text):
        month = _validate_month(int(match[2]), int(match[1]), 1)
    else:
        month = _parse_named_month(text)
    return _MonthCandidates(month, month)


def _validate_month(year: int, month: int, day: int) -> int | None:
    try:
        return date(year, month, day).month
    except ValueError:
        return None


def _parse_named_month(text: str) -> int | None:
    """dateutil guesses the order of numbers, so it gets only dates that name their month."""
    month_names = parser.parserinfo()
    if not any(map(month_names.month, re.findall(r"[^\W\d_]+", text))):
        return None
    words = " ".join(re.split(_SEPARATOR, text))
    try:
        return parser.parse(words, default=datetime(_LEAP_YEAR, 1, 1), ignoretz=True).month
    except ValueError, OverflowError:
        return None
