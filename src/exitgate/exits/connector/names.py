"""The names under which connectors' tools and prompts are offered to an MCP client."""

from collections import Counter
from collections.abc import Iterable, Mapping

from exitgate.policy.model import Policy


def offered(policy: Policy) -> dict[str, tuple[str, str]]:
    """(connector, tool) by name. Only the policy counts, so no server can take another's name."""
    return distinct({connector: entry.tools for connector, entry in policy.connectors.items()})


def find(policy: Policy, name: str) -> tuple[str, str] | None:
    """`offered(policy).get(name)`, at a cost that does not grow with the number of tools."""
    owners = [connector for connector, entry in policy.connectors.items() if name in entry.tools]
    return (owners[0], name) if len(owners) == 1 else offered(policy).get(name)


def distinct(names: Mapping[str, Iterable[str]]) -> dict[str, tuple[str, str]]:
    """Its own name, or `connector__name` where two connectors have one."""
    pairs = [(connector, name) for connector, own in names.items() for name in own]
    uses = Counter(name for _, name in pairs)
    alone = {name: (connector, name) for connector, name in pairs if uses[name] == 1}
    return {f"{c}__{name}": (c, name) for c, name in pairs if uses[name] > 1} | alone
