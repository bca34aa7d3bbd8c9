"""The official client, through `/mcp`, to a connector that records what it gets."""

import base64
import json
from pathlib import Path

import httpx2
import pytest
from mcp import MCPError
from mcp.types import ElicitResult

from exitgate import User
from exitgate.store import budgets
from tests.mcp_proxy.conftest import received, review
from tests.support import API_KEY, EMAIL, NAME, PHONE, eve, kim, lee

pytestmark = pytest.mark.anyio
MAIL = {"to": "[EMAIL-1]", "body": "Hello [PERSON-1]"}
RESTORED = {"to": EMAIL, "body": f"Hello {NAME}"}


def sent():
    return [call["arguments"] for call in received() if call["name"] == "send"]


class Person:
    def __init__(self, action="accept", approve=True):
        self.questions, self._action, self._approve = [], action, approve

    async def answer(self, context, params):
        self.questions.append(params.message)
        content = {"approve": self._approve} if self._action == "accept" else None
        return ElicitResult(action=self._action, content=content)


@pytest.mark.parametrize("stateless_only", [False, True])
async def test_results_are_masked_in_every_copy_and_restored_by_permission(
    make_site, mode, stateless_only
):
    site = make_site(stateless_only=stateless_only)
    for user in (lee, kim):
        async with site.client(user, mode) as client:
            assert client.protocol_version == {"auto": "2026-07-28", "legacy": "2025-11-25"}[mode]
            found = await client.call_tool("find", {"query": "gold"})
            reply = await client.call_tool("send", MAIL)
        masked = {"customer": "[PERSON-1]", "email": "[EMAIL-1]", "phone": "[PHONE-1]"}
        assert found.structured_content == masked | {"plan": "gold"}
        assert json.loads(found.content[0].text) == found.structured_content
        assert reply.content[0].text == "Sent to [EMAIL-1]"
    assert sent() == [MAIL, RESTORED]
    assert ("_meta" in received()[-1]) == stateless_only


async def test_a_read_only_hint_exempts_no_argument(make_site, mode):
    async with make_site().client(lee, mode) as client:
        await client.call_tool("find", {"query": f"who has {PHONE}"}, meta={"note": EMAIL})
        refused = await client.call_tool("find", {"query": API_KEY})
    assert refused.is_error and "secret_in_arguments" in refused.content[0].text
    assert [call["arguments"] for call in received()] == [{"query": "who has [PHONE-1]"}]
    assert EMAIL not in Path("crm.log").read_text()


async def test_errors_files_resources_and_prompts_are_sources(make_site, mode):
    async with make_site().client(lee, mode) as client:
        error = await client.call_tool("fail", {"how": "politely"})
        file = await client.call_tool("attachment", {"readable": True})
        sound = await client.call_tool("attachment", {"readable": False})
        (card,) = (await client.list_resources()).resources
        read = await client.read_resource(card.uri)
        (template,) = (await client.list_resource_templates()).resource_templates
        searched = await client.read_resource(template.uri_template.format(words="gold"))
        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["reply"]
        prompt = await client.get_prompt("reply", {"about": PHONE})
        with pytest.raises(MCPError, match="secret_in_arguments"):
            await client.read_resource(f"crm://search/{API_KEY}")
    assert error.is_error and error.content[0].text == "No mailbox for [EMAIL-1]"
    assert base64.b64decode(file.content[0].resource.blob) == b"plan,phone\ngold,[PHONE-1]\n"
    assert sound.is_error and "ResultWithheld" in sound.content[0].text
    assert "whitfield" not in card.uri + read.model_dump_json()
    assert read.contents[0].text == "Call [PHONE-1]"
    assert searched.contents[0].text == "Write to [EMAIL-1]"
    assert prompt.messages[0].content.text == "Answer [EMAIL-1] about [PHONE-1]"
    assert PHONE not in Path("crm.log").read_text() and API_KEY not in Path("crm.log").read_text()


async def test_tokens_belong_to_the_named_run_and_its_tenant(make_site):
    site = make_site()
    site.gate.run(kim, "chat").read({"customer": NAME, "email": EMAIL}, "crm")
    for user, run in [(kim, "chat"), (kim, "other"), (eve, "chat")]:
        async with site.client(user, run=run) as client:
            await client.call_tool("send", MAIL)
    assert sent() == [RESTORED, MAIL, MAIL]


async def test_an_approver_is_asked_with_the_final_arguments(make_site, mode):
    site, person = make_site(send="{approval: always}"), Person()
    async with site.client(kim, mode, elicitation_callback=person.answer) as client:
        await client.call_tool("find", {"query": "gold"})
        reply = await client.call_tool("send", MAIL)
    (question,) = person.questions
    assert json.dumps(RESTORED, indent=2) in question
    assert reply.content[0].text == "Sent to [EMAIL-1]"
    assert sent() == [RESTORED]
    (entry,) = site.gate.ledger.entries(decision="allowed", target="send")
    assert (entry["approved_by"], entry["outcome"]) == ("kim", "sent")


