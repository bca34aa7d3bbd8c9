"""Each console page with a thousand ledger entries and with a million; `ledger verify`'s memory.

    python -m benchmarks.console [--json] [--entries N] [--store POSTGRESQL_URL ...]

The entries are copies of those of a real conversation, spread over 30 days and 4 tenants, with a
row for each run and operation. The large store takes about 1.5 GB in the temporary folder.
"""

import argparse
import contextlib
import http.client
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import count, islice
from pathlib import Path

from benchmarks.harness import ROOT, best_seconds, report
from exitgate import Gate
from exitgate.evidence import follow
from exitgate.server import console, keys
from exitgate.server.console import sessions
from exitgate.store import schema
from exitgate.store.database import Query
from tests.console.serving import serving
from tests.evidence.office import POLICY, Office, append, kim, lee
from tests.support import Provider

SMALL, DAYS = 1000, 30
TENANTS = "acme", "globex", "acme", "initech", "acme", "umbrella"


def copies(template, total):
    now, number = time.time(), count()
    for run in count():
        names = {"tenant": TENANTS[run % len(TENANTS)], "run": f"run-{run}"}
        for entry in template:
            at = now - DAYS * 86400 * (1 - next(number) / total)
            yield entry | names | {"time": at, "operation": f"op-{run}{entry['operation'][-6:]}"}


def fill(gate, template, total):
    entries = islice(copies(template, total), total)
    add_run, add_operation = Query(schema.runs.insert()), Query(schema.operations.insert())
    while batch := list(islice(entries, len(template) * 500)):
        append(gate, batch)
        runs = {e["run"]: _run_row(e) for e in batch}
        sent = [e for e in batch if e["decision"] == "allowed" and e.get("tool")]
        with gate.ledger.database.write() as tx:
            tx.many(add_run, list(runs.values()))
            tx.many(add_operation, list(map(_operation_row, sent)))


def _run_row(entry):
    row = {"key": entry["run"], "id": entry["run"], "tenant": entry["tenant"], "user": "kim"}
    times = dict.fromkeys(("created", "updated"), entry["time"])
    return row | times | {"epoch": 0, "version": 0, "sealed": b""}


def _operation_row(entry):
    row = {name: entry[name] for name in ("tenant", "run", "tool", "reason")}
    row |= dict.fromkeys(("id", "call", "terms"), entry["operation"])
    row |= dict.fromkeys(("created", "expires"), entry["time"])
    return row | {"state": "sent", "entry": 1, "charge": ""}


def pages(office):
    answer, approval = office.work(kim), office.hold_mail(kim)
    return {
        "poll": "me",
        "inbox": "approvals",
        "approval": f"approvals/{approval}",
        "runs": "runs",
        "run": "runs/chat-7",
        "answer": f"answers/{answer.id}",
        "overview": "overview",
        "ledger": "ledger",
        "ledger_oldest_page": "ledger?before=200",
        "ledger_old_run": "ledger?text=run-2",
        "ledger_vendor_field": "ledger?vendor=vendor_eu&field=body",
        "ledger_no_match": "ledger?sink=model&decision=refused",
        "ledger_weeks_ago": "ledger?since=27d&until=20d",
        "operation": f"operations/{approval}",
        "alerts": "alerts",
        "report": "report",
    }


def visitor(gate, url):
    cookie = sessions.begin(gate, keys.authenticate(gate, keys.add(gate, kim)))
    connection = http.client.HTTPConnection(url.removeprefix("http://"))

    def visit(path):
        connection.request(
            "GET", f"/console/{path}", None, {"cookie": f"{sessions.COOKIE}={cookie}"}
        )
        response = connection.getresponse()
        assert response.read() and response.status == 200, path

    return visit


def verify(home, store):
    """Seconds, and peak memory in MB, of the real command."""
    settings = os.environ | {"EXITGATE_HOME": home, "EXITGATE_STORE": store or ""}
    command = [sys.executable, "-m", "exitgate", "ledger", "verify"]
    # From a small parent: a child's peak memory starts at that of the process it forked from.
    peak = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    peak += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    started = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", peak, *command], env=settings)
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return time.perf_counter() - started, int(output.split()[-1]) / unit


def measure(stack, entries, stores):
    Path("exitgate.yaml").write_text(POLICY.replace("URL", stack.enter_context(Provider()).url))
    with Gate(home="template") as gate:
        Office(gate).work(kim)
        Office(gate).work(lee)
        template = list(gate.ledger.entries())
    figures, visits = {"entries": entries}, []
    for size, total, store in zip(("small", "large"), (SMALL, entries), stores, strict=True):
        gate = stack.enter_context(Gate(store=store, home=size))
        fill(gate, template, total)
        paths, started = pages(Office(gate)), time.process_time()
        assert not follow.catch_up(gate.ledger, steps=total).problem
        figures["catch_up_us_an_entry"] = (time.process_time() - started) / total * 1e6
        figures[f"verify_{size}_s"], figures[f"verify_{size}_mb"] = verify(size, store)
        visits.append((gate, paths))
    visitors = [visitor(g, stack.enter_context(serving(console.app(g)))) for g, _ in visits]
    for name in visits[0][1]:
        calls = [partial(v, paths[name]) for v, (_, paths) in zip(visitors, visits, strict=True)]
        rounds = [[best_seconds(call, repeat=3) for call in calls] for _ in range(8)]
        small, large = map(min, zip(*rounds, strict=True))
        figures |= {f"{name}_ms": large * 1000, f"{name}_ratio": large / small}
    return figures | {"worst_ratio": max(v for k, v in figures.items() if k.endswith("_ratio"))}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--store", nargs=2, default=[None, None], help="two empty databases")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("EXITGATE_")]:
        del os.environ[name]  # never write to the developer's own store
    sys.path.insert(0, str(ROOT))
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        report(measure(stack, options.entries, options.store))


if __name__ == "__main__":
    main()
