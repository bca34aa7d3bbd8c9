"""Deciding recorded sends again under another policy, from the ledger's facts alone."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from exitgate.check.evidence import MOST
from exitgate.labels import Label, Sensitivity, Sink
from exitgate.policy.decide import Decision, Facts, Target, decide, over_budget
from exitgate.policy.destinations import Destination, pattern
from exitgate.policy.model import Policy
from exitgate.store.database import Query, having
from exitgate.store.ledger import Entry
from exitgate.store.schema import runs
from exitgate.vault import Vault

#: The refusals that `decide` makes. Any other came from the content, a budget or an earlier send.
POLICY_REFUSALS = frozenset({
    "not_shared", "secret_in_arguments", "derived_from_originals", "label_denied",
    "unknown_model_policy", "provider_not_allowed", "sensitivity_not_allowed",
    "destination_denied", "tool_not_listed", "no_destination_rule", "no_destination",
    "destination_not_allowed", "no_purpose", "private_data_in_url", "field_not_allowed",
    "token_not_from_client",
})  # fmt: skip
_EPOCH = Query(sa.select(runs.c.epoch).where(having(runs, "key")))
_EXAMPLES = 3


class NotReplayable(Exception):
    """The entry lacks a fact that the decision needs; the message says which."""


class Change(NamedTuple):
    sink: str
    target: str
    was: str
    was_reason: str
    now: str
    now_reason: str


@dataclass
class Replay:
    replayed: int = 0
    changes: Counter[Change] = field(default_factory=Counter)
    examples: dict[Change, list[str]] = field(default_factory=dict)  # operation ids
    skipped: Counter[str] = field(default_factory=Counter)


class Replayer:
    def __init__(self, vault: Vault, current: Policy, new: Policy) -> None:
        self._vault, self._current, self._new = vault, current, new
        self._names = {pattern(rule).name for rule in _rules(new) if rule != "*"} - {"", "*"}
        self._digests = lru_cache(maxsize=1024)(self._digests_of_names)

    def replay(
        self, entries: Iterable[Entry], progress: Callable[[int], None] | None = None
    ) -> Replay:
        result = Replay()
        for entry in filter(is_decision, entries):
            if progress:
                progress(entry["seq"])
            try:
                now = self.decide(entry)
            except NotReplayable as why:
                result.skipped[str(why)] += 1
                continue
            result.replayed += 1
            was = entry["decision"], entry.get("reason", "")
            if now.verdict != was[0] or now.reason in ("originals_sent", "tokens_sent"):
                change = Change(entry["sink"], entry["target"], *was, now.verdict, now.reason)
                result.changes[change] += 1
                if len(examples := result.examples.setdefault(change, [])) < _EXAMPLES:
                    examples.append(entry["operation"])
        return result

    def decide(self, entry: Entry) -> Decision:
        facts = self._facts(entry)
        masking = self._masking(entry, facts)
        decision = decide(self._new, masking[1] if masking else facts)
        if decision.verdict == "held" and "approved_by" in entry:
            decision = Decision("allowed", "approved")
        if decision.verdict == "allowed" and self._overspends(entry, facts):
            return Decision("refused", "budget_exceeded")
        if decision.verdict == "allowed" and masking:
            return Decision("allowed", masking[0])
        return decision

    def _facts(self, entry: Entry) -> Facts:
        if "sensitivity" not in entry:
            raise NotReplayable("a read, a batch of telemetry or another record with no decision")
        if entry["decision"] == "refused" and entry["reason"] not in POLICY_REFUSALS:
            raise NotReplayable(f"refused before or after the policy's rules ({entry['reason']})")
        if entry["sink"] == Sink.MODEL and "model_policy" not in entry:
            raise NotReplayable("it named a model policy that did not exist")
        recorded = dict(entry.get("facts", {}))
        lists = [recorded.pop(name, []) for name in ("destinations", "links")]
        if max(map(len, lists)) >= MOST or (
            entry["sink"] == Sink.FORM and len(entry.get("fields", ())) >= MOST
        ):
            raise NotReplayable(f"it had {MOST} or more destinations, links or form fields")
        destinations, links = (tuple(self._target(entry, t) for t in found) for found in lists)
        facts = Facts(
            sink=Sink(entry["sink"]) if entry["sink"] else None,
            labels=self._labels(entry),
            sensitivity=Sensitivity(entry["sensitivity"]),
            destinations=destinations,
            links=links,
            fields={at: Sensitivity(level) for at, level in entry.get("fields", {}).items()},
            original_kinds=frozenset(entry.get("restored", ())),
            **{n: entry.get(n, "") for n in ("tool", "connector", "provider", "model_policy")},
            **recorded,
        )
        self._require_same_tool(facts)
        return facts

    def _labels(self, entry: Entry) -> frozenset[Label]:
        """The recorded labels, with those of its sources as the new policy assigns them."""

        def assigned(policy: Policy) -> set[Label]:
            return {label for s in entry.get("sources", ()) for label in policy.source(s).labels}

        labels = set(map(Label, entry.get("labels", ())))
        if entry["policy_version"] == self._current.version:
            labels -= assigned(self._current) - {Label.DERIVED}
        return frozenset(labels | assigned(self._new))

    def _target(self, entry: Entry, found: dict[str, Any]) -> Target:
        if "[" in found["host"] or "*" in found["host"]:
            raise NotReplayable("its host held a personal value, so it was not recorded")
        name = found["name"]
        if name and self._names:
            owner = entry.get("owner", entry["user"])
            digests, rekeyed = self._digests(entry["tenant"], owner, entry["run"])
            if rekeyed and name not in digests:
                raise NotReplayable("its run was forgotten, so its recipient cannot be compared")
            name = digests.get(name, name)
        destination = Destination(found["kind"], name, found["host"], found["port"])
        return Target(destination, found["place"], found["named"])

    def _digests_of_names(self, *run: str) -> tuple[dict[str, str], bool]:
        """The ledger has only a digest of a mailbox or channel, so digest the policy's names."""
        state = self._vault.run(*run)
        with state.lock, self._vault.database.read() as tx:
            state.refresh(tx)
            row = tx.one(_EPOCH, key=state.key)
            return {state.digest("name", name): name for name in self._names}, not row or row.epoch

    def _require_same_tool(self, facts: Facts) -> None:
        old, new = (p.rule(facts.tool, facts.connector) for p in (self._current, self._new))
        if new is None or new == old:
            return
        moves = new.sink not in (None, facts.sink) and (facts.connector or facts.sink is None)
        arguments = ("destination", "files", "restore", "local")
        if moves or (old and any(getattr(old, n) != getattr(new, n) for n in arguments)):
            raise NotReplayable("the new policy gives its tool another sink or other arguments")

    def _masking(self, entry: Entry, facts: Facts) -> tuple[str, Facts] | None:
        """A model policy decides not only whether a prompt goes, but whether with originals."""
        route = self._new.routes.get(facts.model_policy)
        if facts.sink is not Sink.MODEL or route is None:
            return None
        if Sensitivity.PII in route.allow_sensitivity:
            if facts.sensitivity is Sensitivity.PII_TOKENIZED:
                return "originals_sent", facts._replace(sensitivity=Sensitivity.PII)
        elif entry.get("restored"):
            return "tokens_sent", facts._replace(sensitivity=Sensitivity.PII_TOKENIZED)
        return None

    def _overspends(self, entry: Entry, facts: Facts) -> bool:
        if entry.get("reason") == "budget_granted":
            return False
        for name, limits in self._new.budgets.counting(facts.sink).items():
            if spent := entry.get("budget", {}).get(name):
                cost = {unit: n - spent["before"][unit] for unit, n in spent["after"].items()}
                if over_budget(limits, spent["after"], cost):
                    return True
        return False


