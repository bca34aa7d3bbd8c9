"""Token syntax: `[PHONE-1]`, a further spelling `[PHONE-1.2]`, a collection's `[PHONE-C1]`."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

SECRET = "SECRET"
#: The kind of a token that stands for source text which itself looked like a token.
LITERAL = "TEXT"
KINDS = frozenset({
    "EMAIL", "PHONE", "CARD", "IBAN", "ACCOUNT", "NATIONAL_ID", "IP", "DATE_OF_BIRTH",
    "PERSON", "ADDRESS", SECRET, LITERAL,
})  # fmt: skip
KIND_NAME = re.compile(r"[A-Z][A-Z0-9_]{0,39}")

# Models escape and restyle brackets, dashes and case.
_OPEN = r"\[|\\\[|【|［|&#0{0,2}91;|&#[xX]5[bB];|&l(?:sqb|brack);|%5[bB]"
_CLOSE = r"\]|\\\]|】|］|&#0{0,2}93;|&#[xX]5[dD];|&r(?:sqb|brack);|%5[dD]"
_TOKEN = re.compile(
    rf"(?:{_OPEN})(?P<kind>[A-Za-z](?:[A-Za-z0-9_]|\\_){{0,39}})"
    r"(?:\\?[-‐‑–](?P<number>[Cc]?[1-9][0-9]{0,8})(?:\\?\.(?P<spelling>[1-9][0-9]{0,5}))?)?"
    rf"(?:{_CLOSE})"
)
# Most text has only the plain spelling, which is found several times faster.
_PLAIN = re.compile(
    r"\[([A-Z][A-Z0-9_]{0,39})(-C?[1-9][0-9]{0,8}(?:\.(?:[2-9]|[1-9][0-9]{1,5}))?)\]"
)
_UNFINISHED = re.compile(
    rf"(?:(?:{_OPEN})(?:[A-Za-z][\w\\.‐‑–-]{{0,60}})?)?(?:\\|&[#\w]{{0,6}}|%5?)?\Z", re.ASCII
)
_UNFINISHED_REACH = 80


class Mention(NamedTuple):
    """Something shaped like a token. `token` is its plain spelling; empty for a bare `[PHONE]`."""

    start: int
    end: int
    kind: str
    token: str


_mention = partial(tuple.__new__, Mention)


def spell(kind: str, number: int | str, spelling: int | str = 1) -> str:
    return f"[{kind}-{number}]" if spelling in (1, "1") else f"[{kind}-{number}.{spelling}]"


def kind_of(token: str) -> str:
    return token[1 : token.index("-")]


def as_mention(token: str) -> Mention:
    return _mention((0, len(token), kind_of(token), token))


def may_hold_token(text: str) -> bool:
    """A quick test that is never wrong about "no"."""
    return "[" in text or _may_be_restyled(text)


def _may_be_restyled(text: str) -> bool:
    # One character is found many times faster than two.
    return "&" in text or ("%" in text and "%5" in text) or "【" in text or "［" in text


def mentions(text: str) -> Iterable[Mention]:
    """Everything shaped like a token, of any kind; the caller knows which kinds exist."""
    return plain_mentions(text) or (_restyled(text) if may_hold_token(text) else ())


def plain_mentions(text: str) -> list[Mention]:
    """The tokens of a text in which all are spelt plainly; else none."""
    if "\\" in text or _may_be_restyled(text):
        return []
    plain = [_mention((*m.span(), m[1], m[0])) for m in _PLAIN.finditer(text)]
    return plain if len(plain) == text.count("[") else []


def _restyled(text: str) -> Iterator[Mention]:
    for match in _TOKEN.finditer(text):
        written, number, spelling = match.groups()
        start = match.start()
        if not written.isupper() and start and _ends_an_expression(text[start - 1]):
            continue  # code, such as a[ip-1]
        if text[start] == "\\" and text[match.end() - 2] != "\\":
            start += 1  # a backslash with no partner belongs to the text, as in a path
        kind = written.replace("\\", "").upper()
        token = spell(kind, number.upper(), spelling or 1) if number else ""
        yield Mention(start, match.end(), kind, token)


def _ends_an_expression(char: str) -> bool:
    return char.isascii() and (char.isalnum() or char in "_)]")


def unfinished_from(text: str) -> int:
    """Where a token may have begun at the end of a stream's text; `len(text)` if nowhere."""
    match = _UNFINISHED.search(text, max(0, len(text) - _UNFINISHED_REACH))
    return match.start() if match else len(text)
