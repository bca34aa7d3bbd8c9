"""What a check stands on: the gate's services, and the run that it belongs to."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from exitgate.detection import Plugin
from exitgate.labels import Label
from exitgate.policy.load import PolicyFile
from exitgate.rules import Rules, build_rules
from exitgate.store.ledger import Ledger
from exitgate.users import Operator, User
from exitgate.vault import Vault
from exitgate.vault.state import RunState

# The topics of a run's notes.
LABELS = "labels"
SOURCES = "sources"
FLAGS = "flags"
SCHEMA = "schema"  # table and column names
NOT_PERSONAL = "not_personal"  # looks like a name, but its field is tagged INTERNAL or PUBLIC
PUBLIC_TEXT = "public"  # digests of text from PUBLIC sources
PRIVATE = "private"  # tokens and phrases from private records, each with its record
SAID = "said"  # the user's own words
NAMED = "named"  # what trusted fields hold
SECRET_HINTS = "secret_hints"
FROZEN = "frozen"  # how each text was sent to a provider
EXPORTED = "exported"  # the paths of the files that left by the file exit

ORIGINALS_SEEN = "originals_seen"


@dataclass
class Services:
    """What all the runs of one gate share."""

    policy_file: PolicyFile
    vault: Vault
    ledger: Ledger
    plugins: Sequence[Plugin] = ()
    catalog: Sequence[str] = ()
    permissions: Callable[[User], Iterable[str]] | None = None
    #: What exits keep open, such as connectors. Each is closed with the gate.
    opened: dict[str, Any] = field(default_factory=dict)
    _secrets: list[str] = field(default_factory=list, repr=False)
    _rules: Rules | None = None
    _building: threading.Lock = field(default_factory=threading.Lock)

    def rules(self) -> Rules:
        policy, rules = self.policy_file.current(), self._rules
        if rules is None or rules.policy is not policy:
            with self._building:
                rules = build_rules(policy, self.plugins, self.catalog)
                for secret in self._secrets:
                    rules.detector.add_secret(secret)
                self._rules = rules
        return rules

    def add_secret(self, value: str) -> None:
        with self._building:
            self._secrets.append(value)
            if self._rules:
                self._rules.detector.add_secret(value)

    def current(self, user: User) -> User:
        """The user with the permissions that they have now."""
        if self.permissions is None or isinstance(user, Operator):
            return user
        return User(user.name, user.tenant, self.permissions(user))


class Scope(NamedTuple):
    """One user's hold on one run."""

    services: Services
    state: RunState
    user: User
    trace_id: str = ""

    @property
    def labels(self) -> frozenset[Label]:
        return frozenset(map(Label, self.state.memory.notes(LABELS)))

    @property
    def originals_seen(self) -> bool:
        return ORIGINALS_SEEN in self.state.memory.notes(FLAGS)
