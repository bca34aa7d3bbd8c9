"""The telemetry exit: the one check, on a run that is never stored.

A log line can be written anywhere, also by the store while it holds its lock. So nothing here
touches the store or waits for a run: values become their bare kind, `[PHONE]`, and the ledger
gets counts, later, from a thread of its own.
"""

import atexit
import dataclasses
import os
import threading
import weakref
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any

from exitgate.check import Checked, Send, check, evidence
from exitgate.check.payload import Payload, Rendered
from exitgate.check.release import Release
from exitgate.check.scope import FLAGS, LABELS, Scope, Services
from exitgate.detection import Detector, KnownValues
from exitgate.errors import EgressPolicyError, ExitgateError
from exitgate.ids import new_id
from exitgate.labels import Sink
from exitgate.rules import Rules
from exitgate.tokens import LITERAL, SECRET, kind_of
from exitgate.users import Operator
from exitgate.vault.memory import Memory
from exitgate.vault.state import RunState

BATCH_SECONDS = 10
LOCK_WAIT_SECONDS = 5

#: Tenant, user, run, channel, and the reason if it was refused.
_Batch = tuple[str, str, str, str, str]
#: A run's tenant, user and id, with its labels and flags. Plain data: it travels with a log record.
Stamp = tuple[tuple[str, str, str], tuple[str, ...], tuple[str, ...]]
_NO_RUN = ("", "", "")
_NOBODY = Operator("telemetry", "default")  # so that the `permissions` callback is not asked
_thread = threading.local()


def stamp_of(run: Scope) -> Stamp:
    state = run.state
    labels, flags = (tuple(state.memory.notes(topic).copy()) for topic in (LABELS, FLAGS))
    return (state.tenant, state.user, state.id), labels, flags


def joined(first: Stamp | None, second: Stamp | None) -> Stamp | None:
    """For a record that two runs had a hand in. It is counted for the first."""
    if not (first and second):
        return first or second
    return first[0], tuple({*first[1], *second[1]}), tuple({*first[2], *second[2]})


class TelemetryExit:
    _batches: dict[_Batch, Counter[str]]
    _timer: threading.Timer | None

    def __init__(self, services: Services) -> None:
        self._services = services
        self._steady = _Steady(services.policy_file, services.vault, services.ledger)
        self._steady.last = services.rules()
        self._scratch = RunState(services.vault.database, services.vault.keyring, *_NO_RUN)
        self._start_afresh()
        _OPEN.add(self)

    def clear[T](self, value: T, channel: str, run: Stamp | None) -> T:
        """The value with nothing personal in it. Raises if the check refuses, or cannot run."""
        if getattr(_thread, "checking", False):
            raise EgressPolicyError("logged_by_check", "The check of another record wrote this.")
        _thread.checking = True
        try:
            checked = self._check(value, channel, run)
        except Exception as error:
            reason = getattr(error, "reason", "check_failed")
            self._count(run, channel, reason, {})
            raise EgressPolicyError(reason, "This record could not be checked.") from None
        finally:
            _thread.checking = False
        verdict, reason, remedy, _ = checked.decision
        self._count(run, channel, "" if verdict == "allowed" else reason, checked.found.caught)
        if verdict != "allowed":
            raise EgressPolicyError(reason, remedy)
        cleared: T = checked.rendered.content
        return cleared

    def flush(self) -> None:
        """Write the counts so far. If the store fails, they wait for the next batch."""
        with self._counting:
            batches, self._batches, timer, self._timer = self._batches, {}, self._timer, None
        if timer:
            timer.cancel()
        if not batches:
            return
        _thread.flushing = True  # or what the store logs now would start the next batch, for ever
        try:
            with self._services.vault.database.write() as tx:
                for batch, counts in batches.items():
                    self._services.ledger.append(tx, self._entry(batch, counts), _outcome(batch))
        except ExitgateError:
            for batch, counts in batches.items():
                self._add(batch, counts)
        finally:
            _thread.flushing = False

    def _check(self, value: Any, channel: str, run: Stamp | None) -> Checked:
        def render(release: Release) -> Rendered:
            return Rendered(release.value(value, channel), Payload(0, b""))

        # A detector's plugin may log as it is loaded, while the new rules are being built.
        if not self._services._building.locked():
            self._steady.last = self._services.rules()
        rules = self._steady.last
        lock = self._checking
        if not lock.acquire(timeout=LOCK_WAIT_SECONDS):
            raise EgressPolicyError("busy", "Another record's check has not finished.")
        try:
            states = self._services.vault.in_memory()
            memory = self._scratch.memory = _Unstored(self._known.of(rules.detector, states))
            for topic, keys in zip((LABELS, FLAGS), run[1:] if run else (), strict=False):
                memory.note_all(topic, ((key, 1) for key in keys))
            scope = Scope(self._steady, self._scratch, _NOBODY)
            return check(scope, Send(Sink.TELEMETRY, render), "")
        finally:
            lock.release()

    def _count(self, run: Stamp | None, channel: str, reason: str, masked: Any) -> None:
        if not getattr(_thread, "flushing", False):
            names = run[0] if run else _NO_RUN
            self._add((*names, channel, reason), {"": 1, **masked})

    def _add(self, batch: _Batch, counts: Any) -> None:
        with self._counting:
            self._batches.setdefault(batch, Counter()).update(counts)
            if self._timer:
                return
            timer = self._timer = threading.Timer(BATCH_SECONDS, self.flush)
        timer.daemon = True
        with suppress(RuntimeError):  # the interpreter is shutting down
            timer.start()

    def _entry(self, batch: _Batch, counts: Counter[str]) -> dict[str, Any]:
        tenant, user, run, channel, reason = batch
        scope = Scope(self._services, self._scratch, _NOBODY)
        verdict = "refused" if reason else "allowed"
        entry = evidence.new_entry(scope, new_id("op"), Sink.TELEMETRY, channel, verdict)
        entry |= {"tenant": tenant, "user": user, "run": run, "owner": "", "count": counts[""]}
        entry["masked"] = {kind: count for kind, count in counts.items() if kind}
        entry |= {"reason": reason or "policy_match"}
        entry["policy_version"] = self._steady.last.policy.version
        return {k: v for k, v in entry.items() if v or k in ("tenant", "user", "run")}

    def _start_afresh(self) -> None:
        self._checking = threading.Lock()
        self._counting = threading.RLock()  # a finaliser or a signal handler can log in between
        self._known = _Known()
        self._batches, self._timer = {}, None


