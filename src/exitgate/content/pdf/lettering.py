"""Fonts for the text that is drawn in. A page's own fonts hold only the glyphs that it used."""

import functools
import math
import os
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pikepdf
from pdfminer.fontmetrics import FONT_METRICS
from pikepdf import Dictionary, Name
from PIL import Image, ImageDraw, ImageFont

from exitgate.content.pdf import cmaps
from exitgate.content.pdf.access import Obj, add_resource
from exitgate.content.pdf.layout import turn_round
from exitgate.errors import EgressPolicyError

FONT_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "~/.fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    "$WINDIR/Fonts",
)
_PIXELS = 200  # to a font size: 1,300 dpi at 11 points
_ASCENT, _DESCENT = 1.15, 0.35
#: Fonts that viewers supply: the encoding that tells what they hold, name, CMap and collection.
_VIEWER_FONTS = (
    ("cp932", "HeiseiKakuGo-W5", "UniJIS", "Japan1"),
    ("cp949", "HYGoThic-Medium", "UniKS", "Korea1"),
    ("gbk", "STSong-Light", "UniGB", "GB1"),
)


class Letters(NamedTuple):
    font: Obj
    codes: list[bytes]
    widths: list[float]  # in thousandths of the font size

    def choose(self, resources: Obj, size: float) -> str:
        return f"{add_resource(resources, '/Font', self.font)} {size:.4f} Tf"

    def show(self) -> str:
        return f"<{b''.join(self.codes).hex()}> Tj"


class Lettering:
    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._fonts: dict[str, Obj] = {}
        self._made: dict[tuple[str, str], list[Letters]] = {}

    def letter(self, text: str, like: str) -> list[Letters]:
        """How to draw a text on one line, beside text in the font of that name."""
        key = re.sub(r"[\s\0-\x1f\x7f]", " ", unicodedata.normalize("NFC", text)), _standard(like)
        if key not in self._made:
            self._made[key] = list(self._letter(*key))
        return self._made[key]

    def _letter(self, text: str, standard: str) -> Iterator[Letters]:
        if _encodes(text, "cp1252"):
            font = self._shared(standard, Subtype=Name.Type1, Encoding=Name.WinAnsiEncoding)
            widths = FONT_METRICS[standard][1]
            codes = [char.encode("cp1252") for char in text]
            yield Letters(font, codes, [widths.get(char, 600) for char in text])
            return
        while text:
            # The longest start that one font can draw, so that letters join as they should.
            length, path = _best_font(text[:200])
            yield self._drawn(text[:length], path) if length else self._left_to_viewer(text)
            text = text[length:] if length else ""

    def _shared(self, name: str, **entries: Obj) -> Obj:
        if name not in self._fonts:
            font = Dictionary(Type=Name.Font, BaseFont=Name(f"/{name}"), **entries)
            self._fonts[name] = self._pdf.make_indirect(font)
        return self._fonts[name]

    def _drawn(self, text: str, path: Path) -> Letters:
        """A Type 3 font whose glyphs are slices of a picture of the text, which Pillow shapes."""
        face, count = _face(path), len(text)
        columns, rows = (
            max(1, math.ceil(face.getlength(text) / count)),
            round(_PIXELS * (_ASCENT + _DESCENT)),
        )
        picture = Image.new("1", (columns * count, rows), 1)
        ImageDraw.Draw(picture).text((0, _PIXELS * _ASCENT), text, 0, face, "ls")
        width, low, high = columns * 1000 // _PIXELS, -_DESCENT * 1000, _ASCENT * 1000
        start = (
            f"{width} 0 0 {low:g} {width} {high:g} d1 {width} 0 0 {high - low:g} 0 {low:g} cm\n"
            f"BI /IM true /W {columns} /H {rows} /F [/AHx /Fl] ID "
        )
        glyphs = {}
        for at in range(count):
            bits = picture.crop((at * columns, 0, (at + 1) * columns, rows)).tobytes()
            drawing = f"{start}{zlib.compress(bits).hex()}>\nEI"
            glyphs[f"/g{at}"] = self._pdf.make_stream(drawing.encode())
        codes = [bytes([33 + at]) for at in range(count)]
        texts = dict(zip(codes, turn_round(text), strict=True))
        font = Dictionary(
            Type=Name.Font,
            Subtype=Name.Type3,
            FontBBox=[0, low, width, high],
            FontMatrix=[0.001, 0, 0, 0.001, 0, 0],
            CharProcs=Dictionary(glyphs),
            Encoding=Dictionary(Differences=[33, *map(Name, glyphs)]),
            FirstChar=33,
            LastChar=32 + count,
            Widths=[width] * count,
            ToUnicode=self._pdf.make_stream(cmaps.write_texts(texts)),
        )
        return Letters(self._pdf.make_indirect(font), codes, [width] * count)

    def _left_to_viewer(self, text: str) -> Letters:
        for encoding, name, cmap, ordering in _VIEWER_FONTS:
            if _encodes(text, encoding):
                measures: dict[str, Obj] = {
                    "ItalicAngle": 0,
                    "Ascent": 880,
                    "Descent": -120,
                    "CapHeight": 730,
                    "StemV": 90,
                }
                descriptor = Dictionary(
                    Type=Name.FontDescriptor,
                    FontName=Name(f"/{name}"),
                    Flags=4,
                    FontBBox=[0, -120, 1000, 880],
                    **measures,
                )
                descendant = Dictionary(
                    Type=Name.Font,
                    Subtype=Name.CIDFontType0,
                    BaseFont=Name(f"/{name}"),
                    CIDSystemInfo=Dictionary(Registry="Adobe", Ordering=ordering, Supplement=2),
                    FontDescriptor=self._pdf.make_indirect(descriptor),
                    W=[1, 95, 600],
                )
                font = self._shared(
                    name,
                    Subtype=Name.Type0,
                    Encoding=Name(f"/{cmap}-UCS2-H"),
                    DescendantFonts=[descendant],
                )
                codes = [char.encode("utf-16-be") for char in text]
                return Letters(font, codes, [600 if char.isascii() else 1000 for char in text])
        remedy = "No installed font can draw a value on a PDF page. Install the Noto fonts."
        raise EgressPolicyError("missing_font", remedy)


