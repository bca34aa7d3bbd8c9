"""Workbooks from real writers: cues, types, references, and the two ways of reading a sheet."""

import datetime
import io
import random

import openpyxl
import pytest
import xlsxwriter

from exitgate.content.editor import Edit
from exitgate.content.office import blocks, grid, sheet
from tests.content.editors import Masking, Restoring
from tests.content.office.packages import (
    EMAIL,
    NAME,
    PHONE,
    find,
    links,
    mask,
    restore,
    rewrite,
    round_trip,
    shown,
    unzipped,
    words,
    xlsx,
    xml,
    zipped,
)

SHEET = "xl/worksheets/sheet1.xml"


def written(fill, **options):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"strings_to_urls": False, **options}) as book:
        fill(book, book.add_worksheet("Data"))
    return out.getvalue()


def table(rows, **options):
    return written(lambda _, s: [s.write_row(at, 0, row) for at, row in enumerate(rows)], **options)


def opened(data):
    return openpyxl.load_workbook(io.BytesIO(data))


def values(data):
    return [list(row) for row in opened(data).worksheets[0].values]


def cues(data, text):
    return {spot.cue for seen, spot in shown(data).seen if seen == text}


class ByCue(Masking):
    """Masks whatever stands under the header "Born", and a phone number in any spelling."""

    def find(self, text, spot):
        if spot.cue == "Born" or text.startswith("(202)"):
            yield Edit(0, len(text), self.tokens.setdefault(text, f"[X-{len(self.tokens) + 1}]"))


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize(
    "rows",
    [
        [["Order", "Customer"], [7, NAME]],
        [["Report"], [], ["Made", "today"], [], ["Order", "Item", "Customer"], [7, "a", NAME]],
        [[], [None, "Order", "Customer"], [], [None, 7, "Al"], [], [None, 8, NAME]],
        [["Customer", "City"], ["Al", "Rome"], [], ["Bo", "Oslo"], [NAME, "Bern"]],
        [["Item", "Price"], ["Bolt", 2], [], ["Contacts"], ["Customer", "Since"], [NAME, 2019]],
        [["Item", "Price"], ["Bolt", 2], ["Nut", 1, None, "Customer"], ["Pin", 1, None, NAME]],
        [["Invoice", 7], ["Customer", NAME], ["Total", 12]],
        [["Customer", NAME, "Phone", 1], ["Email", "a", "Total", 2]],
        [["Item", "Price", "Count"], ["Bolt", 2, 1], [], ["Customer", "Since"], [NAME, 2019]],
        [["Item", "Price", "Count"], ["Bolt", 2, 1], ["Nut", 1, 3], ["Customer", NAME]],
        [["Customer", "City"], [NAME, "Rome"], [], ["Phone", "Desk"], ["none", "Sales"]],
    ],
)
def test_cell_is_shown_with_its_header_or_label(rows, inline):
    assert "Customer" in cues(table(rows, constant_memory=inline), NAME)


def test_cells_are_shown_row_by_row_with_those_that_repeat():
    rows = [["Item", "State"], ["Bolt", "paid"], ["Nut", "paid"]]
    cells = [text for text, spot in shown(table(rows)).seen if "sheet1" in spot.place]
    assert cells == ["Item", "State", "Bolt", "paid", "Nut", "paid"]


def test_labels_of_a_form_are_not_taken_for_names():
    assert cues(table([["Name", NAME], ["Phone", PHONE], ["City", "Rome"]]), "City") == {""}


def test_subject_of_a_record_is_a_label_only_for_a_short_value_with_no_cue():
    message = "Please send order 88302 to the depot instead."
    rows = [["Customer", "Topic", "Email", "Subject", "Detail"]]
    rows += [[NAME, "Lost card", EMAIL, "Wrong address", message]]
    rows += [["Al Bo", "Other", "al@example.com", "New phone", "2025550143"]]
    found = [cues(table(rows), text) for text in (EMAIL, message, "2025550143")]
    assert found == [{"Email"}, {"Detail"}, {"Detail", "New phone"}]


def test_header_is_not_the_value_of_the_header_beside_it():
    assert cues(table([["Customer", "Order Total"], [NAME, 5]]), "Order Total") == {""}


