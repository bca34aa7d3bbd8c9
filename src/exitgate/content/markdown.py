"""Markdown: prose through its escapes and emphasis, code as it stands, tables by their headers."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from exitgate.content import charset, links, urls
from exitgate.content.editor import Edit, Editor, Spot, apply
from exitgate.content.escapes import ENTITY, NONE, Escaping, either
from exitgate.content.limits import Where
from exitgate.content.pieces import Pieces, Span, Syntax
from exitgate.tokens import mentions

_BLOCK = re.compile(
    r"^ {0,3}(?P<fence>`{3,}+(?!.*`)|~{3,}+).*+(?:\n(?! {0,3}(?P=fence)).*+)*+(?:\n.*+)?"
    r"|^(?P<head>(?=.*\|).*+)\n(?=.*-)[ :-]*+\|[ :|-]*+\r?(?P<body>(?:\n(?=.*\|).*+)*+)$",
    re.MULTILINE,
)
_MAY_BE_MARKED = re.compile(r"[`*<:/?(=@wW](?:(?<![wW])|[wW]{2})").search
_CELL = re.compile(r"(?:\\.|[^|\n])++")
_CODE_SPAN = re.compile(r"`(?<![`\\]`)(`{0,3}+)(?!`)((?:[^`\n]|`(?!\1)){1,999}+)`\1(?!`)")
_EMPHASIS = re.compile(
    r"\*(?<![\\*]\*)(\*{0,2}+)([^\s*][^*\n]{0,199}+)(?<![\s\\])\*\1(?!\*)"
    r"|</?(?:b|i|u|em|strong|span|mark|wbr)>"
)
_ESCAPES = either(Escaping(re.compile(r"\\[!-/:-@\[-`{-~]"), lambda text: text[1], "\\"), ENTITY)
_MARKUP = re.compile(
    r"[\\`*\[\]|~<>]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)"
    r"|(?:^|(?<=^ )|(?<=^  )|(?<=^   ))(?:[#=]|[-+](?=[-\s]|$))",
    re.MULTILINE,
)
# In Markdown's HTML a backslash escapes nothing, so what matters there is written as a reference.
_REFERENCES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([\w:-]++\s*+)=""")
_TOKEN_AS_LINK = re.compile(r"\((?:[a-z]+:[^\s\d]|tel:|[/#])")


def _is_token(text: str) -> bool:
    found = next(iter(mentions(text)), None)
    return bool(found and found.token == text)


def _in_prose(text: str) -> str:
    if _is_token(text):
        return text
    text = _MARKUP.sub(lambda mark: _REFERENCES.get(mark[0]) or "\\" + mark[0], text)
    return _ATTRIBUTE.sub(r"\1&#61;", text) if " " in text or '"' in text else text


def _in_code(text: str) -> str:
    """Code has no escapes, so what would end it becomes a look-alike."""
    return text.replace("`", "ˋ").replace("~~~", "˜˜˜")


def _in_target(text: str) -> str:
    return re.sub(r"[\s<>()\\\"']", lambda mark: f"%{ord(mark[0]):02X}", text)


_PROSE = Syntax(_ESCAPES, _in_prose)
_IN_CELL = Syntax(_ESCAPES, lambda text: re.sub(r"\r\n?|\n", "&#10;", _in_prose(text)))
_FENCED = Syntax(NONE, _in_code)
_INLINE_CODE = Syntax(NONE, lambda text: re.sub(r"[\r\n]", " ", _in_code(text)))
_TARGET = Syntax(_ESCAPES, _in_target)


