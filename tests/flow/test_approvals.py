"""What was approved is what leaves."""

import asyncio
import datetime
import json
import threading
import time
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pandas
import pydantic
import pytest

from exitgate import ApprovalRequired, User
from tests.flow.office import POLICY, TO, Office, add_to_policy, refused
from tests.support import PHONE, cli, eve, kim, lee, stored_bytes

clerk = User("clerk", "acme", {"approve"})


def test_the_preview_is_what_is_sent_and_it_is_sent_once(office, home):
    gate = office.gate
    with gate.run(kim) as run:
        id = office.held(TO, f"Quartz plan for {run.read(PHONE, 'crm')}")
        assert office.held(TO, "Quartz plan for [PHONE-1]") == id
        with pytest.raises(ApprovalRequired):
            run.resume(id)
        assert [approval.id for approval in gate.approvals("acme")] == [id]
        assert b"Quartz" not in stored_bytes(home)
        preview = gate.approval(id, by=kim)
        gate.approve(id, by=kim)
        assert run.resume(id) == run.resume(id) == "message 1"
        assert office.held(TO, "Quartz plan for [PHONE-1]") != id
    assert office.sent == [(preview.arguments["to"], preview.arguments["body"])]
    assert office.sent == [(TO, f"Quartz plan for {PHONE}")]
    *_, sent = gate.ledger.entries(operation=id)
    assert (sent["approved_by"], sent["outcome"]) == ("kim", "sent")


def test_the_identical_call_uses_the_approval_and_no_other_call_does(office):
    with office.gate.run(kim, "one"):
        id = office.held(TO, "hello")
    office.gate.approve(id, by=kim)
    with office.gate.run(kim, "two") as other:
        assert office.held(TO, "hello") != id
        assert refused(other.resume, id).reason == "other_run"
    with office.gate.run(kim, "one"):
        assert id not in (office.held("sales@example.com", "hello"), office.held(TO, "hello!"))
        office.ask(to=TO, body="hello")
    assert office.sent == [(TO, "hello")]


def test_only_someone_who_may_see_the_content_can_approve_it(office):
    gate = office.gate
    with gate.run(kim) as run:
        with_original = office.held(TO, run.read(PHONE, "crm"))
    with gate.run(lee) as run:
        with_token = office.held(TO, run.read(PHONE, "crm"))
    for user, reason in (lee, "not_permitted"), (clerk, "not_permitted"), (eve, "not_found"):
        assert refused(gate.approve, with_original, by=user).reason == reason
        assert refused(gate.approval, with_original, by=user).reason == reason
    assert gate.approval(with_token, by=clerk).arguments["body"] == "[PHONE-1]"
    gate.approve(with_token, by=kim)
    run.resume(with_token)
    assert office.sent == [(TO, "[PHONE-1]")]  # by the requester's permission, not the approver's


def test_a_rejection_stands(office):
    with office.gate.run(kim) as run:
        id = office.held(TO, "hello")
        office.gate.reject(id, by=clerk, reason=f"Not to {PHONE}")
        assert refused(run.resume, id).reason == "approval_rejected"
        assert refused(office.ask, TO, "hello").reason == "approval_rejected"
        assert refused(office.gate.approve, id, by=kim).reason == "already_decided"
    assert office.sent == []
    assert next(office.gate.ledger.entries(decision="rejected"))["note"] == "Not to [PHONE]"


@pytest.mark.parametrize("change", ["time", "permission", "credential"])
def test_an_approval_dies_with_a_change(store, make_gate, monkeypatch, change):
    can = {"kim": set(kim.can)}
    office = Office(make_gate(POLICY, permissions=lambda user: can[user.name]))
    with office.gate.run(kim) as run:
        id = office.held(TO, "hello")
        office.gate.approve(id, by=kim)
        if change == "time":
            tomorrow = time.time() + 86401
            monkeypatch.setattr(time, "time", lambda: tomorrow)
        elif change == "permission":
            can["kim"].remove("view_originals")
        else:
            monkeypatch.setenv("MAIL_LOGIN", "another account")
        expected = "approval_expired" if change == "time" else "approval_void"
        assert refused(run.resume, id).reason == expected
        assert office.held(TO, "hello") != id
    assert office.sent == []


