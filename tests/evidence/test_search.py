import csv
import io
import json
import random
import threading
from pathlib import Path

import pytest

from exitgate.errors import ConfigError
from exitgate.evidence import alerts, follow, index, totals
from exitgate.evidence.filters import Filter, scan
from tests.evidence.commands import command
from tests.evidence.office import append, eve, execute, kim

JAN_1 = 1_767_225_600.0  # 2026


def varied(number):
    choose = random.Random(number).choice
    return {
        "time": JAN_1 + number * 60 + choose([0, 0, -500]),  # clocks differ
        "tenant": choose(["acme", "rival"]),
        "run": f"run-{number // 40}",
        "sink": choose(["api", "model", "file"]),
        "decision": choose(["allowed"] * 9 + ["refused"]),
        "destinations": [choose(["a.example", "b.example"])],
        "fields": {choose(["ticket.body", "ticket.Subject", "nul\0"]): "INTERNAL"},
        "bytes": number,
    }


def paged(gate, wanted):
    found, before = [], index.NEWEST
    with gate.ledger.database.read() as tx:
        while page := index.search(tx, wanted, 70, before):
            found += [entry["seq"] for entry in page]
            before = found[-1]
    return found


def test_the_index_and_totals_agree_with_the_ledger_itself(store, make_gate):
    gate = make_gate()
    for start, end in (0, 7), (7, 4095), (4095, 4096), (4096, 4300):
        append(gate, map(varied, range(start, end)))
        assert follow.catch_up(gate.ledger, steps=9) == (end, 0, 0, "")
    for words in (
        {"decision": "Refused"},
        {"run": "run-102"},
        {"text": "run-0"},
        {"vendor": "A.example", "field": "subject", "sink": "file"},
        {"field": "ticket.body", "since": "2026-01-03T19:00Z", "until": "2026-01-03T22:00"},
        {"sink": "api", "until": "2026-01-01"},
    ):
        wanted = Filter.of(tenant="acme", **words)
        expected = [entry["seq"] for entry in scan(gate.ledger, wanted, newest_first=True)]
        assert paged(gate, wanted) == expected != []
    assert paged(gate, Filter.of(tenant="acme", since="2030-01-01")) == []
    sent = [
        e for e in map(varied, range(4300)) if (e["tenant"], e["decision"]) == ("acme", "allowed")
    ]
    with gate.ledger.database.read() as tx:
        tally = totals.stored(tx, "acme", "2025-12-31", "2026-01-04")
    assert tally.total("bytes") == sum(entry["bytes"] for entry in sent)
    assert tally.total("decisions", decision="allowed") == len(sent)


def test_workers_that_follow_at_once_count_each_entry_once(store, make_gate):
    gates = [make_gate() for _ in range(3)]

    def work(gate):
        for _ in range(15):
            append(gate, [{"bytes": 1, "time": JAN_1}])
            follow.catch_up(gate.ledger, steps=3)

    threads = [threading.Thread(target=work, args=[gate]) for gate in gates]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    follow.catch_up(gates[0].ledger)
    with gates[0].ledger.database.read() as tx:
        assert totals.stored(tx, "acme", "2026-01-01", "2026-01-01").total("bytes") == 45
    assert paged(gates[0], Filter.of(tenant="acme")) == list(range(45, 0, -1))


def test_endless_field_names_do_not_grow_a_days_totals(make_gate):
    gate = make_gate()
    append(gate, ({"time": JAN_1, "fields": {f"key{n}": "INTERNAL"}} for n in range(900)))
    follow.catch_up(gate.ledger)
    with gate.ledger.database.read() as tx:
        fields = totals.stored(tx, "acme", "2026-01-01", "2026-01-01").by("fields", "field")
    assert (len(fields), sum(fields.values())) == (totals.MOST_A_DAY + 1, 900)


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("UPDATE ledger SET body = 'not json' WHERE seq = 2", "entry 2 was changed"),
        ("DELETE FROM ledger WHERE seq = 2", "entry 2 is missing"),
        ("DELETE FROM ledger WHERE seq = 3", "entry 3 was removed or replaced"),
    ],
)
def test_damage_to_entries_that_were_counted_is_noticed(make_gate, damage, problem):
    gate = make_gate()
    append(gate, [{}] * 3)
    assert not follow.catch_up(gate.ledger).problem
    execute(gate, damage)
    follow.sweep(gate.ledger)
    assert follow.catch_up(gate.ledger, steps=3).problem == problem
    assert len(paged(gate, Filter.of(tenant="acme"))) == 3 - damage.startswith("DELETE")


def test_a_forged_entry_cannot_stop_its_own_discovery(make_gate):
    gate = make_gate()
    append(gate, [{}] * 3)
    execute(gate, """UPDATE ledger SET body = '{"bytes": "many"}' WHERE seq = 2""")
    assert follow.catch_up(gate.ledger) == (3, 0, 0, "entry 2 was changed")
    with gate.ledger.database.read() as tx:
        assert [alert.kind for alert in alerts.recent(tx, "acme")] == ["ledger_broken"]


def test_ledger_list_says_which_fields_went_to_which_vendor(office):
    office.work(kim)
    office.work(eve)

    def listed(filters):
        lines = command(f"ledger list --format jsonl {filters}").stdout.splitlines()
        return [(entry["tenant"], entry["target"]) for entry in map(json.loads, lines)]

    assert listed("--vendor vendor_eu --field body --tenant acme") == [("acme", "vendor_eu")]
    assert listed("--vendor paste.example.net --since 1h --limit 1") == [("rival", "create_issue")]
    assert listed("--sink notify --decision refused --run chat-7") == [
        ("acme", "post_note"),
        ("rival", "post_note"),
    ]
    assert listed("--until 2020-01-01") == []
    assert json.loads(command("ledger list --json").stdout) == list(office.gate.ledger.entries())
    assert "secret_in_arguments" in command("ledger list --decision refused").stdout


def test_a_name_stays_text_in_a_spreadsheet(make_gate):
    append(make_gate(), [{"run": '=HYPERLINK("x")', "user": "@김", "masked": {"PHONE": 2}}])
    command("ledger list -o out.CSV")
    (row,) = csv.DictReader(io.StringIO(Path("out.CSV").read_text("utf-8-sig")))
    assert (row["run"], row["user"], row["masked"]) == ('\'=HYPERLINK("x")', "'@김", "PHONE=2")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--since yesterday", "Write a time"),
        ("--sink mail", "A sink is one of"),
        ("-o out.xlsx", "format is one of"),
        ("-o missing/out.csv", "No such file"),
    ],
)
def test_a_bad_filter_is_an_error_and_not_an_empty_list(words, cause):
    with pytest.raises(ConfigError, match=cause):
        command(f"ledger list {words}")


def test_verify_shows_progress(make_gate, monkeypatch):
    append(make_gate(), [{}] * 2100)
    monkeypatch.setattr("exitgate.cli.ledger._LOG_SECONDS", 0)
    result = command("ledger verify")
    assert "2,000 of 2,100" in result.stderr
    assert result.stdout == "All 2100 entries verify.\n"
