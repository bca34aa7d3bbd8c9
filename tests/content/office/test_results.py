"""What formulas, charts and pivot tables had made of a cell goes when that cell is masked."""

import datetime
import io
from pathlib import Path

import openpyxl
import pytest

from tests.content.office.packages import find, links, odf, pptx, unzipped, words, xlsx, xml
from tests.content.office.test_workbooks import SHEET, written
from tests.support import API_KEY, kim, lee

BORN = 30748  # 1984-03-07
HEADERS = ["Customer", "SSN", "Date of birth", "Total", "Note"]
ROWS = [
    ["Dana Whitfield", "536-90-4399", datetime.date(1984, 3, 7), 12.5, "Call 202-555-0143 now"],
    ["Omar Haddad", "536-90-4311", datetime.date(1985, 4, 8), 30, "Left at the door"],
]
HIDDEN = [
    ("=RIGHT(People!B2,4)", "4399"),
    ("=A1", "4399"),
    ("=A4", "4311"),
    ("=RIGHT('People'!$B$3,4)", "4311"),
    ("=People!C2", BORN),
    ("=People!C2+365", BORN + 365),
    ('=TEXT(People!C2,"mmmm d")', "March 7"),
    ("=LEFT(People!A2)&LEFT(People!A3)", "DO"),
    ("=LEFT(People!E2,12)", "Call 202-555"),
    ('=VLOOKUP("x",People!A:E,3,0)', BORN),
    ("=INDEX(People!A:E,2,MATCH(1,People!1:1))", BORN),
    ("=MIN(Folk[Date of birth])", BORN),
    ("=VALUE(RIGHT(First,4))", 4399),
    ('=RIGHT(INDIRECT("People!B"&2),3)', "399"),
    ("=RIGHT(OFFSET(People!A1,1,1),2)", "99"),
    ("=_xlfn.LET(_xlpm.s,People!B2,MID(_xlpm.s,5,2))", "90"),
    ("=RIGHT(INDEX(People!A:E,2,MATCH(1,People!1:1)),4)*1", 4399),
    ("=2027-YEAR(INDEX(People!A:E,2,MATCH(1,People!1:1)))", 43),
    ("=VLOOKUP(1,People!A:E,3,0)+1", BORN + 1),
    ("=1/People!C2/1000", 3.25e-08),
    ('=RIGHT(INDIRECT("People!B"&3),3)', "311"),
    ("=A21", "311"),
]
KEPT = [
    ("=SUM(People!A2:E3)", 42.5),
    ("=SUMIF(People!A:A,People!A2,People!D:D)*2", 25),
    ("=SUMPRODUCT((Folk[Customer]=People!A2)*Folk[Total])+1", 13.5),
    ("=COUNTA(People!A:A)", 3),
    ('=IF(People!B2="",0,People!D2*3)', 37.5),
    ('=IF(People!D2>99,People!A2,"nobody")', "nobody"),
    ("=VLOOKUP(People!A2,People!A:E,4,0)*4", 50),
    ("=VLOOKUP(People!A3,Folk,5,0)", "Left at the door"),
    ("=INDEX(People!A:E,2,MATCH(1,People!1:1))", 12.5),
    ("=ROUND(OFFSET(People!A1,1,3),0)", 13),
    ("=_xlfn.XLOOKUP(People!A2,People!A:A,People!D:D)/5", 2.5),
    ("=_xlfn.LET(_xlpm.k,People!A2,COUNTIF(People!A:A,_xlpm.k))", 1),
    ("=SUBTOTAL(3,People!$A$2:A2)", 1),
    ("=LEFT(People!A2,3)", 0),  # as a writer leaves it that does not calculate
    ('=VLOOKUP("Tax",People!H:I,2,0)*People!D2', 2.5),
    ("=MEDIAN(People!I:I)", 0.3),
    ('=PMT(VLOOKUP("Tax",People!H:I,2,0),12,1000)', -225.26),
    ("=MID(People!H4,2,6)", "SKU-12"),
]


@pytest.fixture
def export(make_gate, tmp_path):
    """A file as lee gets it, with no permission, or as kim does, in the run that masked it."""
    gate = make_gate("sources: {}")

    def export(data, user=lee):
        (tmp_path / "in").write_bytes(data)
        return gate.run(user, "r").export(tmp_path / "in", tmp_path / "out").path.read_bytes()

    export.read = lambda data: gate.run(kim, "r").read(data, "crm")
    return export


def workbook(formulas=(), more=lambda book, page, people: None):
    def fill(book, page):
        people = book.add_worksheet("People")
        columns = [{"header": header} for header in HEADERS]
        people.add_table("A1:E3", {"name": "Folk", "columns": columns, "data": ROWS})
        book.define_name("First", "=People!$B$2")
        for row, (formula, result) in enumerate(formulas):
            page.write_formula(row, 0, formula, None, result)
        more(book, page, people)

    return written(fill, default_date_format="yyyy-mm-dd")


