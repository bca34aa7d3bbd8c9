"""The server's background work: follow the ledger, and announce alerts to the log and a webhook."""

from __future__ import annotations

import asyncio
import html
import logging
import os
from typing import TYPE_CHECKING, Any

from exitgate.errors import ExitgateError
from exitgate.evidence import alerts, follow
from exitgate.store.ledger import timestamp

if TYPE_CHECKING:
    from exitgate.gate import Gate

PAUSE_SECONDS = 2.0
WEBHOOK_SECONDS = 5
log = logging.getLogger("exitgate.alerts")


async def watch(gate: Gate) -> None:
    """Run until cancelled. Every worker may run it: each alert is announced by one."""
    pause, failure = PAUSE_SECONDS, ""
    while True:
        await asyncio.sleep(pause)
        try:
            # A backlog is worked off between requests, not in place of them.
            pause, failure = (0.1 if await tick(gate) else PAUSE_SECONDS), ""
        except Exception as error:
            cause = str(error) if isinstance(error, ExitgateError) else type(error).__name__
            if cause != failure:
                log.error("Alerts are paused: %s", cause)
            pause, failure = PAUSE_SECONDS, cause


async def tick(gate: Gate) -> bool:
    """One round. Returns whether a backlog of entries is left."""
    behind, due = await asyncio.to_thread(_look, gate)
    await asyncio.gather(*(_announce(gate, alert) for alert in due))
    return behind


def _look(gate: Gate) -> tuple[bool, list[alerts.Alert]]:
    behind = follow.catch_up(gate.ledger, steps=2).behind > follow.STEP
    if not behind:
        follow.sweep(gate.ledger)
        alerts.check_outcomes(gate.ledger.database)
    return behind, alerts.claim(gate.ledger.database)


async def _announce(gate: Gate, alert: alerts.Alert) -> None:
    line = f"exitgate{alert.tenant and f' ({alert.tenant})'}: {alert.text}"
    if not alert.tries:
        log.warning("%s %r", line, alert.subjects)
    variable = gate.policy.alerts.webhook_env
    if not (url := os.environ.get(variable or "")) and variable:
        log.error("The alert webhook is not called, since %s is not set.", variable)
    message = {
        "text": html.escape(line, quote=False),  # chat services read <...> as a link or mention
        "kind": alert.kind,
        "tenant": alert.tenant,
        "time": timestamp(alert.time),
        "subjects": alert.subjects,
    }
    if url and (problem := await _post(url, message)):
        log.error("The alert webhook failed (%s), try %d.", problem, alert.tries + 1)
    else:
        await asyncio.to_thread(alerts.done, gate.ledger.database, alert)


async def _post(url: str, message: dict[str, Any]) -> str:
    """What went wrong, without the URL: a webhook's address is its password."""
    import aiohttp

    timeout = aiohttp.ClientTimeout(total=WEBHOOK_SECONDS)
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
            session.post(url, json=message, allow_redirects=False) as response,
        ):
            return "" if response.status < 300 else f"HTTP {response.status}"
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        return type(error).__name__
