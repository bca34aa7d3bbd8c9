"""PDF. Text is taken out of the page glyph by glyph, and its replacement is drawn in its place.

file        opens and saves; leftovers finds earlier revisions and stray bytes
document    one pass over all that the inventory found: drawings, images, streams, strings
reader      content streams to runs of glyphs, with fonts, cmaps and programs
layout      runs to text, and edits to cuts
writer      cuts to content streams, with lettering; pruning clears the fonts afterwards
"""

from importlib.util import find_spec
from typing import BinaryIO

from exitgate.content.editor import Editor
from exitgate.content.limits import Where
from exitgate.errors import MissingExtra


def rewrite(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    if not all(find_spec(name) for name in ("pikepdf", "pdfminer", "fontTools")):
        raise MissingExtra("pdf", "Checking a PDF")
    from exitgate.content.pdf import file

    return file.rewrite(where.read_whole(source), target, editor, where)
