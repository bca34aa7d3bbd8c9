"""A framework's model is guarded at its SDK client, where the check sees the bytes that leave."""

import asyncio
import sys
from typing import Any

import httpx2

from exitgate.check.scope import Scope
from exitgate.errors import EgressPolicyError
from exitgate.exits.model import transport
from exitgate.run import current_run

_HTTP_CLIENTS: dict[tuple[bool, str | None], httpx2.Client | httpx2.AsyncClient] = {}


def checked_client(client: Any, model: object, model_policy: str | None) -> Any:
    """A copy of an OpenAI or Anthropic client whose requests pass the current run's check."""
    for module, name in (("openai", "OpenAI"), ("anthropic", "Anthropic")):
        for is_async in (False, True):
            kind: Any = getattr(sys.modules.get(module), "Async" * is_async + name, ())
            if isinstance(client, kind):
                return client.with_options(http_client=_http_client(is_async, model_policy))
    raise cannot_guard(type(model).__name__)


def cannot_guard(name: str) -> EgressPolicyError:
    remedy = (
        f"The requests of {name} cannot be checked. Use a model that calls the OpenAI or "
        "Anthropic SDK over HTTP; most vendors and local servers have an OpenAI-compatible URL."
    )
    return EgressPolicyError("model_not_guarded", remedy)


def is_checked(client: Any) -> bool:
    return getattr(client, "_client", None) in _HTTP_CLIENTS.values()


def _http_client(is_async: bool, model_policy: str | None) -> httpx2.Client | httpx2.AsyncClient:
    key = is_async, model_policy
    if key not in _HTTP_CLIENTS or _HTTP_CLIENTS[key].is_closed:
        _HTTP_CLIENTS[key] = (
            httpx2.AsyncClient(transport=_PerLoop(model_policy), timeout=600, trust_env=False)
            if is_async
            else transport.client(_scope, model_policy, guarded=_EveryTool())
        )
    return _HTTP_CLIENTS[key]


def _scope() -> Scope:
    return current_run().scope


class _EveryTool:
    """A reply's tool calls keep their tokens: each is checked when the adapter runs it."""

    def __contains__(self, name: object) -> bool:
        return True


class _PerLoop(httpx2.AsyncBaseTransport):
    """An agent outlives event loops, and their connections do not."""

    def __init__(self, model_policy: str | None) -> None:
        self._model_policy = model_policy
        self._clients: dict[asyncio.AbstractEventLoop, httpx2.AsyncClient] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        loop = asyncio.get_running_loop()
        if (client := self._clients.get(loop)) is None:
            client = transport.async_client(_scope, self._model_policy, guarded=_EveryTool())
            live = {old: own for old, own in self._clients.items() if not old.is_closed()}
            self._clients = live | {loop: client}
        return await client.send(request, stream=True)
