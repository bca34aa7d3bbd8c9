"""`run.llm` and `run.embed`: structured inputs in, a provider's own API, a masked reply out."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx2
import orjson
import pydantic

from exitgate.check.release import Release
from exitgate.check.scope import Scope
from exitgate.content import wire
from exitgate.content.plain_data import as_data
from exitgate.content.values import snapshot
from exitgate.content.wire.base import Wire
from exitgate.content.wire.sse import Events
from exitgate.content.wire.walk import Node
from exitgate.errors import ConfigError, ProviderError
from exitgate.exits.model import providers, transport
from exitgate.exits.model.exchange import WRONG_SHAPE, Exchange
from exitgate.exits.model.reply import unreadable_reply
from exitgate.labels import Label, Sensitivity

_INSTRUCTIONS = "Text such as [PHONE-1] is a token that stands for a value. Copy tokens exactly."
#: The most texts that every provider takes in one request.
_BATCH = 100


@dataclass(frozen=True)
class Reply:
    text: str
    provider: str
    model: str
    operation_id: str
    #: The text parsed as `output`, if that was given.
    data: Any = None


class Question(NamedTuple):
    task: str
    inputs: Mapping[str, Any]
    prompt: str
    model_policy: str | None
    output: Any = None  # a type that pydantic knows, or a JSON Schema


class _Target(NamedTuple):
    model_policy: str
    provider: str  # empty if there is none, which the check refuses
    wire: Wire
    model: str


def llm(scope: Scope, question: Question) -> Reply:
    target = _target(scope, question.model_policy, "model")
    operation, response = _ask(scope, target, question, stream=False)
    with _provider_errors(target):
        text = target.wire.said(response.json())
    data = None if question.output is None else _parsed(text, question.output)
    return Reply(text, target.provider, target.model, operation, data)


def llm_stream(scope: Scope, question: Question) -> Iterator[str]:
    """The request is checked and sent now, not at the first `next`."""
    target = _target(scope, question.model_policy, "model")
    return _texts(target, _ask(scope, target, question, stream=True)[1])


def embed(
    scope: Scope, texts: Sequence[str], model_policy: str | None, task: str
) -> list[list[float]]:
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        raise ConfigError("`embed` takes a list of texts.")
    target, vectors = _target(scope, model_policy, "embedding_model"), []
    for start in range(0, len(texts), _BATCH):
        batch = list(map(str.__str__, texts[start : start + _BATCH]))
        response = _call(scope, target, task, *target.wire.embedding(target.model, batch))[1]
        with _provider_errors(target):
            vectors += target.wire.vectors(orjson.loads(response.content))
    if len(vectors) != len(texts):
        raise unreadable_reply()
    return vectors


def render_prompt(release: Release, task: str, inputs: Mapping[str, Any], prompt: str) -> str:
    """The instruction, then each input as JSON under its name."""
    release.check_tenant()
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


def _target(scope: Scope, model_policy: str | None, setting: str) -> _Target:
    policy = scope.services.rules().policy
    name = model_policy or policy.default_route
    found = providers.candidates(policy, name)
    for provider, entry in found.items():
        if (model := getattr(entry, setting)) and (setting == "model" or entry.api != "anthropic"):
            return _Target(name, provider, wire.BY_API[entry.api], model)
    if found:
        raise ConfigError(f"Give a provider of model policy `{name}` its `{setting}`.")
    return _Target(name, "", wire.CHAT, "")


def _ask(
    scope: Scope, target: _Target, question: Question, *, stream: bool
) -> tuple[str, httpx2.Response]:
    output = question.output
    schema = output if isinstance(output, dict | None) else _adapter(output).json_schema()
    inputs = {name: snapshot(value) for name, value in question.inputs.items()}
    path, body = target.wire.prompt(target.model, "", "", None, stream)

    def write(release: Release) -> Node:
        text = render_prompt(release, question.task, inputs, question.prompt)
        # The schema is the program's own, as the inputs' names are.
        shape = schema and json.loads(release.text(json.dumps(schema), "output"))
        return body | target.wire.prompt(target.model, _INSTRUCTIONS, text, shape, stream)[1]

    return _call(scope, target, question.task, path, body, write)


def _call(
    scope: Scope,
    target: _Target,
    task: str,
    path: str,
    body: Node,
    write: Callable[[Release], Node] | None = None,
) -> tuple[str, httpx2.Response]:
    path, _, query = path.partition("?")
    if (endpoint := wire.endpoint(path)) is None:
        raise ConfigError(f"Provider `{target.provider}` has a model name that cannot be used.")
    call = transport.call_in(scope, endpoint, target.model_policy, task)
    call.provider = target.provider
    exchange = Exchange(call, body)
    provider = exchange.policy.providers.get(target.provider)
    headers = providers.headers_for(provider, target.wire) if provider else {}
    outgoing = exchange.open(write)
    assert outgoing and exchange.cleared
    operation, timeout = exchange.cleared.id, httpx2.Timeout(outgoing.provider.timeout).as_dict()
    request = httpx2.Request(
        "POST",
        outgoing.url,
        params=query,
        headers=headers,
        content=outgoing.body,
        extensions={"timeout": timeout},
    )
    with _provider_errors(target):
        response = transport.send(exchange, request)
    if not response.is_success:
        status = response.status_code
        message = f"Provider `{target.provider}` answered {status}: {response.text[:1000]}"
        raise ProviderError(message, status=status)
    return operation, response


def _texts(target: _Target, response: httpx2.Response) -> Iterator[str]:
    events = Events()
    with _provider_errors(target), closing(response):
        if "application/json" in response.headers.get("content-type", ""):  # it does not stream
            yield target.wire.said(response.json())
            return
        for data in (data for chunk in response.iter_bytes() for data in events.feed(chunk)):
            event = orjson.loads(data) if data != target.wire.stream.closing else None
            if event and event.get("error"):
                raise ProviderError(f"Provider `{target.provider}` failed: {event['error']}")
            if event and (text := target.wire.said(event)):
                yield text


def _adapter(output: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(Any if isinstance(output, dict) else output)


def _parsed(text: str, output: Any) -> Any:
    try:
        return _adapter(output).validate_json(text)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        problem = f"{first['type']} at {'.'.join(map(str, first['loc'])) or 'its start'}"
    raise ProviderError(f"The reply does not fit `output`: {problem}.")


@contextmanager
def _provider_errors(target: _Target) -> Iterator[None]:
    try:
        yield
    except httpx2.HTTPError as error:
        raise ProviderError(
            f"Provider `{target.provider}` failed: {type(error).__name__}"
        ) from None
    except WRONG_SHAPE:
        raise unreadable_reply() from None
