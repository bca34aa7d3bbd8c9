"""Aids for testing your own app. pytest loads this in every project, so it imports next to nothing.

The fixtures are `fake_provider`, `canaries` and `tripwire`.
"""

from exitgate.testing.tools import assert_tools_checked

__all__ = ["assert_tools_checked"]
