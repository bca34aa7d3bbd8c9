"""The smallest XLSX writer, standing in for whatever library an agent would use."""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from xml.sax.saxutils import escape

from lxml import etree

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-"
_SHEET = "xl/worksheets/sheet1.xml"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_workbook(path: Path, rows: Iterable[Iterable[str]]) -> None:
    parts = {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
            f'<Default Extension="rels" ContentType="{_TYPE}package.relationships+xml"/>'
            f"{_override('xl/workbook.xml', 'sheet.main')}{_override(_SHEET, 'worksheet')}</Types>"
        ),
        "_rels/.rels": _relation("officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": _relation("worksheet", "worksheets/sheet1.xml"),
        "xl/workbook.xml": (
            f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATIONS}">'
            '<sheets><sheet name="Tickets" sheetId="1" r:id="rId1"/></sheets></workbook>'
        ),
        _SHEET: (
            f'<worksheet xmlns="{_MAIN}">'
            '<sheetFormatPr defaultColWidth="26" defaultRowHeight="15"/>'
            f"<sheetData>{''.join(map(_row, rows))}</sheetData></worksheet>"
        ),
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as package:
        for name, xml in parts.items():
            package.writestr(name, xml)


def read_workbook(path: Path) -> list[list[str]]:
    with zipfile.ZipFile(path) as package:
        rows = etree.fromstring(package.read(_SHEET)).iter(f"{{{_MAIN}}}row")
        return [["".join(map(str, cell.itertext())) for cell in row] for row in rows]


def _row(cells: Iterable[str]) -> str:
    texts = (escape(_NOT_XML.sub(" ", cell)) for cell in cells)
    return "<row>" + "".join(f'<c t="inlineStr"><is><t>{t}</t></is></c>' for t in texts) + "</row>"


def _override(part: str, kind: str) -> str:
    content_type = f"{_TYPE}officedocument.spreadsheetml.{kind}+xml"
    return f'<Override PartName="/{part}" ContentType="{content_type}"/>'


def _relation(kind: str, target: str) -> str:
    return (
        f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
        f'<Relationship Id="rId1" Type="{_RELATIONS}/{kind}" Target="{target}"/></Relationships>'
    )
