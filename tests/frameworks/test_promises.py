"""What every adapter promises, on the real framework, for decorated tools and plain ones."""

import asyncio
import functools
from typing import Annotated, TypedDict

import pytest

from exitgate import EgressPolicyError
from tests.frameworks import drivers
from tests.support import API_KEY, EMAIL, NAME, OTHER_PHONE, PHONE, kim, lee

FIND = [("find", {"query": "gold"})]
SEND = [("send", {"to": "[EMAIL-1]", "body": "Hello [PERSON-1]"})]
RESTORED = (EMAIL, f"Hello {NAME}")
DRIVERS = "LangChain", "AsyncLangChain", "LangGraph", "OpenAIAgents", "PydanticAI"


@pytest.fixture(params=DRIVERS)
def driver(request):
    return getattr(drivers, request.param)


@pytest.fixture(params=["decorated", "plain"])
def desk(request, driver, gate_for, model):
    def make(approval="never", **options):
        gate, sent = gate_for(approval, **options), []
        tools = support_tools(sent)
        if driver is drivers.AsyncLangChain:
            tools = map(as_async, tools)
        tools = list(map(gate.tool, tools) if request.param == "decorated" else tools)
        model.script = [FIND, SEND]
        return gate, driver(model.url, tools), sent

    return make


def support_tools(sent):
    def find(query: str) -> dict:
        """Find a customer."""
        return {"customer": NAME, "email": EMAIL, "phone": PHONE}

    def send(to: str, body: str, urgent: bool = False) -> str:
        """Send a mail."""
        sent.append((to, body))
        return f"Sent to {to}"

    return find, send


def as_async(function):
    @functools.wraps(function)
    async def twin(*args, **kwargs):
        await asyncio.sleep(0)
        return function(*args, **kwargs)

    return twin


def assert_no_originals(text):
    assert "[EMAIL-1]" in text
    assert [value for value in (NAME, EMAIL, PHONE, OTHER_PHONE) if value in text] == []


def allowed(gate):
    return [entry["target"] for entry in gate.ledger.entries(decision="allowed")]


def test_only_the_tool_gets_originals_and_each_call_is_checked_once(desk, model):
    gate, agent, sent = desk()
    with gate.run(kim):
        assert (
            agent.ask(f"Write to our gold customer. I am on {OTHER_PHONE}") == "Sent to [EMAIL-1]"
        )
    assert sent == [RESTORED]
    assert_no_originals(model.received)
    assert_no_originals(agent.kept())
    assert allowed(gate) == ["chat", "find", "chat", "send", "chat"]


def test_a_held_call_pauses_shows_its_final_arguments_and_is_sent_once(desk, model):
    gate, agent, sent = desk("always")
    with gate.run(kim, "chat"):
        agent.ask("Write to our gold customer.")
    (id,) = agent.held
    shown = gate.approval(id, by=kim).arguments
    assert (shown["to"], shown["body"]) == RESTORED and sent == []
    for _ in range(2):
        with gate.run(kim, "chat"):
            assert agent.resume(True) == "Sent to [EMAIL-1]"
    assert sent == [RESTORED]
    (entry,) = gate.ledger.entries(decision="allowed", target="send")
    assert (entry["operation"], entry["approved_by"]) == (id, "kim")
    assert_no_originals(agent.kept())


@pytest.mark.parametrize("user", [kim, lee], ids=["approver", "requester"])
def test_a_no_sends_nothing_now_or_later(desk, user):
    gate, agent, sent = desk("always")
    with gate.run(user) as run:
        agent.ask("Write to our gold customer.")
        (id,) = agent.held
        assert "Sent" not in agent.resume(False)
        with pytest.raises(EgressPolicyError, match="already_decided"):
            gate.approve(id, by=kim)
        with pytest.raises(EgressPolicyError, match="approval_rejected"):
            run.resume(id)
    assert sent == [] and agent.held == []


def test_a_yes_counts_only_from_someone_who_may_approve(desk):
    gate, agent, sent = desk("always")
    with gate.run(lee):
        agent.ask("Write to our gold customer.")
        (id,) = agent.held
        agent.resume(True)
        assert sent == []
        gate.approve(id, by=kim)
        assert agent.resume(True) == "Sent to [EMAIL-1]"
    assert sent == [(EMAIL, "Hello [PERSON-1]")]


def test_the_tags_of_a_returned_typed_dict_hold(driver, gate_for, model):
    class Account(TypedDict):
        holder: Annotated[str, "PERSON"]

    def find(query: str) -> Account:
        """Find an account."""
        return {"holder": "qxzw"}

    model.script = [FIND]
    with gate_for().run(kim):
        driver(model.url, [find]).ask("Who?")
    assert "[PERSON-1]" in model.received and "qxzw" not in model.received


def test_an_approver_callback_needs_no_pause(desk):
    gate, agent, sent = desk("always", approver=lambda approval: True)
    with gate.run(kim):
        assert agent.ask("Write to our gold customer.") == "Sent to [EMAIL-1]"
    assert sent == [RESTORED]


def test_the_model_reads_the_remedy_of_a_refusal(desk, model):
    gate, agent, sent = desk()
    model.script = [[("send", {"to": "x@example.com", "body": API_KEY})]]
    with gate.run(kim):
        assert "secret_in_arguments" in agent.ask("Send the key.")
    assert sent == [] and API_KEY not in agent.kept()


def test_a_tool_added_later_is_checked_and_may_call_guarded_tools(driver, gate_for, model):
    gate = gate_for()
    find = gate.tool(support_tools([])[0])
    agent = driver(model.url, [find])

    def later() -> str:
        """Added after the agent first ran."""
        return f"{find('gold')['email']} or {OTHER_PHONE}"

    with gate.run(kim):
        agent.ask("Hello")
        agent.add(later)
        model.script = [[("later", {})]] * 2
        assert agent.ask("Who?") == "[EMAIL-1] or [PHONE-2]"
    assert driver.adapter.tools_of(agent.agent) == {"find": True, "later": True}


def test_an_agent_without_the_adapter_shows_its_unchecked_tools(driver, gate_for, model):
    find, send = support_tools([])
    agent = driver(model.url, [gate_for().tool(find), send]).plain()
    assert driver.adapter.tools_of(agent) == {"find": True, "send": False}


def test_a_tools_error_is_masked_and_its_send_is_not_repeated(driver, gate_for, model):
    gate, tries = gate_for(), []

    def send(to: str, body: str) -> str:
        """Send a mail."""
        tries.append(to)
        raise TimeoutError(f"No answer from {to}")

    model.script = [FIND, SEND, SEND]
    agent = driver(model.url, [support_tools([])[0], send])
    with gate.run(kim):
        try:
            told = agent.ask("Write to our gold customer.")
        except Exception as error:
            told = str(error)
    assert "may have been sent" in told and EMAIL not in told + agent.kept()
    assert tries == [EMAIL] and len(gate.operations("unknown")) == 1


def test_a_model_that_cannot_be_guarded_is_refused(driver, gate_for, model):
    with gate_for().run(kim), pytest.raises(EgressPolicyError, match="model_not_guarded"):
        driver(model.url, [], unguardable=True).ask(f"Call {PHONE}")
    assert model.requests == []


def test_nothing_runs_outside_a_run_or_to_another_vendor(driver, gate_for, model):
    with pytest.raises(EgressPolicyError, match="no_run"):
        driver(model.url, []).ask("Hello")
    with gate_for().run(kim), pytest.raises(EgressPolicyError, match="provider_not_allowed"):
        driver(model.url.replace("/v1", "/other"), []).ask("Hello")
    assert model.requests == []
