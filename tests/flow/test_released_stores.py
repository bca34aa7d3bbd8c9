"""What users stored with a released version opens whole in this one.

Never change a folder in tests/fixtures. For a new release, add one:
python -m tests.flow.test_released_stores tests/fixtures/VERSION
"""

import json
import shutil
import sys
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import pytest

from exitgate import ApprovalRequired, EgressPolicyError, Gate, OutcomeUnknown
from exitgate.server import keys
from tests.support import EMAIL, NAME, OTHER_PHONE, PHONE, kim, lee

POLICY = """\
sources:
  crm: {labels: [TENANT_PRIVATE], fields: {customer: PERSON, token: SECRET}}
tools:
  refund: {allow: ["*@example.com"], approval: always}
  page: {allow: [on-call], approval: never}
budgets: {run: {private_fields: 3}}
expiry: {approval: 36500d}
"""


def open_gate(folder):
    gate, sent = Gate(folder / "exitgate.yaml", folder / "store.db", home=folder), []
    gate.tool(name="refund", sink="notify")(
        lambda to, body, amount: sent.append((to, body, amount))
    )
    gate.tool(name="page", sink="notify")(lambda to, body: 1 / 0)
    return gate, sent


def save(folder):
    folder.mkdir()
    (folder / "exitgate.yaml").write_text(POLICY)
    gate, _ = open_gate(folder)
    with gate, gate.run(kim, "chat") as run:
        run.read({"customer": NAME, "notes": f"{PHONE} {EMAIL}", "token": "made-up-9x"}, "crm")
        answer = run.answer(f"[PERSON-1] is on [PHONE-1], not {run.read(OTHER_PHONE, 'user')}.")
        answer.share(lee)
        answer.view(kim)
        run.save("plan", {"call": "[PHONE-1]"})
        with suppress(OutcomeUnknown):
            run.call("page", {"to": "on-call", "body": "[PHONE-1]"}, operation_id="page-1")
        with suppress(ApprovalRequired):
            arguments = {"to": "[EMAIL-1]", "body": "Dear [PERSON-1]", "amount": Decimal("9.50")}
            run.call("refund", arguments, operation_id="refund-1")
        kept = {"answer": answer.id, "key": keys.add(gate, lee)}
        kept["checkpoint"] = gate.ledger.checkpoint()
    (folder / "store.db-setup").unlink()
    (folder / "kept.json").write_text(json.dumps(kept, indent=2) + "\n")


def test_every_released_store_opens_whole(tmp_path):
    releases = sorted((Path(__file__).parents[1] / "fixtures").iterdir())
    assert releases
    for release in releases:
        kept = json.loads((release / "kept.json").read_text())
        gate, sent = open_gate(shutil.copytree(release, tmp_path / release.name))
        with gate, gate.run(kim, "chat") as run:
            assert gate.ledger.verify(kept["checkpoint"]).problem is None
            text = f"{NAME} is on {PHONE}, not {OTHER_PHONE}."
            assert len(gate.prove(text.encode())) == 1
            assert gate.answer(kept["answer"]).view(kim) == text
            assert gate.answer(kept["answer"]).view(lee).startswith("[PERSON-1] is on [PHONE-1]")
            assert run.read(f"{PHONE} made-up-9x 202-555-0199", "crm") == (
                "[PHONE-1] [SECRET-1] [PHONE-3]"
            )
            assert run.load("plan") == {"call": "[PHONE-1]"}
            assert keys.authenticate(gate, kept["key"]).user == lee
            with pytest.raises(OutcomeUnknown):
                run.call("page", {"to": "on-call", "body": "[PHONE-1]"})
            gate.approve("refund-1", by=kim)
            run.resume("refund-1")
            assert sent == [(EMAIL, f"Dear {NAME}", Decimal("9.50"))]
            with pytest.raises(EgressPolicyError, match="budget_exceeded"):
                run.call("page", {"to": "on-call", "body": "[PHONE-2] [PHONE-3]"})


if __name__ == "__main__":
    save(Path(sys.argv[1]).absolute())
