"""What each run, and each tenant on each day, has spent. Callers hold the write lock."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from exitgate.policy.decide import UNITS
from exitgate.store.database import Query, Transaction, having, updating
from exitgate.store.schema import budgets

Spent = dict[str, int]

#: The run of an MCP client that names none. It never ends, so its budget is for each day.
STANDING_RUN = "mcp"
_TOTAL = "spent"
_GET = Query(sa.select(budgets.c.spent).where(having(budgets, "account", "unit")))
_INSERT = Query(budgets.insert())
_UPDATE = updating(budgets, "spent", by=("account", "unit"))
_DROP_ACCOUNT = Query(budgets.delete().where(having(budgets, "account"), budgets.c.unit != _TOTAL))
_DROP_DESTINATION = Query(budgets.delete().where(having(budgets, "unit")))
_DROP_DAYS = Query(
    budgets.delete().where(
        sa.func.substr(budgets.c.account, 1, 14).between("day:0", sa.bindparam("last")),
        budgets.c.unit != _TOTAL,
    )
)


class Charge(NamedTuple):
    private_fields: int
    records: int
    bytes: int
    destinations: Sequence[str]  # keyed digests; one that the account has used already is free


def run_account(key: str, id: str, now: float) -> str:
    return day_account(f"run:{key}", now) if id == STANDING_RUN else f"run:{key}"


def day_account(tenant: str, now: float) -> str:
    return f"day:{time.strftime('%Y-%m-%d', time.gmtime(now))}:{tenant}"


def spent(tx: Transaction, account: str) -> Spent:
    return _get(tx, account, _TOTAL) or dict.fromkeys(UNITS, 0)


class Bill:
    """What a charge, or its refund, does to one account. Nothing changes until it is booked."""

    def __init__(
        self, tx: Transaction, account: str, charge: Charge, *, refund: bool = False
    ) -> None:
        self._tx, self.account, sign = tx, account, -1 if refund else 1
        self._uses: dict[str, int] = {}
        self.price: Spent = {
            "private_fields": sign * charge.private_fields,
            "records": sign * charge.records,
            "bytes": sign * charge.bytes,
            "destinations": 0,
        }
        for destination in charge.destinations:
            uses = _get(tx, account, destination) or 0
            self._uses[destination] = max(uses + sign, 0)
            self.price["destinations"] += bool(self._uses[destination]) - bool(uses)
        self.before = spent(tx, account)
        self.after = {unit: self.before[unit] + self.price[unit] for unit in self.before}

    def book(self) -> None:
        for unit, value in (*self._uses.items(), (_TOTAL, self.after)):
            _put(self._tx, self.account, unit, value)


def forget_destinations(tx: Transaction, *, account: str = "", destination: str = "") -> None:
    """Drop the digests of where an account sent, or of one destination. The totals stay."""
    if account:
        tx.run(_DROP_ACCOUNT, account=account)
    if destination:
        tx.run(_DROP_DESTINATION, unit=destination)


def forget_past_days(tx: Transaction) -> None:
    tx.run(_DROP_DAYS, last=day_account("", time.time() - 86400)[:14])


def _get(tx: Transaction, account: str, unit: str) -> Any:
    row = tx.one(_GET, account=account, unit=unit)
    return orjson.loads(row.spent) if row else None


def _put(tx: Transaction, account: str, unit: str, value: Any) -> None:
    text = orjson.dumps(value).decode()
    if not tx.run(_UPDATE, at_account=account, at_unit=unit, spent=text):
        tx.run(_INSERT, account=account, unit=unit, spent=text)
