"""The pytest plugin. What an aid finds fails the test itself, even if the app hid the error."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from exitgate.testing.canaries import Canaries
    from exitgate.testing.provider import FakeProvider
    from exitgate.testing.tripwire import Tripwire

_AIDS = pytest.StashKey[list[Any]]()


@pytest.fixture
def fake_provider() -> Iterator[FakeProvider]:
    """A model provider on loopback that follows a script, and records the bytes that it gets."""
    from exitgate.testing.provider import FakeProvider

    with FakeProvider() as provider:
        yield provider


@pytest.fixture
def canaries(request: pytest.FixtureRequest) -> Iterator[Canaries]:
    """Made-up people to plant at your sources. The test fails if one of their values gets out."""
    from exitgate.testing.canaries import Canaries

    with Canaries() as aid:
        if "fake_provider" in request.fixturenames:
            aid.watch("fake_provider", request.getfixturevalue("fake_provider").requests)
        request.node.stash.setdefault(_AIDS, []).append(aid)
        yield aid


@pytest.fixture
def tripwire(request: pytest.FixtureRequest) -> Iterator[Tripwire]:
    """Fails the test if code in a run connects or starts a process outside a checked exit."""
    from exitgate.testing.tripwire import Tripwire

    with Tripwire() as aid:
        request.node.stash.setdefault(_AIDS, []).append(aid)
        yield aid


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, Any]:
    report = yield
    if report.when == "call" and (aids := item.stash.get(_AIDS, None)):
        for aid in aids:
            if hasattr(aid, "watch"):
                aid.watch("stdout", report.capstdout)
                aid.watch("stderr", report.capstderr)
        if found := "\n".join(line for aid in aids for line in aid.findings()):
            if report.passed:
                report.outcome, report.longrepr = "failed", found
            else:
                report.sections.append(("exitgate", found))
    return report
