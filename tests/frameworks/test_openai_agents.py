import asyncio
import sys

import agents
import pytest
from agents.mcp import MCPServerStdio
from openai import AsyncOpenAI

from exitgate import EgressPolicyError
from exitgate.integrations.openai_agents import Runner
from tests.frameworks.drivers import OpenAIAgents
from tests.frameworks.test_promises import FIND, SEND, assert_no_originals, support_tools
from tests.mcp_proxy import crm
from tests.mcp_proxy.conftest import received
from tests.support import EMAIL, NAME, kim


def test_a_model_named_by_text_is_guarded_on_the_responses_api(gate_for, model):
    driver, model.script = OpenAIAgents(model.url, support_tools([])), [FIND]
    client = AsyncOpenAI(base_url=model.url, api_key="none")
    config = {"model": "m", "model_provider": agents.OpenAIProvider(openai_client=client)}
    driver.agent.instructions = f"You work for {EMAIL}."
    with gate_for().run(kim):
        result = asyncio.run(Runner.run(driver.agent, "Who?", run_config=config))
    assert "[PERSON-1]" in result.final_output and '"input"' in model.received
    assert_no_originals(model.received + driver.kept())


@pytest.mark.parametrize("how", ["transfer_to_support", "ask_support"])
def test_an_agent_reached_by_handoff_or_as_a_tool_is_guarded(how, gate_for, model):
    inner, outer = OpenAIAgents(model.url, support_tools([])), OpenAIAgents(model.url, [])
    outer.agent.name, inner.agent.instructions = "triage", f"You work for {EMAIL}."
    if how == "ask_support":
        inner.agent.tool_use_behavior = "stop_on_first_tool"
        inner.agent.tools = [agents.function_tool(lambda input: EMAIL, name_override=how)]
        outer.agent.tools = [inner.agent.as_tool(how, "Ask support.")]
        model.script = [[(how, {"input": "Who?"})]]
    else:
        outer.agent.handoffs = [agents.handoff(inner.agent)]
        model.script = [[(how, {})], FIND]
    with gate_for().run(kim):
        assert "[EMAIL-1]" in outer.ask("Who?")
    assert_no_originals(model.received + outer.kept())


def test_a_held_tool_may_take_the_context_while_streaming(gate_for, model):
    gate, sent, model.script = gate_for("always"), [], [FIND, SEND]

    @gate.tool
    async def send(context: agents.RunContextWrapper, to: str, body: str) -> str:
        sent.append((context.context, body))
        return "Sent"

    async def stream(input, **options):
        result = Runner.run_streamed(agent, input, **options)
        events = repr([event async for event in result.stream_events() if "raw" in event.type])
        assert EMAIL not in events
        return result

    agent = OpenAIAgents(model.url, [support_tools([])[0], send]).agent
    with gate.run(kim):
        state = (result := asyncio.run(stream("Write.", context="desk"))).to_state()
        state.approve(*result.interruptions)
        assert asyncio.run(stream(state)).final_output == "Sent"
    assert sent == [("desk", f"Hello {NAME}")]


@pytest.mark.parametrize("nested", [False, True])
def test_a_standing_no_leaves_nothing_to_approve(gate_for, model, nested):
    gate, sent = gate_for("always"), []
    model.script = [[("send", {"to": "a@example.com", "body": body})] for body in "12"]
    agent = OpenAIAgents(model.url, support_tools(sent)).agent
    if nested:  # one script serves both agents, and the inner one starts at its second turn
        model.script[0] = [("ask", {"input": "Go"})]
        history = [{"role": "assistant", "content": "Hi"}, {"role": "user", "content": "Go"}]
        ask = agent.as_tool("ask", "Ask support.", input_builder=lambda _: history)
        agent = agent.clone(name="triage", tools=[ask], tool_use_behavior="stop_on_first_tool")
    with gate.run(kim):
        state = (result := asyncio.run(Runner.run(agent, "Write."))).to_state()
        state.reject(*result.interruptions, always_reject=True, rejection_message="Not today")
        assert asyncio.run(Runner.run(agent, state)).final_output == "Not today"
    assert sent == [] and gate.operations("held") == [] and gate.operations("rejected")


def test_a_tools_own_need_for_approval_stands(gate_for, model):
    sent, model.script = [], [FIND, SEND]
    driver = OpenAIAgents(model.url, support_tools(sent))
    driver.agent.tools[1].needs_approval = True
    with gate_for().run(kim):
        driver.ask("Write.")
    assert driver.held == [None] and sent == []


def test_a_tool_that_cannot_be_checked_is_refused(gate_for, model):
    driver = OpenAIAgents(model.url, [])
    driver.agent.tools = [agents.LocalShellTool(executor=lambda request: "")]
    with gate_for().run(kim), pytest.raises(EgressPolicyError, match="tool_not_guarded"):
        driver.ask("Hello")
    assert model.requests == []


def test_the_tools_of_an_agents_own_mcp_server_are_checked(gate_for, model):
    driver, model.script = OpenAIAgents(model.url, []), [FIND, SEND]
    command = {"command": sys.executable, "args": [crm.__file__, "crm.log"]}

    async def converse():
        async with MCPServerStdio(command, client_session_timeout_seconds=60) as server:
            driver.agent.mcp_servers = [server]
            saved = (await Runner.run(driver.agent, "Write.")).to_state().to_string()
            state = await agents.RunState.from_string(driver.agent, saved)
            state.approve(*state.get_interruptions())
            return (await Runner.run(driver.agent, state)).to_state().to_string()

    with gate_for("always").run(kim):
        assert_no_originals(asyncio.run(converse()) + driver.kept() + model.received)
    assert received()[-1]["arguments"] == {"to": EMAIL, "body": f"Hello {NAME}"}
