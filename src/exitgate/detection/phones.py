"""What numbering plans say about a phone number. `phonenumbers` is loaded only when asked."""

import functools
import re
from collections.abc import Sequence

from exitgate.errors import ConfigError

#: Regions whose national numbers have shapes of their own, and their country codes.
SHAPED = {"US": "1", "CA": "1", "KR": "82"}
EXTENSION = r"(?:,? ?(?:[xX]|[eE][xX][tT](?:ension|\.|:)? ?|내선 ?)\d{1,6}(?!\d))?"
_EXTENSION = re.compile(r"(?<=\d),? ?(?:x|ext\D{0,7}|내선 ?)(?=\d)", re.I)
_GROUP = re.compile(r"\d+")
_NOT_DIGITS = re.compile(r"\D+")


def digits(text: str) -> str:
    quick = text.replace("-", "").replace(" ", "").replace("(", "").replace(")", "")
    return quick if quick.isdigit() else _NOT_DIGITS.sub("", quick)


def check_regions(regions: Sequence[str]) -> None:
    for region in regions:
        if region not in SHAPED and not _country_code(region):
            raise ConfigError(f"regions: {region!r} is not a two-letter country code, such as GB.")


@functools.cache
def _country_code(region: str) -> str:
    import phonenumbers

    return SHAPED.get(region) or str(phonenumbers.country_code_for_region(region) or "")


@functools.cache
def _code_of(prefix: str) -> str:
    """The country code that these three digits begin with."""
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE as CODES

    return next((prefix[:size] for size in (1, 2, 3) if int(prefix[:size]) in CODES), "")


@functools.cache
def _lengths(prefix: str) -> frozenset[int]:
    """How many digits an international number can have that begins with these three."""
    if prefix[0] == "1":
        return frozenset({11})
    from phonenumbers import PhoneMetadata, region_code_for_country_code

    code = _code_of(prefix)
    region = region_code_for_country_code(int(code or 0))
    plan = PhoneMetadata.metadata_for_region_or_calling_code(int(code or 0), region)
    lengths = plan.general_desc.possible_length if plan and plan.general_desc else ()
    return frozenset(len(code) + length for length in lengths if len(code) + length >= 8)


def international_length(written: str) -> int:
    """How much of `written`, which follows a `+`, is the number; 0 if none of it."""
    number = digits(written.replace("(0)", ""))
    lengths = _lengths(number[:3]) if len(number) > 7 and number[0] != "0" else ()
    if not lengths:
        return 0
    if len(number) in lengths:
        return len(written)
    # Another number may follow after a space; or it was typed with a digit more or less.
    for group in reversed(list(_GROUP.finditer(written))):
        head = written[: group.end()]
        if written[group.end() : group.end() + 1] == " " and len(digits(head)) in lengths:
            trunk = re.match(r"\d{1,3}\D+0", written)
            return len(written) if trunk and len(number) - 1 in lengths else group.end()
    return len(written) if not written.isdigit() and 9 <= len(number) <= 15 else 0


def is_national(written: str, regions: Sequence[str]) -> bool:
    import phonenumbers

    for region in regions:
        try:
            number = phonenumbers.parse(written, region)
        except phonenumbers.NumberParseException:
            continue
        # As the region writes it, trunk prefix and all; else most ids would pass.
        usual = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
        if digits(usual) == digits(written) and phonenumbers.is_valid_number(number):
            return True
    return False


def canonical(value: str, regions: Sequence[str]) -> str:
    """Country code and number, where the spelling or the regions tell the country."""
    number = value.replace("-", "")
    if not number.isdigit():
        if value.strip("0123456789 ()+.-") and len(parts := _EXTENSION.split(value, 1)) > 1:
            return f"{canonical(parts[0], regions)}x{digits(parts[1])}"
        number = digits(value.removesuffix(".0"))  # as a float prints it
    if "+" in value or number.startswith("00"):
        number = digits(value.replace("(0)", "")).removeprefix("00")
        return "82" + number[3:] if number.startswith("820") else number
    if number.startswith("0"):
        return _with_trunk(number, regions)
    if len(number) == 10 and ("US" in regions or "CA" in regions):
        return "1" + number
    for region in regions:
        if region not in SHAPED and is_national(number, (region,)):
            return _country_code(region) + number
    return number


def _with_trunk(number: str, regions: Sequence[str]) -> str:
    trunked = [region for region in regions if SHAPED.get(region) != "1"]
    if len(trunked) > 1:
        trunked = [region for region in trunked if is_national(number, (region,))]
    if not trunked:
        return number
    return _country_code(trunked[0]) + (number if trunked[0] == "IT" else number[1:])


def spellings(value: str, regions: Sequence[str]) -> list[str]:
    """The digits of a number with and without its country code and trunk prefix."""
    number = canonical(value, regions)
    if len(number) == 11 and number[0] == "1":
        return [number, number[1:]]
    if len(number) < 8 or (number == digits(value) and "+" not in value):
        return []
    code = _code_of(number[:3])
    national = number[len(code) :]
    return [number, f"00{number}", f"{code}0{national}", f"0{national}", national]
