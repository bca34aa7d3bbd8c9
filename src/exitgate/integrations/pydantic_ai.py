"""Pydantic AI: `Agent(..., capabilities=[Exitgate()])`."""

import asyncio
import copy
import dataclasses
import json
from collections.abc import Callable
from typing import Any

from pydantic_ai import Agent, CallToolsNode, RunContext, ToolDenied, UserPromptNode, exceptions
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from exitgate.errors import ApprovalRequired, EgressPolicyError, ExitgateError, NotSent
from exitgate.exits.tool import Answered
from exitgate.integrations._calls import Call, declaration, masked, withdraw
from exitgate.integrations._models import cannot_guard, checked_client
from exitgate.run import current_run

_HELD = "held_call"


@dataclasses.dataclass
class Exitgate(AbstractCapability[Any]):
    """Guards the agent's prompt, model and tools, in whichever run it is used."""

    model_policy: str | None = None

    def get_ordering(self) -> CapabilityOrdering:
        # So that other capabilities, instrumentation among them, see tokens only.
        return CapabilityOrdering(position="innermost")

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        if isinstance(node, CallToolsNode):
            answers = (node.tool_call_results or {}).items()
            await _withdraw([id for id, answer in answers if isinstance(answer, ToolDenied)])
        if not isinstance(node, UserPromptNode):
            return node
        prompt = await asyncio.to_thread(masked, node.user_prompt)
        return dataclasses.replace(node, user_prompt=prompt)

    async def after_node_run(self, ctx: RunContext[Any], *, node: Any, result: Any) -> Any:
        """A handler that answers inside the run leaves its no only in the messages."""
        if isinstance(node, CallToolsNode):
            parts: Any = (getattr(result, "request", None) or ctx.messages[-1]).parts
            await _withdraw(
                [p.tool_call_id for p in parts if getattr(p, "outcome", "") == "denied"]
            )
        return result

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # A WebSocket would go round the HTTP client that holds the check.
        settings: Any = {**(request_context.model_settings or {}), "openai_transport": "http"}
        return dataclasses.replace(request_context, model_settings=settings)

    def get_wrapper_model(self, model: Model) -> Model:
        guarded: Any = copy.copy(model)
        if isinstance(model, WrapperModel):
            guarded.wrapped = self.get_wrapper_model(model.wrapped)
        elif isinstance(model, FallbackModel):
            guarded.models = list(map(self.get_wrapper_model, model.models))
        else:
            client = checked_client(getattr(model, "client", None), model, self.model_policy)
            provider = guarded._provider = copy.copy(model.provider)
            # With a client of its own, a provider would put that back when it is entered.
            vars(provider).update(_client=client, _own_http_client=None)
            if guarded.client is not client:
                raise cannot_guard(type(model).__name__)
        return guarded  # type: ignore[no-any-return]

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _CheckedToolset(toolset)


def tools_of(agent: Agent[Any, Any]) -> dict[str, bool]:
    """Each function tool of the agent, and whether its calls pass the check."""
    capabilities: list[Any] = []
    agent.root_capability.apply(capabilities.append)
    guarded = any(isinstance(capability, Exitgate) for capability in capabilities)
    toolsets: list[Any] = []
    for toolset in agent.toolsets:
        toolset.apply(toolsets.append)
    return {
        name: guarded or bool(declaration(tool.function))
        for toolset in toolsets
        for name, tool in getattr(toolset, "tools", {}).items()
    }


class _ToolCall(Call):
    signals = {  # noqa: RUF012
        exceptions.ApprovalRequired: NotSent,
        exceptions.CallDeferred: Answered,
        exceptions.ModelRetry: Answered,
        exceptions.ToolFailed: Answered,
    }

    def is_context(self, name: str, value: Any) -> bool:
        return isinstance(value, RunContext)

    def translated(self, error: ExitgateError) -> Exception:
        signal = self.signal
        if isinstance(signal, exceptions.ApprovalRequired | exceptions.CallDeferred):
            return type(signal)(masked(signal.metadata))
        if isinstance(signal, exceptions.ModelRetry):
            return exceptions.ModelRetry(str(error))
        if isinstance(error, ApprovalRequired):
            return exceptions.ApprovalRequired({"approval_id": error.approval_id})
        if signal or isinstance(error, EgressPolicyError):
            return exceptions.ToolFailed(str(error))  # so that the model reads the remedy
        return error


class _CheckedToolset(WrapperToolset[Any]):
    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        async def run(**arguments: Any) -> Any:
            return await self.wrapped.call_tool(name, arguments, ctx, tool)

        function = _function_of(tool)
        key = str(ctx.tool_call_id), name, json.dumps(tool_args, sort_keys=True, default=str)
        call = _ToolCall(
            name, function if function and declaration(function) else run, key, function
        )
        if ctx.tool_call_approved and (held := await asyncio.to_thread(call.waiting)):
            await asyncio.to_thread(call.decide, held, approved=True)
        try:
            if declaration(function):
                with call:
                    return await run(**tool_args)
            return await call.ainvoke(**tool_args)
        except ExitgateError as error:
            if isinstance(error, ApprovalRequired):
                await asyncio.to_thread(_remember, str(ctx.tool_call_id), error.approval_id)
            raise call.translated(error) from None


def _remember(call_id: str, approval_id: str) -> None:
    """A denied call never reaches the toolset, and is known only by the model's id for it."""
    state, key = current_run().scope.state, _held_key(call_id)
    state.transact(lambda: None, lambda tx, _: state.put(tx, _HELD, key, approval_id))


async def _withdraw(call_ids: list[str]) -> None:
    for call_id in call_ids:
        run = current_run()
        if id := await asyncio.to_thread(run.scope.state.get, _HELD, _held_key(call_id)):
            await asyncio.to_thread(withdraw, run, id)


def _held_key(call_id: str) -> str:
    scope = current_run().scope
    return scope.services.vault.keyring.digest(_HELD, scope.state.key, call_id)


def _function_of(tool: Any) -> Callable[..., Any] | None:
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return getattr(schema, "function", None)
