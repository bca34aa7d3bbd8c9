"""Following the ledger: check each new link, then index, count and alert on its entry.

Any number of workers may follow at once. Each works outside the store's lock, and its result is
saved only if nobody else has moved the position meanwhile, so every entry is counted once.
"""

import time
from collections import defaultdict
from typing import Any, NamedTuple

from exitgate.evidence import alerts, index, rows, totals
from exitgate.store import documents
from exitgate.store.database import Query, Transaction
from exitgate.store.ledger import Ledger, Mark
from exitgate.store.schema import ledger_blocks, ledger_index
from exitgate.store.schema import totals as totals_table

#: Entries taken at a time: few, so that requests go on meanwhile, and never across two blocks.
STEP = index.BLOCK // 4
#: The pause between two passes over the whole chain.
SWEEP_EVERY = 3600
_KIND = "evidence"
_DROP_DERIVED = [Query(table.delete()) for table in (ledger_index, ledger_blocks, totals_table)]


class Chain(NamedTuple):
    """What is known of the chain."""

    checked: int  # entries checked, indexed and counted
    behind: int
    swept: float  # when a pass over all the entries last ended, or 0
    problem: str


def catch_up(ledger: Ledger, steps: int = 1) -> Chain:
    """Take in up to this many steps of new entries."""
    for _ in range(steps):
        if not _step(ledger):
            break
    head = ledger.head()
    with ledger.database.read() as tx:
        place, swept = _place(tx, "follow"), _place(tx, "sweep")
    problem = place.get("problem") or swept.get("problem", "")
    return Chain(place["seq"], max(0, head.seq - place["seq"]), swept.get("ended", 0), problem)


def sweep(ledger: Ledger) -> None:
    """Check one more step of old entries, which `catch_up` never looks at again."""
    with ledger.database.read() as tx:
        place = _place(tx, "sweep")
        if not place["seq"] and time.time() < place.get("ended", 0) + SWEEP_EVERY:
            return
        found = tx.all(rows.RANGE, first=place["seq"] + 1, last=place["seq"] + STEP)
        goes_on = place["seq"] + STEP <= _place(tx, "follow")["seq"]
    last, faults = _check(ledger, found, Mark(place["seq"], place["link"]))
    problem = next(iter(faults.values()), "")
    if goes_on and not found:
        problem = f"entry {last.seq + 1} is missing"
    moved = place | last._asdict()
    if problem or not goes_on:
        moved = {"seq": 0, "link": "", "ended": time.time(), "problem": problem}
    with ledger.database.write() as tx:
        _move(tx, "sweep", place, moved)


def _step(ledger: Ledger) -> bool:
    with ledger.database.read() as tx:
        place = _place(tx, "follow")
        seq = place["seq"]
        found = _next_rows(tx, seq)
        before = tx.one(rows.RANGE, first=seq, last=seq)
    if seq and (before is None or before.link != place["link"]):
        return _start_again(ledger, place)
    if not found:
        return False
    last, faults = _check(ledger, found, Mark(seq, place["link"]))
    # A forged body could be made to stop the counting, and with it the alert about the forgery.
    entries = [rows.entry_of(r._replace(body="{}") if r.seq in faults else r) for r in found]
    times, problem = [row.time for row in found], next(iter(faults.values()), "")
    days: defaultdict[tuple[str, str], totals.Tally] = defaultdict(totals.Tally)
    for entry in entries:
        days[entry["tenant"], entry["time"][:10]].count(entry)
    with ledger.database.read() as tx:
        addition = index.Addition(tx, entries, times)
        counted = list(totals.additions(tx, days))
    moved = {**last._asdict(), "problem": place.get("problem") or problem}
    with ledger.database.write() as tx:
        if _move(tx, "follow", place, moved):
            addition.save(tx)
            tx.many(totals.SAVE, counted)
            alerts.on_entries(tx, entries, times)
    return True


def _next_rows(tx: Transaction, seq: int) -> list[Any]:
    """The entries after `seq`, to the end of the first step that has any."""
    following = tx.one(rows.NEXT, after=seq)
    if following is None:
        return []
    return tx.all(rows.RANGE, first=following.seq, last=following.seq | STEP - 1)


def _start_again(ledger: Ledger, place: dict[str, Any]) -> bool:
    """Entries that were counted are gone. The chain alone would never show this."""
    problem = f"entry {place['seq']} was removed or replaced"
    with ledger.database.write() as tx:
        if _move(tx, "follow", place, {"seq": 0, "link": "", "problem": problem}):
            for query in _DROP_DERIVED:
                tx.run(query)
    return True


def _check(ledger: Ledger, found: list[Any], last: Mark) -> tuple[Mark, dict[int, str]]:
    faults = {}
    for row in found:
        if fault := ledger.fault(row, last):
            faults[row.seq] = fault
        last = Mark(row.seq, row.link)
    return last, faults


def _place(tx: Transaction, name: str) -> dict[str, Any]:
    return documents.get(tx, _KIND, name) or {"seq": 0, "link": ""}


def _move(tx: Transaction, name: str, old: dict[str, Any], new: dict[str, Any]) -> bool:
    if _place(tx, name) != old:
        return False
    documents.put(tx, _KIND, name, new)
    if new.get("problem") and new["problem"] != old.get("problem"):
        alerts.raise_alert(tx, alerts.EVERYONE, "ledger_broken", {new["problem"]: 1})
    return True
