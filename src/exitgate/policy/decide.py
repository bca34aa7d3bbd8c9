"""The decision: rules over facts, with no I/O and no clock. A denial beats a permission."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from exitgate.labels import OUTWARD, Label, Sensitivity, Sink
from exitgate.policy.destinations import Destination, denies, matches
from exitgate.policy.model import Limits, Policy, ToolRule

#: Numbers that can be used to take money or an identity.
RISKY_KINDS = frozenset({"CARD", "IBAN", "ACCOUNT", "NATIONAL_ID"})
UNITS = ("private_fields", "records", "bytes", "destinations")


class Target(NamedTuple):
    """A destination, or a link in the content."""

    destination: Destination
    place: str
    named: bool  # by the user or a trusted field


class Facts(NamedTuple):
    """All that is known of one send. A field ending in `_at` is a place, or empty for "no"."""

    sink: Sink | None  # None: a tool that stays inside the perimeter
    labels: frozenset[Label] = frozenset()
    sensitivity: Sensitivity = Sensitivity.INTERNAL
    tool: str = ""
    connector: str = ""
    provider: str = ""
    model_policy: str = ""
    destinations: tuple[Target, ...] = ()
    links: tuple[Target, ...] = ()
    fields: Mapping[str, Sensitivity] = {}
    original_kinds: frozenset[str] = frozenset()
    secret_at: str = ""
    personal_at: str = ""  # a token or a personal value
    token_at: str = ""  # a token that was not restored
    private_at: str = ""  # an original, or a value from a private record
    withheld: bool = False  # written by a model that saw originals, for someone who may not
    stranger: bool = False  # the reader is neither the answer's owner nor one it was shared with
    destructive: bool = False
    released: bool = False  # a client of the gateway runs this tool, not we


class Decision(NamedTuple):
    verdict: Literal["allowed", "held", "refused"]
    reason: str
    remedy: str = ""
    place: str = ""


def decide(policy: Policy, facts: Facts) -> Decision:
    rule = policy.rule(facts.tool, facts.connector) if facts.tool else None
    for reason, remedy, place in _refusals(policy, facts, rule):
        return Decision("refused", reason, remedy, place)
    for reason in _holds(policy, facts, rule):
        return Decision("held", reason)
    return Decision("allowed", "policy_match")


def over_budget(limits: Limits, after: Mapping[str, int], cost: Mapping[str, int]) -> str | None:
    """The unit that this send would overspend, if any."""
    for unit in UNITS:
        limit = getattr(limits, unit)
        if limit is not None and cost[unit] and after[unit] > limit:
            return unit
    return None


Refusals = Iterator[tuple[str, str, str]]


def _refusals(policy: Policy, facts: Facts, rule: ToolRule | None) -> Refusals:
    if facts.stranger:
        yield "not_shared", "Only its owner, and those it was shared with, can read an answer.", ""
    if facts.tool and facts.secret_at:
        remedy = "Secrets never leave. Take it out, and let the tool hold its own credentials."
        yield "secret_in_arguments", remedy, facts.secret_at
    if facts.withheld:
        remedy = "A model saw originals in this run, so what follows needs view_originals."
        yield "derived_from_originals", remedy, ""
    if facts.sink in policy.sinks:
        yield from _label_refusals(policy, facts, facts.sink)
    if facts.sink is Sink.MODEL:
        yield from _model_refusals(policy, facts)
    elif facts.sink in OUTWARD:
        yield from _destination_refusals(policy, facts, rule)
        yield from _content_refusals(facts, rule)
    elif facts.released:
        yield from _release_refusals(facts, rule)


def _label_refusals(policy: Policy, facts: Facts, sink: Sink) -> Refusals:
    rule = policy.sinks[sink]
    denied = facts.labels & rule.deny_labels
    if rule.allow_labels is not None:
        denied |= facts.labels - rule.allow_labels - {Label.DERIVED}
    if denied:
        yield "label_denied", f"`sinks.{sink}` does not take data labelled {min(denied)}.", ""


def _model_refusals(policy: Policy, facts: Facts) -> Refusals:
    name = facts.model_policy
    route = policy.routes.get(name)
    if route is None:
        yield "unknown_model_policy", f"Use one of: {', '.join(policy.routes)}.", ""
    elif facts.provider not in route.providers:
        remedy = (
            f"Add a provider to model policy `{name}`. With no policy file, set a vendor's key."
        )
        yield "provider_not_allowed", remedy, ""
    elif facts.sensitivity not in route.allow_sensitivity:
        place = next((at for at, level in facts.fields.items() if level is facts.sensitivity), "")
        remedy = (
            f"Model policy `{name}` does not take {facts.sensitivity}. Leave it out or use another."
        )
        yield "sensitivity_not_allowed", remedy, place


def _destination_refusals(policy: Policy, facts: Facts, rule: ToolRule | None) -> Refusals:
    denied = policy.deny + (rule.deny if rule else ())
    if facts.sink in policy.sinks:
        denied += policy.sinks[facts.sink].deny
    for target in facts.destinations:
        if denied and denies(denied, target.destination):
            yield "destination_denied", "The policy denies this destination.", target.place
    entry = f"`tools.{facts.tool}`"
    if facts.connector:
        if rule is None:
            yield "tool_not_listed", "Run: exitgate connectors review", ""
        elif not rule.allow:
            return  # the connector is the destination
    if rule is None:
        if facts.sink is Sink.NAVIGATE:
            yield "no_destination_rule", f"List the allowed domains in {entry}, as `allow`.", ""
        return  # a person decides
    if not rule.allow:
        yield "no_destination_rule", f"Say where it may send: add `allow` to {entry}.", ""
    if not facts.destinations and "*" not in rule.allow:
        yield "no_destination", "Give a destination, and declare which argument holds it.", ""
    for target in facts.destinations:
        if not matches(rule.allow, target.destination):
            remedy = f"Use a destination that {entry} allows, or add this one to `allow`."
            yield "destination_not_allowed", remedy, target.place
    if facts.sink is Sink.API and not (rule.purpose or facts.connector):
        yield "no_purpose", f"Say why it sends data: add `purpose` to {entry}.", ""


def _content_refusals(facts: Facts, rule: ToolRule | None) -> Refusals:
    if facts.sink is Sink.NAVIGATE and (place := facts.personal_at or facts.private_at):
        yield "private_data_in_url", "Leave private data out of the URL; use a form.", place
    if facts.sink is Sink.FORM and rule:
        exempt = {target.place for target in facts.destinations}
        for place, level in facts.fields.items():
            allowed = rule.fields.get(place.rpartition(".")[2], rule.fields.get("*"))
            if place not in exempt and (allowed is None or level.rank > allowed.rank):
                remedy = f"Allow {level} in this field under `tools.{facts.tool}.fields`."
                yield "field_not_allowed", remedy, place


def _release_refusals(facts: Facts, rule: ToolRule | None) -> Refusals:
    if rule and rule.local:
        if facts.token_at:
            remedy = "It would write a token over real data. Read the file again, then retry."
            yield "token_not_from_client", remedy, facts.token_at
    elif facts.personal_at and not (rule and rule.restore):
        remedy = f"List `{facts.tool}` under `tools` in the policy, with a `sink` or as `local`."
        yield "tool_not_listed", remedy, facts.personal_at


def _holds(policy: Policy, facts: Facts, rule: ToolRule | None) -> Iterator[str]:
    outward = facts.sink in OUTWARD
    if facts.sink is Sink.UPLOAD:
        yield "upload"
    if facts.sink is Sink.FORM and facts.private_at:
        yield "private_data_in_form"
    if outward and rule is None:
        yield "tool_not_listed"
    approval = rule.approval if rule else "auto"
    if approval == "always":
        yield "approval_always"
    if approval != "auto":
        return
    if facts.destructive or (rule and rule.destructive):
        yield "destructive_tool"
    if not (outward and rule) or (facts.connector and "approval" not in rule.model_fields_set):
        return  # a connector's tool asks only where its entry says so
    if facts.original_kinds & RISKY_KINDS:
        yield "financial_or_id_number"
    if Label.UNTRUSTED_EXTERNAL in facts.labels:
        named = [name for name in rule.allow if name != "*"]  # "*" permits, but names nobody
        if any(not (t.named or matches(named, t.destination)) for t in facts.destinations):
            yield "unnamed_destination"
        named += policy.links
        if any(not (t.named or matches(named, t.destination)) for t in facts.links):
            yield "unnamed_link"
