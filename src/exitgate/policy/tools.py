"""What a tool is: its declaration in code, completed by its entry in the policy."""

import os
from collections.abc import Callable
from typing import NamedTuple

from exitgate.labels import Sink
from exitgate.policy.model import Policy


class Tool(NamedTuple):
    name: str
    sink: Sink | None = None
    source: str | None = None
    destination: tuple[str, ...] = ()  # the arguments that hold destinations
    host: str = ""  # or the one place that it always sends to
    files: tuple[str, ...] = ()
    restore: tuple[str, ...] = ()
    destructive: bool = False
    read_only: bool = False
    local: bool = False
    connector: str = ""
    released: bool = False  # a client of the gateway runs it, not we
    instance: str = ""  # tells apart two functions that were declared under one name
    credential: Callable[[], str] | None = None

    @property
    def has_effect(self) -> bool:
        """Whether doing it twice could do harm."""
        sends = self.sink is not None and self.sink is not Sink.NAVIGATE
        return self.destructive or (sends and not self.read_only)

    def under(self, policy: Policy) -> Tool:
        rule = policy.rule(self.name, self.connector)
        if rule is None:
            return self
        sink = rule.sink if self.connector and rule.sink else self.sink or rule.sink
        variable = rule.credential_env
        return self._replace(
            sink=sink,
            source=rule.source or self.source,
            destination=(*self.destination, *rule.destination),
            files=(*self.files, *rule.files),
            restore=() if sink else (*self.restore, *rule.restore),
            destructive=self.destructive or rule.destructive,
            read_only=self.read_only or rule.read_only,
            local=rule.local and self.released and not sink,
            credential=(lambda: os.environ.get(variable, "")) if variable else self.credential,
        )
