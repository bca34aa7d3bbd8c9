"""The ledger entry of a check. Evidence is not another leak: names are scrubbed, digests keyed."""

import re
import time
from collections.abc import Iterable
from itertools import islice
from typing import Any

from exitgate.check.masker import Masker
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
_PLAIN = re.compile(r"[a-z_.*]{0,200}")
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


def scrubbed(scope: Scope, rules: Rules, names: Iterable[str]) -> dict[str, str]:
    """Each name without its values: a task's name or a host can hold one."""
    clean = {"": ""}
    if names := [name for name in dict.fromkeys(names) if name]:
        texts = [name[: _LONGEST * 2] for name in names]
        known = scope.state.memory.known(rules.detector)
        found = rules.detector.find_many(texts, [""] * len(texts), known=known)
        for index, name in enumerate(names):
            edits = [Edit(s.start, s.end, f"[{s.kind}]") for s in found.get(index, ())]
            text = name if edits and _IP_ADDRESS.fullmatch(name) else apply(texts[index], edits)
            clean[name] = text[:_LONGEST].encode(errors="replace").decode()
    return clean


def scrubbed_facts(masker: Masker, facts: Facts, place: str, *names: str) -> dict[str, str]:
    """The same for every name in an entry. A place is made of keys, which were checked as text."""
    places = {place, facts.secret_at, facts.personal_at, facts.token_at, facts.private_at}
    places.update(islice(facts.fields, MOST))
    unsure = list(names)
    for target in (*facts.destinations[:MOST], *facts.links[:MOST]):
        places.add(target.place)
        unsure.append(target.destination.host)
    keys, bare = masker.personal_keys, {}
    for written in places:
        text = written
        for key in islice(keys, MOST):
            text = text.replace(key, "*")
        if len(keys) > MOST or not _PLAIN.fullmatch(text):
            unsure.append(text)
        bare[written] = text
    clean = scrubbed(masker.scope, masker.rules, unsure)
    return clean | {written: clean.get(text, text) for written, text in bare.items()}


def replayable(state: RunState, facts: Facts, clean: dict[str, str]) -> dict[str, Any]:
    """The facts that the rest of the entry lacks, so that another policy can decide it again."""

    def target(found: Target) -> dict[str, Any]:
        kind, name, host, port = found.destination
        digest = name and state.digest("name", name)
        return {"kind": kind, "name": digest, "host": clean[host], "port": port,
                "place": clean[found.place], "named": found.named}  # fmt: skip

    record: dict[str, Any] = {}
    for name in "destinations", "links":
        if targets := getattr(facts, name):
            record[name] = list(map(target, targets[:MOST]))
    for name in "withheld", "stranger", "destructive", "released":
        if getattr(facts, name):
            record[name] = True
    for name in "secret_at", "personal_at", "token_at", "private_at":
        if place := clean[getattr(facts, name)]:
            record[name] = place
    return record
