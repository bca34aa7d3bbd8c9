import asyncio
import base64
import logging
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import httpx2
import openpyxl
import pytest

from exitgate.integrations.telemetry import Telemetry
from exitgate.testing import assert_tools_checked
from exitgate.testing.canaries import Canaries
from exitgate.testing.provider import FakeProvider
from exitgate.testing.tripwire import Tripped, Tripwire
from tests.support import kim, lee, python

LEAKY = Path(__file__).parents[2] / "examples" / "leaky_app"
POLICY = """
    providers: {{fake: {{api: openai, url: "{}", model: m}}}}
    sources: {{crm: {{fields: {{name: PERSON}}}}}}
    tools: {{mail: {{allow: [support]}}}}
"""


@pytest.fixture
def model():
    with FakeProvider() as server:
        yield server


@pytest.fixture
def gate(make_gate, model):
    return make_gate(POLICY.format(model.url))


def run_pytest(folder):
    command = [sys.executable, "-m", "pytest", "-p", "exitgate.testing.plugin", "-c", os.devnull]
    command += ["-p", "no:cacheprovider", f"--basetemp={Path.cwd() / 'base'}", "--tb=short", folder]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, capture_output=True, text=True, env=env).stdout


def line_of(text):
    lines = (LEAKY / "app.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def test_the_leaky_app_fails_under_each_aid_and_passes_once_mended(tmp_path):
    output = run_pytest(LEAKY)
    assert "3 failed in" in output
    assert "save_note does not pass the check" in output
    assert re.search(rf"email planted at crm reached the log of \S+:{line_of('log.warn')}", output)
    assert f"app.py:{line_of('urlopen(')} opened a connection inside a run" in output

    code = (LEAKY / "app.py").read_text().replace('%s", customers', '%s", len(customers)')
    code = code.replace("    def save", "    @gate.tool\n    def save")
    (tmp_path / "app.py").write_text(code.replace("if analytics_url:", "if False:"))
    (tmp_path / "test_app.py").write_text((LEAKY / "test_app.py").read_text())
    assert "3 passed in" in run_pytest(tmp_path / "test_app.py")


def test_the_plugin_imports_next_to_nothing():
    code = "import pytest, sys; old = {*sys.modules}; import exitgate.testing.plugin\n"
    new = python(code + "print(*{name.split('.')[0] for name in sys.modules.keys() - old})")
    assert set(new.split()) - sys.stdlib_module_names == {"exitgate"}


def test_tools_are_compared_by_identity_inside_any_frameworks_object(gate, make_gate):
    from agents import function_tool
    from langchain_core.tools import tool
    from pydantic_ai import Tool

    def find(status: str) -> str:
        """Find tickets."""
        return status

    guarded, foreign = gate.tool(find), make_gate().tool(find)
    for wrap in (lambda function: function, tool, Tool, function_tool):
        assert_tools_checked(gate, [wrap(guarded)])
        for impostor in (find, foreign):
            with pytest.raises(AssertionError, match="find does not pass the check"):
                assert_tools_checked(gate, [wrap(impostor)])
    with pytest.raises(AssertionError, match="find is guarded, but the agent does not have it"):
        assert_tools_checked(gate, {})


def test_the_fake_provider_follows_its_script_with_real_sdks(model):
    from anthropic import Anthropic
    from google import genai
    from openai import OpenAI

    openai = OpenAI(base_url=model.url, api_key="none")
    claude = Anthropic(base_url=model.origin, api_key="none")
    gemini = genai.Client(api_key="none", http_options={"base_url": model.origin})
    asked = {"model": "m", "messages": [{"role": "user", "content": "Ping"}]}

    def replies(script):
        script()
        yield openai.chat.completions.create(**asked).choices[0].message
        script()
        yield next(openai.chat.completions.create(**asked, stream=True)).choices[0].delta
        script()
        yield openai.responses.create(model="m", input="Ping").output[0]
        script()
        yield claude.messages.create(**asked, max_tokens=9).content[0]
        script()
        yield gemini.models.generate_content(model="m", contents="Ping").parts[0]

    assert all("Pong" in str(reply) for reply in replies(lambda: model.say("Pong")))
    calls = list(map(str, replies(lambda: model.call("find", status="open"))))
    assert all("find" in call and "open" in call for call in calls)
    assert model.received.count(b"Ping") == len(model.requests) == 10


def test_canaries_pass_an_app_that_leaks_nothing(gate):
    log = logging.Logger("app")
    log.addHandler(handler := logging.FileHandler("app.log"))
    handler.addFilter(telemetry := Telemetry(gate))
    with Canaries() as canaries:
        assert "No canary was planted" in canaries.findings()[0]
        customer = canaries.plant("crm")
        Path("source.txt").write_text(customer.phone)
        with gate.run(lee) as run:
            row = run.read(customer._asdict(), source="crm")
            run.answer(run.llm("sum", {"row": row}).text).view(lee)
            run.export("source.txt", "report.txt")
            log.warning("Saw %s", customer)
        assert canaries.findings() == []
    handler.close()
    telemetry.flush()


def test_canaries_are_found_at_exits_in_files_and_in_other_spellings(gate):
    mail = gate.tool(lambda to, body: None, name="mail", sink="notify")
    with Canaries() as canaries, gate.run(kim) as run:
        crm, web = canaries.plant("crm"), canaries.plant("web")
        mail("support", run.read(crm.email, source="crm"))
        book = openpyxl.Workbook()
        book.active["A1"] = int(web.phone.replace("-", ""))
        book.save("draft.xlsx")
        canaries.watch("queue", [base64.b64encode(crm.secret.encode()), quote(crm.name.upper())])
    assert sorted(line for line in canaries.findings() if "/openpyxl." not in line) == [
        "The email planted at crm reached sink `notify`, by tool `mail`",
        "The name planted at crm reached queue",
        f"The phone planted at web reached {Path('draft.xlsx').resolve()}",
        "The secret planted at crm reached queue",
    ]
    canaries.allow("mail", "queue", Path.cwd())
    assert canaries.findings() == ["The secret planted at crm reached queue"]


def test_the_tripwire_lets_checked_exits_through(store, gate, model):
    post = gate.tool(lambda: httpx2.post(model.url).status_code, name="post")

    async def through_sdk(run):
        async with run.async_http_client() as client:
            request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
            return await client.post(f"{model.url}/chat/completions", json=request)

    with Tripwire() as tripwire:
        httpx2.post(model.url)  # outside a run
        with gate.run(lee) as run:
            gate.close()  # so that the store connects anew
            assert run.llm("ask").text == asyncio.run(run.allm("ask")).text == "OK"
            assert asyncio.run(through_sdk(run)).is_success and post() == 400
            with tripwire.paused():
                httpx2.post(model.url)
    assert tripwire.findings() == []


def test_the_tripwire_names_the_line_and_stops_it(gate, model):
    async def post():
        async with httpx2.AsyncClient() as client:
            await client.post(model.url)

    with Tripwire() as tripwire, gate.run(lee):
        with pytest.raises(Tripped):
            socket.create_connection(model.server_address)
        with pytest.raises(Tripped, match="started a process"):
            subprocess.run(["touch", "made"])
        with pytest.raises((Tripped, ExceptionGroup)):
            asyncio.run(post())
    source = Path(__file__).read_text().splitlines()
    named = [
        source[int(re.search(r"py:(\d+)", line)[1]) - 1].strip() for line in tripwire.findings()
    ]
    assert named == [
        "socket.create_connection(model.server_address)",
        'subprocess.run(["touch", "made"])',
        "await client.post(model.url)",
    ]
    assert model.requests == [] and not Path("made").exists()