def test_named_table_further_down_has_only_its_own_headers():
    def fill(_, page):
        page.write_column("A1", ["Customer", NAME, "Al"])
        page.add_table("A4:A5", {"columns": [{"header": "Item"}], "data": [["Bolt"]]})

    assert cues(written(fill), "Bolt") == {"Item"}


def test_numbers_and_dates_become_tokens_and_then_numbers_again():
    def fill(book, page):
        page.write_row(0, 0, ["Born", "Line", "Sent"])
        day = book.add_format({"num_format": 14})
        page.write(1, 0, datetime.date(1984, 3, 7), day)
        page.write(
            1, 1, 2025550143, book.add_format({"num_format": "[<=9999999]###-####;(###) ###-####"})
        )
        page.write(1, 2, datetime.date(2024, 1, 2), day)

    editor, before = ByCue(), written(fill)
    masked = rewrite(before, editor)
    assert list(editor.tokens) == ["1984-03-07", "(202) 555-0143"]
    assert values(masked)[1] == ["[X-1]", "[X-2]", datetime.datetime(2024, 1, 2)]
    assert values(rewrite(masked, editor.restoring())) == values(before)


def test_text_of_digits_stays_text_and_a_long_number_keeps_its_digits():
    masked, restored = round_trip(table([["2025550143", 2025550143]]))
    assert values(restored) == [["2025550143", 2025550143]]
    long = rewrite(masked, Restoring({"[PHONE-1]": "4111111111111111"}))
    assert values(long) == [["4111111111111111"] * 2]


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("value", ["=1+1", "+82 10-1234-5678", " <b>&amp;\n", '"', "-5"])
def test_restored_value_is_text(value, inline):
    cell = opened(restore(table([["[PERSON-1]"]], constant_memory=inline), value)).active["A1"]
    assert (cell.value, cell.data_type) == (value, "s")


def test_restored_value_is_escaped_for_where_it_lands():
    def fill(book, page):
        page.write_formula("A1", '=IF(B1,"to [PERSON-1]")')
        page.write("A2", 1, book.add_format({"num_format": '0" [PERSON-1]"'}))
        page.write("A3", "[PERSON-1]")
        page.set_footer("&C&12[PERSON-1]")

    restored = restore(written(fill), '1"&_x0041_\x01')
    assert find(restored, SHEET, "//x:f/text()") == ['IF(B1,"to 1""&_x005F_x0041__x0001_")']
    assert find(restored, SHEET, "//x:oddFooter/text()") == ['&C&12 1"&&_x005F_x0041__x0001_']
    assert opened(restored).active["A2"].number_format.startswith('0" 1"\\""&')
    assert '1"&_x005F_x0041__x0001_' in find(restored, "xl/sharedStrings.xml", "//x:t/text()")


def test_restored_control_character_cannot_break_a_malformed_formula():
    restored = restore(xlsx("<row><c><f>A1&amp;'[PERSON-1]</f></c></row>"), "a\x01")
    assert find(restored, SHEET, "//x:f/text()") == ["A1&'a\ufffd"]


def test_long_restored_literal_is_cut_to_the_length_excel_reads():
    (formula,) = find(restore(table([['="[PERSON-1]"']]), "a" * 600), SHEET, "//x:f/text()")
    literals = formula[1:-1].split('"&"')
    assert "".join(literals) == "a" * 600 and max(map(len, literals)) == 255


def test_number_in_a_formula_is_a_number_again():
    masked, restored = round_trip(table([["=B1=2025550143"]]))
    assert values(masked) == [['=B1=("[PHONE-1]")']]
    assert values(restored) == [["=B1=2025550143"]]


def test_formula_that_assembles_a_value_cannot_bring_it_back():
    def fill(_, page):
        page.write_row(0, 0, ["202", "555-0143", EMAIL])
        page.write_formula("D1", '=A1&"-"&B1', None, PHONE)
        page.write_formula("E1", '="To "&C1', None, f"To {EMAIL}")

    assert values(mask(written(fill)))[0][3:] == ['="[PHONE-1]"', '="To "&C1']