def _standard(like: str) -> str:
    """The closest of the fonts that every viewer has."""
    like = like.lower()
    if re.search("courier|mono|consol|cmtt", like):
        family = "Courier"
    elif re.search("times|serif|georgia|garamond|cambria|roman|cmr", like) and "sans" not in like:
        return "Times-Bold" if "bold" in like else "Times-Roman"
    else:
        family = "Helvetica"
    return f"{family}-Bold" if "bold" in like else family


def _encodes(text: str, encoding: str) -> bool:
    return text.encode(encoding, "ignore").decode(encoding) == text


def _best_font(text: str) -> tuple[int, Path]:
    best = 0, Path()
    for path in _installed(FONT_FOLDERS):
        length = next((at for at, char in enumerate(text) if not _has(path, char)), len(text))
        best = max(best, (length, path), key=lambda pair: pair[0])
        if length == len(text):
            break
    return best


@functools.cache
def _installed(folders: tuple[str, ...]) -> list[Path]:
    def rank(path: Path) -> tuple[bool, bool, str]:
        name = path.stem.lower()
        fancy = re.search("bold|italic|oblique|light|thin|black|condensed|mono|lastresort", name)
        return bool(fancy), not re.search("sans|arial|gothic", name), str(path)

    roots = (Path(os.path.expanduser(os.path.expandvars(folder))) for folder in folders)
    return sorted((path for root in roots for path in root.rglob("*.[oOtT][tT][fFcC]")), key=rank)


@functools.lru_cache(maxsize=16)
def _face(path: Path, size: int = _PIXELS) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)


def _has(path: Path, char: str) -> bool:
    with suppress(OSError):
        face = _face(path, 16)
        drawn, missing = (bytes(face.getmask(each)) for each in (char, "\U0010ffff"))
        return char == " " or drawn != missing
    return False
