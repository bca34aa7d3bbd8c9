"""Character maps: from the bytes of a string to codes, and from a code to a glyph or to text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pdfminer.cmapdb import CMapDB

_SECTION = re.compile(
    rb"begin(bfchar|bfrange|cidchar|cidrange|codespacerange)(.*?)(?:end\1|\Z)", re.S
)
_TOKEN = re.compile(rb"<[0-9A-Fa-f\s]*+>|\[[^\[\]]*+\]|/?\w+")
_USES = re.compile(rb"/([\w-]{1,40})\s+usecmap")
MAX_CODES = 1 << 18  # four times the glyphs that a font can have


class CodeMap:
    """A composite font's encoding: a predefined one by name, or the text of an embedded one."""

    def __init__(self, name: str, data: bytes = b"") -> None:
        used = _USES.search(data)
        self.name: str = used[1].decode() if used else name
        self.vertical = self.name.endswith("V") or bool(re.search(rb"/WMode\s+1", data))
        self.lengths: dict[int, int] = {}
        self._cids = {code: int(cid) + step for code, cid, step in _entries(data, b"cid")}
        ends = [_bytes(end) for ends in _sections(data, b"codespacerange") for end in ends]
        self._spaces = list(zip(ends[::2], ends[1::2], strict=False))
        self._tree: dict[int, Any] = {}
        if self.name and "Identity" not in self.name and "DLIdent" not in self.name:
            try:
                self._tree = getattr(CMapDB.get_cmap(self.name), "code2cid", {})
            except CMapDB.CMapNotFound:
                self.name = ""
        self.two_bytes = not self._tree and all(len(low) == 2 for low, _ in self._spaces)
        self._identity = "Ident" in self.name

    def split(self, data: bytes) -> list[int]:
        codes, at = [], 0
        while at < len(data):
            length = self._length(data[at : at + 4])
            codes.append(code := int.from_bytes(data[at : at + length]))
            self.lengths[code] = length
            at += length
        return codes

    def cid(self, code: int) -> int:
        return self._cids.get(code, code if self._identity else 0)

    def _length(self, head: bytes) -> int:
        node: Any = self._tree
        for length, byte in enumerate(head, 1):
            node = node.get(byte)
            if isinstance(node, int):
                self._cids.setdefault(int.from_bytes(head[:length]), node)
                return length
            if node is None:
                break
        for low, high in self._spaces:
            if low and all(a <= b <= c for a, b, c in zip(low, head, high, strict=False)):
                return min(len(low), 4)
        return 2 if "UCS2" in self.name or "UTF16" in self.name else length


def collection_texts(ordering: str) -> Mapping[int, str]:
    """The text of each glyph in one of Adobe's Chinese, Japanese and Korean collections."""
    if ordering not in ("CNS1", "GB1", "Japan1", "Korea1"):
        return {}
    return CMapDB.get_unicode_map(f"Adobe-{ordering}").cid2unichr


def read_texts(data: bytes) -> dict[int, str]:
    """A ToUnicode map."""
    texts = {}
    for code, target, step in _entries(data, b"bf"):
        first = _bytes(target)
        if 0 < len(first) <= 512:
            units = (int.from_bytes(first) + step).to_bytes(len(first) + 2 + len(first) % 2)[2:]
            texts[code] = units.decode("utf-16-be", "replace")
    return texts


def write_texts(texts: Mapping[bytes, str]) -> bytes:
    pairs = [f"<{code.hex()}> <{text.encode('utf-16-be').hex()}>" for code, text in texts.items()]
    spaces = [
        f"<{'00' * length}> <{'ff' * length}>" for length in sorted({*map(len, texts)} or {1})
    ]
    lines = [
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
        "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def",
        "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
        f"{len(spaces)} begincodespacerange {' '.join(spaces)} endcodespacerange",
    ]
    for start in range(0, len(pairs), 100):  # the most that one section may hold
        section = pairs[start : start + 100]
        lines += f"{len(section)} beginbfchar", *section, "endbfchar"
    lines.append("endcmap CMapName currentdict /CMap defineresource pop end end")
    return "\n".join(lines).encode()


def _sections(data: bytes, kind: bytes) -> Iterator[Sequence[bytes]]:
    return (_TOKEN.findall(body) for found, body in _SECTION.findall(data) if found == kind)


def _entries(data: bytes, family: bytes) -> Iterator[tuple[int, bytes, int]]:
    """Each code, its target as written, and what to add to the target."""
    left = MAX_CODES
    for tokens in _sections(data, family + b"range"):
        for low, high, target in zip(tokens[::3], tokens[1::3], tokens[2::3], strict=False):
            codes = range(int.from_bytes(_bytes(low)), int.from_bytes(_bytes(high)) + 1)[:left]
            left -= len(codes)
            if target.startswith(b"["):
                listed = _TOKEN.findall(target[1:-1])
                yield from ((code, each, 0) for code, each in zip(codes, listed, strict=False))
            else:
                yield from ((code, target, step) for step, code in enumerate(codes))
    for tokens in _sections(data, family + b"char"):
        for code, target in zip(tokens[::2], tokens[1::2], strict=False):
            yield int.from_bytes(_bytes(code)), target, 0


def _bytes(token: bytes) -> bytes:
    digits = b"".join(token[1:-1].split()).decode() if token.startswith(b"<") else ""
    return bytes.fromhex("0" * (len(digits) % 2) + digits)
