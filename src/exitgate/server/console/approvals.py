"""The inbox, and exactly what a held call would send."""

import base64
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from starlette.responses import Response

from exitgate.content.plain_data import as_data
from exitgate.content.preview import text_of
from exitgate.dispatch import approvals, operations
from exitgate.dispatch.approvals import Approval
from exitgate.errors import ConfigError, EgressPolicyError
from exitgate.evidence import wording
from exitgate.server.console.calls import Call, Data, Done, attachment, not_found
from exitgate.server.console.marks import Finder, count_invisible
from exitgate.store.database import Transaction
from exitgate.store.ledger import timestamp

INBOX_SIZE = 100
#: Of a file, the page shows this many characters and says so; the download is whole.
PREVIEW_LENGTH = 200_000
_PICTURE_BYTES = 5 << 20
_PICTURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif"}
_PLAIN = (".txt", ".csv", ".tsv", ".md", ".log")
_DECISIONS = {"approve": "approved", "reject": "rejected", "grant": "granted"}


def inbox(call: Call) -> Data:
    waiting = call.gate.approvals(call.user.tenant)
    unknown = call.gate.operations(tenant=call.user.tenant)
    with call.gate.ledger.database.read() as tx:
        listed = [_summary(call, tx, approval) for approval in waiting[:INBOX_SIZE]]
    return {
        "approvals": listed,
        "unknown": [vars(o) | {"created": timestamp(o.created)} for o in unknown[:INBOX_SIZE]],
        "more": len(waiting[INBOX_SIZE:]) + len(unknown[INBOX_SIZE:]),
    }


def show(call: Call) -> Data:
    id, withheld = call.text("id"), ""
    try:
        held = call.gate.approval(id, by=call.user)
    except EgressPolicyError as error:
        # Someone who may not see it can still reject it.
        found = [a for a in call.gate.approvals(call.user.tenant) if a.id == id]
        if error.reason != "not_permitted" or not found:
            raise
        held, withheld = found[0], error.remedy
    with call.gate.ledger.database.read() as tx:
        summary = _summary(call, tx, held)
    visible = held.state in operations.OPEN and not withheld
    return summary | {"withheld": withheld, "content": _content(held) if visible else None}


def download(call: Call) -> Response:
    held = call.gate.approval(call.text("id"), by=call.user)
    files, number = _files(held), int(call.number("file", 0))
    if number >= len(files):
        raise not_found("file")
    return attachment(*files[number])


def decide(call: Call) -> Done:
    id, decision = call.text("id"), _DECISIONS.get(call.text("decision"))
    if decision is None:
        raise not_found("decision: use approve, reject or grant")
    approvals.decide(call.gate.services, id, call.user, decision, call.text("reason").strip())
    return Done({"id": id, "decision": decision}, f"/approvals?done={decision}")


def resolve(call: Call) -> Done:
    id, outcome = call.text("id"), call.text("outcome")
    if outcome not in ("sent", "failed"):
        raise ConfigError("`outcome` is sent or failed.")
    call.gate.resolve(id, sent=outcome == "sent", by=call.user)
    return Done({"id": id, "outcome": outcome}, f"/approvals?done={outcome}")


def _summary(call: Call, tx: Transaction, held: Approval) -> Data:
    """What any approver may know of it: the ledger's facts, which hold no value."""
    entry = call.gate.ledger.entry(tx, operations.require(tx, held.id, held.tenant).entry)
    names = "id", "state", "tool", "reason", "run", "decided_by"
    return {name: getattr(held, name) for name in names} | {
        "requester": held.user,
        "why": wording.reason(held.reason),
        "created": timestamp(held.created),
        "expires": timestamp(held.expires),
        "seconds_left": max(0, round(held.expires - time.time())),
        "sink": entry["sink"],
        "hosts": entry.get("destinations") or list(filter(None, [entry.get("connector")])),
        "place": entry.get("place", ""),
        "bytes": entry.get("bytes", 0),
        "masked": entry.get("masked", {}),
        "restored": entry.get("restored", {}),
        "untrusted": "UNTRUSTED_EXTERNAL" in entry.get("labels", ()),
    }


def _content(held: Approval) -> Data:
    finder = Finder(held.restored)
    fields: list[Data] = [
        {"path": path, "text": text, "restored": finder.spans(text)}
        for name, value in held.arguments.items()
        for path, leaf in _leaves(name, value)
        for text in [_as_text(leaf)]
    ]
    files = [_file(name, content, finder) for name, content in _files(held)]
    texts = (part[n] for part in fields + files for n in ("path", "name", "text") if n in part)
    return {
        "destinations": held.destinations,
        "arguments": as_data(held.arguments),
        "fields": fields,
        "files": files,
        "invisible": sum(map(count_invisible, texts)),
    }


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(f"{path}.{key}", item)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _leaves(f"{path}[{index}]", item)
    else:
        yield path, value


def _as_text(leaf: Any) -> str:
    if isinstance(leaf, bytes):
        return f"({wording.size(len(leaf))}, opened below)"
    return leaf if isinstance(leaf, str) else json.dumps(leaf)


def _files(held: Approval) -> list[tuple[str, bytes]]:
    """File arguments, then the bytes given in any other argument."""
    leaves = (leaf for name, value in held.arguments.items() for leaf in _leaves(name, value))
    return [*held.files, *((path, leaf) for path, leaf in leaves if isinstance(leaf, bytes))]


def _opened(name: str, content: bytes) -> str:
    """Plain text is shown as it is, character for character; other formats by the text in them."""
    if name.lower().endswith(_PLAIN):
        with suppress(UnicodeDecodeError):
            return content.decode("utf-8-sig")
    return text_of(content, name)


def _file(name: str, content: bytes, finder: Finder) -> Data:
    try:
        whole, problem = _opened(name, content), ""
    except EgressPolicyError as error:
        whole, problem = "", error.remedy
    text = whole[:PREVIEW_LENGTH]
    kind = next((kind for start, kind in _PICTURES.items() if content.startswith(start)), "")
    small = kind and len(content) <= _PICTURE_BYTES
    return {
        "name": name,
        "name_restored": finder.spans(name),
        "bytes": len(content),
        "text": text,
        "restored": finder.spans(text),
        "not_shown": len(whole) - len(text),
        "problem": problem,
        "picture": f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
        if small
        else "",
    }
