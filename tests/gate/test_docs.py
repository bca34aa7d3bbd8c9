"""The examples in the README and the first pages of the manual run, and print what they say."""

import re
import sys
from pathlib import Path

import pytest

from exitgate.policy.load import parse_policy

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("name", ["README.md", "docs/getting-started.md", "docs/library.md"])
def test_the_examples_print_what_their_comments_say(name, capsys, monkeypatch):
    for policy in blocks(ROOT / name, "yaml")[:1]:
        Path("exitgate.yaml").write_text(policy)
    examples = blocks(ROOT / name, "python")
    assert examples
    for code in examples:
        monkeypatch.setitem(sys.modules, "example", module := type(sys)("example"))
        exec(code, vars(module))
        assert capsys.readouterr().out.splitlines() == re.findall(r"^ *# (.*)", code, re.M)


def test_every_policy_in_the_docs_loads():
    policies = [text for page in PAGES for text in blocks(page, "yaml") if "repos:" not in text]
    assert all(parse_policy(text.encode(), Path("example.yaml")) for text in policies)
    assert len(policies) > 3


def test_every_link_between_pages_leads_somewhere():
    for page in [*PAGES, ROOT / "ARCHITECTURE.md"]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
