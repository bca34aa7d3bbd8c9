"""What raises an alert. An alert holds counts, codes and tool names, and never a value.

There is no flood: after an alert, more of its kind for that tenant gather in one further alert,
which is announced when the quiet time is over.
"""

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from exitgate.evidence import rows, totals
from exitgate.evidence.filters import DAY, day_of
from exitgate.evidence.wording import plural, size
from exitgate.store.database import Database, Query, Transaction, having
from exitgate.store.ledger import Entry
from exitgate.store.schema import alerts, operations

EVERYONE = ""
#: Each kind of alert, and its quiet time in seconds.
QUIET = {
    "approval_waiting": 120,
    "denied": 900,
    "connector_tool": 900,
    "unknown_outcomes": 3600,
    "volume": 0,  # at most once a day anyway
    "ledger_broken": 3600,
}
#: A day's bytes alert at this many times the median of the tenant's recent active days.
JUMP, BASELINE_DAYS, LEAST_DAYS, LEAST_BYTES = 4, 28, 3, 100_000
UNKNOWN_OUTCOMES = 3
TRIES, RETRY_SECONDS = 5, 60
_MOST_SUBJECTS = 10

_NEWEST_FIRST = sa.select(alerts).order_by(alerts.c.time.desc())
_LATEST = Query(_NEWEST_FIRST.where(having(alerts, "tenant", "kind")).limit(1))
_RECENT = Query(_NEWEST_FIRST.where(having(alerts, "tenant")).limit(100))
_DUE = Query(sa.select(alerts).where(alerts.c.due <= sa.bindparam("now")).order_by("due").limit(8))
_ONE = Query(sa.select(alerts).where(having(alerts, "tenant", "kind", "time")))
_SAVE = rows.upsert(alerts)
_UNKNOWN = Query(
    sa.select(operations.c.tenant, operations.c.tool, operations.c.created).where(
        sa.or_(operations.c.state == "unknown", operations.c.state == "committed"),
        sa.or_(operations.c.state == "unknown", operations.c.expires <= sa.bindparam("now")),
    )
)


class Alert(NamedTuple):
    tenant: str
    kind: str
    time: float
    text: str
    subjects: dict[str, int]
    tries: int


def on_entries(tx: Transaction, entries: Sequence[Entry], times: Sequence[float]) -> None:
    """The rules over new entries. A server started on an old ledger does not retell it."""
    now = time.time()
    fresh = [entry for entry, at in zip(entries, times, strict=True) if at > now - DAY]
    events: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for entry in fresh:
        tenant, what = entry["tenant"], entry["target"] or entry["sink"]
        if entry["outcome"] in ("held", "over_budget"):
            events[tenant, "approval_waiting"][what] += 1
        if entry["decision"] == "refused":
            events[tenant, "denied"][f"{what}: {entry.get('reason')}"] += 1
        if entry["decision"] == "withheld":
            name = ".".join(filter(None, (entry.get("connector"), what)))
            events[EVERYONE, "connector_tool"][name] += 1  # connectors serve every tenant
    for (tenant, kind), subjects in events.items():
        raise_alert(tx, tenant, kind, subjects)
    for tenant in {entry["tenant"] for entry in fresh if entry.get("bytes")}:
        _check_volume(tx, tenant, now)


def check_outcomes(database: Database) -> None:
    """An outcome changes with no new entry, so this rule looks at the operations."""
    by_tenant = defaultdict(list)
    with database.read() as tx:
        for row in tx.all(_UNKNOWN, now=time.time()):
            by_tenant[row.tenant].append(row)
        told = {tenant: _told_up_to(tx, tenant, "unknown_outcomes") for tenant in by_tenant}
    for tenant, unknown in by_tenant.items():
        newest = max(row.created for row in unknown)
        if len(unknown) < UNKNOWN_OUTCOMES or newest <= told[tenant]:
            continue
        with database.write() as tx:
            if _told_up_to(tx, tenant, "unknown_outcomes") < newest:  # or another worker did
                tools = Counter(row.tool for row in unknown)
                raise_alert(tx, tenant, "unknown_outcomes", tools, up_to=newest)


