"""The small languages inside Office strings. Formulas have a module of their own."""

import re
from collections.abc import Iterator, Sequence

from exitgate.content.editor import Edit
from exitgate.content.escapes import Escaping
from exitgate.content.office.names import Names
from exitgate.content.office.pieces import Piece, piece

IS_URL = re.compile(r"(?i)\s*(?:[a-z][a-z0-9+.-]{1,20}://|mailto:|tel:|sms:|//|\\\\)").match

_UNIT = "_x[0-9A-Fa-f]{4}_"
_NEEDS_UNIT = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def _from_units(escape: str) -> str:
    return bytes.fromhex(re.sub("[_x]", "", escape)).decode("utf-16-be", "replace")


#: `_x000D_`, which is how a spreadsheet writes a character that XML lacks.
UNITS = Escaping(re.compile(f"_x[Dd][89ABab][0-9A-Fa-f]{{2}}_{_UNIT}|{_UNIT}"), _from_units)


def from_units(raw: str) -> str:
    return UNITS.decode(raw) if "_x" in raw else raw


def to_units(text: str) -> str:
    return _NEEDS_UNIT.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def cell_text(raw: str) -> list[Piece]:
    return [piece(raw, 0, UNITS if "_x" in raw else None, to_units)]


def prose(raw: str) -> list[Piece]:
    """Text that was pasted or converted from a spreadsheet may still hold its escapes."""
    return [piece(raw, 0, UNITS)]


def url(raw: str) -> list[Piece]:
    return [piece(raw, role="url")]


_STYLE_CODE = r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d{1,2}|[BIUESXYOH])'
_STYLE_CODES = re.compile(f"&&|({_STYLE_CODE})")


def _footer_code(code: str) -> str:
    if code[0] == "_":
        return _from_units(code)
    return "&" if code == "&&" else "" if re.fullmatch(_STYLE_CODE, code) else "\n"


_FOOTER = Escaping(re.compile(f"&&|{_STYLE_CODE}|&[A-Z]|{_UNIT}"), _footer_code)


def footer(raw: str) -> list[Piece]:
    """A sheet's header or footer, where `&B` may split a value and `&C` may touch it."""
    whole = piece(raw, 0, _FOOTER, lambda text: to_units(text).replace("&", "&&"))

    def styled(start: int, end: int, text: str) -> Edit:
        if text[:1].isdigit() and re.search(r"&\d+\Z", raw[max(0, start - 4) : start]):
            text = " " + text  # or it would be read as more digits of the font's size
        return Edit(start, end, text + "".join(_STYLE_CODES.findall(raw, start, end)))

    return [Piece(whole.text, lambda edits: [styled(*edit) for edit in whole.back(edits)])]


_FORMAT_PART = re.compile(
    r'\[\$(?P<currency>[^\]]*?)(?:-\w+)?\]|\[[^\]]*+\]?|[_*].|(?:"[^"]*"|\\.|[-+ ().\d])++', re.S
)
_FORMAT_ESCAPE = re.compile(r'"[^"]*"|\\.', re.S)
#: In `"202-555-0143"0` the last digit stands for the cell's number.
_ZEROS_BEFORE = re.compile(r'[0.]++(?=")').match
_ZEROS_AFTER = re.compile(r'(?<=")[0.]++\Z')
_SAYS_SOMETHING = re.compile(r"[^\W0]")


def number_format(raw: str) -> Iterator[Piece]:
    """The literal text in a number format. `000-000-0000` is not a phone number."""
    for match in _FORMAT_PART.finditer(raw):
        if match["currency"]:
            yield piece(match["currency"], match.start("currency"), write=_without_brackets)
        elif match[0][0] not in "[_*" and _SAYS_SOMETHING.search(match[0]):
            start = zeros.end() if (zeros := _ZEROS_BEFORE(match[0])) else 0
            text = _ZEROS_AFTER.sub("", match[0][start:])
            yield _format_literal(text, match.start() + start)


def _without_brackets(text: str) -> str:
    return text.replace("[", "(").replace("]", ")")


def _format_literal(raw: str, offset: int) -> Piece:
    spans: list[tuple[int, int, bool]] = []  # each character's place, and whether it is quoted
    for match in re.finditer(f"{_FORMAT_ESCAPE.pattern}|.", raw, re.S):
        start, end = match.span()
        if match[0][0] == '"':
            spans += [(at, at + 1, True) for at in range(start + 1, end - 1)]
        else:
            spans.append((start, end, False))

    def back(edits: Sequence[Edit]) -> Iterator[Edit]:
        for first, stop, text in edits:
            (start, _, opened), (_, end, goes_on) = spans[first], spans[stop - 1]
            text = '"' * (not opened) + text.replace('"', '"\\""') + '"' * (not goes_on)
            yield Edit(offset + start, offset + end, text)

    return Piece("".join(raw[end - 1] for _, end, _ in spans), lambda edits: list(back(edits)))


_FIELD_PART = re.compile(
    r'(?:\b(?:PAGE|NOTE)?REF\s+|\\l\s+"?)(?P<bookmark>[^\W\d][\w.]*+)(?![^\s"])"?'
    r'|"(?P<quoted>(?:[^"\\]|\\.)*+)"?'
    r"|(?<!\S)(?P<link>(?:https?://|mailto:|tel:)\S+)",
    re.S,
)
_BACKSLASH = Escaping(re.compile(r'\\[\\"]'), lambda escape: escape[1])


def _backslashed(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')


def field_code(names: Names, raw: str) -> Iterator[Piece | Edit]:
    """`HYPERLINK "mailto:..."`, `REF bookmark`, and any other instruction in a document."""
    done = 0
    for match in _FIELD_PART.finditer(raw):
        kind = str(match.lastgroup)
        text, start = match[kind], match.start(kind)
        yield piece(raw[done : match.start()], done, _BACKSLASH, _backslashed)
        if kind == "bookmark":
            yield from names.identifier(text, start)
        else:
            yield piece(text, start, _BACKSLASH, _backslashed, "url" if IS_URL(text) else None)
        done = match.end()
    yield piece(raw[done:], done, _BACKSLASH, _backslashed)


_HEX = Escaping(re.compile("_[0-9a-f]{2,4}_"), lambda escape: _from_units(escape[1:-1].zfill(4)))


def style_name(raw: str) -> list[Piece]:
    """OpenDocument spells a style's name as an XML name: `Text_20_body`."""
    return [piece(raw, 0, _HEX, lambda text: re.sub(r"\A\d|[^\w.-]", _in_hex, text))]


def _in_hex(match: re.Match[str]) -> str:
    return f"_{ord(match[0]):02x}_"
