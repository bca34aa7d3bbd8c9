"""ZIP and gzip: members, names, comments, and the bytes in between."""

import gzip
import io
import struct
import zipfile

import pytest

from exitgate.content import limits
from exitgate.content.files import rewrite_bytes
from exitgate.errors import UnreadableContent
from tests.content.editors import Masking, Recording
from tests.content.office.packages import (
    EMAIL,
    PHONE,
    mask,
    restore,
    rewrite,
    round_trip,
    unzipped,
    zipped,
)

VALUE = PHONE.encode()


def one_member(comment=b"", **fields):
    out, info = io.BytesIO(), zipfile.ZipInfo("a.txt", (2020, 2, 3, 4, 5, 6))
    for name, value in fields.items():
        setattr(info, name.removeprefix("member_"), value)
    with zipfile.ZipFile(out, "w") as archive:
        archive.comment = comment
        archive.writestr(info, "plain")
    return out.getvalue()


def named_gzip(content, name):
    out = io.BytesIO()
    with gzip.GzipFile(name, "wb", fileobj=out, mtime=5) as stream:
        stream.write(content)
    return out.getvalue()


def refusal(data):
    with pytest.raises(UnreadableContent) as raised:
        mask(data)
    return raised.value.reason


def test_one_value_has_one_token_in_members_names_and_nested_archives():
    inner = zipped({"b.txt.gz": gzip.compress(VALUE)})
    masked, restored = round_trip(
        zipped({f"{PHONE}/": "", f"{PHONE}/a.txt": PHONE, "in.zip": inner})
    )
    members = unzipped(masked)
    assert list(members) == ["(PHONE-1)/", "(PHONE-1)/a.txt", "in.zip"]
    assert members["(PHONE-1)/a.txt"] == b"[PHONE-1]"
    assert gzip.decompress(unzipped(members["in.zip"])["b.txt.gz"]) == b"[PHONE-1]"
    assert unzipped(restored)[f"{PHONE}/a.txt"] == VALUE


def test_comments_are_masked_and_times_and_modes_stay():
    masked = mask(one_member(VALUE, member_comment=EMAIL.encode(), external_attr=0o755 << 16))
    with zipfile.ZipFile(io.BytesIO(masked)) as archive:
        (info,) = archive.infolist()
        assert (archive.comment, info.comment) == (b"[PHONE-1]", b"[EMAIL-1]")
        assert (info.date_time, info.external_attr) == ((2020, 2, 3, 4, 5, 6), 0o755 << 16)
        assert archive.read(info) == b"plain"


