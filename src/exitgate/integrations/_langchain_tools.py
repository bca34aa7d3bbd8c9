"""A LangChain tool with the check round its function, and `interrupt` for approval."""

import asyncio
import dataclasses
import functools
import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt
from langsmith import tracing_context

from exitgate.check.reader import Reader
from exitgate.errors import ApprovalRequired, EgressPolicyError, ExitgateError, NotSent
from exitgate.exits.tool import Answered, Unread
from exitgate.integrations._calls import Call, masked

GUARDED = "exitgate"
_PAUSE = "pause"
_DECISIONS = {"approve": True, "reject": False}


class OnlyGuardedModels(BaseCallbackHandler):
    """A graph's nodes are any code at all, so its models are met only as they start."""

    raise_error = run_inline = True

    def on_llm_start(self, *_: Any, metadata: dict[str, Any] | None = None, **__: Any) -> None:
        if not (metadata or {}).get(GUARDED):
            remedy = "Wrap every model that this graph calls: exitgate.integrations.langchain.guard"
            raise EgressPolicyError("model_not_guarded", remedy)

    on_chat_model_start = on_llm_start


def functions_of(tool: BaseTool) -> dict[str, Callable[..., Any]]:
    """By attribute, the code that does the tool's work."""
    if isinstance(tool, StructuredTool | Tool) and (tool.func or tool.coroutine):
        return {name: getattr(tool, name) for name in ("func", "coroutine") if getattr(tool, name)}
    own = [n for n in ("_run", "_arun") if getattr(type(tool), n) is not getattr(BaseTool, n)]
    return {name: getattr(tool, name) for name in own}


def checked(request: ToolCallRequest) -> ToolCallRequest:
    if request.tool is None:
        return request
    if any(getattr(type(request.tool), n) is not getattr(BaseTool, n) for n in ("invoke", "run")):
        remedy = f"{type(request.tool).__name__} cannot be checked. Do its work in `_run`."
        raise EgressPolicyError("tool_not_guarded", remedy)
    tool = request.tool.model_copy()
    for name, function in functions_of(request.tool).items():
        object.__setattr__(tool, name, _wrapped(function, request))
    return request.override(tool=tool)


def _wrapped(function: Callable[..., Any], request: ToolCallRequest) -> Callable[..., Any]:
    def run(*args: Any, **kwargs: Any) -> Any:
        call = _ToolCall(request, function)
        held = call.waiting()
        while True:
            if held and call.pause(held):
                return call.failed(_rejected())
            try:
                with call.running(kwargs):
                    return call.invoke(*args, **kwargs)
            except ExitgateError as error:
                if not isinstance(error, ApprovalRequired):
                    return call.failed(error)
                held = error.approval_id

    async def arun(*args: Any, **kwargs: Any) -> Any:
        call = _ToolCall(request, function)
        held = await asyncio.to_thread(call.waiting)
        while True:
            rejected = await asyncio.to_thread(call.pause, held) if held else False
            if rejected:
                return call.failed(_rejected())
            try:
                with call.running(kwargs):
                    return await call.ainvoke(*args, **kwargs)
            except ExitgateError as error:
                if not isinstance(error, ApprovalRequired):
                    return call.failed(error)
                held = error.approval_id

    return functools.wraps(function)(arun if inspect.iscoroutinefunction(function) else run)


def _rejected() -> EgressPolicyError:
    return EgressPolicyError("approval_rejected", "A person rejected this call.")


