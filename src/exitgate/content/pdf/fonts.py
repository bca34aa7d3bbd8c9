"""A font as a reader needs it: the text and the width of each code."""

from __future__ import annotations

import re
import struct
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import pikepdf
from pdfminer.encodingdb import EncodingDB, name2unicode
from pdfminer.fontmetrics import FONT_METRICS

from exitgate.content.limits import Where
from exitgate.content.pdf import cmaps
from exitgate.content.pdf.access import Obj, get, is_stream, items, name, number, read

if TYPE_CHECKING:
    from exitgate.content.pdf.programs import Program


#: The text of a glyph that the file gives no meaning.
UNREAD = "\ufffd"
RIGHT_TO_LEFT = "\u0590-\u065f\u066a-\u06ef\u06fa-\u08ff"  # without Arabic digits
_SYMBOL = "\u2022"
_MEANINGLESS = re.compile("[\0-\x08\x0e-\x1f\ue000-\uf8ff\ufffd-\uffff\U000f0000-\U0010ffff]")
_LIGATURE = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]")
_PICTORIAL = re.compile("dingbat|wingding|webding|awesome|icons|zadb", re.IGNORECASE)


class _Lazy[V](dict[int, V]):
    def __init__(self, find: Callable[[int], V]) -> None:
        self._find = find

    def __missing__(self, code: int) -> V:
        self[code] = value = self._find(code)
        return value


class Font:
    """A font with one byte to a code. Widths are in thousandths of the font size."""

    vertical = False
    #: The height of the letters, in font sizes. Only Type 3 fonts differ.
    em = 1.0

    def __init__(self, obj: Obj, where: Where) -> None:
        self.obj = obj
        self.where = where
        self.texts = _Lazy(self._clean_text)
        self.widths = _Lazy(self._width)
        #: The codes that the document still shows, and those that were cut from it.
        self.kept: set[int] = set()
        self.cut: set[int] = set()
        self.name = name(get(obj, "/BaseFont"))[1:]
        self.descriptor: Obj = get(obj, "/FontDescriptor")
        self.type3 = name(get(obj, "/Subtype")) == "/Type3"
        self._scale = 1.0
        if self.type3:
            self._scale = 1000 * number([*items(get(obj, "/FontMatrix")), None][0], 0.001)
            widest = max(self._listed_widths, default=0) * abs(self._scale) / 1000
            self.em = 1 if 0.2 < widest < 3 or not widest else widest

    def split(self, data: bytes) -> Sequence[int]:
        return data

    def join(self, codes: Sequence[int]) -> bytes:
        return bytes(codes)

    def spaces(self, codes: Sequence[int]) -> int:
        """How many of these codes take word spacing."""
        return codes.count(32)

    def glyphs(self, code: int) -> set[str]:
        """The glyphs in the program that a viewer may draw for a code."""
        program = self.program
        found = self.differences.get(code), program.encoding.get(code)
        by_text = (program.by_text.get(text or "") for text in (self.texts[code], self._text(code)))
        return {
            glyph for glyph in (*found, *by_text, *self._named.get(self.texts[code], ())) if glyph
        }

    @cached_property
    def program_stream(self) -> Obj:
        files = (get(self.descriptor, key) for key in ("/FontFile", "/FontFile2", "/FontFile3"))
        return next(filter(is_stream, files), None)

    @cached_property
    def program(self) -> Program:
        from exitgate.content.pdf.programs import Program

        return Program(self._read(self.program_stream))

    @cached_property
    def to_unicode(self) -> dict[int, str]:
        return cmaps.read_texts(self._read(get(self.obj, "/ToUnicode")))

    @cached_property
    def differences(self) -> dict[int, str]:
        names, code = {}, 0
        for item in items(get(self.obj, "/Encoding", "/Differences")):
            if isinstance(item, pikepdf.Name):
                names[code], code = name(item)[1:], code + 1
            else:
                code = int(number(item))
        return names

    @cached_property
    def _named(self) -> dict[str, list[str]]:
        named: dict[str, list[str]] = {}
        for glyph in self.program.order:
            named.setdefault(_text_of_name(glyph) or "", []).append(glyph)
        return named

    @cached_property
    def _listed_widths(self) -> list[float]:
        return [number(width) for width in items(get(self.obj, "/Widths"))]

    def _read(self, stream: Obj) -> bytes:
        with suppress(pikepdf.PikepdfError):
            return read(stream, self.where) if is_stream(stream) else b""
        return b""

    def _clean_text(self, code: int) -> str:
        if _PICTORIAL.search(self.name) and code != 32:
            return _SYMBOL
        text = self.to_unicode.get(code)
        if text is None or _MEANINGLESS.search(text):
            if text and len(text) == 1 and ord(text) >> 8 in (0xF0, 0xF7):
                text = chr(ord(text) & 0xFF)  # symbol fonts; small capitals and old-style digits
            else:
                text = self._text(code)
        if text is None or _MEANINGLESS.search(text):
            return _SYMBOL if self.name.endswith("Symbol") else UNREAD
        text = unicodedata.normalize("NFKC", text) if _LIGATURE.search(text) else text
        # A page holds such text in the order it is seen, and is turned round as a whole.
        return text[::-1] if re.match(f"[{RIGHT_TO_LEFT}]", text) else re.sub(r"\s+", " ", text)

    def _text(self, code: int) -> str | None:
        if glyph := self.differences.get(code):
            return chr(code) if glyph == f"a{code}" else _text_of_name(glyph)  # as TeX names them
        encoding = get(self.obj, "/Encoding")
        base = (name(encoding) or name(get(encoding, "/BaseEncoding")))[1:]
        if not base and self.program_stream is not None and self.program.encoding:
            glyph = self.program.encoding.get(code, "")
            named = _text_of_name(glyph) if self.program.has_names else None
            return self.program.texts.get(glyph, named)
        return EncodingDB.get_encoding(base).get(code)

    def _width(self, code: int) -> float:
        index = code - int(number(get(self.obj, "/FirstChar")))
        if 0 <= index < len(self._listed_widths):
            return self._listed_widths[index] * self._scale
        if self._listed_widths:
            return number(get(self.descriptor, "/MissingWidth"))
        widths = FONT_METRICS.get(self.name, FONT_METRICS["Helvetica"])[1]
        return float(widths.get(self._text(code) or "", 600))


