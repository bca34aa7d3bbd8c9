"""Destroying originals. The run gets new keys, so its old digests in the ledger mean nothing.

No ledger entry changes, so the chain still verifies. Counters stay, so that a forgotten token
never comes to stand for someone else.
"""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import Any

from exitgate.check import words
from exitgate.check.scope import FLAGS, FROZEN, LABELS, SOURCES, Services
from exitgate.content.json_bytes import dumps
from exitgate.dispatch import operations
from exitgate.ids import new_id
from exitgate.store import budgets
from exitgate.store.database import Transaction
from exitgate.tokens import LITERAL, kind_of
from exitgate.vault.memory import Page
from exitgate.vault.state import RunState

_WORD = re.compile(r"\w+")
_NEVER_VALUES = (LABELS, SOURCES, FLAGS, "burned")
#: These hold tokens, so they outlive a value. The rest may hold it as it was sent.
_TOKENS_ONLY = ("answer", "state", "pause")
_SHORTEST_PART = 3
_SPREADSHEET_EPOCH = date(1899, 12, 30)


def forget(
    services: Services, runs: Iterable[tuple[str, str, str]], value: str | None, by: str
) -> int:
    """Forget these runs, or one value in them. Returns how many runs changed."""
    vault, changed, tenants = services.vault, 0, set()
    for names in runs:
        state = vault.run(*names)
        tenants.add(state.tenant)
        with state.lock:
            state.refresh()
            if value is not None and not _Value(services, state, value).is_in(state):
                continue
            with vault.database.write() as tx:
                state.refresh(tx)
                _rewrite(tx, services, state, _Value(services, state, value) if value else None)
                _record(tx, services, state, "value" if value else "run", by)
        changed += 1
    with vault.database.write() as tx:
        budgets.forget_past_days(tx)
        for tenant in tenants if value else ():
            digest = vault.keyring.digest("destination", tenant, str(value).casefold())
            budgets.forget_destinations(tx, destination=digest)
    vault.database.purge()
    return changed


class _Value:
    """One value, in every spelling that a run has for it."""

    def __init__(self, services: Services, state: RunState, value: str) -> None:
        self.tokens = state.memory.spellings(value, services.rules().detector)
        # "WHITFIELD, Dana" and "Whitfield" have tokens of their own, and are the same person.
        parts = set(_WORD.findall(value.casefold()))
        self.tokens |= {
            token
            for token, name in state.memory.values.items()
            if token.startswith("[PERSON-") and parts.issuperset(_WORD.findall(name.casefold()))
        }
        spellings = {value, *map(state.memory.values.__getitem__, self.tokens)}
        if self.tokens:
            self.tokens |= _cut_from(spellings, state.memory.values)
        spellings |= {words.phrase(text) for text in spellings} - {""}
        self._names = {name for text in spellings for name in words.names_in(text)}
        choices = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![^\W_])(?:{choices})(?![A-Za-z0-9])", re.IGNORECASE)

    def is_in(self, state: RunState) -> bool:
        texts = [*state.memory.values.values(), *state.memory.every_note()]
        return bool(self.tokens or self._pattern.search("\n".join(texts)))

    def touches(self, key: str, note: Any = "") -> bool:
        text = f"{key}\n{dumps(note).decode(errors='replace')}"
        return key in self._names or bool(self._pattern.search(text))

    def removed(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {self.removed(key): self.removed(item) for key, item in data.items()}
        if isinstance(data, list):
            return list(map(self.removed, data))
        return self._pattern.sub("[FORGOTTEN]", data) if isinstance(data, str) else data


def _cut_from(spellings: set[str], values: dict[str, str]) -> set[str]:
    """The tokens of results such as `=RIGHT(A2,4)`, and of a date as a chart numbers it."""
    wholes = [text.casefold() for text in spellings]
    for text in spellings:
        with suppress(ValueError):
            wholes.append(str((date.fromisoformat(text[:10]) - _SPREADSHEET_EPOCH).days))
    return {
        token
        for token, part in values.items()
        if kind_of(token) == LITERAL and len(part) >= _SHORTEST_PART
        if any(part.casefold() in whole for whole in wholes)
    }


def _rewrite(tx: Transaction, services: Services, state: RunState, value: _Value | None) -> None:
    page = _remaining(state.pages(tx), value)
    items = state.take_items(tx)
    for row in operations.of_run(tx, state.key):
        if row.state in operations.OPEN:
            row = operations.move(tx, services.ledger, row, "void")
        # The digest of a call that may still be out there is what stops a second send.
        call = row.call if row.state in ("committed", "unknown") else ""
        operations.update(tx, row, sealed=None, call=call)
    budgets.forget_destinations(tx, account=budgets.run_account(state.key, state.id, time.time()))
    state.rekey(tx, page)
    for kind, id, data, created in items:
        if value and kind in _TOKENS_ONLY:
            state.put(tx, kind, id, value.removed(data), created)


def _remaining(pages: list[tuple[int, Page]], value: _Value | None) -> Page:
    left: Page = {"tokens": [], "notes": {}, "counters": {}}
    for _, page in pages:
        left["counters"] |= page["counters"]
        for issued in page["tokens"] if value else ():
            if value and issued[0] not in value.tokens and not value.touches("", issued[1]):
                left["tokens"].append(issued)
        for topic, notes in page["notes"].items():
            if topic == FROZEN:
                continue
            if topic not in _NEVER_VALUES:
                notes = {k: v for k, v in notes.items() if value and not value.touches(k, v)}
            left["notes"].setdefault(topic, {}).update(notes)
    return left


def _record(tx: Transaction, services: Services, state: RunState, what: str, by: str) -> None:
    names = {"tenant": state.tenant, "user": state.user, "run": state.id, "sink": "", "target": ""}
    details = {"time": time.time(), "operation": new_id("op"), "reason": what, "by": by}
    services.ledger.append(tx, {**names, **details, "decision": "forgotten"})
