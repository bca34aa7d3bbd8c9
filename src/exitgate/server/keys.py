"""The keys that callers of the server use, and who a request is from. Only a digest is stored."""

from __future__ import annotations

import hmac
import re
import secrets
import time
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from exitgate.errors import ConfigError, EgressPolicyError
from exitgate.store import documents
from exitgate.users import User, require_name

if TYPE_CHECKING:
    from exitgate.gate import Gate

KEY = "key"
#: The reason of a refusal that HTTP calls 401.
UNAUTHENTICATED = "unauthenticated"

_SHAPE = re.compile(r"eg_([0-9a-f]{12})_[0-9a-f]{48}")
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-.*")
_KEY_HEADERS = ("exitgate-key", "x-api-key", "x-goog-api-key", "api-key")


class Key(NamedTuple):
    id: str
    user: User
    model_policies: tuple[str, ...]  # empty: only the policy's default
    created: float


class Caller(NamedTuple):
    key: Key
    user: User
    run_id: str | None
    model_policy: str
    task: str
    trace_id: str


def add(gate: Gate, user: User, model_policies: Iterable[str] = ()) -> str:
    """Make a key. This is the only time that it can be seen."""
    names, routes = list(model_policies), gate.policy.routes
    if not routes.keys() >= set(names):
        raise ConfigError(f"The policy's model policies are: {', '.join(routes)}.")
    id = secrets.token_hex(6)
    key = f"eg_{id}_{secrets.token_hex(24)}"
    record = {
        "digest": gate.services.vault.keyring.digest(KEY, key),
        "user": [user.name, user.tenant, sorted(user.can)],
        "model_policies": names,
        "created": time.time(),
    }
    with gate.services.vault.database.write() as tx:
        documents.put(tx, KEY, id, record)
    return key


def listed(gate: Gate) -> list[Key]:
    with gate.services.vault.database.read() as tx:
        found = [_key(id, record) for id, record in documents.every(tx, KEY).items()]
    return sorted(found, key=lambda key: key.created)


def revoke(gate: Gate, id_or_key: str) -> bool:
    """It stops working at once, on every worker. Returns whether there was such a key."""
    whole = _SHAPE.fullmatch(id_or_key)
    with gate.services.vault.database.write() as tx:
        return documents.delete(tx, KEY, whole[1] if whole else id_or_key)


def find(gate: Gate, id: str) -> Key | None:
    """A key by its id, unless it was revoked."""
    record = _record(gate, id)
    return _key(id, record) if record else None


def authenticate(gate: Gate, key: str) -> Key | None:
    if not (whole := _SHAPE.fullmatch(key)) or not (record := _record(gate, whole[1])):
        return None
    digest = gate.services.vault.keyring.digest(KEY, key)
    return _key(whole[1], record) if hmac.compare_digest(digest, record["digest"]) else None


def caller(gate: Gate, headers: Mapping[str, str]) -> Caller:
    """Who a request is from, by its headers, whose names are in lower case."""
    offered = (headers.get(name, "").strip() for name in _KEY_HEADERS)
    bearer = headers.get("authorization", "").strip().rpartition(" ")[2]
    key = next(filter(None, (authenticate(gate, text) for text in (bearer, *offered))), None)
    if key is None:
        remedy = "Send a key of this server as the API key. Make one with: exitgate keys add USER"
        raise EgressPolicyError(UNAUTHENTICATED, remedy)
    default = gate.policy.default_route
    allowed = key.model_policies or (default,)
    usual = default if default in allowed else allowed[0]
    model_policy = headers.get("exitgate-model-policy", "").strip() or usual
    if model_policy not in allowed:
        remedy = f"This key may select only: {', '.join(allowed)}."
        raise EgressPolicyError("model_policy_not_allowed", remedy, place="Exitgate-Model-Policy")
    trace = _TRACEPARENT.fullmatch(headers.get("traceparent", ""))
    try:
        run_id, task = _name(headers, "Exitgate-Run"), _name(headers, "Exitgate-Task")
        user = _acting_user(key, headers)
    except ConfigError as error:
        raise EgressPolicyError("bad_header", str(error)) from None
    return Caller(key, user, run_id or None, model_policy, task, trace[1] if trace else "")


def _acting_user(key: Key, headers: Mapping[str, str]) -> User:
    if "exitgate-user" not in headers and "exitgate-can" not in headers:
        return key.user
    if "act_as" not in key.user.can:
        remedy = "Naming another user needs a key with the `act_as` permission."
        raise EgressPolicyError("not_permitted", remedy, place="Exitgate-User")
    can = set(headers.get("exitgate-can", "").replace(",", " ").split())
    if not can <= key.user.can - {"act_as"}:
        remedy = "A key passes on only the permissions that it has itself."
        raise EgressPolicyError("not_permitted", remedy, place="Exitgate-Can")
    name = require_name(_name(headers, "Exitgate-User"), "Exitgate-User")
    return User(name, key.user.tenant, can)


def _name(headers: Mapping[str, str], header: str) -> str:
    text = unquote(headers.get(header.lower(), "").strip())
    return text and require_name(text, header)


def _record(gate: Gate, id: str) -> Any:
    with gate.services.vault.database.read() as tx:
        return documents.get(tx, KEY, id)


def _key(id: str, record: Mapping[str, Any]) -> Key:
    return Key(id, User(*record["user"]), tuple(record["model_policies"]), record["created"])
