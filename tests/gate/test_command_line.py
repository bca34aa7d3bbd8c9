"""The commands, as real processes."""

import json
from pathlib import Path

from tests.support import API_KEY, EMAIL, NAME, PHONE, cli, kim, stored_bytes

TABLE = f"Export of 3 May\r\n\r\ncustomer;phone;sku\r\n{NAME};{PHONE};A-100\r\n".encode("utf-16")


def test_mask_and_restore_give_back_the_file_and_never_change_the_input():
    Path("in.csv").write_bytes(TABLE)
    run = cli("mask", "in.csv", "-o", "masked.csv").stdout.split()[-1]
    assert "[PERSON-1];[PHONE-1];A-100" in Path("masked.csv").read_text("utf-16")
    cli("restore", "masked.csv", "-o", "back.csv", "--run", run)
    assert "no such run" in cli("restore", "masked.csv", "-o", "x", "--run", "r", status=2).stderr
    assert "replace the input" in cli("mask", "in.csv", "-o", "./in.csv", status=2).stderr
    assert Path("back.csv").read_bytes() == Path("in.csv").read_bytes() == TABLE


def test_a_folder_is_masked_with_its_names_and_an_unreadable_file_is_left_out(make_gate):
    make_gate().run(kim, "chat").read(PHONE, "crm")
    Path(f"in/{EMAIL}").mkdir(parents=True)
    Path(f"in/{EMAIL}/note.txt").write_text(f"{EMAIL}, {PHONE}")
    Path("in/old.doc").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    assert "left out old.doc" in cli("mask", "in", "-o", "out", "--run", "chat", status=2).stderr
    (written,) = (path for path in Path("out").rglob("*") if path.is_file())
    assert (written.parts[1], written.read_text()) == ("(EMAIL-1)", "[EMAIL-1], [PHONE-1]")
    cli("restore", "out", "-o", "back", "--run", "chat")
    assert Path(f"back/{EMAIL}/note.txt").read_text() == f"{EMAIL}, {PHONE}"


def test_scan_gives_kinds_counts_and_places_and_never_values(home):
    Path("in").mkdir()
    Path("in/people.csv").write_bytes(TABLE)
    Path(f"in/{PHONE}.log").write_text(f"start\nkey {API_KEY}\n")
    Path("clean.txt").write_text("Order 88213 ships on 2027-03-01.")
    shown = cli("scan", "in", "--json", status=1).stdout
    report = json.loads(shown)
    assert report["counts"] == {"PERSON": 1, "PHONE": 2, "SECRET": 1}
    assert {"place": "line 2", "kind": "SECRET", "count": 1} in report["files"][0]["places"]
    assert not any(value in shown for value in (NAME, PHONE, API_KEY))
    assert "Nothing found" in cli("scan", "clean.txt").stdout
    assert "not checked" in cli("scan", "missing.txt", status=2).stdout
    assert "no store" in cli("ledger", "verify", status=2).stderr
    assert not home.exists()


def test_the_demo_shows_what_each_receiver_got(monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    Path("mine.csv").write_bytes(TABLE)
    for arguments in ["mine.csv", "--keep", "kept"], []:
        shown = cli("demo", *arguments).stdout
        assert "scripted local server" in shown
        rows = [line.split("│")[2:4] for line in shown.splitlines() if line.count("│") == 4]
        for_lee, for_kim = ("".join(column) for column in zip(*rows, strict=True))
        assert for_lee.count("[PHONE-1]") == 4
        assert PHONE not in for_lee
        assert (for_kim.count("[PHONE-1]"), for_kim.count(PHONE)) == (1, 3)
    assert PHONE.encode() not in stored_bytes(Path("kept"))
