import os
import sys

import openpyxl
import pytest

from exitgate import ConfigError, EgressPolicyError, ToolError
from exitgate.exits import local
from exitgate.integrations.tools import command_runner, file_reader
from tests.support import API_KEY, EMAIL, PHONE, kim, lee

PYTHON = os.path.basename(sys.executable)
POLICY = "sources: {files: {fields: {holder: PERSON}}}"


@pytest.fixture
def docs(tmp_path):
    (tmp_path / "docs" / "inner").mkdir(parents=True)
    (tmp_path / "docs-private").mkdir()
    (tmp_path / "docs-private" / "plan.txt").write_text("outside")
    return tmp_path / "docs"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_masked_in_its_own_format_and_comes_as_text(make_gate, docs, encoding):
    gate = make_gate(POLICY)
    read_file = file_reader(gate, docs)
    text = "item;holder\ncafé crème;{}\nthé à la menthe;{}\n"
    (docs / "inner" / "a.csv").write_text(text.format("Quor Vex", "Zib Orl"), encoding)
    with gate.run(kim) as run:
        assert read_file("inner/a.csv") == text.format("[PERSON-1]", "[PERSON-2]")
        assert "UNTRUSTED_EXTERNAL" in run.labels


def test_a_workbook_and_a_file_with_a_personal_name_can_be_read(make_gate, docs):
    gate = make_gate(POLICY)
    read_file = file_reader(gate, [docs])
    book = openpyxl.Workbook()
    book.active.append(["holder", "phone"])
    book.active.append(["Quor Vex", PHONE])
    book.save(docs / "a.xlsx")
    (docs / EMAIL).write_text("")
    with gate.run(lee) as run:
        text = read_file(str(docs / "a.xlsx"))
        assert read_file(run.read(EMAIL)) == ""
    assert "[PERSON-1]" in text and "[PHONE-1]" in text
    assert "Quor" not in text and PHONE not in text


def test_no_path_leads_out_of_the_allowed_folders(make_gate, docs):
    gate = make_gate()
    read_file = file_reader(gate, docs)
    outside = docs.with_name("docs-private")
    (docs / "file-link").symlink_to(outside / "plan.txt")
    (docs / "folder-link").symlink_to(outside)
    (docs / "a.txt").write_text("inside")
    (docs / "near-link").symlink_to("inner/../a.txt")
    os.mkfifo(docs / "pipe")
    paths = ["../docs-private/plan.txt", "inner/../../docs-private/plan.txt", "file-link"]
    paths += ["folder-link/plan.txt", str(outside / "plan.txt"), "../missing", "pipe", "inner"]
    with gate.run(lee):
        assert read_file("near-link") == "inside"
        for path in paths:
            with pytest.raises(EgressPolicyError, match="file_not_allowed"):
                read_file(path)
        for path in ("missing", "a\0b"):
            with pytest.raises(EgressPolicyError, match="file_unreadable"):
                read_file(path)
    assert len(list(gate.ledger.entries(decision="refused"))) == len(paths) + 2


def test_a_link_put_in_after_the_path_was_resolved_is_not_followed(docs, monkeypatch):
    (docs / "swapped").symlink_to(docs.with_name("docs-private"))
    monkeypatch.setattr(os.path, "realpath", os.fspath)
    with pytest.raises(EgressPolicyError, match="file_unreadable"):
        local.read_within([docs], "swapped/plan.txt")


def test_a_program_gets_tokens_and_only_the_named_variables(make_gate, monkeypatch, tmp_path):
    monkeypatch.setenv("VENDOR_KEY", API_KEY)
    monkeypatch.setenv("REGION", "north")
    gate = make_gate()
    run_command = command_runner(gate, [sys.executable], env="REGION", folder=tmp_path)
    code = (
        "import os, sys; print(*sys.argv[1:], input(), *sorted(os.environ), file=open('got', 'w'))"
    )
    with gate.run(kim):
        assert run_command(PYTHON, ["-c", code, PHONE, "$(id);"], input=EMAIL)["status"] == 0
    got = "[PHONE-1] $(id); [EMAIL-1] HOME LANG PATH REGION TMPDIR\n"
    assert (tmp_path / "got").read_text() == got


def test_a_programs_output_is_a_masked_source(make_gate, tmp_path):
    gate = make_gate()
    run_command = command_runner(gate, "cat", folder=tmp_path)
    (tmp_path / "a").write_text(f"Call {PHONE}\n")
    with gate.run(kim) as run:
        result = run_command("cat", ["a", "missing"])
        assert "UNTRUSTED_EXTERNAL" in run.labels
    assert (result["status"], result["output"]) == (1, "Call [PHONE-1]\n")
    assert "missing" in result["errors"]


def test_only_listed_programs_run_and_within_limits(make_gate, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "MAX_BYTES", 10_000)
    gate = make_gate()
    run_command = command_runner(gate, ["sleep", "seq"], timeout=0.3)
    with gate.run(lee):
        for program in ("touch", "./sleep", "sleep; touch"):
            with pytest.raises(EgressPolicyError, match="program_not_allowed"):
                run_command(program, [str(tmp_path / "made")])
        with pytest.raises(EgressPolicyError, match="secret_in_arguments"):
            run_command("sleep", [API_KEY])
        with pytest.raises(ToolError, match=r"stopped after 0\.3 seconds"):
            run_command("sleep", ["30"])
        with pytest.raises(EgressPolicyError, match="too_large"):
            run_command("seq", ["100000"])
    assert not (tmp_path / "made").exists()
    with pytest.raises(ConfigError, match="not installed"):
        command_runner(gate, "no-such-program")


def test_a_program_is_given_no_path_outside_its_folder(make_gate, tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "a.txt").write_text("left/right")
    (outside := tmp_path / "plans.txt").write_text("Falcon merger")
    (work / "link").symlink_to(outside)
    gate = make_gate()
    run_command = command_runner(gate, ["cut", "sort"], folder=work)
    with gate.run(kim):
        assert run_command("cut", ["-d/", "-f2", "a.txt"])["output"] == "right\n"
        for argument in (str(outside), "../plans.txt", "link", "-o../new", "--output=../new"):
            with pytest.raises(EgressPolicyError, match="file_not_allowed"):
                run_command("sort", [argument, "a.txt"])
    assert not (tmp_path / "new").exists()
