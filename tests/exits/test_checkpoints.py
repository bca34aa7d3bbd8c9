import json
import time

import langchain.agents
import pytest
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from exitgate import EgressPolicyError, current_run
from exitgate.integrations.checkpoints import CheckpointSerializer, guard_checkpointer
from exitgate.integrations.langchain import create_agent
from exitgate.testing import assert_tools_checked
from tests.support import EMAIL, OTHER_PHONE, PHONE, eve, kim

THREAD = {"configurable": {"thread_id": "1"}}
SIGNATURE = "EqQBCkYIBxgCKkDZq8Lw3Nc7Tb1Yh5Rk9Vd2Xf6+4111111111111111/Zq8Lw3Nc7Tb1Yh5Rk9Vd2Xf6=="


def look_up(state):
    phone = current_run().read(PHONE, source="crm")
    thought = {"type": "thinking", "thinking": "Falcon merger", "signature": SIGNATURE}
    return {"messages": [AIMessage([thought, f"Call {phone} or {EMAIL}"])]}


def confirm(state):
    return {"messages": [AIMessage(interrupt({"ask": "Go on?"}))]}


@pytest.fixture
def graph():
    builder = StateGraph(MessagesState).add_sequence([look_up, confirm]).add_edge(START, "look_up")
    return builder.compile(checkpointer=guard_checkpointer(InMemorySaver()))


def test_a_graph_resumes_in_a_later_run_with_its_tokens_and_labels(make_gate, graph):
    gate = make_gate()
    with gate.run(kim):
        assert graph.invoke({"messages": ["Hello"]}, THREAD)["__interrupt__"]
    saver = graph.checkpointer
    stored = repr([saver.storage, saver.writes, saver.blobs])
    assert "exitgate" in stored and not any(text in stored for text in ("Falcon", "Call", EMAIL))

    with gate.run(kim) as later:
        later.read(OTHER_PHONE, source="user")
        _, found, confirmed = graph.invoke(Command(resume="Yes"), THREAD)["messages"]
    thought, text = found.content
    assert (thought["signature"], confirmed.content) == (SIGNATURE, "Yes")
    assert text == "Call [PHONE-2] or [EMAIL-1]"
    assert later.answer(text).view(kim) == f"Call {PHONE} or {EMAIL}"
    assert "TENANT_PRIVATE" in later.labels


def test_nodes_that_end_in_other_threads_are_saved_in_their_own_run(make_gate):
    def slow(state):
        time.sleep(0.05)
        return look_up(state)

    builder = StateGraph(MessagesState).add_node("a", slow).add_node("b", slow)
    builder.add_edge(START, "a").add_edge(START, "b")
    graph, gate = builder.compile(guard_checkpointer(InMemorySaver())), make_gate()
    for user in (kim, eve):
        thread = {"configurable": {"thread_id": user.name}}
        with gate.run(user):
            graph.invoke({"messages": ["Hello"]}, thread)
            *_, last = messages = graph.get_state(thread).values["messages"]
        assert (len(messages), last.content[1]) == (3, "Call [PHONE-1] or [EMAIL-1]")


def test_a_guarded_agent_keeps_its_history_as_the_model_saw_it(make_gate, model):
    gate = make_gate(f"providers: {{fake: {{api: openai, url: '{model.url}'}}}}")

    def find_customer() -> str:
        """The customer's details."""
        return f"Call {PHONE}"

    chat = ChatOpenAI(model="m", base_url=model.url, api_key="none")
    saver = guard_checkpointer(InMemorySaver())
    agent = create_agent(chat, [find_customer], checkpointer=saver)
    model.call("find_customer")
    for question in (f"Who is {EMAIL}?", "Thanks"):
        with gate.run(kim, id="a"):
            agent.invoke({"messages": [{"role": "user", "content": question}]}, THREAD)
    _, before, after = (json.loads(body)["messages"] for body in model.requests)
    assert after[:3] == before and before[2]["content"] == "Call [PHONE-1]"

    assert_tools_checked(gate, agent)
    with pytest.raises(AssertionError, match="find_customer does not pass the check"):
        assert_tools_checked(gate, langchain.agents.create_agent(chat, [find_customer]))


def test_a_checkpoint_opens_only_in_its_tenant_and_until_its_run_is_forgotten(store, make_gate):
    gate, serde = make_gate(), CheckpointSerializer()
    with gate.run(kim, id="a"):
        saved = serde.dumps_typed({EMAIL: [f"Call {PHONE}", b"Bytes", 3, 4111111111111111]})
        assert serde.loads_typed(serde.dumps_typed(b"Raw")) == b"Raw"
    gate.forget(value=PHONE)
    with gate.run(kim, id="a"):
        assert serde.loads_typed(saved) == {
            "[EMAIL-1]": ["Call [PHONE-1]", b"Bytes", 3, "[CARD-1]"]
        }
        with pytest.raises(EgressPolicyError, match="state_unreadable"):
            serde.loads_typed((saved[0], saved[1][:-1]))
    with gate.run(eve), pytest.raises(EgressPolicyError, match="other_tenant"):
        serde.loads_typed(saved)
    gate.forget(run="a")
    with gate.run(kim), pytest.raises(EgressPolicyError, match="state_unreadable"):
        serde.loads_typed(saved)
