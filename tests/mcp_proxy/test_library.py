"""`run.call("connector.tool", ...)`, and what becomes of a call when its connector fails."""

import json
import sys
from pathlib import Path

import pytest

from exitgate import ApprovalRequired, ConfigError, EgressPolicyError, OutcomeUnknown, ToolError
from exitgate.exits.connector.names import distinct
from exitgate.policy.entries import add_connector_tools
from exitgate.policy.load import load_policy
from tests.mcp_proxy import crm
from tests.mcp_proxy.conftest import POLICY, received, review, serving
from tests.mcp_proxy.test_http import MAIL, RESTORED, sent
from tests.support import kim


def test_a_held_call_is_resumed_once_by_another_gate(make_site, make_gate):
    site = make_site(send="{approval: always}")
    run = site.gate.run(kim, "job")
    assert run.call("crm.find", {"query": "gold"})["email"] == "[EMAIL-1]"
    with pytest.raises(ApprovalRequired) as held:
        run.call("crm.send", MAIL)
    site.gate.approve(held.value.approval_id, by=kim)
    later = make_gate().run(kim, "job")
    for _ in range(2):
        assert later.resume(held.value.approval_id) == {"result": "Sent to [EMAIL-1]"}
    assert sent() == [RESTORED]


def test_an_entry_can_name_a_recipient_rule(make_site):
    run = make_site(send="{sink: notify, destination: to, allow: ['*@example.com']}").gate.run(kim)
    with pytest.raises(EgressPolicyError, match="destination_not_allowed"):
        run.call("crm.send", {"to": "x@example.net", "body": "Hello"})
    assert sent() == []


def test_nothing_is_called_before_a_review_even_with_an_entry(make_site):
    with pytest.raises(EgressPolicyError, match="new_connector_tool"):
        make_site(reviewed=False).gate.run(kim).call("crm.send", MAIL)
    assert received() == []


def test_a_call_with_no_answer_is_unknown_and_never_repeated(make_gate):
    command = json.dumps([sys.executable, crm.__file__, "crm.log"])
    gate = make_gate(POLICY.format(address=f"command: {command}", send="{}"))
    review("--yes")
    run = gate.run(kim)
    with pytest.raises(ToolError, match=r"No mailbox for \[EMAIL-1\]"):
        run.call("crm.fail", {"how": "politely"})
    for how in ("inside", "inside", "crash", "crash"):
        with pytest.raises(OutcomeUnknown) as error:
            run.call("crm.fail", {"how": how})
        assert crm.EMAIL not in str(error.value)
    assert [call["arguments"]["how"] for call in received()] == ["politely", "inside", "crash"]
    assert run.call("crm.find", {"query": "gold"})["plan"] == "gold"


def test_a_server_that_restarts_is_found_again_and_one_that_hangs_times_out(make_gate):
    with serving(crm.build("crm.log").streamable_http_app()) as url:
        run = make_gate(POLICY.format(address=f"url: {url}\n    timeout: 1s", send="{}")).run(kim)
        review("--yes")
        run.call("crm.find", {"query": "gold"})
    with pytest.raises(Exception, match="cannot be reached"):
        run.call("crm.send", MAIL)
    port = int(url.removesuffix("/mcp").rpartition(":")[2])
    with serving(crm.build("crm.log").streamable_http_app(), port):
        run.call("crm.send", MAIL)
        with pytest.raises(OutcomeUnknown):
            run.call("crm.fail", {"how": "hang"})
    assert sent() == [RESTORED]


def test_a_connector_that_cannot_start_says_why(make_gate):
    gate = make_gate("connectors: {crm: {command: [no-such-program]}}")
    assert "cannot start no-such-program" in review("--yes", status=1)
    with pytest.raises(EgressPolicyError, match="connector_unavailable"):
        gate.run(kim).call("crm.find", {})


def test_a_name_that_two_connectors_use_gets_a_prefix():
    offered = distinct({"a": ["find", "send"], "b": ["find"]})
    assert offered == {"send": ("a", "send"), "a__find": ("a", "find"), "b__find": ("b", "find")}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "entry",
    [
        "{command: x}  # note",
        "{command: [x], tools: {}}  # note",
        "{command: [x], tools: {old: {}}}  # note",
        "\n    command: x  # note",
        "\n    command:\n    - x  # note\n",
        "\n    tools:  # note\n    command: x",
        "\n    tools: {}\n    command: x  # note",
        "\n    command: x\n    tools:\n        old:  # note\n",
    ],
)
def test_review_adds_entries_to_any_layout_and_keeps_comments(entry, newline):
    path = Path("exitgate.yaml").absolute()
    text = f"\ufeff# 정책\nconnectors:\n  crm: {entry}\nregions: [NO]"
    path.write_bytes(text.replace("\n", newline).encode())
    odd = "x: {}}\nlinks: ['*'] #"
    add_connector_tools(path, "crm", {"send": {"approval": "always"}, odd: {}})
    policy = load_policy(path)
    assert policy.rule("send", "crm").approval == "always" and policy.rule(odd, "crm")
    assert policy.links == () and "# note" in path.read_text() and "# 정책" in path.read_text()


def test_a_policy_that_cannot_be_edited_safely_is_left_alone():
    path = Path("exitgate.yaml").absolute()
    path.write_text(text := "connectors: {a: &same {command: x}, b: *same}")
    with pytest.raises(ConfigError, match=r"Add this under `connectors\.a\.tools`"):
        add_connector_tools(path, "a", {"send": {}})
    assert path.read_text() == text


OLD_SERVER = r"""
import json, sys
print("Starting up...", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    pages = {None: {"tools": [], "nextCursor": "2"}, "2": {"tools": [{"name": "echo"}]}}
    result = {
        "initialize": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}},
        "notifications/initialized": None,
        "tools/list": pages[params.get("cursor")],
        "tools/call": {"content": [], "structuredContent": params.get("arguments")},
    }[request["method"]]
    if result:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def test_an_old_server_with_a_banner_and_pages_gets_unusual_values_exactly(make_gate):
    Path("old.py").write_text(OLD_SERVER)
    gate = make_gate(json.dumps({"connectors": {"old": {"command": [sys.executable, "old.py"]}}}))
    review("--yes")
    arguments = {"wei": 10**25 + 1, "self": "cut \ud83d", "a b": [None, 1.5, {"data": "x"}]}
    assert gate.run(kim).call("old.echo", arguments) == arguments
    arguments = {"long": "refund " * 30_000}
    assert gate.run(kim).call("old.echo", arguments) == arguments
