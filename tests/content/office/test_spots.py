"""Every kind of spot that holds text is masked, and gets its value back."""

import re

import pytest

from tests.content.office.packages import (
    EMAIL,
    MAIN,
    PHONE,
    docx,
    links,
    mask,
    odf,
    pptx,
    round_trip,
    runs,
    shown,
    unzipped,
    words,
    xlsx,
    xml,
    zipped,
)

P = PHONE


def cell(body, attributes=""):
    return xlsx(f'<row r="1"><c r="A1" {attributes}>{body}</c></row>')


def part(root, body, attributes=""):
    return xlsx(parts={"xl/other.xml": xml(root, body, attributes)})


def paragraph(body):
    return docx(f"<w:p>{body}</w:p>")


def code(*texts):
    return "".join(f"<w:r><w:instrText>{text}</w:instrText></w:r>" for text in texts)


def ods(body, attributes=""):
    row = f"<table:table-cell {attributes}>{body}</table:table-cell>"
    row = f"<table:table-row>{row}</table:table-row>"
    return odf(f'<table:table table:name="Data">{row}</table:table>', "spreadsheet")


def strict(data):
    old, new = MAIN.encode(), b"http://purl.oclc.org/ooxml/spreadsheetml/main"
    return zipped({name: content.replace(old, new) for name, content in unzipped(data).items()})


