"""E-mail addresses, IP addresses, and passwords inside URLs."""

import ipaddress
import itertools
import re

from exitgate.detection.secrets import is_placeholder, is_random
from exitgate.detection.spans import Found
from exitgate.detection.triggers import on

_ALNUM = "A-Za-z0-9À-ÖØ-öø-ɏͰ-ӿḀ-ỿ"
_DOMAIN = (
    rf"(?:[{_ALNUM}][{_ALNUM}-]{{0,62}}\.){{1,8}}(?:xn--[a-z0-9-]{{2,30}}|[A-Za-z]{{2,24}}|рф|한국)"
)
EMAIL = re.compile(rf"[{_ALNUM}_][{_ALNUM}_.+'%-]{{0,127}}+@{_DOMAIN}")
_HOST = re.compile(_DOMAIN)
# Matched against the reversed text, since a pattern cannot be anchored at its end.
_MAILBOX = re.compile(rf"(?:[{_ALNUM}_+%-]|\.(?!\.)|(?<=[a-zA-Z])'(?=[a-zA-Z](?![\w]))){{1,128}}")
_OTHER_MAILBOX = re.compile(r"[\w.+-]{1,64}")
# "dana w"@, also inside JSON. Words at both ends tell it from the gap between two strings.
_QUOTED_MAILBOX = re.compile(
    r'(?:"(\\*)|”)[\w.](?:(?:[^"“\n\0\1]|"\\){0,62}?\w)?["“](?(1)\1)(?![\w\\])'
)
_LOGIN = re.compile(r"[^\s/@:]+:[^\s/@:]*//:")
_FILE_TYPES = {"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "service", "tgz"}
_SPELLED_AT = re.compile(
    r"(?:%40|&#64;|&#x40;| ?[\[(]at[\])] ?)"
    r"(?:[a-z0-9-]{1,63}(?:\.| ?[\[(]dot[\])] ?)){1,8}[a-z]{2,24}",
    re.I,
)


def _email(text: str, at: int, _: int) -> Found | None:
    host = _HOST.match(text, at + 1)
    if not host or host[0].rpartition(".")[2] in _FILE_TYPES:
        return None
    before = text[max(0, at - 128) : at][::-1]
    mailbox = (
        _MAILBOX.match(before) or _OTHER_MAILBOX.match(before) or _QUOTED_MAILBOX.match(before)
    )
    if not mailbox or mailbox[0] == "tig" or ("//:" in before and _LOGIN.match(before)):
        return None
    length = len(mailbox[0].rstrip(".+-%"))
    if before.startswith("//:", length):  # a login in a URL: a key, or just a user
        login = text[at - length : at]
        return (at - length, at, "SECRET") if length > 15 and is_random(login) else None
    return (at - length, host.end(), "EMAIL") if length else None


def _spelled_email(text: str, start: int) -> Found | None:
    start -= text[start - 1 : start] == " "
    host = _SPELLED_AT.match(text, start)
    mailbox = host and _MAILBOX.match(text[max(0, start - 64) : start][::-1])
    return (start - mailbox.end(), host.end(), "EMAIL") if host and mailbox else None


_BYTE = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_IPV4 = re.compile(
    rf"(?<!\d\.){_BYTE}(?:\.{_BYTE}){{3}}(?![\dA-Za-z~]|\.\d|[-+]\d{{1,2}}[)+~ub]|\+dfsg|(?<=\.0)/\d)"
)
_VERSION = re.compile(
    r"(?:vers?(?:ion)?|release|build|section|firmware|버전|==|>=)\W{0,4}$"
    r"|(?-i:[A-Z][A-Za-z]*[a-z]/$)",
    re.I,
)


def _ipv4(text: str, start: int, _: int) -> Found | None:
    match = _IPV4.match(text, start)
    # Loopback, "any" and netmasks point at nobody.
    if not match or match[0].startswith(("127.", "0.", "255.")):
        return None
    if _VERSION.search(text, start - 12, start):
        return None
    return start, match.end(), "IP"


_AFTER_COLON = re.compile(
    r":(?://[^\s/@:\0\1]{0,128}:(?P<password>[^\s/\0\1\"'<>]{1,256})@"
    r"|(?<=[0-9a-fA-F]{4}:)(?<![0-9A-Za-z].{5})"
    r"(?=[0-9a-fA-F]{0,4}:)[0-9a-fA-F:]{1,35}+(?:(?:\.\d{1,3}){3})?(?![0-9A-Za-z]))"
)
_AT = re.compile(r"%40|&#64;|&#x40;|[\[(](?:at|AT)[\])]")


def scan(text: str, found: list[Found]) -> None:
    """What hangs on punctuation that the outline does not keep."""
    for match in _AFTER_COLON.finditer(text):
        if not match["password"]:
            _add_ipv6(text, match.start() - 4, match.end(), found)
        elif not is_placeholder(match["password"]):
            found.append((*match.span("password"), "SECRET"))


def _add_ipv6(text: str, start: int, end: int, found: list[Found]) -> None:
    end -= text[end - 1] == ":" != text[end - 2]
    value = text[start:end]
    # Short ones are as likely a slice, a[1000::2], or a C++ name.
    if (len(value) > 8 or value.startswith(("fe80", "fd"))) and is_ip(value):
        found.append((start, end, "IP"))


def is_ip(value: str) -> bool:
    try:
        address = ipaddress.ip_address(value)
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified)


def _at_word(text: str, start: int, end: int) -> Found | None:
    sign = _AT.search(text, start - 1, end + 1)
    return _spelled_email(text, sign.start()) if sign else None


_QUADS = ("_" + "_".join(p) + "_0" for p in itertools.product(("0", "00", "000"), repeat=3))
_ENCODED_AT = " ".join(
    f"_00{letter} __00_{letter} __x00_{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"
)
TRIGGERS = [
    *on(_email, "@"),
    *on(_at_word, f"__at__ {_ENCODED_AT}"),
    *on(_ipv4, " ".join(_QUADS)),
]
