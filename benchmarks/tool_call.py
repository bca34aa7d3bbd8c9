"""A guarded tool call with a 1 KB argument, beside two bare durable commits on the same disk.

The call restores a token, is charged to two budgets, and is recorded and settled. "Loaded" is the
same with a million ledger entries and 100,000 tokens in the run. Each figure is a median of
calls that take turns with the floor, each with fresh text.
"""

import asyncio
import itertools
import random
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psycopg

from benchmarks.harness import ROOT, report
from exitgate import Gate, User
from exitgate.ids import new_id
from tests.postgres import temporary_postgres

POLICY = """
sources: {crm: {labels: [TENANT_PRIVATE], fields: {phone: PHONE}}}
tools: {send: {allow: ["*@example.com"]}}
budgets: {run: {private_fields: 100000}, tenant_day: {bytes: 10GB}}
"""
KIM = User("kim", "acme", {"view_originals"})
CALLS = 1000
SENTENCES = (
    "Thanks for getting in touch about order {n}.",
    "The replacement left our warehouse on Tuesday and should arrive within three working days.",
    "We have refunded ${n}.50 to the original payment method.",
    "If the problem comes back, reply to this message and we will reopen the ticket.",
    "Our engineers traced the fault to a firmware update, which has now been withdrawn.",
    "Your plan renews on 2027-03-01 unless you cancel it before then.",
)
chance = random.Random(1)


def body(size):
    text = "We will call you on [PHONE-1]."
    while len(text) < size:
        text += " " + chance.choice(SENTENCES).format(n=chance.randrange(10_000))
    return text[:size]


def two_commits(connection, mark):
    connection.execute("CREATE TABLE floor (id INTEGER PRIMARY KEY, body TEXT)")
    ids = itertools.count()

    def commit_twice(text):
        for _ in range(2):
            connection.execute(f"INSERT INTO floor VALUES ({mark}, {mark})", [next(ids), text])

    return commit_twice


def guarded(folder, name, store=None, tokens=1):
    gate = Gate(folder / "policy.yaml", store, home=folder / name)
    send = gate.tool(name="send", sink="notify", destination="to")(lambda to, body: "queued")
    run = gate.run(KIM)
    run.read(
        [{"phone": f"+1 202 {200 + n // 10_000} {n % 10_000:04}"} for n in range(tokens)], "crm"
    )

    def call(text):
        with run:
            send("ops@example.com", text)

    return gate, run, call


def fill_ledger(gate, entries):
    entry = next(gate.ledger.entries()) | {"time": time.time()}
    for _ in range(entries // 20_000):
        with gate.ledger.database.write() as tx:
            for _ in range(20_000):
                gate.ledger.append(tx, entry | {"operation": new_id("op")}, "sent")


def medians(size=1000, calls=CALLS, **contenders):
    times = {name: [] for name in contenders}
    for _ in range(calls):
        for name, call in contenders.items():
            text = body(size)
            started = time.perf_counter()
            call(text)
            times[name].append(time.perf_counter() - started)
    return {f"{name}_us": statistics.median(taken) * 1e6 for name, taken in times.items()}


def on_sqlite(folder):
    bare = sqlite3.connect(folder / "floor.db", isolation_level=None)
    bare.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON")
    gate, run, call = guarded(folder, "empty")
    loaded_gate, _, loaded_call = guarded(folder, "loaded", tokens=100_000)
    loaded_call(body(1000))
    fill_ledger(loaded_gate, 1_000_000)

    @gate.tool(name="send", sink="notify", destination="to")
    async def send(to, body):
        return "queued"

    async def acall(text):
        with run:
            await send("ops@example.com", text)

    with closing(asyncio.new_event_loop()) as loop:
        figures = medians(
            two_commits=two_commits(bare, "?"),
            call=call,
            loaded_call=loaded_call,
            async_call=lambda text: loop.run_until_complete(acall(text)),
        )
    figures["call_over_two_commits"] = figures["call_us"] / figures["two_commits_us"]
    figures["loaded_over_empty"] = figures["loaded_call_us"] / figures["call_us"]
    for name, size in ("call_100b", 100), ("call_10kb", 10_000), ("call_100kb", 100_000):
        figures |= medians(size, 50, **{name: call})
    return figures


def on_postgres(folder):
    with temporary_postgres(durable=True) as server:
        gate, _, call = guarded(folder, "postgres", server.new_database("gate"))
        with gate, psycopg.connect(server.new_database("floor"), autocommit=True) as bare:
            return medians(
                calls=300, postgres_two_commits=two_commits(bare, "%s"), postgres_call=call
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=ROOT, prefix=".bench-") as name:
        Path(name, "policy.yaml").write_text(POLICY)
        report(on_sqlite(Path(name)) | on_postgres(Path(name)))
