"""Searching the ledger by bitmaps, so that any mix of filters is quick at any size.

The ledger is cut into blocks, and each term has one bitmap a block. An SQL index for each filter
would slow every send, and still scan when two common terms seldom meet.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import or_

import sqlalchemy as sa

from exitgate.evidence import rows
from exitgate.evidence.filters import Filter, Term, terms
from exitgate.store.database import Query, Transaction, having
from exitgate.store.ledger import Entry
from exitgate.store.schema import ledger, ledger_blocks, ledger_index

BLOCK = 4096
NEWEST = 2**62

_FIRST, _LAST, _SINCE, _UNTIL = map(rows.hole, ("first", "last", "since", "until"))
_BITMAPS = Query(
    sa.select(ledger_index).where(
        rows.among(ledger_index.c.term), ledger_index.c.block.between(_FIRST, _LAST)
    )
)
_SPAN = Query(sa.select(ledger_blocks).where(having(ledger_blocks, "block")))
_BLOCKS = Query(
    sa.select(sa.func.min(ledger_blocks.c.block), sa.func.max(ledger_blocks.c.block)).where(
        ledger_blocks.c.latest >= _SINCE, ledger_blocks.c.earliest < _UNTIL
    )
)
_IN_TIME = Query(
    sa.select(ledger.c.seq).where(
        ledger.c.seq.between(_FIRST, _LAST), ledger.c.time >= _SINCE, ledger.c.time < _UNTIL
    )
)
_ENTRIES = Query(sa.select(ledger).where(rows.among(ledger.c.seq)).order_by(ledger.c.seq.desc()))
_SAVE_BITMAP, _SAVE_SPAN = rows.upsert(ledger_index), rows.upsert(ledger_blocks)


class Addition:
    """New entries of one block, joined with what is stored, and ready to save."""

    def __init__(self, tx: Transaction, entries: Sequence[Entry], times: Sequence[float]) -> None:
        block = entries[0]["seq"] // BLOCK
        by_term: defaultdict[Term, int] = defaultdict(int)
        for entry in entries:
            bit = 1 << entry["seq"] % BLOCK
            for term in terms(entry):
                by_term[term] |= bit
        bitmaps = {_key(term): bits for term, bits in by_term.items()}
        if span := tx.one(_SPAN, block=block):
            times = [*times, span.earliest, span.latest]
            for row in rows.select(tx, _BITMAPS, list(bitmaps), first=block, last=block):
                bitmaps[row.term] |= _unpack(row.bits)
        self._span = {"block": block, "earliest": min(times), "latest": max(times)}
        self._rows = [{"term": k, "block": block, "bits": _pack(b)} for k, b in bitmaps.items()]

    def save(self, tx: Transaction) -> None:
        tx.many(_SAVE_BITMAP, self._rows)
        tx.run(_SAVE_SPAN, **self._span)


def search(tx: Transaction, wanted: Filter, limit: int, before: int = NEWEST) -> list[Entry]:
    """The newest matching entries below `before`, of those indexed. Give at least one term."""
    numbers = islice(_numbers(tx, wanted, before), limit)
    entries = map(rows.entry_of, rows.select(tx, _ENTRIES, numbers))
    # Tested again, so that keeping tenants apart never rests on a derived table.
    return list(filter(wanted.has, entries))


def _numbers(tx: Transaction, wanted: Filter, before: int) -> Iterator[int]:
    for block, bits in _blocks(tx, wanted, before // BLOCK):
        start = block * BLOCK
        bits &= (1 << min(before - start, BLOCK)) - 1
        if bits and wanted.timed:
            bits &= _in_time(tx, wanted, block)
        while bits:
            yield start + (top := bits.bit_length() - 1)
            bits ^= 1 << top


def _blocks(tx: Transaction, wanted: Filter, top: int) -> Iterator[tuple[int, int]]:
    """Blocks, newest first, each with the bitmap of its entries that have the terms."""
    groups = [list(map(_key, group)) for group in wanted.groups]
    oldest, newest = tx.one(_BLOCKS, since=wanted.since, until=wanted.until)
    if oldest is None:
        return
    top, window = min(top, newest), 2
    while top >= oldest:
        found = dict.fromkeys(range(max(oldest, top - window + 1), top + 1), -1)
        for keys in reversed(groups):  # the tenant comes first, and narrows least
            found = _narrowed(tx, found, keys)
        yield from sorted(found.items(), reverse=True)
        top, window = top - window, window * 32


def _narrowed(tx: Transaction, found: dict[int, int], keys: list[int]) -> dict[int, int]:
    """Of the entries found so far, those that have one of these terms."""
    kept: dict[int, int] = {}
    if found:
        for _, block, bits in rows.select(tx, _BITMAPS, keys, first=min(found), last=max(found)):
            if both := found.get(block, 0) & _unpack(bits):
                kept[block] = kept.get(block, 0) | both
    return kept


def _in_time(tx: Transaction, wanted: Filter, block: int) -> int:
    span, start = tx.one(_SPAN, block=block), block * BLOCK
    if wanted.since <= span.earliest and span.latest < wanted.until:
        return -1
    limits = {"since": wanted.since, "until": wanted.until}
    found = tx.all(_IN_TIME, first=start, last=start + BLOCK - 1, **limits)
    return reduce(or_, (1 << row.seq - start for row in found), 0)


def _key(term: Term) -> int:
    text = "=".join(term).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), signed=True)


def _pack(bits: int) -> bytes:
    """Without the empty bytes at either end: a run's entries lie close together."""
    data = bits.to_bytes(BLOCK // 8, "little").rstrip(b"\0")
    kept = data.lstrip(b"\0")
    return (len(data) - len(kept)).to_bytes(2) + kept


def _unpack(packed: bytes) -> int:
    return int.from_bytes(packed[2:], "little") << int.from_bytes(packed[:2]) * 8
