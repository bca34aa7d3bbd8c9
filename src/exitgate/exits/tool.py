"""The tool exit: clear the arguments, call the tool, settle, and mask what it returns."""

import asyncio
import inspect
import os
import tempfile
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from exitgate import dispatch
from exitgate.check import Checked, Send, intake
from exitgate.check.masker import HANDED_OUT
from exitgate.check.reader import Reader
from exitgate.check.scope import Scope
from exitgate.content.stored_values import freeze
from exitgate.content.tags import Returns
from exitgate.content.values import as_returned, snapshot
from exitgate.dispatch import AlreadySent, Cleared, recovery
from exitgate.errors import (
    ApprovalRequired,
    ConfigError,
    EgressPolicyError,
    ExitgateError,
    NotSent,
    OutcomeUnknown,
    StoreUnavailable,
    ToolError,
    hides_values,
)
from exitgate.policy.tools import Tool
from exitgate.threads import off_loop, pool
from exitgate.users import require_name

#: Given a held call's id, gets it decided if it can, and says whether to try the call again.
Ask = Callable[[str], bool]

_SENDING: ContextVar[ToolCall | None] = ContextVar("exitgate_operation", default=None)


class Answered(Exception):
    """The receiver got the call and answered with an error, so the outcome is known."""


@dataclass(frozen=True)
class Unread:
    """A result that says how to read itself, such as a file in its own format."""

    read: Callable[[Reader], Any]


def current_operation() -> ToolCall:
    """Inside a guarded tool: its operation's `id`, `idempotency_key` and `report`."""
    if (call := _SENDING.get()) is None:
        raise ConfigError("current_operation() works only inside a guarded tool.")
    return call


