"""Every key of the policy file. The JSON Schema for editors is made from these classes."""

import re
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    WithJsonSchema,
    model_validator,
)

from exitgate import tokens
from exitgate.labels import OUTWARD, Label, Sensitivity, Sink, Tag
from exitgate.policy import destinations

_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def _quantity(units: dict[str, int], value: Any) -> float:
    match = re.fullmatch(r"(\d(?:_?\d){0,17}(?:\.\d+)?) ?([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in units:
        raise ValueError(f"write a number, with one of the units {', '.join(filter(None, units))}")
    return float(match[1]) * units[match[2]]


def _spelled(change: Callable[[str], str]) -> BeforeValidator:
    return BeforeValidator(lambda value: change(value.strip()) if isinstance(value, str) else value)


def _checked_rule(rule: str) -> str:
    destinations.pattern(rule)
    return rule


def field_key(name: str) -> str:
    """`Customer Name`, `customer_name` and `customerName` are one field."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def parse_tag(sens: str | None, kind: str | None = None) -> Tag:
    """A field's tag from a sensitivity and a kind, or from one word that is either."""
    sens, kind = sens and sens.strip().upper(), kind and kind.strip().upper()
    if kind is None and sens not in Sensitivity.__members__:
        sens, kind = None, sens
    if sens and sens not in Sensitivity.__members__:
        raise ValueError(f"the sensitivity is one of {', '.join(Sensitivity)}")
    if kind is not None and not tokens.KIND_NAME.fullmatch(kind):
        raise ValueError("a kind is written like PHONE or EMPLOYEE_ID")
    if tokens.SECRET in (sens, kind):
        return Tag(Sensitivity.SECRET, tokens.SECRET)
    return Tag(Sensitivity(sens or "PII"), kind)


_amount = WithJsonSchema({"type": ["number", "string"]})
_list = BeforeValidator(
    lambda value: [value] if isinstance(value, str) else value,
    json_schema_input_type=str | list[str],
)
Size = Annotated[int, BeforeValidator(lambda value: round(_quantity(_BYTES, value))), _amount]
Seconds = Annotated[float, BeforeValidator(partial(_quantity, _SECONDS)), _amount]
Count = Annotated[int, Field(ge=0)]
Names = Annotated[tuple[str, ...], _list]
Rules = Annotated[tuple[Annotated[str, AfterValidator(_checked_rule)], ...], _list]
Labels = Annotated[frozenset[Annotated[Label, _spelled(str.upper)]], _list]
Level = Annotated[Sensitivity, _spelled(str.upper)]
SinkName = Annotated[Sink, _spelled(str.lower)]
Upper = Annotated[str, _spelled(str.upper)]
Url = Annotated[str, Field(pattern=r"^https?://[^\s/]+")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_default(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}
        return {} if data is None else data


class Provider(Section):
    api: Annotated[Literal["openai", "anthropic", "gemini"], _spelled(str.lower)]
    url: Url
    key_env: str | None = None
    model: str | None = None
    embedding_model: str | None = None
    timeout: Seconds = 600

    @cached_property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""


class ModelPolicy(Section):
    allow_sensitivity: Annotated[frozenset[Level], _list]
    providers: Names
    retention_days: Count | None = None
    training_optout: bool = False
    vendor_tools: Names = ()

    @model_validator(mode="after")
    def _no_secrets(self) -> Self:
        if Sensitivity.SECRET in self.allow_sensitivity:
            raise ValueError("secrets never leave, so SECRET cannot be allowed")
        return self


class Source(Section):
    labels: Labels = frozenset({Label.UNTRUSTED_EXTERNAL, Label.TENANT_PRIVATE})
    fields: dict[str, Upper] = {}
    trusted: Names = ()
    tenant_field: Names = ("tenant", "tenant_id")
    schema_lookup: bool = False
    collection: bool = False

    @cached_property
    def tags(self) -> dict[str, Tag]:
        return {field_key(name): parse_tag(word) for name, word in self.fields.items()}


class ToolRule(Section):
    sink: SinkName | None = None
    source: str | None = None
    destination: Names = ()
    files: Names = ()
    restore: Names = ()
    allow: Rules = ()
    deny: Rules = ()
    purpose: str | None = None
    fields: dict[str, Level] = {}
    approval: Annotated[Literal["always", "auto", "never"], _spelled(str.lower)] = "auto"
    destructive: bool = False
    read_only: bool = False
    local: bool = False
    credential_env: str | None = None

    @model_validator(mode="after")
    def _one_role(self) -> Self:
        if self.sink and self.sink not in OUTWARD:
            raise ValueError(f"a tool's sink is one of {', '.join(sorted(OUTWARD))}")
        if self.sink and (self.local or self.restore):
            raise ValueError("a tool with a sink cannot be `local` or use `restore`")
        return self


class Connector(Section):
    command: Names = ()
    url: Url | None = None
    env: Names = ()
    key_env: str | None = None
    source: str | None = None
    timeout: Seconds = 120
    tools: dict[str, ToolRule] = {}

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        return self


class SinkRule(Section):
    allow_labels: Labels | None = None
    deny_labels: Labels = frozenset()
    deny: Rules = ()


class Limits(Section):
    private_fields: Count | None = None
    records: Count | None = None
    bytes: Size | None = None
    destinations: Count | None = None
    sinks: Annotated[frozenset[SinkName], _list] = frozenset()


class Budgets(Section):
    run: Limits = Limits()
    tenant_day: Limits = Limits()
    sinks: Annotated[frozenset[SinkName], _list] = frozenset()

    def counting(self, sink: Sink | None) -> dict[str, Limits]:
        both = {"run": self.run, "tenant_day": self.tenant_day}
        always = sink in OUTWARD or sink in self.sinks
        return {scope: limits for scope, limits in both.items() if always or sink in limits.sinks}


class Kind(Section):
    pattern: str | None = None
    words: Names = ()


class Detection(Section):
    kinds: dict[Annotated[Upper, Field(pattern=r"^[A-Z][A-Z0-9_]{0,39}$")], Kind] = {}
    detectors: Names = ()
    never_mask: Names = ()
    secret_env: Names = ()


class Files(Section):
    folders: Names = ("outbox",)
    pictures: Annotated[Literal["check", "pass"], _spelled(str.lower)] = "check"


class Timing(Section):
    approval: Seconds = 86400
    lease: Seconds = 300


class Network(Section):
    allow_private: Names = ()


class Alerts(Section):
    webhook_env: str | None = None


class Policy(Section):
    regions: Annotated[tuple[Upper, ...], _list] = ("US", "KR")
    providers: dict[str, Provider] = {}
    model_policies: dict[str, ModelPolicy] = {}
    default_model_policy: str | None = None
    sources: dict[str, Source] = {}
    tools: dict[str, ToolRule] = {}
    connectors: dict[str, Connector] = {}
    sinks: dict[SinkName, SinkRule] = {}
    deny: Rules = ()
    links: Rules = ()
    budgets: Budgets = Budgets()
    detection: Detection = Detection()
    catalog: Names = ()
    files: Files = Files()
    expiry: Timing = Timing()
    network: Network = Network()
    alerts: Alerts = Alerts()

    _version: str = PrivateAttr("")
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @cached_property
    def version(self) -> str:
        return self._version

    def path(self, written: str) -> Path:
        """A path in the policy is relative to the policy file."""
        return (self._folder / Path(written).expanduser()).resolve()

    def source(self, name: str) -> Source:
        return self.sources.get(name) or (_USER if name == "user" else _UNLISTED)

    def rule(self, tool: str, connector: str = "") -> ToolRule | None:
        if not connector:
            return self.tools.get(tool)
        entry = self.connectors.get(connector)
        return entry.tools.get(tool, _CONNECTOR_READS.get(tool)) if entry else None

    @cached_property
    def routes(self) -> dict[str, ModelPolicy]:
        """The model policies. With none written, tokens only may go to every provider."""
        levels = frozenset({Sensitivity.PUBLIC, Sensitivity.INTERNAL, Sensitivity.PII_TOKENIZED})
        default = ModelPolicy(allow_sensitivity=levels, providers=tuple(self.providers))
        return self.model_policies or {"default": default}

    @cached_property
    def default_route(self) -> str:
        return self.default_model_policy or (
            next(iter(self.routes)) if len(self.routes) < 2 else ""
        )


_USER = Source(labels=frozenset({Label.USER_INPUT}))
_UNLISTED = Source()
_CONNECTOR_READS = dict.fromkeys(("resources/read", "prompts/get"), ToolRule(read_only=True))