SHAPE = "<a:p><a:r><a:t>202-55</a:t></a:r><a:r><a:rPr b='1'/><a:t>5-0143</a:t></a:r></a:p>"
RICH = "<r><t>202-55</t></r><r><rPr><b/></rPr><t>5-0143</t></r>"
STRINGS = xml("sst", f"<si><t>{P}</t></si>")
VML = '<xml xmlns:v="urn:schemas-microsoft-com:vml"><v:textbox>{}</v:textbox></xml>'
SPOTS = {
    "shared string": xlsx('<row><c t="s"><v>0</v></c></row>', strings=f"<si><t>{P}</t></si>"),
    "unused shared string": xlsx(strings=f"<si><t>{P}</t></si>"),
    "rich shared string": xlsx(strings=f"<si>{RICH}</si>"),
    "phonetic run": xlsx(strings=f'<si><t>a</t><rPh sb="0" eb="1"><t>{P}</t></rPh></si>'),
    "inline string": cell(f"<is><t>{P}</t></is>", 't="inlineStr"'),
    "rich inline string": cell(f"<is>{RICH}</is>", 't="inlineStr"'),
    "strict workbook": strict(cell(f"<is>{RICH}</is>", 't="inlineStr"')),
    "escaped character": xlsx(strings="<si><t>a_x000D_202-555_x002D_0143</t></si>"),
    "reference and CDATA": xlsx(strings="<si><t>&#50;02-<![CDATA[555-0143]]></t></si>"),
    "UTF-16 part": xlsx(parts={"xl/sharedStrings.xml": STRINGS.encode("utf-16")}),
    "second table of strings": xlsx(parts={"xl/more.xml": STRINGS}),
    "number": cell("<v>2025550143</v>"),
    "number with an exponent": cell("<v>2.025550143E9</v>"),
    "cached result": cell(f"<f>B1</f><v>{P}</v>", 't="str"'),
    "formula literal": cell(f'<f>IF(B1,"{P}","")</f>'),
    "formula literals joined": cell('<f>"202-55" &amp; "5-0143"</f>'),
    "number in a formula": cell("<f>B1=2025550143</f>"),
    "link in a formula": cell(f'<f>HYPERLINK("tel:{P}")</f>'),
    "footer": xlsx(
        after="<headerFooter><oddFooter>&amp;C202-&amp;B555-0143</oddFooter></headerFooter>"
    ),
    "validation list": xlsx(after=f'<dataValidation><formula1>"a,{P}"</formula1></dataValidation>'),
    "validation prompt": xlsx(after=f'<dataValidation prompt="{P}"/>'),
    "filter": xlsx(after='<autoFilter><filters><filter val="2025550143"/></filters></autoFilter>'),
    "conditional format": xlsx(after=f'<cfRule text="{P}"/>'),
    "scenario": xlsx(after='<scenario><inputCells r="A1" val="2025550143"/></scenario>'),
    "sheet name": xlsx(name=f"Call {P}"),
    "defined name": xlsx(book='<definedName name="tel_2025550143">1</definedName>'),
    "defined value": xlsx(book=f'<definedName name="tel">"{P}"</definedName>'),
    "saved folder": xlsx(book=f'<absPath url="C:\\{P}\\"/>'),
    "comment": part("comments", f"<comment><text>{RICH}</text></comment>"),
    "threaded comment": part(
        "ThreadedComments", f"<threadedComment><text>{P}</text></threadedComment>"
    ),
    "number format": part("styleSheet", f"<numFmt formatCode='0.0\" {P}\"'/>"),
    "escaped number format": part("styleSheet", "<numFmt formatCode='\\2\\0\\2\\-555\\-\\0143'/>"),
    "number format beside a digit": part("styleSheet", f"<numFmt formatCode='0\"{P}\"0'/>"),
    "renamed pivot item": part("pivotTableDefinition", '<item n="2025550143" x="0"/>'),
    "last choice of a list": paragraph('<w:dropDownList w:lastValue="2025550143"/>'),
    "font name": part("styleSheet", f'<font><name val="{P}"/></font>'),
    "pivot item": part("pivotCacheDefinition", f'<sharedItems><s v="{P}"/></sharedItems>'),
    "pivot record": part("pivotCacheRecords", '<r><n v="2025550143"/></r>'),
    "linked workbook": part("externalLink", '<cell r="A1"><v>2025550143</v></cell>'),
    "connection": part("connections", f"<dbPr command=\"select 1 where tel = '{P}'\"/>"),
    "chart title": part("c:chartSpace", SHAPE),
    "chart cache": part("c:chartSpace", "<c:pt><c:v>2025550143</c:v></c:pt>"),
    "property": part("Properties", '<property name="a"><vt:i8>2025550143</vt:i8></property>'),
    "form button": xlsx(parts={"a.vml": VML.format("<div>202-<font>555</font>-0143<br></div>")}),
    "custom XML": docx(parts={"customXml/item1.xml": '<a xmlns="urn:x" b="2025550143"/>'}),
    "XML comment": docx(f"<!-- {P} -->"),
    "unknown element": docx(f"<next:thing>{P}</next:thing>"),
    "unknown attribute": docx(f'<w:p next:note="{P}"/>'),
    "link target": docx(parts={"word/_rels/document.xml.rels": links(("hyperlink", f"tel:{P}"))}),
    "dangling link": docx(parts={"word/_rels/document.xml.rels": links(("image", f"{P}.png"))}),
    "part name": docx(parts={f"word/{P}.xml": xml("w:hdr")}),
    "embedded workbook": docx(parts={"word/embeddings/a.xlsx": cell("<v>2025550143</v>")}),
    "HTML chunk": docx(parts={"word/a.html": "<p>202-<b>555</b>-0143</p>"}),
    "split runs": paragraph(runs("20", "2-5") + '<w:bookmarkStart w:name="a"/>' + runs("55-0143")),
    "after a tab": paragraph(f"<w:r><w:t>17</w:t><w:tab/><w:t>{P}</w:t></w:r>"),
    "before a raised digit": paragraph(
        runs(P) + '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>1</w:t></w:r>'
    ),
    "hyphen as an element": paragraph(
        runs("202") + "<w:r><w:noBreakHyphen/></w:r>" + runs("555-0143")
    ),
    "deleted text": paragraph(f"<w:del><w:r><w:delText>{P}</w:delText></w:r></w:del>"),
    "split by an insertion": paragraph(
        f"{runs('202-5')}<w:ins>{runs('x')}</w:ins>{runs('55-0143')}"
    ),
    "inserted, then deleted": paragraph(f"<w:ins><w:del>{runs(P)}</w:del></w:ins>"),
    "field code": paragraph(code(' HYPERLINK "tel:202-', '555-0143" ')),
    "simple field": paragraph(f'<w:fldSimple w:instr=" QUOTE {P} "/>'),
    "form field": paragraph('<w:textInput><w:default w:val="2025550143"/></w:textInput>'),
    "content control": docx(f'<w:sdt><w:sdtPr><w:alias w:val="{P}"/></w:sdtPr></w:sdt>'),
    "text box in a paragraph": paragraph(f"{runs('1')}<v:textbox><w:p>{runs(P)}</w:p></v:textbox>"),
    "watermark": paragraph(f'<v:textpath string="{P}"/>'),
    "ruby": paragraph(
        f"<w:ruby><w:rt>{runs(P)}</w:rt><w:rubyBase>{runs('1')}</w:rubyBase></w:ruby>"
    ),
    "equation": paragraph(f"<m:r><m:t>{P}</m:t></m:r>"),
    "bookmark": paragraph('<w:bookmarkStart w:name="tel_2025550143"/>'),
    "document variable": docx('<w:docVar w:name="a" w:val="2025550143"/>'),
    "slide runs": pptx(SHAPE),
    "slide table": pptx(f"<a:tbl><a:tr><a:tc>{SHAPE}</a:tc></a:tr></a:tbl>"),
    "alt text": pptx('<p:cNvPr id="2" name="a" descr="2025550143"/>'),
    "slide comment": pptx(
        parts={"ppt/comments/comment1.xml": xml("p:cm", f"<p:text>{P}</p:text>")}
    ),
    "slide tag": pptx('<p:tag name="A" val="2025550143"/>'),
    "ODF spans": odf("<text:p>202<text:span>-55</text:span>5-0143</text:p>"),
    "ODF spaces": odf("<text:h>202<text:s/>555<text:s/>0143</text:h>"),
    "ODF note": odf(
        f"<text:p>1<office:annotation><text:p>{P}</text:p></office:annotation></text:p>"
    ),
    "ODF link": odf(f'<text:p><text:a xlink:href="tel:{P}">a</text:a></text:p>'),
    "ODF style": odf('<style:style style:name="_32_02_20_555_20_0143"/>'),
    "ODF number": ods(
        "<text:p>2.03E+09</text:p>", 'office:value-type="float" office:value="2025550143"'
    ),
    "ODF formula": ods("", f"table:formula='of:=[.B1]&amp;\"{P}\"'"),
}


