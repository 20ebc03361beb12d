"""What numbers, dates and missing values look like. The patterns suit both Python and Arrow."""

import re

MISSING = frozenset({"", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "nat"})
# Among words, these could mean something.
NO_NUMBER = {"-", "--", "\u2013", "\u2014", ".", "none", "n.a.", "missing", "unknown", "#div/0!"}
NO_NUMBER |= {"#value!", "#ref!", "#num!", "0000-00-00", "9999-12-31"}

CURRENCY = "[$€£¥₹]"
ORNAMENTS = [
    ("\u2212", "-"),
    (r"^\((.*)\)$", r"-\1"),
    (rf"^([+-]?){CURRENCY}[ \xa0]?(.)", r"\1\2"),
    (rf"([0-9])[ \xa0\x{{202f}}]?(?:{CURRENCY}|%)$", r"\1"),
]
GAP = " '\u2019\xa0\u202f"


def _number_pattern(mark: str, separator: str) -> str:
    threes = rf"[1-9][0-9]{{0,2}}(?:[{separator}{GAP}][0-9]{{3}})+"
    grouped = rf"{threes}|[1-9][0-9]?(?:{separator}[0-9]{{2}})+{separator}[0-9]{{3}}"  # or in lakhs
    digits = rf"(?:{grouped}|[0-9]+)(?:{mark}[0-9]*)?|{mark}[0-9]+"
    return rf"[+-]?(?:{digits})(?:[eE][+-]?[0-9]+)?"


NUMBER = {".": _number_pattern(r"\.", ","), ",": _number_pattern(",", r"\.")}
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"[0-3]?[0-9](?:st|nd|rd|th|\.)?", r"(?:[12][0-9])?[0-9]{2}"
TIME = r"[0-2]?[0-9]:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?(?: ?[ap]m)?"
IN_FIGURES = rf"([0-3]?[0-9])([/.-]) ?([0-3]?[0-9])[/.-] ?({_YEAR})\b"
DATE = (
    rf"(?i:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:[12][0-9]{{3}}(?:[/.-][01]?[0-9][/.-][0-3]?[0-9]|[/-](?:0[1-9]|1[0-2]))|{IN_FIGURES}"
    rf"|{_DAY}[ /-]?{MONTH}[ ,/-]*{_YEAR}|{MONTH}[ -](?:{_DAY},? )?[12][0-9]{{3}}"
    rf"|{MONTH}-[0-9]{{2}})"
    rf"(?:[ T,]+{TIME} ?(?:Z|[A-Z]{{2,3}}[TC]|[+-][0-9]{{2}}(?::?[0-9]{{2}})?)?)?|{TIME})"
)
_IS_NUMERIC = re.compile(
    rf"[(+\u2212-]?{CURRENCY}? ?(?:{NUMBER['.']}|{NUMBER[',']})\s?(?:{CURRENCY}|%)?\)?"
).fullmatch
_IS_DATE = re.compile(DATE).fullmatch


# A number with its unit. The unit is the first group or the third.
MEASURE = r"(?:([A-Z]{3}) )?([+-]?[0-9.,]*[0-9])(?: ?([A-Za-zµ°%/²³]{1,8}))?"


def is_numeric(cell: str) -> bool:
    return len(cell) < 64 and _IS_NUMERIC(cell) is not None


def is_date(cell: str) -> bool:
    return len(cell) < 64 and _IS_DATE(cell) is not None