def results(data):
    book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    return [value for row in book.worksheets[0].values for value in row]


def test_result_made_from_a_masked_cell_is_a_token_and_comes_back(export):
    before = workbook(HIDDEN)
    for (formula, _), result in zip(HIDDEN, results(export(before)), strict=True):
        assert str(result).startswith("[TEXT-") and result.endswith("]"), formula
    assert results(export(export.read(before), kim)) == [result for _, result in HIDDEN]
    assert export(before, kim) == before


def test_totals_and_looked_up_amounts_stay(export):
    def settings(book, page, people):
        people.write_column("H1", ["Contact", "Tax", "Discount", "[SKU-12] bolt"])
        people.write_column("I1", ["help@example.com", 0.2, 0.4])

    assert results(export(workbook(KEPT, settings))) == [result for _, result in KEPT]


def test_only_the_part_that_is_not_masked_yet_gets_a_token(export):
    letter = '="Dear "&People!A2&", pay "&TEXT(People!D2*2,"0")', "Dear Dana Whitfield, pay 25"
    key = "=People!A2&RIGHT(People!B2,4)", "Dana Whitfield4399"
    first, second = results(export(workbook([letter, key])))
    assert first == "Dear [PERSON-1], pay 25" and "4399" not in second


def test_looked_up_or_cut_name_keeps_the_amount_beside_it(export):
    found = '=INDEX(People!A:A,3)&": "&People!D2*2', "Omar Haddad: 25"
    first = '=LEFT(People!A2,4)&": "&People!D2*2', "Dana: 25"
    cut = "=LEFT(People!A2,9)", "Dana Whit"
    found, first, cut = results(export(workbook([found, first, cut])))
    assert found.endswith("]: 25") and first.endswith("]: 25") and "Whit" not in cut


def test_formulas_may_refer_back_and_forth(export):
    pairs = [
        (f"=A{n + 1}+1", f"=A{n - 2}+1" if n > 1 else "=People!C2+1") for n in range(1, 300, 2)
    ]
    masked = results(export(workbook([(text, 7000) for pair in pairs for text in pair])))
    assert set(masked) == {"[TEXT-1]"}


def test_filter_loses_the_results_that_it_had_chosen(export):
    def more(book, page, people):
        page.autofilter("A1:A2")
        page.filter_column_list("A", ["4399", "Ends"])

    before = workbook([('="Ends"', "Ends"), HIDDEN[0]], more)
    assert find(export(before), SHEET, "//x:filter/@val") == ["[TEXT-1]", "Ends"]
    assert find(export(export.read(before), kim), SHEET, "//x:filter/@val") == ["4399", "Ends"]


def test_forgetting_a_value_takes_what_was_cut_from_it(make_gate):
    gate = make_gate("sources: {}")
    run = gate.run(kim)
    formulas = [HIDDEN[0], HIDDEN[3], ("=People!C2", BORN)]
    Path("in.xlsx").write_bytes(run.read(workbook(formulas), "crm"))
    gate.forget(value="536-90-4399")
    gate.forget(value="1984-03-07")
    restored = run.export("in.xlsx", "out.xlsx").path.read_bytes()
    assert results(restored) == ["[TEXT-1]", "4311", "[TEXT-3]"]


def test_result_made_from_a_kind_of_the_policy(make_gate):
    run = make_gate("detection: {kinds: {STAFF_ID: {pattern: 'E-[0-9]{6}'}}}").run(lee)
    formulas = [("=RIGHT(People!G1,3)", "456")]
    before = workbook(formulas, lambda book, page, people: people.write("G1", "E-123456"))
    assert results(run.read(before, "crm")) == ["[TEXT-1]"]


def test_part_of_a_secret_never_comes_back(export):
    def more(book, page, people):
        people.write("G1", API_KEY)

    before = workbook([("=RIGHT(People!G1,12)", API_KEY[-12:])], more)
    assert results(export(before, kim)) == ["[SECRET-1]"]


def test_chart_keeps_its_amounts_and_loses_its_birth_dates(export):
    def more(book, page, people):
        chart = book.add_chart({"type": "line"})
        chart.add_series({"categories": "=People!$C$2:$C$3", "values": "=People!$D$2:$D$3"})
        page.insert_chart("C1", chart)

    before = workbook(more=more)
    points = ["[TEXT-1]", "[TEXT-2]", "12.5", "30"]
    assert find(export(before), "xl/charts/chart1.xml", "//c:v/text()") == points
    parts = {
        "ppt/charts/chart1.xml": unzipped(before)["xl/charts/chart1.xml"],
        "ppt/charts/_rels/chart1.xml.rels": links(("package", "../embeddings/data.xlsx")),
        "ppt/embeddings/data.xlsx": before,
    }
    assert find(export(pptx(parts=parts)), "ppt/charts/chart1.xml", "//c:v/text()") == points


