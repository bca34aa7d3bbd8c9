"""The OpenAI Agents SDK: import `Runner` from here."""

import asyncio
import copy
import dataclasses
from functools import cache
from typing import Any

import agents
from agents import (
    Agent,
    FunctionTool,
    Handoff,
    Model,
    ModelProvider,
    RunConfig,
    RunContextWrapper,
    RunState,
)

from exitgate.errors import ConfigError, EgressPolicyError
from exitgate.integrations._calls import declaration, masked, operation_of, withdraw
from exitgate.integrations._models import cannot_guard, checked_client, is_checked
from exitgate.integrations._openai_tools import call_key, check_calls
from exitgate.run import current_run

_OVER_HTTP = agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel
#: The vendor runs these, so the model policy's `vendor_tools` decides on them.
_HOSTED = (
    agents.WebSearchTool,
    agents.FileSearchTool,
    agents.HostedMCPTool,
    agents.CodeInterpreterTool,
    agents.ImageGenerationTool,
    agents.ToolSearchTool,
)


class Runner(agents.Runner):
    """The SDK's runner, with the input, models and tools of every agent that it meets guarded.

    Subclass it to set `model_policy`.
    """

    model_policy: str | None = None

    @classmethod
    async def run(cls, starting_agent: Any, input: Any, **options: Any) -> Any:
        arguments, options = await asyncio.to_thread(cls._guarded, starting_agent, input, options)
        return await super().run(*arguments, **options)

    @classmethod
    def run_sync(cls, starting_agent: Any, input: Any, **options: Any) -> Any:
        arguments, options = cls._guarded(starting_agent, input, options)
        return super().run_sync(*arguments, **options)

    @classmethod
    def run_streamed(cls, starting_agent: Any, input: Any, **options: Any) -> Any:  # type: ignore[override]
        arguments, options = cls._guarded(starting_agent, input, options)
        return super().run_streamed(*arguments, **options)

    @classmethod
    def _guarded(cls, agent: Any, input: Any, options: dict[str, Any]) -> tuple[Any, Any]:
        config = options.get("run_config") or RunConfig()
        config = RunConfig(**config) if isinstance(config, dict) else copy.copy(config)
        _configure(config, cls.model_policy)
        _guard(agent, cls.model_policy, set())
        if isinstance(input, RunState):  # it was loaded before any of this was guarded
            _guard(input._current_agent or agent, cls.model_policy, set())
            for pending in getattr(input._last_processed_response, "functions", ()):
                _guard_tool(pending.function_tool, cls.model_policy, set())
            _withdraw_rejected(input)
        return (agent, _masked_input(input)), options | {"run_config": config}


def approval_id(interruption: agents.ToolApprovalItem) -> str | None:
    """For `gate.approval` and `gate.approve`, inside the run. None if the gate holds nothing."""
    key = call_key(interruption.call_id, interruption.name, interruption.arguments)
    id, state = operation_of(current_run(), key)
    return id if state else None


def tools_of(agent: Agent[Any]) -> dict[str, bool]:
    """Each tool of the agent, and whether its calls pass the check. Ask after it has run."""
    guarded = isinstance(agent, _Guarded)
    return {
        t.name: guarded or bool(declaration(getattr(t, "__wrapped__", None))) for t in agent.tools
    }


def _withdraw_rejected(state: RunState[Any]) -> None:
    """The SDK answers for a rejected call itself, so the tool never hears of the no."""
    for item in state.get_interruptions():
        owner, own = state._find_nested_approval_state(item) or (state, item)
        if not (owner._context and own.name and own.call_id):
            continue
        status = owner._context.get_approval_status(own.name, own.call_id, existing_pending=own)
        if status is False and (id := approval_id(item)):
            withdraw(current_run(), id)


def _masked_input(input: Any) -> Any:
    if not isinstance(input, list):
        return masked(input) if isinstance(input, str) else input
    # A model's own turns hold signatures that must stay exact, and were masked as they came.
    ours = [item.get("role", "assistant") != "assistant" or "output" in item for item in input]
    new = iter(masked([item for item, wanted in zip(input, ours, strict=True) if wanted]))
    return [next(new) if wanted else item for item, wanted in zip(input, ours, strict=True)]


@dataclasses.dataclass
class _Provider(ModelProvider):
    inner: ModelProvider
    model_policy: str | None

    def get_model(self, model_name: str | None) -> Model:
        return _model(self.inner.get_model(model_name), self.model_policy)


def _model(model: Any, model_policy: str | None) -> Model:
    if type(model) not in _OVER_HTTP:
        raise cannot_guard(type(model).__name__)
    if is_checked(model._client):
        return model  # type: ignore[no-any-return]
    guarded = copy.copy(model)
    guarded._client = checked_client(model._get_client(), model, model_policy)
    return guarded  # type: ignore[no-any-return]


def _configure(config: RunConfig, model_policy: str | None) -> None:
    if not isinstance(config.model_provider, _Provider):
        config.model_provider = _Provider(config.model_provider, model_policy)
    if isinstance(config.model, Model):
        config.model = _model(config.model, model_policy)
    config.trace_include_sensitive_data = False  # traces go to OpenAI, past the model policy


class _Guarded(Agent[Any]):
    exitgate_model_policy: str | None

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Any]:
        """The SDK calls this before each turn, so whatever was added since is guarded too."""
        _guard(self, self.exitgate_model_policy, set())
        for tool in (tools := await super().get_all_tools(run_context)):
            _guard_tool(tool, self.exitgate_model_policy, set())
        return tools


@cache
def _guarded_class(base: type, model_policy: str | None) -> type:
    return type(base.__name__, (_Guarded, base), {"exitgate_model_policy": model_policy})


def _guard(agent: Any, model_policy: str | None, seen: set[int]) -> None:
    """In place, since a saved `RunState` finds its agents and tools again by themselves."""
    if id(agent) in seen:
        return
    seen.add(id(agent))
    if not isinstance(agent, _Guarded):
        base: Any = type(agent)
        agent.__class__ = _guarded_class(base, model_policy)
    elif agent.exitgate_model_policy != model_policy:
        raise ConfigError("An agent has one model policy. Make another agent for this one.")
    if isinstance(agent.model, Model):
        vars(agent)["model"] = _model(agent.model, model_policy)
    for tool in agent.tools:
        _guard_tool(tool, model_policy, seen)
    for target in agent.handoffs:
        if isinstance(target, Handoff):
            _guard_handoff(target, model_policy)
            target = target._agent_ref and target._agent_ref()
        if target:
            _guard(target, model_policy, seen)


def _guard_handoff(handoff: Handoff[Any, Any], model_policy: str | None) -> None:
    choose = handoff.on_invoke_handoff

    async def hand_over(context: RunContextWrapper[Any], arguments: str) -> Any:
        _guard(agent := await choose(context, arguments), model_policy, set())
        return agent

    if choose.__module__ != __name__:
        handoff.on_invoke_handoff = hand_over


def _guard_tool(tool: Any, model_policy: str | None, seen: set[int]) -> None:
    if isinstance(tool, _HOSTED):
        return
    if not isinstance(tool, FunctionTool):
        remedy = f"A {type(tool).__name__} cannot be checked. Write it as a function tool."
        raise EgressPolicyError("tool_not_guarded", remedy)
    if tool._agent_instance is None:
        check_calls(tool)
        return
    # An agent as a tool stays inside the run: it is guarded itself, and speaks in tokens.
    _guard(tool._agent_instance, model_policy, seen)
    if tool._resolve_agent_tool_run_config and (own := tool._resolve_agent_tool_run_config(None)):
        _configure(own, model_policy)
