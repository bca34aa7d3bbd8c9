"""The demo's support agent. It uses only the public interface, as yours would."""

import json
import smtplib
from dataclasses import dataclass
from email.message import EmailMessage
from pathlib import Path

from exitgate import ApprovalRequired, Gate, User
from exitgate.demo.workbook import write_workbook

LEE = User("lee", tenant="acme")
KIM = User("kim", tenant="acme", can={"view_originals", "approve", "audit"})
#: The model is shown no more tickets than this. The report has them all.
TICKETS_ASKED_ABOUT = 20

_POLICY = """\
providers:
  vendor: {{api: openai, url: "http://127.0.0.1:{port}/v1", model: {model}, key_env: {key_env}}}
model_policies:
  tokens_only: {{allow_sensitivity: [PUBLIC, INTERNAL, PII_TOKENIZED], providers: [vendor],
                retention_days: 0, training_optout: true}}
sources:
  helpdesk: {{labels: [TENANT_PRIVATE, UNTRUSTED_EXTERNAL], tenant_field: []}}
tools:
  send_email: {{allow: ["*@example.com"], approval: always}}
budgets:
  run: {{private_fields: 200, records: 100, bytes: 5MB, destinations: 10}}
"""


@dataclass
class Shift:
    """What one run of the agent left behind."""

    user: User
    run_id: str
    answer_id: str
    report: Path
    approval_id: str


class Agent:
    def __init__(self, gate: Gate, folder: Path, tickets: list[dict[str, str]], smtp: int) -> None:
        self._gate, self._folder = gate, folder

        @gate.tool(source="helpdesk")
        def find_tickets() -> list[dict[str, str]]:
            return tickets

        @gate.tool(sink="notify", destination="to")
        def send_email(to: str, subject: str, body: str) -> str:
            message = EmailMessage()
            message["From"], message["To"], message["Subject"] = "agent@example.com", to, subject
            message.set_content(body)
            with smtplib.SMTP("127.0.0.1", smtp, local_hostname="localhost") as server:
                server.send_message(message)
            return "sent"

        self._find_tickets, self._send_email = find_tickets, send_email

    def work(self, user: User, run_id: str) -> Shift:
        """Read, ask the model, answer, export a report, and ask to send a mail."""
        with self._gate.run(user, id=run_id, job="Ticket triage") as run:
            rows = self._find_tickets()
            reply = run.llm(
                task="triage",
                inputs={"tickets": rows[:TICKETS_ASKED_ABOUT]},
                prompt="Which three customers should we contact first? Give name and number.",
            )
            answer = run.answer(reply.text)
            draft = self._folder / "draft.xlsx"
            write_workbook(draft, [rows[0], *(row.values() for row in rows)])
            report = run.export(draft, self._folder / run_id / f"report-for-{user.name}.xlsx")
            try:
                self._send_email("support@example.com", "Today's calls", reply.text)
            except ApprovalRequired as held:
                return Shift(user, run.id, answer.id, report.path, held.approval_id)
        raise AssertionError("The demo's policy holds every mail.")

    def send_approved(self, shift: Shift) -> None:
        self._gate.run(shift.user, id=shift.run_id).resume(shift.approval_id)


def write_policy(path: Path, port: int, model: str, key_env: str | None) -> None:
    policy = _POLICY.format(port=port, model=json.dumps(model), key_env=json.dumps(key_env))
    path.write_text(policy, encoding="utf-8")
