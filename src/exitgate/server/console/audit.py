"""The auditor's pages, all for the signed-in user's tenant. None of them holds a value."""

import base64
import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from starlette.responses import HTMLResponse, Response, StreamingResponse

from exitgate.errors import ConfigError, EgressPolicyError
from exitgate.evidence import alerts as rules
from exitgate.evidence import explain, follow, index, totals
from exitgate.evidence import report as evidence
from exitgate.evidence.export import FORMATS
from exitgate.evidence.filters import DAY, DECISIONS, Filter, day_of, scan
from exitgate.labels import Sink
from exitgate.policy.decide import UNITS
from exitgate.server.console.calls import Call, Data
from exitgate.store import budgets
from exitgate.store.ledger import Entry, timestamp

PAGE = 50
MOST_DAYS = 366
FILTERS = (
    "text", "sink", "decision", "vendor", "field", "user", "run", "tool", "reason", "since",
    "until",
)  # fmt: skip
_ON_OVERVIEW = (
    "decisions", "reasons", "bytes", "masked", "caught", "restored", "schema_sends", "schema_names",
)  # fmt: skip


def overview(call: Call) -> Data:
    chain, days = _chain(call), _days(call)
    with call.gate.ledger.database.read() as tx:
        tally = totals.stored(tx, call.user.tenant, days[0], days[-1], _ON_OVERVIEW)
    sent, exits = tally.by("bytes", "day", "sink"), evidence.exits(tally)
    sinks = [row["sink"] for row in exits if row["bytes"]]
    return {
        "chain": chain,
        "totals": {
            name: sum(row[name] for row in exits)
            for name in ("allowed", "held", "refused", "bytes", "masked", "caught", "restored")
        },
        "days": [{"day": d, "bytes": {s: sent.get((d, s), 0) for s in sinks}} for d in days],
        "exits": exits,
        "kinds": {name: tally.by(name, "kind") for name in ("masked", "restored")},
        "reasons": evidence.reasons(tally)[:6],
        "budgets": list(_budgets(call, days[-1])),
        "schema_names": _schema_names(tally),
    }


def ledger(call: Call) -> Data:
    chain, wanted = _chain(call), _filter(call)
    entries, more = _of_operation(call), False
    if not entries:
        with call.gate.ledger.database.read() as tx:
            entries = index.search(tx, wanted, PAGE + 1, int(call.number("before", index.NEWEST)))
        entries, more = entries[:PAGE], len(entries) > PAGE
    return {
        "chain": chain,
        "entries": entries,
        "next": entries[-1]["seq"] if more else None,
        "filters": {name: call.text(name) for name in FILTERS if call.text(name)},
        "choices": {"sink": list(Sink), "decision": DECISIONS},
    }


def export(call: Call) -> Response:
    if (name := call.text("format") or "csv") not in FORMATS:
        raise ConfigError(f"`format` is one of: {', '.join(FORMATS)}.")
    lines = FORMATS[name](_of_operation(call) or scan(call.gate.ledger, _filter(call)))
    headers = {"content-disposition": f"attachment; filename=ledger.{name}"}
    return StreamingResponse(_joined(lines), headers=headers, media_type="application/octet-stream")


def operation(call: Call) -> Data:
    entries = explain.entries_of(call.gate.ledger, call.text("id"), call.user.tenant)
    story = explain.explain(call.gate.services.vault, call.gate.policy, entries)
    return story | {"entries": entries}


def alerts(call: Call) -> Data:
    chain = _chain(call)
    with call.gate.ledger.database.read() as tx:
        found = rules.recent(tx, call.user.tenant)
    listed = [
        {"kind": a.kind, "time": timestamp(a.time), "text": a.text, "subjects": a.subjects}
        for a in found
    ]
    return {"chain": chain, "alerts": listed}


def report(call: Call) -> Data | Response:
    chain, days = _chain(call), _days(call)
    with call.gate.ledger.database.read() as tx:
        tally = totals.stored(tx, call.user.tenant, days[0], days[-1])
    about = {"tenant": call.user.tenant, "period": f"from {days[0]} to {days[-1]}", "chain": chain}
    facts = evidence.facts(call.gate.policy, tally, **about, checkpoint="")
    if call.wants_json:
        return facts
    page = evidence.page(facts, back="/console")
    style = page.partition("<style>")[2].partition("</style>")[0]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    allowed = f"default-src 'none'; style-src 'sha256-{digest}'; frame-ancestors 'none'"
    return HTMLResponse(page, headers={"content-security-policy": allowed})


def _chain(call: Call) -> Data:
    """Also brings the totals up to date, but for a backlog, which the server works off."""
    chain = follow.catch_up(call.gate.ledger, steps=4)
    return chain._asdict() | {"swept": timestamp(chain.swept) if chain.swept else None}


def _days(call: Call) -> list[str]:
    count, now = int(call.number("days", 30)), time.time()
    if not 1 <= count <= MOST_DAYS:
        raise ConfigError(f"`days` is from 1 to {MOST_DAYS}.")
    return [day_of(now - ago * DAY) for ago in reversed(range(count))]


def _filter(call: Call) -> Filter:
    return Filter.of(tenant=call.user.tenant, **{n: call.text(n).strip() for n in FILTERS})


def _of_operation(call: Call) -> list[Entry]:
    """The search box takes an operation's id too."""
    with suppress(EgressPolicyError):
        if id := call.text("text").strip():
            return explain.entries_of(call.gate.ledger, id, call.user.tenant)[::-1]
    return []


def _budgets(call: Call, today: str) -> Iterator[Data]:
    tenant, limits = call.user.tenant, call.gate.policy.budgets
    with call.gate.ledger.database.read() as tx:
        day = budgets.spent(tx, budgets.day_account(tenant, time.time()))
        peak = totals.stored(tx, tenant, today, today, ["run_peak"]).by("run_peak", "unit")
    for name, spent in ("tenant_day", day), ("run", peak):
        for unit in UNITS:
            if (limit := getattr(getattr(limits, name), unit)) is not None:
                yield {"budget": name, "unit": unit, "spent": spent.get(unit, 0), "limit": limit}


def _schema_names(tally: totals.Tally) -> list[Data]:
    """By exit, from where the instruction to keep them out is followed least."""
    rows: list[Data] = [
        {
            "sink": sink,
            "sends": sends,
            "of": tally.total("decisions", sink=sink, decision="allowed"),
            "names": dict(islice(tally.by("schema_names", "name", sink=sink).items(), 5)),
        }
        for sink, sends in tally.by("schema_sends", "sink").items()
        if sink not in (*totals.INSIDE, Sink.MODEL)  # a model and a query need them
    ]
    return sorted(rows, key=lambda row: -row["sends"] / row["of"])


def _joined(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Each piece of a response costs a trip to a thread."""
    rest = iter(lines)
    while piece := b"".join(islice(rest, 500)):
        yield piece
