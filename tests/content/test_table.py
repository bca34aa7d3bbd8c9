import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exitgate.content import charset, table
from exitgate.content.table import read_table
from tests.content.editors import Masking
from tests.content.helpers import EMAIL, PHONE, mask, restore, rewrite, round_trip, shown

CLEAN = f"name,phone,note\nJosé Müller,{PHONE},café\nMira Holt,007,late\n"
ROWS = [
    {"name": "José Müller", "phone": PHONE, "note": "café"},
    {"name": "Mira Holt", "phone": "007", "note": "late"},
]
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "pipes": CLEAN.replace(",", "|").encode(),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "title": ("Customers, March\n\n" + CLEAN).encode(),
    "padded title": ("Customers,,\n,,\n" + CLEAN + ",,\n").encode(),
    "declared separator": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "in a code fence": f"```csv\n{CLEAN}```\n".encode(),
    "empty rows": CLEAN.replace("\n", "\n\n").encode(),
    "no last line end": CLEAN.rstrip().encode(),
    "trailing separator": CLEAN.replace("\n", ",\n").encode(),
    "quoted": "".join('"' + x.replace(",", '","') + '"\n' for x in CLEAN.splitlines()).encode(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(data):
    assert read_table(data) == ROWS
    assert shown(data, "a.csv").spot_of("José Müller").cue == "name"
    masked, restored = round_trip(data, "a.csv")
    assert read_table(masked) == [
        ROWS[0] | {"phone": "[PHONE-1]"},
        ROWS[1] | {"name": "[PERSON-1]"},
    ]
    assert restored == data


def test_an_empty_table_has_no_rows():
    assert read_table(b"") == read_table(b"name,phone\n") == []


def test_a_header_is_checked_too():
    assert mask(f"note,{EMAIL}\na,1\n", "a.csv") == "note,[EMAIL-1]\na,1\n"


def test_a_value_does_not_cross_a_delimiter():
    data = "a\tb\tc\n202\t555\t0143\n"
    assert [text for text, _ in shown(data, "a.tsv").seen][3:] == ["202", "555", "0143"]


@pytest.mark.parametrize("value", ["=1+1", "@SUM(A1)", "-2+cmd|' /C calc'!A0", "\t=A1", "+A1"])
def test_a_restored_value_never_becomes_a_formula(value):
    rows = list(csv.reader(io.StringIO(restore("a,b\n[PERSON-1],1\n", "a.csv", value))))
    assert rows[1] == ["'" + value, "1"]


@pytest.mark.parametrize("value", ["-5", "+82 10-1234-5678", "+1 (202) 555-0143"])
def test_signed_numbers_still_read_right(value):
    assert restore("a,b\n[PERSON-1],1\n", "a.csv", value) == f"a,b\n{value},1\n"


def test_a_restored_value_cannot_break_out_of_a_formula_string():
    out = restore('a,b\n"=UPPER(""[PERSON-1]"")",1\n', "a.csv", '")&WEBSERVICE("x')
    assert list(csv.reader(io.StringIO(out)))[1][0].startswith("'=")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(' ,;"\n\ra\té', max_size=8), st.sampled_from(",;\t"))
def test_a_restored_value_stays_in_its_cell(value, mark):
    out = restore(f"a{mark}b\nx[PERSON-1]{mark}1\n", "a.csv", value)
    rows = list(csv.reader(io.StringIO(out, newline=""), delimiter=mark))
    assert rows == [["a", "b"], ["x" + value, "1"]]


def test_a_character_that_the_code_page_lacks_is_not_lost():
    out = restore("name,city\n[PERSON-1],Zürich\n".encode("cp1252"), "a.csv", "김민수")
    assert out.decode("utf-8-sig") == "name,city\n김민수,Zürich\n"


def test_a_legacy_character_far_into_the_file_is_read():
    data = ("name,n\n" + "plain,1\n" * 30_000 + "José Müller,2\n").encode("cp1252")
    assert rewrite(data, "a.csv", Masking(["José Müller"])).endswith(b"[PERSON-1],2\n")


def test_quoted_line_breaks_survive_the_edge_of_a_block(monkeypatch):
    monkeypatch.setattr(charset, "BLOCK", 16)
    row = f'"one\ntwo, ""{PHONE}""\nthree",{EMAIL}\r\n'
    masked, restored = round_trip("note,mail\r\n" + row * 6000, "a.csv")
    expected = row.replace(PHONE, "[PHONE-1]").replace(EMAIL, "[EMAIL-1]")
    assert masked == "note,mail\r\n" + expected * 6000
    assert restored == "note,mail\r\n" + row * 6000


CELLS = st.sampled_from(
    ["", "a", '""', '"a,b"', '"a""b"', '""""', '"\n"', 'a"b', '"a"b', ' "a"', "\r"]
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=3), st.sampled_from(["\n", "\r\n"]))
def test_the_fast_reading_agrees_with_the_general_one(rows, line_end):
    text = "".join(",".join(row) + line_end for row in rows)
    general = table._parse(text, ",")
    assert (table._parse_tidy(text, ",") or general)[:3] == general[:3]
