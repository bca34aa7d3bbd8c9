"""Mail (EML, mbox, MHT): every header, and every part as a file of its own."""

import base64
import mimetypes
import quopri
import re
from dataclasses import replace
from email import message_from_bytes
from email.generator import BytesGenerator
from email.message import Message
from email.policy import Compat32
from io import BytesIO
from typing import BinaryIO

from exitgate.content import charset, files
from exitgate.content.editor import Editor, Spot, rewrite_text
from exitgate.content.limits import Where
from exitgate.content.mail_headers import rewrite_headers
from exitgate.errors import UnreadableContent

_NEXT_IN_MBOX = re.compile(rb"(?<=\n)(?=From \S+ .*\d:\d\d.*\n[!-9;-~]+:)")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
# An edit voids these, and a hash of the old text would let a masked number be found by trial.
_VOIDED = (
    "DKIM-Signature", "X-Google-DKIM-Signature", "DomainKey-Signature", "ARC-Seal",
    "ARC-Message-Signature", "Content-MD5", "Content-Length",
)  # fmt: skip
_CHARSET = re.compile(r'(?i);\s*charset\s*=\s*(?:"[^"]*"|[^;\s]*)')
_UUENCODED = ("x-uuencode", "uuencode", "uue", "x-uue")
_WITHHELD = "This attachment was withheld because it could not be checked.\n"


