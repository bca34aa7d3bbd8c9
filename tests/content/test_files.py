import io

import pytest

from exitgate.content import charset, files, plain
from exitgate.content.names import rewrite_identifier, rewrite_name
from exitgate.errors import UnreadableContent
from tests.content.editors import Masking, Recording, Restoring
from tests.content.helpers import EMAIL, NAME, PHONE, mask, rewrite, round_trip, shown


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp949"]
)
def test_text_keeps_its_encoding_and_line_ends(encoding):
    text = f"전화번호는 {PHONE}입니다\r\n감사합니다\n"
    masked, restored = round_trip(text.encode(encoding), "a.txt")
    assert masked == text.replace(PHONE, "[PHONE-1]").encode(encoding)
    assert restored == text.encode(encoding)


def test_a_log_with_colours_is_text():
    assert mask(f"\x1b[31m {PHONE}\x1b[0m\n", "a.log") == "\x1b[31m [PHONE-1]\x1b[0m\n"


def test_a_stray_nul_is_no_cause_for_refusal():
    assert mask(f"a,b\nlate\0,{PHONE}\n", "a.csv") == "a,b\nlate\0,[PHONE-1]\n"


def test_a_value_is_never_cut_between_passages(monkeypatch):
    monkeypatch.setattr(plain, "_PASSAGE", 50)
    assert mask(f"Call {PHONE} now\n" * 99, "a.txt") == "Call [PHONE-1] now\n" * 99


@pytest.mark.parametrize("name", ["", "a.txt", "a.xls"])
@pytest.mark.parametrize(
    "data", ['{"owner": "Kim"}', "<r><owner>Kim</owner></r>", "id;owner\n1;Kim\n2;Lee\n"]
)
def test_a_file_is_recognised_by_its_content(data, name):
    assert shown(data, name).spot_of("Kim").cue == "owner"


@pytest.mark.parametrize("name", ["a", "a.csv", "a.json", "a.html", "a.md", "a.eml"])
def test_an_empty_file_stays_empty(name):
    assert mask(b"", name) == b""


def test_an_unchanged_file_is_copied_byte_for_byte():
    data, target = b'\xef\xbb\xbfa ;"b"\r\n\r\n1;2', io.BytesIO()
    assert not files.rewrite_file(io.BytesIO(data), target, Masking(), "a.csv")
    assert target.getvalue() == data


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\xd0\xcf\x11\xe0", "legacy_format"),
        (b"{\\rtf1 ", "legacy_format"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted_file"),
        (b"7z\xbc\xaf", "unknown_format"),
        (bytes(range(256)), "unknown_format"),
        (b"text\n" * 20_000 + "é\n".encode() * 40_000 + b"\xe9", "unknown_format"),
        ("é text\n".encode() * 20_000 + PHONE.encode("utf-16-le"), "unknown_format"),
        (b"PAR1\x00", "corrupt_file"),
        (b'{"a":' * 2000, "too_deep"),
        (b"<a>" * 2000, "too_deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_with_its_cause_and_no_content(data, reason):
    with pytest.raises(UnreadableContent) as refusal:
        mask(data + PHONE.encode(), EMAIL)
    assert refusal.value.reason == reason
    assert refusal.value.__context__ is None
    assert PHONE not in repr(refusal.value) and EMAIL not in repr(refusal.value)


@pytest.mark.parametrize(
    ("limit", "name"),
    [("MAX_PIECE", "a.csv"), ("MAX_PIECE", "a.json"), ("MAX_WHOLE_BYTES", "a.md")],
)
def test_input_past_a_limit_is_refused(monkeypatch, limit, name):
    monkeypatch.setattr(charset, limit, 1000)
    with pytest.raises(UnreadableContent, match="too_large"):
        mask("a" * 900_000, name)


def test_a_failing_editor_is_not_blamed_on_the_file():
    class Failing(Recording):
        def find(self, text, spot):
            raise TimeoutError

    with pytest.raises(TimeoutError):
        rewrite("a", "a.txt", Failing())


@pytest.mark.parametrize(
    ("name", "masked"),
    [
        (f"{NAME}/{EMAIL}.csv", "(PERSON-1)/(EMAIL-1).csv"),
        (EMAIL, "(EMAIL-1)"),
        (f"phone={PHONE}/a.tar.gz", "phone=(PHONE-1)/a.tar.gz"),
    ],
)
def test_a_name_gets_a_legal_token_and_comes_back(name, masked):
    editor = Masking([NAME])
    assert rewrite_name(name, editor) == masked
    assert rewrite_name(masked, editor.restoring()) == name


@pytest.mark.parametrize(
    ("value", "name"), [("../../etc", ".._.._etc"), ("..", "_"), ("a\nb", "a_b")]
)
def test_a_restored_name_stays_in_its_folder(value, name):
    assert rewrite_name("(PERSON-1)", Restoring({"[PERSON-1]": value})) == name


def test_an_identifier_gets_a_token_of_letters_and_comes_back():
    editor = Masking()
    assert rewrite_identifier("t_2025550143", editor) == "t__T.PHONE.1_"
    assert rewrite_identifier("t__T.PHONE.1_", editor.restoring()) == "t_2025550143"