def digits(data):
    """Whatever separates the digits of a value."""
    return re.sub(r"_20_|_x002D_|&B|[-. \\\"&]", "", words(data).replace("_32_", "2"))


@pytest.mark.parametrize("spot", SPOTS)
def test_value_leaves_the_spot_and_comes_back(spot):
    masked, restored = round_trip(SPOTS[spot])
    assert not re.search("2025|0143", digits(masked))
    assert "PHONE" in words(masked)
    assert "2025550143" in digits(restored).replace("202x", "202").replace("2025x", "2025")
    assert "PHONE" not in words(restored)


@pytest.mark.parametrize(
    "spot",
    [
        '<w:ins w:author="{}"/>',
        "<dc:creator>{}</dc:creator>",
        '<p:cmAuthor name="{}"/>',
        '<person displayName="{}"/>',
    ],
)
def test_authors_are_masked(spot):
    assert "[EMAIL-1]" in words(masked := mask(docx(spot.format(EMAIL))))
    assert EMAIL not in words(masked)


def test_ids_sizes_and_formats_are_not_taken_for_phone_numbers():
    data = docx(
        '<w:p w:rsidR="2025550143"><a:off x="2025550143"/><a:posOffset>2025550143</a:posOffset>'
        '<v:shape path="m 202 555 0143" style="z-index:2025550143"/>'
        '<w:bookmarkStart w:name="_Toc2025550143"/><numFmt formatCode="000-000-0000"/></w:p>'
    )
    assert mask(data) is data


def test_digits_in_an_unknown_attribute_are_read_unless_they_can_be_a_size_or_an_id():
    editor = shown(docx('<w:p next:a="202.555.0143" next:b="4111111111111111" next:c="914400"/>'))
    assert [text for text, _ in editor.seen] == ["202.555.0143", "4111111111111111"]


def test_parts_that_did_not_change_keep_their_bytes():
    before = SPOTS["shared string"]
    old, new = unzipped(before), unzipped(mask(before))
    assert list(old) == list(new)
    assert [name for name in old if old[name] != new[name]] == ["xl/sharedStrings.xml"]
    assert mask(before) == mask(before)
