"""Numeric cells as their reader sees them: a date as a date, `(202) 555-0143` as a phone number."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from exitgate.content.editor import Role

_NOT_CODES = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].')
_IS_DATE = re.compile(r"(?i)[dy]").search
#: Groups of digits with dashes, spaces or brackets between them.
_IS_GROUPED = re.compile(r"[+(]*\d*[0#][\d#]*+(?:[-. ()]+[0#]++)+").fullmatch
_IS_FLOAT = re.compile(r"[0-9]{1,20}(?:\.[0-9]{0,20})?(?:[eE]\+?[0-9]{1,2})?").fullmatch
IS_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?").fullmatch
KEEPS_ITS_DIGITS = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,17})?").fullmatch
_IS_DAYS = re.compile(r"[0-9]{1,6}(?:\.[0-9]{0,30})?").fullmatch
_DAY = timedelta(days=1)
_BUILT_IN_DATES = (*range(14, 18), 22, *range(27, 32), 36, *range(50, 59))
BUILT_IN = {str(number): "yyyy-mm-dd" for number in _BUILT_IN_DATES}


class Format(NamedTuple):
    show: Callable[[str], str]
    role: Role
    epoch: int = 0  # of a date format

    def number(self, text: str) -> str | None:
        """The number that is shown as `text`, if a spreadsheet can hold it exactly."""
        if IS_NUMBER(text) and not text.isdigit() and self.show(text) == text:
            return text  # a formula's result, such as 3.2E-8, or a date before the epoch
        number = text if self.role == "number" else re.sub(r"\D", "", text).lstrip("0")
        if self.epoch:
            try:
                days = (datetime.fromisoformat(text) - datetime.fromordinal(self.epoch)) / _DAY
            except ValueError, TypeError:  # the second for one with a time zone
                return None
            number = repr(days).removesuffix(".0")
        return number if KEEPS_ITS_DIGITS(number) and self.show(number) == text else None


def plain(value: str) -> str:
    """`2.025550143E9` and `2025550143.0` are whole numbers."""
    if ("E" in value or "e" in value or value.endswith(".0")) and _IS_FLOAT(value):
        number = Decimal(value)
        return str(int(number)) if number == int(number) else value
    return value


def read_format(code: str, *, from_1904: bool) -> Format:
    if _IS_DATE(_NOT_CODES.sub("", code).lower().replace("standard", "")):
        epoch = (date(1904, 1, 1) if from_1904 else date(1899, 12, 30)).toordinal()
        return Format(partial(_as_date, epoch), "text", epoch)
    sections = re.sub(r'\[[^\]]*\]|_.|["\\]', "", code[:255]).split(";")
    grouped = [part for part in sections if _IS_GROUPED(part) and _is_identifier(part)]
    return Format(partial(_in_groups, grouped), "text") if grouped else Format(plain, "number")


def _is_identifier(section: str) -> bool:
    """As against an amount: `0.00`, `# ##0`."""
    return "-" in section or ("#" not in section and len(re.findall("0+", section)) > 2)


def _as_date(epoch: int, value: str) -> str:
    if not _IS_DAYS(value):
        return plain(value)
    milliseconds = round(float(value) * 86_400_000)  # as fine as a spreadsheet's times are
    moment = datetime.fromordinal(epoch) + timedelta(milliseconds=milliseconds)
    return moment.isoformat().removesuffix("T00:00:00")


def _in_groups(sections: list[str], value: str) -> str:
    digits = plain(value)
    if not digits.isdigit():
        return digits
    roomy = (part for part in sections if len(re.findall("[0#]", part)) >= len(digits))
    left, shown = list(digits), []
    pattern = next(roomy, sections[-1])
    first = min(at for at in (pattern.find("0"), pattern.find("#")) if at >= 0)
    for at, char in reversed(list(enumerate(pattern))):
        shown.append(char if char not in "0#" else left.pop() if left else char.strip("#"))
        if at == first:
            shown += reversed(left)
    return "".join(reversed(shown))
