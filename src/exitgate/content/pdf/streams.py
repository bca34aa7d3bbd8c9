"""Streams that are not drawn: XMP, attachments, XFA forms, scripts, and those nobody listed."""

import re
from typing import Literal

import pikepdf

from exitgate.content import files
from exitgate.content.editor import Editor
from exitgate.content.limits import Where
from exitgate.content.pdf import strings
from exitgate.content.pdf.access import Obj, get, is_stream, items, name, read
from exitgate.content.pdf.inventory import Found
from exitgate.content.picture.xmp import rewrite_xmp

Kind = Literal["structure", "drawing", "glyph", "image", "other"]

_STRUCTURE_KEYS = frozenset(
    "/FontFile /FontFile2 /FontFile3 /ToUnicode /Encoding /UseCMap /CIDToGIDMap /CIDSet "  # noqa: SIM905
    "/JBIG2Globals /DestOutputProfile /ColorSpace /CS /XFA".split()
)
_STRUCTURE_MARKS = "/FunctionType", "/ShadingType", "/HalftoneType"
#: Text that is shown in a font which is no longer known.
_SHOWS_TEXT = re.compile(rb"[)>\]]\s*T[jJ]\b")
_WITHHELD = b"This attachment was withheld: it could not be checked.\n"


def kind_of(found: Found) -> Kind:
    stream, subtype = found.value, name(get(found.value, "/Subtype"))
    if found.above(1).key == "/CharProcs":
        return "glyph"
    if subtype == "/Image" or found.key == "/Thumb":
        return "image"
    if (
        subtype == "/Form"
        or "/PaintType" in stream
        or "/AP" in (found.above(1).key, found.above(2).key)
    ):
        return "drawing"
    if (
        found.key in _STRUCTURE_KEYS
        or found.above(1).key == "/ColorSpace"
        or any(mark in stream for mark in _STRUCTURE_MARKS)
        or name(get(stream, "/Type")) in ("/XRef", "/ObjStm")
    ):
        return "structure"
    return "other"


def rewrite_stream(found: Found, editor: Editor, where: Where) -> bool:
    stream, place = found.value, where.at(found.place)
    attached = found.above(1).key == "/EF"
    try:
        data = read(stream, where)
    except pikepdf.PikepdfError:
        data = None
    new: bytes | None
    if data is None or (not attached and _SHOWS_TEXT.search(data) and not editor.passes("object")):
        if editor.passes("object"):
            return False
        editor.withheld("object", place)
        new = None
    elif not data.strip():
        return False
    elif found.key == "/JS":
        text = strings.text_of(data)
        edited = strings.rewrite_script(text, editor, place)
        new = data if edited == text else bytes(pikepdf.String(edited))
    elif found.key != "/Metadata" or (new := rewrite_xmp(data, editor, place)) is None:
        where.spend(members=1)
        file_name = _file_name(found.above(1).owner) if attached else ""
        new = files.rewrite_nested(data, editor, where.inside(file_name, found.place))
    if new is not None and new == data:
        return False
    if new is None and attached:
        new, stream["/Subtype"] = _WITHHELD, pikepdf.Name("/text/plain")
    stream.write(new or b"")
    for key in "/Params", "/DL":  # the old size, and a plain digest of the old content
        if key in stream:
            del stream[key]
    return True


def rewrite_xfa(pdf: pikepdf.Pdf, editor: Editor, where: Where) -> bool:
    """An XFA form is one XML document, cut into streams."""
    form = get(pdf.Root, "/AcroForm")
    packets = [each for each in items(get(form, "/XFA")) if is_stream(each)]
    if not packets:
        return False
    data = b"".join(read(packet, where) for packet in packets)
    new = files.rewrite_nested(data, editor, where.inside("form.xml", "form"))
    if new is None:
        del form["/XFA"]
    elif new != data:
        form["/XFA"] = pdf.make_stream(new)
    return new != data


def _file_name(specification: Obj) -> str:
    names = (get(specification, key) for key in ("/UF", "/F"))
    return next((strings.text_of(each) for each in names if isinstance(each, pikepdf.String)), "")
