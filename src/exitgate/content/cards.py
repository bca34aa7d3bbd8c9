"""Contact cards and calendars (vCard, iCalendar), whose long lines are folded mid-word."""

import quopri
import re
from typing import BinaryIO

from exitgate.content import charset
from exitgate.content.editor import Editor, Spot, apply
from exitgate.content.escapes import Escaping, either
from exitgate.content.limits import Where
from exitgate.content.pieces import Pieces, Syntax

_FOLDED = r"(?:[^\r\n]|\r?\n[ \t]|(?<==)\r?\n(?![\w.-]+[;:]))"
_LINE = re.compile(
    rf'(?:((?:\w+\.)?([A-Za-z-]+))((?:;(?:[^:"\r\n]|"[^"\r\n]*+"|\r?\n[ \t])*+)?):)?({_FOLDED}*+)'
)
_COMMON_NAME = re.compile(r'(?<=;CN=)"?((?:[^";\r\n]|\r?\n[ \t])*+)', re.IGNORECASE)
_CUES = {
    "FN": "full name", "N": "full name", "NICKNAME": "full name", "TEL": "phone",
    "EMAIL": "email", "ADR": "address", "LABEL": "address", "BDAY": "date of birth",
}  # fmt: skip


def _unescaped(escape: str) -> str:
    return "" if escape[0] != "\\" else "\n" if escape[1] in "nN" else escape[1]


def _in_value(text: str) -> str:
    return re.sub(r"\r\n?|\n", r"\\n", re.sub(r"[\\,]", r"\\\g<0>", text))


_ESCAPES = Escaping(re.compile(r"\r?\n[ \t]|\\[\\,;nN]"), _unescaped)
_PRINTABLE = Escaping(
    re.compile(r"=\r?\n|=[0-7][0-9A-F]|=[C-F][0-9A-F](?:(?:=\r?\n)?=[89AB][0-9A-F])*"),
    lambda escape: quopri.decodestring(escape.encode()).decode(errors="replace"),
    "=",
)
_VALUE = Syntax(_ESCAPES, _in_value)
_ENCODED = Syntax(
    either(_PRINTABLE, _ESCAPES),
    lambda text: quopri.encodestring(_in_value(text).encode()).decode(),
)
_PARAMETER = Syntax(_ESCAPES, lambda text: re.sub(r'[\r\n";:]', " ", text))


def rewrite(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    with charset.reading(source, where) as reader:
        pieces = Pieces(reader.whole(), editor)
        for line in _LINE.finditer(pieces.raw):
            _add_line(pieces, line, where.at("property"))
        if edits := pieces.edits():
            charset.Writer(target, reader).write(apply(pieces.raw, edits))
    return bool(edits)


def _add_line(pieces: Pieces, line: re.Match[str], place: str) -> None:
    parameters = line[3] or ""
    start, end = line.start(), max(line.start(), line.end(3))
    if name := _COMMON_NAME.search(pieces.raw, start, end):
        pieces.add([(start, name.start(1))], Spot(place, role="key"), _PARAMETER)
        pieces.add([name.span(1)], Spot(place, "full name"), _PARAMETER)
        start = name.end(1)
    pieces.add([(start, end)], Spot(place, role="key"), _PARAMETER)
    syntax = _ENCODED if "QUOTED-PRINTABLE" in parameters.upper() else _VALUE
    pieces.add([line.span(4)], Spot(place, _CUES.get((line[2] or "").upper(), "")), syntax)
