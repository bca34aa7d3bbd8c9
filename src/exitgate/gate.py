"""The gate: one policy and one store, and the runs, tools and approvals that use them."""

import functools
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, Self, cast, overload

from exitgate.check.evidence import payload_digest
from exitgate.check.payload import Payload
from exitgate.check.scope import Scope, Services
from exitgate.detection import Plugin
from exitgate.dispatch import approvals, recovery
from exitgate.dispatch.approvals import Approval
from exitgate.dispatch.forget import forget
from exitgate.dispatch.recovery import Operation
from exitgate.errors import ConfigError, hides_values
from exitgate.exits.answer import Answer, find_answer
from exitgate.exits.file import opened
from exitgate.ids import new_id
from exitgate.labels import OUTWARD, Sink
from exitgate.policy.load import PolicyFile, find_policy
from exitgate.policy.model import Policy
from exitgate.policy.tools import Tool
from exitgate.run import Run, current_run
from exitgate.run.guarded import Guarded, Reconcile, Tools
from exitgate.store.database import Database
from exitgate.store.ledger import Entry, Ledger
from exitgate.threads import result_of
from exitgate.users import Operator, User, require_name
from exitgate.vault import Vault
from exitgate.vault.keys import MasterKey

Names = str | Iterable[str]
#: Returns the user who approves, True to approve in its own name, False to reject, None to pass.
Approver = Callable[[Approval], Awaitable[User | bool | None] | User | bool | None]


class Gate:
    """One for a process; threads and tasks share it.

    `permissions` gives a user's permissions as they are now, and is asked at every send.
    `approver` is asked about each held call before `ApprovalRequired` is raised.
    """

    @hides_values
    def __init__(
        self,
        policy: str | os.PathLike[str] | None = None,
        store: str | os.PathLike[str] | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        permissions: Callable[[User], Iterable[str]] | None = None,
        approver: Approver | None = None,
        detectors: Sequence[Plugin] = (),
        catalog: Iterable[str] = (),
    ) -> None:
        policy_file = PolicyFile(find_policy(policy))
        database = Database(os.fspath(store) if store else store_address(home))
        vault = Vault(database, MasterKey(_home(home) / "key"))
        self.ledger = Ledger(database, vault.keyring.ledger_key)
        self.services = Services(
            policy_file, vault, self.ledger, detectors, [*catalog], permissions
        )
        #: The guarded tools, by name.
        self.tools = Tools()
        self._approver = approver

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        while self.services.opened:
            self.services.opened.popitem()[1].close()
        self.services.vault.database.close()

    @property
    def policy(self) -> Policy:
        return self.services.policy_file.current()

    def add_secret(self, value: str) -> None:
        """Treat this exact value as a secret wherever it turns up, also when encoded."""
        self.services.add_secret(value)

    def run(self, user: User, id: str | None = None, *, job: str = "", trace_id: str = "") -> Run:
        """Start a run, or reopen this user's run with that id. `job` names a scheduled job."""
        id = new_id("run") if id is None else require_name(id, "A run's id")
        state = self.services.vault.run(user.tenant, user.name, id)
        trace_id = trace_id and require_name(trace_id, "A trace id")
        ask = functools.partial(self._ask, user.tenant) if self._approver else None
        return Run(Scope(self.services, state, user, trace_id), self.tools, ask, job)

    @overload
    def tool[F: Callable[..., Any]](self, function: F, /, **declaration: Any) -> F: ...
    @overload
    def tool[F: Callable[..., Any]](self, /, **declaration: Any) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, /, **declaration: Any) -> Any:
        """Guard a function. `declare` lists the keywords."""
        if function is None:
            return lambda function: self._guard(declare(function, **declaration))
        return self._guard(declare(function, **declaration))

    @hides_values
    def answer(self, id: str) -> Answer:
        return find_answer(self.services, id)

    def approvals(self, tenant: str | None = None) -> list[Approval]:
        """The calls that wait for a person, oldest first, without their content."""
        return approvals.waiting(self.services, tenant)

    @hides_values
    def approval(self, id: str, *, by: User) -> Approval:
        """A held call with exactly what would leave, for someone who may approve it."""
        return approvals.show(self.services, id, by)

    @hides_values
    def approve(self, id: str, *, by: User, reason: str = "") -> None:
        approvals.decide(self.services, id, by, "approved", reason)

    @hides_values
    def reject(self, id: str, *, by: User, reason: str = "") -> None:
        approvals.decide(self.services, id, by, "rejected", reason)

    @hides_values
    def grant(self, id: str, *, by: User, reason: str = "") -> None:
        """Let one operation that is over budget go ahead. It is charged, and the grant recorded."""
        approvals.decide(self.services, id, by, "granted", reason)

    def wait(self, id: str, seconds: float, *, tenant: str | None = None) -> str:
        """Wait for a decision, and return the state: approved, rejected, expired or held."""
        return approvals.wait(self.services, id, tenant, seconds)

    def operations(self, state: Names = "unknown", tenant: str | None = None) -> list[Operation]:
        return recovery.listed(self.services, _names(state), tenant)

    def resolve(self, id: str, *, sent: bool, by: User) -> None:
        """Say what became of an unknown operation. One that was not sent is refunded."""
        approvals.require_approver(self.services.current(by))
        recovery.resolve(self.services, id, by.tenant, sent=sent, by=by.name)

    def reconcile(self) -> dict[str, bool]:
        """Ask each tool's `reconcile` hook about its unknown operations; returns those settled."""
        settled = {}
        for operation in self.operations():
            guarded = self.tools.get(operation.tool)
            hook = guarded.reconcile if guarded else None
            sent = result_of(hook(operation)) if hook else None
            if not isinstance(sent, bool | None):
                raise ConfigError("A reconcile hook returns True, False or None.")
            if sent is not None:
                settled[operation.id] = sent
                by = "reconcile hook"
                recovery.resolve(self.services, operation.id, operation.tenant, sent=sent, by=by)
        return settled

    @hides_values
    def prove(self, content: bytes | os.PathLike[str]) -> list[Entry]:
        """The ledger's entries for sends of exactly these bytes."""
        if isinstance(content, bytes):
            payload = Payload.of(content)
        else:
            with opened(Path(content)) as file:
                payload = Payload.of_file(file)

        @functools.lru_cache(maxsize=100_000)
        def digest(*names: str) -> str:
            state = self.services.vault.run(*names)
            state.refresh()
            return payload_digest(state, payload)

        return [
            entry
            for entry in self.ledger.entries(decision="allowed")
            if digest(entry["tenant"], entry.get("owner", entry["user"]), entry["run"])
            in (entry.get("digest"), *entry.get("parts", ()))
        ]

    @hides_values
    def forget(
        self,
        *,
        run: str | None = None,
        value: str | None = None,
        before: date | None = None,
        tenant: str | None = None,
        user: str | None = None,
        by: str = "",
    ) -> int:
        """Destroy a run's originals, one value, or all runs last changed before a date.

        `tenant` and `user` narrow it. Returns how many runs changed.
        """
        if not (run or before or (value and value.strip())) or value == "":
            raise ConfigError("Say what to forget: a run, a value or a date.")
        if before and not isinstance(before, datetime):
            before = datetime(before.year, before.month, before.day)
        seconds = before.timestamp() if isinstance(before, datetime) else None
        runs = self.services.vault.runs(id=run, tenant=tenant, user=user, before=seconds)
        if run and len(runs) > 1:
            raise ConfigError("Several users have a run with this id. Name the user and tenant.")
        return forget(self.services, runs, value and value.strip(), by)

    def rotate_key(self, new_key: str | None = None) -> int:
        """Seal the store under a new master key. Returns the number of runs."""
        return self.services.vault.keyring.rotate(new_key)

    def _guard(self, guarded: Guarded) -> Callable[..., Any]:
        self.tools.add(guarded)

        def run() -> Run:
            if (run := current_run()).scope.services is not self.services:
                raise ConfigError(
                    f"Tool {guarded.tool.name} belongs to another gate than this run."
                )
            return run

        def call(*args: Any, **kwargs: Any) -> Any:
            return run().run_tool(*run().prepare(guarded, args, kwargs))

        async def acall(*args: Any, **kwargs: Any) -> Any:
            return await run().arun_tool(*run().prepare(guarded, args, kwargs))

        wrapper: Any = hides_values(acall if guarded.is_async else call)
        functools.update_wrapper(wrapper, guarded.function)
        wrapper.guarded = guarded
        return cast(Callable[..., Any], wrapper)

    def _ask(self, tenant: str, id: str) -> bool:
        assert self._approver
        callback, services = Operator("approver callback", tenant), self.services
        verdict = result_of(self._approver(approvals.show(services, id, callback)))
        if isinstance(verdict, User):
            self.approve(id, by=verdict)
        elif isinstance(verdict, bool):
            approvals.decide(services, id, callback, "approved" if verdict else "rejected")
        return verdict is not None


