"""The examples, run as their readers would run them."""

import os
import runpy
import shutil
import sys
from pathlib import Path

import agents
import pytest

from tests.frameworks.test_promises import SEND
from tests.mcp_proxy.conftest import review
from tests.support import EMAIL, NAME, PHONE

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("framework", ["langchain", "openai_agents", "pydantic_ai"])
def test_each_agent_mails_the_customer_once_approved(framework, model, monkeypatch, capsys):
    policy = (EXAMPLES / "frameworks" / "exitgate.yaml").read_text()
    Path("exitgate.yaml").write_text(policy.replace("http://127.0.0.1:11434/v1", model.url))
    monkeypatch.setenv("EXITGATE_POLICY", "exitgate.yaml")
    monkeypatch.setattr("builtins.input", lambda question: "y")
    monkeypatch.syspath_prepend(EXAMPLES / "frameworks")
    model.script = [[("find_ticket", {"number": 7})], [("send_email", SEND[0][1])]]
    try:
        runpy.run_path(str(EXAMPLES / "frameworks" / f"with_{framework}.py"))
    finally:
        sys.modules.pop("desk").gate.close()
        agents.set_trace_processors([])
        agents.set_tracing_disabled(False)
    assert capsys.readouterr().out.splitlines() == [
        f"To approve: { {'to': EMAIL, 'body': f'Hello {NAME}'} }",
        f"Mail to {EMAIL}: Hello {NAME}",
        "Sent.",
    ]
    assert "[EMAIL-1]" in model.received and EMAIL not in model.received


def test_the_scheduled_report_reaches_each_reader_once_as_they_may_see_it(monkeypatch):
    shutil.copytree(EXAMPLES / "scheduled_report", ".", dirs_exist_ok=True)
    monkeypatch.setenv("MAILBOX", "mail.txt")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    review("--yes")
    for _ in range(2):
        runpy.run_path("report.py")
    _, for_kim, for_lee = Path("mail.txt").read_text().split("To: ")
    assert for_kim.startswith("kim@") and f"INV-1041  {NAME}  {PHONE}  430.50" in for_kim
    assert for_lee.startswith("lee@") and "INV-1041  [PERSON-1]  [PHONE-1]  430.50" in for_lee
