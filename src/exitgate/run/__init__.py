"""A run: one conversation or job, and the public face of its exits."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

from exitgate import dispatch
from exitgate.check import intake
from exitgate.check.payload import Attachment
from exitgate.check.scope import SCHEMA, Scope
from exitgate.content.plain_data import from_data
from exitgate.content.values import snapshot
from exitgate.dispatch import approvals, operations
from exitgate.errors import ConfigError, EgressPolicyError, hides_values
from exitgate.exits.answer import Answer, store_answer
from exitgate.exits.file import Export, export, opened
from exitgate.exits.tool import Ask, ToolCall
from exitgate.labels import Label
from exitgate.run.base import OPEN_RUNS, in_thread
from exitgate.run.guarded import Guarded, Tools
from exitgate.run.instructions import instructions
from exitgate.run.job import Job
from exitgate.run.keeping import Keeping
from exitgate.run.models import Models
from exitgate.threads import off_loop
from exitgate.users import User

AnyPath = str | os.PathLike[str]


def current_run() -> Run:
    if not (runs := OPEN_RUNS.get()):
        remedy = "Call it inside `with gate.run(user):`; in a new thread, enter the run again."
        raise EgressPolicyError("no_run", remedy)
    run: Run = runs[-1]
    return run


class Run(Models, Keeping):
    """Get one from `gate.run`. Methods that start with `a` are the async twins."""

    _tools: Tools

    def __init__(self, scope: Scope, tools: Tools, ask: Ask | None, job: str = "") -> None:
        self.scope, self._tools, self.ask = scope, tools, ask
        self._job = Job(scope, job) if job else None

    def __repr__(self) -> str:
        return f"Run({self.id!r})"

    def __enter__(self) -> Self:
        if self._job:
            self._job.enter()
        OPEN_RUNS.set((*OPEN_RUNS.get(), self))
        return self

    def __exit__(self, error_type: object = None, *error: object) -> None:
        OPEN_RUNS.set(OPEN_RUNS.get()[:-1])
        if self._job:
            self._job.leave(failed=error_type is not None)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *error: object) -> None:
        self.__exit__(*error)

    @property
    def id(self) -> str:
        return self.scope.state.id

    @property
    def user(self) -> User:
        return self.scope.user

    @property
    def labels(self) -> frozenset[Label]:
        """The labels of all that the run has read, which whatever it writes inherits."""
        labels: frozenset[Label] = self.scope.state.transact(lambda: self.scope.labels)
        return labels

    @property
    def instructions(self) -> str:
        """System-prompt text: how to use tokens, and which names to keep out of every exit."""
        state, catalog = self.scope.state, self.scope.services.rules().catalog
        return instructions(state.transact(lambda: {*catalog, *state.memory.notes(SCHEMA)}))

    @hides_values
    def read[T](self, value: T, source: str = "unlisted", *, tenant: str | None = None) -> T:
        """Label and mask data from a source; the same shape comes back. Bytes are a file."""
        if tenant is not None and tenant != self.user.tenant:
            error = EgressPolicyError("other_tenant", "This data belongs to another tenant.")
            intake.record_refused_read(self.scope, source, error)
            raise error
        value = snapshot(value)
        return intake.read(self.scope, source, lambda reader: reader.value(value, source))

    @hides_values
    def read_file(self, path: AnyPath, source: str = "unlisted") -> bytes:
        """A file's content, masked, in its own format."""
        with opened(Path(path)) as file:
            return intake.read(self.scope, source, lambda r: r.file_bytes(file, Path(path).name))

    @hides_values
    def add_schema(self, names: Iterable[str]) -> None:
        """Register table and column names, such as `cust_mst.tel_no`."""
        parts = [(part, 1) for name in names for part in name.split(".")]
        self.scope.state.transact(lambda: self.scope.state.memory.note_all(SCHEMA, parts))

    @hides_values
    def answer(self, text: str) -> Answer:
        """Store an answer, with tokens. Nothing leaves until someone views it."""
        return store_answer(self.scope, text)

    @hides_values
    def export(self, source: AnyPath, target: AnyPath) -> Export:
        """Write a checked copy of a file for the run's user."""
        return export(self.scope, Path(source), Path(target))

    @hides_values
    def call(
        self,
        tool: str | Callable[..., Any],
        arguments: Mapping[str, Any],
        *,
        operation_id: str | None = None,
    ) -> Any:
        """Call a guarded tool. A repeat of an `operation_id` gives the first outcome."""
        return self.run_tool(*self.prepare(self._guarded(tool), (), arguments, operation_id))

    @hides_values
    async def acall(
        self,
        tool: str | Callable[..., Any],
        arguments: Mapping[str, Any],
        *,
        operation_id: str | None = None,
    ) -> Any:
        guarded = await off_loop(self._guarded, tool)  # it may start a connector
        return await self.arun_tool(*self.prepare(guarded, (), arguments, operation_id))

    @hides_values
    def resume(self, approval_id: str, *, wait: float = 0) -> Any:
        """Send a held call's stored arguments, once. Waits up to `wait` seconds for a decision."""
        try:
            return self.run_tool(*self._held(approval_id, wait))
        except dispatch.AlreadySent as earlier:
            return earlier.result

    @hides_values
    async def aresume(self, approval_id: str, *, wait: float = 0) -> Any:
        try:
            return await self.arun_tool(*await off_loop(self._held, approval_id, wait))
        except dispatch.AlreadySent as earlier:
            return earlier.result

    aread = in_thread(read)
    aread_file = in_thread(read_file)
    aanswer = in_thread(answer)
    aexport = in_thread(export)

    def prepare(
        self,
        guarded: Guarded,
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        operation_id: str | None = None,
    ) -> tuple[ToolCall, Guarded, Mapping[str, Any]]:
        arguments, passed = guarded.split(args, kwargs)
        call = ToolCall(
            self.scope,
            guarded.tool,
            arguments,
            operation_id=operation_id,
            ask=self.ask,
            returns=guarded.returns,
        )
        return call, guarded, passed

    def run_tool(self, call: ToolCall, guarded: Guarded, passed: Mapping[str, Any]) -> Any:
        if guarded.is_async:
            raise ConfigError(f"Tool {guarded.tool.name} is async: use `acall` or `aresume`.")
        with self:
            return call.run(partial(guarded.invoke, passed))

    async def arun_tool(self, call: ToolCall, guarded: Guarded, passed: Mapping[str, Any]) -> Any:
        if not guarded.is_async:
            result = await off_loop(self.run_tool, call, guarded, passed)
            return await result if inspect.isawaitable(result) else result

        async def invoke(arguments: dict[str, Any]) -> Any:
            result = guarded.invoke(passed, arguments)
            return await result if inspect.isawaitable(result) else result

        with self:
            return await call.arun(invoke)

    def _guarded(self, tool: str | Callable[..., Any]) -> Guarded:
        guarded = self._tools.get(tool) if isinstance(tool, str) else getattr(tool, "guarded", None)
        if guarded is None and isinstance(tool, str) and "." in tool:
            from exitgate.run.connectors import connector_tool

            return connector_tool(self.scope, tool)
        if guarded is None:
            raise ConfigError("No such tool: decorate it with @gate.tool in this process.")
        return guarded

    def _held(self, id: str, wait: float) -> tuple[ToolCall, Guarded, Mapping[str, Any]]:
        services, state = self.scope.services, self.scope.state
        approvals.wait(services, id, state.tenant, wait)
        with state.lock, services.vault.database.read() as tx:
            row = operations.require(tx, id, state.tenant)
            if row.run != state.key:
                raise EgressPolicyError("other_run", "Resume a call in the run that made it.")
            state.refresh(tx)
            if row.state not in operations.OPEN:
                raise dispatch.first_outcome(self.scope, row)
            held = state.open(row.sealed, row.id)
        name = ".".join(filter(None, [held["connector"], held["tool"]]))
        guarded = self._tools.held(name, held["instance"] or "") or self._guarded(name)
        files = (Attachment(*item) for item in from_data(held["files"]))
        call = ToolCall(
            self.scope,
            guarded.tool,
            guarded.stored_arguments(held["arguments"]),
            operation_id=id,
            held_files={file.path: file.source for file in files},
            returns=guarded.returns,
        )
        return call, guarded, {}
