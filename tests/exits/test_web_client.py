"""Address rules are tested with a fake resolver and transport, so nothing is dialled."""

import asyncio
import gzip
import ssl
from datetime import datetime

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from exitgate import EgressPolicyError, NotSent, OutcomeUnknown, ToolError
from exitgate.exits import network
from exitgate.integrations.tools import async_web_client, web_client
from tests.exits.sites import Site
from tests.support import EMAIL, PHONE, kim, lee

PUBLIC = "93.184.215.14"
POLICY = """
    network: {{allow_private: [{}]}}
    sources: {{docs: {{labels: [PUBLIC]}}}}
    tools:
      fetch: {{allow: ["*.example.com", "{}"]}}
      post: {{allow: ["*.example.com"], purpose: tickets}}
"""


class Net:
    def __init__(self):
        self.names, self.replies, self.sent, self.lookups = {}, {}, [], 0

    def resolve(self, host, port):
        self.lookups += 1
        return self.names.get(host, [PUBLIC])

    def handle(self, request):
        self.sent.append(request)
        reply = self.replies.get(request.headers["host"] + request.url.path)
        if isinstance(reply, Exception):
            raise reply
        return reply or httpx2.Response(200, text=f"Call {PHONE}")

    def redirect(self, path, to, status=302):
        self.replies[path] = httpx2.Response(status, headers={"location": to})


@pytest.fixture
def net():
    return Net()


@pytest.fixture
def tools(make_gate, net):
    def make(private="", **options):
        gate = make_gate(POLICY.format(private, "example.com"))
        http = web_client(
            resolver=net.resolve, transport=httpx2.MockTransport(net.handle), **options
        )

        @gate.tool(sink="navigate", destination="url", source="docs")
        def fetch(url: str) -> str:
            return http.get(url).text

        @gate.tool(sink="api", destination="url")
        def post(url: str, text: str) -> int:
            return http.post(url, content=text).status_code

        return gate, fetch, post

    return make


def test_the_address_that_was_checked_is_the_one_dialled(tools, net):
    gate, fetch, _ = tools()
    with gate.run(lee) as run:
        assert fetch("https://a.example.com/page") == "Call [PHONE-1]"
        assert "UNTRUSTED_EXTERNAL" in run.labels  # though the policy calls the source PUBLIC
    (request,) = net.sent
    assert (request.url.host, net.lookups) == (PUBLIC, 1)
    assert request.headers["host"] == request.extensions["sni_hostname"] == "a.example.com"


def test_private_and_link_local_addresses_are_refused(tools, net):
    gate, fetch, _ = tools()
    addresses = """127.0.0.1 10.1.2.3 172.16.0.9 192.168.1.1 169.254.7.7 100.64.0.1 0.0.0.0
        224.0.0.1 ::1 :: fe80::1 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1
        2002:a00:1::1 ::a00:1"""
    with gate.run(lee):
        for address in addresses.split():
            net.names["a.example.com"] = [PUBLIC, address]
            with pytest.raises(EgressPolicyError, match="private_address"):
                fetch("https://a.example.com/")
    assert net.sent == []
    assert len(list(gate.ledger.entries(decision="refused"))) == len(addresses.split())


@pytest.mark.parametrize("entry", ["10.1.2.3", "10.0.0.0/8", "a.example.com", "a.example.com:443"])
def test_the_policy_can_name_a_private_address(tools, net, entry):
    gate, fetch, _ = tools(entry)
    net.names = {"a.example.com": ["10.1.2.3"], "b.example.com": ["192.168.0.1"]}
    net.redirect("a.example.com/", "https://b.example.com/")
    with gate.run(lee), pytest.raises(EgressPolicyError, match="private_address"):
        fetch("https://a.example.com/")
    assert [request.url.host for request in net.sent] == ["10.1.2.3"]


def test_every_redirect_is_checked(tools, net):
    gate, fetch, _ = tools()
    net.redirect("a.example.com/", "https://b.example.com/next")
    with gate.run(lee):
        assert fetch("https://a.example.com/") == "Call [PHONE-1]"
        for target, reason in {
            "https://elsewhere.test/": "destination_not_allowed",
            "https://a.example.com@elsewhere.test/": "destination",
            f"https://c.example.com/?to={EMAIL}": "private_data_in_url",
            "ftp://c.example.com/": "bad_destination",
        }.items():
            net.redirect("b.example.com/next", target)
            with pytest.raises(EgressPolicyError, match=reason):
                fetch("https://a.example.com/")
    assert {request.headers["host"] for request in net.sent} == {"a.example.com", "b.example.com"}


def test_a_body_goes_only_where_the_call_was_checked_for(tools, net):
    gate, _, post = tools()
    net.redirect("a.example.com/", "https://b.example.com/", 307)
    with gate.run(kim), pytest.raises(OutcomeUnknown, match="destination_changed"):
        post("https://a.example.com/", f"Call {PHONE}")
    assert [request.headers["host"] for request in net.sent] == ["a.example.com"]


