"""Documents and slides: formatting stays, tracked changes hold, and unreadable parts go cleanly."""

import base64
import io

import docx as python_docx
import pptx as python_pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from exitgate.content.office import blocks
from exitgate.errors import UnreadableContent
from tests.content.editors import Masking
from tests.content.office.packages import (
    NAME,
    PHONE,
    docx,
    find,
    links,
    mask,
    odf,
    package,
    pptx,
    restore,
    rewrite,
    round_trip,
    runs,
    shown,
    unzipped,
    words,
    xlsx,
    xml,
)

BODY = "word/document.xml"
OLE = b"\xd0\xcf\x11\xe0" + PHONE.encode("utf-16-le")


def paragraphs(data):
    return python_docx.Document(io.BytesIO(data)).paragraphs


def row(*texts):
    return f"<w:tr>{''.join(f'<w:tc><w:p>{runs(text)}</w:p></w:tc>' for text in texts)}</w:tr>"


def test_token_split_over_runs_is_restored_in_the_first():
    bold = "<w:r><w:rPr><w:b/></w:rPr><w:t>To [PER</w:t></w:r>"
    (found,) = paragraphs(restore(docx(f"<w:p>{bold}{runs('SON-1] today')}</w:p>"), NAME))
    assert [(run.text, run.bold) for run in found.runs] == [(f"To {NAME}", True), (" today", None)]


def test_restored_lines_and_markup_are_text():
    value = " <w:br/> & Co\n1 Main St\tRome"
    assert paragraphs(restore(docx(f"<w:p>{runs('[PERSON-1]')}</w:p>"), value))[0].text == value
    restored = restore(odf("<text:p>[PERSON-1]!</text:p>"), "a  b\nc")
    assert b">a <text:s/>b<text:line-break/>c!<" in unzipped(restored)["content.xml"]


def test_restored_value_cannot_leave_a_field_argument():
    data = docx('<w:p><w:fldSimple w:instr="QUOTE &quot;[PERSON-1]&quot;"/></w:p>')
    assert find(restore(data, 'a" \\l'), BODY, "//@w:instr") == ['QUOTE "a\\" \\\\l"']


def test_link_targets_are_shown_as_links():
    target = "https://example.org/?q=[PHONE-1]"
    field = f'<w:p><w:r><w:instrText>INCLUDEPICTURE "{target}" \\d</w:instrText></w:r></w:p>'
    for data in (
        docx(field),
        docx(parts={"word/_rels/document.xml.rels": links(("image", target))}),
        xlsx(f'<row><c><f>WEBSERVICE("{target[:22]}"&amp;"{target[22:]}")</f></c></row>'),
        odf(f'<draw:image xlink:href="{target}"/>'),
    ):
        assert shown(data).spot_of(target).role == "url"


def test_accepting_or_rejecting_a_change_gives_the_token_of_that_version():
    change = f"<w:del><w:r><w:delText>0143</w:delText></w:r></w:del><w:ins>{runs('0188')}</w:ins>"
    masked, restored = round_trip(docx(f"<w:p>{runs('202-555-')}{change}</w:p>"))
    assert find(masked, BODY, "//w:t/text() | //w:delText/text()") == ["[PHONE-2]", "[PHONE-1]"]
    assert find(restored, BODY, "//w:t/text() | //w:delText/text()") == [PHONE, "202-555-0188"]


def test_references_follow_a_renamed_bookmark():
    name = "tel_2025550143"
    body = f'<w:bookmarkStart w:name="{name}"/><w:hyperlink w:anchor="{name}"/>'
    masked = mask(docx(f'<w:p>{body}<w:fldSimple w:instr="REF {name} \\h"/></w:p>'))
    assert words(masked).count("tel__T.PHONE.1_") == 3


