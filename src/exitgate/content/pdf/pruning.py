"""Taking out of subset fonts what only the removed text used.

A subset font lists exactly the characters of its document, often in order of first use, so it
would go on spelling a name after the name was cut from the page.
"""

import re
from collections.abc import Collection, Sequence

import pikepdf

from exitgate.content.pdf import cmaps
from exitgate.content.pdf.access import get, is_stream, items, number, to_name
from exitgate.content.pdf.fonts import CompositeFont, Font

_SUBSET = re.compile(r"[A-Z]{6}\+")


def prune(fonts: Collection[Font]) -> None:
    # Fonts can share a map or a program, and then what one of them shows must stay.
    by_map: dict[object, list[Font]] = {}
    by_program: dict[object, list[Font]] = {}
    for font in fonts:
        if is_stream(stream := get(font.obj, "/ToUnicode")):
            by_map.setdefault(stream.objgen, []).append(font)
        if font.program_stream is not None:
            by_program.setdefault(font.program_stream.objgen, []).append(font)
    for group in by_program.values():
        if any(map(_is_pruned, group)):
            _prune_program(group)
    for group in by_map.values():
        if any(map(_is_pruned, group)):
            _prune_map(group)
    for font in filter(_is_pruned, fonts):
        _prune_lists(font, font.cut - font.kept)


def _is_pruned(font: Font) -> bool:
    """A whole font tells nothing, and a form may need it for what is typed later."""
    small = 0 < len(font.to_unicode) < 90 or font.type3 or _SUBSET.match(font.name)
    return bool(small and font.cut - font.kept)


def _prune_program(group: Sequence[Font]) -> None:
    cut = {glyph for font in group for code in font.cut for glyph in font.glyphs(code)}
    kept = {glyph for font in group for code in font.kept for glyph in font.glyphs(code)}
    numbered = any(isinstance(font, CompositeFont) for font in group)
    if cut - kept and (parts := group[0].program.without(cut - kept, numbered)):
        stream = group[0].program_stream
        stream.write(b"".join(parts))
        for position, part in enumerate(parts if "/Length1" in stream else (), 1):
            stream[f"/Length{position}"] = len(part)


def _prune_map(group: Sequence[Font]) -> None:
    texts = {
        font.join([code]): font.to_unicode[code]
        for font in group
        for code in sorted(font.kept & font.to_unicode.keys())
    }
    group[0].obj["/ToUnicode"].write(cmaps.write_texts(texts))


def _prune_lists(font: Font, codes: set[int]) -> None:
    for key in "/CharSet", "/CIDSet":
        if get(font.descriptor, key) is not None:
            del font.descriptor[key]
    if isinstance(font, CompositeFont):
        if not font.vertical and get(font.descendant, "/W") is not None:
            widths = {font.codes.cid(code): font.widths[code] for code in font.kept}
            entries = [entry for cid in sorted(widths) for entry in (cid, [widths[cid]])]
            font.descendant["/W"] = pikepdf.Array(entries)
        return
    if listed := items(get(font.obj, "/Widths")):
        first = int(number(get(font.obj, "/FirstChar")))
        listed = [0 if code in codes else width for code, width in enumerate(listed, first)]
        font.obj["/Widths"] = pikepdf.Array(listed)
    if codes & font.differences.keys():
        names = {code: glyph for code, glyph in font.differences.items() if code not in codes}
        for glyph in set(font.differences.values()) - set(names.values()):
            if get(font.obj, "/CharProcs", f"/{glyph}") is not None:
                del font.obj["/CharProcs"][f"/{glyph}"]
        pairs = [each for code in names for each in (code, to_name(names[code]))]
        font.obj["/Encoding"]["/Differences"] = pikepdf.Array(pairs)
