"""An XML part as a stream of blocks, so that memory does not grow with its length.

A block is cut between two tags. It is parsed inside copies of the elements that were open at the
cut, and written back without them. Blocks that did not change keep their own characters.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from typing import cast
from xml.sax.saxutils import quoteattr

from lxml import etree

from exitgate.content.limits import MAX_PIECE, MB, Where
from exitgate.content.zips import Member, Packer, Zip

type Element = etree._Element
#: Rewrites the text of a block without a parser, or returns None if it is not plain enough.
#: It is told the name, as written, of the element that the block is in.
Shortcut = Callable[[str, str], "str | None"]

#: In characters. Rows and strings stand alone, so their blocks can be small.
RECORDS_BLOCK = MB // 2
BLOCK = 4 * MB
CUT = "{urn:exitgate}cut"
_CUT = '<cut xmlns="urn:exitgate"/>'
_ENDS = [
    re.compile(rf"(?s:.*)</(?:\w+:)?{name}>") for name in ("(?:row|si|table-row)", "tr", "p")
] + [re.compile(r"(?s:.*)>(?=\s*<)")]
_PROLOG = re.compile(r"\ufeff?\s*(?:<\?xml\s[^>]*>\s*)?(?:<!DOCTYPE[^\[>@]*>\s*)?")
_DECLARED = re.compile(rb"<\?xml[^>]*encoding=[\"']([\w-]+)")
_ROOT = re.compile(r"\ufeff?(?:\s|<!--.*?-->|<[?!][^>]*>)*+<(?:[\w.-]+:)?([\w.-]+)[\s/>]", re.S)
_BARE_BREAK = re.compile(r"<br>(?!</br>)")  # Excel writes these in VML


class NotXml(ValueError):
    """A part that cannot be parsed, or that declares entities."""


def local(name: object) -> str:
    return name.rpartition("}")[2] if isinstance(name, str) else ""


def attributes(element: Element) -> list[tuple[str, str]]:
    return element.items()  # type: ignore[return-value]  # never bytes


def reopened(root: Element) -> set[Element]:
    """The elements whose start tags were read with an earlier block."""
    element = root
    while len(element) and not element.text:
        element = element[0]
    return set(element.iterancestors()) if element.tag == CUT else set()


def root_name(head: bytes) -> str:
    """The local name of a part's root; empty if the part is not XML."""
    root = _ROOT.match(head[:16384].decode(_encoding(head[:4]), "ignore"))
    return root[1] if root else ""


