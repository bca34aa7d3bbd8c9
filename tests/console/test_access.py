import json
import time

import pytest

from exitgate import User
from exitgate.server import keys
from exitgate.server.console import ROUTES, sessions
from exitgate.users import PERMISSIONS
from tests.evidence.office import ORIGINALS, eve, kim, lee
from tests.support import stored_bytes

BODY = {"token": "[PHONE-1]", "user": "someone", "outcome": "sent"}


class Walk:
    """Every route, about things that belong to kim."""

    def __init__(self, site):
        self.answer = site.work(kim).id
        self.held = site.hold_mail(attachments=["outbox/refunds.csv"])
        self.unknown = site.lose_issue()
        self.file = site.api(kim).get("/api/runs/chat-7").json()["files"][0]["id"]

    def __call__(self, client, prefix, routes=ROUTES):
        for route in sorted(routes, key=lambda route: route.method):
            path = route.path.format(
                id=self.unknown if "operations" in route.path else self.held,
                file=self.file if "runs" in route.path else 0,
                run="chat-7",
                answer=self.answer,
                decision="approve",
            )
            body = BODY | {"csrf": getattr(client, "csrf", "")} if route.method == "POST" else None
            yield route, client.request(route.method, prefix + path, json=body)


def test_every_route_is_limited_by_key_permission_and_tenant(store, site):
    walk = Walk(site)
    private = (*ORIGINALS, "chat-7", "send_email", "create_issue", "kim", "acme")
    before = site.gate.ledger.head()
    for prefix, client in ("/api", site.api), ("/console", site.session):
        for route, response in walk(site.client(), prefix):
            assert response.status_code == (401 if prefix == "/api" else 303), route
            assert prefix == "/api" or response.headers["location"].startswith("/console/sign-in")
        for needs in {route.needs for route in ROUTES}:
            other = client(User("max", "acme", set(PERMISSIONS) - {needs}))
            for route, response in walk(other, prefix, [r for r in ROUTES if r.needs == needs]):
                expected = 403 if needs else 404 if "{" in route.path else 200
                assert response.status_code == expected, route
                assert not any(word in response.text for word in private[:-1]), route
        for stranger in eve, User("kim", "rival", PERMISSIONS):
            for route, response in walk(client(stranger), prefix):
                assert response.status_code == (404 if "{" in route.path else 200), route
                # The report describes the policy, which all tenants share.
                words = ("chat-7", "acme") if route.path == "/report" else private
                assert not any(w in response.text for w in words if w != stranger.name), route
    assert site.gate.ledger.head() == before
    for route, response in walk(site.api(kim), "/api"):
        assert response.status_code == 200, route


def test_every_page_is_uncached_and_under_a_strict_policy(store, site):
    for route, response in Walk(site)(site.session(kim), "/console"):
        assert response.status_code in (200, 303), route
        assert response.headers["cache-control"] == "no-store"
        assert response.headers["x-content-type-options"] == "nosniff"
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


def test_a_form_from_elsewhere_decides_nothing(site):
    path, client = f"/approvals/{site.hold_mail()}/approve", site.session(kim)
    own = {"csrf": client.csrf}
    for data, headers in (
        ({}, {}),
        ({"csrf": site.session(kim).csrf}, {}),
        (own, {"origin": "http://other.example"}),
        (own, {"sec-fetch-site": "same-site"}),
    ):
        assert client.post(f"/console{path}", data=data, headers=headers).status_code == 403
    cookie = f"{sessions.COOKIE}={client.cookies[sessions.COOKIE]}"
    assert site.client(cookie=cookie).post(f"/api{path}", data=own).status_code == 401
    assert client.get(f"/console{path}").status_code == 404
    assert len(site.gate.approvals()) == 1
    elsewhere = site.client(origin="http://other.example")
    assert elsewhere.post("/console/sign-in", data={"key": keys.add(site.gate, kim)}).is_error


@pytest.mark.parametrize("end", ["sign out", "revoke", "expire"])
def test_a_session_ends(site, home, monkeypatch, end):
    client = site.session(kim)
    cookie = client.cookies[sessions.COOKIE]
    copy = site.client(cookie=f"{sessions.COOKIE}={cookie}")
    assert copy.get("/console/runs").status_code == 200
    assert cookie.encode() not in stored_bytes(home)
    if end == "sign out":
        client.post("/console/sign-out", data={"csrf": client.csrf})
    elif end == "revoke":
        keys.revoke(site.gate, keys.listed(site.gate)[0].id)
    else:
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + sessions.LIFETIME)
    assert copy.get("/console/runs").status_code == 303


def test_signing_in_needs_a_key_and_stays_in_the_console(site):
    client, key = site.client(), keys.add(site.gate, lee)
    assert client.post("/console/sign-in", data={"key": key[:-1]}).status_code == 401
    response = client.post("/console/sign-in", data={"key": f" {key}\n", "next": "//x.example"})
    assert response.headers["location"] == "/console"
    assert "HttpOnly" in response.headers["set-cookie"]
    assert "SameSite=strict" in response.headers["set-cookie"]


def test_an_app_draws_its_own_screens_for_the_user_it_names(site):
    answer = site.work(lee)
    app = site.api(User("app", "acme", {"act_as", "view_originals"}))
    path, body = f"/api/answers/{answer.id}/expand", json.dumps({"token": "[PERSON-1]"})
    assert app.post(path, content=body).status_code == 404
    assert app.post(path, content=body, headers={"exitgate-user": "lee"}).status_code == 403
    promoted = {"exitgate-user": "lee", "exitgate-can": "view_originals"}
    assert app.post(path, content=body, headers=promoted).json()["value"] == ORIGINALS[0]
