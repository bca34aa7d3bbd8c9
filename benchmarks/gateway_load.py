"""The gateway under load: many streams at once, a large request among small ones, memory over many
requests, and one and two workers on PostgreSQL.

Name parts to run only those: streams, stall, memory, postgres. `--quick` sends a tenth.
"""

import asyncio
import contextlib
import json
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import aiohttp

from benchmarks import gateway_rig as rig
from benchmarks.harness import report
from tests.postgres import temporary_postgres

STREAMS = 500
REQUESTS = 5_000 if "--quick" in sys.argv else 50_000
LARGE_BYTES = 10_000_000
CLIENTS = 8


def streams(folder, vendor):
    async def one(session, served, number):
        phone = f"{201 + number // 100}-555-01{number % 100:02}"
        url, body = f"http://127.0.0.1:{served.port}{rig.PATH}", rig.request(phone, stream=True)
        async with session.post(url, data=body, headers={"x-api-key": served.key}) as response:
            began, lines = time.perf_counter(), (await response.text()).split("\n\n")
        events = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
        text = "".join(c["delta"].get("content", "") for e in events for c in e["choices"])
        return text == phone + rig.ANSWER and "data: [DONE]" in lines, began, time.perf_counter()

    async def everyone(served):
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return await asyncio.gather(*(one(session, served, n) for n in range(STREAMS)))

    with rig.exitgate(folder, vendor) as served:
        before = rig.cpu_seconds(served)
        right, began, ended = zip(*asyncio.run(everyone(served)), strict=True)
        used = rig.cpu_seconds(served) - before
    assert all(right), "a stream was cut short, or had another's value"
    at_once = max(sum(b <= now < e for b, e in zip(began, ended, strict=True)) for now in began)
    cost = 1000 * used / STREAMS
    return {"streams_right": sum(right), "streams_open_at_once": at_once, "stream_cpu_ms": cost}


def stall(folder, vendor):
    source = random.Random(1)
    with rig.exitgate(folder, vendor) as served, ThreadPoolExecutor() as threads:
        small, body = rig.Client(served), rig.request(rig.prose(LARGE_BYTES, source))
        alone = [small.ask(rig.request(rig.prose(2000, source)))[0] for _ in range(50)]
        large, beside = threads.submit(rig.Client(served).ask, body), []
        while not large.done():
            beside.append(small.ask(rig.request(rig.prose(2000, source)))[0])
    return {
        "large_10mb_s": large.result()[0],
        "small_alone_median_ms": 1000 * statistics.median(alone),
        "small_beside_it": len(beside),
        "small_beside_it_median_ms": 1000 * statistics.median(beside),
        "small_beside_it_worst_ms": 1000 * max(beside),
    }


def send(served, count):
    """Requests a second, from several clients."""

    def client(bodies):
        with contextlib.closing(rig.Client(served)) as connection:
            assert all("-555-01" in connection.ask(body)[1] for body in bodies)

    source = random.Random()
    bodies = [rig.request(rig.prose(2000, source)) for _ in range(count)]
    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as threads:
        list(threads.map(client, (bodies[n::CLIENTS] for n in range(CLIENTS))))
    return count / (time.perf_counter() - started)


def memory(folder, vendor):
    with rig.exitgate(folder, vendor) as served:
        rates, sizes = [], []
        for _ in range(10):
            rates.append(send(served, REQUESTS // 10))
            sizes.append(rig.memory_mb(served))
        cost = 1000 * rig.cpu_seconds(served) / REQUESTS
    figures = {f"memory_mb_after_{REQUESTS * n // 10}": sizes[n - 1] for n in (1, 5, 10)}
    return figures | {"sqlite_requests_per_s": statistics.median(rates), "request_cpu_ms": cost}


def postgres(folder, vendor):
    figures = {}
    with temporary_postgres(durable=True) as server:
        for workers in (1, 2):
            store = server.new_database(f"workers{workers}")
            with rig.exitgate(folder, vendor, workers, store) as served:
                send(served, 400)  # until every worker is up
                figures[f"postgres_{workers}_workers_requests_per_s"] = send(served, REQUESTS // 25)
    return figures


def main():
    parts, figures = [streams, stall, memory, postgres], {}
    with rig.vendor() as vendor:
        for part in [part for part in parts if part.__name__ in sys.argv] or parts:
            with tempfile.TemporaryDirectory() as folder:
                figures |= part(folder, vendor)
    report(figures)


if __name__ == "__main__":
    main()
