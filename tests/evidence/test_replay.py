import inspect
import json
import re
from importlib import import_module
from pathlib import Path

import pytest

from exitgate import EgressPolicyError
from exitgate.evidence.replay import POLICY_REFUSALS
from exitgate.evidence.wording import REASONS
from tests.evidence.commands import command
from tests.evidence.office import ORIGINALS, Office, kim, lee


def replay(*changes):
    text = Path("exitgate.yaml").read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    Path("new.yaml").write_text(text)
    result = command("policy replay new.yaml --json", status=1 if changes else 0)
    return json.loads(result.stdout)


def changed(*changes):
    found = replay(*changes)["changes"]
    return {(c["target"], c["was"], c["now"], c["now_reason"]): c["count"] for c in found}


def test_the_same_policy_decides_every_send_the_same(store, office):
    office.work(kim)
    office.work(lee)
    decisions = [e for e in office.gate.ledger.entries() if "policy_version" in e]
    result = replay()
    assert (result["replayed"], result["changed"], result["not_replayed"]) == (
        len(decisions),
        0,
        {},
    )


def test_every_reason_that_a_policy_gives_can_be_replayed_and_put_in_words():
    given = re.findall(
        r'yield "(\w+)"(,?)', inspect.getsource(import_module("exitgate.policy.decide"))
    )
    assert {reason for reason, refusal in given if refusal} == POLICY_REFUSALS
    assert {reason for reason, _ in given} <= REASONS.keys()


def test_replay_names_the_decisions_that_would_change(office):
    office.work(kim)
    assert changed(("[support, billing]", "[billing]")) == {
        ("post_note", "allowed", "refused", "destination_not_allowed"): 1
    }
    assert changed(("[tracker.example.com]", "[tracker.example.com, '*.example.net']")) == {
        ("create_issue", "refused", "allowed", "policy_match"): 1
    }
    assert changed(("approval: always", "approval: never")) == {
        ("send_email", "held", "allowed", "policy_match"): 1
    }
    assert changed(("budgets:", "deny: [dana.whitfield@example.com]\nbudgets:")) == {
        ("send_email", "held", "refused", "destination_denied"): 1,
        ("send_email", "allowed", "refused", "destination_denied"): 1,
    }
    assert changed(("private_fields: 20,", "private_fields: 1,")) == {
        ("send_email", "allowed", "refused", "budget_exceeded"): 1
    }
    assert changed(("PII_TOKENIZED]", "PII_TOKENIZED, PII]")) == {
        ("vendor_eu", "allowed", "allowed", "originals_sent"): 1
    }
    labels = "budgets:", "sinks: {model: {deny_labels: [UNTRUSTED_EXTERNAL]}}\nbudgets:"
    assert changed(labels, ("[TENANT_PRIVATE]", "[UNTRUSTED_EXTERNAL]")) == {
        ("vendor_eu", "allowed", "refused", "label_denied"): 1
    }


def test_replay_says_what_it_cannot_know(office):
    office.work(kim)
    with pytest.raises(EgressPolicyError), office.open(kim):
        office.post_note('"unclosed', "hello")
    office.gate.forget(run="chat-7")
    result = replay(
        ("[tracker.example.com]", "[x.example]"), ("budgets:", "regions: [DE]\nbudgets:")
    )
    assert result["changed"] == 1
    why = " ".join(result["not_replayed"])
    assert "bad_destination" in why
    assert "forgotten" in why
    assert "as it was masked then" in result["notes"][0]
    assert "Not replayed" in command("policy replay new.yaml", status=1).stdout


def test_explain_gives_the_reason_the_rule_and_the_remedy_without_values(office):
    office.work(kim)
    (refused,) = office.gate.ledger.entries(decision="refused", target="create_issue")
    text = command(f"policy explain {refused['operation']}").stdout
    assert "refused: destination_not_allowed at arguments.url" in text
    assert 'tools.create_issue: {"allow":["tracker.example.com"]' in text
    assert "add this one to `allow`" in text

    (approved,) = office.gate.ledger.entries(decision="approved")
    text = command(f"policy explain {approved['operation']}").stdout
    assert "approved by kim. As asked" in text
    assert "Outcome: sent" in text
    assert not any(value in text for value in ORIGINALS)
    with pytest.raises(EgressPolicyError, match="no such operation"):
        command(f"policy explain {approved['operation']} --tenant rival")


def test_a_call_held_for_its_budget_is_explained_by_the_budget(make_gate):
    office = Office(make_gate("{tools: {post_note: {allow: support}}, budgets: {run: {bytes: 5}}}"))
    with pytest.raises(EgressPolicyError) as error, office.open(kim):
        office.post_note("support", "hello")
    text = command(f"policy explain {error.value.operation_id}").stdout
    assert "budget_exceeded at run.bytes" in text
    assert '"bytes":5' in text
