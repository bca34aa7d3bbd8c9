"""Answers from the ledger: search, totals, alerts, the report and policy replay.

Nothing here is on the path of a send, and nothing here sees content or a personal value.
"""
