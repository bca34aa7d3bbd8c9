"""Numbers that need no cue: their shape or check digit says what they are."""

import re
from collections.abc import Sequence
from string import ascii_lowercase

from exitgate.detection import phones
from exitgate.detection.phones import EXTENSION, digits
from exitgate.detection.spans import Found, Rule
from exitgate.detection.triggers import digit_shapes, on

#: Not the middle of a longer number or code, such as a UUID or ORD-202-555-0143.
_START = r"(?<![0-9][-.])(?<![0-9A-Z][A-Z]-)(?<![0-9][a-f]-)(?<![#$€£₩¥])"
#: Most places that trigger are dates and amounts, which this turns away before any shape is tried.
_SHORTEST = r"(?=[0-9 ()./-]{8})"
END = r"(?![0-9A-Za-z]|[-.][0-9]|-[0-9a-f]{4}\b)"
_BIRTH = r"\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_KOREAN_AREA = r"(?:1[016-9]|2|[3-6][1-5]|70|80|50\d?)"

#: A name that begins with a kind is that kind as it stands; the others have a check to pass.
_EVERYWHERE = {
    "card": r"[2-6]\d{3}(?P<gap>[ .-]| - |  )(?:\d{4}(?P=gap)\d{4}(?P=gap)\d{4}(?:(?P=gap)\d{3})?"
    r"|\d{6}(?P=gap)\d{4,5})",
    "bare_card": r"[1-6]\d{12,18}",
    "abroad": r"00[1-9]\d{0,2}[ .-](?:\(0\) ?)?\d{1,5}(?:[ .-]\d{2,8}){1,4}",
}
_NORTH_AMERICAN = (
    r"(?:(?:00)?1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|[2-9]\d\d(?:-\d{3}-|\.\d{3}\.|[ /]\d{3}-)"
    r"|(?<!\d\d )(?<![02-9] )(?<!\d)[2-9]\d\d [2-9]\d\d "
    rf"(?=\d{{4}}(?! \d{{3}}\b(?![ -]\d))))\d{{4}}{EXTENSION}"
)
_REGIONAL = {
    "US": {
        "PHONE_us": _NORTH_AMERICAN,
        "NATIONAL_ID_us": r"(?!000)\d{3}-(?!00)\d\d-(?!0000)\d{4}"
        r"|(?<!\d )(?!000)\d{3} \d\d \d{4}(?! \d)",
    },
    "CA": {"PHONE_us": _NORTH_AMERICAN},
    "KR": {
        "NATIONAL_ID_kr": rf"{_BIRTH}(?: ?- ?| )[1-8](?:\d{{6}}|[*xX●]{{6,8}})"
        r"|\d\d[01]\d{3}-[1-8]\d{6}(?<!11-\d{7})|(?:1[1-9]|2[0-8])-\d\d-\d{6}-\d\d",
        "PHONE_15": r"(?:15(?:22|33|44|66|77|88|99)|16(?:44|61|66|70|88)|1899)-(?!1[5-9]\d\d)\d{4}",
        "PHONE_kr": rf"(?:\(0{_KOREAN_AREA}\) ?|0{_KOREAN_AREA}(?:[ .-]|\) ?| - ))"
        rf"\d{{3,4}}(?:[ .-]| - )\d{{4}}{EXTENSION}|010[ -]?[2-9]\d{{3}}[ -]?\d{{4}}|01012\d{{6}}",
        # Not a timestamp in milliseconds, nor a Korean barcode.
        "resident": rf"(?!1[5-9]|880){_BIRTH}[1-8]\d{{6}}",
    },
}
_PLUS = re.compile(r"\d(?:(?:[ .-]?\(\d{1,4}\)[ .-]?|\) ?|[ ./-]| - )?\d){6,18}+", re.A)
_EXTENSION = re.compile(EXTENSION)
_DECIMAL = re.compile(r"\d+\.\d+|\d{1,3}(?:[. ]\d{3})+\.\d\d")
_GROUPED = re.compile(
    rf"{_START}(?:\(\d{{2,5}}\) ?|\d{{1,5}}[ ./-]{{1,3}})\d{{2,8}}(?:[ .-]\d{{2,8}}){{0,3}}{END}"
    rf"|0\d{{8,10}}{END}"
)
_NETWORKS = re.compile(
    r"4\d{15}(?:\d{3})?|(?:5[0-8]|2[2-7]|6\d|35)\d{14}|(?:3[47]\d\d|2131|1800)\d{11}|3[0689]\d{12}"
)
#: What a number is called when it is somebody's reference and nobody's own.
_REFERENCE = re.compile(
    r"(?:(?<![a-z])(?:id|ids|sku|ref|order|invoice|tracking|serial|isbn|imei|ean|upc|part"
    r"|timestamp)"
    r"|(?-i:[a-z]Id)|주문|송장|운송장|법인등록|접수|승인)(?:[ _]?(?:number|no"
    r"|번호))?[\"' :=#.]{0,5}$",
    re.I,
)
_BBAN = re.compile(r"(?<![\w/+-])[A-Z]{4}\d{14}")
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")

_IBAN_LENGTHS = {
    country: length
    for length, countries in {
        15: "NO", 16: "BE", 18: "DK FI FK FO GL NL SD", 19: "MK SI", 20: "AT BA EE KZ LT LU MN XK",
        21: "CH HR LI LV", 22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ OM SO TL",
        24: "AD CZ ES MD PK RO SA SE SK TN VG", 25: "LY PT ST", 26: "IS TR",
        27: "BI DJ FR GR IT MC MR SM", 28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
        29: "BR EG PS QA UA", 30: "JO KW MU YE", 31: "MT SC", 32: "LC", 33: "RU",
    }.items()
    for country in countries.split()
}  # fmt: skip


