"""Workers in real processes. The receiver is a file that they append to."""

import multiprocessing
import os
import time

from exitgate import ExitgateError, Gate, current_operation
from tests.flow.office import TO
from tests.support import kim

# A clean parent with the imports done, so that hundreds of workers start quickly.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    ["tests.flow.worker", "exitgate.gate", "psycopg", "tests.flow.warm"]
)


def start(target, *args):
    process = processes.Process(target=_enter, args=[os.getcwd(), dict(os.environ), target, args])
    process.start()
    return process


def _enter(folder, environment, target, args):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    gate = Gate()

    @gate.tool(sink="notify")
    def send(to, body):
        with open("received", "a") as receiver:
            receiver.write(f"{current_operation().id} {body}\n")
        time.sleep(0.001)  # the provider's answer takes a moment

    with gate.run(kim, "shared") as run:
        target(run, send, *args)


def race(run, send, worker, start):
    start.wait()
    for number in range(10):
        token = run.read(f"202-555-01{worker}{number}", "crm")
        try:
            send(TO, token)
        except ExitgateError as error:
            assert error.reason == "budget_exceeded"


def send_until_killed(run, send, ready):
    """Go over the last few operations again, as a job that restarts would, then on to new ones."""
    with open("received") as receiver:
        done = [int(line.split()[0].removeprefix("job-")) for line in receiver]
    number = max(max(done, default=0) - 1, 0)
    while True:
        try:
            run.call(send, {"to": TO, "body": f"mail {number}"}, operation_id=f"job-{number}")
        except ExitgateError as error:
            assert error.operation_id == f"job-{number}"
        if number > max(done, default=0) and ready:
            ready = ready.send(True)
        number += 1
