"""What a check hands back to be sent, and the measure of its bytes."""

import hashlib
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple


class Payload(NamedTuple):
    size: int
    sha256: bytes  # never stored as it is: a plain hash of a phone number is soon reversed

    @classmethod
    def of(cls, content: bytes | str) -> Payload:
        data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
        return cls(len(data), hashlib.sha256(data).digest())

    @classmethod
    def of_file(cls, file: BinaryIO) -> Payload:
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]
        return cls(file.seek(0, 2), digest)


class Attachment(NamedTuple):
    """A file argument, after the check."""

    argument: str
    path: str  # as the caller wrote it
    source: bytes  # as it was read, so that a held call can be checked again
    name: str
    content: bytes


class Rendered(NamedTuple):
    """Content that has been through a `Release`."""

    content: Any
    payload: Payload
    parts: Sequence[Payload] = ()  # what `ledger prove` recognises too, such as a mail's body
    attachments: Sequence[Attachment] = ()
