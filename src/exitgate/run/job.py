"""A scheduled job's start and end, for the console's history."""

import threading
import time
from typing import Any

from exitgate.check import intake
from exitgate.check.scope import Scope

JOB = "job"


class Job:
    """A tool or a thread may enter the run again; the job lasts until the last one leaves."""

    def __init__(self, scope: Scope, name: str) -> None:
        self._scope, self._name = scope, name
        self._inside, self._started = 0, 0.0
        self._lock = threading.Lock()

    def enter(self) -> None:
        with self._lock:
            if not self._inside:
                self._started = time.time()
                self._store(finished=None, failed=False)
            self._inside += 1

    def leave(self, *, failed: bool) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._store(finished=time.time(), failed=failed)

    def _store(self, **end: Any) -> None:
        state = self._scope.state
        intake.keep(
            self._scope,
            lambda release: {
                "name": release.text(self._name, JOB),
                "started": self._started,
                **end,
            },
            lambda tx, job: state.put(tx, JOB, state.key, job),
        )
