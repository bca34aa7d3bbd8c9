"""Reading, answering and exporting through the library, and the command line's start-up.

Each step is timed in a new run, store writes included. The floor is detection alone on the same
text; for a command it is starting Python.
"""

import asyncio
import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import ROOT, best_seconds, report
from exitgate import Gate, User
from exitgate.detection import Detector

POLICY = "sources: {crm: {labels: [TENANT_PRIVATE], fields: {customer: PERSON}}}"
KIM = User("kim", "acme", {"view_originals"})
SIZES = {"10_rows": 10, "1k_rows": 1000, "10k_rows": 10_000}
GIVEN = "Ana Bilal Chen Dara Emeka Freya Goran Hana Ivo Jun Kavya Lucas Mei Noor Oskar".split()  # noqa: SIM905
ISSUES = "charged twice for", "still waiting for", "wants to return", "asks for the invoice of"


def tickets(count):
    chance = random.Random(count)
    for number in range(count):
        family = "".join(chance.choice("bdklmnrstv") + chance.choice("aeiou") for _ in range(4))
        given = chance.choice(GIVEN)
        yield {
            "ticket": f"T-{number}",
            "customer": f"{given} {family.title()}",
            "phone": f"(415) {200 + number // 10_000}-{number % 10_000:04}",
            "email": f"{given}.{family}@example.com".lower(),
            "total": round(chance.uniform(5, 900), 2),
            "notes": f"Customer {chance.choice(ISSUES)} order {chance.randrange(10**5)}.",
        }


def timed(work):
    started = time.perf_counter()
    done = work()
    return done, (time.perf_counter() - started) * 1000


def steps(gate, rows, folder):
    run = gate.run(KIM)
    masked, read = timed(lambda: run.read(rows, "crm"))
    _, async_read = timed(lambda: asyncio.run(gate.run(KIM).aread(rows, "crm")))
    text = "\n".join(f"Call {row['customer']} on {row['phone']}." for row in masked)
    seen, answer = timed(lambda: run.answer(text).view(KIM))
    assert rows[-1]["phone"] in seen
    with (folder / "draft.csv").open("w", newline="") as file:
        csv.writer(file).writerows([masked[0], *(row.values() for row in masked)])
    _, export = timed(lambda: run.export(folder / "draft.csv", folder / "report.csv"))
    with Gate(folder / "policy.yaml", home=folder) as other:
        _, reopen = timed(lambda: other.run(KIM, run.id).labels)
    detector, cells = Detector(), [(str(v), key) for row in rows for key, v in row.items()]
    _, floor = timed(lambda: detector.find_many(*zip(*cells, strict=True)))
    return {"detect": floor, "read": read, "async_read": async_read, "answer": answer,
            "export": export, "reopen": reopen}  # fmt: skip


def commands(folder):
    environment = os.environ | {"EXITGATE_HOME": str(folder)}
    (folder / "note.txt").write_text("Call Dana Whitfield on 202-555-0143.")

    def start(*arguments):
        command = [sys.executable, *arguments]
        options = {"env": environment, "cwd": folder, "stdout": subprocess.DEVNULL}
        status = int("scan" in arguments)  # it finds something

        def run():
            assert subprocess.run(command, **options).returncode == status, arguments

        return best_seconds(run) * 1000

    lines = {
        "help": ["--help"],
        "scan": ["scan", "note.txt"],
        "mask": ["mask", "note.txt", "-o", "masked.txt"],
        "ledger_list": ["ledger", "list"],
        "demo": ["demo"],
    }
    figures = {f"cli_{name}_ms": start("-m", "exitgate", *line) for name, line in lines.items()}
    return {"cli_python_ms": start("-c", "pass")} | figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=ROOT, prefix=".bench-") as name:
        folder, figures = Path(name), {}
        (folder / "policy.yaml").write_text(POLICY)
        with Gate(folder / "policy.yaml", home=folder) as gate:
            for size, count in SIZES.items():
                tries = [steps(gate, list(tickets(count)), folder) for _ in range(3)]
                figures |= {f"{step}_{size}_ms": min(t[step] for t in tries) for step in tries[0]}
        report(figures | commands(folder))