def text_cell(place, text):
    return f'<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>'


@pytest.mark.parametrize(
    ("first", "other"),
    [
        ('<f t="shared" si="0" ref="B2:B200">RIGHT(A2,4)</f>', '<f t="shared" si="0"/>'),
        ('<f t="array" ref="B2:B200">RIGHT(A2:A200,4)</f>', ""),
    ],
)
def test_formula_that_fills_a_long_column(export, monkeypatch, first, other):
    monkeypatch.setattr("exitgate.content.zips.CHUNK", 1024)
    monkeypatch.setattr("exitgate.content.office.blocks.RECORDS_BLOCK", 2000)
    rows = f'<row r="1">{text_cell("A1", "SSN")}</row>' + "".join(
        f'<row r="{n}">{text_cell(f"A{n}", "none" if n == 2 else f"536-90-4{n:03}")}'
        f'<c r="B{n}" t="str">{first if n == 2 else other}<v>{"none" if n == 2 else 4000 + n}</v>'
        "</c></row>"
        for n in range(2, 201)
    )
    kept, *hidden = find(export(xlsx(rows)), SHEET, "//x:v/text()")
    assert kept == "none" and len(set(hidden)) == 198 and all("TEXT" in text for text in hidden)


def test_pivot_table_loses_the_results_that_it_had_copied(export):
    rows = (
        f'<row r="1">{text_cell("A1", "SSN")}{text_cell("B1", "Ends")}</row>'
        f'<row r="2">{text_cell("A2", "536-90-4399")}'
        '<c r="B2" t="str"><f>RIGHT(A2,4)</f><v>4399</v></c></row>'
        '<row r="9"><c r="A9" t="s"><v>0</v></c><c r="B9"><v>4399</v></c></row>'
    )
    cache = (
        '<cacheSource><worksheetSource ref="A1:B2" sheet="Data"/></cacheSource><cacheFields>'
        '<cacheField name="SSN"/><cacheField name="Ends"><sharedItems><s v="4399"/></sharedItems>'
        "</cacheField></cacheFields>"
    )
    location = '<location ref="A8:B9" firstDataRow="1" firstDataCol="1"/>'
    parts = {
        "xl/worksheets/_rels/sheet1.xml.rels": links(("pivotTable", "../pivot.xml")),
        "xl/pivot.xml": xml("pivotTableDefinition", location),
        "xl/_rels/pivot.xml.rels": links(("pivotCacheDefinition", "cache.xml")),
        "xl/cache.xml": xml("pivotCacheDefinition", cache),
        "xl/_rels/cache.xml.rels": links(("pivotCacheRecords", "records.xml")),
        "xl/records.xml": xml("pivotCacheRecords", '<r><m/><s v="4399"/></r>'),
    }
    masked = export(xlsx(rows, strings="<si><t>4399</t></si>", parts=parts))
    assert words(masked).count("[TEXT-1]") == 4 and words(masked).count("4399") == 1
    assert find(masked, SHEET, "//x:c[@r='B9']/x:v/text()") == ["4399"]  # a total, by chance


def test_pivot_table_loses_a_copied_date_that_has_a_time(export):
    rows = (
        f'<row r="1">{text_cell("A1", "Date of birth")}{text_cell("B1", "Due")}</row>'
        f'<row r="2"><c r="A2" s="1"><v>{BORN}.5</v></c>'
        f'<c r="B2" s="1"><f>A2+1</f><v>{BORN + 1}.5</v></c></row>'
    )
    cache = (
        '<cacheSource><worksheetSource ref="A1:B2" sheet="Data"/></cacheSource><cacheFields>'
        '<cacheField name="Date of birth"/><cacheField name="Due"><sharedItems>'
        '<d v="1984-03-08T12:00:00"/></sharedItems></cacheField></cacheFields>'
    )
    parts = {
        "xl/styles.xml": xml("styleSheet", '<cellXfs><xf/><xf numFmtId="22"/></cellXfs>'),
        "xl/cache.xml": xml("pivotCacheDefinition", cache),
    }
    said = words(export(xlsx(rows, parts=parts)))
    assert said.count("[TEXT-1]") == 2 and "1984" not in said