def test_a_tools_key_does_not_follow_a_redirect(tools, net):
    gate, fetch, _ = tools(headers={"x-api-key": "Zq8Lw3Nc7Tb1Yh5Rk9Vd2Xf6Zq8Lw3Nc"})
    net.redirect("a.example.com/", "https://b.example.com/")
    with gate.run(lee), pytest.raises(EgressPolicyError, match="secret_in_arguments"):
        fetch("https://a.example.com/")
    assert len(net.sent) == 1


def test_only_a_failure_of_the_first_request_counts_as_not_sent(tools, net):
    gate, _, post = tools()
    net.names["inside.example.com"] = ["10.0.0.1"]
    net.redirect("a.example.com/", "/done", 303)
    net.replies["a.example.com/done"] = httpx2.ConnectError("no route")
    with gate.run(lee):
        with pytest.raises(NotSent, match="private_address"):
            post("https://inside.example.com/", "hello")
        with pytest.raises(NotSent):
            post("https://a.example.com/done", "hello")
        with pytest.raises(OutcomeUnknown):
            post("https://a.example.com/", "hello")


def test_a_response_is_limited_by_its_unpacked_size(tools, net, monkeypatch):
    monkeypatch.setattr(network, "MAX_RESPONSE_BYTES", 1000)
    gate, fetch, _ = tools()
    for size in (10, 5000):
        stream = httpx2.ByteStream(gzip.compress(b"a " * size))
        headers = {"content-encoding": "gzip"}
        net.replies[f"a.example.com/{size}"] = httpx2.Response(200, headers=headers, stream=stream)
    with gate.run(lee):
        assert fetch("https://a.example.com/10") == "a " * 10
        with pytest.raises(EgressPolicyError, match="too_large"):
            fetch("https://a.example.com/5000")


def test_one_runs_cookie_is_not_sent_for_another(tools, net):
    gate, fetch, _ = tools()
    net.replies["a.example.com/in"] = httpx2.Response(200, headers={"set-cookie": "session=kims"})
    for user, path in ((kim, "in"), (lee, "page")):
        with gate.run(user):
            fetch(f"https://a.example.com/{path}")
    assert [request.headers.get("cookie") for request in net.sent] == [None, None]


def test_an_unknown_host_is_a_plain_error(tools, net):
    gate, fetch, _ = tools()
    net.names["a.example.com"] = []
    with gate.run(lee), pytest.raises(ToolError, match="does not resolve"):
        fetch("https://a.example.com/")


def test_the_client_works_only_inside_a_tool(net):
    http = web_client(resolver=net.resolve, transport=httpx2.MockTransport(net.handle))
    with pytest.raises(EgressPolicyError, match="no_operation"):
        http.get("https://a.example.com/")
    assert (net.sent, net.lookups) == ([], 0)


def test_both_clients_on_real_sockets(make_gate, site, other_site):
    gate = make_gate(POLICY.format("127.0.0.1", site.host))
    site.pages["/"] = f"Call {PHONE}"
    site.redirect("/away", other_site.url)

    @gate.tool(sink="navigate", destination="url", source="web", name="fetch")
    def fetch(url: str) -> str:
        with web_client() as http:
            return http.get(url).text

    @gate.tool(sink="navigate", destination="url", source="web", name="fetch")
    async def afetch(url: str) -> str:
        async with async_web_client() as http:
            return (await http.get(url)).text

    with gate.run(lee):
        for get in (fetch, lambda url: asyncio.run(afetch(url))):
            assert get(site.url) == "Call [PHONE-1]"
            with pytest.raises(EgressPolicyError, match="destination_not_allowed"):
                get(f"{site.url}/away")
    assert other_site.connections == 0


def certificate_for(host, path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(f"CN={host}")
    valid = datetime(2020, 1, 1), datetime(2120, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *valid)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), False)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.write_bytes(builder.sign(key, SHA256()).public_bytes(Encoding.PEM) + private)
    return path


def test_a_certificate_is_verified_for_the_name_not_the_address(make_gate, tmp_path, monkeypatch):
    pem = certificate_for("a.example.com", tmp_path / "site.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    monkeypatch.setattr(network, "_certificates", network._certificates.__wrapped__)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    gate = make_gate(POLICY.format("127.0.0.1", "example.com"))
    with Site(tls) as site, web_client(resolver=lambda *_: ["127.0.0.1"]) as http, gate.run(lee):
        fetch = gate.tool(lambda url: http.get(url).text, name="fetch", sink="navigate")
        assert fetch(f"https://a.example.com:{site.server_port}") == "<p>Done</p>"
        with pytest.raises(ToolError, match="certificate"):
            fetch(f"https://b.example.com:{site.server_port}")
    assert len(site.seen) == 1
