"""Embedded font programs: what they say of their glyphs, and taking glyphs out of them."""

import io
import logging
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from fontTools.misc import eexec
from fontTools.ttLib import TTFont, newTable

_TYPE1_ENTRY = re.compile(rb"dup\s+(\d{1,3})\s*/([\w.]+)\s+put")
_TYPE1_GLYPH = re.compile(rb"/([\w.]+) (\d+) (?:RD|-\|) ")
_TYPE1_GLYPH_END = re.compile(rb"\s*(?:ND|\|-|noaccess def)")
_EEXEC_KEY = 55665

logging.getLogger("fontTools").setLevel(logging.CRITICAL)  # its warnings name glyphs


class Program:
    """Glyphs go by name. A program that cannot be parsed knows nothing."""

    def __init__(self, data: bytes) -> None:
        #: The glyph of each one-byte code, by the program's own encoding.
        self.encoding: dict[int, str] = {}
        self.by_text: dict[str, str] = {}
        self.order: list[str] = []
        self.keyed_by_cid = False
        self.has_names = True
        self._bare = data.startswith(b"\x01\x00")
        self._type1 = data if data.startswith((b"%!", b"\x80\x01")) else b""
        if self._type1:
            header, _, rest = data.partition(b"eexec")
            private = eexec.decrypt(rest.lstrip(), _EEXEC_KEY)[0]
            self.order = [name.decode() for name, _ in _TYPE1_GLYPH.findall(private)]
            self.encoding = {
                int(code): name.decode() for code, name in _TYPE1_ENTRY.findall(header)
            }
        else:
            with suppress(Exception):  # fontTools has no one error type for damaged fonts
                self._font = self._open_cff(data) if self._bare else self._open(data)
        self.texts = {glyph: text for text, glyph in reversed(self.by_text.items())}

    def _open(self, data: bytes) -> Any:
        font = TTFont(io.BytesIO(data), recalcTimestamp=False, recalcBBoxes=False)
        self.order = font.getGlyphOrder()
        self.has_names = "CFF " in font or ("post" in font and font["post"].formatType == 2)
        self.keyed_by_cid = "CFF " in font and hasattr(font["CFF "].cff[0], "ROS")
        for table in font["cmap"].tables if "cmap" in font else ():
            if table.isUnicode() and not table.isSymbol():
                self.by_text |= {chr(code): glyph for code, glyph in table.cmap.items()}
            else:
                self.encoding |= {code & 0xFF: glyph for code, glyph in table.cmap.items()}
        return font

    def _open_cff(self, data: bytes) -> Any:
        font = TTFont(recalcBBoxes=False)
        font["CFF "] = table = newTable("CFF ")
        table.decompile(data, font)
        top = table.cff[0]
        self.order = list(top.charset)
        font.setGlyphOrder(self.order)
        self.keyed_by_cid = hasattr(top, "ROS")
        if not self.keyed_by_cid and isinstance(top.Encoding, list):
            self.encoding = dict(enumerate(top.Encoding))
        return font

    def without(self, glyphs: Collection[str], numbered: bool) -> list[bytes]:
        """The program's parts, with these glyphs gone. `numbered`: the PDF picks them by index."""
        if self._type1:
            return _type1_without(self._type1, {glyph.encode(errors="replace") for glyph in glyphs})
        from fontTools import subset

        with suppress(Exception):
            font = self._font
            options = subset.Options(
                retain_gids=not self.keyed_by_cid and (numbered or not self._bare),
                glyph_names=True,
                notdef_outline=True,
                legacy_cmap=True,
                symbol_cmap=True,
                layout_features=[],
                prune_unicode_ranges=False,
                prune_codepage_ranges=False,
            )
            options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH"]
            subsetter = subset.Subsetter(options)
            subsetter.populate(glyphs=[glyph for glyph in self.order if glyph not in glyphs])
            top = font["CFF "].cff[0] if "CFF " in font and not self.keyed_by_cid else None
            encoding = top and top.Encoding
            subsetter.subset(font)
            if top:
                top.Encoding = encoding  # fontTools resets it, and PDF viewers go by it
            if self._bare:
                return [font["CFF "].compile(font)]
            font.save(out := io.BytesIO())
            return [out.getvalue()]
        return []


def _type1_without(data: bytes, glyphs: set[bytes]) -> list[bytes]:
    """A Type 1 program has a plain part with the encoding, an enciphered part, and an end."""
    start = re.search(rb"currentfile eexec\s*", data)
    if not start or not data.startswith(b"%!"):
        return []
    header, rest = data[: start.end()], data[start.end() :]
    plain: bytes = eexec.decrypt(rest, _EEXEC_KEY)[0]
    end = re.search(rb"closefile\s?", plain)
    at = plain.find(b"/CharStrings")
    if not end or at < 0:
        return []
    parts = [plain[:at]]
    while found := _TYPE1_GLYPH.search(plain, at, end.end()):
        after = _TYPE1_GLYPH_END.match(plain, found.end() + int(found[2]))
        if not after:
            return []
        # Plain letters stay: accented ones are built from them.
        gone = found[1] in glyphs and len(found[1]) > 1 and found[1] != b".notdef"
        parts.append(plain[at : found.start() if gone else after.end()])
        at = after.end()
    private = eexec.encrypt(b"".join(parts) + plain[at : end.end()], _EEXEC_KEY)[0]
    header = _TYPE1_ENTRY.sub(lambda entry: b"" if entry[2] in glyphs else entry[0], header)
    return [header, private, rest[end.end() :]]
