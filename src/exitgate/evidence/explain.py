"""One operation in plain words: what was decided, on which facts, and by which rule."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson
import sqlalchemy as sa

from exitgate.errors import EgressPolicyError
from exitgate.evidence import wording
from exitgate.evidence.replay import NotReplayable, Replayer, is_decision
from exitgate.evidence.rows import entry_of
from exitgate.policy.model import Policy
from exitgate.store.database import Query, having
from exitgate.store.ledger import Entry, Ledger
from exitgate.store.schema import ledger as table
from exitgate.vault import Vault

_OF_OPERATION = Query(sa.select(table).where(having(table, "operation")))
_FLAGS = {
    "secret_at": "a secret in {}",
    "private_at": "private data in {}",
    "token_at": "a token in {}",
    "destructive": "a destructive tool",
    "released": "run by a client of the gateway",
}


def entries_of(ledger: Ledger, operation: str, tenant: str | None) -> list[Entry]:
    # Sorted here: asked for the order, a database may walk the whole ledger in it.
    with ledger.database.read() as tx:
        found = sorted(tx.all(_OF_OPERATION, operation=operation))
    entries = [entry_of(row) for row in found if tenant in (None, row.tenant)]
    if not entries:
        raise EgressPolicyError("not_found", "The ledger has no such operation.")
    if len({entry["tenant"] for entry in entries}) > 1:
        raise EgressPolicyError("ambiguous_operation", "Several tenants use this id. Name one.")
    return entries


def explain(vault: Vault, policy: Policy, entries: Sequence[Entry]) -> dict[str, Any]:
    """`entries` are one operation's, in order."""
    first = next(filter(is_decision, entries), entries[0])
    return {
        "operation": first["operation"],
        "target": first["target"] or first["sink"],
        "steps": list(map(_step, entries)),
        "facts": {name: text for name, text in _facts(first) if text},
        "rules": dict(_rules(policy, first)),
        "same_policy": first.get("policy_version") == policy.version,
        "today": _today(vault, policy, first) if is_decision(first) else "",
    }


def _step(entry: Entry) -> dict[str, Any]:
    decided = is_decision(entry) or entry["decision"] in ("resolved", "withheld")
    why = wording.reason(entry.get("reason", "")) if decided else entry.get("note", "")
    return {
        "seq": entry["seq"],
        "time": entry["time"],
        "decision": entry["decision"],
        "by": entry.get("by", ""),
        "reason": entry.get("reason", "") if decided else "",
        "why": why,
        "place": entry.get("place", ""),
        "outcome": entry["outcome"],
    }


def _facts(entry: Entry) -> Iterator[tuple[str, str]]:
    recorded = entry.get("facts", {})
    for name in "tenant", "user", "run", "task", "sink", "connector", "provider", "model":
        yield name, entry.get(name, "")
    yield "model policy", entry.get("model_policy", "")
    for name in "destinations", "sources", "labels", "schema_names":
        yield name.replace("_", " "), ", ".join(entry.get(name, ()))
    yield "sensitivity", entry.get("sensitivity", "")
    yield "fields", ", ".join(f"{at} ({level})" for at, level in entry.get("fields", {}).items())
    yield "left as tokens", _counts(entry.get("masked", {}))
    yield "caught at the exit", _counts(entry.get("caught", {}))
    yield "as originals", _counts(entry.get("restored", {}))
    yield "links to", ", ".join(link["host"] for link in recorded.get("links", ()))
    yield "found", ", ".join(s.format(recorded[n]) for n, s in _FLAGS.items() if n in recorded)
    yield "size", wording.size(entry["bytes"]) if "bytes" in entry else ""
    yield "policy version", entry.get("policy_version", "")


def _rules(policy: Policy, entry: Entry) -> Iterator[tuple[str, str]]:
    """The parts of today's policy that bear on it."""
    tool, connector = entry.get("tool", ""), entry.get("connector", "")
    route = entry.get("model_policy", "")
    tools = f"connectors.{connector}.tools" if connector else "tools"
    sections = {
        f"{tools}.{tool}": policy.rule(tool, connector),
        f"model_policies.{route}": policy.routes.get(route),
        f"sinks.{entry['sink']}": policy.sinks.get(entry["sink"]),
        "budgets": policy.budgets if entry.get("reason") == "budget_exceeded" else None,
    }
    for name, section in sections.items():
        if section is not None:
            keys = section.model_dump(mode="json", exclude_unset=True)
            keys |= {n: [*map(wording.rule, keys[n])] for n in ("allow", "deny") if n in keys}
            yield name, orjson.dumps(keys).decode()
    if policy.deny and entry.get("reason") == "destination_denied":
        yield "deny", orjson.dumps([*map(wording.rule, policy.deny)]).decode()


def _today(vault: Vault, policy: Policy, entry: Entry) -> str:
    try:
        decision = Replayer(vault, policy, policy).decide(entry)
    except NotReplayable as why:
        return f"It cannot be decided again: {why}."
    return f"Today's policy says {decision.verdict} ({decision.reason}). {decision.remedy}".strip()


def _counts(by_kind: Mapping[str, int]) -> str:
    return ", ".join(f"{number} {kind}" for kind, number in sorted(by_kind.items()))
