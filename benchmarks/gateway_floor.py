"""The least that a gateway with a durable record can do. It checks nothing."""

import functools
import os
import sqlite3

import aiohttp

store = sqlite3.connect(os.environ["STORE"], isolation_level=None)
store.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE sends (at)")
session = functools.cache(aiohttp.ClientSession)


async def app(scope, receive, send):
    if scope["type"] != "http":
        return
    parts = [await receive()]
    while parts[-1]["more_body"]:
        parts.append(await receive())
    store.execute("INSERT INTO sends VALUES ('model')")
    body = b"".join(part["body"] for part in parts)
    async with session().post(os.environ["VENDOR"], data=body) as response:
        reply = await response.read()
    store.execute("INSERT INTO sends VALUES ('answer')")
    headers = [(b"content-length", b"%d" % len(reply))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": reply})
