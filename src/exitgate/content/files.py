"""Any file: recognise it by its bytes, and hand it to its shape.

A shape is a module with `rewrite(source, target, editor, where) -> bool`. True: `target` holds the
new file. False: nothing changed, and the input's own bytes are used.
"""

import errno
import io
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import BinaryIO

from exitgate.content import charset
from exitgate.content.editor import Editor, Edits, Opaque, Spot
from exitgate.content.limits import MAX_FILE_BYTES, Where
from exitgate.errors import ExitgateError, MissingExtra, UnreadableContent

_HEAD = 1 << 14
_SIGNATURES = {
    "archive": rb"PK\x03\x04|PK\x05\x06|PK\x07\x08|\x1f\x8b",
    # Readers accept a PDF with other bytes before it.
    "pdf": (
        rb"%PDF-\d|.{1,1024}?%PDF-\d\.\d\s*[\r\n](?:%|\d+ \d+ obj)"
        rb"|(?:[^\r\n]{0,40}[\r\n]+){0,3}\d+ \d+ obj\s*<<"  # and some with a damaged header
    ),
    "parquet": rb"PAR1[\x00-\x1f]",
    "picture": (
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\x00|MM\x00[*+]|RIFF....WEBP|BM....\x00{4}"
        rb"|\x01\x00{3}.{36} EMF|\xd7\xcd\xc6\x9a|[\x01\x02]\x00\x09\x00\x00[\x01\x03]"
        rb"|\x00\x00\x01\x00.\x00|....ftyp(?:avif|hei[cx]|mif1)|\x00{3}\x0cjP  |II\xbc\x01"
    ),
}
_BINARY = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), start) for name, start in _SIGNATURES.items()),
    re.DOTALL,
)
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
# Some of these pass for text, which would leave what they encode unread.
_REFUSED = (
    (
        re.compile(_COMPOUND_FILE + rb"|\s*\{\\rtf|%!PS|\x78\x9f\x3e\x22"),
        "legacy_format",
        "Old Office, Outlook, RTF and PostScript files cannot be checked. "
        "Save it as XLSX, DOCX, PPTX, EML or PDF.",
    ),
    (
        re.compile(rb"PARE[\x00-\x1f]|\s*-----BEGIN PGP MESSAGE|age-encryption\.org/|Salted__"),
        "encrypted_file",
        "The file is encrypted. Send a decrypted copy.",
    ),
    (
        re.compile(rb"7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar", re.S),
        "unknown_format",
        "This kind of archive cannot be checked. Pack it as ZIP.",
    ),
)
_EXTENSIONS = {
    "table": ("csv", "tsv", "tab", "psv"),
    "json_file": ("json", "jsonl", "ndjson", "geojson", "ipynb", "har"),
    "markup": ("html", "htm", "xhtml", "xml", "svg"),
    "markdown": ("md", "markdown", "mdx"),
}
_BY_EXTENSION = {end: shape for shape, ends in _EXTENSIONS.items() for end in ends}
_MARKUP = re.compile(r"\s*<(?:[?!]|[A-Za-z_][\w:.-]*(?:\s*/?>|\s+[\w:.-]+\s*=))")
_JSON = re.compile(r'(?:\s*\[)*+\s*(?:\{\s*"[^\n]*?"\s*:|(?<=[\[\s])"[^"\n]*"\s*[,\]])')
_MAIL = re.compile(r"(?:From .*\n)?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+){2,}+")
_MAIL_HEADER = re.compile(r"^(?:mime-version|content-type|message-id|received):", re.I | re.M)


def rewrite_file(source: BinaryIO, target: BinaryIO, editor: Editor, name: str) -> bool:
    """Write the whole result to `target` (empty, open as `w+b`); say if it is a changed one."""
    if rewrite_at(source, target, editor, Where(name)):
        return True
    source.seek(0)
    target.seek(0)
    target.truncate()
    shutil.copyfileobj(source, target)
    return False


def rewrite_bytes(data: bytes, editor: Editor, name: str) -> bytes:
    """The same in memory. Returns `data` itself if nothing changed."""
    return _rewrite_bytes(data, editor, Where(name))


