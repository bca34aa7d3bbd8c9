"""The page for a security review: what the policy permits, beside what the ledger shows."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from markupsafe import Markup

from exitgate.evidence import diagram, pages, wording
from exitgate.evidence.totals import BY_PEOPLE, Tally
from exitgate.labels import Sensitivity, Sink
from exitgate.policy.model import Policy, ToolRule

Row = dict[str, Any]
_ORDER = [*Sink, ""]
_templates = cache(pages.environment)


def facts(policy: Policy, tally: Tally, **about: Any) -> Row:
    """All that the report says, as data. `about` gives its tenant, period and chain."""
    decisions = tally.by("decisions", "decision")
    return about | {
        "made": time.time(),
        "policy_version": policy.version,
        "policy_versions": tally.by("policies", "version"),
        "decisions": decisions,
        "bytes": tally.total("bytes"),
        "masked": tally.total("masked"),
        "restored": tally.total("restored"),
        "sources": _sources(policy, tally),
        "flows": _flows(policy, tally),
        "routes": list(_routes(policy, tally)),
        "tools": list(_tools(policy)),
        "exits": exits(tally),
        "tenants": [_tenant(tally, name, n) for name, n in tally.by("bytes", "tenant").items()],
        "reasons": reasons(tally),
        "people": [
            {"name": name} | {d: tally.total("deciders", by=name, decision=d) for d in BY_PEOPLE}
            for name in tally.by("deciders", "by")
        ],
    }


def page(report: Row, back: str = "") -> str:
    template = _templates().get_template("report.html")
    return template.render(report, svg=Markup(svg(report)), back=back)


def svg(report: Row) -> str:
    layout = diagram.layout(report["sources"], report["flows"])
    return _templates().get_template("diagram.svg").render(layout)


def exits(tally: Tally) -> list[Row]:
    decided = tally.by("decisions", "sink", "decision")
    sums = {name: tally.by(name, "sink") for name in ("bytes", "masked", "caught", "restored")}
    found = (
        {"sink": sink}
        | {name: decided.get((sink, name), 0) for name in ("allowed", "held", "refused")}
        | {name: by_sink.get(sink, 0) for name, by_sink in sums.items()}
        for sink in _ORDER
    )
    return [row for row in found if row["allowed"] or row["held"] or row["refused"]]


def reasons(tally: Tally) -> list[Row]:
    names = "decision", "sink", "target", "reason"
    counted = tally.by("reasons", *names).items()
    return [dict(zip(names, key, strict=True), count=number) for key, number in counted]


def _tenant(tally: Tally, name: str, total: int) -> Row:
    days = tally.by("bytes", "day", tenant=name)
    day, most = next(iter(days.items()))
    return {"name": name, "bytes": total, "days": len(days), "peak_day": day, "peak": most}


def _sources(policy: Policy, tally: Tally) -> list[Row]:
    return [
        {
            "name": name,
            "labels": sorted(policy.source(name).labels),
            "fields": policy.source(name).fields,
            "exits": list(tally.by("sources", "sink", source=name)),
        }
        for name in dict.fromkeys([*tally.by("sources", "source"), *policy.sources])
    ]


def _flows(policy: Policy, tally: Tally) -> list[Row]:
    """Each receiver at each exit, busiest first, then those that the policy allows in vain."""
    details: defaultdict[tuple[str, ...], Row] = defaultdict(lambda: defaultdict(dict))
    for measure in "sends", "originals", "labels", "fields":
        for (sink, receiver, *rest), number in sorted(tally.counts[measure].items()):
            details[sink, receiver][measure][tuple(rest) if rest[1:] else rest[0]] = number
    sends = tally.by("sends", "sink", "receiver")
    for name in (name for route in policy.routes.values() for name in route.providers):
        sends.setdefault((Sink.MODEL, name), 0)
    used = {receiver for _, receiver in sends}
    sends |= {(Sink.API, name): 0 for name in policy.connectors if name not in used}
    return [_flow(tally, key, number, details[key]) for key, number in sends.items()]


def _flow(tally: Tally, key: tuple[str, str], sends: int, details: Row) -> Row:
    fields = [
        {"name": at, "sensitivity": s, "sends": n} for (at, s), n in details["fields"].items()
    ]
    return {
        "sink": key[0],
        "order": _ORDER.index(key[0]),
        "receiver": key[1],
        "sends": sends,
        "bytes": tally.counts["received"].get(key, 0),
        "originals": details["originals"],
        "labels": list(details["labels"]),
        "fields": fields,
        "highest": next(
            (level for level in reversed(Sensitivity) if level in details["sends"]), None
        ),
    }


def _routes(policy: Policy, tally: Tally) -> Iterator[Row]:
    used = tally.by("routes", "route", "provider")
    for name, route in policy.routes.items():
        for provider in route.providers:
            yield {
                "name": name,
                "provider": provider,
                "host": policy.providers[provider].host,
                "allows": sorted(route.allow_sensitivity, key=lambda level: level.rank),
                "retention_days": route.retention_days,
                "training_optout": route.training_optout,
                "sends": used.pop((name, provider), 0),
            }
    for (name, provider), sends in used.items():  # under an earlier policy, whose terms are gone
        yield {"name": name, "provider": provider, "host": None, "sends": sends}


def _tools(policy: Policy) -> Iterator[Row]:
    rules: dict[str, ToolRule] = dict(policy.tools)
    for name, connector in policy.connectors.items():
        rules |= {f"{name}.{tool}": rule for tool, rule in connector.tools.items()}
    for name, rule in rules.items():
        allowed = list(dict.fromkeys(map(wording.rule, rule.allow)))
        yield {"name": name, "allow": allowed, "approval": rule.approval, "purpose": rule.purpose}
