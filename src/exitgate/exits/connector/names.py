"""The names under which connectors' tools and prompts are offered to an MCP client."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from exitgate.policy.model import Policy


def offered(policy: Policy) -> dict[str, tuple[str, str]]:
    """(connector, tool) by name. Only the policy counts, so no server can take another's name."""
    return distinct({connector: entry.tools for connector, entry in policy.connectors.items()})


def distinct(names: Mapping[str, Iterable[str]]) -> dict[str, tuple[str, str]]:
    """Its own name, or `connector__name` where two connectors have one."""
    pairs = [(connector, name) for connector, own in names.items() for name in own]
    uses = Counter(name for _, name in pairs)
    alone = {name: (connector, name) for connector, name in pairs if uses[name] == 1}
    return alone | {f"{c}__{name}": (c, name) for c, name in pairs if uses[name] > 1}