def test_the_file_that_was_shown_is_the_file_that_is_sent(office):
    Path("outbox").mkdir()
    Path("outbox/list.txt").write_text("Call [PHONE-1]")
    with office.gate.run(kim) as run:
        run.read(PHONE, "crm")
        id = office.held(TO, "attached", "outbox/list.txt")
        assert office.gate.approval(id, by=kim).files == (("list.txt", f"Call {PHONE}".encode()),)
        office.gate.approve(id, by=kim)
        Path("outbox/list.txt").write_text("swapped afterwards")
        assert office.held(TO, "attached", "outbox/list.txt") != id
        run.resume(id)
    assert office.sent == [(TO, "attached", f"Call {PHONE}")]


def test_another_process_shows_and_decides(office):
    with office.gate.run(kim) as run:
        yes, no = office.held(TO, run.read(PHONE, "crm") + "\x1b[2J"), office.held(TO, "no")
    assert [held["id"] for held in json.loads(cli("approvals", "list", "--json").stdout)] == [
        yes,
        no,
    ]
    assert f"    {PHONE}\\x1b[2J" in cli("approvals", "show", yes).stdout
    cli("approvals", "reject", no)
    deciding = threading.Thread(target=cli, args=["approvals", "approve", yes, "--by", "ana"])
    deciding.start()
    run.resume(yes, wait=60)
    deciding.join()
    assert office.sent == [(TO, PHONE + "\x1b[2J")]
    assert next(office.gate.ledger.entries(decision="approved"))["by"] == "ana"


def test_an_approver_callback_sees_the_final_arguments(make_gate):
    verdicts = {PHONE: kim, "yes": True, "no": False, "later": None}
    office = Office(make_gate(POLICY, approver=lambda held: verdicts[held.arguments["body"]]))
    with office.gate.run(kim) as run:
        office.ask(TO, run.read(PHONE, "crm"))
        office.ask(TO, "yes")
        assert refused(office.ask, TO, "no").reason == "approval_rejected"
        office.held(TO, "later")
    assert office.sent == [(TO, PHONE), (TO, "yes")]


@dataclass
class Invite:
    day: datetime.date
    guests: tuple[str, ...]


class Contact(pydantic.BaseModel):
    phone: str = pydantic.Field(pattern=r"^[\d-]+$")


def test_a_resumed_call_gets_the_very_values_that_were_held(make_gate):
    gate, got = make_gate(POLICY), []

    @gate.tool(sink="notify")
    async def ask(to: str, amount: float, contact: Contact, table, more):
        got.append((amount, contact, table.to_dict(), more))
        return more["invite"]

    invite = Invite(datetime.date(2027, 3, 1), ("sales", "legal"))
    more = {"invite": invite, 7: Decimal("1.50"), "logo": b"ACME", "tags": {"a"}, "rate": 0.1}

    async def main():
        async with gate.run(kim) as run:
            contact = await run.aread(Contact(phone=PHONE), "crm")
            with pytest.raises(ApprovalRequired) as held:
                await ask(TO, 50, contact, pandas.DataFrame({"n": [1]}), more)
            gate.approve(held.value.approval_id, by=kim)
            return [await run.aresume(held.value.approval_id) for _ in range(2)]

    assert asyncio.run(main()) == [invite, invite]
    assert got == [(50, Contact(phone=PHONE), {"n": {0: 1}}, more)]


def test_a_resumed_call_goes_to_the_function_that_was_held(make_gate):
    gate = make_gate(POLICY)
    first, second = Office(gate), Office(gate)
    with gate.run(kim) as run:
        id = first.held(TO, "hello")
        gate.approve(id, by=kim)
        run.resume(id)
    assert (first.sent, second.sent) == ([(TO, "hello")], [])


def test_async_approvers_wait_on_the_callers_loop_without_stalling_others(make_gate):
    async def main():
        asked, decided = asyncio.Queue(), asyncio.get_running_loop().create_future()

        async def approver(approval):
            await asked.put(approval)
            return await decided

        office = Office(make_gate(POLICY, approver=approver))
        run = office.gate.run(kim)
        calls = asyncio.gather(*(run.acall("ask", {"to": TO, "body": f"n{n}"}) for n in range(40)))
        for _ in range(40):
            await asked.get()
        decided.set_result(await run.aread(PHONE, "crm") == "[PHONE-1]")
        await calls
        return office.sent

    assert len(asyncio.run(asyncio.wait_for(main(), 60))) == 40


def test_a_changed_policy_applies_at_once_and_a_broken_one_loosens_nothing(office):
    with office.gate.run(kim):
        add_to_policy("deny: [ops@example.com]")
        assert refused(office.send, TO, "one").reason == "destination_denied"
        add_to_policy("denny: [ops@example.com]")
        assert refused(office.send, TO, "two").reason == "policy_broken"
        add_to_policy("")
        office.send(TO, "three")
    assert office.sent == [(TO, "three")]
