"""`exitgate keys`."""

from typing import Annotated

import typer

from exitgate.cli.common import (
    JsonOption,
    PolicyOption,
    group,
    new_app,
    open_gate,
    print_json,
    print_table,
)
from exitgate.errors import ConfigError
from exitgate.server import keys
from exitgate.store.ledger import timestamp
from exitgate.users import PERMISSIONS, User

app = new_app()
commands = group(app, "keys", "The keys that callers of the server use.")


@commands.command()
def add(
    user: str,
    tenant: Annotated[str, typer.Option(help="The user's tenant.")] = "default",
    can: Annotated[list[str] | None, typer.Option(help=f"Any of {','.join(PERMISSIONS)}.")] = None,
    model_policy: Annotated[
        list[str] | None, typer.Option(help="Those it may select. Default: only the default one.")
    ] = None,
    policy: PolicyOption = None,
) -> None:
    """Make a key, and print only that. It cannot be shown again."""
    print(keys.add(open_gate(policy), User(user, tenant, _split(can)), _split(model_policy)))


@commands.command("list")
def list_keys(as_json: JsonOption = False, policy: PolicyOption = None) -> None:
    """List the keys by id, oldest first."""
    found = [
        {
            "id": key.id,
            "user": key.user.name,
            "tenant": key.user.tenant,
            "can": sorted(key.user.can),
            "model_policies": list(key.model_policies),
            "created": timestamp(key.created),
        }
        for key in keys.listed(open_gate(policy))
    ]
    if as_json:
        print_json(found)
        return
    rows = ([",".join(v) if isinstance(v, list) else v for v in key.values()] for key in found)
    print_table(list(found[0]) if found else [], rows, "No keys. Make one: exitgate keys add USER")


@commands.command()
def revoke(
    id: Annotated[str, typer.Argument(help="The key's id, or the key.")],
    policy: PolicyOption = None,
) -> None:
    """Stop a key from working, at once and on every worker."""
    if not keys.revoke(open_gate(policy), id):
        raise ConfigError("There is no such key. See: exitgate keys list")
    print("Revoked.")


def _split(options: list[str] | None) -> list[str]:
    return ",".join(options or ()).replace(",", " ").split()
