"""Windows metafiles (EMF, WMF): drawing commands, which only Windows can turn into pixels."""

import struct

_PLACEABLE_WMF = b"\xd7\xcd\xc6\x9a"
_BARE_WMF = (b"\x01\x00\x09\x00\x00", b"\x02\x00\x09\x00\x00")
_WIDTH, _HEIGHT = 200, 100
_WORD = "withheld"


def recognise(data: bytes) -> bool:
    return _is_emf(data) or data.startswith((_PLACEABLE_WMF, *_BARE_WMF))


def placeholder(data: bytes) -> bytes:
    """A frame with one word in it, in the format of `data`."""
    return _emf() if _is_emf(data) else _wmf()


def _is_emf(data: bytes) -> bool:
    return data[:4] == b"\x01\0\0\0" and data[40:44] == b" EMF"


def _emf() -> bytes:
    def record(kind: int, body: bytes) -> bytes:
        return struct.pack("<II", kind, len(body) + 8) + body

    bounds = struct.pack("<4i", 0, 0, _WIDTH - 1, _HEIGHT - 1)
    text = struct.pack("<Iff2iIII4iI", 1, 0, 0, 64, 40, len(_WORD), 76, 0, 0, 0, -1, -1, 92)
    advances = struct.pack("<8I", 12, 5, 6, 10, 10, 10, 5, 10)
    records = [
        record(43, bounds),  # EMR_RECTANGLE
        record(84, bounds + text + _WORD.encode("utf-16-le") + advances),  # EMR_EXTTEXTOUTW
        record(14, struct.pack("<3I", 0, 16, 20)),  # EMR_EOF
    ]
    body = b"".join(records)
    frame = struct.pack("<4i", 0, 0, _WIDTH * 25, _HEIGHT * 25)  # in 0.01 mm
    counts = struct.pack("<4sIIIHH3I", b" EMF", 0x10000, 88 + len(body), 4, 1, 0, 0, 0, 0)
    device = struct.pack("<4i", 1000, 1000, 250, 250)  # in pixels, in mm
    return record(1, bounds + frame + counts + device) + body


def _wmf() -> bytes:
    def record(kind: int, body: bytes) -> bytes:
        return struct.pack("<IH", len(body) // 2 + 3, kind) + body

    text = struct.pack("<H8s2h", len(_WORD), _WORD.encode(), 40, 64)
    records = [
        record(0x020C, struct.pack("<2h", _HEIGHT, _WIDTH)),  # META_SETWINDOWEXT
        record(0x041B, struct.pack("<4h", _HEIGHT, _WIDTH, 0, 0)),  # META_RECTANGLE
        record(0x0521, text),  # META_TEXTOUT
        record(0, b""),  # META_EOF
    ]
    body = b"".join(records)
    placeable = _PLACEABLE_WMF + struct.pack("<H4hHI", 0, 0, 0, _WIDTH, _HEIGHT, 96, 0)
    checksum = 0
    for word in struct.unpack("<10H", placeable):
        checksum ^= word
    longest = max(map(len, records)) // 2
    header = struct.pack("<HHHIHIH", 1, 9, 0x300, 9 + len(body) // 2, 0, longest, 0)
    return placeable + struct.pack("<H", checksum) + header + body
