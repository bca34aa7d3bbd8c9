"""A run's ways to a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from exitgate.errors import hides_values
from exitgate.run.base import RunBase, in_thread

if TYPE_CHECKING:
    from exitgate.exits.llm import Reply


class Models(RunBase):
    @hides_values
    def llm(
        self,
        task: str,
        inputs: Mapping[str, Any] | None = None,
        prompt: str = "",
        model_policy: str | None = None,
    ) -> Reply:
        """Ask a model. `task` names the ledger entry; the reply keeps its tokens."""
        from exitgate.exits.llm import llm

        return llm(self.scope, task, inputs or {}, prompt, model_policy)

    allm = in_thread(llm)
