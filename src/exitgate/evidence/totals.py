"""Counting entries: one `Tally` serves the console's daily totals and the report's own scan."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import orjson
import sqlalchemy as sa

from exitgate.evidence import rows
from exitgate.labels import Sink
from exitgate.store.database import Query, Transaction, having
from exitgate.store.ledger import Entry
from exitgate.store.schema import totals

#: Each measure, and the names that its counts are kept by.
MEASURES = {
    "decisions": ("sink", "decision"),
    "reasons": ("decision", "sink", "target", "reason"),
    "deciders": ("by", "decision"),
    "bytes": ("tenant", "day", "sink"),
    "masked": ("sink", "kind"),
    "caught": ("sink", "kind"),
    "restored": ("sink", "kind"),
    "schema_sends": ("sink",),
    "schema_names": ("sink", "name"),
    "run_peak": ("unit",),
    "sources": ("source", "sink"),
    "routes": ("route", "provider", "model"),
    "policies": ("version",),
    "sends": ("sink", "receiver", "sensitivity"),
    "received": ("sink", "receiver"),
    "originals": ("sink", "receiver", "kind"),
    "fields": ("sink", "receiver", "field", "sensitivity"),
    "labels": ("sink", "receiver", "label"),
}
#: What goes here stays inside the perimeter, so it is not counted as bytes out.
INSIDE = ("", Sink.STATE)
BY_PEOPLE = ("approved", "rejected", "granted", "resolved")
#: A day's stored row names no more than this: a dict's keys can be endless.
MOST_A_DAY = 500
OTHERS = "(others)"
_USUAL_RECEIVER = {"answer": "your users", "file": "your users", "state": "your store"}

Counts = defaultdict[tuple[str, ...], int]

_DAYS = Query(
    sa.select(totals.c.counts).where(
        having(totals, "tenant", "measure"),
        totals.c.day.between(sa.bindparam("first"), sa.bindparam("last")),
    )
)
SAVE = rows.upsert(totals)


class Tally:
    def __init__(self) -> None:
        self.counts: defaultdict[str, Counts] = defaultdict(lambda: defaultdict(int))

    def count(self, entry: Entry) -> None:
        counts, sink, decision = self.counts, entry["sink"], entry["decision"]
        counts["decisions"][sink, decision] += 1
        if version := entry.get("policy_version"):
            counts["policies"][version,] += 1
        if decision == "allowed":
            self._count_send(entry)
        elif decision in ("held", "refused", "withheld"):
            counts["reasons"][decision, sink, entry["target"], entry.get("reason", "")] += 1
        elif decision in BY_PEOPLE:
            counts["deciders"][entry.get("by", ""), decision] += 1

    def _count_send(self, entry: Entry) -> None:
        counts, sink, size = self.counts, entry["sink"], entry.get("bytes", 0)
        if sink not in INSIDE:
            counts["bytes"][entry["tenant"], entry["time"][:10], sink] += size
        for measure in "masked", "caught", "restored":
            for kind, number in entry.get(measure, {}).items():
                counts[measure][sink, kind] += number
        if names := entry.get("schema_names"):
            counts["schema_sends"][sink,] += 1
            for name in names:
                counts["schema_names"][sink, name] += 1
        for source in entry.get("sources", ()):
            counts["sources"][source, sink] += 1
        if provider := entry.get("provider"):
            counts["routes"][entry.get("model_policy", ""), provider, entry.get("model", "")] += 1
        if run := entry.get("budget", {}).get("run"):
            self.add("run_peak", run["after"].items())
        for receiver in receivers(entry):
            counts["sends"][sink, receiver, entry.get("sensitivity", "")] += 1
            counts["received"][sink, receiver] += size
            for kind, number in entry.get("restored", {}).items():
                counts["originals"][sink, receiver, kind] += number
            for field, level in entry.get("fields", {}).items():
                counts["fields"][sink, receiver, field, level] += 1
            for label in entry.get("labels", ()):
                counts["labels"][sink, receiver, label] += 1

    def add(self, measure: str, counted: Iterable[Any]) -> None:
        """Add rows of names and a number. A peak keeps the highest; the rest are summed."""
        counts, peak = self.counts[measure], measure == "run_peak"
        for row in counted:
            key = tuple(row[:-1])
            counts[key] = max(counts[key], row[-1]) if peak else counts[key] + row[-1]

    def by(self, measure: str, *names: str, **equal: str) -> dict[Any, int]:
        """A measure summed by some of its names, largest first; `equal` picks rows."""
        place = MEASURES[measure].index
        kept, fixed = list(map(place, names)), [(place(n), value) for n, value in equal.items()]
        sums: defaultdict[Any, int] = defaultdict(int)
        for key, number in self.counts[measure].items():
            if all(key[at] == value for at, value in fixed):
                sums[key[kept[0]] if len(kept) == 1 else tuple(key[at] for at in kept)] += number
        return dict(sorted(sums.items(), key=lambda item: (-item[1], item[0])))

    def total(self, measure: str, **equal: str) -> int:
        return sum(self.by(measure, **equal).values())


def receivers(entry: Entry) -> list[str]:
    if vendor := entry.get("provider") or entry.get("connector"):
        return [vendor]
    usual = _USUAL_RECEIVER.get(entry["sink"]) or entry["target"] or entry["sink"]
    return entry.get("destinations") or [usual]


def stored(
    tx: Transaction, tenant: str, first: str, last: str, measures: Iterable[str] = MEASURES
) -> Tally:
    """A tenant's totals from one day to another."""
    tally = Tally()
    for measure in measures:
        for row in tx.all(_DAYS, tenant=tenant, measure=measure, first=first, last=last):
            tally.add(measure, orjson.loads(row.counts))
    return tally


def additions(tx: Transaction, days: Mapping[tuple[str, str], Tally]) -> Iterator[dict[str, str]]:
    """The rows for `SAVE` that add each tenant and day's new counts to what is stored."""
    for (tenant, day), new in days.items():
        tally = stored(tx, tenant, day, day, new.counts)
        for measure, counts in new.counts.items():
            tally.add(measure, ((*key, number) for key, number in counts.items()))
            body = orjson.dumps(_capped(measure, tally.counts[measure])).decode()
            yield {"tenant": tenant, "measure": measure, "day": day, "counts": body}


def _capped(measure: str, counts: Counts) -> list[tuple[Any, ...]]:
    kept: Counts = defaultdict(int)
    for key, number in sorted(counts.items(), key=lambda item: -item[1]):
        if len(kept) >= MOST_A_DAY:
            named = zip(MEASURES[measure], key, strict=True)
            key = tuple(value if name in ("sink", "decision") else OTHERS for name, value in named)
        kept[key] += number
    return [(*key, number) for key, number in kept.items()]
