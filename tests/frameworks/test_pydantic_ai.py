import asyncio

from pydantic_ai import Agent, DeferredToolResults, FunctionToolset, ModelRetry, RunContext
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from exitgate.integrations.pydantic_ai import Exitgate
from tests.frameworks.drivers import PydanticAI
from tests.frameworks.test_promises import FIND, SEND, allowed, assert_no_originals, support_tools
from tests.support import EMAIL, kim


def test_a_fallback_an_anthropic_model_and_a_websocket_setting_are_guarded(gate_for, model):
    openai = OpenAIProvider(base_url=model.url, api_key="none")
    anthropic = AnthropicProvider(base_url=model.url.removesuffix("/v1"), api_key="none")
    models = [
        FallbackModel(PydanticAI(model.url, []).model),
        OpenAIResponsesModel("m", provider=openai, settings={"openai_transport": "websocket"}),
        AnthropicModel("m", provider=anthropic, settings={"max_tokens": 100}),
    ]
    agent = Agent(capabilities=[Exitgate()], instructions=f"You work for {EMAIL}.")
    with gate_for().run(kim):
        assert [asyncio.run(agent.run("Hi", model=one)).output for one in models] == ["Hi"] * 3
    assert model.received.count("You work for [EMAIL-1].") == 3
    assert_no_originals(model.received)


def test_a_toolset_given_for_one_run_is_checked_once_and_its_retry_masked(gate_for, model):
    gate, model.script = gate_for(), [[("crm_find", FIND[0][1])]]

    @gate.tool
    def find(context: RunContext, query: str) -> str:
        raise ModelRetry(f"Ask {EMAIL} about {context.tool_name}")

    driver = PydanticAI(model.url, [])
    with gate.run(kim):
        told = driver.ask("Who?", toolsets=[FunctionToolset([find]).prefixed("crm")])
    assert "Ask [EMAIL-1] about find" in told
    assert allowed(gate) == ["chat", "find", "chat"]
    assert_no_originals(driver.kept())


def test_a_no_from_a_handler_inside_the_run_leaves_nothing_to_approve(gate_for, model):
    gate, sent, model.script = gate_for("always"), [], [FIND, SEND]

    def deny(context, requests):
        return DeferredToolResults(approvals={c.tool_call_id: False for c in requests.approvals})

    agent = PydanticAI(model.url, support_tools(sent)).plain(
        Exitgate(), HandleDeferredToolCalls(deny)
    )
    with gate.run(kim):
        asyncio.run(agent.run("Write."))
    assert sent == [] and len(gate.operations("rejected")) == 1
