from pathlib import Path

import pytest
import yaml

from exitgate.cli.lint import problems
from tests.support import cli

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("import os, openai as o", "openai"),
        ("def f():\n    from anthropic.types import Message", "anthropic"),
        ("from google import genai", "google.genai"),
        ("from google.genai import *", "google.genai"),
        ("import importlib\nimportlib.import_module('open' 'ai')", "openai"),
        ("__import__(name='mistralai')", "mistralai"),
        ("import ｏpenai", "openai"),
        ("# import openai\ntext = 'import anthropic'", None),
        ("import openai_helpers\nfrom . import openai\nfrom .anthropic import x", None),
        ("from google import protobuf\nfrom exitgate.integrations import openai", None),
    ],
)
def test_imports_are_found_by_syntax_tree(tmp_path, code, found):
    (tmp_path / "a.py").write_text(code, "utf-8")
    expected = [(code.count("\n") + 1, f"imports {found}")] if found else []
    assert problems(tmp_path / "a.py") == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_file_is_read_as_python_reads_it(tmp_path, encoding):
    head = "# coding: latin-1" if encoding == "latin-1" else "#"
    (tmp_path / "a.py").write_bytes(f"{head}\r\n# café\r\nimport openai\r\n".encode(encoding))
    assert problems(tmp_path / "a.py") == [(3, "imports openai")]


@pytest.mark.parametrize("content", [b"import openai(", "import openai".encode("utf-16-le")])
def test_a_file_that_cannot_be_read_fails(tmp_path, content):
    (tmp_path / "a.py").write_bytes(content)
    assert "cannot be read" in problems(tmp_path / "a.py")[0][1]


def test_the_command_fails_outside_the_allowed_modules(tmp_path):
    for name in ("app/llm/client.py", "app/llm_extra.py", "app/.venv/x.py", "app/env/x.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("\nimport openai")
    (tmp_path / "app/env/pyvenv.cfg").touch()
    lines = cli("lint", "app", "--allow", "app/llm", status=1).stdout.splitlines()
    assert lines[:-1] == ["app/llm_extra.py:2: imports openai"]
    assert "no ap" in cli("lint", "ap", status=2).stderr.replace("There is ", "")

    # As pre-commit calls it: the entry, the user's arguments, then the changed files.
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    cli(*hook["entry"].split()[1:], "--allow", "app/llm", "app/llm/client.py")