def passes_luhn(number: str) -> bool:
    raw = number.encode()
    return (sum(raw[-1::-2]) + sum(raw[-2::-2].translate(_DOUBLED)) - 48 * len(raw)) % 10 == 0


def is_reference(cue: str) -> bool:
    return bool(_REFERENCE.search(cue))


class Numbers:
    def __init__(self, regions: Sequence[str]) -> None:
        shapes = {name: s for region in regions for name, s in _REGIONAL.get(region, {}).items()}
        either = "|".join(f"(?P<{name}>{s}){END}" for name, s in (shapes | _EVERYWHERE).items())
        self._shapes = re.compile(f"{_SHORTEST}{_START}(?:{either})", re.A)
        self._kinds = {name: name[:-3] for name in shapes if name[0].isupper()}
        self._korean = "KR" in regions
        self._other_regions = [region for region in regions if region not in phones.SHAPED]

    def triggers(self) -> list[tuple[str, Rule]]:
        # Two or three separators in a row: (202) 555-0143, +44 (0)20, 900101 - 1234567.
        wide = (
            f"_{'0' * n}{gap}0" for n in range(1, 7) for gap in ("__00", "___00", "__0_", "__0__")
        )
        eight = digit_shapes(8 if self._other_regions else 9)
        shapes = " ".join([*eight, *wide, "_00__00_", "_000__00_", "_000000_0____", "_0000_0000_"])
        ibans = " ".join(f"_{country.lower()}00" for country in _IBAN_LENGTHS)
        bbans = " ".join(f"{letter}{'0' * 14}_" for letter in ascii_lowercase)
        passports = on(_korean_passport, "_m00000000_ _m000a0000_") if self._korean else []
        return [*on(self._number, shapes), *on(_iban, ibans), *on(_bban, bbans), *passports]

    def _number(self, text: str, start: int, _: int) -> Found | None:
        before = text[start - 1] if start else ""
        if before == "+" and (span := _international(text, start)):
            return span
        match = self._shapes.match(text, start - 1) if before == "(" else None
        match = match or self._shapes.match(text, start)
        if match and (span := self._checked(text, match)):
            return span
        if self._other_regions:
            match = _GROUPED.match(text, start - (before == "(")) or _GROUPED.match(text, start)
            if match and phones.is_national(match[0], self._other_regions):
                return None if _DECIMAL.fullmatch(match[0]) else (*match.span(), "PHONE")
        return None

    def _checked(self, text: str, match: re.Match[str]) -> Found | None:
        start, end = match.span()
        shape = match.lastgroup or ""
        if kind := self._kinds.get(shape):
            return start, end, kind
        number = digits(match[0])
        if shape == "abroad":
            return (start, end, "PHONE") if phones.international_length(match[0][2:]) else None
        if shape == "card" and len(number) == 19 and not passes_luhn(number):
            number, end = number[:16], end - 3 - len(match["gap"])  # a security code follows
        if shape == "resident":
            kind = "NATIONAL_ID" if _resident_check_digit(number) == number[12] else None
        elif passes_luhn(number) and (shape == "card" or _NETWORKS.fullmatch(number)):
            kind = "CARD"
        elif (
            shape == "card"
            and len(number) == 16
            and number[0] in "45"
            and not _in_a_row(text, start)
        ):
            kind = "CARD"  # one mistyped digit does not make the other fifteen public
        if not kind or _REFERENCE.search(text, start - 24, start):
            return None
        return start, end, kind


def _in_a_row(text: str, start: int) -> bool:
    return text[start - 1 : start] == " " and text[max(0, start - 2)].isdigit()


def _korean_passport(text: str, start: int, end: int) -> Found | None:
    """M and eight digits is a code like any other, except in Korean text."""
    near = text[max(0, start - 40) : end + 20]
    if (
        text[start] != "M"
        or not re.search("[가-힣]", near)
        or is_reference(text[max(0, start - 24) : start])
    ):
        return None
    return start, end, "NATIONAL_ID"


def _resident_check_digit(number: str) -> str:
    total = sum(int(digit) * (2 + place % 8) for place, digit in enumerate(number[:12]))
    return str((11 - total % 11) % 10)


def _international(text: str, start: int) -> Found | None:
    match = _PLUS.match(text, start)
    before = text[max(0, start - 2) : start - 1]
    if not match or before.isdigit() or (_DECIMAL.fullmatch(match[0]) and match[0].find(".") > 3):
        return None
    length = phones.international_length(match[0])
    extension = _EXTENSION.match(text, start + length)
    if not length or not extension:
        return None
    bracketed = before == "(" and match[0].count(")") > match[0].count("(")
    return start - 1 - bracketed, extension.end(), "PHONE"


def _bban(text: str, start: int, end: int) -> Found | None:
    """A British or Irish IBAN without its first four characters: bank, sort code and account."""
    start = max(0, start - 3)
    if not _BBAN.match(text, start) or is_reference(text[max(0, start - 24) : start]):
        return None
    return start, end, "ACCOUNT"


def _iban(text: str, start: int, _: int) -> Found | None:
    length = _IBAN_LENGTHS[text[start : start + 2].upper()]
    shape = re.compile(rf"(?<![\w-])(?:[^\W_][ -]?){{{length - 1}}}[^\W_]\b(?!-\w)", re.A)
    if not (match := shape.match(text, start)):
        return None
    compact = match[0].replace(" ", "").replace("-", "")
    checksum = int("".join(str(int(char, 36)) for char in compact[4:] + compact[:4])) % 97
    mistyped = compact.isupper() and compact[-8:].isdigit() and "-" not in match[0]
    return (start, match.end(), "IBAN") if checksum == 1 or mistyped else None
