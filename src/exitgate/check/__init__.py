"""The one check. Every exit describes its send, and gets back what may leave.

1. Work out what the receiver may see, from the sink, the policy and their permission.
2. Look at all the content again: mask what they may not see, and restore what they may.
3. Gather the facts: labels, sensitivity, destinations, secrets.
4. Decide, by the policy alone.
5. Write the evidence, which `dispatch` makes durable before anything is sent.

Any failure on the way is a refusal.
"""

from collections.abc import Callable, Container, Mapping
from itertools import islice
from typing import Any, NamedTuple

from exitgate.check import evidence
from exitgate.check.arguments import render_arguments
from exitgate.check.masker import look_twice
from exitgate.check.payload import Payload, Rendered
from exitgate.check.release import Findings, Receiver, Release
from exitgate.check.scope import FLAGS, ORIGINALS_SEEN, PRIVATE, Scope
from exitgate.errors import EgressPolicyError
from exitgate.labels import OUTWARD, Label, Sensitivity, Sink, highest
from exitgate.policy.decide import Decision, Facts, decide
from exitgate.policy.model import Policy
from exitgate.policy.tools import Tool
from exitgate.rules import Rules
from exitgate.store.budgets import Charge
from exitgate.store.ledger import Entry
from exitgate.users import Operator, User

_BY_PERMISSION = frozenset({Sink.ANSWER, Sink.FILE}) | OUTWARD - {Sink.NAVIGATE}


class Send(NamedTuple):
    """What an exit wants to send: a `sink` and how to `render` it, or a `tool` and `arguments`."""

    sink: Sink | None = None
    render: Callable[[Release], Rendered] | None = None
    tool: Tool | None = None
    arguments: Mapping[str, Any] = {}
    held_files: Mapping[str, bytes] = {}
    resumes: bool = False  # it repeats a held call, from the store
    provider: str = ""
    model: str = ""
    model_policy: str = ""
    task: str = ""
    only: Container[str] | None = None  # the tokens that may resolve, if not all of the run's
    derived: bool | None = None  # whether its writer saw originals, if that was settled earlier
    stranger: bool = False


class Checked(NamedTuple):
    policy: Policy
    user: User
    tool: Tool | None
    sink: Sink | None
    rendered: Rendered
    found: Findings
    decision: Decision
    charge: Charge
    entry: Entry


#: Told of every check; `exitgate.testing` listens here.
OBSERVERS: list[Callable[[Checked], None]] = []


def check(scope: Scope, send: Send, operation: str) -> Checked:
    """Call it inside the run's `transact`, since it may issue tokens."""
    rules, user = scope.services.rules(), scope.services.current(scope.user)
    tool = send.tool and send.tool.under(rules.policy)
    send = send._replace(tool=tool, sink=tool.sink if tool else send.sink)
    receiver = _receiver(scope, rules.policy, send, user)
    refusal = None
    try:
        release, rendered = look_twice(
            lambda: _release(scope, rules, send, receiver), lambda release: _render(release, send)
        )
    except EgressPolicyError as error:
        release, rendered = Release(scope, rules, receiver), Rendered(error, Payload(0, b""))
        refusal = Decision("refused", error.reason, error.remedy, error.place)
    facts = _facts(scope, send, receiver, release.found)
    decision = refusal or decide(rules.policy, facts)
    to_model = send.sink is Sink.MODEL and decision.verdict == "allowed"
    if to_model and facts.sensitivity is Sensitivity.PII:
        release.memory.note(FLAGS, ORIGINALS_SEEN)
    charge = _charge(release, send, rendered)
    entry = _entry(release, send, operation, facts, decision, rendered, charge)
    decision = decision._replace(place=entry.get("place", ""))
    found = release.found
    checked = Checked(rules.policy, user, tool, send.sink, rendered, found, decision, charge, entry)
    for observe in OBSERVERS:
        observe(checked)
    return checked


def _receiver(scope: Scope, policy: Policy, send: Send, user: User) -> Receiver:
    if send.sink is Sink.MODEL:
        route = policy.routes.get(send.model_policy)
        originals = route is not None and Sensitivity.PII in route.allow_sensitivity
        return Receiver(originals, hosts=["*"], only=send.only)
    if send.sink not in _BY_PERMISSION or send.stranger:
        return Receiver(only=send.only)
    rule = send.tool and policy.rule(send.tool.name, send.tool.connector)
    hosts = [*policy.links, *(name for name in (rule.allow if rule else ()) if name != "*")]
    hosts = ["*"] if isinstance(user, Operator) else hosts  # `exitgate restore` is exact
    return Receiver(user.sees_originals, user.name == scope.state.user, hosts, send.only)