def declare(
    function: Callable[..., Any],
    *,
    source: str | None = None,
    sink: str | None = None,
    destination: Names = (),
    host: str = "",
    files: Names = (),
    restore: Names = (),
    destructive: bool = False,
    read_only: bool = False,
    name: str | None = None,
    credential: Callable[[], str] | None = None,
    reconcile: Reconcile | None = None,
    context: Names = (),
) -> Guarded:
    """What a tool is. docs/library.md explains each keyword."""
    if sink is not None and sink not in OUTWARD:
        raise ConfigError(f"A tool's sink is one of: {', '.join(sorted(OUTWARD))}.")
    if sink and restore:
        raise ConfigError("`restore` is for tools with no sink; at a sink, permission decides.")
    tool = Tool(
        name=name or function.__name__,
        sink=Sink(sink) if sink else None,
        source=source,
        destination=_names(destination),
        host=host,
        files=_names(files),
        restore=_names(restore),
        destructive=destructive,
        read_only=read_only,
        credential=credential,
        instance=new_id("tool"),
    )
    return Guarded(function, tool, reconcile, _names(context))


def store_address(home: str | os.PathLike[str] | None = None) -> str:
    return os.environ.get("EXITGATE_STORE") or str(_home(home) / "store.db")


def _home(home: str | os.PathLike[str] | None) -> Path:
    return Path(home or os.environ.get("EXITGATE_HOME") or "~/.exitgate").expanduser().absolute()


def _names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
