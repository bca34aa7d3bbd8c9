"""A small support office on the real gate, with every kind of ledger entry. All of it made up."""

import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa

from exitgate import ApprovalRequired, EgressPolicyError, OutcomeUnknown, User
from exitgate.store.database import Query
from exitgate.store.ledger import COLUMNS
from tests.support import API_KEY, EMAIL, NAME, OTHER_PHONE, PHONE

kim = User("kim", "acme", {"view_originals", "approve", "audit"})
lee = User("lee", "acme")
ana = User("ana", "acme", {"approve", "audit"})  # everything but originals
eve = User("eve", "rival", {"view_originals", "approve", "audit"})
ORIGINALS = NAME, PHONE, EMAIL, OTHER_PHONE

POLICY = """
providers:
  vendor_eu: {api: openai, url: "URL", model: mid-v3}
  local: {api: openai, url: "URL", model: llama3}
model_policies:
  eu_contracted:
    allow_sensitivity: [PUBLIC, INTERNAL, PII_TOKENIZED]
    providers: [vendor_eu]
    retention_days: 0
    training_optout: true
  local_only: {allow_sensitivity: [PUBLIC, INTERNAL, PII], providers: [local]}
default_model_policy: eu_contracted
sources:
  crm: {labels: [TENANT_PRIVATE], fields: {customer: PERSON, phone: PHONE, email: EMAIL}}
  web: {labels: [UNTRUSTED_EXTERNAL]}
tools:
  send_email: {allow: ["*@example.com"], approval: always}
  create_issue: {allow: [tracker.example.com], purpose: bug reports, approval: never}
  post_note: {allow: [support, billing]}
budgets:
  run: {private_fields: 20, bytes: 5MB}
  tenant_day: {private_fields: 2000, destinations: 10}
"""


class Office:
    def __init__(self, gate):
        self.gate, self.mails = gate, []

        @gate.tool(sink="notify", destination="to", files="attachments")
        def send_email(to: str, subject: str, body: str, attachments: list[str] = ()) -> str:
            files = {Path(path).name: Path(path).read_bytes() for path in attachments}
            self.mails.append({"to": to, "subject": subject, "body": body, "files": files})
            return "sent"

        @gate.tool(sink="api", destination="url")
        def create_issue(url: str, title: str) -> str:
            if "slow" in title:
                raise TimeoutError
            return "created"

        @gate.tool(sink="notify", destination="channel")
        def post_note(channel: str, text: str) -> str:
            return "posted"

        self.send_email, self.create_issue, self.post_note = send_email, create_issue, post_note

    def open(self, user, id="chat-7", **options):
        run = self.gate.run(user, id, **options)
        run.read([{"customer": NAME, "phone": PHONE, "email": EMAIL}], source="crm")
        return run

    def hold_mail(self, user=kim, id="chat-7", **changes):
        """Returns the approval's id."""
        body = "Dear [PERSON-1],\n\nWe have refunded order 88412, and will call you on [PHONE-1]."
        mail = {"to": "[EMAIL-1]", "subject": "Your refund", "body": body} | changes
        try:
            with self.open(user, id):
                self.send_email(**mail)
        except ApprovalRequired as held:
            return held.approval_id
        raise AssertionError("the mail was not held")

    def lose_issue(self, user=kim, title="Checkout is slow"):
        """Returns the id of an operation whose outcome is unknown."""
        try:
            with self.open(user):
                self.create_issue("https://tracker.example.com/new", title)
        except OutcomeUnknown as unknown:
            return unknown.operation_id
        raise AssertionError("the outcome is known")

    def export(self, user=kim, id="chat-7", name="refunds.csv"):
        Path("draft.csv").write_text("customer,phone,refund\n[PERSON-1],[PHONE-1],42.50\n")
        return self.open(user, id).export("draft.csv", Path("outbox", name)).path

    def work(self, user=kim, id="chat-7"):
        """One conversation through every exit. Returns its answer."""
        with self.open(user, id) as run:
            run.read("Who is waiting for a refund?", source="user")
            run.add_schema(["cust_mst.tel_no"])
            ticket = {"subject": "Refund", "body": "Call [PERSON-1] on [PHONE-1]"}
            run.llm(task="triage", inputs={"ticket": ticket}, prompt="Is this urgent?")
            answer = run.answer("[PERSON-1] waits for a refund. Call [PHONE-1] or write [EMAIL-1].")
            answer.view(user)
            self.export(user, id)
            self.post_note("support", "Refund for [PERSON-1] is due; see cust_mst.")
            self.create_issue("https://tracker.example.com/new", "Refunds fail on Safari")
            with suppress(EgressPolicyError):
                self.post_note("support", f"The key is {API_KEY}")
            with suppress(EgressPolicyError):
                self.create_issue("https://paste.example.net/", "All customers")
        approval = self.hold_mail(user, id, subject="Your order")
        self.gate.approve(approval, by=User("kim", user.tenant, kim.can), reason="As asked")
        run.resume(approval)
        return answer


def append(gate, entries):
    """Write entries as if from another time; each needs only what differs from a plain send."""
    usual = dict.fromkeys(COLUMNS, "") | {"tenant": "acme", "sink": "api", "decision": "allowed"}
    with gate.ledger.database.write() as tx:
        for entry in entries:
            entry = usual | {"time": time.time()} | entry
            if isinstance(entry["time"], str):
                entry["time"] = datetime.fromisoformat(entry["time"]).timestamp()
            outcome = entry.pop("outcome", "sent")
            gate.ledger.append(tx, {k: entry[k] for k in entry.keys() - {"seq", "link"}}, outcome)


def execute(gate, sql):
    with gate.ledger.database.write() as tx:
        tx.run(Query(sa.text(sql)))
