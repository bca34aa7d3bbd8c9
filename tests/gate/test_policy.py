"""The policy file: clear errors, safe defaults, and a decision that is pure."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from exitgate import ConfigError, EgressPolicyError
from exitgate.labels import Sink
from exitgate.policy.decide import Facts, Target, decide
from exitgate.policy.destinations import parse
from exitgate.policy.load import load_policy, parse_policy
from tests.support import cli, kim


def policy(text, encoding="utf-8"):
    return parse_policy(text.encode(encoding), Path("exitgate.yaml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("regions: [US]\nsoruces: {}", "line 2: soruces: unknown key. Did you mean `sources`?"),
        (
            "tools:\n  a:\n    aproval: never",
            "line 3: tools.a.aproval: unknown key. Did you mean `approval`?",
        ),
        ("tools:\n  a: {}\n  a: {}", "line 3: tools.a: this key is given twice"),
        ("sources: {crm: {fields: {tel: PHONES}}}", "unknown tag. Did you mean `PHONE`?"),
        ("model_policies: {a: {allow_sensitivity: PII, providers: x}}", "no provider `x`"),
        ("model_policies: {a: {allow_sensitivity: SECRET, providers: []}}", "secrets never leave"),
        ('tools: {a: {allow: ["*example.com"]}}', "a * stands alone"),
        ("tools: {a: {allow: [*@example.com]}}", "Put quotes round"),
        ("budgets: {run: {bytes: lots}}", "write a number"),
        (f"budgets: {{run: {{bytes: {'9' * 400}}}}}", "write a number"),
        ("", "is empty"),
        ("a: &a [*a]", "nested too deeply"),
    ],
)
def test_a_mistake_is_an_error_with_its_line_and_cause(text, message):
    with pytest.raises(ConfigError) as caught:
        policy(text)
    assert message in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_reads_the_same_however_it_was_saved(encoding):
    loaded = policy(
        "regions: [no, us]\r\nbudgets: {run: {bytes: 5 mb}}\r\ncatalog: 고객\r\n", encoding
    )
    assert (loaded.regions, loaded.budgets.run.bytes, loaded.catalog) == (
        ("NO", "US"),
        5e6,
        ("고객",),
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_policy_copied_with_its_markdown_fence_reads_the_same(encoding):
    assert policy("```yaml\nregions: [GB]\n```\n", encoding).regions == ("GB",)


def test_the_built_in_policy_sends_tokens_only_to_vendors_whose_key_is_set(make_gate, monkeypatch):
    with pytest.raises(EgressPolicyError) as refusal:
        make_gate().run(kim).llm("triage", prompt="hello")
    assert refusal.value.reason == "provider_not_allowed"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "set")
    (route,) = load_policy(None).routes.values()
    assert route.providers == ("anthropic",)
    assert route.allow_sensitivity == {"PUBLIC", "INTERNAL", "PII_TOKENIZED"}


def test_init_writes_a_policy_that_checks_and_fits_the_schema():
    cli("init")
    written = Path("exitgate.yaml").read_text()
    assert "exists already" in cli("init", status=2).stderr
    assert "is valid" in cli("policy", "check").stdout
    schema = json.loads(cli("policy", "schema").stdout)
    jsonschema.validate(yaml.safe_load(written), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"soruces": {}}, schema)


def test_a_denial_beats_a_permission():
    rules = policy('tools: {mail: {allow: ["*"], approval: never}}\ndeny: ["ceo@example.com"]')

    def verdict(to):
        targets = tuple(Target(found, "to", True) for found in parse(to, hosts=False))
        return decide(rules, Facts(Sink.NOTIFY, tool="mail", destinations=targets)).verdict

    assert [verdict("ops@example.com"), verdict("CEO+x@example.com")] == ["allowed", "refused"]