def test_ruby_over_a_masked_name_is_emptied():
    ruby = f"<w:ruby><w:rt>{runs('ミラ')}</w:rt><w:rubyBase>{runs(NAME)}</w:rubyBase></w:ruby>"
    assert find(mask(docx(f"<w:p>{ruby}</w:p>")), BODY, "//w:t/text()") == ["[PERSON-1]"]


def test_long_document_is_read_in_blocks_and_its_table_keeps_its_header(monkeypatch):
    monkeypatch.setattr("exitgate.content.zips.CHUNK", 1024)
    monkeypatch.setattr(blocks, "BLOCK", 3000)
    rows = row("Order", "Customer") + "".join(row(n, f"{NAME} {n}") for n in range(200))
    before = docx(f"<w:tbl>{rows}</w:tbl>" + f"<w:p>{runs('202-', '555-0143')}</w:p>" * 200)
    editor = shown(before)
    assert editor.calls > 10 and editor.spot_of(f"{NAME} 199").cue == "Customer"
    masked, restored = round_trip(before)
    assert words(masked).count("[P") == 400
    assert words(restored) == words(before)


def test_hashes_of_masked_text_go_with_it():
    cache = base64.b64encode(b"hash").decode()
    box = f'<v:shape o:gfxdata="{cache}"><w:p>{runs(NAME)}</w:p></v:shape>'
    flagged = xml("next:intelligence", '<next:textHash next:hashCode="hash"/>')
    masked = mask(docx(box, {"word/intelligence2.xml": flagged}))
    assert "hash" not in words(masked) and cache not in words(masked)


def test_font_named_after_a_person_stays():
    fonts = {"docProps/app.xml": xml("Properties", f"<vt:lpstr>{NAME}</vt:lpstr>")}
    data = pptx(f'<a:latin typeface="{NAME}"/>', fonts)
    assert mask(data) is data


def test_chart_and_its_workbook_get_one_token_and_the_thumbnail_goes():
    deck, numbers, out = python_pptx.Presentation(), CategoryChartData(), io.BytesIO()
    numbers.categories = [NAME]
    numbers.add_series("Calls", [7])
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 10**6, 10**6, numbers)
    deck.save(out)
    editor = Masking([NAME])
    masked = rewrite(out.getvalue(), editor)
    (plot,) = python_pptx.Presentation(io.BytesIO(masked)).slides[0].shapes[0].chart.plots
    assert (list(plot.categories), plot.series[0].values) == (["[PERSON-1]"], (7,))
    assert NAME not in words(masked) and words(masked).count("[PERSON-1]") == 2
    assert ("thumbnail", "docProps/thumbnail.jpeg") in editor.dropped
    assert "thumbnail" not in words(masked)


def test_opaque_object_is_dropped_with_all_that_points_to_it():
    parts = {
        "xl/a.bin": OLE,
        "xl/printerSettings1.bin": b"Printer",
        "xl/worksheets/_rels/sheet1.xml.rels": links(
            ("oleObject", "../a.bin"), ("printerSettings", "/xl/printerSettings1.bin")
        ),
    }
    choice = '<mc:Choice><oleObject r:id="rId1"/></mc:Choice>'
    objects = f"<oleObjects><mc:AlternateContent>{choice}</mc:AlternateContent></oleObjects>"
    data, editor = (
        xlsx(after=f'<pageSetup scale="9" r:id="rId2"/>{objects}', parts=parts),
        Masking(),
    )
    masked = rewrite(data, editor)
    assert editor.dropped == [("object", "xl/a.bin"), ("object", "xl/printerSettings1.bin")]
    assert ".bin" not in words(masked)
    assert unzipped(masked)["xl/worksheets/sheet1.xml"].endswith(
        b'<pageSetup scale="9"/></worksheet>'
    )
    assert mask(data, passing=["object"]) is data


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("word/vbaProject.bin", OLE),
        ("word/activeX/activeX1.xml", "<ocx/>"),
        ("word/chunk.rtf", "{\\rtf1 202-555-\\'30143}"),
        ("customXml/item1.xml", "<DataMashup>AAAAAA==</DataMashup>".encode("utf-16")),
    ],
)
def test_unreadable_part_is_withheld_and_the_document_is_not_refused(name, content):
    editor = Masking()
    assert name not in unzipped(rewrite(docx(parts={name: content}), editor))
    assert editor.dropped == [("object", name)]


