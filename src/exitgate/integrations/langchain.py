"""LangChain and LangGraph: `create_agent` for an agent, `guard` for a graph and its models."""

import asyncio
import dataclasses
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableBinding
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

from exitgate.errors import ConfigError
from exitgate.integrations._calls import declaration, masked
from exitgate.integrations._langchain_tools import GUARDED, OnlyGuardedModels, checked, functions_of
from exitgate.integrations._models import cannot_guard, checked_client

Graph = CompiledStateGraph[Any, Any, Any, Any]


def create_agent(
    *args: Any, middleware: Sequence[Any] = (), model_policy: str | None = None, **options: Any
) -> Graph:
    """`langchain.agents.create_agent`, with its input, model and tools guarded."""
    from langchain import agents  # LangGraph alone does not bring this package
    from langchain.agents.middleware import AgentMiddleware

    class Exitgate(AgentMiddleware):
        def wrap_model_call(self, request: Any, handler: Any) -> Any:
            return handler(request.override(model=_model(request.model, model_policy)))

        async def awrap_model_call(self, request: Any, handler: Any) -> Any:
            return await self.wrap_model_call(request, handler)

    # Last, so that it gets the model that the other middleware settled on.
    return guard(agents.create_agent(*args, middleware=[*middleware, Exitgate()], **options))


def guard[T](target: T, *, model_policy: str | None = None) -> T:
    """A guarded copy of a chat model or of a compiled graph. Use it inside a run.

    A graph's input is masked, its `ToolNode`s are checked, and an unguarded model in it is refused.
    """
    guarded: Any
    if isinstance(target, CompiledStateGraph):
        if model_policy:
            raise ConfigError("Give `model_policy` to guard(model), not to guard(graph).")
        for node in _tool_nodes(target):
            _guard_node(node)
        guarded = target.with_config(callbacks=[OnlyGuardedModels()])
        guarded.__class__ = _GuardedGraph
    elif isinstance(target, BaseLanguageModel | RunnableBinding):
        guarded = _model(target, model_policy)
    else:
        raise ConfigError(f"Guard a chat model or a compiled graph, not a {type(target).__name__}.")
    return guarded  # type: ignore[no-any-return]


def tools_of(graph: Graph) -> dict[str, bool]:
    """Each tool of the graph's `ToolNode`s, and whether its calls pass the check."""
    return {
        name: hasattr(node, GUARDED) or all(map(declaration, functions_of(tool).values()))
        for node in _tool_nodes(graph)
        for name, tool in node.tools_by_name.items()
    }


class _GuardedGraph(Graph):
    """Input is checkpointed and traced before any node or middleware sees it."""

    def stream(self, input: Any, *args: Any, **options: Any) -> Iterator[Any]:
        return super().stream(_masked_input(input), *args, **options)

    async def astream(self, input: Any, *args: Any, **options: Any) -> AsyncIterator[Any]:
        input = await asyncio.to_thread(_masked_input, input)
        async for chunk in super().astream(input, *args, **options):
            yield chunk

    def astream_events(self, input: Any, *args: Any, **options: Any) -> Any:
        """Its first event repeats the input."""
        return super().astream_events(_masked_input(input), *args, **options)

    def bulk_update_state(self, config: Any, supersteps: Any) -> Any:
        return super().bulk_update_state(config, _masked_updates(supersteps))

    async def abulk_update_state(self, config: Any, supersteps: Any) -> Any:
        supersteps = await asyncio.to_thread(_masked_updates, supersteps)
        return await super().abulk_update_state(config, supersteps)


def _masked_updates(supersteps: Any) -> Any:
    return [[u._replace(values=_masked_input(u.values)) for u in step] for step in supersteps]


def _masked_input(input: Any) -> Any:
    if isinstance(input, Command):
        update = _masked_input(input.update)
        return dataclasses.replace(input, update=update, resume=masked(input.resume))
    if not (isinstance(input, dict) and isinstance(messages := input.get("messages"), list)):
        return masked(input)
    # A model's own turns hold signatures that must stay exact, and were masked as they came.
    new = masked({**input, "messages": [None if isinstance(m, AIMessage) else m for m in messages]})
    pairs = zip(messages, new["messages"], strict=True)
    return new | {"messages": [old if message is None else message for old, message in pairs]}


def _model(model: Any, model_policy: str | None) -> Any:
    if isinstance(model, RunnableBinding):
        return model.model_copy(update={"bound": _model(model.bound, model_policy)})
    if (getattr(model, "metadata", None) or {}).get(GUARDED):
        return model
    if _is(model, "langchain_openai.chat_models.base", "BaseChatOpenAI"):
        root = model.root_client and checked_client(model.root_client, model, model_policy)
        aroot = checked_client(model.root_async_client, model, model_policy)
        clients = {"root_client": root, "client": root and root.chat.completions}
        clients |= {"root_async_client": aroot, "async_client": aroot.chat.completions}
    elif _is(model, "langchain_anthropic", "ChatAnthropic"):
        names = "_client", "_async_client"
        clients = {
            name: checked_client(getattr(model, name), model, model_policy) for name in names
        }
    else:
        raise cannot_guard(type(model).__name__)
    guarded = model.model_copy(update={"metadata": {**(model.metadata or {}), GUARDED: True}})
    vars(guarded).update(clients)
    return guarded


def _is(model: object, module: str, name: str) -> bool:
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def _tool_nodes(graph: Any) -> Iterator[ToolNode]:
    for owner in (graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))):
        for node in getattr(owner, "nodes", {}).values():
            # `with_fallbacks` and `with_retry` keep the node inside a wrapper.
            step = node.bound
            while inner := getattr(step, "runnable", None) or getattr(step, "bound", None):
                step = inner
            if isinstance(step, ToolNode):
                yield step


def _guard_node(node: ToolNode) -> None:
    """Inside the node's other wrappers, so that it gets the tool that they settled on."""
    if hasattr(node, GUARDED):
        return

    def inside(outer: Any) -> Any:
        def wrap(request: Any, execute: Any) -> Any:
            if outer is None:
                return execute(checked(request))
            return outer(request, lambda final: execute(checked(final)))

        return wrap

    if node._awrap_tool_call or not node._wrap_tool_call:
        node._awrap_tool_call = inside(node._awrap_tool_call)
    node._wrap_tool_call = inside(node._wrap_tool_call)
    setattr(node, GUARDED, True)