class _AsWritten(Compat32):
    """Headers are written as they were read, with no folding of the library's own."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value  # else one with 8-bit text comes as an object, with its bytes replaced

    def fold_binary(self, name: str, value: str) -> bytes:
        line = re.sub(r"\r?\n", self.linesep, f"{name}: {value}\n")
        return line.encode("ascii", "surrogateescape")


def rewrite(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    data = where.read_whole(source)
    if data.startswith(b"\xef\xbb\xbf") or where.encoding.startswith(("utf-16", "utf-32")):
        data = data.decode(where.encoding).removeprefix("\ufeff").encode()
    old = _NEXT_IN_MBOX.split(data) if data.startswith(b"From ") else [data]
    new = [_rewritten(message, editor, where) for message in old]
    target.writelines(new)
    return new != old


def _rewritten(data: bytes, editor: Editor, where: Where) -> bytes:
    line_end = "\r\n" if data.partition(b"\n")[0].endswith(b"\r") else "\n"
    policy = _AsWritten(linesep=line_end, mangle_from_=False, max_line_length=None)
    message = message_from_bytes(data, policy=policy)
    if message.get_content_type() in _ENCRYPTED:
        remedy = "The mail is encrypted. Send a decrypted copy."
        raise UnreadableContent("encrypted_file", remedy, place=where.place)
    mail = _Mail(editor, where)
    if not mail.rewrite(message):
        return data
    out = BytesIO()
    BytesGenerator(out, policy=policy).flatten(message, unixfrom=bool(message.get_unixfrom()))
    return out.getvalue()


class _Mail:
    def __init__(self, editor: Editor, where: Where) -> None:
        self._editor = editor
        self._where = where
        self._parts = 0

    def rewrite(self, part: Message) -> bool:
        self._where.spend(members=1)
        self._parts += 1
        place = f"part {self._parts}"
        name = part.get_filename() or ""
        changed = rewrite_headers(part, self._editor, self._where.at(f"{place} headers"))
        changed |= self._loose_text(part, place)
        if part.is_multipart() and not _holds_encoded_mail(part):
            for child in part.get_payload():
                changed |= isinstance(child, Message) and self.rewrite(child)
        else:
            changed |= self._body(part, name, place)
        for header in _VOIDED if changed else ():
            del part[header]
        return changed

    def _loose_text(self, part: Message, place: str) -> bool:
        """What stands outside headers and bodies, and the lines that the parser would drop."""
        dropped = [getattr(defect, "line", None) for defect in part.defects]
        old = [part.get_unixfrom(), part.preamble, part.epilogue, *dropped]
        new = [text and self._edited(text, place) for text in old]
        part.preamble, part.epilogue = new[1:3]
        if new[0]:
            part.set_unixfrom(new[0])
        return new != old

    def _edited(self, raw: str, place: str) -> str:
        old = raw.encode("ascii", "surrogateescape").decode(errors="replace")
        new = rewrite_text(old, self._editor, Spot(self._where.at(place)))
        if new == old:
            return raw
        return new.replace("\n--", "\n --").encode().decode("ascii", "surrogateescape")

    def _body(self, part: Message, name: str, place: str) -> bool:
        data = _payload(part)
        if part.get_content_maintype() == "multipart":  # with no boundary that could be found
            part.replace_header("Content-Type", "text/plain")
        kind = part.get_content_type()
        extension = None if kind == "text/plain" else mimetypes.guess_extension(kind)
        name = name or f"body{extension or '.text'}"
        where = self._where.inside(name, place)
        declared = part.get_content_charset()
        text = _text(data, declared)
        if text is not None:
            data, where = text.encode(), replace(where, encoding="utf-8")
        new = files.rewrite_nested(data, self._editor, where)
        if new is data:
            return False
        if new is None:
            _withhold(part)
            return True
        if text is not None and declared:
            if charset.can_encode(new.decode(), declared):
                new = new.decode().encode(declared)
            else:
                _declare_utf8(part)
        elif kind.startswith("text/") and data.isascii() and not new.isascii():
            _declare_utf8(part)
        _set_body(part, new)
        return True


def _declare_utf8(part: Message) -> None:
    """`set_param` would encode the other parameters anew, and fails on 8-bit ones."""
    kind = _CHARSET.sub("", part.get("Content-Type", "text/plain")).rstrip("; \t\r\n")
    del part["Content-Type"]
    part["Content-Type"] = f'{kind}; charset="utf-8"'


def _transfer_encoding(part: Message) -> str:
    return str(part.get("Content-Transfer-Encoding", "")).strip().lower()


def _holds_encoded_mail(part: Message) -> bool:
    """The parser takes the base64 of a forwarded mail for a mail with no headers."""
    return part.get_content_maintype() == "message" and _transfer_encoding(part) == "base64"


def _payload(part: Message) -> bytes:
    if part.is_multipart():
        return base64.b64decode("".join(map(str, part.get_payload())) + "==")
    if "Content-Transfer-Encoding" in part:  # a trailing space would leave it undecoded
        part.replace_header("Content-Transfer-Encoding", _transfer_encoding(part))
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _text(data: bytes, declared: str | None) -> str | None:
    """None if the part is to be recognised by its bytes, as any other file is."""
    if not declared or files.is_binary_file(data):
        return None
    try:
        return data.decode(declared)
    except LookupError, ValueError:
        return None


def _set_body(part: Message, data: bytes) -> None:
    encoding = _transfer_encoding(part)
    # Unencoded, a restored value could pass for a boundary, and start a part of its own.
    unsafe = encoding != "base64" and re.search(rb"\n(?:--\S|From )|[\0\x80-\xff]", b"\n" + data)
    if encoding == "quoted-printable" and b"\0" not in data:
        payload = re.sub(rb"(?m)^-(?=-\S)", b"=2D", quopri.encodestring(data))
    elif encoding in ("base64", *_UUENCODED) or unsafe:
        payload = base64.encodebytes(data)
        if encoding != "base64":
            del part["Content-Transfer-Encoding"]
            part["Content-Transfer-Encoding"] = "base64"
    else:
        payload = data
    part.set_payload(payload.decode("ascii"))


def _withhold(part: Message) -> None:
    for header in ("Content-Type", "Content-Transfer-Encoding", "Content-Disposition"):
        del part[header]
    part["Content-Type"] = "text/plain"
    part["Content-Disposition"] = 'attachment; filename="withheld.txt"'
    part.set_payload(_WITHHELD)
