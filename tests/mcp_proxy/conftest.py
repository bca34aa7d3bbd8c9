import json
import socket
import threading
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
import pytest
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from typer.testing import CliRunner

from exitgate.cli.mcp import app
from exitgate.server import keys
from exitgate.server.app import create_app
from tests.mcp_proxy import crm

POLICY = """
sources:
  crm: {{labels: [TENANT_PRIVATE], fields: {{customer: PERSON, phone: PHONE}}}}
connectors:
  crm:
    {address}
    tools:
      send: {send}
"""


@pytest.fixture
def anyio_backend():
    return "asyncio"


@contextmanager
def serving(asgi, port=0):
    with socket.create_server(("127.0.0.1", port)) as listener:
        config = uvicorn.Config(asgi, log_config=None, timeout_graceful_shutdown=0.1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join()


def review(*arguments, status=0, input=None):
    done = CliRunner().invoke(app, ["connectors", "review", *arguments], input=input)
    assert done.exit_code == status, done.output + repr(done.exception)
    return done.output


def received(method="tools/call", log="crm.log"):
    """What the connector got."""
    requests = map(json.loads, Path(log).read_text().splitlines())
    return [request for request in requests if request["method"] == method]


class Site:
    """The test connector over HTTP, and exitgate's server in front of it."""

    def __init__(self, stack, make_gate, send="{}", stateless_only=False, reviewed=True):
        self.crm = crm.build(Path("crm.log").absolute(), stateless_only=stateless_only)
        self.crm_url = stack.enter_context(serving(self.crm.streamable_http_app()))
        self.gate = make_gate(POLICY.format(address=f"url: {self.crm_url}", send=send))
        if reviewed:
            review("--yes")
        self._stack, self._url = stack, None

    @property
    def url(self):
        self._url = self._url or self._stack.enter_context(serving(create_app(self.gate)))
        return self._url

    def headers(self, user, run="chat"):
        return {"authorization": f"Bearer {keys.add(self.gate, user)}", "exitgate-run": run}

    @asynccontextmanager
    async def client(self, user, mode="auto", run="chat", **options):
        async with httpx2.AsyncClient(headers=self.headers(user, run), verify=False) as http:
            transport = streamable_http_client(self.url, http_client=http)
            async with Client(transport, mode=mode, **options) as client:
                yield client


@pytest.fixture
def make_site(make_gate):
    with ExitStack() as stack:
        yield lambda **options: Site(stack, make_gate, **options)


@pytest.fixture(params=["legacy", "auto"], ids=["handshake", "stateless"])
def mode(request):
    return request.param