def test_pivot_groups_do_not_start_at_a_birth_date(export):
    groups = (
        '<fieldGroup><rangePr startDate="1984-03-07T00:00:00" endDate="1985-04-09T00:00:00"/>'
        '<groupItems><s v="&lt;3/7/1984"/><s v="Jan"/><s v="&gt;4/9/1985"/></groupItems>'
        "</fieldGroup></cacheField>"
    )
    fields = (
        '<cacheFields><cacheField name="Date of birth"><sharedItems containsDate="1">'
        f'<d v="1984-03-07T00:00:00"/></sharedItems>{groups}<cacheField name="Years">{groups}'
        "</cacheFields>"
    )
    said = words(export(xlsx(parts={"xl/cache.xml": xml("pivotCacheDefinition", fields)})))
    assert not any(day in said for day in ("03-07", "3/7", "04-09", "4/9")) and "Jan" in said


def test_macros_keep_no_value(export):
    code = f'Sub Go\n tel = "202-555-0143"\n key = "{API_KEY}"\nEnd Sub'
    module = f'<s:module xmlns:s="http://openoffice.org/2000/script">{code}</s:module>'
    project = b"\xd0\xcf\x11\xe0" + code.encode()
    for data in (
        odf("", parts={"Basic/Standard/Module1.xml": module}),
        xlsx(parts={"xl/vbaProject.bin": project}),
    ):
        said = words(export(data))
        assert "555" not in said and API_KEY not in said


def test_opendocument_results_charts_and_pivot_tables(export):
    def cell(text, attributes='office:value-type="string"', inside=""):
        return f"<table:table-cell {attributes}><text:p>{text}</text:p>{inside}</table:table-cell>"

    def number(value, formula="", inside=""):
        typed = f'office:value-type="float" office:value="{value}"'
        return cell(value, typed + f' table:formula="of:={formula}"' * bool(formula), inside)

    def table(name, *rows):
        body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        return f'<table:table table:name="{name}">{body}</table:table>'

    born = cell("03/07/84", 'office:value-type="date" office:date-value="1984-03-07"')
    ends = cell("4399", 'office:string-value="4399" table:formula="of:=RIGHT([.A2];4)"')
    sheets = table(
        "Our people",
        "".join(map(cell, ["SSN", "Date of birth", "Total", "Ends"])),
        cell("536-90-4399") + born + number(12) + ends,
    ) + table(
        "Other",
        number(BORN + 1, "[$'Our people'.B2]+1") + number(24, "[$'Our people'.C2]*2"),
        cell("4399"),
    )
    pivot = (
        '<table:data-pilot-table table:target-range-address="Other.A2:Other.B3">'
        "<table:source-cell-range table:cell-range-address=\"'Our people'.A1:'Our people'.D2\"/>"
        '<table:data-pilot-field table:orientation="row">'
        '<table:data-pilot-member table:name="4399"/></table:data-pilot-field>'
        "</table:data-pilot-table>"
        "<table:database-range table:target-range-address=\"'Our people'.A1:'Our people'.D2\">"
        '<table:filter-condition table:field-number="3" table:operator="=" table:value="4399"/>'
        "</table:database-range>"
    )
    source = "<draw:g><draw:desc>'Our people'.B2:'Our people'.C2</draw:desc></draw:g>"
    for points in (
        [number(BORN, inside=source), number(12)],
        [number(BORN, inside=source) + number(12)],
    ):
        chart = f"<office:chart><c:chart>{table('local', *points)}</c:chart></office:chart>"
        chart = f"<office:body>{chart}</office:body>"
        parts = {"Object 1/content.xml": xml("office:document-content", chart)}
        masked = export(odf(sheets + pivot, "spreadsheet", parts))
        assert "4399" not in words(masked) and "3074" not in words(masked)
        assert find(masked, "content.xml", "//@office:value") == ["12", "24"]
        assert find(masked, "Object 1/content.xml", "//@office:value") == ["12"]


def test_restored_result_counts_as_an_original(make_gate):
    run = make_gate("sources: {}").run(kim)
    Path("in.xlsx").write_bytes(run.read(workbook(HIDDEN[:1]), "crm"))
    assert run.export("in.xlsx", "out.xlsx").restored["TEXT"] == 1


@pytest.mark.parametrize("time", [(0, 0), (14, 30), (23, 59, 59, 250_000)])
def test_a_masked_date_comes_back_with_its_time_of_day(make_gate, time):
    born, book = datetime.datetime(1984, 3, 7, *time), openpyxl.Workbook()
    for row in ["Ward", "Date of birth"], ["North", born], ["South", datetime.date(1990, 1, 2)]:
        book.active.append(row)
    book.save("in.xlsx")
    run = make_gate("sources: {}").run(kim)
    Path("masked.xlsx").write_bytes(run.read(Path("in.xlsx").read_bytes(), "crm"))
    run.export("masked.xlsx", "out.xlsx")
    assert openpyxl.load_workbook("masked.xlsx").active["B2"].value == "[DATE_OF_BIRTH-1]"
    assert openpyxl.load_workbook("out.xlsx").active["B2"].value == born
