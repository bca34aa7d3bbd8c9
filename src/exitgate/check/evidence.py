"""The ledger entry of a check. Evidence is not another leak: names are scrubbed, digests keyed."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from itertools import islice
from typing import Any

from exitgate.check.payload import Payload
from exitgate.check.scope import SOURCES, Scope
from exitgate.content.editor import Edit, apply
from exitgate.policy.decide import Facts, Target
from exitgate.rules import Rules
from exitgate.store.ledger import Entry
from exitgate.vault.state import RunState

#: Of field names, links and parts, an entry lists no more than this.
MOST = 200
_LONGEST = 200
_IP_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f]*:[0-9a-f:]+")


def new_entry(scope: Scope, operation: str, sink: str, target: str, decision: str) -> Entry:
    state = scope.state
    owner = {} if scope.user.name == state.user else {"owner": state.user}
    return owner | {
        "time": time.time(),
        "operation": operation,
        "tenant": state.tenant,
        "user": scope.user.name,
        "run": state.id,
        "sink": sink,
        "target": target,
        "decision": decision,
        "trace_id": scope.trace_id,
        "sources": list(state.memory.notes(SOURCES))[:MOST],
    }


def payload_digest(state: RunState, payload: Payload) -> str:
    return state.digest("payload", payload.sha256)


def scrubbed(
    scope: Scope, rules: Rules, names: Iterable[str], keys: Iterable[str] = ()
) -> dict[str, str]:
    """Each name without its values: a dict's key or a host can hold one."""
    clean = {name: name[: _LONGEST * 2] for name in names}
    for key in islice(keys, MOST):
        clean = {name: text.replace(key, "*") for name, text in clean.items()}
    detector = rules.detector
    texts = list(clean.values())
    found = detector.find_many(texts, [""] * len(texts), known=scope.state.memory.known(detector))
    for index, name in enumerate(clean):
        edits = [Edit(s.start, s.end, f"[{s.kind}]") for s in found.get(index, ())]
        text = name if _IP_ADDRESS.fullmatch(name) else apply(texts[index], edits)
        clean[name] = text[:_LONGEST].encode(errors="replace").decode()
    return clean


def places_and_hosts(facts: Facts) -> list[str]:
    targets = (*facts.destinations[:MOST], *facts.links[:MOST])
    places = facts.secret_at, facts.personal_at, facts.token_at, facts.private_at
    names = (name for target in targets for name in (target.place, target.destination.host))
    return [*islice(facts.fields, MOST), *places, *names]


def replayable(state: RunState, facts: Facts, clean: dict[str, str]) -> dict[str, Any]:
    """The facts that the rest of the entry lacks, so that another policy can decide it again."""

    def target(found: Target) -> dict[str, Any]:
        kind, name, host, port = found.destination
        digest = name and state.digest("name", name)
        return {"kind": kind, "name": digest, "host": clean[host], "port": port,
                "place": clean[found.place], "named": found.named}  # fmt: skip

    flags = "withheld", "stranger", "destructive", "released"
    places = "secret_at", "personal_at", "token_at", "private_at"
    record = {
        "destinations": list(map(target, facts.destinations[:MOST])),
        "links": list(map(target, facts.links[:MOST])),
        **{name: getattr(facts, name) for name in flags},
        **{name: clean[getattr(facts, name)] for name in places},
    }
    return {name: value for name, value in record.items() if value}
