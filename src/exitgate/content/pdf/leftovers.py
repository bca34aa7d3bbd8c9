"""Bytes of a PDF file that belong to none of its current objects."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress

import pikepdf

from exitgate.content.pdf.access import get, is_stream, name, number

#: A file saved more often than this loses its earlier revisions unread.
MAX_REVISIONS = 12
_HEADER = re.compile(rb"(?<!\d)\d{1,10}\s+\d{1,5}\s+obj")
_END = re.compile(rb"endobj|(?<=[>\s])stream[\r\n]")
_TABLE = re.compile(
    rb"startxref\s+\d+|xref(?:\s+\d+ +\d+(?:\s+\d{10} \d{5} [fn])*+)*+|%%EOF|%PDF-\d\.\d"
    rb"|trailer|/\w+\s+\d+(?: \d+ R)?|/ID\s*\[[^\]]{0,200}\]|<[0-9A-Fa-f]{32}>"
)
_COMMENT = re.compile(rb"\((?:[^\\()]++|\\.)*+\)|(%[^\r\n]*)", re.S)


class Leftovers:
    def __init__(self, data: bytes, pdf: pikepdf.Pdf) -> None:
        start = data.find(b"%PDF-")
        self._data = data[start:]
        #: Comments, and anything before, between and after the objects.
        self.loose = [data[:start]]
        #: By where they start, the objects that no cross-reference table has claimed so far.
        self.unclaimed: dict[int, bytes] = {}
        self._table = pdf.get_xref_table()
        self._split(self._live(pdf))
        self.has_history = bool(self.unclaimed) or _has_replaced_packed_objects(pdf)

    def revisions(self) -> Iterator[pikepdf.Pdf] | None:
        """The file as it was at each earlier save; None if there are too many."""
        ends = [end.end() for end in re.finditer(b"%%EOF", self._data)][:-1]
        return self._opened(ends) if len(ends) <= MAX_REVISIONS else None

    def unchanged_since(self, earlier: pikepdf.Pdf) -> set[tuple[int, int]]:
        """The objects that an earlier revision has in common with the last."""
        then, now = (
            {(n, at.offset, at.obj_stream_number) for n, at in table.items()}
            for table in (earlier.get_xref_table(), self._table)
        )
        return {n for n, _, _ in then & now}

    def _opened(self, ends: list[int]) -> Iterator[pikepdf.Pdf]:
        for end in ends:
            pdf = None
            with suppress(pikepdf.PikepdfError):  # not every end mark closes a revision
                pdf = pikepdf.open(io.BytesIO(self._data[:end]), attempt_recovery=False)
            if pdf is not None:
                with pdf:
                    for offset in self._live(pdf):
                        self.unclaimed.pop(offset, None)
                    yield pdf

    def _live(self, pdf: pikepdf.Pdf) -> set[int]:
        offsets = (entry.offset or 0 for entry in pdf.get_xref_table().values() if entry.type == 1)
        headers = (_HEADER.search(self._data, offset, offset + 40) for offset in offsets)
        return {header.start() for header in headers if header}

    def _split(self, live: set[int]) -> None:
        data, at = self._data, 0
        while header := _HEADER.search(data, at):
            self.loose.append(data[at : header.start()])
            end = _END.search(data, header.end())
            at = end.end() if end else len(data)
            head = data[header.end() : at]
            if b"%" in head:
                self.loose += _COMMENT.findall(head)
            if end and end[0] != b"endobj":
                at = _after(data, b"endobj", _after(data, b"endstream", at + _length(head)))
            if header.start() not in live and not re.search(rb"/Type\s*/XRef", head):
                self.unclaimed[header.start()] = data[header.end() : at]
        self.loose.append(data[at:])
        self.loose = [_TABLE.sub(b"\n", part) for part in self.loose if len(part) > 5]


def _length(head: bytes) -> int:
    """A stream's stated length, less a little: a PDF that is attached as it is has ends too."""
    stated = re.search(rb"/Length\s+(\d{1,10})\s*[/>]", head)
    return max(0, int(stated[1]) - 4) if stated else 0


def _after(data: bytes, word: bytes, start: int) -> int:
    at = data.find(word, start)
    return len(data) if at < 0 else at + len(word)


def _has_replaced_packed_objects(pdf: pikepdf.Pdf) -> bool:
    packs = (obj for obj in pdf.objects if is_stream(obj) and name(get(obj, "/Type")) == "/ObjStm")
    packed = sum(entry.type == 2 for entry in pdf.get_xref_table().values())
    return sum(number(get(pack, "/N")) for pack in packs) > packed
