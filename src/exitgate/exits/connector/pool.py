"""A gate's open connections. Tenants never share one, since a server may keep state."""

import os
import re
import threading

from exitgate.check.scope import Scope, Services
from exitgate.errors import ConfigError
from exitgate.exits.connector.connection import Connection
from exitgate.policy.model import Connector

_CREDENTIAL = re.compile("KEY|TOKEN|SECRET|PASS", re.IGNORECASE)
_SHORTEST_SECRET = 8


class _Pool(dict[tuple[str, str], Connection]):
    def __init__(self) -> None:
        self.lock = threading.Lock()

    def close(self) -> None:
        while self:
            self.popitem()[1].close()


def connection(scope: Scope, name: str) -> Connection:
    services, key = scope.services, (name, scope.state.tenant)
    policy = services.policy_file.current()
    if (entry := policy.connectors.get(name)) is None:
        raise ConfigError(f"The policy's connectors are: {', '.join(policy.connectors) or 'none'}.")
    # A forked worker has neither its parent's threads nor any right to its pipes.
    pool: _Pool = services.opened.setdefault(f"connectors {os.getpid()}", _Pool())
    with pool.lock:
        found = old = pool.get(key)
        if found is None or _address(found.entry) != _address(entry):
            _guard_credentials(services, entry)
            found = pool[key] = Connection(name, entry, policy.path("."))
    if old is not None and old is not found:
        old.close()
    return found


def credentials(entry: Connector) -> list[str]:
    names = [*filter(_CREDENTIAL.search, entry.env), *filter(None, [entry.key_env])]
    return [os.environ.get(name, "").strip() for name in names]


def _guard_credentials(services: Services, entry: Connector) -> None:
    """A connector that quotes its own key in an error must not hand it to the model."""
    for value in credentials(entry):
        if len(value) >= _SHORTEST_SECRET:
            services.add_secret(value)


def _address(entry: Connector) -> tuple[object, ...]:
    return entry.command, entry.url, entry.env, entry.key_env, entry.timeout
