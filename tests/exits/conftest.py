import shutil

import pytest

from exitgate.testing.provider import FakeProvider
from tests.exits.sites import Site


@pytest.fixture
def site():
    with Site() as server:
        yield server


@pytest.fixture
def other_site():
    with Site() as server:
        yield server


@pytest.fixture
def model():
    with FakeProvider() as server:
        yield server


@pytest.fixture(scope="session")
def launch_options():
    if not (program := shutil.which("chromium")):
        pytest.skip("Needs Chromium: apt-get install chromium")
    # Playwright turns off Chromium's metrics and updates. With no names, it cannot call home.
    quiet = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return {"executable_path": program, "args": [quiet, "--disable-gpu"]}


@pytest.fixture(scope="module")
def chromium(launch_options):
    """For one module only: while it lives, Playwright's loop keeps `asyncio.run` from working."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(**launch_options)
        yield browser
        browser.close()
