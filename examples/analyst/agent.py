"""An analyst that answers questions about a SQL database, and never sees a customer's details.

    python agent.py "Who has spent the most, and what is their number?"

Name your model in exitgate.yaml, beside this file. The customers are made up.
"""

import json
import os
import sqlite3
import sys
from pathlib import Path

from openai import OpenAI

from exitgate import ExitgateError, Gate, User

DATA = """
CREATE TABLE cust_mst (cust_id INTEGER PRIMARY KEY, cust_nm TEXT, tel_no TEXT);
CREATE TABLE ord_hdr (ord_id INTEGER PRIMARY KEY, cust_id INTEGER, ord_amt REAL);
INSERT INTO cust_mst VALUES (1, 'Dana Whitfield', '202-555-0143'), (2, 'Ivo Marsh', '202-555-0188');
INSERT INTO ord_hdr VALUES (1, 1, 120.5), (2, 2, 80), (3, 1, 310);
"""
AGGREGATES = ("avg", "count", "max", "min", "round", "sum")
MAX_STEPS = 8

gate = Gate(os.environ.get("EXITGATE_POLICY") or Path(__file__).with_name("exitgate.yaml"))
database = sqlite3.connect(":memory:")
database.executescript(DATA)


def only_reading(action, table, name, *details):
    """No writing, and no function that could cut a value into pieces too small to be known."""
    adds_up = action == sqlite3.SQLITE_FUNCTION and name in AGGREGATES
    reads = action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ)
    return sqlite3.SQLITE_OK if reads or adds_up else sqlite3.SQLITE_DENY


database.set_authorizer(only_reading)


@gate.tool(source="schema")
def describe_tables() -> list[str]:
    """The definition of each table."""
    return [sql for (sql,) in database.execute("SELECT sql FROM sqlite_master")]


@gate.tool(source="warehouse", restore="values")
def query(sql: str, values: list[str] | None = None) -> list[dict]:
    """Run one SELECT. Write ? in it for each of `values`, which may be tokens."""
    cursor = database.execute(sql, values or [])
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchmany(200)]


def described(tool, **properties):
    parameters = {"type": "object", "properties": properties}
    function = {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
    return {"type": "function", "function": function}


TEXT = {"type": "string"}
TOOLS = [described(query, sql=TEXT, values={"type": "array", "items": TEXT})]


def ask(user, question):
    with gate.run(user) as run:
        # A query can rename a column. Once the run knows these values, it finds them anywhere.
        run.read(database.execute("SELECT cust_nm, tel_no FROM cust_mst"), source="warehouse")
        tables = "\n".join(describe_tables())  # first, so that the instructions have their names
        messages = [
            {"role": "system", "content": f"{run.instructions}\n\n{tables}"},
            {"role": "user", "content": run.read(question, source="user")},
        ]
        provider = next(iter(gate.policy.providers.values()))
        key = os.environ.get(provider.key_env or "", "none")
        client = OpenAI(base_url=provider.url, api_key=key, http_client=run.http_client())
        for _ in range(MAX_STEPS):
            reply = client.chat.completions.create(
                model=provider.model, messages=messages, tools=TOOLS
            )
            messages.append(message := reply.choices[0].message)
            if not message.tool_calls:
                return run.answer(message.content or "")
            messages += [result_of(run, call) for call in message.tool_calls]
        return run.answer("I could not work that out.")


def result_of(run, call):
    try:
        result = run.call(call.function.name, json.loads(call.function.arguments))
    except (ExitgateError, TypeError, json.JSONDecodeError) as error:
        result = str(error)  # holds no value, so the model may read it and try again
    return {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}


if __name__ == "__main__":
    analyst, manager = User("lee"), User("kim", can={"view_originals"})
    answer = ask(analyst, sys.argv[1])
    answer.share(manager)
    print("The analyst sees:", answer.view(analyst))
    print("The manager sees:", answer.view(manager))
