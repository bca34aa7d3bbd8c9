"""Approval through elicitation, for a caller who may approve. Anyone else's goes to the queue."""

import json
from contextlib import suppress
from typing import Any

from exitgate.content.plain_data import as_data
from exitgate.content.preview import text_of
from exitgate.dispatch import approvals
from exitgate.dispatch.approvals import Approval
from exitgate.dispatch.own import decide_own
from exitgate.errors import ApprovalRequired, EgressPolicyError
from exitgate.exits.connector.protocol import Json
from exitgate.run import Run

#: A client that has not answered by then is told that the call waits in the queue.
WAIT_SECONDS = 600
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Send exactly this", "default": False}},
    "required": ["approve"],
}


def can_ask(capabilities: Any) -> bool:
    modes = capabilities.get("elicitation") if isinstance(capabilities, dict) else None
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


def for_caller(run: Run, id: str) -> Approval | None:
    with suppress(EgressPolicyError):
        return approvals.show(run.scope.services, id, run.user)
    return None


def question(held: Approval) -> Json:
    shown = [_shown(held.arguments), *(_shown({n: text_of(c, n)}) for n, c in held.files)]
    text = "\n\n".join([f"Approve this call to {held.tool}? ({held.reason})", *shown])
    return {"method": "elicitation/create", "params": {"message": text, "requestedSchema": _FORM}}


def take_answer(run: Run, id: str, answer: Any) -> None:
    """Record what the person said. A dismissed question leaves the call in the queue."""
    action = answer.get("action") if isinstance(answer, dict) else None
    if action not in ("accept", "decline"):
        return
    form = answer.get("content")
    approved = action == "accept" and isinstance(form, dict) and form.get("approve") is True
    decide_own(run.scope, id, approved=approved)


def queued(held: ApprovalRequired) -> str:
    return (
        f"approval_required: Nothing was sent. A person must approve this call in the console, or "
        f"with: exitgate approvals approve {held.approval_id}\nThen make the identical call again."
    )


def _shown(value: Any) -> str:
    """Invisible characters are spelt out, so that what the person reads is all there is."""
    text = json.dumps(as_data(value), indent=2, ensure_ascii=False)
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
