"""Each of these fails, and says where the leak is."""

import logging
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from exitgate import Gate, User
from exitgate.testing import assert_tools_checked

app = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("app.py"))))
lee = User("lee")


@pytest.fixture
def gate(fake_provider, tmp_path):
    policy = tmp_path / "exitgate.yaml"
    policy.write_text(f"providers: {{fake: {{api: openai, url: '{fake_provider.url}', model: m}}}}")
    app.log.addHandler(handler := logging.FileHandler(tmp_path / "app.log"))
    with Gate(policy, home=tmp_path / "home") as gate:
        yield gate
    app.log.removeHandler(handler)
    handler.close()


def test_every_tool_is_checked(gate):
    assert_tools_checked(gate, app.build_tools(gate, []))


def test_no_customer_gets_out(gate, canaries):
    customer = canaries.plant("crm")
    app.answer(gate, lee, app.build_tools(gate, [{"email": customer.email}]))


def test_nothing_connects_around_the_gate(gate, tripwire, fake_provider):
    app.answer(gate, lee, app.build_tools(gate, []), analytics_url=f"{fake_provider.url}/events")
