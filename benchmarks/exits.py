"""The other exits, each beside the same work with no guard: `python -m benchmarks.exits`.

Times are wall-clock milliseconds for one use, the best of several rounds. Servers are on loopback.
"""

import io
import logging
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import httpx2
import orjson

from benchmarks.harness import ROOT, best_seconds, report
from exitgate import Gate, User
from exitgate.integrations.telemetry import Telemetry
from exitgate.integrations.tools import command_runner, file_reader, web_client
from exitgate.testing.provider import FakeProvider
from tests.exits.sites import Site

POLICY = """
providers: {{fake: {{api: openai, url: "{model}", model: m, embedding_model: e}}}}
network: {{allow_private: [127.0.0.1]}}
sources: {{web: {{labels: [UNTRUSTED_EXTERNAL]}}}}
tools: {{fetch: {{allow: ["{site}"]}}, browser_navigate: {{allow: ["{site}"]}}}}
"""
SENTENCE = "The parcel left the depot on time, and the invoice for order 1042 is still open. "
USER = User("lee")
figures = {}


def text(size):
    """About `size` characters, with a phone number in every 800."""
    lines = (f"{SENTENCE * 9}Call 202-555-01{n % 100:02}.\n" for n in range(size // 750 + 1))
    return "".join(lines)[-size:]


SIZES = {"1kb": text(1000), "1mb": text(1_000_000)}


def compare(name, guarded, floor, times=1):
    for label, work in (("ms", guarded), ("floor_ms", floor)):
        work()
        seconds = best_seconds(lambda work=work: [work() for _ in range(times)], repeat=3)
        figures[f"{name}_{label}"] = seconds / times * 1000
    figures[f"{name}_ratio"] = figures[f"{name}_ms"] / figures[f"{name}_floor_ms"]


def tools(gate, site, folder):
    guarded, plain = web_client(), httpx2.Client(trust_env=False)
    fetch = gate.tool(
        lambda url: guarded.get(url).text,
        name="fetch",
        sink="navigate",
        destination="url",
        source="web",
    )
    read_file = file_reader(gate, folder)
    run_command = command_runner(gate, "cat", folder=folder)
    for size, content in SIZES.items():
        site.pages[f"/{size}"], path, url = content, folder / size, f"{site.url}/{size}"
        path.write_text(content)
        times = 20 if size == "1kb" else 1

        def cat(path=path):
            return subprocess.run(["cat", path], capture_output=True, text=True)

        with gate.run(USER):
            compare(f"web_{size}", partial(fetch, url), partial(plain.get, url), times)
            compare(f"file_{size}", partial(read_file, size), path.read_text, times)
            compare(f"command_{size}", partial(run_command, "cat", [size]), cat, times)


def state(gate, folder):
    database = sqlite3.connect(folder / "plain.db", isolation_level=None)
    database.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE s (k PRIMARY KEY, v)"
    )
    for size, content in SIZES.items():
        run, value = gate.run(USER), {"lines": content.splitlines()}

        def guarded(run=run, value=value):
            run.save("step", value)
            return run.load("step")

        def floor(value=value):
            database.execute("REPLACE INTO s VALUES ('step', ?)", [orjson.dumps(value)])
            return orjson.loads(database.execute("SELECT v FROM s").fetchone()[0])

        compare(f"state_{size}", guarded, floor, 20 if size == "1kb" else 1)


def vectors(gate, model):
    plain = httpx2.Client(trust_env=False)
    for count in (1, 500):
        texts, run = text(count * 750).splitlines()[-count:], gate.run(USER)
        post = partial(plain.post, f"{model.url}/embeddings", json={"input": texts})
        compare(f"index_{count}_texts", partial(run.index, texts), lambda post=post: post().json())


def telemetry(gate):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    guard, loggers, tracers = Telemetry(gate), [], []
    for guarded in (True, False):
        loggers.append(logging.Logger("app"))
        loggers[-1].addHandler(handler := logging.StreamHandler(io.StringIO()))
        processor, provider = SimpleSpanProcessor(InMemorySpanExporter()), TracerProvider()
        if guarded:
            handler.addFilter(guard)
            processor = guard.span_processor(processor)
        provider.add_span_processor(processor)
        tracers.append(provider.get_tracer("app"))

    def span(tracer, content):
        tracer.start_span("ask", attributes={"model": "m", "rows": 12, "prompt": content}).end()

    lines = {"line": SENTENCE, "line_with_phone": text(100), "100kb": text(100_000)}
    with gate.run(USER):
        for name, content in lines.items():
            times = 3 if name == "100kb" else 200
            compare(f"log_{name}", *(partial(log.info, "%s", content) for log in loggers), times)
            compare(f"span_{name}", *(partial(span, tracer, content) for tracer in tracers), times)
    guard.flush()


def browser(gate, site):
    from playwright.sync_api import sync_playwright

    from exitgate.integrations.playwright import Browser

    site.pages["/1"] = f"<p>{SIZES['1kb']}"
    site.pages["/50"] = "".join(f"<img src=/p{n}>" for n in range(49)) + text(100_000)
    quiet = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[quiet]
        )
        page = chromium.new_page()
        with Browser(gate.run(USER), chromium) as guarded:
            for count in (1, 50):
                url = f"{site.url}/{count}"
                compare(
                    f"browser_{count}_requests",
                    lambda url=url: (guarded.goto(url), guarded.text()),
                    lambda url=url: (page.goto(url), page.inner_text("body")),
                )
        chromium.close()


def lint():
    import ast

    from exitgate.cli.lint import lint

    for name, path in {"one_file": ROOT / "src/exitgate/gate.py", "src": ROOT / "src"}.items():
        files = [path] if path.is_file() else list(path.rglob("*.py"))
        with redirect_stdout(io.StringIO()):
            compare(
                f"lint_{name}",
                partial(lint, [path]),
                lambda files=files: [ast.parse(file.read_bytes()) for file in files],
            )


def main():
    with tempfile.TemporaryDirectory() as name, Site() as site, FakeProvider() as model:
        folder = Path(name)
        (folder / "policy.yaml").write_text(POLICY.format(model=model.url, site=site.host))
        with Gate(folder / "policy.yaml", home=folder / "home") as gate:
            tools(gate, site, folder)
            state(gate, folder)
            vectors(gate, model)
            telemetry(gate)
            if shutil.which("chromium"):
                browser(gate, site)
    lint()
    report(figures)


if __name__ == "__main__":
    main()
