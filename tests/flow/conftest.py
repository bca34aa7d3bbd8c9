import pytest

from tests.flow.office import POLICY, Office


@pytest.fixture
def office(store, make_gate):
    """A gate with two mail tools, on each store in turn."""
    return Office(make_gate(POLICY))