def test_renamed_sheet_is_followed_by_all_that_refers_to_it():
    def fill(book, page):
        book.add_worksheet(NAME).write("A1", 7)
        page.write("A1", f"='{NAME}'!A1+SUM('Data:{NAME}'!B1)+INDIRECT(\"'{NAME}'!A1\")")
        page.write_url("A2", f"internal:'{NAME}'!A1", string="go")
        book.define_name("Total", f"='{NAME}'!$A$1")
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": f"='{NAME}'!$A$1:$A$1"})
        page.insert_chart("C1", chart)

    before = written(fill)
    masked, restored = round_trip(before)
    assert opened(masked).sheetnames == ["Data", "(PERSON-1)"]
    assert words(masked) == words(before).replace(NAME, "(PERSON-1)")
    assert words(restored) == words(before)


def test_sheet_names_stay_legal_and_distinct():
    def fill(book, page):
        for name in "(PERSON-1)", "a_b", f"{'x' * 26} a@b.co"[-31:]:
            book.add_worksheet(name)
        page.write("A1", "='(PERSON-1)'!A1")

    restored = restore(written(fill), "'a/b")
    assert opened(restored).sheetnames[1:3] == ["a_b 2", "a_b"]
    assert values(restored) == [["='a_b 2'!A1"]]
    assert opened(mask(written(fill))).sheetnames[3] == "x" * 22 + "(EMAIL-1)"


def test_table_column_equals_its_header_and_references_follow():
    def fill(book, page):
        page.add_table("A1:A2", {"name": "tel_2025550143", "columns": [{"header": EMAIL}]})
        page.write("C1", "=SUM(tel_2025550143[pat'@example.com])")

    masked, restored = round_trip(written(fill))
    (found,) = opened(masked).active.tables.values()
    assert (found.displayName, found.column_names) == ("tel__T.PHONE.1_", ["[EMAIL-1]"])
    assert values(masked)[0] == ["[EMAIL-1]", None, "=SUM(tel__T.PHONE.1_['[EMAIL-1']])"]
    assert values(restored) == values(written(fill))


def test_reading_of_a_masked_name_goes_with_it():
    data = xlsx(strings=f'<si><t>{NAME}</t><rPh sb="0" eb="9"><t>ミラ</t></rPh></si>')
    assert "ミラ" not in words(mask(data))


def test_pivot_values_are_shown_under_their_field_and_keep_a_valid_type():
    field = '<cacheField name="Born"><sharedItems containsNumber="1" minValue="5"/></cacheField>'
    parts = {
        "xl/cache.xml": xml(
            "pivotCacheDefinition", f'<cacheFields><cacheField name="a"/>{field}</cacheFields>'
        ),
        "xl/_rels/cache.xml.rels": links(("pivotCacheRecords", "records.xml")),
        "xl/records.xml": xml("pivotCacheRecords", '<r><n v="4"/><n v="5"/></r>'),
    }
    masked = rewrite(xlsx(parts=parts), ByCue())
    assert find(masked, "xl/records.xml", "//x:n/@v | //x:s/@v") == ["4", "[X-1]"]
    assert find(masked, "xl/cache.xml", "//x:sharedItems/@*") == []


def long_sheet(seed, **options):
    draw = random.Random(seed)
    cells = [
        None, 1.5, -3, True, 2025550143, "a & b", f" <{PHONE}> ", f"a\r{EMAIL}", NAME, "=A1+1",
        f'=B1&"{PHONE}"', "_x0041_", "한글",
    ]  # fmt: skip
    rows = [[draw.choice(cells) for _ in range(4)] for _ in range(400)]
    return table([["Order", "Note", "Who", "Other"], *rows], **options)


@pytest.fixture
def small_blocks(monkeypatch):
    """Returns what each try of the way without a parser gave."""
    monkeypatch.setattr("exitgate.content.zips.CHUNK", 1024)
    monkeypatch.setattr(blocks, "RECORDS_BLOCK", 2000)
    monkeypatch.setattr("exitgate.content.office.cells.IN_READING_ORDER", 100)
    results, plain = [], sheet.Sheet.edit_plain
    monkeypatch.setattr(
        sheet.Sheet, "edit_plain", lambda *a: results.append(plain(*a)) or results[-1]
    )
    return results


@pytest.mark.parametrize("inline", [False, True])
def test_long_sheet_read_in_blocks_gives_the_same_cells(inline, request):
    before, editor = long_sheet(1, constant_memory=inline), Masking([NAME])
    whole = rewrite(before, editor)
    tried = request.getfixturevalue("small_blocks")
    masked = rewrite(before, editor)
    assert len(tried) > 10 and None not in tried
    assert values(masked) == values(whole)
    assert not any(value in words(masked) for value in (NAME, EMAIL, "555"))
    assert values(rewrite(masked, editor.restoring())) == values(before)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("inline", [False, True])
