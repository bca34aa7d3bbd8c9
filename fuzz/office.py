"""Office packages and archives: `python -m fuzz.office`.

Mutating a zip only breaks its checksums, so the first byte of an input chooses a part, and the
rest becomes that part's content. What is masked must stay well formed and restorable, and a
sheet must read the same with and without a parser.
"""

import gzip
import html

from fuzz.common import checked, instrumented, run

with instrumented():
    from exitgate.content import archive, zips  # noqa: F401
    from exitgate.content.office import blocks, cells, sheet

from lxml import etree

from tests.content.editors import Masking, Restoring
from tests.content.office import packages as build
from tests.content.office.packages import NAME, PHONE, runs

ROW = '<row r="1"><c r="A1" t="s"><v>0</v></c></row>'
STRING = "<si><t>Phone</t></si>"
SHEET = "xl/worksheets/sheet1.xml"
AWKWARD = "a\"'<&]]>--\n\t\x01_x0041_\\ [b]"
TEMPLATES = (
    lambda text: build.xlsx(ROW * 40 + text + ROW * 40, strings=STRING),
    lambda text: build.xlsx(ROW, strings=STRING * 40 + text + STRING * 40),
    lambda text: build.xlsx(f"<row><c><f>{html.escape(text)}</f></c></row>", name=NAME),
    lambda text: build.xlsx(after=f"<oddFooter>{html.escape(text)}</oddFooter>"),
    lambda text: build.xlsx(after=f'<numFmt formatCode="{html.escape(text)}"/>'),
    lambda text: build.docx(f"<w:p><w:instrText>{html.escape(text)}</w:instrText></w:p>"),
    build.docx,
    build.odf,
)
SEEDS = (
    f'\0<row r="2"><c r="A2" s="1"><f>B1&amp;"x"</f><v>2025550143</v></c>'
    f'<c r="B2" t="inlineStr"><is><t>{NAME}</t></is></c></row>',
    f"\1<si><t>{PHONE}</t></si><si><r><t>Mira</t></r><r><t> Holt</t></r><rPh><t>a</t></rPh></si>",
    f'\2\'{NAME}\'!A1&"202-"&"555-0143"&T[[#All],[pat\'@example.com]]+{{2025550143}}+("[A-1]")',
    '\3&C&"Arial"&12202-&B555-0143 && &P',
    f'\4[$-409]0.0" {PHONE}";\\2\\0\\2-555-0143',
    f'\5HYPERLINK "tel:{PHONE}" \\l "tel_2025550143"',
    f"\6<w:tbl><w:tr><w:tc><w:p>{runs('202')}<w:noBreakHyphen/><w:ins>{runs('555-0143')}</w:ins>"
    f"</w:p></w:tc></w:tr></w:tbl><!-- {NAME} -->",
    '\7<table:table-cell office:value-type="float" office:value="2025550143" '
    "table:formula=\"of:=[$'a'.A1]\"><text:p>Mira<text:s/><text:span>Holt</text:span></text:p>"
    "</table:table-cell>",
)
zips.CHUNK = blocks.RECORDS_BLOCK = 600
cells.IN_READING_ORDER = 20


def is_well_formed(data):
    try:
        return bool(build.words(data))
    except etree.XMLSyntaxError:
        return False


def canonical(data):
    return etree.canonicalize(etree.fromstring(build.unzipped(data)[SHEET]))


def one_package(data):
    sound = is_well_formed(data)
    editor = Masking([NAME])
    masked = checked(data, "file", editor)
    if masked is None or not sound:
        return None
    assert is_well_formed(masked)
    awkward = Restoring(dict.fromkeys(editor.tokens.values(), AWKWARD))
    assert is_well_formed(checked(masked, "file", awkward, may_be_corrupt=False))
    return masked, editor


def one_input(data):
    choice = data[0] if data else 0
    if choice >= len(TEMPLATES):
        checked(data, "file", Masking([NAME]))
        return
    package = TEMPLATES[choice](data[1:].decode(errors="ignore"))
    if (result := one_package(package)) and choice == 0:
        masked, editor = result
        shortcut, sheet.Sheet.edit_plain = sheet.Sheet.edit_plain, lambda *_: None
        parsed = checked(package, "file", editor)
        sheet.Sheet.edit_plain = shortcut
        assert parsed is None or canonical(parsed) == canonical(masked)


if __name__ == "__main__":
    archives = build.zipped({f"{PHONE}.txt": PHONE}), gzip.compress(PHONE.encode(), mtime=0)
    words = [
        PHONE,
        NAME,
        "2025550143",
        "_x000D_",
        "<![CDATA[",
        "]]>",
        "&#50;",
        "</row>",
        ' t="str"',
    ]
    run(
        one_input,
        [*(seed.encode() for seed in SEEDS), *archives],
        max_len=1024,
        words=[word.encode() for word in words],
    )
