import pytest

from tests.evidence.office import POLICY, Office


@pytest.fixture
def office(make_gate, provider):
    """For both stores, name the `store` fixture before this one."""
    return Office(make_gate(POLICY.replace("URL", provider.url)))