def test_archive_with_nothing_to_change_comes_back_byte_for_byte():
    class Unseekable(io.BytesIO):
        def seek(self, *_):
            raise OSError

    with zipfile.ZipFile(streamed := Unseekable(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", "plain " * 100_000)
        archive.writestr("empty.txt", "")
    times = one_member(extra=struct.pack("<2HBL", 0x5455, 5, 1, 9))
    for data in streamed.getvalue(), times, zipped({}), named_gzip(b"plain", "a.txt"):
        assert mask(data) is data


@pytest.mark.parametrize(
    "data",
    [
        one_member() + VALUE,
        one_member(extra=struct.pack("<2H", 0x9999, 12) + VALUE),
        zipped({f"{PHONE}.txt": "a"})[:47] + one_member(),
        one_member(filename="x" * 12).replace(b"x" * 12, VALUE, 1),
        gzip.compress(b"plain") + VALUE,
        gzip.compress(b"plain") + named_gzip(b"more", PHONE),
    ],
    ids=["after the end", "extra field", "deleted member", "local name", "gzip end", "gzip name"],
)
def test_bytes_outside_the_members_are_withheld(data):
    editor = Masking()
    masked = rewrite(data, editor)
    assert VALUE in data and VALUE not in masked
    assert [what for what, _ in editor.dropped] == ["object"]
    assert b"plain" in (gzip.decompress(masked) if data[0] == 0x1F else masked)


def test_both_members_of_one_name_are_read():
    data = zipped({"a.txt": PHONE, "b.txt": EMAIL}, zipfile.ZIP_STORED).replace(b"b.txt", b"a.txt")
    with zipfile.ZipFile(io.BytesIO(mask(data))) as archive:
        assert list(map(archive.read, archive.infolist())) == [b"[PHONE-1]", b"[EMAIL-1]"]


def test_name_in_a_code_page_is_read():
    name = "김민준 고객 상담 기록.txt".encode("cp949")
    data = zipped({"x" * len(name): "a"}).replace(b"x" * len(name), name)
    assert list(unzipped(rewrite(data, Masking(["김민준"])))) == ["(PERSON-1) 고객 상담 기록.txt"]


def test_restored_name_neither_leaves_the_folder_nor_overwrites_a_member():
    restored = restore(zipped({"(PERSON-1).txt": "a", ".._b.txt": "b"}), "../b")
    assert unzipped(restored) == {".._b 2.txt": b"a", ".._b.txt": b"b"}


def test_unreadable_member_is_withheld_and_the_rest_is_kept():
    editor = Masking()
    masked = rewrite(zipped({"old.xls": b"\xd0\xcf\x11\xe0" + VALUE, "a.txt": "plain"}), editor)
    assert unzipped(masked) == {"a.txt": b"plain"}
    assert editor.dropped == [("object", "member 1")]


def test_gzip_name_and_every_stream_are_masked():
    masked = mask(named_gzip(b"a,b\n", f"{EMAIL}.csv") + gzip.compress(b"1," + VALUE))
    assert gzip.decompress(masked) == b"a,b\n1,[PHONE-1]"
    assert masked[10:].startswith(b"(EMAIL-1).csv\0")


def test_damaged_encrypted_and_unknown_archives_are_refused():
    good = zipped({"a.txt": "plain"}, zipfile.ZIP_STORED)
    locked = bytearray(good)
    locked[good.index(b"PK\1\2") + 8] |= 1
    assert refusal(bytes(locked)) == "encrypted_file"
    assert refusal(good.replace(b"plain", b"other")) == "corrupt_file"
    assert refusal(good[:-30]) == "corrupt_file"
    assert refusal(gzip.compress(b"plain")[:-9]) == "corrupt_file"
    assert refusal(zipped({"a.txt": "plain"}, zipfile.ZIP_LZMA)) == "unknown_format"
    assert refusal(gzip.compress(bytes(257) + b"ustar")) == "unknown_format"


def test_limits_hold_for_the_file_as_a_whole(monkeypatch):
    nested = b"plain"
    for _ in range(limits.MAX_DEPTH + 1):
        nested = zipped({"a": nested})
    assert refusal(nested) == "too_deep"
    monkeypatch.setattr(limits, "MAX_INFLATED_BYTES", 10_000)
    monkeypatch.setattr(limits, "MAX_MEMBERS", 10)
    assert refusal(zipped({name: zipped({"a": " " * 6000}) for name in "ab"})) == "too_large"
    assert refusal(gzip.compress(b" " * 20_000)) == "too_large"
    assert refusal(zipped(dict.fromkeys("abcdefghijk", ""))) == "too_large"


def test_member_larger_than_it_says_is_refused():
    data = zipped({"a.txt": " " * 70_000})
    assert refusal(data.replace(struct.pack("<L", 70_000), struct.pack("<L", 7))) == "corrupt_file"


def test_bomb_is_refused_before_any_text_is_read(monkeypatch):
    monkeypatch.setattr(limits, "MAX_WHOLE_BYTES", limits.MB)
    text = b"a b\n" * (limits.MB // 8)
    inner = zipped({"a.txt": text})
    for bomb in zipped({f"{n}.zip": inner for n in range(9)}), gzip.compress(text * 40):
        editor = Recording()
        with pytest.raises(UnreadableContent, match="times its size"):
            rewrite_bytes(bomb, editor, "")
        assert not editor.seen
