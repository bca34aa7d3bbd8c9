"""The text in a formula: its literals, and the sheets, columns and names that it refers to."""

import re
from collections.abc import Iterator, Sequence

from exitgate.content.editor import Edit, apply
from exitgate.content.escapes import Escaping
from exitgate.content.office.dialects import IS_URL, from_units, to_units
from exitgate.content.office.names import Names
from exitgate.content.office.pieces import Piece, piece

_LONGEST_LITERAL = 255
_STRING = r'"(?:[^"]++|"")*+"'
_NAME = r"[^\W\d][\w.]*+"
_COMMON = (
    r'(?<![\w.)])\("(?P<was_number>[^"]*+)"\)'
    rf'|(?P<text>{_STRING}(?:\s*&\s*{_STRING})*+|"(?s:.*))'
    r"|'(?P<quoted>(?:[^']++|'')++)'"
    r"|(?P<rest>'(?s:.*))"
    r"|(?P<number>(?<![\w.$:])(?<!\d-)(?:\d++(?:-\d++){2,}+|\d{7,}+)(?![\w.:])"
    r"|(?<![\w.])[\w.]++@[\w-]++\.[\w.]++)"
)
_SKIPPED = (
    rf"[\w.]++\(|\$?[A-Z]{{1,3}}\$?\d{{1,7}}(?![\w.])|#[A-Z/0_]++[!?]?|\d[\w.]*+|(?P<name>{_NAME})"
)
_EXCEL = re.compile(
    rf"{_COMMON}|(?P<bare>(?:\[\d+\])?{_NAME}(?::{_NAME})?)(?=!)"
    rf"|\[\d+\]|\[(?!#)@?(?P<column>(?:[^\[\]']|'.)++)\]?|\[#[\w ]+\]|{_SKIPPED}"
)
_OPEN = re.compile(
    rf"\A\w+:(?==|[a-z])|(?<![\w-])[a-z-]++\(|{_COMMON}"
    rf"|(?P<bare>[^\W\d]\w*+)(?=\.\$?[A-Z]{{0,3}}\$?\d*+(?![\w.(]))|{_SKIPPED}"
)
_IN_STRING = Escaping(
    re.compile(r'""|"\s*&\s*"|_x[0-9A-Fa-f]{4}_'),
    lambda escape: '"' if escape == '""' else "" if escape[0] == '"' else from_units(escape),
)
_IN_COLUMN = Escaping(
    re.compile(r"'.|_x[0-9A-Fa-f]{4}_"), lambda escape: from_units(escape.removeprefix("'"))
)
_SHEET_IN_STRING = re.compile(r"#?(?:'(?P<quoted>(?:[^']++|'')++)'|(?P<bare>[\w.]++))!")
_PLAIN_SHEET = re.compile(r"(?![A-Za-z]{1,3}\d+\Z|[RC]\d*\Z)[^\W\d]\w*").fullmatch
_WHOLE_NUMBER = re.compile(r"[1-9][0-9]{6,14}").fullmatch


def formula(names: Names, raw: str, *, opendocument: bool = False) -> Iterator[Piece | Edit]:
    for match in (_OPEN if opendocument else _EXCEL).finditer(raw):
        if (kind := match.lastgroup) is None:
            continue
        text, start = match[kind], match.start(kind)
        if kind == "name":
            yield from names.identifier(text, start)
        elif kind == "text":
            yield from _literal(names, text[1:].removesuffix('"'), start + 1)
        elif kind == "rest":  # the quote is never closed
            yield piece(text, start)
        elif kind == "column":
            yield piece(text, start, _IN_COLUMN, _in_column, "key")
        elif kind in ("number", "was_number"):
            yield _number(match, text, in_array="{" in raw)
        else:
            yield from _sheet(names, match, 0)


def quoted(text: str) -> str:
    return f'"{_in_string(text, len(text))}"'


def _sheet(names: Names, match: re.Match[str], offset: int) -> Iterator[Edit]:
    kind = str(match.lastgroup)
    old, quotes = match[kind].replace("''", "'"), kind == "quoted"
    if (new := names.sheet_path(old)) != old:
        new = new if _PLAIN_SHEET(new) else "'" + new.replace("'", "''") + "'"
        yield Edit(offset + match.start(kind) - quotes, offset + match.end(kind) + quotes, new)


def _literal(names: Names, raw: str, start: int) -> Iterator[Piece | Edit]:
    link = _SHEET_IN_STRING.match(raw)  # as in HYPERLINK("#'Sheet'!A1") and INDIRECT
    if link and names.is_sheet(link[str(link.lastgroup)].replace("''", "'")):
        yield from _sheet(names, link, start)
        raw, start = raw[link.end() :], start + link.end()
    whole = piece(raw, start, _IN_STRING, role="url" if IS_URL(raw) else None)

    def back(edits: Sequence[Edit]) -> list[Edit]:
        length = len(apply(whole.text, edits))
        return [Edit(a, b, _in_string(text, length)) for a, b, text in whole.back(edits)]

    yield whole._replace(back=back)


def _in_string(text: str, whole_length: int) -> str:
    """Excel refuses a file with a longer literal, so the text gets literals of its own."""
    parts = [text[at : at + _LONGEST_LITERAL] for at in range(0, len(text), _LONGEST_LITERAL)]
    if whole_length > _LONGEST_LITERAL:
        parts = ["", *parts, ""]
    return '"&"'.join(to_units(part).replace('"', '""') for part in parts)


def _in_column(text: str) -> str:
    return re.sub(r"[\[\]#'@]", r"'\g<0>", to_units(text))


def _number(match: re.Match[str], text: str, *, in_array: bool) -> Piece:
    """A number that becomes text is written `("[PHONE-1]")`, so that it can be a number again."""

    def back(edits: Sequence[Edit]) -> list[Edit]:
        new = apply(text, edits)
        if not _WHOLE_NUMBER(new):
            new = quoted(new) if in_array and match["number"] else f"({quoted(new)})"
        return [Edit(*match.span(), new)]

    return Piece(text, back, "number" if text.isdigit() else "url" if IS_URL(text) else None)
