"""A run's ways to a model."""

from __future__ import annotations

from collections.abc import AsyncIterator, Container, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from exitgate.errors import hides_values
from exitgate.run.base import RunBase, in_thread
from exitgate.threads import off_loop

if TYPE_CHECKING:
    import httpx2

    from exitgate.exits.llm import Reply


class Models(RunBase):
    _tools: Container[str]

    @hides_values
    def llm(
        self,
        task: str,
        inputs: Mapping[str, Any] | None = None,
        prompt: str = "",
        model_policy: str | None = None,
        *,
        output: Any = None,
    ) -> Reply:
        """Ask a model. `task` names the ledger entry; the reply keeps its tokens.

        With `output`, a type or a JSON Schema, `reply.data` is the reply parsed as that.
        """
        from exitgate.exits.llm import Question, llm

        return llm(self.scope, Question(task, inputs or {}, prompt, model_policy, output))

    @hides_values
    def llm_stream(
        self,
        task: str,
        inputs: Mapping[str, Any] | None = None,
        prompt: str = "",
        model_policy: str | None = None,
    ) -> Iterator[str]:
        """`llm`, with the reply's text bit by bit. No token is cut in two."""
        from exitgate.exits.llm import Question, llm_stream

        return llm_stream(self.scope, Question(task, inputs or {}, prompt, model_policy))

    async def allm_stream(self, *question: Any, **named: Any) -> AsyncIterator[str]:
        texts: Any = await off_loop(self.llm_stream, *question, **named)
        try:
            while (text := await off_loop(next, texts, None)) is not None:
                yield text
        finally:
            if not texts.gi_running:  # else a cancelled read is still in its thread
                await off_loop(texts.close)

    @hides_values
    def embed(
        self, texts: Sequence[str], *, model_policy: str | None = None, task: str = "embed"
    ) -> list[list[float]]:
        """A vector for each text. The provider gets the tenant's tokens, the same in every run."""
        from exitgate.exits.llm import embed

        return embed(self.scope, texts, model_policy, task)

    allm = in_thread(llm)
    aembed = in_thread(embed)

    def http_client(self, model_policy: str | None = None, task: str = "") -> httpx2.Client:
        """For a vendor's SDK: its requests are checked in this run, and replies keep tokens."""
        from exitgate.exits.model.transport import client

        return client(lambda: self.scope, model_policy, task, self._tools)

    def async_http_client(
        self, model_policy: str | None = None, task: str = ""
    ) -> httpx2.AsyncClient:
        from exitgate.exits.model.transport import async_client

        return async_client(lambda: self.scope, model_policy, task, self._tools)
