"""One worker's counts, for Prometheus. No label comes from a request."""

import os
from bisect import bisect_left
from collections import Counter
from itertools import accumulate

_BOUNDS = (0.001, 0.002, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self.requests: Counter[tuple[str, int]] = Counter()
        self.refusals: Counter[str] = Counter()
        self.open = 0
        self._buckets = [0] * (len(_BOUNDS) + 1)
        self._seconds = 0.0

    def checked(self, seconds: float) -> None:
        self._buckets[bisect_left(_BOUNDS, seconds)] += 1
        self._seconds += seconds

    def text(self) -> str:
        buckets = zip((*_BOUNDS, "+Inf"), accumulate(self._buckets), strict=True)
        families: dict[str, list[tuple[str, str, float]]] = {
            "requests_total counter": [
                ("", f',api="{api}",status="{status}"', n)
                for (api, status), n in self.requests.items()
            ],
            "refusals_total counter": [("", f',reason="{r}"', n) for r, n in self.refusals.items()],
            "open_requests gauge": [("", "", self.open)],
            "check_seconds histogram": [
                *(("_bucket", f',le="{bound}"', n) for bound, n in buckets),
                ("_sum", "", self._seconds),
                ("_count", "", sum(self._buckets)),
            ],
        }
        lines = []
        for family, samples in families.items():
            name, worker = f"exitgate_{family.split()[0]}", f'worker="{os.getpid()}"'
            lines.append(f"# TYPE exitgate_{family}")
            lines += (f"{name}{end}{{{worker}{labels}}} {n}" for end, labels, n in samples)
        return "\n".join(lines) + "\n"
