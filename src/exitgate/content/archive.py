"""ZIP and gzip, with whatever is nested in them. Office files are handed on to `office`."""

import io
import re
import struct
import zipfile
import zlib
from contextlib import closing, suppress
from typing import IO, BinaryIO, cast

from exitgate.content import files, office, zips
from exitgate.content.editor import Editor, Spot, rewrite_text
from exitgate.content.limits import Where
from exitgate.content.names import rewrite_name, rewrite_names

_GZIP = b"\x1f\x8b"
_EXTRA, _NAME, _COMMENT = 4, 8, 16
_LONGEST_HEADER = 1 << 17


def rewrite(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    if source.read(2) == _GZIP:
        return _rewrite_gzip(source, target, editor, where)
    with closing(zips.Zip(source, where)) as archive:
        if office.is_package(archive):
            office.rewrite_parts(archive, editor, where)
        else:
            _check_growth(archive, source.seek(0, 2), where)
            _rewrite_members(archive, editor, where)
        return archive.save(target, editor)


def _check_growth(archive: zips.Zip, size: int, where: Where) -> None:
    """By the stated sizes, also of the archives directly inside, before any text is read."""
    unpacked = sum(member.info.file_size for member in archive.members)
    where.check_growth(size, unpacked)
    for member in archive.members:
        if next(archive.chunks(member), b"").startswith(b"PK\3\4"):
            data = io.BytesIO(archive.read(member))
            with suppress(zipfile.BadZipFile, ValueError, NotImplementedError):  # withheld later
                unpacked += sum(info.file_size for info in zipfile.ZipFile(data).infolist())
            where.check_growth(size, unpacked)


def _rewrite_members(archive: zips.Zip, editor: Editor, where: Where) -> None:
    for number, member in enumerate(archive.members, 1):
        if not (data := archive.read(member)):
            continue
        new = files.rewrite_nested(data, editor, where.inside(member.name, f"member {number}"))
        if new is None:
            member.dropped = True
        elif new is not data:
            archive.replace(member, new)
    names = [member.name for member in archive.members]
    taken = dict.fromkeys(names, 1)
    renamed = rewrite_names(names, editor, where.at("member name"))
    for member, name in zip(archive.members, renamed, strict=True):
        if name != member.name:
            member.name = name if name.endswith("/") else _unused(name, taken)


def _unused(name: str, taken: dict[str, int]) -> str:
    """Two members that came to share a name would overwrite each other when unpacked."""
    new = name
    while new in taken:
        taken[name] += 1
        new = re.sub(r"(?=(?:\.\w+)?\Z)", f" {taken[name]}", name, count=1)
    taken[new] = 1
    return new


def _rewrite_gzip(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    source.seek(0)
    labels, stray = _gzip_header(source)
    with zips.scratch() as content, zips.scratch() as rewritten:
        stray |= _unpack_gzip(source, content, where)
        size = content.tell()
        encoding = zips.encoding_of(b"\n".join(labels))
        name, comment = (label.decode(encoding, "replace") for label in labels)
        inner = where.inside(name or re.sub(r"(?i)\.gz\Z", "", where.name), "content")
        changed = files.rewrite_at(
            cast(BinaryIO, content), cast(BinaryIO, rewritten), editor, inner
        )
        new = (
            rewrite_name(name, editor, where.at("member name")),
            rewrite_text(comment, editor, Spot(where.at("comment"))),
        )
        differs = changed or new != (name, comment)
        if stray and (differs or not editor.passes("object")):
            editor.withheld("object", where.at("bytes outside the content"))
        elif not differs:
            return False
        source.seek(4)
        flags = _NAME * bool(new[0]) | _COMMENT * bool(new[1])
        target.write(_GZIP + bytes([8, flags]) + source.read(4) + b"\0\xff")
        target.writelines(label.replace("\0", "").encode() + b"\0" for label in new if label)
        _pack_gzip(rewritten if changed else content, target, zips.level_for(size))
    return True


def _gzip_header(source: BinaryIO) -> tuple[list[bytes], bool]:
    """The name and the comment, and whether there is an extra field. `source` does not move."""
    start, head = source.tell(), source.read(_LONGEST_HEADER)
    source.seek(start)
    flags, at, labels = head[3], 10, []
    if flags & _EXTRA:
        at += 2 + int.from_bytes(head[10:12], "little")
    for flag in _NAME, _COMMENT:
        labels.append(head[at : head.index(0, at)] if flags & flag else b"")
        at += len(labels[-1]) + bool(flags & flag)
    return labels, bool(flags & _EXTRA)


def _unpack_gzip(source: BinaryIO, content: IO[bytes], where: Where) -> bool:
    """Unpack every stream. Says whether anything but bare streams follows the first."""
    stray = False
    while True:
        where.spend(members=1)
        inflate = zlib.decompressobj(31)
        while not inflate.eof:
            chunk = inflate.unconsumed_tail or source.read(1 << 14)
            data = inflate.decompress(chunk, zips.CHUNK)
            if not chunk and not data and not inflate.eof:
                raise EOFError
            where.spend(inflated_bytes=content.write(data))
            where.check_growth(source.tell(), content.tell())
        end = source.seek(-len(inflate.unused_data), 1)
        if (head := source.read(4))[:2] != _GZIP:
            return stray or bool(head)
        stray |= bool(head[3] & (_EXTRA | _NAME | _COMMENT))
        source.seek(end)


def _pack_gzip(content: IO[bytes], target: BinaryIO, level: int) -> None:
    deflate, crc = zlib.compressobj(level, wbits=-15), 0
    content.seek(0)
    while chunk := content.read(zips.CHUNK):
        crc = zlib.crc32(chunk, crc)
        target.write(deflate.compress(chunk))
    target.write(deflate.flush() + struct.pack("<2L", crc, content.tell() & 0xFFFFFFFF))
