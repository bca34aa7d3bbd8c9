import itertools
import os
import textwrap

import pytest

from exitgate import Gate
from tests.postgres import temporary_postgres
from tests.support import Provider


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"No skip is allowed: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own folder, store and key, and none of the developer's settings."""
    for name in list(os.environ):
        if name.startswith("EXITGATE_") or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("EXITGATE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def make_gate(tmp_path):
    """Write ./exitgate.yaml, if given, and open a gate on it."""
    gates = []

    def make(policy=None, **options):
        if policy is not None:
            (tmp_path / "exitgate.yaml").write_text(textwrap.dedent(policy))
        gates.append(Gate(**options))
        return gates[-1]

    yield make
    for gate in gates:
        gate.close()


@pytest.fixture(scope="session")
def postgres():
    with temporary_postgres() as server:
        yield server


_databases = itertools.count()


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, home, monkeypatch):
    """Run the test on both stores. Gates and subprocesses find it through EXITGATE_STORE."""
    if request.param == "sqlite":
        address = str(home / "store.db")
    else:
        address = request.getfixturevalue("postgres").new_database(f"test{next(_databases)}")
    monkeypatch.setenv("EXITGATE_STORE", address)
    return address


@pytest.fixture
def provider():
    """An OpenAI-compatible provider on loopback that records the bytes it gets."""
    with Provider() as server:
        yield server
