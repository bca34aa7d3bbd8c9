import base64
import io

import docx
import openpyxl

from exitgate.content.office import cells
from exitgate.content.preview import text_of


def saved(document):
    out = io.BytesIO()
    document.save(out)
    return out.getvalue()


def test_workbook_reads_row_by_row_however_long_and_without_style_names():
    book = openpyxl.Workbook()
    book.active.title = "Open"
    rows = [["Name", "Status", "Count"], ["[PERSON-1]", None, "=1+1"]]
    rows += [[f"n{number}", "open", "open"] for number in range(cells.IN_READING_ORDER)]
    for row in rows:
        book.active.append(row)
    lines = text_of(saved(book), "a.xlsx").splitlines()
    first = lines.index("Sheet: Open") + 1
    assert lines[first : first + 2] == ["Name | Status | Count", "[PERSON-1] |  | (=1+1)"]
    assert lines[first + 2 : first + len(rows)] == [" | ".join(row) for row in rows[2:]]
    assert not {"Normal", "Office Theme", "TableStyleMedium9"} & set(lines)


def test_what_a_cell_encodes_is_shown_too():
    book = openpyxl.Workbook()
    book.active.append(["a", base64.b64encode(b"the price list for May").decode()])
    assert "(decoded: the price list for May)" in text_of(saved(book), "a.xlsx")


def test_document_keeps_cells_that_repeat():
    document = docx.Document()
    table = document.add_table(3, 2)
    for cell, text in zip(table._cells, ["Id", "State", "a", "open", "b", "open"], strict=True):
        cell.text = text
    text = text_of(saved(document), "a.docx")
    assert "Id | State\na | open\nb | open" in text
    assert "Heading" not in text
