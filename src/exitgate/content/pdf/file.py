"""A PDF file: opened, edited, and written whole, so that nothing old comes along."""

import io
from typing import BinaryIO

import pikepdf

from exitgate.content.editor import Editor
from exitgate.content.limits import Where
from exitgate.content.pdf.document import Document
from exitgate.content.pdf.leftovers import Leftovers
from exitgate.content.picture.metadata import Metadata
from exitgate.errors import UnreadableContent


def rewrite(data: bytes, target: BinaryIO, editor: Editor, where: Where) -> bool:
    with _open(data, where) as pdf:
        # What a damaged file shows depends on who repairs it. Only what was read here may leave.
        repaired = any("reconstruct" in warning for warning in pdf.get_warnings())
        leftovers = Leftovers(data, pdf)
        clean: set[bytes] = set()
        document = Document(pdf, editor, where, clean)
        if not (
            document.edit()
            or _leftovers_change(leftovers, document, editor, where, clean)
            or document.edit_unused()
            or (repaired and leftovers.has_history)
        ):
            return False
        if leftovers.has_history:
            editor.withheld("object", where.at("earlier revisions"))
        document.finish()
        if "/ID" in pdf.trailer:
            del pdf.trailer["/ID"]  # often a plain digest of the old content
        pdf.trailer["/Size"] = 0  # qpdf fills it in, but only if it is there
        modes = pikepdf.ObjectStreamMode
        pdf.save(
            target,
            deterministic_id=not pdf.is_encrypted,
            static_id=pdf.is_encrypted,
            fix_metadata_version=False,
            object_stream_mode=modes.generate if pdf.pdf_version >= "1.5" else modes.disable,
        )
    target.seek(0)
    with pikepdf.open(target, attempt_recovery=False):  # a repair can leave what no viewer opens
        return True


def _open(data: bytes, where: Where) -> pikepdf.Pdf:
    try:
        return pikepdf.open(io.BytesIO(data))
    except pikepdf.PasswordError:
        pass
    remedy = "The PDF has a password. Save a copy without one."
    raise UnreadableContent("encrypted_file", remedy, place=where.place)


def _leftovers_change(
    left: Leftovers, current: Document, editor: Editor, where: Where, clean: set[bytes]
) -> bool:
    """Whether anything outside the current objects stops the file from leaving as it is."""
    bytes_between = Metadata(editor, where.at("file"))
    if bytes_between.strings_change(b"\n".join(left.loose)):
        return True
    # More than a mark that the file is binary, such as an archive after its end.
    if any(len(b"".join(part.split())) > 512 for part in left.loose) and not editor.passes(
        "object"
    ):
        editor.withheld("object", where.at("file"))
        return True
    if not left.has_history:
        return False
    revisions = left.revisions()
    if revisions is None:
        return True
    earlier = where.inside("", "earlier revision")
    for pdf in revisions:
        try:
            document = Document(pdf, editor, earlier, clean)
            if document.edit():
                return True
            current.reached |= document.reached & left.unchanged_since(pdf)
        except pikepdf.PikepdfError:
            return True
    unclaimed = b"\n".join(left.unclaimed.values())
    return bool(unclaimed) and (
        not editor.passes("object") or bytes_between.strings_change(unclaimed)
    )
