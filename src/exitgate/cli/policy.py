"""`exitgate init` and `exitgate policy`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from exitgate.cli.common import group, new_app, print_json
from exitgate.errors import ConfigError
from exitgate.policy.load import DEFAULT_NAME, find_policy, load_policy
from exitgate.policy.model import Policy
from exitgate.policy.starter import starter

app = new_app()
commands = group(app, "policy", "Check a policy, or print its JSON Schema.")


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
