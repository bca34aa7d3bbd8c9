import asyncio
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from exitgate.evidence import alerts
from exitgate.server.alerts import tick
from tests.evidence.office import ORIGINALS, POLICY, Office, append, kim
from tests.support import API_KEY

DAY = 86400


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.got.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *message):
        pass


@pytest.fixture
def hook(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.got, server.status = [], 200
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{server.server_port}/password")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def office(make_gate, provider):
    return Office(make_gate(POLICY.replace("URL", provider.url) + "alerts: {webhook_env: HOOK}"))


@pytest.fixture
def later(monkeypatch):
    def move(seconds):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + seconds)

    return move


def announced(gate, hook):
    hook.got.clear()
    asyncio.run(tick(gate))
    return {message["kind"]: message for message in hook.got}


def test_each_alert_reaches_the_log_and_the_webhook_once_without_values(
    store, office, hook, caplog
):
    office.work(kim)
    office.hold_mail()
    for number in range(3):
        office.lose_issue(title=f"slow for [PERSON-1], {number}")
    append(office.gate, [{"decision": "withheld", "connector": "tracker", "target": "wipe"}])
    got = announced(office.gate, hook)
    assert {kind: message["subjects"] for kind, message in got.items()} == {
        "approval_waiting": {"send_email": 1},
        "denied": {"post_note: secret_in_arguments": 1, "create_issue: destination_not_allowed": 1},
        "unknown_outcomes": {"create_issue": 3},
        "connector_tool": {"tracker.wipe": 1},
    }
    assert all(message["text"] in caplog.text for message in got.values())
    assert not any(value in caplog.text + json.dumps(got) for value in (*ORIGINALS, API_KEY))
    assert announced(office.gate, hook) == {}


def test_a_flood_of_refusals_makes_two_alerts_and_loses_none(office, hook, later):
    refusal = {"decision": "refused", "reason": "no_purpose"}
    append(office.gate, [refusal])
    assert announced(office.gate, hook)["denied"]["text"] == "exitgate (acme): 1 send refused."
    for turn in range(5):
        append(office.gate, (refusal | {"target": f"tool{turn}{n}"} for n in range(100)))
        assert announced(office.gate, hook) == {}
    later(alerts.QUIET["denied"])
    gathered = announced(office.gate, hook)["denied"]
    assert gathered["text"].endswith("500 sends refused.")
    assert len(gathered["subjects"]) <= 11


def test_volume_is_judged_against_the_tenants_own_baseline(office, hook):
    for tenant, usual in ("acme", 100_000), ("rival", 5_000_000):
        past = ({"time": time.time() - n * DAY, "bytes": usual} for n in range(1, 6))
        append(office.gate, (entry | {"tenant": tenant} for entry in past))
    append(office.gate, ({"tenant": t, "bytes": 900_000} for t in ("acme", "rival", "new")))
    announced(office.gate, hook)
    assert [message["text"] for message in hook.got] == [
        "exitgate (acme): 900 kB left today, against 100 kB on a usual day."
    ]
    append(office.gate, [{"bytes": 900_000}])
    assert announced(office.gate, hook) == {}


def test_a_failed_webhook_is_tried_again_and_its_address_is_not_logged(office, hook, later, caplog):
    caplog.set_level("DEBUG")
    office.hold_mail()
    hook.status = 500
    assert announced(office.gate, hook).keys() == {"approval_waiting"}
    hook.status = 200
    assert announced(office.gate, hook) == {}
    later(alerts.RETRY_SECONDS)
    assert announced(office.gate, hook).keys() == {"approval_waiting"}
    later(3600)
    assert announced(office.gate, hook) == {}
    assert caplog.text.count("held for approval") == 1
    assert "HTTP 500" in caplog.text
    assert "password" not in caplog.text
