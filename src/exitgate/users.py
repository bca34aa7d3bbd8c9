"""Who is asking, and what they may do. Your application vouches for both."""

from __future__ import annotations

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
        for part in name, tenant:
            if not (isinstance(part, str) and 0 < len(part) <= 255 and part.isprintable()):
                raise ConfigError("A user's name and tenant are 1 to 255 printable characters.")
        vars(self).update(name=name, tenant=tenant, can=permissions)

    @property
    def sees_originals(self) -> bool:
        return "view_originals" in self.can
