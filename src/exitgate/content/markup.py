"""HTML, XML and SVG, edited in place: tags, spacing and references stay as they were written.

No tree is built. Whatever is not a tag counts as text, so nothing goes unseen, well-formed or not.
"""

import re
from itertools import groupby
from typing import BinaryIO

from exitgate.content import charset, fetching, scripts
from exitgate.content.editor import Edit, Editor, Spot, apply
from exitgate.content.escapes import ENTITY, NONE
from exitgate.content.html_cues import HtmlCues
from exitgate.content.limits import MAX_NESTING, Where
from exitgate.content.names import IDENTIFIER
from exitgate.content.pieces import Pieces, Span, Syntax

_TAG = re.compile(
    r"<(?:(/?)([^\W\d][\w:.-]*+)((?:[\s/](?:[^>=]++|=\s*+(?:\"[^\"]*+\"|'[^']*+'|))*+)?)(>|\Z)"
    r"|!--(.*?)(?:--!?>|\Z)|!\[CDATA\[(.*?)(?:\]\]>|\Z)|[!?]([^<>]*+)>?)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s=/][^\s=]*+)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S++)))?""")
_RAW_TEXT = {name: re.compile(rf"</{name}|\Z", re.IGNORECASE) for name in ("script", "style")}
_IS_HTML = re.compile(
    r"<(?:!doctype html|html|head|body|div|p|table|h[1-6]|ul|br|span)[\s>/]", re.I
)
_IS_XML = re.compile(r"\s*<(?:\?xml|svg)")
_SAYS_UTF8 = re.compile(r"""(?:charset|encoding)=["']?utf-?8""", re.IGNORECASE)
_ODD_NAME = re.compile(r"\d{3}|@|_T\.").search
_WORD = re.compile(r"\S+")
_COORDINATES = re.compile(r"(?:[\d\s,.()%+MmLlHhVvCcSsQqTtAaZze-]|matrix|translate|rotate)*+")

_INLINE_IN_XML = frozenset({"b", "i", "u", "em", "strong", "span", "tspan", "textpath"})
_INLINE = _INLINE_IN_XML | {
    "a", "abbr", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "font", "ins", "kbd",
    "mark", "nobr", "o:p", "q", "s", "samp", "small", "strike", "time", "tt", "var", "wbr",
}  # fmt: skip
_LEAF = re.compile(rf"\s*+<(?!(?i:{'|'.join(_INLINE_IN_XML)})>)([A-Za-z_-]++)>([^<]*+)</\1>")
_CELL = re.compile(r"\s*+<(td)>([^<]*+)</td>")
_NO_LEAF = re.compile("(?!)")
_LINKS = frozenset({
    "action", "background", "cite", "codebase", "data", "formaction", "href", "longdesc",
    "manifest", "poster", "src",
})  # fmt: skip
_LINK_LISTS = frozenset({"srcset", "imagesrcset", "ping"})
_GEOMETRY = frozenset({
    "d", "points", "viewbox", "coords", "transform", "gradienttransform", "patterntransform", "x",
    "y", "x1", "x2", "y1", "y2", "cx", "cy", "dx", "dy", "r", "rx", "ry", "width", "height",
    "stroke-dasharray", "values",
})  # fmt: skip
#: Attributes that say what their element's value is: `<field name="phone">`.
_NAMING = frozenset({"name", "key", "itemprop"})
_REFERENCES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _syntax(special: str) -> Syntax:
    pattern = re.compile(special)

    def write(text: str) -> str:
        text = _NOT_IN_XML.sub("\ufffd", text)
        return pattern.sub(lambda mark: _REFERENCES.get(mark[0]) or f"&#{ord(mark[0])};", text)

    return Syntax(ENTITY, write)


_TEXT = _syntax("[&<>]")
_COMMENT = _syntax(r"[&<>?]|-(?=-|\Z)|\A-")
_QUOTED = _syntax("[&<>\"'\t\r\n]")
_UNQUOTED = _syntax(r"""[&<>"'`=\s]""")
_CDATA = Syntax(
    NONE, lambda text: re.sub(r"(?<=\]\])|\A(?=\]?>)", "]]><![CDATA[", _NOT_IN_XML.sub("?", text))
)
# What is not ASCII will become a reference, which counts only outside the section.
_NARROW_CDATA = Syntax(
    NONE, lambda text: re.sub(r"[^\x00-\x7f]+", r"]]>\g<0><![CDATA[", _CDATA.write(text))
)


