"""What the agent adapters share: one tool call of a model, made safe to pause and to replay.

The check sits right round the tool's function, inside the framework's own machinery. So the
framework's state, callbacks and traces see tokens going in, and tokens coming out.
"""

import inspect
import itertools
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from exitgate import dispatch
from exitgate.check import Send, check, intake
from exitgate.content.tags import of_result
from exitgate.dispatch import operations
from exitgate.dispatch.own import decide_own
from exitgate.errors import ApprovalRequired, EgressPolicyError
from exitgate.exits.tool import ToolCall
from exitgate.policy.tools import Tool
from exitgate.run import Run, current_run
from exitgate.run.guarded import Guarded
from exitgate.users import Operator


def masked[T](value: T) -> T:
    """For what enters an agent's state. Tokens from `run.read` stay as they are."""
    return intake.keep(current_run().scope, lambda release: release.value(value, "input"))


def declaration(function: object) -> Guarded | None:
    """What `@gate.tool` made of a function, if it was decorated."""
    found = getattr(function, "guarded", None)
    return found if isinstance(found, Guarded) else None


class Call(Run):
    """The current run, as the code of one tool call sees it.

    A guarded function finds this through `current_run`, and so gets an operation id that is the
    same whenever the framework replays the call: it is checked once, and sent at most once.
    """

    #: The framework's exceptions that steer the agent, each with what it says of the send.
    signals: Mapping[type[Exception], type[Exception]] = {}

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        key: tuple[str, ...],
        inner: Callable[..., Any] | None = None,
    ) -> None:
        """`key` tells this call from all others of the run. `function` need not be decorated, and
        may be a stand-in that calls the user's `inner`."""
        run = current_run()
        vars(self).update(vars(run), _job=None)  # entering it does not start the job again
        self._function, self._key, self._sends = function, key, itertools.count()
        self.own = declaration(function) or Guarded(function, Tool(name))
        if inner and not declaration(function):
            self.own.returns = of_result(inner)
        #: The signal that the tool raised, if any. It is not masked.
        self.signal: Exception | None = None

    def is_context(self, name: str, value: Any) -> bool:
        """Whether an argument is the framework's own, and not from the model."""
        return False

    def readable(self, result: Any) -> Any:
        """A result in the framework's own types, as something that the check can read."""
        return result

    def invoke(self, /, *args: Any, **kwargs: Any) -> Any:
        self._sends = itertools.count()
        if declaration(self._function):
            with self:
                return self._function(*args, **kwargs)  # with any decorators round it
        return self.run_tool(*self.prepare(self.own, args, kwargs))

    async def ainvoke(self, /, *args: Any, **kwargs: Any) -> Any:
        self._sends = itertools.count()
        if declaration(self._function):
            with self:
                return await self._function(*args, **kwargs)
        return await self.arun_tool(*self.prepare(self.own, args, kwargs))

    def prepare(
        self,
        guarded: Guarded,
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        operation_id: str | None = None,
    ) -> tuple[ToolCall, Guarded, Mapping[str, Any]]:
        if operation_id is None and self._may_wait(guarded.tool):
            operation_id = operation_of(self, self._key, next(self._sends))[0]
        adapted = _Adapted(guarded, self) if guarded is self.own else guarded
        return super().prepare(adapted, args, kwargs, operation_id)

    def waiting(self) -> str:
        """The id of this call's approval, if it was held earlier and is not sent yet."""
        id, state = operation_of(self, self._key)
        return id if state in ("held", "approved") else ""

    def hold(self, /, *args: Any, **kwargs: Any) -> bool:
        """For a framework that asks before it calls: queue the call if it needs a person."""
        if not self._may_wait(self.own.tool):
            return False
        arguments, _ = _Adapted(self.own, self).split(args, kwargs)
        send, id = Send(tool=self.own.tool, arguments=arguments), operation_of(self, self._key)[0]
        if (
            self.scope.state.transact(lambda: check(self.scope, send, id)).decision.verdict
            != "held"
        ):
            return False
        try:
            dispatch.commit(self.scope, send, operation_id=id, also=_not_yet)
        except ApprovalRequired:
            return not (self.ask and self.ask(id))
        except _NotYet, EgressPolicyError, dispatch.AlreadySent:
            pass  # the call itself will say so
        return False

    def decide(self, id: str, approved: bool) -> None:
        """The framework's answer is the run's user's. A yes counts only if they may approve."""
        if approved:
            decide_own(self.scope, id, approved=True)
        else:
            withdraw(self, id)

    def _may_wait(self, tool: Tool) -> bool:
        """Other tools only read, and a replay should read again."""
        policy = self.scope.services.policy_file.current()
        tool, rule = tool.under(policy), policy.rule(tool.name, tool.connector)
        return bool(tool.sink or tool.destructive or (rule and rule.approval == "always"))


def withdraw(run: Run, id: str) -> None:
    """Reject a held call of this run. Its user needs no permission to call off their own."""
    own = Operator(run.user.name, run.user.tenant)
    decide_own(run.scope._replace(user=own), id, approved=False)


def operation_of(run: Run, key: tuple[str, ...], send: int = 0) -> tuple[str, str]:
    """The id and state of a call's nth send. An attempt that surely sent nothing is passed over."""
    state, vault = run.scope.state, run.scope.services.vault
    with vault.database.read() as tx:
        for attempt in itertools.count():
            digest = vault.keyring.digest("tool call", state.key, *key, f"{send} {attempt}")
            row = operations.get(tx, id := f"op_{digest[:24]}", state.tenant)
            if row is None or row.state != "failed":
                break
    return id, row.state if row else operations.NEW


class _Adapted(Guarded):
    def __init__(self, guarded: Guarded, call: Call) -> None:
        vars(self).update(vars(guarded))
        self._call, self.returns = call, guarded.returns

    def split(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        arguments, passed = super().split(args, kwargs)
        tool = self.tool.under(self._call.scope.services.policy_file.current())
        for name in arguments.keys() - {*tool.destination, *tool.files, *tool.restore}:
            if self._call.is_context(name, arguments[name]):
                passed[name] = arguments.pop(name)
        return arguments, passed

    def invoke(self, passed: Mapping[str, Any], arguments: dict[str, Any]) -> Any:
        with self._signals():
            result = super().invoke(passed, arguments)
        return self._awaited(result) if inspect.isawaitable(result) else self._call.readable(result)

    async def _awaited(self, result: Awaitable[Any]) -> Any:
        with self._signals():
            return self._call.readable(await result)

    @contextmanager
    def _signals(self) -> Iterator[None]:
        try:
            yield
        except tuple(signals := self._call.signals) as signal:
            self._call.signal = signal
            meaning = next(signals[kind] for kind in signals if isinstance(signal, kind))
            raise meaning(str(signal)) from None


class _NotYet(Exception):
    pass


def _not_yet(*_: object) -> None:
    """Undoes the commit of a call that turned out to need nobody."""
    raise _NotYet