class _ToolCall(Call):
    signals = {GraphInterrupt: NotSent, ToolException: Answered}  # noqa: RUF012

    def __init__(self, request: ToolCallRequest, function: Callable[..., Any]) -> None:
        assert request.tool
        self._request, self._tool, asked = request, request.tool, request.tool_call
        # The task's namespace is the same on a replay, and differs if a model reuses a call's id.
        task = request.runtime.config.get("metadata", {}).get("langgraph_checkpoint_ns", "")
        key = task, str(asked["id"]), asked["name"], json.dumps(asked["args"], default=str)
        super().__init__(asked["name"], function, key)
        self._pause_id = self.scope.services.vault.keyring.digest(_PAUSE, *key[:3])

    def waiting(self) -> str:
        """In another run the same tokens stand for other people, and nobody has seen that call."""
        paused_in = self.scope.services.vault.holding(_PAUSE, self._pause_id)
        if paused_in and paused_in.key != self.scope.state.key:
            remedy = "Resume the agent in the run that paused it: gate.run(user, id)."
            raise EgressPolicyError("other_run", remedy)
        return super().waiting()

    def is_context(self, name: str, value: Any) -> bool:
        if name in ("callbacks", "run_manager") and value is None:
            return True
        from_model = name in self._request.tool_call["args"] or name in self._tool.args
        # What a model wrote is JSON. A one-input tool gets it under a name of its own.
        return not from_model and not isinstance(value, str | int | float | tuple | None)

    def readable(self, result: Any) -> Any:
        if not (isinstance(result, Command) and isinstance(result.update, dict)):
            return result
        update, earlier = result.update, set(map(id, self._messages()))

        def read(reader: Reader) -> Any:
            # A handoff passes on the history, whose tokens are the run's own.
            new = reader.value({k: v for k, v in update.items() if k != "messages"}, "result")
            if "messages" in update:
                given = update["messages"]
                new["messages"] = [
                    message if id(message) in earlier else reader.value(message, "result")
                    for message in (given if isinstance(given, list) else [given])
                ]
            return dataclasses.replace(result, update=new)

        return Unread(read)

    def pause(self, id: str) -> bool:
        """Interrupt the graph. On resuming, returns whether the answer was no."""
        name, args = self._request.tool_call["name"], self._request.tool_call["args"]
        description = f"gate.approval({id!r}, by=user) shows exactly what would be sent."
        state = self.scope.state
        state.transact(lambda: None, lambda tx, _: state.put(tx, _PAUSE, self._pause_id, id))
        answer = interrupt(
            {
                "approval_id": id,
                "action_requests": [{"name": name, "args": args, "description": description}],
                "review_configs": [{"action_name": name, "allowed_decisions": [*_DECISIONS]}],
            }
        )
        answers = _answers(answer, id if self._is_alone() else "")
        for named, approved in answers.items():
            self.decide(named, approved)
        return answers.get(id) is False

    def failed(self, error: ExitgateError) -> Any:
        """A refusal is the tool's result, so that the model reads its remedy."""
        if isinstance(self.signal, GraphInterrupt):
            asked = [dataclasses.replace(i, value=masked(i.value)) for i in self.signal.args[0]]
            raise GraphInterrupt(asked) from None
        if self.signal:
            raise ToolException(str(error)) from None
        if not isinstance(error, EgressPolicyError):
            raise error
        call_id = self._request.tool_call["id"]
        message = ToolMessage(
            str(error), tool_call_id=call_id, name=self._tool.name, status="error"
        )
        return (message, None) if self._tool.response_format == "content_and_artifact" else message

    @contextmanager
    def running(self, kwargs: dict[str, Any]) -> Iterator[None]:
        """Whatever a tool runs inside itself, such as a retriever, has originals: trace none."""
        quiet: Any = {"callbacks": [OnlyGuardedModels()]}
        for name, value in kwargs.items():
            if name in self._request.tool_call["args"]:
                continue
            if name in ("callbacks", "run_manager"):
                kwargs[name] = None
            elif isinstance(value, dict) and "configurable" in value:
                kwargs[name] = value | quiet
        outer = var_child_runnable_config.set((var_child_runnable_config.get() or {}) | quiet)
        try:
            with tracing_context(enabled=False):
                yield
        finally:
            var_child_runnable_config.reset(outer)

    def _messages(self) -> list[Any]:
        state = self._request.state
        found = (
            state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
        )
        return found if isinstance(found, list) else []

    def _is_alone(self) -> bool:
        """Calls that share a task take its answers in any order, so a bare yes could go astray."""
        path = self._request.runtime.config.get("metadata", {}).get("langgraph_path", ("",))
        asking = (m for m in reversed(self._messages()) if getattr(m, "tool_calls", None))
        return path[0] == "__pregel_push" or len(getattr(next(asking, None), "tool_calls", ())) == 1


def _answers(answer: Any, id: str) -> dict[str, bool]:
    """By approval id. A bare answer is about `id`; anything else decides nothing."""
    match answer:
        case bool():
            return {id: answer}
        case {"decisions": [{"type": str(decision)}]} if decision in _DECISIONS:
            return {id: _DECISIONS[decision]}
        case dict():
            return {str(key): value for key, value in answer.items() if isinstance(value, bool)}
    return {}
