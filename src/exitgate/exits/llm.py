"""The model exit for `run.llm`: structured inputs in, one provider call, a masked reply out."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx2

from exitgate import dispatch
from exitgate.check import Send, intake
from exitgate.check.payload import Payload, Rendered
from exitgate.check.release import Release
from exitgate.check.scope import Scope
from exitgate.content.json_bytes import dumps
from exitgate.content.plain_data import as_data
from exitgate.errors import ConfigError, ProviderError
from exitgate.labels import Label, Sensitivity, Sink

_INSTRUCTIONS = "Text such as [PHONE-1] is a token that stands for a value. Copy tokens exactly."


@dataclass(frozen=True)
class Reply:
    text: str
    provider: str
    model: str
    operation_id: str


def llm(
    scope: Scope, task: str, inputs: Mapping[str, Any], prompt: str, model_policy: str | None
) -> Reply:
    policy = scope.services.rules().policy
    name = model_policy or policy.default_route
    route = policy.routes.get(name)
    provider_name = next(iter(route.providers), "") if route else ""
    provider = policy.providers.get(provider_name)
    model = (provider and provider.model) or ""
    if provider and not model:
        raise ConfigError(f"Give provider `{provider_name}` a `model` in the policy.")

    def render(release: Release) -> Rendered:
        content = render_prompt(release, task, inputs, prompt)
        messages = [
            {"role": "system", "content": _INSTRUCTIONS},
            {"role": "user", "content": content},
        ]
        body = dumps({"model": model, "messages": messages})
        return Rendered(body, Payload.of(body))

    send = Send(
        Sink.MODEL, render, provider=provider_name, model=model, model_policy=name, task=task
    )
    cleared = dispatch.commit(scope, send)
    assert provider
    headers = {"content-type": "application/json"}
    if provider.key_env:
        headers["authorization"] = f"Bearer {os.environ.get(provider.key_env, '')}"
    url = f"{provider.url.rstrip('/')}/chat/completions"
    try:
        response = _client().post(
            url, content=cleared.content, headers=headers, timeout=provider.timeout
        )
        text = response.raise_for_status().json()["choices"][0]["message"]["content"] or ""
    except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
        dispatch.finish(scope, cleared, "unknown")
        raise ProviderError(f"Provider `{provider_name}` failed: {type(error).__name__}") from None
    masked = intake.keep(
        scope,
        lambda release: release.text(text, "reply"),
        lambda tx, _: dispatch.settle(tx, scope, cleared, "sent"),
    )
    return Reply(masked, provider_name, model, cleared.id)


def render_prompt(release: Release, task: str, inputs: Mapping[str, Any], prompt: str) -> str:
    """The instruction, then each input as JSON under its name."""
    if release.scope.state.tenant != "default":
        release.tenant_fields = frozenset({"tenant", "tenantid"})
    release.untagged = Sensitivity.INTERNAL
    parts = []
    for name, value in inputs.items():
        data = _without_secrets(as_data(release.value(value, str(name), cue=str(name))))
        parts.append(
            (name, data if isinstance(data, str) else json.dumps(data, ensure_ascii=False))
        )
    # Beside inputs, the prompt is the program's instruction, unless it can quote private data.
    if inputs and release.scope.labels <= {Label.PUBLIC, Label.UNTRUSTED_EXTERNAL}:
        release.untagged = Sensitivity.PUBLIC
    instruction = release.text(prompt or task, "prompt")
    release.untagged = Sensitivity.PUBLIC
    sections = (f"{release.text(str(name), 'prompt')}:\n{text}" for name, text in parts)
    return "\n\n".join([instruction, *sections])


def _without_secrets(data: Any) -> Any:
    """A field that is a secret is left out altogether."""
    if isinstance(data, list):
        return list(map(_without_secrets, data))
    if not isinstance(data, dict):
        return data
    return {key: _without_secrets(item) for key, item in data.items() if not _is_secret(item)}


def _is_secret(item: Any) -> bool:
    return (
        isinstance(item, str) and item.startswith("[SECRET-") and item.index("]") == len(item) - 1
    )


@cache
def _client() -> httpx2.Client:
    return httpx2.Client()
