"""SQL for runs, operations, budgets and the ledger: one set of queries for both databases."""
