"""Loaded once by the workers' parent: what a first check would load in each of them."""

import sqlalchemy.dialects.postgresql.psycopg
import sqlalchemy.dialects.sqlite  # noqa: F401

import exitgate

exitgate.detect("Mail Dana Whitfield at dana@example.com or call 202-555-0143.")
