"""What a run keeps for later: checkpoints, caches and vector stores."""

from collections.abc import Iterable, Mapping
from typing import Any

from exitgate.content.values import snapshot
from exitgate.errors import ConfigError, hides_values
from exitgate.exits import state, vectors
from exitgate.exits.vectors import Chunk
from exitgate.run.base import RunBase, in_thread


class Keeping(RunBase):
    @hides_values
    def save(self, key: str, value: Any, *, shared: bool = False) -> None:
        """Keep a value for this user's later runs; with `shared`, for all of the tenant's."""
        state.save(self.scope, key, snapshot(value), shared=shared)

    @hides_values
    def load(self, key: str, default: Any = None, *, shared: bool = False) -> Any:
        """A saved value as plain data, with this run's tokens. The run takes on its labels."""
        return state.load(self.scope, key, default, shared=shared)

    @hides_values
    def discard(self, key: str, *, shared: bool = False) -> bool:
        """Remove a saved value, and say whether there was one."""
        return state.delete(self.scope, key, shared=shared)

    @hides_values
    def index(self, texts: Iterable[str], model_policy: str | None = None) -> list[Chunk]:
        """Embed texts, and give each vector the record to store with it."""
        from exitgate.exits.llm import embed

        listed = list(texts)
        if isinstance(texts, str) or not all(isinstance(text, str) for text in listed):
            raise ConfigError("`index` takes a list of texts.")
        if not listed:
            return []
        embedded = embed(self.scope, listed, model_policy, "embed")
        pairs = zip(embedded, vectors.records(self.scope, listed), strict=True)
        return [Chunk(vector, record) for vector, record in pairs]

    @hides_values
    def recall(self, records: Iterable[Mapping[str, Any]]) -> list[str]:
        """The texts of records from `index`, with this run's tokens. It takes on their labels."""
        return vectors.recall(self.scope, records)

    asave = in_thread(save)
    aload = in_thread(load)
    adiscard = in_thread(discard)
    aindex = in_thread(index)
    arecall = in_thread(recall)