def rewrite(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    with charset.reading(source, where) as reader:
        raw = reader.whole()
        html = _is_html(raw[:4096], where.name.lower())
        narrow = not _takes_any_character(raw, reader, html=html)
        if html or "<svg" in raw:
            editor = fetching.MayFetch(editor, lambda: fetching.links_in_page(raw))
        edits = _Page(Pieces(raw, editor), where, html=html, narrow=narrow).edits()
        if not edits:
            return False
        if narrow:
            edits = [Edit(start, end, _in_ascii(text)) for start, end, text in edits]
        charset.Writer(target, reader).write(apply(raw, edits))
    return True


def _is_html(head: str, name: str) -> bool:
    if name.endswith((".html", ".htm", ".xhtml")) or "<html" in head:
        return True
    return not (name.endswith(".xml") or _IS_XML.match(head)) and bool(_IS_HTML.search(head))


def _takes_any_character(raw: str, reader: charset.Reader, *, html: bool) -> bool:
    """A file of plain ASCII may declare any encoding, or leave a browser to guess."""
    if not reader.encoding.startswith("utf"):
        return False
    undeclared_xml = not html and "encoding=" not in raw[:100]
    return (
        bool(reader.bom or undeclared_xml or _SAYS_UTF8.search(raw, 0, 4096)) or not raw.isascii()
    )


def _in_ascii(text: str) -> str:
    return text.encode("ascii", "xmlcharrefreplace").decode()


class _Page:
    def __init__(self, pieces: Pieces, where: Where, *, html: bool, narrow: bool = False) -> None:
        self._pieces = pieces
        self._cdata = _NARROW_CDATA if narrow else _CDATA
        self._raw = pieces.raw
        self._where = where
        self._html = html
        self._drawn = html or "<svg" in self._raw  # may hold scripts, styles and coordinates
        self._leaf = (_CELL if html else _NO_LEAF if self._drawn else _LEAF).match
        self._run: list[Span] = []
        self._cues = HtmlCues()
        self._open: list[tuple[str, bool]] = []  # XML's elements: the cue, and whether inline
        self._spots: dict[str, Spot] = {}

    def edits(self) -> list[Edit]:
        raw, done = self._raw, 0
        while (tag := _TAG.search(raw, done)) and tag[4] != "":  # an unfinished tag is text
            if done < tag.start():
                self._run.append((done, tag.start()))
            if not tag[2]:
                done = self._other(tag)
            elif tag[1] or tag[3] or (done := self._leaves(tag.start())) == tag.start():
                done = self._element(tag)
        if done < len(raw):
            self._run.append((done, len(raw)))
        self._end_run()
        return self._pieces.edits()

    def _leaves(self, start: int) -> int:
        """A short cut through `<a>text</a><b>text</b>`, which is most of a data file."""
        raw, add, cues = self._raw, self._pieces.add, self._cues
        if len(self._run) > 1 or (self._run and _WORD.search(raw, *self._run[0])):
            return start
        while leaf := self._leaf(raw, start):
            self._run = []
            if self._html:
                cues.tag("td", "", closes=False)
            add((leaf.span(2),), self._spot(cues.cue if self._html else leaf[1]), _TEXT)
            start, cues.cue = leaf.end(), ""
        return start

    def _end_run(self) -> None:
        if self._run:
            spans, self._run = self._run, []
            self._cues.saw(self._pieces.add(spans, self._text_spot(), _TEXT))

    def _text_spot(self) -> Spot:
        return self._spot(self._open[-1][0] if self._open else self._cues.cue)

    def _spot(self, cue: str) -> Spot:
        if cue not in self._spots:
            self._spots[cue] = Spot(self._where.at("text"), cue)
        return self._spots[cue]

    def _other(self, tag: re.Match[str]) -> int:
        span = tag.span(tag.lastindex or 0)
        if tag[6] is not None and not self._html:
            self._end_run()
            self._pieces.add([span], self._text_spot(), self._cdata)
        else:
            self._pieces.add([span], Spot(self._where.at("comment")), _COMMENT)
        return tag.end()

    def _element(self, tag: re.Match[str]) -> int:
        closes, name, attributes = tag.group(1, 2, 3)
        lower = name.lower()
        inline = lower in _INLINE if self._html else self._inline_in_xml(lower, bool(closes))
        if not inline:
            self._end_run()
        if len(name) > 3 and _ODD_NAME(name):
            self._pieces.add([tag.span(2)], Spot(self._where.at("tag"), role="key"), IDENTIFIER)
        cue = self._attributes(*tag.span(3)) if attributes else ""
        empty = attributes.endswith("/")
        if self._html:
            self._cues.tag(lower, attributes, closes=bool(closes))
        elif closes:
            del self._open[-1:]
        elif not empty:
            self._enter(cue or name.rpartition(":")[2], inline=inline)
        if lower in _RAW_TEXT and self._drawn and not closes and not empty:
            return self._raw_text(lower, tag.end())
        return tag.end()

    def _inline_in_xml(self, name: str, closes: bool) -> bool:
        """A known inline element, or any element in the middle of text."""
        if closes:
            return bool(self._open) and self._open[-1][1]
        return name in _INLINE_IN_XML or bool(self._run and _WORD.search(self._raw, *self._run[-1]))

    def _enter(self, cue: str, *, inline: bool) -> None:
        self._open.append(("" if self._drawn else cue, inline))
        if len(self._open) > MAX_NESTING:
            raise self._where.too_deep(f"Elements are nested more than {MAX_NESTING:,} deep")

    def _raw_text(self, name: str, start: int) -> int:
        end = next(_RAW_TEXT[name].finditer(self._raw, start)).start()
        if name == "script":
            scripts.add_script(self._pieces, start, end, self._where.at("script"))
        else:
            self._pieces.add([(start, end)], Spot(self._where.at("style")), scripts.STYLE)
        return end

    def _attributes(self, start: int, end: int) -> str:
        """Returns what the attributes call their element's value."""
        found = list(_ATTRIBUTE.finditer(self._raw, start, end))
        named = next((a[a.lastindex or 0] for a in found if a[1] in _NAMING), "")
        pieces, place = self._pieces, self._where.at("attribute")
        for has_value, attributes in groupby(found, lambda attribute: attribute.lastindex != 1):
            if not has_value:  # or words that only look like a tag: <call 202 555 0143>
                words = list(attributes)
                pieces.add([(words[0].start(), words[-1].end())], Spot(place), _UNQUOTED)
                continue
            for attribute in attributes:
                name, group = attribute[1], attribute.lastindex or 0
                if _ODD_NAME(name):
                    pieces.add([attribute.span(1)], Spot(place, role="key"), IDENTIFIER)
                syntax = _UNQUOTED if group == 4 else _QUOTED
                self._value(name.rpartition(":")[2], attribute.span(group), named, syntax)
        return named

    def _value(self, name: str, span: Span, named: str, syntax: Syntax) -> None:
        pieces, place, lower = self._pieces, self._where.at("attribute"), name.lower()
        if lower in _LINKS:
            pieces.add([span], Spot(place, role="url"), syntax)
        elif lower in _LINK_LISTS:
            for word in _WORD.finditer(self._raw, *span):
                pieces.add([word.span()], Spot(place, role="url"), syntax)
        elif not self._drawn:
            pieces.add([span], Spot(place, named if named and lower == "value" else name), syntax)
        elif lower == "style" or lower.startswith("on"):
            code = scripts.STYLE if lower == "style" else scripts.SCRIPT
            both = Syntax(code.escaping, lambda text: syntax.write(code.write(text)))
            pieces.add([span], Spot(place), both)
        elif lower == "srcdoc":
            page = Pieces(ENTITY.decode(self._raw[span[0] : span[1]]), pieces.editor)
            edits = _Page(page, self._where.inside("", "srcdoc"), html=True).edits()
            pieces.add_edits(span, syntax, edits)
        elif not (lower in _GEOMETRY and _COORDINATES.fullmatch(self._raw, *span)):
            cue = named if lower in ("value", "content") else lower.partition("data-")[2]
            pieces.add([span], Spot(place, cue), syntax)
