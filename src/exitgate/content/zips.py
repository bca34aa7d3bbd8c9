"""The ZIP container: members are read as streams, and untouched ones are copied still packed."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, BinaryIO

from exitgate.content import charset
from exitgate.content.editor import Editor, Spot, apply
from exitgate.content.limits import MAX_WHOLE_BYTES, MB, Where
from exitgate.errors import UnreadableContent

CHUNK = 1 << 18
_LOCAL = struct.Struct("<4s5H3L2H")
_CENTRAL = struct.Struct("<4s2B5H3L5H2L")
_END = struct.Struct("<4s4H2LH")
_ENCRYPTED, _DESCRIPTOR, _UTF8 = 0x1, 0x8, 0x800
_UNICODE_NAME, _PADDING = 0x7075, 0xA220
#: Extra fields that hold only sizes, times and owners' numbers.
_NUMERIC_FIELDS = {0x0001, 0x000A, 0x5455, 0x5855, 0x7855, 0x7875, 0xCAFE}


def level_for(size: int) -> int:
    """Packing a large part tightly would take longer than checking it."""
    return 6 if size < 4 * MB else 1


def scratch() -> IO[bytes]:
    return SpooledTemporaryFile(32 * MB)


@dataclass(eq=False, slots=True)
class Member:
    """Set `name`, `comment` or `dropped` to change it."""

    info: zipfile.ZipInfo
    name: str
    comment: str
    start: int = 0  # of its packed bytes
    dropped: bool = False
    packed: Packer | None = None


class Packer:
    """The new content of a member, which it gets when this is closed."""

    def __init__(self, store: IO[bytes], member: Member) -> None:
        self._store, self._member = store, member
        self._deflate = zlib.compressobj(level_for(member.info.file_size), wbits=-15)
        self.start = store.seek(0, 2)
        self.crc = self.size = self.packed_size = 0

    def write(self, data: bytes) -> None:
        self.crc = zlib.crc32(data, self.crc)
        self.size += len(data)
        self._store.seek(0, 2)  # the member's last content may be being read from it
        self.packed_size += self._store.write(self._deflate.compress(data))

    def close(self) -> None:
        self._store.seek(0, 2)
        self.packed_size += self._store.write(self._deflate.flush())
        del self._deflate  # a quarter of a megabyte for each member
        self._member.packed = self


class Zip:
    def __init__(self, source: BinaryIO, where: Where) -> None:
        self._source, self._where = source, where
        with zipfile.ZipFile(source) as directory:
            infos, comment, end = directory.infolist(), directory.comment, directory.start_dir
        where.spend(members=len(infos), inflated_bytes=sum(info.file_size for info in infos))
        for info in infos:
            self._check_readable(info)
        legacy = [_raw_name(info) for info in infos if not info.flag_bits & _UTF8]
        self._encoding = encoding_of(b"\n".join([*legacy, comment]))
        self.comment = self._first_comment = comment.decode(self._encoding, "replace")
        self.members = [Member(info, *self._labels(info)) for info in infos]
        #: Whether there are bytes that belong to no member, name or comment.
        self._stray = not self._ends_with(comment)
        self._locate_members(end)
        self._store = scratch()

    def close(self) -> None:
        self._store.close()

    def chunks(self, member: Member) -> Iterator[bytes]:
        """Its content as it now stands."""
        if new := member.packed:
            return self._inflated(_copy(self._store, new.start, new.packed_size))
        return self._first_chunks(member)

    def _first_chunks(self, member: Member) -> Iterator[bytes]:
        info, crc, size = member.info, 0, 0
        packed = _copy(self._source, member.start, info.compress_size)
        for chunk in self._inflated(packed) if info.compress_type else packed:
            size += len(chunk)
            if size > info.file_size:  # the limits were checked against the stated size
                break
            crc = zlib.crc32(chunk, crc)
            yield chunk
        if (size, crc) != (info.file_size, info.CRC):
            raise zipfile.BadZipFile

    def read(self, member: Member) -> bytes:
        if member.info.file_size > MAX_WHOLE_BYTES:
            raise self._where.too_large(f"A member is larger than {MAX_WHOLE_BYTES // MB} MB")
        return b"".join(self.chunks(member))

    def packer(self, member: Member) -> Packer:
        """Write one member at a time, and close it."""
        return Packer(self._store, member)

    def replace(self, member: Member, data: bytes) -> None:
        packer = self.packer(member)
        packer.write(data)
        packer.close()

    def save(self, target: BinaryIO, editor: Editor) -> bool:
        """Check the comments, and write the archive if anything in it changed."""
        self._edit_comments(editor)
        changed = self.comment != self._first_comment or any(
            member.dropped or member.packed or self._relabelled(member) for member in self.members
        )
        if self._stray and (changed or not editor.passes("object")):
            editor.withheld("object", self._where.at("bytes outside the members"))
        elif not changed:
            return False
        entries = [self._write(member, target) for member in self.members if not member.dropped]
        start, size = target.tell(), target.write(b"".join(entries))
        comment = self.comment.encode()[:0xFFFF]
        count = len(entries)
        target.write(_END.pack(b"PK\5\6", 0, 0, count, count, size, start, len(comment)) + comment)
        return True

    def _check_readable(self, info: zipfile.ZipInfo) -> None:
        if info.flag_bits & _ENCRYPTED:
            reason, remedy = "encrypted_file", "The archive has a password. Pack it without one."
        elif info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            reason, remedy = "unknown_format", "The packing method is unusual. Pack it as Deflate."
        else:
            return
        raise UnreadableContent(reason, remedy, place=self._where.place)

    def _labels(self, info: zipfile.ZipInfo) -> tuple[str, str]:
        encoding = "utf-8" if info.flag_bits & _UTF8 else self._encoding
        return _raw_name(info).decode(encoding, "replace"), info.comment.decode(encoding, "replace")

    def _relabelled(self, member: Member) -> bool:
        return (member.name, member.comment) != self._labels(member.info)

    def _ends_with(self, comment: bytes) -> bool:
        self._source.seek(-_END.size - len(comment), 2)
        return self._source.read(4) == b"PK\5\6"

    def _locate_members(self, directory: int) -> None:
        done = slack = 0
        for member in sorted(self.members, key=lambda member: member.info.header_offset):
            info = member.info
            self._source.seek(max(0, info.header_offset))
            mark, *_, name_size, extra_size = _LOCAL.unpack(self._source.read(_LOCAL.size))
            if mark != b"PK\3\4" or info.header_offset < done:  # members that overlap are a bomb
                raise zipfile.BadZipFile
            name, extra = self._source.read(name_size), self._source.read(extra_size)
            self._stray |= info.header_offset > done + slack or name != _raw_name(info)
            self._stray |= _holds_more(extra, member.name) or _holds_more(info.extra, member.name)
            member.start = self._source.tell()
            done, slack = member.start + info.compress_size, 24 * bool(info.flag_bits & _DESCRIPTOR)
        self._stray |= directory > done + slack

    def _inflated(self, packed: Iterator[bytes]) -> Iterator[bytes]:
        inflate = zlib.decompressobj(-15)
        for chunk in packed:
            while data := inflate.decompress(chunk, CHUNK):
                yield data
                chunk = inflate.unconsumed_tail
            if inflate.unused_data:  # it would be copied unread
                raise zipfile.BadZipFile

    def _edit_comments(self, editor: Editor) -> None:
        holders: list[Zip | Member] = [self, *self.members]
        holders = [holder for holder in holders if holder.comment]
        if holders:
            spots = [Spot(self._where.at("comment"))] * len(holders)
            for index, edits in editor.edit([h.comment for h in holders], spots).items():
                holders[index].comment = apply(holders[index].comment, edits)

    def _write(self, member: Member, target: BinaryIO) -> bytes:
        """Write a member, and return its entry in the directory."""
        info, new, offset = member.info, member.packed, target.tell()
        name, comment, flags = _raw_name(info), info.comment, info.flag_bits & _UTF8
        if self._relabelled(member) or _UNICODE_NAME in dict(_fields(info.extra)):
            name, comment, flags = member.name.encode(), member.comment.encode()[:0xFFFF], _UTF8
        method, sizes = info.compress_type, (info.CRC, info.compress_size, info.file_size)
        content = _copy(self._source, member.start, info.compress_size)
        if new:
            method, sizes = zipfile.ZIP_DEFLATED, (new.crc, new.packed_size, new.size)
            content = _copy(self._store, new.start, new.packed_size)
        year, month, day, hour, minute, second = info.date_time
        time, date = hour << 11 | minute << 5 | second // 2, (year - 1980) << 9 | month << 5 | day
        header = (20, flags, method, time, date, *sizes, len(name), 0)
        target.write(_LOCAL.pack(b"PK\3\4", *header) + name)
        target.writelines(content)
        rest = (len(comment), 0, info.internal_attr, info.external_attr, offset)
        return _CENTRAL.pack(b"PK\1\2", 20, info.create_system, *header, *rest) + name + comment


def encoding_of(labels: bytes) -> str:
    """Of names and comments, which old tools write in their machine's code page."""
    return "utf-8" if labels.isascii() else charset.encoding_of(io.BytesIO(labels)) or "cp437"


def _raw_name(info: zipfile.ZipInfo) -> bytes:
    return info.orig_filename.encode("utf-8" if info.flag_bits & _UTF8 else "cp437")


def _copy(source: IO[bytes], start: int, size: int) -> Iterator[bytes]:
    for at in range(start, start + size, CHUNK):
        source.seek(at)
        if not (chunk := source.read(min(CHUNK, start + size - at))):
            raise EOFError
        yield chunk


def _fields(extra: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + 4 <= len(extra):
        kind, size = struct.unpack_from("<2H", extra, at)
        at += 4 + size
        yield kind, extra[at - size : at]


def _holds_more(extra: bytes, name: str) -> bool:
    """Whether extra fields say anything but numbers and the member's own name."""
    return not all(
        (kind in _NUMERIC_FIELDS and len(data) <= 32)
        or (kind == _UNICODE_NAME and data[5:] == name.encode())
        or not any(data[4 * (kind == _PADDING) :])
        for kind, data in _fields(extra)
    )
