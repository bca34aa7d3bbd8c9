"""Which entries someone asks for. Scanning and the index share this one definition."""

import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from json import JSONDecodeError

from exitgate.errors import ConfigError
from exitgate.labels import Sink
from exitgate.store.ledger import Entry, Ledger
from exitgate.store.schema import ledger as table

DECISIONS = (
    "allowed", "held", "refused", "approved", "rejected", "granted", "shown", "resolved",
    "shared", "forgotten", "withheld", "accepted",
)  # fmt: skip
DAY = 86400
_CHOICES = {"sink": tuple(Sink), "decision": DECISIONS}
_COLUMNS = ("tenant", "user", "run", "sink", "decision")
_ANY_CASE = ("sink", "decision", "vendor", "field", "tool", "reason")
#: What one word in a search box is compared with.
_SEARCHED = ("user", "run", *_ANY_CASE)
_AGO = re.compile(r"(\d{1,5}) ?([mhd])")

Term = tuple[str, str]


def terms(entry: Entry) -> set[Term]:
    """Everything that an entry can be found by."""
    found = {(name, entry[name]) for name in _COLUMNS}
    found.add(("owner", entry.get("owner", entry["user"])))
    found.add(("tool", entry["target"].casefold()))
    found.add(("reason", entry.get("reason", "").casefold()))
    for name in entry.get("provider"), entry.get("connector"), *entry.get("destinations", ()):
        if name:
            found.add(("vendor", name.casefold()))
    for place in map(str.casefold, entry.get("fields", ())):
        found.add(("field", place))
        found.add(("field", place.rpartition(".")[2]))
    return found


@dataclass(frozen=True)
class Filter:
    #: An entry needs one term of each group.
    groups: list[set[Term]] = field(default_factory=list)
    since: float = 0
    until: float = math.inf

    @classmethod
    def of(
        cls, *, since: str | None = None, until: str | None = None, **wanted: str | None
    ) -> Filter:
        """From what a person typed. `text` is a word to look for under every name."""
        groups = [
            {_term(each, value) for each in _SEARCHED} if name == "text" else {_term(name, value)}
            for name, value in wanted.items()
            if value
        ]
        for name, choices in _CHOICES.items():
            if (value := wanted.get(name)) and _term(name, value)[1] not in choices:
                raise ConfigError(f"A {name} is one of: {', '.join(choices)}.")
        start = moment(since) if since else 0
        return cls(groups, start, moment(until, end=True) if until else math.inf)

    @property
    def timed(self) -> bool:
        return bool(self.since) or self.until != math.inf

    def has(self, entry: Entry) -> bool:
        """Whether the entry has the terms; its time is tested in SQL."""
        found = terms(entry) if self.groups else set()
        return not any(map(found.isdisjoint, self.groups))


def scan(
    ledger: Ledger, wanted: Filter, *, newest_first: bool = False, last: int | None = None
) -> Iterator[Entry]:
    """Matching entries, from the ledger itself: an export must not depend on a derived table."""
    single = (next(iter(group)) for group in wanted.groups if len(group) == 1)
    conditions = [table.c[name] == value for name, value in single if name in _COLUMNS]
    if wanted.timed:
        conditions += [table.c.time >= wanted.since, table.c.time < wanted.until]
    if last is not None:
        conditions.append(table.c.seq <= last)
    try:
        yield from filter(wanted.has, ledger.entries(*conditions, newest_first=newest_first))
    except JSONDecodeError:
        raise ConfigError("An entry is damaged. Run: exitgate ledger verify") from None


def moment(text: str, *, end: bool = False) -> float:
    """A date, a time (UTC unless it says), or `7d` ago. As an `end`, a date includes its day."""
    text = text.strip()
    if ago := _AGO.fullmatch(text.lower()):
        return time.time() - int(ago[1]) * {"m": 60, "h": 3600, "d": DAY}[ago[2]]
    try:
        parsed = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ConfigError("Write a time as 2027-01-31, 2027-01-31T09:30Z or 7d.") from None
    seconds = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    return seconds + DAY if end and len(text) <= len(date.min.isoformat()) else seconds


def day_of(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(seconds))


def _term(name: str, value: str) -> Term:
    return name, value.strip().casefold() if name in _ANY_CASE else value
