"""Which provider a call goes to, and what the model policy asks of that provider's own side."""

import os
import re
from collections.abc import Mapping

from exitgate.content.wire import RESPONSES, Endpoint
from exitgate.content.wire.base import Wire
from exitgate.content.wire.walk import Node, Walk
from exitgate.errors import ConfigError, EgressPolicyError
from exitgate.policy.model import ModelPolicy, Policy, Provider

#: OpenAI keeps a stored response for at least this long.
_STORED_DAYS = 30
_VERSIONED = re.compile(r"(?:_preview)?(?:_20[\d_]+)?\Z")
_ANTHROPIC_VERSION = "2023-06-01"
_SETTING = re.compile(r"[A-Za-z0-9_.,;= /*-]{1,2000}")
#: The headers and query parameters that say how to read the body. No other is passed on.
_PROTOCOL = frozenset({
    "accept", "anthropic-version", "anthropic-beta", "openai-beta", "alt", "beta", "api-version",
})  # fmt: skip


def candidates(policy: Policy, model_policy: str, api: str = "") -> dict[str, Provider]:
    route = policy.routes.get(model_policy)
    providers = {name: policy.providers[name] for name in (route.providers if route else ())}
    return {name: found for name, found in providers.items() if api in ("", found.api)}


def choose(policy: Policy, model_policy: str, api: str, model: str) -> str:
    """The first provider with this API, unless another names this model. Empty if none."""
    found = candidates(policy, model_policy, api)
    named = (name for name, p in found.items() if model in (p.model, p.embedding_model))
    return next(named, next(iter(found), ""))


def at_url(policy: Policy, model_policy: str, endpoint: Endpoint, url: str) -> str:
    """The provider that an SDK is calling, by preference one that the model policy allows."""
    providers = candidates(policy, model_policy) | policy.providers
    return next((n for n, p in providers.items() if url_of(p, endpoint.path) == url), "")


def url_of(provider: Provider, path: str) -> str:
    base = provider.url.rstrip("/")
    if provider.api != "openai":  # their paths start with the version
        base = base.removesuffix("/v1").removesuffix("/v1beta")
    return base + path


def settings(given: Mapping[str, str]) -> dict[str, str]:
    return {k: v for k, v in given.items() if k in _PROTOCOL and _SETTING.fullmatch(v)}


def headers_for(provider: Provider, wire: Wire) -> dict[str, str]:
    headers = {"content-type": "application/json"}
    if provider.api == "anthropic":
        headers["anthropic-version"] = _ANTHROPIC_VERSION
    if provider.key_env:
        if not (key := os.environ.get(provider.key_env, "").strip()):
            raise ConfigError(f"Set {provider.key_env} to the provider's key.")
        headers.update([wire.key_header(key)])
    return headers


def limit_storage(route: ModelPolicy, endpoint: Endpoint, body: Node) -> None:
    days = route.retention_days
    if not (route.training_optout or (days is not None and days < _STORED_DAYS)):
        return
    if (endpoint.wire.can_opt_out and endpoint.job == "generate") or body.get("store"):
        body["store"] = False
    if days == 0:
        body.pop("prompt_cache_retention", None)


def require_allowed(route: ModelPolicy, walk: Walk, *, named_run: bool) -> None:
    """What the vendor does on its own side, we would see only afterwards."""
    if walk.wire is RESPONSES and "background" in walk.needs:
        remedy = "A background response cannot be checked. Stream it instead."
        raise EgressPolicyError("unsupported", remedy, place="background")
    for need, place in walk.needs.items():
        name = _VERSIONED.sub("", need)
        if not {"*", need, name} & set(route.vendor_tools):
            shown = f"`{name}`" if re.fullmatch(r"[a-z_]{1,40}", name) else "it"
            remedy = f"Leave it out, or add {shown} to the model policy's `vendor_tools`."
            raise EgressPolicyError("vendor_tool_not_allowed", remedy, place=place)
        if need in ("conversation", "thread", "cached_content") and not named_run:
            remedy = "History that the vendor keeps needs an Exitgate-Run header, for its tokens."
            raise EgressPolicyError("run_needed", remedy, place=place)
