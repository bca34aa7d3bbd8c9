"""At most one send for each operation, and none without a record."""

import asyncio
import json
import sqlite3
import threading
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from exitgate import OutcomeUnknown, ToolError
from exitgate.store import database
from tests.flow import worker
from tests.flow.office import POLICY, TO, Office, add_to_policy, refused
from tests.support import cli, eve, kim


def test_a_repeated_operation_id_gives_the_first_outcome(office):
    run, mail = office.gate.run(kim), {"to": TO, "body": "hello"}
    assert run.call(office.send, mail, operation_id="order-7") == "message 1"
    assert run.call("send", mail, operation_id="order-7") == "message 1"
    error = refused(run.call, "send", mail | {"body": "other"}, operation_id="order-7")
    assert error.reason == "operation_id_reused"
    assert office.gate.run(eve).call("send", mail, operation_id="order-7") == "message 2"
    assert len(office.sent) == 2


def test_an_unknown_send_blocks_its_twin_until_a_person_resolves_it(office):
    office.then = lambda: 1 / 0
    with office.gate.run(kim), pytest.raises(OutcomeUnknown) as unknown:
        office.send(TO, "hello")
    office.then, id = lambda: None, unknown.value.operation_id
    with office.gate.run(kim):
        assert refused(office.send, TO, "hello").operation_id == id
        assert [o["id"] for o in json.loads(cli("operations", "list", "--json").stdout)] == [id]
        cli("operations", "resolve", id, "--not-sent")
        office.send(TO, "hello")
    assert refused(office.gate.resolve, id, sent=True, by=kim).reason == "not_unknown"
    assert len(office.sent) == 2


def test_a_failed_read_never_blocks_a_retry(office):
    answers = [TimeoutError(), "found"]

    @office.gate.tool(name="send", source="web", sink="notify", read_only=True)
    def search(to):
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    with office.gate.run(kim):
        with pytest.raises(ToolError):
            search(TO)
        assert search(TO) == "found"


def test_a_call_cancelled_during_its_check_is_given_back(make_gate):
    checking, cancelled, sent = threading.Event(), threading.Event(), []

    class Slow:
        def detect(self, text):
            checking.set()
            assert cancelled.wait(60)
            return []

    gate = make_gate(POLICY, detectors=[Slow()])

    @gate.tool(sink="notify")
    async def send(to):
        sent.append(to)

    async def main():
        async with gate.run(kim):
            first = asyncio.ensure_future(send(TO))
            await asyncio.to_thread(checking.wait)
            first.cancel()
            await asyncio.wait([first])
            cancelled.set()
            await send(TO)

    asyncio.run(main())
    assert sent == [TO]
    assert [entry["outcome"] for entry in gate.ledger.entries()] == ["failed", "sent"]


def test_eight_processes_spend_exactly_the_budget(office):
    add_to_policy("budgets: {run: {private_fields: 37}}")
    start = worker.processes.Barrier(8)
    racers = [worker.start(worker.race, number, start) for number in range(8)]
    for racer in racers:
        racer.join()
    assert [racer.exitcode for racer in racers] == [0] * 8
    numbers = [line.split()[1] for line in Path("received").read_text().splitlines()]
    assert len(numbers) == len(set(numbers)) == 37
    *_, last = office.gate.ledger.entries(decision="allowed")
    assert last["budget"]["run"]["after"]["private_fields"] == 37
    everything = " ".join(f"[PHONE-{number}]" for number in range(1, 81))
    add_to_policy("")
    assert len(set(office.gate.run(kim, "shared").answer(everything).view(kim).split())) == 80


def test_no_kill_causes_a_second_send_or_one_without_a_record(office, store):
    add_to_policy("expiry: {lease: 0.001s}")
    killer = worker.start(worker.kill_workers, 210)
    killer.join()
    assert killer.exitcode == 0

    received = Counter(line.split()[0] for line in Path("received").read_text().splitlines())
    unknown = {operation.id for operation in office.gate.operations()}
    recorded = list(office.gate.ledger.entries(decision="allowed"))
    sent = {entry["operation"] for entry in recorded if entry["outcome"] == "sent"}
    assert set(received.values()) == {1}
    assert sent <= received.keys() <= sent | unknown
    assert len(recorded) == len(sent | unknown)
    assert unknown & received.keys(), "some kills must land between the send and its settling"
    assert office.gate.ledger.verify().problem is None


@contextmanager
def locked(store, gate, request):
    if store.startswith("postgresql"):
        with psycopg.connect(store) as other:
            other.execute("LOCK TABLE ledger")
            yield
    else:
        other = sqlite3.connect(store)
        other.execute("BEGIN IMMEDIATE")
        yield
        other.close()


@contextmanager
def full(store, gate, request):
    """SQLite is given no more pages. PostgreSQL raises its disk_full error on a ledger write."""

    def run(statement):
        # The limit is the connection's.
        with database.Transaction(gate.services.vault.database, statement):
            pass

    if store.startswith("postgresql"):
        body = "'BEGIN RAISE disk_full; END' LANGUAGE plpgsql"
        run(f"CREATE FUNCTION no_room() RETURNS trigger AS {body}")
        run("CREATE TRIGGER no_room BEFORE INSERT ON ledger EXECUTE FUNCTION no_room()")
        yield
        run("DROP TRIGGER no_room ON ledger")
    else:
        run("VACUUM")
        run("PRAGMA max_page_count=1")
        yield
        run("PRAGMA max_page_count=1000000")


@contextmanager
def restarting(store, gate, request):
    server = request.getfixturevalue("postgres")
    server.stop()
    try:
        yield
    finally:
        server.start()


@pytest.mark.parametrize(
    ("store", "fault"),
    [(kind, fault) for kind in ("sqlite", "postgresql") for fault in (locked, full)]
    + [("postgresql", restarting)],
    indirect=["store"],
)
def test_a_failing_store_sends_nothing_and_work_resumes(
    store, fault, make_gate, monkeypatch, request
):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.2)
    office = Office(make_gate(POLICY))
    body = {f"field_{n}": f"202-555-01{n}" for n in range(10, 99)}  # more than a page of the store
    with office.gate.run(kim):
        office.send(TO, "before")
        with fault(store, office.gate, request):
            assert refused(office.send, TO, body).reason == "store_unavailable"
        assert office.sent == [(TO, "before")]
        office.send(TO, body)
    assert office.sent == [(TO, "before"), (TO, body)]
    assert office.gate.ledger.verify() == (2, None)
