"""How people write numbers, dates and "missing"."""

import re
from functools import lru_cache

import polars as pl

# In text, "none" or "-" may well be a level, so only the first set means a gap there.
MISSING_ANYWHERE = ["", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n", "?"]
MISSING = [
    *MISSING_ANYWHERE,
    "none",
    "nil",
    "missing",
    "n.a.",
    "n.a",
    "nat",
    "#na",
    ".",
    "..",
    "...",
]
MISSING += ["-", "--", "---", "–", "—", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"]

_PLAIN = dict(
    zip("０１２３４５６７８９．，－％−–\u00a0\u202f\u2009’", "0123456789.,-%--   '", strict=True)
)
CURRENCY = (
    r"(?:US|AU?|CA?|NZ|HK|R)?\$|[€£¥￥₹₩₽₺₪₫฿¢円元%‰]|USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|kr\.?|zł"
)


def _digits(decimal: str) -> str:
    point, mark = (r"\.", ",") if decimal == "." else (",", r"\.")
    groups = [rf"[1-9][0-9]{{0,2}}(?:{each}[0-9]{{3}})+" for each in (mark, " ", "'")]
    whole = "|".join([*groups, rf"[1-9][0-9]?(?:{mark}[0-9]{{2}})+{mark}[0-9]{{3}}", "[0-9]+"])
    return rf"(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"


def _number(decimal: str) -> str:
    """With a unit on either side, and a minus in front, behind or as accountants' brackets."""
    before, after, digits = rf"(?:(?:{CURRENCY}) ?)?", rf"(?: ?(?:{CURRENCY}))?", _digits(decimal)
    signed = rf"[-+]? ?{before}{digits}|{before}[-+]{digits}|{before}{digits}-"
    return rf"^(?:(?:{signed}){after}|{before}\({before}{digits}{after}\){after})$"


_NUMBERS = {decimal: _number(decimal) for decimal in ".,"}
_ANY_NUMBER = re.compile("|".join(_NUMBERS.values()) + r"|^(?i:[-+]?inf(inity)?)$")
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = (
    r"^(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
    r"(?P<date>\d{4}[-/.年]\d{1,2}[-/.月]\d{1,2}日?|\d{1,2}[-/.]\d{1,2}[-/.](?:\d{4}|\d\d)"
    rf"|{_DAY}[- ]?{_MONTH},?[- ]?(?:\d{{4}}|\d\d)|{_MONTH} {_DAY},? \d{{4}}"
    rf"|\d{{4}}-(?:0[1-9]|1[0-2])|{_MONTH}[- ]\d{{4}})"
    r"(?:(?:T|,? +)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>(?i:am|pm))? ?(?:Z|UTC|GMT|(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_ANY_DATE = re.compile(_DATE)
_TRANSLATION = str.maketrans(_PLAIN)


@lru_cache(maxsize=1 << 14)
def kind_of(cell: str) -> str:
    """Of one cell: "empty", "missing", "number", "date" or "text"."""
    if not (cell := cell.strip()):
        return "empty"
    if cell.lower() in MISSING:
        return "missing"
    if len(cell) < 100 and _ANY_NUMBER.match(cell.translate(_TRANSLATION)):
        return "number"
    return "date" if len(cell) < 100 and _ANY_DATE.match(cell) else "text"


def numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """As float64 under this decimal mark, with null for a cell that is no such number."""
    cell = pl.first().str.replace_many(_PLAIN)
    digits = cell.str.replace_all(rf"{CURRENCY}|[ '(){',' if decimal == '.' else '.'}]", "")
    size = digits.str.strip_chars("+-").str.replace(",", ".").cast(pl.Float64, strict=False)
    value = pl.when(cell.str.contains(r"^[^0-9]*[-(]|-[^0-9]*$")).then(-size).otherwise(size)
    infinite = pl.when(cell.str.contains("^(?i:[-+]?inf(inity)?)$")).then(
        cell.cast(pl.Float64, strict=False)
    )
    spelled = pl.when(cell.str.contains(_NUMBERS[decimal])).then(value).otherwise(infinite)
    return cells.to_frame().select(spelled).to_series()


def dates(cells: pl.Series, day_first: bool) -> pl.Series:
    """As datetimes in UTC, with null for a cell that is no date in this order."""
    parts = cells.str.extract_groups(_DATE).struct.unnest()
    date = pl.col("date").str.replace_all(r"(\d)(?:st|nd|rd|th)", "$1")
    date = date.str.replace(r"([A-Za-z]{3})[a-zA-Z]*", " $1 ").str.replace_all(
        "[-/.,年月日 ]+", " "
    )
    date = date.str.strip_chars().str.replace(r"^(\d{4} \d\d|[A-Za-z]+ \d{4})$", "$1 1")
    order = "%d %m" if day_first else "%m %d"
    formats = {
        r"^\d{4} ": "%Y %m %d",
        r"^\d+ \d+ \d{4}$": f"{order} %Y",
        r"^\d\d? \d+ \d\d$": f"{order} %y",
        r"^\d+ \D+ \d{4}$": "%d %b %Y",
        r"^\d+ \D+ \d\d$": "%d %b %y",
        r"^\D+ \d+ \d{4}$": "%b %d %Y",
        r"^\D+ \d{4} 1$": "%b %Y %d",
    }
    parts = parts.with_columns(date)
    day = pl.coalesce(
        pl.when(pl.col("date").str.contains(shape)).then("date").str.to_date(format, strict=False)
        for shape, format in formats.items()
    )
    hour, minute, second, zone, zone_minute = (
        pl.col(name).cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "zone", "zone_minute")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    seconds = 3600 * (hour - zone) + 60 * (minute - zone.sign() * zone_minute) + second
    moment = day.cast(pl.Datetime("us")) + (1e6 * seconds).round().cast(pl.Int64).cast(
        pl.Duration("us")
    )
    return parts.select(moment).to_series()
