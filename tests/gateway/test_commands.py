"""`exitgate serve` and `exitgate keys`, as processes."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

import httpx2

from tests.gateway import replies
from tests.gateway.support import HTTP, Chat, free_port, until
from tests.support import PHONE, cli


@contextlib.contextmanager
def serving(*options):
    port = free_port()
    command = [sys.executable, "-m", "exitgate", "serve", "--port", str(port), *options]
    url = f"http://127.0.0.1:{port}"

    def healthy():
        assert process.poll() is None
        with contextlib.suppress(httpx2.TransportError):
            return HTTP.get(f"{url}/healthz").text == "ok\n"

    with subprocess.Popen(command) as process:
        try:
            until(healthy, 90)
            yield url, process
        finally:
            process.terminate()


def test_serve_writes_a_policy_first_and_is_unhealthy_while_that_is_broken():
    with serving() as (url, _):
        assert "Edit: *local" in Path("exitgate.yaml").read_text()
        Path("exitgate.yaml").write_text("regoins: [US]")
        assert HTTP.get(f"{url}/healthz").status_code == 503


def test_workers_serve_a_new_key_and_finish_a_stream_before_they_stop(shared, vendor):
    Path("exitgate.yaml").write_text((shared[2] / "exitgate.yaml").read_text())
    key = cli("keys", "add", "kim", "--tenant", "acme", "--can", "view_originals,audit").stdout
    events = list(replies.sse("chat", replies.Say("Ring [PHONE-1] now")))

    def stop_midway():
        yield from events[:3]
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(1)
        yield from events[3:]

    with serving("--workers", "2") as (url, process):
        vendor.script.append(lambda handler: handler.stream(stop_midway()))
        assert Chat("chat", url, key.strip(), stream=True).ask(PHONE).text == f"Ring {PHONE} now"
        process.wait(30)
    [listed] = json.loads(cli("keys", "list", "--json").stdout)
    assert (listed["tenant"], listed["can"]) == ("acme", ["audit", "view_originals"])
    cli("keys", "revoke", listed["id"])
    assert "no such key" in cli("keys", "revoke", listed["id"], status=2).stderr
