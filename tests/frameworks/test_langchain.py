import asyncio

import pytest
from langchain.agents.middleware import wrap_model_call
from langchain.tools import ToolRuntime
from langchain_anthropic import ChatAnthropic
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, create_retriever_tool
from langchain_openai import ChatOpenAI
from langgraph.types import Command, interrupt

from exitgate import EgressPolicyError
from exitgate.integrations.langchain import create_agent, guard
from tests.frameworks.drivers import AsyncLangChain, LangChain, LangGraph
from tests.frameworks.test_promises import FIND, RESTORED, SEND, assert_no_originals, support_tools
from tests.support import EMAIL, PHONE, kim


@pytest.mark.parametrize("driver", [LangChain, AsyncLangChain])
def test_a_tool_class_and_a_retriever_leave_no_original_in_a_trace(driver, gate_for, model):
    class Lookup(BaseTool):
        def _run(self, query: str, run_manager=None) -> str:
            return EMAIL

    class Notes(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            return [Document(f"Call {PHONE}")]

    tools = [Lookup(name="find", description="Find."), create_retriever_tool(Notes(), "notes", ".")]
    model.script = [FIND, [("notes", {"query": "gold"})]]
    agent = driver(model.url, tools)
    with gate_for().run(kim):
        assert agent.ask("Who?") == "Call [PHONE-1]"
    assert_no_originals(agent.kept())


def test_a_tool_may_use_its_runtime_and_update_the_state(gate_for, model):
    def hand_over(runtime: ToolRuntime) -> Command:
        """Pass the conversation on."""
        note = ToolMessage(f"Call {PHONE}", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [*runtime.state["messages"], note]})

    gate, model.script = gate_for(), [FIND, [("hand_over", {})]]
    agent = LangChain(model.url, [support_tools([])[0], gate.tool(hand_over)])
    with gate.run(kim):
        assert agent.ask("Who?") == "Call [PHONE-1]"
    assert "[EMAIL-1]" in model.requests[-1]
    assert_no_originals(agent.kept())


def test_a_tools_own_interrupt_is_masked_and_resumes(gate_for, model):
    sent, model.script = [], [FIND, SEND]

    def send(to: str, body: str) -> str:
        """Send a mail."""
        if interrupt({"approval_id": f"Really write to {to}?"}):
            sent.append((to, body))
        return "Done"

    agent = LangChain(model.url, [support_tools([])[0], send])
    with gate_for().run(kim):
        agent.ask("Write.")
        assert agent.held == ["Really write to [EMAIL-1]?"]
        assert agent.resume(True) == "Done"
    assert sent == [RESTORED]
    assert_no_originals(agent.kept())


def test_a_node_that_starts_again_repeats_no_send_and_a_yes_names_its_call(make_gate, model):
    gate = make_gate(f"""
        providers: {{chat: {{api: openai, url: "{model.url}"}}}}
        tools:
          note: {{sink: notify, allow: "*", approval: never}}
          send: {{sink: notify, allow: "*", approval: always}}
        """)
    sent = []

    def note(text: str) -> str:
        """Post a note."""
        sent.append(text)
        return "Noted"

    model.script = [[("note", {"text": "Hi"}), ("send", {"to": "support", "body": "Hello"})]]
    agent = LangGraph(model.url, [note, support_tools(sent)[1]])
    with gate.run(kim):
        agent.ask("Go.")
        (id,) = agent.held
        agent.resume(True)
        assert sent == ["Hi"] and agent.held == [id]
        agent.resume({id: True})
    assert sent == ["Hi", ("support", "Hello")]


def test_a_no_beats_an_earlier_yes_from_the_queue(gate_for, model):
    gate, sent, model.script = gate_for("always"), [], [FIND, SEND]
    agent = LangChain(model.url, support_tools(sent))
    with gate.run(kim):
        agent.ask("Write.")
        gate.approve(agent.held[0], by=kim)
        assert "approval_rejected" in agent.resume({"decisions": [{"type": "reject"}]})
    assert sent == []


def test_a_graph_refuses_a_model_that_was_not_guarded(gate_for, model):
    graph = guard(LangGraph(model.url, []).plain())
    with gate_for().run(kim), pytest.raises(EgressPolicyError, match="model_not_guarded"):
        graph.invoke({"messages": "Hello"}, {"configurable": {"thread_id": "1"}})
    assert model.requests == []


def test_a_model_that_middleware_swaps_in_is_guarded_while_streaming(gate_for, model):
    other = ChatOpenAI(model="m", base_url=model.url, api_key="none")
    swap = wrap_model_call(lambda request, handler: handler(request.override(model=other)))
    agent = create_agent(LangChain(model.url, []).model, middleware=[swap], system_prompt=EMAIL)
    with gate_for().run(kim):
        chunks = agent.stream({"messages": f"Call {PHONE}"}, stream_mode="messages")
        assert "".join(chunk.content for chunk, _ in chunks) == "Call [PHONE-1]"
    assert_no_originals(model.received)


def test_an_anthropic_model_is_guarded(gate_for, model):
    claude = ChatAnthropic(model="m", base_url=model.url.removesuffix("/v1"), api_key="none")
    with gate_for().run(kim):
        assert guard(claude).invoke(f"Write to {EMAIL}").content == "Write to [EMAIL-1]"
    assert_no_originals(model.received)


def test_events_and_state_updates_hold_no_original(gate_for, model):
    driver, model.script = LangChain(model.url, support_tools([])), [FIND]

    async def events():
        stream = driver.agent.astream_events({"messages": f"Call {PHONE}"}, driver.config)
        return repr([event async for event in stream])

    with gate_for().run(kim):
        seen = asyncio.run(events())
        driver.agent.update_state(driver.config, {"messages": [("user", f"Or write to {EMAIL}")]})
    assert "Or write to [EMAIL-1]" in driver.kept()
    assert_no_originals(seen + driver.kept())


def test_a_pause_resumes_only_in_its_own_run(gate_for, model):
    gate, sent, model.script = gate_for("always"), [], [FIND, SEND]
    agent = LangChain(model.url, support_tools(sent))
    with gate.run(kim, "first"):
        agent.ask("Write.")
    with gate.run(kim, "second") as run, pytest.raises(EgressPolicyError, match="other_run"):
        run.read("someone.else@example.com", "crm")
        agent.resume(True)
    assert sent == []
    with gate.run(kim, "first"):
        agent.resume(True)
    assert sent == [RESTORED]
