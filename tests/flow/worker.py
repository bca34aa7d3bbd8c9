"""Workers in real processes. The receiver is a file that they append to."""

import itertools
import multiprocessing
import os
import random
import signal
import time
from contextlib import suppress
from pathlib import Path

from exitgate import ExitgateError, Gate, OutcomeUnknown, current_operation
from tests.flow.office import TO
from tests.support import kim

# A clean parent with the imports done, so that workers start quickly.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["tests.flow.worker", "exitgate.gate", "psycopg"])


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


def kill_workers(run, send, times):
    """Fork two workers from this warm process, kill each at a random moment, and go again."""
    moments = random.Random(4)
    run.call(send, {"to": TO, "body": "mail 0"}, operation_id="job-0")
    for _ in range(times // 2):
        waiting, ready = os.pipe()
        pair = [os.fork() or _send_until_killed(run, send, ready) for _ in range(2)]
        os.close(ready)
        assert os.read(waiting, 1) and os.read(waiting, 1)
        os.close(waiting)
        for worker in pair:
            time.sleep(moments.uniform(0, 0.01))
            os.kill(worker, signal.SIGKILL)
        assert [os.waitpid(worker, 0)[1] for worker in pair] == [signal.SIGKILL] * 2


def _send_until_killed(run, send, ready):
    """Go over the last operations again, as a job that restarts would, then on to new ones."""
    try:
        lines = Path("received").read_text().splitlines()
        last = max((int(line.split()[0].removeprefix("job-")) for line in lines), default=0)
        for number in itertools.count(max(last - 1, 0)):
            with suppress(OutcomeUnknown):
                run.call(send, {"to": TO, "body": f"mail {number}"}, operation_id=f"job-{number}")
            if number == last:
                os.write(ready, b"!")
                os.close(ready)
    finally:
        os._exit(1)