class ToolCall:
    def __init__(
        self,
        scope: Scope,
        tool: Tool,
        arguments: Mapping[str, Any],
        *,
        operation_id: str | None = None,
        held_files: Mapping[str, bytes] | None = None,
        ask: Ask | None = None,
        returns: Returns = Returns(),  # noqa: B008
    ) -> None:
        """With `held_files`, this resumes the held call `operation_id`."""
        if operation_id is not None:
            require_name(operation_id, "An operation id")
        self.scope, self._given_id, self._ask = scope, operation_id, ask
        self._returns = returns
        self._send = Send(
            tool=tool,
            arguments={name: snapshot(value) for name, value in arguments.items()},
            held_files=held_files or {},
            resumes=held_files is not None,
        )
        self._kept: dict[str, Any] = {}
        self._handed_out: set[str] = set()
        self._copies = ExitStack()
        self._clearing, self._abandoned = threading.Lock(), False
        self._cleared: Cleared

    @property
    def id(self) -> str:
        return self._cleared.id

    @property
    def checked(self) -> Checked:
        return self._cleared.checked

    @property
    def idempotency_key(self) -> str:
        return recovery.idempotency_key(self.scope.services, self.scope.state.tenant, self.id)

    def report(self, request_id: str) -> None:
        """Store the provider's id for this request at once, for reconciling after a crash."""
        self._kept["request_id"] = str(request_id)
        if self._cleared.tracked:
            dispatch.finish(self.scope, self._cleared, "committed", **self._kept)

    def run(self, function: Callable[[dict[str, Any]], Any]) -> Any:
        try:
            self._clear()
        except AlreadySent as earlier:
            return earlier.result
        try:
            with self._inside():
                result = snapshot(function(self._final_arguments()))
        except BaseException as error:
            raise self._failed(error) from None
        # An async function under a plain decorator has not done its work yet.
        return (
            self._awaited(lambda: result) if inspect.isawaitable(result) else self._finished(result)
        )

    async def arun(self, function: Callable[[dict[str, Any]], Awaitable[Any]]) -> Any:
        try:
            await off_loop(self._clear)
        except AlreadySent as earlier:
            return earlier.result
        except asyncio.CancelledError:
            self._abandoned = True
            pool().submit(self._give_back)
            raise
        return await self._awaited(lambda: function(self._final_arguments()))

    @hides_values
    async def _awaited(self, start: Callable[[], Awaitable[Any]]) -> Any:
        try:
            with self._inside():
                result = await start()
                if inspect.isasyncgen(result):
                    result = [item async for item in result]
                result = snapshot(result)
        except BaseException as error:
            raise await off_loop(self._failed, error) from None
        return await off_loop(self._finished, result)

    def _clear(self) -> None:
        with self._clearing:
            try:
                self._commit(self._send, self._given_id)
            except ApprovalRequired as held:
                if not (self._ask and self._ask(held.approval_id)):
                    raise
                self._commit(self._send._replace(resumes=True), held.approval_id)

    def _commit(self, send: Send, id: str | None) -> None:
        if not self._abandoned:
            self._cleared = dispatch.commit(self.scope, send, operation_id=id)

    def _give_back(self) -> None:
        """The caller was cancelled during the check, which may commit all the same."""
        with self._clearing:
            if hasattr(self, "_cleared"):
                dispatch.finish(self.scope, self._cleared, "failed")

    def _final_arguments(self) -> dict[str, Any]:
        """A file argument becomes the path of its checked copy."""
        arguments = dict(self._cleared.content)
        copies: dict[str, list[Path]] = {}
        for file in self.checked.rendered.attachments:
            try:
                copy = Path(self._copies.enter_context(tempfile.TemporaryDirectory()), file.name)
                copy.write_bytes(file.content)
            except OSError as error:
                raise NotSent(f"Cannot write the checked copy: {error.strerror}") from None
            copies.setdefault(file.argument, []).append(copy)
        for name, paths in copies.items():
            given = self._send.arguments[name]
            if isinstance(given, str | os.PathLike):
                arguments[name] = str(paths[0]) if isinstance(given, str) else paths[0]
            else:
                arguments[name] = list(map(str, paths))
        return arguments

    @contextmanager
    def _inside(self) -> Iterator[None]:
        sending, handed_out = _SENDING.set(self), HANDED_OUT.set(self._handed_out)
        try:
            yield
        finally:
            _SENDING.reset(sending)
            HANDED_OUT.reset(handed_out)

    def _finished(self, result: Any) -> Any:
        def settle(tx: Any, masked: Any) -> None:
            if self._given_id or self._cleared.approved:
                self._kept["result"] = freeze(masked)  # for a repeat under the same id
            dispatch.settle(tx, self.scope, self._cleared, "sent", **self._kept)

        self._copies.close()
        if not isinstance(result, Unread):
            result = as_returned(result, self._returns)
        try:
            return self._read(result, settle)
        except StoreUnavailable:
            if self._has_effect:
                raise OutcomeUnknown(self.id, "the store failed after the tool ran") from None
            raise
        except (EgressPolicyError, ConfigError) as error:
            dispatch.finish(self.scope, self._cleared, "sent", **self._kept)
            if self._has_effect:  # a refusal would say that nothing was sent
                raise ToolError("ResultWithheld", f"The call went through. {error}") from None
            raise

    def _failed(self, error: BaseException) -> BaseException:
        """Settle, and return what to raise: the tool's own error could quote an original."""
        outcome = "unknown" if self._has_effect and not isinstance(error, Answered) else "sent"
        # Not even a failure to connect proves it: that may be a redirect, after the send.
        outcome = "failed" if isinstance(error, NotSent) else outcome
        self._copies.close()
        with suppress(StoreUnavailable):  # it stays committed, and so becomes unknown
            dispatch.finish(self.scope, self._cleared, outcome, **self._kept)
        ours = isinstance(error, ExitgateError) and not isinstance(error, NotSent)
        if not isinstance(error, Exception) or (ours and outcome != "unknown"):
            return error
        try:
            message = self._read(str(error))
        except ExitgateError:
            message = "its message could not be checked"
        if outcome == "unknown":
            return OutcomeUnknown(self.id, f"{type(error).__name__}: {message}")
        if outcome == "failed" and self._has_effect:
            return NotSent(message)
        return ToolError(type(error).__name__, message)

    @property
    def _has_effect(self) -> bool:
        return bool(self.checked.tool and self.checked.tool.has_effect)

    def _read(self, result: Any, also: intake.Also[Any] | None = None) -> Any:
        tool = self.checked.tool
        assert tool
        # A tool that only sends brings no data in; what it returns is masked all the same.
        source = tool.source or (None if tool.sink else tool.name)
        return intake.read(
            self.scope,
            source,
            result.read
            if isinstance(result, Unread)
            else lambda r: r.value(result, source or "result"),
            echoes=self._handed_out | self.checked.found.tokens_out,
            also=also,
        )
