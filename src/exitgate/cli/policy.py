"""`exitgate init` and `exitgate policy`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from exitgate.cli.common import (
    JsonOption,
    PolicyOption,
    TenantOption,
    group,
    new_app,
    open_gate,
    print_json,
    print_table,
    visible,
)
from exitgate.errors import ConfigError
from exitgate.policy.load import DEFAULT_NAME, find_policy, load_policy
from exitgate.policy.model import Policy
from exitgate.policy.starter import starter

app = new_app()
commands = group(
    app, "policy", "Check a policy, replay the ledger under it, or explain a decision."
)


@app.command()
def init(
    path: Annotated[Path, typer.Argument()] = Path(DEFAULT_NAME),
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write a short, commented policy."""
    try:
        with path.open("w" if force else "x", encoding="utf-8") as file:
            file.write(starter())
    except FileExistsError:
        raise ConfigError(f"{path} exists already. --force replaces it.") from None
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
    print(f"Wrote {path}.")


@commands.command()
def check(
    path: Annotated[Path | None, typer.Argument(help="Default: the policy in use.")] = None,
) -> None:
    """Load a policy, and say what is wrong with it or what it holds."""
    from exitgate.rules import build_rules

    found = find_policy(path)
    policy = load_policy(found)
    build_rules(policy)
    print(f"{found.name if found else 'The built-in policy'} is valid, version {policy.version}.")
    for section in "providers", "model_policies", "sources", "tools", "connectors":
        print(f"  {section}: {', '.join(getattr(policy, section)) or 'none'}")
    for name, provider in policy.providers.items():
        if provider.key_env and not os.environ.get(provider.key_env):
            print(f"Note: provider {name} needs {provider.key_env}, which is not set here.")


@commands.command()
def schema() -> None:
    """Print the policy's JSON Schema, for editors."""
    print_json(Policy.model_json_schema())


@commands.command()
def replay(
    new: Annotated[Path, typer.Argument(help="The policy to try.")],
    tenant: TenantOption = None,
    since: Annotated[str | None, typer.Option(help="A date, a time (UTC), or `7d` ago.")] = None,
    as_json: JsonOption = False,
    policy: PolicyOption = None,
) -> None:
    """Say which recorded decisions a new policy would change. Exit status 1 if any."""
    from exitgate.cli.ledger import progress
    from exitgate.evidence.filters import Filter, scan
    from exitgate.evidence.replay import Replayer, blind_spots

    tried, wanted = load_policy(new.absolute()), Filter.of(tenant=tenant, since=since)
    gate = open_gate(policy)
    with progress(gate.ledger, "Replaying") as reached:
        replayer = Replayer(gate.services.vault, gate.policy, tried)
        result = replayer.replay(scan(gate.ledger, wanted), reached)
    notes = list(blind_spots(gate.policy, tried))
    changes: list[dict[str, Any]] = [
        change._asdict() | {"count": count, "examples": result.examples[change]}
        for change, count in result.changes.most_common()
    ]
    if as_json:
        counts = {"replayed": result.replayed, "changed": result.changes.total()}
        print_json(counts | {"changes": changes, "not_replayed": result.skipped, "notes": notes})
        raise typer.Exit(1 if changes else 0)
    print(f"{result.changes.total():,} of {result.replayed:,} replayed decisions would change.")
    if changes:
        names = "count", "sink", "target", "was", "now", "now_reason"
        rows = ([*map(change.get, names), change["examples"][0]] for change in changes)
        print()
        print_table(("count", "sink", "target", "was", "would be", "why", "example"), rows, "")
    for why, count in result.skipped.most_common():
        print(f"Not replayed, {count:,}: {visible(why)}.")
    for note in notes:
        print(f"Note: {note}")
    raise typer.Exit(1 if changes else 0)


@commands.command()
def explain(
    operation: str,
    tenant: TenantOption = None,
    as_json: JsonOption = False,
    policy: PolicyOption = None,
) -> None:
    """Say why an operation was allowed, held or refused, and by which rule."""
    from exitgate.evidence import explain as evidence

    gate = open_gate(policy)
    entries = evidence.entries_of(gate.ledger, operation.strip(), tenant)
    story = evidence.explain(gate.services.vault, gate.policy, entries)
    if as_json:
        print_json(story)
        return
    lines = [f"{story['operation']}: {story['target']}", "", *map(_step, story["steps"])]
    lines += ["", *(f"  {name:<20}{text}" for name, text in story["facts"].items()), ""]
    lines += [f"{name}: {rule}" for name, rule in story["rules"].items()]
    if story["rules"] and not story["same_policy"]:
        lines.append("These are today's rules. The policy has changed since.")
    print(visible("\n".join([*lines, story["today"]]).strip()))


def _step(step: dict[str, Any]) -> str:
    wording = {"by": " by {}", "reason": ": {}", "place": " at {}"}
    what = "".join(form.format(step[name]) for name, form in wording.items() if step[name])
    outcome = step["outcome"] and f"Outcome: {step['outcome']}."
    return " ".join(
        filter(None, [step["time"], f"{step['decision']}{what}.", step["why"], outcome])
    )
