"""Who is asking, and what they may do. Your application vouches for both."""

from collections.abc import Iterable
from dataclasses import dataclass

from exitgate.errors import ConfigError

PERMISSIONS = ("view_originals", "approve", "audit", "act_as")


@dataclass(frozen=True, init=False)
class User:
    name: str
    tenant: str
    can: frozenset[str]

    def __init__(self, name: str, tenant: str = "default", can: Iterable[str] = ()) -> None:
        permissions = frozenset([can] if isinstance(can, str) else can)
        if unknown := permissions.difference(PERMISSIONS):
            raise ConfigError(f"Unknown permission {min(unknown)!r}; use {', '.join(PERMISSIONS)}.")
        name, tenant = require_name(name, "A user's name"), require_name(tenant, "A tenant")
        vars(self).update(name=name, tenant=tenant, can=permissions)

    @property
    def sees_originals(self) -> bool:
        return "view_originals" in self.can


class Operator(User):
    """Whoever holds the master key. They could read everything anyway, so they may do anything."""

    def __init__(self, name: str, tenant: str) -> None:
        super().__init__(name, tenant, PERMISSIONS)


def require_name(name: str, what: str) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= 255 and name.isprintable()):
        raise ConfigError(f"{what} is text of 1 to 255 printable characters.")
    return name
