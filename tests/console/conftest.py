import shutil

import httpx2
import pytest

from exitgate.server import console, keys
from tests.console.serving import serving
from tests.evidence.office import POLICY, Office

_PLAIN = {"verify": False, "trust_env": False}  # plain HTTP: do not spend time loading certificates


class Site(Office):
    """The office, with its console on a real port."""

    def __init__(self, gate, url):
        super().__init__(gate)
        self.url, self.clients = url, []

    def client(self, **headers):
        self.clients.append(httpx2.Client(base_url=self.url, headers=headers, **_PLAIN))
        return self.clients[-1]

    def api(self, user):
        return self.client(authorization=f"Bearer {keys.add(self.gate, user)}")

    def session(self, user):
        """A signed-in client, whose `csrf` is the token of its forms."""
        client = self.client()
        client.post("/console/sign-in", data={"key": keys.add(self.gate, user)})
        client.csrf = client.get("/console/runs").text.split('data-csrf="')[1].split('"')[0]
        return client


@pytest.fixture
def site(make_gate, provider):
    gate = make_gate(POLICY.replace("URL", provider.url))
    with serving(console.app(gate)) as url:
        yield (site := Site(gate, url))
        for client in site.clients:
            client.close()


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(chromium, site):
    """Sign a user in, by keyboard. No page may break its own policy or load from elsewhere."""
    contexts, faults = [], []

    def sign_in(user, **options):
        contexts.append(chromium.new_context(base_url=site.url, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(site.url) or faults.append(r.url))
        page.goto("/console")
        page.get_by_label("Your key").fill(keys.add(site.gate, user))
        page.keyboard.press("Enter")
        page.get_by_text("Sign out").wait_for()
        return page

    yield sign_in
    for context in contexts:
        context.close()
    assert not faults
