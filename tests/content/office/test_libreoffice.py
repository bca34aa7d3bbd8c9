"""A masked file opens in another program, and its formulas still give their results."""

import csv
import io
import shutil
import subprocess

import pytest
import xlsxwriter

from tests.content.office.packages import EMAIL, NAME, PHONE, mask, odf, round_trip


def workbook():
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"strings_to_urls": False}) as book:
        first, second = book.add_worksheet("Sums"), book.add_worksheet(NAME)
        columns = [{"header": "Phone"}, {"header": EMAIL}]
        data = [[PHONE, 3], [2025550188, 4]]
        second.add_table("A1:B3", {"name": "Calls", "columns": columns, "data": data})
        book.define_name("tel_2025550143", f"='{NAME}'!$B$3")
        formulas = (
            f"='{NAME}'!A3",
            "=SUM(Calls[pat'@example.com])",
            f'=VLOOKUP("{PHONE}",Calls[],2,FALSE)',
            "=VLOOKUP(2025550188,Calls[],2,FALSE)*tel_2025550143",
        )
        for column, formula in enumerate(formulas):
            first.write_formula(0, column, formula, None, "")
    return out.getvalue()


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs: apt-get install libreoffice")
def test_masked_and_restored_files_open_in_libreoffice(tmp_path):
    masked, restored = round_trip(workbook())
    cell = 'office:value-type="float" office:value="2025550143"><text:p>2025550143</text:p'
    row = f"<table:table-row><table:table-cell {cell}></table:table-cell></table:table-row>"
    files = {
        "masked.xlsx": masked,
        "restored.xlsx": restored,
        "open.ods": mask(odf(f"<table:table>{row}</table:table>", "spreadsheet")),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "csv", *files]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=180)

    def first_row(name):
        return next(csv.reader((tmp_path / name).read_text().splitlines()))

    assert first_row("masked.csv") == ["[PHONE-3]", "7", "3", "16"]
    assert first_row("restored.csv") == ["2025550188", "7", "3", "16"]
    assert first_row("open.csv") == ["[PHONE-1]"]
