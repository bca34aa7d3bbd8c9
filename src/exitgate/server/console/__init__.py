"""The console at `/console` and its JSON API at `/api`: one table of routes serves both."""

from __future__ import annotations

from typing import TYPE_CHECKING

from exitgate.server.console import approvals, audit, history, home
from exitgate.server.console.web import Console, Route

if TYPE_CHECKING:
    from exitgate.gate import Gate

#: The permission of a route that shows users only their own runs and what was shared with them.
OWN = ""

ROUTES = (
    Route("GET", "/me", OWN, home.me),
    Route("GET", "/approvals", "approve", approvals.inbox, "inbox.html"),
    Route("GET", "/approvals/{id}", "approve", approvals.show, "approval.html"),
    Route("GET", "/approvals/{id}/files/{file}", "approve", approvals.download),
    Route("POST", "/approvals/{id}/{decision}", "approve", approvals.decide),
    Route("POST", "/operations/{id}/resolve", "approve", approvals.resolve),
    Route("GET", "/runs", OWN, history.runs, "runs.html"),
    Route("GET", "/runs/{run}", OWN, history.run, "run.html"),
    Route("GET", "/runs/{run}/files/{file}", OWN, history.download),
    Route("GET", "/answers/{answer}", OWN, history.answer, "answer.html"),
    Route("POST", "/answers/{answer}/expand", OWN, history.expand),
    Route("POST", "/answers/{answer}/share", OWN, history.share),
    Route("GET", "/overview", "audit", audit.overview, "overview.html"),
    Route("GET", "/ledger", "audit", audit.ledger, "ledger.html"),
    Route("GET", "/ledger/export", "audit", audit.export),
    Route("GET", "/operations/{id}", "audit", audit.operation, "operation.html"),
    Route("GET", "/alerts", "audit", audit.alerts, "alerts.html"),
    Route("GET", "/report", "audit", audit.report),
)


def app(gate: Gate) -> Console:
    return Console(gate, ROUTES, home.navigation)