def is_decision(entry: Entry) -> bool:
    return entry["decision"] in ("allowed", "held", "refused")


def blind_spots(current: Policy, new: Policy) -> Iterator[str]:
    """The differences whose effect the ledger cannot show."""

    def tags(policy: Policy) -> dict[str, Any]:
        return {
            n: (s.fields, s.trusted) for n, s in policy.sources.items() if s.fields or s.trusted
        }

    if (current.detection, current.regions, tags(current)) != (
        new.detection,
        new.regions,
        tags(new),
    ):
        yield "Detection or field tags differ. Each send is replayed as it was masked then."
    if current.links != new.links:
        yield "`links` differs. Tokens in links count as restored or not as they were then."
    if current.default_route != new.default_route:
        yield "The default model policy differs. Each send keeps the one that it used."
    if current.budgets != new.budgets:
        yield "Budgets differ. Each send is tested against what had really been spent before it."
    if any(pattern(r).name not in ("", "*") for r in _denials(new) - _denials(current) - {"*"}):
        yield "A newly denied mailbox is matched exactly: its +tag forms are not recognised."


def _denials(policy: Policy) -> set[str]:
    rules: list[Any] = [*_tool_rules(policy), *policy.sinks.values(), policy]
    return {denied for rule in rules for denied in rule.deny}


def _rules(policy: Policy) -> set[str]:
    allowed = {name for rule in _tool_rules(policy) for name in rule.allow}
    return allowed | _denials(policy) | set(policy.links)


def _tool_rules(policy: Policy) -> list[Any]:
    connected = (rule for c in policy.connectors.values() for rule in c.tools.values())
    return [*policy.tools.values(), *connected]
