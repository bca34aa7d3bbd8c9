"""What goes into a vector store: text with the tenant's collection tokens, and where it came from.

The store is not trusted with either, so each record is signed.
"""

import hmac
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from exitgate import tokens
from exitgate.check import collection, intake
from exitgate.check.collection import Origin
from exitgate.check.scope import Scope
from exitgate.content.json_bytes import dumps
from exitgate.errors import EgressPolicyError
from exitgate.exits import state

_SIGNED = ("text", "tenant", "labels", "sources", "originals_seen")


class Chunk(NamedTuple):
    """Store both. `record` holds only text and a boolean, which every store takes as metadata."""

    vector: list[float]
    record: dict[str, Any]


def records(scope: Scope, texts: Sequence[str]) -> list[dict[str, Any]]:
    swap = collection.prepare(scope, texts)
    kept, origin = state.clear(
        scope, lambda release: list(map(swap, release.value(list(texts), "texts")))
    )
    shared = {
        "tenant": scope.state.tenant,
        "labels": ",".join(origin["labels"]),
        "sources": ",".join(origin["sources"]),
        "originals_seen": origin["originals_seen"],
    }
    unsigned = ({"text": text, **shared} for text in kept)
    return [record | {"signature": _signature(scope, record)} for record in unsigned]


def recall(scope: Scope, found: Iterable[Mapping[str, Any]]) -> list[str]:
    found = list(found)
    for record in found:
        if error := _fault(scope, record):
            intake.record_refused_read(scope, "vector store", error)
            raise error
    texts = [record["text"] for record in found]
    kept = scope.services.vault.collection(scope.state.tenant)
    with kept.lock:
        kept.refresh()
        mentioned = {mention.token for text in texts for mention in tokens.mentions(text)}
        values = {
            token: kept.memory.values[token] for token in mentioned & kept.memory.values.keys()
        }
    return collection.recall(scope, texts, list(map(_origin, found)), values)


def _fault(scope: Scope, record: Mapping[str, Any]) -> EgressPolicyError | None:
    given = str(record.get("signature")) if isinstance(record, Mapping) else ""
    if not (given and hmac.compare_digest(given.encode(), _signature(scope, record).encode())):
        remedy = "Pass each record whole, as `run.index` made it. Read other text with `run.read`."
        return EgressPolicyError("record_changed", remedy)
    if record["tenant"] != scope.state.tenant:
        remedy = "This record belongs to another tenant. Filter the search by `tenant`."
        return EgressPolicyError("other_tenant", remedy)
    return None


def _signature(scope: Scope, record: Mapping[str, Any]) -> str:
    fields = [record.get(name) or "" for name in _SIGNED]  # stores drop what is empty
    fields[-1] = bool(fields[-1])
    return scope.services.vault.keyring.digest("chunk", dumps(list(map(str, fields))))


def _origin(record: Mapping[str, Any]) -> Origin:
    labels, sources = (
        list(filter(None, (record.get(name) or "").split(","))) for name in ("labels", "sources")
    )
    return Origin(labels=labels, sources=sources, originals_seen=bool(record.get("originals_seen")))
