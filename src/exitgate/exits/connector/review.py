"""A connector's tool is used only as a person accepted it: its description steers the model."""

import hashlib
import time
from collections.abc import Mapping
from typing import NamedTuple

from exitgate.check import evidence
from exitgate.check.scope import Scope, Services
from exitgate.content.json_bytes import dumps
from exitgate.exits.connector.protocol import Json
from exitgate.ids import new_id
from exitgate.store import documents

NEW, CHANGED = "new_connector_tool", "changed_connector_tool"
_ACCEPTED, _REPORTED = "connector_tool", "withheld_connector_tool"


class Withheld(NamedTuple):
    connector: str
    name: str
    definition: Json
    reason: str
    changed: tuple[str, ...]  # the fields that differ from the accepted definition


def withheld(services: Services, connector: str, tools: Mapping[str, Json]) -> dict[str, Withheld]:
    """Those of these tools that have no entry in the policy, or were not accepted as they are."""
    policy, found = services.policy_file.current(), {}
    with services.vault.database.read() as tx:
        for name, definition in tools.items():
            before, now = documents.get(tx, _ACCEPTED, _id(connector, name)), _digests(definition)
            if before is None or name not in policy.connectors[connector].tools:
                found[name] = Withheld(connector, name, definition, NEW, ())
            elif before != now:
                changed = sorted(key for key in before | now if before.get(key) != now.get(key))
                found[name] = Withheld(connector, name, definition, CHANGED, tuple(changed))
    return found


def report(scope: Scope, tool: Withheld) -> None:
    """One ledger entry for each definition, whoever meets it and however often."""
    services, id = scope.services, _id(tool.connector, tool.name, tool.definition)
    with services.vault.database.read() as tx:
        if documents.get(tx, _REPORTED, id):
            return
    with scope.state.lock, services.vault.database.write() as tx:
        if not documents.get(tx, _REPORTED, id):
            documents.put(tx, _REPORTED, id, True)
            name = evidence.scrubbed(scope, services.rules(), [tool.name])[tool.name]
            entry = evidence.new_entry(scope, new_id("op"), "", name, "withheld")
            about = {"reason": tool.reason, "tool": name, "connector": tool.connector}
            services.ledger.append(tx, entry | about)


def accept(services: Services, tool: Withheld, by: str) -> None:
    names = {"target": tool.name, "tool": tool.name, "connector": tool.connector}
    who = {"tenant": "default", "user": by, "by": by, "run": "", "sink": ""}
    what = {"operation": new_id("op"), "decision": "accepted", "reason": tool.reason}
    with services.vault.database.write() as tx:
        documents.put(tx, _ACCEPTED, _id(tool.connector, tool.name), _digests(tool.definition))
        # If this definition comes back after another one, that is a change to report again.
        documents.delete(tx, _REPORTED, _id(tool.connector, tool.name, tool.definition))
        services.ledger.append(tx, {"time": time.time(), **names, **who, **what})


def _digests(definition: Json) -> dict[str, str]:
    """By field, so that a review can say what changed while the store holds none of the text."""
    return {field: _id(value) for field, value in definition.items()}


def _id(*parts: object) -> str:
    return hashlib.sha256(dumps(parts, sort=True)).hexdigest()
