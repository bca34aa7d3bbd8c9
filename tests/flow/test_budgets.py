import time

import pytest

from exitgate import NotSent, OutcomeUnknown, User
from tests.flow.office import POLICY, TO, Office, add_to_policy, refused
from tests.support import OTHER_PHONE, PHONE, eve, kim, lee

ROWS = [
    {"phone": PHONE, "diagnosis": "Chronic migraine", "plan": "Gold"},
    {"phone": OTHER_PHONE, "diagnosis": "Sprained ankle", "plan": "Gold"},
]


@pytest.mark.parametrize(
    ("limit", "fits", "too_much"),
    [
        ("private_fields: 2", "[PHONE-1] has a chronic migraine", "[PHONE-2]"),
        ("records: 1", "[PHONE-1] has a chronic migraine", "A SPRAINED ANKLE."),
        ("bytes: 200", "x" * 100, "y" * 100),
    ],
)
def test_a_send_over_budget_is_refused(office, limit, fits, too_much):
    add_to_policy(f"budgets: {{run: {{{limit}}}}}")
    with office.gate.run(kim) as run:
        run.read(ROWS, "crm")
        office.send(TO, fits)
        error = refused(office.send, TO, too_much)
    assert (error.reason, error.place) == ("budget_exceeded", f"budgets.run.{limit.split(':')[0]}")
    assert len(office.sent) == 1


@pytest.mark.parametrize(
    "table",
    [
        f"id,phone\n1,{PHONE}\n2,{OTHER_PHONE}\n".encode(),
        f'[{{"phone": "{PHONE}"}}, {{"phone": "{OTHER_PHONE}"}}]'.encode(),
        {"phone": [PHONE, OTHER_PHONE]},
    ],
)
def test_each_row_of_a_table_is_a_record(make_gate, table):
    office = Office(make_gate(POLICY + "budgets: {run: {records: 1}}"))
    with office.gate.run(kim) as run:
        run.read(table, "crm")
        assert refused(office.send, TO, "[PHONE-1] [PHONE-2]").place == "budgets.run.records"
        office.send(TO, "[PHONE-2]")


def test_tokens_cost_no_private_fields_and_a_destination_counts_once(office):
    add_to_policy("budgets: {run: {private_fields: 0, destinations: 1}}")
    with office.gate.run(lee) as run:
        run.read(ROWS, "crm")
        office.send(TO, "[PHONE-1]")
        office.send(TO.upper(), "[PHONE-2]")
        assert refused(office.send, "sales@example.com", "hi").reason == "budget_exceeded"
    budgets = [entry["budget"]["run"] for entry in office.gate.ledger.entries(decision="allowed")]
    assert [(b["before"]["destinations"], b["after"]["destinations"]) for b in budgets] == [
        (0, 1),
        (1, 1),
    ]


def test_a_tenants_day_spans_its_runs_and_no_other_tenant(office, monkeypatch):
    add_to_policy("budgets: {tenant_day: {private_fields: 1}}")

    def send(user):
        with office.gate.run(user) as run:
            office.send(TO, run.read(PHONE, "crm"))

    send(kim)
    assert refused(send, User("kay", "acme", kim.can)).reason == "budget_exceeded"
    send(eve)
    tomorrow = time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    send(kim)
    assert len(office.sent) == 3


def test_an_approver_grants_an_increase_for_one_operation(office):
    add_to_policy("budgets: {run: {private_fields: 0}}")
    with office.gate.run(kim) as run:
        id = refused(office.send, TO, run.read(PHONE, "crm")).operation_id
        assert refused(office.gate.approve, id, by=kim).reason == "wrong_decision"
        assert refused(office.gate.grant, id, by=lee).reason == "not_permitted"
        office.gate.grant(id, by=kim)
        run.resume(id)
        assert refused(office.send, TO, "[PHONE-1]").reason == "budget_exceeded"
    assert office.sent == [(TO, PHONE)]
    decisions = [entry["decision"] for entry in office.gate.ledger.entries(operation=id)]
    assert decisions == ["refused", "granted", "allowed"]


def test_an_approval_does_not_raise_the_budget(office):
    add_to_policy("budgets: {run: {private_fields: 1}}")
    with office.gate.run(kim) as run:
        id = office.held(TO, run.read(PHONE, "crm"))
        office.gate.approve(id, by=kim)
        office.send(TO, run.read(OTHER_PHONE, "crm"))
        assert refused(run.resume, id).reason == "budget_exceeded"
    assert office.sent == [(TO, OTHER_PHONE)]


def test_only_a_send_that_surely_did_not_happen_is_refunded(office):
    add_to_policy("budgets: {run: {private_fields: 1}}")
    errors = [NotSent("rejected"), ConnectionRefusedError()]

    def fail():
        raise errors.pop(0)

    office.then = fail
    with office.gate.run(kim) as run:
        run.read([PHONE, OTHER_PHONE], "crm")
        for expected in NotSent, OutcomeUnknown:
            with pytest.raises(expected) as caught:
                office.send(TO, "[PHONE-1]")
        office.then = lambda: None
        assert refused(office.send, TO, "[PHONE-2]").reason == "budget_exceeded"
        office.gate.resolve(caught.value.operation_id, sent=False, by=kim)
        office.send(TO, "[PHONE-2]")
    assert office.sent[-1] == (TO, OTHER_PHONE)


def test_sinks_says_what_else_counts(office):
    add_to_policy("budgets: {run: {private_fields: 1, sinks: [answer]}}")
    run = office.gate.run(kim)
    answer = run.answer(run.read(PHONE, "crm"))
    assert answer.view(kim) == PHONE
    assert refused(answer.view, kim).reason == "budget_exceeded"