class CompositeFont(Font):
    """A font whose codes, of one to four bytes, stand for numbered glyphs."""

    def __init__(self, obj: Obj, where: Where) -> None:
        super().__init__(obj, where)
        self.descendant: Obj = [*items(get(obj, "/DescendantFonts")), None][0]
        self.descriptor = get(self.descendant, "/FontDescriptor")
        encoding = get(obj, "/Encoding")
        base = name(encoding) or name(get(encoding, "/UseCMap"))
        self.codes = cmaps.CodeMap(base[1:], self._read(encoding))
        self.vertical = self.codes.vertical

    def split(self, data: bytes) -> Sequence[int]:
        if self.codes.two_bytes:
            return struct.unpack_from(f">{len(data) // 2}H", data)
        return self.codes.split(data)

    def join(self, codes: Sequence[int]) -> bytes:
        return b"".join(code.to_bytes(self.codes.lengths.get(code, 2)) for code in codes)

    def spaces(self, codes: Sequence[int]) -> int:
        return codes.count(32) if self.codes.lengths.get(32) == 1 else 0

    def glyphs(self, code: int) -> set[str]:
        cid = self.codes.cid(code)
        if self.program.keyed_by_cid:
            return {f"cid{cid:05}"}
        index = int.from_bytes(self._indexes[2 * cid : 2 * cid + 2]) if self._indexes else cid
        return set(self.program.order[index : index + 1])

    @cached_property
    def _indexes(self) -> bytes:
        return self._read(get(self.descendant, "/CIDToGIDMap"))

    @cached_property
    def _width_ranges(self) -> dict[int, float]:
        key, step = ("/W2", 3) if self.vertical else ("/W", 1)
        entries, at = items(get(self.descendant, key)), 0
        widths: dict[int, float] = {}
        left = cmaps.MAX_CODES
        while at + 1 < len(entries):
            first, second = int(number(entries[at])), entries[at + 1]
            if isinstance(second, pikepdf.Array):
                widths.update(enumerate(map(number, items(second)[::step]), first))
                at += 2
            else:
                cids = range(max(first, 0), min(int(number(second)), 0xFFFF) + 1)[:left]
                left -= len(cids)
                widths.update(dict.fromkeys(cids, number([*entries[at + 2 : at + 3], None][0])))
                at += 2 + step
        return widths

    def _text(self, code: int) -> str | None:
        if self.codes.cid(code) == 0 and self.codes.name:
            return _SYMBOL  # the box that stands for a missing glyph
        identity = "Identity" in name(get(self.obj, "/ToUnicode")) and self._indexes
        if identity or re.search("UCS2|UTF16", self.codes.name):
            return self.join([code]).decode("utf-16-be", "replace")
        ordering = str(get(self.descendant, "/CIDSystemInfo", "/Ordering"))
        if collection := cmaps.collection_texts(ordering):
            return collection.get(self.codes.cid(code))
        if self.program_stream is None:
            return None
        return next((self.program.texts.get(glyph) for glyph in self.glyphs(code)), None)

    def _width(self, code: int) -> float:
        width = self._width_ranges.get(self.codes.cid(code))
        if self.vertical:  # these are negative, since the pen moves down
            return (
                -number([None, *items(get(self.descendant, "/DW2"))][-1], -1000)
                if width is None
                else -width
            )
        return number(get(self.descendant, "/DW"), 1000) if width is None else width


class Fonts:
    """The fonts of one document."""

    def __init__(self, where: Where) -> None:
        self._where = where
        self.loaded: dict[object, Font] = {}

    def load(self, obj: Obj) -> Font:
        if not isinstance(obj, pikepdf.Dictionary):
            obj = None  # viewers then use Helvetica
        key = None if obj is None else obj.objgen if obj.is_indirect else obj.unparse()
        if key not in self.loaded:
            kind = CompositeFont if name(get(obj, "/Subtype")) == "/Type0" else Font
            self.loaded[key] = kind(obj, self._where)
        return self.loaded[key]


def _text_of_name(glyph: str) -> str | None:
    with suppress(KeyError, ValueError):
        text = name2unicode(glyph)
        return chr(ord(text) & 0xFF) if "\uf720" < text < "\uf77f" else text
    # A descriptive name, such as `summationdisplay`, is a sign's and not a letter's.
    return _SYMBOL if re.fullmatch("[a-z]{5,}[A-Za-z]*", glyph) else None
