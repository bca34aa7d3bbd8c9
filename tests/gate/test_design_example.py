"""The library example of the design, line by line."""

from dataclasses import dataclass, field

import openpyxl
import pytest
from openai import OpenAI

from exitgate import ApprovalRequired
from tests.support import API_KEY, EMAIL, NAME, PHONE, kim, lee, stored_bytes

POLICY = """
providers:
  vendor_eu: {api: openai, url: "URL", model: mid-v3}
model_policies:
  eu_contracted: {allow_sensitivity: [PUBLIC, INTERNAL, PII_TOKENIZED], providers: [vendor_eu]}
sources:
  crm: {labels: [TENANT_PRIVATE], fields: {customer: PERSON, phone: PHONE, notes: PII}}
tools:
  send_email: {allow: ["*@example.com"], approval: always}
"""


@dataclass
class Ticket:
    subject: str = field(metadata={"sens": "INTERNAL"})
    body: str = field(metadata={"sens": "PII"})
    name: str = field(metadata={"sens": "PII", "kind": "PERSON"})
    api_key: str = field(metadata={"sens": "SECRET"})


def test_a_support_agent_works_and_nothing_leaves_unchecked(make_gate, provider, home):
    gate = make_gate(POLICY.replace("URL", provider.url))
    mails = []

    @gate.tool(source="crm")
    def find_tickets(status: str) -> list[dict]:
        return [{"customer": NAME, "phone": PHONE, "notes": f"Write to {EMAIL}", "status": status}]

    @gate.tool(sink="notify", destination="to")
    def send_email(to: str, body: str) -> str:
        mails.append((to, body))
        return f"sent to {to}"

    ticket = Ticket("Refund", f"Call me on {PHONE}", NAME, API_KEY)
    with gate.run(lee, id="chat-7") as run:
        assert run.read("Who is waiting?", source="user") == "Who is waiting?"
        rows = find_tickets("open")
        assert rows == [
            {
                "customer": "[PERSON-1]",
                "phone": "[PHONE-1]",
                "notes": "Write to [EMAIL-1]",
                "status": "open",
            }
        ]
        provider.reply = "Call [PHONE-1]"
        reply = run.llm(
            task="triage",
            inputs={"ticket": ticket},
            prompt="Is this urgent?",
            model_policy="eu_contracted",
        )
        client = OpenAI(http_client=run.http_client(), base_url=provider.url, api_key="none")
        asked = client.chat.completions.create(
            model="mid-v3", messages=[{"role": "user", "content": NAME}]
        )
        assert asked.choices[0].message.content == reply.text
        answer = run.answer(reply.text)
        assert answer.view(lee) == "Call [PHONE-1]"
        answer.share(kim)
        assert gate.answer(answer.id).view(kim) == f"Call {PHONE}"

        draft = openpyxl.Workbook()
        draft.active.append([rows[0]["phone"], PHONE])
        draft.save("draft.xlsx")
        run.export("draft.xlsx", "outbox/report.xlsx")
        assert [*openpyxl.load_workbook("outbox/report.xlsx").active.values] == [("[PHONE-1]",) * 2]

        with pytest.raises(ApprovalRequired) as held:
            send_email(to="[EMAIL-1]", body="We will call [PHONE-1].")
        assert mails == []
        gate.approve(held.value.approval_id, by=kim)
        assert run.resume(held.value.approval_id) == "sent to [EMAIL-1]"

    assert mails == [(EMAIL, "We will call [PHONE-1].")]
    assert b"Call me on [PHONE-1]" in provider.received
    assert b"api_key" not in provider.received
    for value in PHONE, NAME, EMAIL, API_KEY:
        assert value.encode() not in provider.received + stored_bytes(home)
    entry, _ = gate.ledger.entries(sink="model")
    assert entry["task"] == "triage"
    assert entry["fields"]["ticket.subject"] == "INTERNAL"
    assert entry["fields"]["ticket.body"] == "PII_TOKENIZED"
    assert gate.ledger.verify().problem is None
