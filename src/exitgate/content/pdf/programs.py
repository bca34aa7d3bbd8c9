"""Embedded font programs: what they say of their glyphs, and taking glyphs out of them."""

from __future__ import annotations

import io
import logging
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from fontTools.ttLib import TTFont, newTable  # type: ignore[import-untyped]

_TYPE1_ENTRY = re.compile(rb"dup\s+(\d{1,3})\s*/([\w.]+)\s+put")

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
        if data.startswith((b"%!", b"\x80\x01")):
            header = data.partition(b"eexec")[0]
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

    def without(self, glyphs: Collection[str]) -> bytes | None:
        """The program with these glyphs gone and the others where they were."""
        from fontTools import subset  # type: ignore[import-untyped]

        with suppress(Exception):
            font = self._font
            options = subset.Options(
                retain_gids=not self.keyed_by_cid,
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
            subsetter.subset(font)
            if self._bare:
                return bytes(font["CFF "].compile(font))
            font.save(out := io.BytesIO())
            return out.getvalue()
        return None
