"""The chain, proving a send, the master key, and forgetting."""

import datetime
import json
import stat
from pathlib import Path

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from exitgate import ConfigError, Gate
from exitgate.store import migrations
from exitgate.store.schema import REVISION, metadata
from tests.flow.office import TO, refused
from tests.support import EMAIL, NAME, OTHER_PHONE, PHONE, cli, kim, stored_bytes


def sql(gate, statement):
    with gate.services.vault.database.engine.connect() as connection:
        result = connection.execute(sqlalchemy.text(statement))
        return result.all() if result.returns_rows else None


def decrypted(gate):
    """All that the holder of the master key can still read."""
    vault, found = gate.services.vault, []
    for names in vault.runs():
        state = vault.run(*names)
        with pytest.raises(InterruptedError), vault.database.write() as tx:
            state.refresh(tx)
            found += state.pages(tx), state.take_items(tx)
            raise InterruptedError  # rolls back
    return repr(found)


def test_the_migrations_build_the_schema_that_the_code_uses(office):
    migrated = sqlalchemy.create_engine("sqlite://")
    for engine in office.gate.services.vault.database.engine, migrated:
        with engine.begin() as connection:
            migrations.run(connection)
            context = MigrationContext.configure(connection)
            assert compare_metadata(context, metadata) == []
            assert context.get_current_revision() == REVISION
    migrated.dispose()


@pytest.mark.parametrize(
    ("tampering", "problem"),
    [
        ("UPDATE ledger SET decision = 'refused' WHERE seq = 2", "entry 2 was changed"),
        ("UPDATE ledger SET body = '{}' WHERE seq = 1", "entry 1 was changed"),
        (
            "UPDATE ledger SET outcome = 'failed' WHERE seq = 3",
            "the outcome of entry 3 was changed",
        ),
        ("DELETE FROM ledger WHERE seq = 2", "entry 2 is missing"),
        ("DELETE FROM ledger WHERE seq = 3", "entry 3, which the checkpoint names, was removed"),
    ],
)
def test_verify_finds_tampering(office, tampering, problem):
    with office.gate.run(kim):
        for body in "abc":
            office.send(TO, body)
    checkpoint = office.gate.ledger.checkpoint()
    assert office.gate.ledger.verify(checkpoint) == (3, None)
    sql(office.gate, tampering)
    assert office.gate.ledger.verify(checkpoint).problem.startswith(problem)


def test_the_command_line_proves_a_send_and_detects_a_removed_tail(office):
    with office.gate.run(kim) as run:
        office.send(TO, f"Please call {run.read(PHONE, 'crm')} today.")
    Path("body.txt").write_text(f"Please call {PHONE} today.")
    (entry,) = json.loads(cli("ledger", "prove", "body.txt", "--json").stdout)
    assert (entry["target"], entry["destinations"]) == ("send", ["example.com"])
    Path("checkpoint").write_text(cli("ledger", "checkpoint").stdout)
    sql(office.gate, "DELETE FROM ledger")
    assert "removed" in cli("ledger", "verify", "--checkpoint", "checkpoint", status=1).stdout


def test_a_missing_or_wrong_key_is_an_error_and_never_a_new_key(office, home, monkeypatch):
    office.gate.run(kim, "chat").read(PHONE, "crm")
    assert stat.S_IMODE((home / "key").stat().st_mode) == 0o600
    key = (home / "key").read_text()
    (home / "key").unlink()
    with pytest.raises(ConfigError, match="is missing"):
        Gate()
    monkeypatch.setenv("EXITGATE_KEY", "w" * 40)
    with pytest.raises(ConfigError, match="is not this store's key"):
        Gate()
    monkeypatch.setenv("EXITGATE_KEY", key)
    with Gate() as gate:
        assert gate.run(kim, "chat").answer("[PHONE-1]").view(kim) == PHONE
    assert not (home / "key").exists()


def test_rotation_retires_the_old_key_and_a_running_worker_follows(office, home, monkeypatch):
    office.gate.run(kim, "before").read(PHONE, "crm")
    old = (home / "key").read_text()
    cli("key", "rotate")
    office.gate.run(kim, "after").read(OTHER_PHONE, "crm")
    with Gate() as gate:
        seen = [gate.run(kim, id).answer("[PHONE-1]").view(kim) for id in ("before", "after")]
        assert seen == [PHONE, OTHER_PHONE]
        assert gate.ledger.verify() == (2, None)
    monkeypatch.setenv("EXITGATE_KEY", old)
    with pytest.raises(ConfigError, match="is not this store's key"):
        Gate()


def test_forgetting_a_run_destroys_its_originals_and_keeps_the_ledger_whole(office, home):
    gate = office.gate
    with gate.run(kim, "chat") as run:
        answer = run.answer(run.read(PHONE, "crm"))
        office.send(TO, "Please call [PHONE-1] today.")
        waiting = office.held(TO, "[PHONE-1]")
    gate.run(kim, "other").read(OTHER_PHONE, "crm")
    ((old_keys,),) = sql(gate, "SELECT sealed FROM runs WHERE id = 'chat'")
    assert gate.prove(f"Please call {PHONE} today.".encode())

    cli("forget", "--run", "chat")

    assert refused(answer.view, kim).reason == "not_found"
    assert refused(run.resume, waiting).reason == "approval_void"
    assert run.answer("[PHONE-1]").view(kim) == "[PHONE-1]"
    assert run.read("202-555-0199", "crm") == "[PHONE-2]"
    assert gate.prove(f"Please call {PHONE} today.".encode()) == []
    assert PHONE not in decrypted(gate)
    assert OTHER_PHONE in decrypted(gate)
    assert bytes(old_keys) not in stored_bytes(home)
    assert gate.ledger.verify().problem is None


def test_forgetting_a_value_takes_every_spelling_from_every_run(office):
    gate = office.gate
    first, second = gate.run(kim), gate.run(kim)
    answer = first.answer(first.read(f"{EMAIL} or {PHONE}", "crm"))
    second.read(f"Write to {EMAIL.upper()}", "user")
    gate.run(kim).read(PHONE, "crm")
    assert gate.forget(value=EMAIL) == 2
    assert answer.view(kim) == f"[EMAIL-1] or {PHONE}"
    assert "whitfield" not in decrypted(gate).lower()


def test_forgetting_a_name_takes_its_parts_and_causes_no_second_send(office):
    run, mail = office.gate.run(kim), {"to": TO, "body": "hello"}
    answer = run.answer(str(run.read({"customer": NAME, "note": "WHITFIELD, Dana rang"}, "crm")))
    run.call("send", mail, operation_id="once")
    office.gate.forget(value=NAME)
    assert "whitfield" not in answer.view(kim).lower()
    run.call("send", mail, operation_id="once")
    assert len(office.sent) == 1


def test_forgetting_by_date_leaves_what_is_newer(office):
    gate = office.gate
    gate.run(kim, "old").read(PHONE, "crm")
    moment = datetime.datetime.now()
    gate.run(kim, "new").read(OTHER_PHONE, "crm")
    assert gate.forget(before=moment) == 1
    assert [number in decrypted(gate) for number in (PHONE, OTHER_PHONE)] == [False, True]
    with pytest.raises(ConfigError):
        gate.forget(tenant="acme")