def test_add_in_part_that_is_not_well_formed_is_read_as_markup():
    masked = mask(docx(parts={"customXml/item1.xml": f"<a><b>{PHONE}</a>"}))
    assert unzipped(masked)["customXml/item1.xml"] == b"<a><b>[PHONE-1]</a>"


def test_dropped_object_on_a_slide_leaves_its_picture():
    frame = '<p:graphicFrame><p:oleObj r:id="rId1"><p:pic/></p:oleObj></p:graphicFrame>'
    rels = {"ppt/slides/_rels/slide1.xml.rels": links(("oleObject", "../a.bin")), "ppt/a.bin": OLE}
    (shape,) = find(mask(pptx(frame, rels)), "ppt/slides/slide1.xml", "//p:spTree//*")
    assert shape.tag.endswith("}pic")


def test_binary_data_inside_xml_is_withheld():
    data = docx(f"<w:binData>{base64.b64encode(OLE).decode()}</w:binData>")
    assert find(mask(data), BODY, "//w:binData/text()") == []


def test_renamed_part_is_still_found_and_its_name_is_in_no_place():
    rels = {"word/_rels/document.xml.rels": links(("header", "Mira%20Holt.xml"))}
    editor = Masking([NAME])
    masked = rewrite(docx(parts=rels | {"word/Mira%20Holt.xml": xml("w:hdr", "a")}), editor)
    (target,) = find(masked, "word/_rels/document.xml.rels", "//@Target")
    assert target == "/word/(PERSON-1).xml" and target[1:] in unzipped(masked)
    assert not any("Mira" in spot.place for _, spot in editor.seen)


def test_opendocument_sheet_keeps_its_references_types_and_first_member():
    cells = (
        '<table:table-cell office:value-type="float" office:value="2025550143">'
        "<text:p>2025550143</text:p></table:table-cell>"
        f"<table:table-cell table:formula=\"of:=SUM([$'{NAME}'.A1:.A2])\"/>"
    )
    table = (
        f'<table:table table:name="{NAME}"><table:table-row>{cells}</table:table-row></table:table>'
    )
    before = odf(table, "spreadsheet", {"Thumbnails/thumbnail.png": b"\x89PNG"})
    masked, restored = round_trip(before)
    assert find(masked, "content.xml", "//@table:*") == [
        "(PERSON-1)",
        "of:=SUM([$'(PERSON-1)'.A1:.A2])",
    ]
    assert find(masked, "content.xml", "//@office:*") == ["string", "[PHONE-1]"]
    assert find(restored, "content.xml", "//@*") == find(before, "content.xml", "//@*")
    assert masked[30:38] == b"mimetype" and masked[38:49] == b"application"
    assert "thumbnail" not in words(masked)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (odf("", entries="<manifest:encryption-data/>"), "encrypted_file"),
        (package("xl/workbook.bin", [], {"xl/workbook.bin": b"\x83\x01\0"}), "legacy_format"),
        (docx(f"<w:p>{PHONE}"), "corrupt_file"),
        (docx(parts={BODY: f'<!DOCTYPE a [<!ENTITY b "{PHONE}">]><a>&b;</a>'}), "corrupt_file"),
        (docx("<w:p>" * 3000 + "</w:p>" * 3000), "too_deep"),
    ],
    ids=range(5),
)
def test_wholly_unreadable_file_is_refused_with_its_cause(data, reason):
    with pytest.raises(UnreadableContent) as refusal:
        mask(data)
    assert refusal.value.reason == reason and PHONE not in str(refusal.value)