class Part:
    def __init__(self, archive: Zip, member: Member, where: Where, size: int = 0) -> None:
        self._archive, self._member, self._where = archive, member, where
        self._size = size or BLOCK
        self._encoding = "utf-8"
        self._open: list[tuple[str, str]] = []  # each element's name, and its start tag
        self._packer: Packer | None = None
        self._same = 0  # characters read before the first change

    def read(self, visit: Callable[[Element], object], shortcut: Shortcut | None = None) -> None:
        self.rewrite(lambda root: visit(root) and False, shortcut)

    def rewrite(self, edit: Callable[[Element], object], shortcut: Shortcut | None = None) -> None:
        """`edit` gets the tree of each block, and says whether it changed it."""
        chunks = self._text()
        text, size = next(chunks, ""), self._size
        prolog = cast("re.Match[str]", _PROLOG.match(text))[0]
        self._put(prolog, prolog)
        text = text[len(prolog) :]
        while True:
            text, ended = self._filled(text, chunks, size)
            cut = self._cut(text, ended=ended, again=size > self._size)
            block, last = text[:cut], ended and cut == len(text)
            inner = self._open and cut and not last
            new = shortcut(block, self._open[-1][0]) if shortcut and inner else None
            if new is None and (cut or last):
                new = self._parsed(block, edit, last)
            if new is None:  # no place to cut, or it was inside a comment
                size = 2 * max(size, len(text))
            else:
                self._put(block, new)
                text, size = text[cut:], self._size
            if last:
                break
        if self._packer:
            self._packer.close()

    def _cut(self, text: str, *, ended: bool, again: bool) -> int:
        """Between two rows or paragraphs if possible, so that no value is cut in two.

        A part's first and last blocks are always parsed, so in a long part they are kept short.
        """
        if ended and (again or not self._open):
            return len(text)
        if not self._open and not again and (first := _ENDS[0].match(text, 0, self._size // 6)):
            return first.end()
        ends = (end.match(text) for end in (_ENDS[:1] if ended else _ENDS))
        return next((match.end() for match in ends if match), len(text) * ended)

    def _text(self) -> Iterator[str]:
        decoder = None
        for chunk in self._archive.chunks(self._member):
            if decoder is None:
                self._encoding = _encoding(chunk)
                decoder = codecs.getincrementaldecoder(self._encoding)()
            yield decoder.decode(chunk)
        if decoder:
            decoder.decode(b"", True)

    def _filled(self, text: str, chunks: Iterator[str], size: int) -> tuple[str, bool]:
        if len(text) > MAX_PIECE:
            raise self._where.too_large(f"One element is longer than {MAX_PIECE // MB} MB")
        parts, length = [text], len(text)
        while length < size:
            if (chunk := next(chunks, None)) is None:
                return "".join(parts), True
            parts.append(chunk)
            length += len(chunk)
        return "".join(parts), False

    def _parsed(self, block: str, edit: Callable[[Element], object], last: bool) -> str | None:
        resumed = bool(self._open)
        root = self._tree(block, last)
        if root is None:
            return None
        if not edit(root):
            return block
        new = etree.tostring(root.getroottree(), encoding="unicode")
        new = new[new.index(_CUT) + len(_CUT) :] if resumed else new
        return new if last else new[: new.rindex(_CUT)]

    def _tree(self, block: str, last: bool) -> Element | None:
        parser = etree.XMLPullParser(("end",), tag=CUT, resolve_entities=False, huge_tree=True)
        opening = "".join(tag for _, tag in self._open) + _CUT * bool(self._open)
        if "urn:schemas-microsoft-com:vml" in (opening or block[:1000]):
            block = _BARE_BREAK.sub("<br/>", block)
        try:
            parser.feed((opening + block + _CUT * (not last)).encode())
            if not last:
                cuts = [cast(Element, cut) for _, cut in parser.read_events()][bool(opening) :]
                if not cuts:
                    return None
                self._open = [_start_tag(above) for above in cuts[-1].iterancestors()][::-1]
                parser.feed("".join(f"</{name}>" for name, _ in self._open[::-1]).encode())
            root = parser.close()
        except etree.XMLSyntaxError as error:
            if "depth" in error.msg:
                raise RecursionError from None
            raise NotXml from None
        if root.getroottree().docinfo.doctype:  # type: ignore[attr-defined]
            raise NotXml
        return root

    def _put(self, old: str, new: str) -> None:
        if self._packer is None:
            if new == old:
                self._same += len(old)
                return
            self._packer = self._archive.packer(self._member)
            for chunk in self._text():
                self._packer.write(chunk[: self._same].encode(self._encoding))
                self._same -= len(chunk)
                if self._same <= 0:
                    break
        self._packer.write(new.encode(self._encoding, "xmlcharrefreplace"))


def _encoding(head: bytes) -> str:
    if head.startswith((b"\xff\xfe", b"<\0")):
        return "utf-16-le"
    if head.startswith((b"\xfe\xff", b"\0<")):
        return "utf-16-be"
    declared = _DECLARED.match(head)
    # A writer that declares UTF-16 in plain bytes has written UTF-8.
    if declared and not declared[1].lower().startswith(b"utf"):
        return declared[1].decode()
    return "utf-8"


def _start_tag(element: Element) -> tuple[str, str]:
    """Only attributes without a namespace are repeated: those are what later blocks look up."""
    name = f"{element.prefix}:{local(element.tag)}" if element.prefix else local(element.tag)
    spaces = [(f"xmlns:{key}" if key else "xmlns", uri) for key, uri in element.nsmap.items()]
    pairs = spaces + [pair for pair in attributes(element) if not pair[0].startswith("{")]
    return name, f"<{name}{''.join(f' {key}={quoteattr(value)}' for key, value in pairs)}>"
