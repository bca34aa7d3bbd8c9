"""Scripts and styles inside a page. New text is escaped so that it is inert wherever it lands."""

import re

from exitgate.content.editor import Spot
from exitgate.content.escapes import BACKSLASH, ENTITY, Escaping, either
from exitgate.content.pieces import Pieces, Syntax

_LITERAL = re.compile(
    r""""((?:[^"\\\n]|\\.)*+)"?|'((?:[^'\\\n]|\\.)*+)'?"""
    r"|[:,\[]\s{0,99}+([1-9][0-9]{6,}+)(?=\s*+[,}\]])"
)
_ASSIGNED = re.compile(r"(?:\b([\w$]{1,60}))?\s?[:=]\s{0,20}\[?\s{0,20}\Z")
_HOLDS_WORD = re.compile(r"\w").search
_ACTS = re.compile(r"[^\w .,@+\[\]/=%:-]|/(?=[/*])|=(?!=*\Z)|[^\x00-\x7f]")
_ACTS_IN_CSS = re.compile(r"[^\w .,@+\[\]/=%-]|[^\x00-\x7f]")


def _in_script(text: str) -> str:
    return _ACTS.sub(lambda mark: _units(mark[0]), text)


def _units(character: str) -> str:
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2)
    return "\\u" + units.replace(" ", "\\u")


def _from_css(escape: str) -> str:
    return chr(int(escape[1:], 16))


SCRIPT = Syntax(either(BACKSLASH, ENTITY), _in_script)
_NUMBER = Syntax(SCRIPT.escaping, lambda text: f'"{_in_script(text)}"')
STYLE = Syntax(
    either(Escaping(re.compile(r"\\0?[0-9a-fA-F]{1,5} ?"), _from_css, "\\"), ENTITY),
    lambda text: _ACTS_IN_CSS.sub(lambda mark: f"\\{ord(mark[0]):06x} ", text),
)


def add_script(pieces: Pieces, start: int, end: int, place: str) -> None:
    """Each string under the key or name before it, and the code between the strings."""
    raw, code = pieces.raw, Spot(place)
    cue = previous = ""
    for literal in _LITERAL.finditer(raw, start, end):
        group = literal.lastindex or 0
        first, last = literal.span(group)
        between = raw[start:first].strip("\"'")
        if _HOLDS_WORD(between):
            pieces.add([(start, first)], code, SCRIPT)
        if assigned := _ASSIGNED.search(between[-99:]):
            cue = assigned[1] or previous
        elif between.strip() != "," or raw.startswith(":", last + 1):
            cue = ""
        if group == 3:
            pieces.add([(first, last)], Spot(place, cue, "number"), _NUMBER)
        else:
            previous = pieces.add([(first, last)], Spot(place, cue), SCRIPT)[:60]
        start = last
    pieces.add([(start, end)], code, SCRIPT)
