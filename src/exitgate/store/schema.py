"""The tables as they are now. A change here needs a migration, and a test compares the two.

A column named `sealed` is encrypted. Nothing else holds content or a personal value.
"""

import sqlalchemy as sa

#: The newest migration.
REVISION = "0001"

metadata = sa.MetaData()
_Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")  # so that it is SQLite's rowid

#: One row: the last migration that ran, where Alembic keeps it.
version = sa.Table(
    "alembic_version", metadata, sa.Column("version_num", sa.String(32), primary_key=True)
)

#: One row: the store's own keys, under the master key.
keyring = sa.Table(
    "keyring",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("tenant", sa.Text, nullable=False),
    sa.Column("user", sa.Text, nullable=False),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("updated", sa.Double, nullable=False),
    sa.Column("epoch", sa.Integer, nullable=False),  # rises when `forget` gives it new keys
    sa.Column("version", sa.Integer, nullable=False),  # its newest journal page
    sa.Column("sealed", sa.LargeBinary, nullable=False),  # its keys, under the master key
    sa.Index("runs_by_user", "tenant", "user", "updated"),
)

#: What a run has learnt (tokens, labels), one page a commit.
journal = sa.Table(
    "journal",
    metadata,
    sa.Column("run", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

IS_JOB = sa.text("kind = 'job'")

#: What a run keeps: answers, checkpoints, held replies.
items = sa.Table(
    "items",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("run", sa.Text, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Index("items_by_run", "run", "kind", "created"),
    # Partial on PostgreSQL too. Saying so here would make every command import that dialect.
    sa.Index("jobs_by_time", "kind", "created", sqlite_where=IS_JOB),
)

#: Small JSON facts that belong to no run: shares, hashed keys, reviewed connector tools.
documents = sa.Table(
    "documents",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

#: Sends that have side effects or wait for a person.
operations = sa.Table(
    "operations",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("tenant", sa.Text, primary_key=True),
    sa.Column("run", sa.Text, nullable=False),
    sa.Column("tool", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("call", sa.Text, nullable=False),  # keyed digest of tenant, tool, final arguments
    sa.Column("terms", sa.Text, nullable=False),  # keyed digest of policy, permission, credential
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("expires", sa.Double, nullable=False),  # of the approval, then of the lease
    sa.Column("entry", sa.BigInteger, nullable=False),  # its newest ledger entry
    sa.Column("charge", sa.Text, nullable=False),
    sa.Column("decided_by", sa.Text),
    sa.Column("decided_at", sa.Double),
    sa.Column("sealed", sa.LargeBinary),  # the held call, then what the tool reported
    sa.Index("operations_by_call", "call", "state"),
    sa.Index("operations_by_run", "run"),
    sa.Index("operations_by_state", "state", "tenant", "created"),
)

budgets = sa.Table(
    "budgets",
    metadata,
    sa.Column("account", sa.Text, primary_key=True),
    sa.Column("unit", sa.Text, primary_key=True),  # "spent", or a destination's keyed digest
    sa.Column("spent", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)

ledger = sa.Table(
    "ledger",
    metadata,
    sa.Column("seq", _Serial, primary_key=True, autoincrement=False),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("operation", sa.Text, nullable=False),
    sa.Column("tenant", sa.Text, nullable=False),
    sa.Column("user", sa.Text, nullable=False),
    sa.Column("run", sa.Text, nullable=False),
    sa.Column("sink", sa.Text, nullable=False),
    sa.Column("target", sa.Text, nullable=False),  # the tool or provider
    sa.Column("decision", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("link", sa.Text, nullable=False),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("outcome_seal", sa.Text, nullable=False),
    sa.Index("ledger_by_operation", "operation"),
)

# The next three are derived from the ledger, after the fact, so that a send never waits for them.

#: For each search term and block of entries, a bitmap of the entries that have the term.
ledger_index = sa.Table(
    "ledger_index",
    metadata,
    sa.Column("term", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("block", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("bits", sa.LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

#: Clocks differ between machines, so the ledger's order is not quite the order of its times.
ledger_blocks = sa.Table(
    "ledger_blocks",
    metadata,
    sa.Column("block", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("earliest", sa.Double, nullable=False),
    sa.Column("latest", sa.Double, nullable=False),
)

totals = sa.Table(
    "totals",
    metadata,
    sa.Column("tenant", sa.Text, primary_key=True),
    sa.Column("measure", sa.Text, primary_key=True),
    sa.Column("day", sa.Text, primary_key=True),
    sa.Column("counts", sa.Text, nullable=False),
)

alerts = sa.Table(
    "alerts",
    metadata,
    sa.Column("tenant", sa.Text, primary_key=True),  # empty: it concerns the whole store
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("time", sa.Double, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("due", sa.Double),  # when to announce it; null once that is done
    sa.Column("tries", sa.Integer, nullable=False),
    sa.Index("alerts_by_time", "tenant", "time"),
    sa.Index("alerts_due", "due"),
)
