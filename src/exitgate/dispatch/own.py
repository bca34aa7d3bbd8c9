"""A yes or no that comes back through the caller: an MCP client's form, or a framework's resume."""

from contextlib import suppress

from exitgate.check.scope import Scope
from exitgate.dispatch import approvals, operations
from exitgate.errors import EgressPolicyError


def decide_own(scope: Scope, id: str, *, approved: bool) -> None:
    """An answer that is late, repeated, for another run or not theirs to give changes nothing."""
    with suppress(EgressPolicyError):
        with scope.services.vault.database.read() as tx:
            row = operations.require(tx, id, scope.state.tenant)
        if row.run == scope.state.key:
            approvals.decide(scope.services, id, scope.user, "approved" if approved else "rejected")