def rewrite_nested(data: bytes, editor: Editor, where: Where) -> bytes | None:
    """An embedded file: `data` itself if unchanged, None if its container must drop it."""
    try:
        return _rewrite_bytes(data, editor, where)
    except (UnreadableContent, MissingExtra) as refusal:
        if refusal.reason in ("too_large", "too_deep"):
            raise  # limits hold for the file as a whole
    if editor.passes("object"):
        return data
    editor.withheld("object", where.place)
    return None


def is_binary_file(head: bytes) -> bool:
    """Whether bytes begin like a file that is not text, readable or not."""
    return bool(_BINARY.match(head)) or any(start.match(head) for start, _, _ in _REFUSED)


def _rewrite_bytes(data: bytes, editor: Editor, where: Where) -> bytes:
    target = io.BytesIO()
    return target.getvalue() if rewrite_at(io.BytesIO(data), target, editor, where) else data


def rewrite_at(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    """As a shape's `rewrite`, for a file of any format. An unreadable one is refused."""
    where.check_size(source, MAX_FILE_BYTES)
    watched = _Watched(editor)
    try:
        shape, where = _recognise(source, where)
        source.seek(0)
        module = import_module(f"exitgate.content.{shape}")
        return bool(module.rewrite(source, target, watched, where))
    except Exception as error:
        disk_failed = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EIO)
        if watched.failed or disk_failed or isinstance(error, ExitgateError):
            raise
        refusal = _parser_failed(error, where)
    raise refusal  # outside the handler: a parser's own error quotes the content


def _parser_failed(error: Exception, where: Where) -> UnreadableContent:
    if isinstance(error, UnicodeDecodeError):
        return charset.not_text(where)
    if isinstance(error, RecursionError):
        return where.too_deep("The file's structure is nested too deeply")
    remedy = f"The file is damaged ({type(error).__name__}). Open it and save it again."
    return UnreadableContent("corrupt_file", remedy, place=where.place)


def _recognise(source: BinaryIO, where: Where) -> tuple[str, Where]:
    head = source.read(_HEAD)
    if match := _BINARY.match(head):
        return str(match.lastgroup), where
    if head.startswith(_COMPOUND_FILE) and _holds_encrypted_package(source):
        remedy = "The file has a password. Save a copy without one."
        raise UnreadableContent("encrypted_file", remedy, place=where.place)
    for start, reason, remedy in _REFUSED:
        if start.match(head):
            raise UnreadableContent(reason, remedy, place=where.place)
    encoding = where.encoding or charset.encoding_of(source)
    if encoding is None:
        raise charset.not_text(where)
    text = head.decode(encoding, "ignore").removeprefix("\ufeff")
    return _text_shape(text, where.name), replace(where, encoding=encoding)


def _holds_encrypted_package(source: BinaryIO) -> bool:
    source.seek(0)
    mark = "EncryptedPackage".encode("utf-16-le")
    return any(mark in block for block in iter(lambda: source.read(1 << 20), b""))


def _text_shape(head: str, name: str) -> str:
    """What the text looks like; the extension decides only where looks cannot."""
    from exitgate.content.table import looks_like_table

    extension = name.rpartition(".")[2].lower() if "." in name else ""
    named = _BY_EXTENSION.get(extension)
    if named == "markdown":
        return named
    if _MARKUP.match(head):
        return "markup"
    if head[:16].upper().startswith(("BEGIN:VCARD", "BEGIN:VCALENDAR")):
        return "cards"
    if _JSON.match(head) and head.lstrip()[0] in "[{":
        return "json_file"
    headers = _MAIL.match(head)
    if headers and (extension in ("eml", "mht", "mhtml") or _MAIL_HEADER.search(headers[0])):
        return "mail"
    if named:
        return named
    return "table" if extension in ("", "txt", "dat", "xls") and looks_like_table(head) else "plain"


class _Watched:
    """Tells a failure of the editor from a parser's, so that it is not blamed on the file."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self.failed = False

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        self.failed = True
        edits = self._editor.edit(texts, spots)
        self.failed = False
        return edits

    def passes(self, what: Opaque) -> bool:
        return self._editor.passes(what)

    def withheld(self, what: Opaque, place: str) -> None:
        self._editor.withheld(what, place)