def test_each_cell_of_a_long_table_keeps_its_place(inline, gaps, request):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"constant_memory": inline}) as book:
        page = book.add_worksheet()
        page.write_row(0, 0, ["Order", "Email", "Phone"])
        for n in range(1, 400):
            email = None if gaps and n % 3 == 0 else f"u{n % 7}@example.com"
            page.write_row(n, 0, [n, email, f"202-555-{n:04}"])
    before, editor = out.getvalue(), Masking()
    whole = rewrite(before, editor)
    request.getfixturevalue("small_blocks")
    masked = rewrite(before, editor)
    assert values(masked) == values(whole) and "@" not in str(values(masked))
    assert values(rewrite(masked, editor.restoring())) == values(before)


@pytest.mark.parametrize("inline", [False, True])
def test_rows_read_by_their_own_pattern_give_the_same_cells(inline, request, monkeypatch):
    def fill(book, page):
        bold, draw = book.add_format({"bold": True}), random.Random(3)
        page.write_row(0, 0, ["Order", "Mobile", "Note"])
        for n in range(1, 700):
            if n == 401:
                page.write_row(n, 0, ["Mobile", "Order", "Note"], bold)
            elif n == 400:
                page.write_blank(n, 0, None, bold)
            else:
                page.write_row(
                    n, 0, [3_000_000_000 + n, 2_025_550_000 + n][:: 1 if n < 400 else -1]
                )
                note = draw.choice([None, f"<R&D> {EMAIL}", f" {PHONE} ", "none"])
                page.write(n, 2, note, bold if note is None else None)

    before, editor = written(fill, constant_memory=inline), Masking()
    whole = rewrite(before, editor)
    request.getfixturevalue("small_blocks")
    taken, read, editor.seen = [], grid.Grid.read, []
    monkeypatch.setattr(grid.Grid, "read", lambda *a: taken.append(read(*a)) or taken[-1])
    masked = rewrite(before, editor)
    assert sum(map(bool, taken)) > len(taken) / 2
    assert values(masked) == values(whole)
    assert "202555" not in words(masked) and EMAIL not in words(masked)
    under_mobile = {text for text, spot in editor.seen if spot.cue == "Mobile"}
    assert under_mobile >= {str(2_025_550_000 + n) for n in (*range(1, 400), *range(402, 700))}
    assert values(rewrite(masked, editor.restoring())) == values(before)


@pytest.mark.parametrize(
    "odd",
    [
        f"<!-- </row> {PHONE} {'</row>' * 900} -->",
        f'<row><c t="str"><v><![CDATA[{"</row>" * 900} {PHONE}]]></v></c></row>',
        f'<row r="9" note="{PHONE}"/>',
        f'<row r="9"><c r="A9" note="{PHONE}"><v>1</v></c></row>',
        f'<row r="9"><c r="A9"><v>1</v>{PHONE}</c></row>',
        f'<row r="9"><c r="A9"><f note="{PHONE}">1</f><v>1</v></c></row>',
        '<row r="9"><c r="A9" t="inlineStr"><is><t>202-</t><r><t>555-0143</t></r></is></c></row>',
        f'<row r="9"><c r="A9" t="s">{PHONE}</c></row>',
    ],
    ids=range(8),
)
def test_unusual_markup_among_plain_rows_is_still_read(odd, small_blocks):
    rows = "".join(f'<row r="{n}"><c r="A{n}"><v>{n}</v></c></row>' for n in range(1, 300))
    masked = mask(xlsx(rows + odd + rows))
    assert "[PHONE-1]" in words(masked) and "555-0" not in words(masked)
    assert len(find(masked, SHEET, "//x:row")) >= 598


def test_sheet_with_a_prefix_is_read_without_a_parser_too(small_blocks):
    parts = unzipped(long_sheet(2, constant_memory=True))
    head, body = parts[SHEET].split(b"\n", 1)
    body = body.replace(b"<", b"<x:").replace(b"<x:/", b"</x:").replace(b"xmlns=", b"xmlns:x=")
    masked = mask(zipped(parts | {SHEET: head + body}))
    assert small_blocks and None not in small_blocks
    assert "555" not in words(masked) and len(values(masked)) == 401
