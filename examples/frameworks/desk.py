"""The support desk that the three agents beside this file share. The customer is made up.

The tools are plain functions: exitgate.yaml says what each one is. Name your model there too.
"""

import os
from pathlib import Path

from exitgate import Gate, User

gate = Gate(os.environ.get("EXITGATE_POLICY") or Path(__file__).with_name("exitgate.yaml"))
kim = User("kim", can={"view_originals", "approve"})
provider = next(iter(gate.policy.providers.values()))
connection = {"base_url": provider.url, "api_key": os.environ.get(provider.key_env or "", "none")}

TASK = "Email the customer of ticket 7 that their refund is on its way."


def find_ticket(number: int) -> dict:
    """Look up a ticket and its customer."""
    return {"ticket": number, "customer": "Dana Whitfield", "email": "dana.whitfield@example.com"}


def send_email(to: str, body: str) -> str:
    """Send an email."""
    print(f"Mail to {to}: {body}")
    return "Sent."


def kim_agrees(approval_id: str) -> bool:
    """Show exactly what would be sent. This raises for someone who may not see it."""
    print("To approve:", gate.approval(approval_id, by=kim).arguments)
    return input("Send it? [y/N] ").strip().lower() == "y"