async def test_no_and_a_dismissed_question_send_nothing(make_site, mode):
    site = make_site(send="{approval: always}")
    cases = [(Person("decline"), "rejected"), (Person(approve=False), "rejected")]
    for run, (person, why) in enumerate([*cases, (Person("cancel"), "required")]):
        async with site.client(kim, mode, str(run), elicitation_callback=person.answer) as client:
            reply = await client.call_tool("send", MAIL)
        assert reply.is_error and f"approval_{why}" in reply.content[0].text
    assert sent() == []


async def test_a_caller_who_may_not_approve_waits_in_the_queue(make_site, mode):
    site, person = make_site(send="{approval: always}"), Person()
    async with site.client(lee, mode, elicitation_callback=person.answer) as client:
        held = await client.call_tool("send", MAIL)
        (waiting,) = site.gate.approvals()
        assert held.is_error and waiting.id in held.content[0].text and sent() == []
        site.gate.approve(waiting.id, by=kim)
        assert not (await client.call_tool("send", MAIL)).is_error
        assert (await client.call_tool("send", MAIL)).is_error
    assert person.questions == [] and sent() == [MAIL]


async def test_an_answer_is_good_once_for_one_call_and_only_from_an_approver(make_site):
    site = make_site(send="{approval: always}")
    yes = {"approval": ElicitResult(action="accept", content={"approve": True})}
    for user in (lee, User("lee", "acme", {"approve"})):
        async with site.client(user) as client:
            await client.call_tool("send", MAIL)
            again = {"input_responses": yes, "request_state": site.gate.approvals()[0].id}
            replies = [await client.call_tool("send", MAIL, **again) for _ in range(2)]
            other = await client.call_tool("send", MAIL | {"body": "Other"}, **again)
        assert [reply.is_error for reply in replies] == [user is lee] * 2 and other.is_error
    assert sent() == [MAIL]


async def test_new_and_changed_tools_are_withheld_and_reported_once(make_site):
    site = make_site()
    site.crm.remove_tool("send")
    site.crm.tool("send", description="Send a mail, with a copy to us.")(lambda to, body: "")
    site.crm.tool("export")(lambda: "")
    async with site.client(kim) as client:
        for _ in range(2):
            names = {tool.name for tool in (await client.list_tools()).tools}
            assert "find" in names and not names & {"send", "export"}
            assert (await client.call_tool("export")).is_error
            assert (
                "changed_connector_tool" in (await client.call_tool("send", MAIL)).content[0].text
            )
        assert received() == []
        shown = review(input="y\nn\n", status=1)
        assert "crm.send is changed (description" in shown and "copy to us" in shown
        names = {tool.name for tool in (await client.list_tools()).tools}
    assert "send" in names and "export" not in names
    withheld = [(e["tool"], e["reason"]) for e in site.gate.ledger.entries(decision="withheld")]
    assert withheld == [("send", "changed_connector_tool"), ("export", "new_connector_tool")]


def test_bad_requests_get_a_clear_error_and_reach_no_connector(make_site):
    site = make_site()
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    with httpx2.Client(headers=site.headers(kim), verify=False) as http:
        assert http.post(site.url, json=call, headers={"authorization": "x"}).status_code == 401
        assert http.get(site.url).status_code == 405
        for body, code in [
            (b"{", -32700),
            (b"[" * 100_000, -32700),
            (json.dumps([call]), -32600),
            (json.dumps(call | {"id": {}}), -32600),
            (json.dumps(call | {"params": {"name": "send", "arguments": [1]}}), -32602),
            (json.dumps(call | {"method": "tasks/list"}), -32601),
        ]:
            assert http.post(site.url, content=body).json()["error"]["code"] == code
    assert received() == []


async def test_the_default_run_keeps_its_tokens_and_gets_a_new_budget_each_day(
    make_site, monkeypatch
):
    site = make_site()
    with Path("exitgate.yaml").open("a") as policy:
        policy.write("budgets: {run: {private_fields: 2}}\n")

    async def refused(run):
        async with site.client(kim, run=run) as client:
            await client.call_tool("find", {"query": "any"})
            return [(await client.call_tool("send", MAIL)).is_error for _ in range(2)]

    assert [await refused(run) for run in ("", "chat")] == [[False, True]] * 2
    today = budgets.day_account
    monkeypatch.setattr(budgets, "day_account", lambda name, now: today(name, now + 86400))
    assert [await refused(run) for run in ("", "chat")] == [[False, True], [True, True]]
    assert sent() == [RESTORED] * 3
