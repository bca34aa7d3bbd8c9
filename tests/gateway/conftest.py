import functools
import itertools

import pytest

from exitgate import Gate, User
from exitgate.server import keys
from tests.gateway import replies
from tests.gateway.support import APIS, HTTP, POLICY, VENDOR_KEY, Chat, Server, Vendor, free_port

_tenants = itertools.count()


@pytest.fixture(scope="package")
def shared(tmp_path_factory):
    """One provider, gate and server for all; each test is a tenant of its own."""
    folder = tmp_path_factory.mktemp("gateway")
    with Vendor() as vendor, pytest.MonkeyPatch.context() as patch:
        patch.setenv("VENDOR_KEY", VENDOR_KEY)
        (folder / "exitgate.yaml").write_text(POLICY.format(url=vendor.url, closed=free_port()))
        gate = Gate(folder / "exitgate.yaml", folder / "store.db", home=folder)
        with gate, Server(gate) as server:
            yield vendor, server, folder


@pytest.fixture
def vendor(shared):
    shared[0].requests.clear()
    shared[0].script.clear()
    return shared[0]


@pytest.fixture
def server(shared):
    return shared[1]


@pytest.fixture
def gate(server):
    return server.gate


@pytest.fixture
def kim():
    return User("kim", f"tenant{next(_tenants)}", {"view_originals", "approve"})


@pytest.fixture
def lee(kim):
    return User("lee", kim.tenant)


@pytest.fixture
def key(gate):
    return functools.cache(lambda user: keys.add(gate, user, gate.policy.routes))


@pytest.fixture
def ledger(gate, kim):
    return lambda **equal: list(gate.ledger.entries(tenant=kim.tenant, **equal))


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def chat(server, vendor, key, api, stream):
    """A new conversation through the gateway, with each SDK, streamed and not."""
    return lambda user, **options: Chat(api, server.url, key(user), stream=stream, **options)


@pytest.fixture
def post(server, vendor, key, kim):
    def post(body, api="chat", user=kim, url=server.url, **headers):
        headers = {f"exitgate-{name}".replace("_", "-"): value for name, value in headers.items()}
        data = {"content": body} if isinstance(body, bytes) else {"json": body}
        address = url + replies.PATHS.get(api, api)
        return HTTP.post(address, **data, headers=headers | {"x-api-key": key(user)})

    return post
