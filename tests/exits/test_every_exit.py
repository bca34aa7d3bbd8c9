"""The set of declared exits equals the set seen to reach the check when each is really called."""

import io
import logging
from pathlib import Path

import pytest

from exitgate import Run
from exitgate.exits import browser as browser_exit
from exitgate.integrations import tools as toolbox
from exitgate.integrations.playwright import Browser
from exitgate.integrations.telemetry import Telemetry
from exitgate.labels import Sink
from exitgate.testing import assert_tools_checked, watching
from tests.support import PHONE, kim, lee

POLICY = """
    providers: {{vendor: {{api: openai, url: "{model}", model: m, embedding_model: e}}}}
    network: {{allow_private: [127.0.0.1]}}
    tools:
      create_issue: {{allow: ["{site}"], purpose: bug reports}}
      send_note: {{allow: [support]}}
      share_file: {{allow: [drive]}}
      browser_navigate: {{allow: ["{site}"]}}
      browser_form: {{allow: ["{site}"], fields: {{note: PII}}}}
"""
#: Everything else that is public on a run sends nothing. A new method must be put in one list.
NO_EXIT = {
    "add_schema", "discard", "id", "instructions", "labels", "load", "prepare", "read",
    "read_file", "recall", "user",
}  # fmt: skip


class App:
    """One real call for each exit. Each receiver's bytes end up in `received`."""

    def __init__(self, make_gate, model, site):
        policy = POLICY.format(model=model.url, site=site.host)
        self.gate = gate = make_gate(policy, approver=lambda approval: kim)
        self.model, self.site, self.received = model, site, []
        Path("outbox").mkdir()
        Path("outbox/draft.txt").write_text(f"Call {PHONE}")

        @gate.tool(sink="api", destination="url")
        def create_issue(url, text):
            with toolbox.web_client() as http:
                http.post(url, content=text)

        @gate.tool(sink="notify", destination="to")
        def send_note(to, text):
            self.received.append(text)

        @gate.tool(sink="upload", destination="to", files="path")
        def share_file(to, path):
            self.received.append(Path(path).read_text())

        self.tools = {
            "create_issue": (create_issue, site.url, PHONE),
            "send_note": (send_note, "support", PHONE),
            "share_file": (share_file, "drive", "outbox/draft.txt"),
            "read_file": (toolbox.file_reader(gate, "outbox"), "draft.txt"),
            "run_command": (toolbox.command_runner(gate, "echo"), "echo", [PHONE]),
        }

    @property
    def declared(self):
        return {*Sink, *self.tools, *self.gate.tools, *(tool.name for tool in browser_exit.TOOLS)}

    def methods(self, run):
        url, message = f"{self.model.url}/chat/completions", {"role": "user", "content": PHONE}
        request = {"model": "m", "messages": [message]}
        return {
            "llm": lambda: run.llm("ask", prompt=PHONE),
            "llm_stream": lambda: list(run.llm_stream("ask", prompt=PHONE)),
            "embed": lambda: run.embed([PHONE]),
            "http_client": lambda: run.http_client().post(url, json=request).raise_for_status(),
            "index": lambda: self.received.append(run.index([PHONE])[0].record["text"]),
            "answer": lambda: self.received.append(run.answer(PHONE).view(lee)),
            "export": lambda: self.received.append(
                run.export("outbox/draft.txt", "report.txt").path.read_text()
            ),
            "save": lambda: (run.save("step", PHONE), self.received.append(run.load("step"))),
            "call": lambda: run.call("send_note", {"to": "support", "text": PHONE}),
        }

    def call_every_exit(self, chromium):
        self.site.pages["/"] = "<form method=post><input name=note><button>Go</button></form>"
        seen = []
        with watching.checks(seen.append), self.gate.run(lee) as run:
            for name, call in self.methods(run).items():
                before = len(seen)
                call()
                assert len(seen) > before, f"run.{name} did not reach the check"
            for function, *arguments in self.tools.values():
                function(*arguments)
            with Browser(run, chromium) as browser:
                browser.goto(self.site.url)
                browser.fill("input", PHONE)
                browser.click("button")
            self.log(PHONE)
        return {name for c in seen for name in (c.sink, c.tool and c.tool.name) if name}

    def log(self, text):
        telemetry, handler = Telemetry(self.gate), logging.StreamHandler(io.StringIO())
        handler.addFilter(telemetry)
        handler.handle(logging.makeLogRecord({"msg": text}))
        self.received.append(handler.stream.getvalue())
        telemetry.flush()


@pytest.fixture
def app(make_gate, model, site):
    return App(make_gate, model, site)


def test_the_declared_exits_are_exactly_those_that_reach_the_check(app, chromium):
    assert app.call_every_exit(chromium) == app.declared
    assert_tools_checked(app.gate, [function for function, *_ in app.tools.values()])
    recorded = {entry["sink"] for entry in app.gate.ledger.entries(decision="allowed")}
    assert recorded - {""} == set(Sink)
    received = [*app.received, *map(bytes.decode, [*app.model.requests, *app.site.posts])]
    assert len(received) == 15
    assert all("PHONE" in text and PHONE not in text for text in received)


def test_a_tool_added_without_the_check_breaks_the_equality(app, chromium):
    app.tools["post_update"] = app.received.append, PHONE
    assert app.declared - app.call_every_exit(chromium) == {"post_update"}
    assert PHONE in app.received  # and nothing raised


def test_every_public_method_of_a_run_is_called_above_or_sends_nothing(app):
    public = {name for name in dir(Run) if not name.startswith("_")}
    twins = {f"{start}{name}" for name in public for start in ("a", "async_")}
    same_as_call = {"resume", "run_tool"}
    assert public - twins - same_as_call - NO_EXIT == set(app.methods(None))