def _release(scope: Scope, rules: Rules, send: Send, receiver: Receiver) -> Release:
    release = Release(scope, rules, receiver)
    release.to_third_party = bool(rules.policy.budgets.counting(send.sink))
    return release


def _render(release: Release, send: Send) -> Rendered:
    if send.tool:
        return render_arguments(release, send.tool, send.arguments, send.held_files)
    assert send.render
    return send.render(release)


def _facts(scope: Scope, send: Send, receiver: Receiver, found: Findings) -> Facts:
    sensitivity = highest(*found.fields.values())
    derived = scope.originals_seen if send.derived is None else send.derived
    # "Her number ends in 0143" holds no value to mask, so all that such a model wrote is PII.
    derived = derived and send.sink not in (None, Sink.STATE)
    if derived and (send.sink is not Sink.MODEL or sensitivity is not Sensitivity.PUBLIC):
        sensitivity = Sensitivity.PII
        found.needs_permission = True
    tool = send.tool or Tool("")
    return Facts(
        sink=send.sink,
        labels=scope.labels | {Label.DERIVED},
        sensitivity=sensitivity,
        tool=tool.name,
        connector=tool.connector,
        provider=send.provider,
        model_policy=send.model_policy,
        destinations=tuple(found.destinations),
        links=tuple(found.links.values()),
        fields=found.fields,
        original_kinds=frozenset(found.restored),
        secret_at=found.secret_at,
        personal_at=found.personal_at,
        token_at=found.token_at,
        private_at=found.private_at,
        withheld=derived and not receiver.originals and send.sink is not Sink.MODEL,
        stranger=send.stranger,
        destructive=tool.destructive,
        released=tool.released,
    )


def _charge(release: Release, send: Send, rendered: Rendered) -> Charge:
    found, keyring = release.found, release.scope.services.vault.keyring
    records = set(map(release.memory.notes(PRIVATE).get, found.private)) - {None}
    names = {str(target.destination) for target in found.destinations}
    names = names or {send.tool.connector or send.tool.name if send.tool else send.provider} - {""}
    tenant = release.scope.state.tenant
    return Charge(
        private_fields=len(found.private),
        records=len(records),
        bytes=rendered.payload.size + sum(len(a.content) for a in rendered.attachments),
        destinations=[keyring.digest("destination", tenant, name) for name in sorted(names)],
    )


def _entry(
    release: Release,
    send: Send,
    operation: str,
    facts: Facts,
    decision: Decision,
    rendered: Rendered,
    charge: Charge,
) -> Entry:
    scope, found, policy = release.scope, release.found, release.rules.policy
    provider = policy.providers.get(send.provider)
    # A tool that the policy lists was named by the admin, not by the data.
    listed = facts.tool if policy.rule(facts.tool, facts.connector) else ""
    names = send.task, send.model, "" if listed else facts.tool
    clean = {listed: listed} | evidence.scrubbed_facts(release, facts, decision.place, *names)
    hosts = [clean[target.destination.host] for target in facts.destinations[: evidence.MOST]]
    details = {
        "reason": decision.reason,
        "place": clean[decision.place],
        "task": clean[send.task],
        "tool": clean[facts.tool],
        "connector": facts.connector,
        "provider": send.provider,
        "model": clean[send.model],
        "model_policy": send.model_policy if send.model_policy in policy.routes else "",
        "destinations": [provider.host] if provider else sorted(set(filter(None, hosts))),
        "policy_version": policy.version,
        "labels": sorted(facts.labels),
        "sensitivity": facts.sensitivity,
        "fields": {clean[at]: level for at, level in islice(facts.fields.items(), evidence.MOST)},
        "masked": found.masked,
        "caught": found.caught,
        "restored": found.restored,
        "invented": found.invented,
        "withheld": release.withheld_parts,
        "schema_names": sorted(found.schema_names)[: evidence.MOST],
        "private_fields": charge.private_fields,
        "records": charge.records,
        "bytes": charge.bytes,
        "digest": evidence.payload_digest(scope.state, rendered.payload),
        "parts": [evidence.payload_digest(scope.state, p) for p in rendered.parts[: evidence.MOST]],
        "facts": evidence.replayable(scope.state, facts, clean),
    }
    target = clean[facts.tool] or send.provider
    entry = evidence.new_entry(scope, operation, send.sink or "", target, decision.verdict)
    return entry | {name: value for name, value in details.items() if value}
