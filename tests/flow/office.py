import textwrap
from pathlib import Path

import pytest

from exitgate import ApprovalRequired, EgressPolicyError

POLICY = """
sources:
  crm: {labels: [TENANT_PRIVATE], fields: {token: SECRET}}
  web: {labels: [UNTRUSTED_EXTERNAL]}
tools:
  send: {allow: ["*@example.com"], approval: never}
  ask: {allow: ["*@example.com"], approval: always, credential_env: MAIL_LOGIN}
"""
TO = "ops@example.com"


class Office:
    """`sent` is what the receiver got. `then` runs inside the tool, after it has sent."""

    def __init__(self, gate):
        self.gate, self.sent, self.then = gate, [], lambda: None

        def deliver(to: str, body: str, file: str | None = None) -> str:
            self.sent.append((to, body, Path(file).read_text()) if file else (to, body))
            self.then()
            return f"message {len(self.sent)}"

        self.send = gate.tool(deliver, name="send", sink="notify", files="file")
        self.ask = gate.tool(deliver, name="ask", sink="notify", files="file")

    def held(self, *args, **kwargs):
        with pytest.raises(ApprovalRequired) as caught:
            self.ask(*args, **kwargs)
        return caught.value.approval_id


def add_to_policy(text):
    Path("exitgate.yaml").write_text(POLICY + textwrap.dedent(text))


def refused(call, *args, **kwargs):
    with pytest.raises(EgressPolicyError) as caught:
        call(*args, **kwargs)
    return caught.value