def _outcome(batch: _Batch) -> str:
    return "" if batch[-1] else "sent"


@dataclasses.dataclass
class _Steady(Services):
    """Services whose rules were fetched beforehand."""

    last: Rules = dataclasses.field(init=False)

    def rules(self) -> Rules:
        return self.last


class _Unstored(Memory):
    def __init__(self, known: KnownValues) -> None:
        super().__init__()
        self._shared = known

    def issue(self, kind: str, value: str, detector: Detector, typed: object = False) -> str:
        return f"[{kind}]"

    def known(self, detector: Detector) -> KnownValues:
        return self._shared


class _Known:
    """The values of every run in this process: a queued record is checked in a thread
    that has no run. Runs are read without their locks, by copies that are atomic."""

    def __init__(self) -> None:
        self._index: tuple[Detector, KnownValues] | None = None
        #: By run: its memory, and how many values and secrets are indexed, with the last value.
        self._seen: dict[str, tuple[weakref.ref[Memory], int, int, Any]] = {}

    def of(self, detector: Detector, states: list[RunState]) -> KnownValues:
        outgrown = len(self._seen) > 2 * len(states) + 16
        if self._index is None or self._index[0] is not detector or outgrown:
            self._index, self._seen = (detector, KnownValues(detector)), {}
        for state in states:
            memory, seen = state.memory, self._seen.get(state.key)
            if seen and seen[0]() is not memory:  # forgotten, so its values leave this index too
                self._index = None
                return self.of(detector, states)
            if (memory.values or seen) and not (seen and seen[1:] == _extent(memory)):
                self._catch_up(state.key, memory, seen)
        return self._index[1]

    def _catch_up(self, key: str, memory: Memory, seen: Any) -> None:
        assert self._index
        values, secrets = memory.values.copy(), memory.secrets.copy()
        # A draft may have been undone, and other values put in its place.
        done = seen[1] if seen and seen[1] else 0
        if done and next(islice(values.items(), done - 1, None), None) != seen[3]:
            done = 0
        pairs = ((kind_of(token), value) for token, value in islice(values.items(), done, None))
        new = [pair for pair in pairs if pair[0] not in (LITERAL, SECRET)]
        new += [(SECRET, value) for value in islice(secrets.values(), seen[2] if seen else 0, None)]
        self._index[1].add_many(new)
        last = next(reversed(values.items()), None)
        self._seen[key] = weakref.ref(memory), len(values), len(secrets), last


def _extent(memory: Memory) -> tuple[int, int, Any] | None:
    try:
        return len(memory.values), len(memory.secrets), next(reversed(memory.values.items()), None)
    except RuntimeError:  # its run is adding to it right now
        return None


_OPEN: weakref.WeakSet[TelemetryExit] = weakref.WeakSet()


@atexit.register
def _flush_all() -> None:
    for exit in list(_OPEN):
        exit.flush()


def _leave_counts_to_parent() -> None:
    for exit in _OPEN:
        exit._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_counts_to_parent)
