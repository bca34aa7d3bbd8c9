"""An Agents SDK function tool with the check round it, and `needs_approval` for approval."""

import asyncio
import copy
import json
from typing import Any

from agents import FunctionTool, ModelBehaviorError, RunContextWrapper
from agents.tool import with_function_tool_failure_error_handler
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval

from exitgate.errors import ApprovalRequired, EgressPolicyError, OutcomeUnknown
from exitgate.integrations._calls import Call, declaration


def call_key(id: str | None, name: str | None, arguments: str | None) -> tuple[str, ...]:
    return str(id), str(name), json.dumps(_parsed(arguments or ""))


def check_calls(tool: FunctionTool) -> None:
    if not isinstance(getattr(tool.needs_approval, "__self__", None), _Checked):
        checked = _Checked(copy.copy(tool))
        invoker: Any = with_function_tool_failure_error_handler(checked.invoke, lambda *_: None)
        tool.on_invoke_tool = invoker.__agents_bind_function_tool__(tool)
        tool.needs_approval = checked.needs_approval


class _ToolCall(Call):
    def is_context(self, name: str, value: Any) -> bool:
        return isinstance(value, RunContextWrapper)


class _Checked:
    def __init__(self, tool: FunctionTool) -> None:
        self._tool = tool
        self._function: Any = getattr(tool, "__wrapped__", None)
        # Beneath the SDK's error handler, which would make a failed send look like a result.
        self._invoke: Any = getattr(tool.on_invoke_tool, "_invoke_tool_impl", tool.on_invoke_tool)

    async def needs_approval(
        self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
    ) -> bool:
        text = json.dumps(arguments)
        try:
            call, args, kwargs = self._call(context, call_id, text)
        except ModelBehaviorError:
            return False  # the call will fail in the same way, and tell the model
        held = await asyncio.to_thread(call.hold, *args, **kwargs)
        own = await evaluate_function_tool_approval(self._tool, context, text, call_id)
        return held or own.outcome != "invoke"

    async def invoke(self, context: ToolContext[Any], text: str) -> Any:
        call, _, kwargs = self._call(context, context.tool_call_id, text)
        # The SDK runs a call that it paused only after a yes.
        if held := await asyncio.to_thread(call.waiting):
            await asyncio.to_thread(call.decide, held, approved=True)
        try:
            if not declaration(self._function):
                return await call.ainvoke(**kwargs)
            with call:
                return await self._invoke(context, text)
        except ApprovalRequired as error:
            return f"approval_required: Nothing was sent. It waits as {error.approval_id}."
        except (EgressPolicyError, OutcomeUnknown) as error:
            return str(error)  # so that the model reads the remedy

    def _call(
        self, context: RunContextWrapper[Any], call_id: str, text: str
    ) -> tuple[Call, list[Any], dict[str, Any]]:
        """The call, and the arguments that its function will get."""

        async def run(**final: Any) -> Any:
            return await self._invoke(context, json.dumps(final))

        tool, invoker, arguments = self._tool, self._tool.on_invoke_tool, _parsed(text)
        prepared = self._function and invoker.prepare_arguments(text, tool.name)  # type: ignore[attr-defined]
        key = call_key(call_id, tool.name, text)
        if not (own := declaration(self._function)):
            return _ToolCall(tool.name, run, key, self._function), [], arguments
        first = next(iter(own.signature.parameters), None)
        takes_context = first and first not in tool.params_json_schema.get("properties", ())
        args = [context, *prepared.args] if takes_context else prepared.args
        return _ToolCall(tool.name, self._function, key), args, prepared.kwargs


def _parsed(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text or "{}").items())
    except ValueError, AttributeError:
        raise ModelBehaviorError("A tool's arguments must be a JSON object.") from None