def rewrite(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    with charset.reading(source, where) as reader:
        raw = reader.whole()
        document = _Document(Pieces(raw, editor), where)
        if edits := document.edits():
            charset.Writer(target, reader).write(apply(raw, edits))
    return bool(edits)


class _Document:
    def __init__(self, pieces: Pieces, where: Where) -> None:
        self._pieces = pieces
        self._raw = pieces.raw
        self._where = where
        self._literal: list[Span] = []  # code and link targets, in order

    def edits(self) -> list[Edit]:
        spot, done = Spot(self._where.at("text")), 0
        for block in _BLOCK.finditer(self._raw):
            self._inline(done, block.start(), spot, _PROSE)
            if block["fence"]:
                self._add_literal(block.span(), Spot(self._where.at("code")), _FENCED)
            else:
                self._table(block)
            done = block.end()
        self._inline(done, len(self._raw), spot, _PROSE)
        return list(self._beside_brackets(self._pieces.edits()))

    def _table(self, table: re.Match[str]) -> None:
        place = self._where.at("table")
        spots = []
        for start, end in self._cells(*table.span("head")):
            self._inline(start, end, Spot(place), _IN_CELL)
            spots.append(Spot(place, self._raw[start:end].strip("*_` ")))
        start = table.start("body")
        for line in table["body"].split("\n"):
            for column, cell in enumerate(self._cells(start, start + len(line))):
                self._inline(*cell, spots[column] if column < len(spots) else Spot(place), _IN_CELL)
            start += len(line) + 1

    def _cells(self, start: int, end: int) -> Iterator[Span]:
        for cell in _CELL.finditer(self._raw, start, end):
            text = cell[0].strip()
            if text or cell.start() > start:
                first = cell.start() + cell[0].index(text)
                yield first, first + len(text)

    def _inline(self, start: int, end: int, spot: Spot, syntax: Syntax) -> None:
        text, done = self._raw[start:end], start
        if not _MAY_BE_MARKED(text):
            self._pieces.add([(start, end)], spot, syntax)
            return
        for link in links.find(text):
            if not link.bare or urls.holds_token(_ESCAPES.decode(text[link.start : link.end])):
                self._around_code(done, start + link.start, spot, syntax)
                done = start + urls.own_end(text, link)
                self._add_literal((start + link.start, done), Spot(spot.place, role="url"), _TARGET)
        self._around_code(done, end, spot, syntax)

    def _around_code(self, start: int, end: int, spot: Spot, syntax: Syntax) -> None:
        """A code span is cut out only if it holds a token, so that a label stays by its value."""
        for code in _CODE_SPAN.finditer(self._raw, start, end):
            if urls.holds_token(code[2]):
                self._prose(start, code.start(2), spot, syntax)
                self._add_literal(code.span(2), spot, _INLINE_CODE)
                start = code.end(2)
        self._prose(start, end, spot, syntax)

    def _prose(self, start: int, end: int, spot: Spot, syntax: Syntax) -> None:
        spans = []
        for marked in _EMPHASIS.finditer(self._raw, start, end):
            spans.append((start, marked.start()))
            if marked[2]:
                spans.append(marked.span(2))
            start = marked.end()
        spans.append((start, end))
        self._pieces.add([span for span in spans if span[0] < span[1]], spot, syntax)

    def _add_literal(self, span: Span, spot: Spot, syntax: Syntax) -> None:
        self._literal.append(span)
        self._pieces.add([span], spot, syntax)

    def _beside_brackets(self, edits: list[Edit]) -> Iterator[Edit]:
        """A token's brackets must not make a link, nor unmake one: `[PHONE-1](tel:...)`."""
        raw, literal = self._raw, self._literal[::-1]
        for start, end, text in edits:
            while literal and literal[-1][1] <= start:
                literal.pop()
            before, after = raw[start - 1 : start], raw[end : end + 1]
            if literal and literal[-1][0] <= start:
                pass
            elif _is_token(text):
                if after == "(" or (after == ":" and before in ("", "\n")):
                    text = f"\\{text[:-1]}\\]"
            elif _is_token(raw[start:end]) and _TOKEN_AS_LINK.match(raw, end):
                text = f"[{text}]"
            elif before == "]" and text.startswith("("):
                text = "\\" + text
            yield Edit(start, end, text)