def raise_alert(
    tx: Transaction, tenant: str, kind: str, subjects: Mapping[str, int], up_to: float = 0
) -> None:
    """With `up_to`, the subjects are a state as of then, and replace those not yet announced."""
    now, latest = time.time(), tx.one(_LATEST, tenant=tenant, kind=kind)
    counts = Counter(subjects)
    if latest and not latest.tries:
        row, earlier = latest._asdict(), orjson.loads(latest.body)
        counts.update({} if up_to else earlier["subjects"])
    else:
        quiet_until = orjson.loads(latest.body)["announced"] + QUIET[kind] if latest else 0
        row = {"tenant": tenant, "kind": kind, "time": now, "due": max(now, quiet_until)}
    kept = Counter(dict(counts.most_common(_MOST_SUBJECTS)))
    kept += Counter({totals.OTHERS: counts.total() - kept.total()})
    body = {"subjects": kept, "up_to": up_to, "announced": row["due"]}
    tx.run(_SAVE, **row | {"body": orjson.dumps(body).decode(), "tries": 0})


def recent(tx: Transaction, tenant: str) -> list[Alert]:
    found = [row for name in (tenant, EVERYONE) for row in tx.all(_RECENT, tenant=name)]
    return sorted(map(_alert, found), key=lambda alert: -alert.time)[:100]


def claim(database: Database) -> list[Alert]:
    """Alerts to announce, each given to one worker. Without `done`, they come again later."""
    now = time.time()
    with database.read() as tx:
        if not tx.all(_DUE, now=now):
            return []
    with database.write() as tx:
        due = tx.all(_DUE, now=now)
        for row in due:
            again = now + RETRY_SECONDS * 2**row.tries if row.tries + 1 < TRIES else None
            tx.run(_SAVE, **row._replace(due=again, tries=row.tries + 1)._asdict())
    return list(map(_alert, due))


def done(database: Database, alert: Alert) -> None:
    with database.write() as tx:
        row = tx.one(_ONE, tenant=alert.tenant, kind=alert.kind, time=alert.time)
        tx.run(_SAVE, **row._replace(due=None)._asdict())


def _check_volume(tx: Transaction, tenant: str, now: float) -> None:
    today, first = day_of(now), day_of(now - BASELINE_DAYS * DAY)
    if day_of(_told_up_to(tx, tenant, "volume")) == today:
        return
    days = totals.stored(tx, tenant, first, today, ["bytes"]).by("bytes", "day")
    sent = days.pop(today, 0)
    if sent >= LEAST_BYTES and len(days) >= LEAST_DAYS:
        usual = round(statistics.median(days.values()))
        if sent > JUMP * usual:
            raise_alert(tx, tenant, "volume", {"today": sent, "usual": usual}, up_to=now)


def _told_up_to(tx: Transaction, tenant: str, kind: str) -> float:
    latest = tx.one(_LATEST, tenant=tenant, kind=kind)
    return float(orjson.loads(latest.body)["up_to"]) if latest else 0


def _alert(row: Any) -> Alert:
    subjects = orjson.loads(row.body)["subjects"]
    return Alert(row.tenant, row.kind, row.time, _text(row.kind, subjects), subjects, row.tries)


def _text(kind: str, subjects: dict[str, int]) -> str:
    number = sum(subjects.values())
    match kind:
        case "approval_waiting":
            return f"{plural(number, 'call')} held for approval."
        case "denied":
            return f"{plural(number, 'send')} refused."
        case "connector_tool":
            return f"{plural(len(subjects), 'new or changed connector tool')} to review."
        case "unknown_outcomes":
            return f"{plural(number, 'send')} with an unknown outcome."
        case "volume":
            today, usual = subjects["today"], subjects.get("usual", 0)
            return f"{size(today)} left today, against {size(usual)} on a usual day."
    return f"The ledger is broken: {next(iter(subjects))}."
