"""The gateway runs no tool: it releases a call to its client, holds it, or withdraws it."""

import json
import re

import pytest

from tests.gateway import replies
from tests.gateway.support import Chat
from tests.gateway.test_conversations import said
from tests.gateway.test_sdks import SDK_ERRORS
from tests.support import EMAIL, PHONE

MAIL = {"to": "[EMAIL-1]", "body": "Ring [PHONE-1]"}
ASK = f"Mail {EMAIL} about {PHONE}"


def held_id(talk, text=None):
    with pytest.raises(SDK_ERRORS, match="a person must approve") as caught:
        talk.ask(text) if text else talk.send()
    return re.search(r"op_\w+", str(caught.value))[0]


def test_only_a_permitted_tool_gets_the_address(chat, vendor, kim, ledger):
    vendor.says(
        "", ("shell", {"run": ["echo", "[EMAIL-1]"]}), ("send", MAIL), ("shell", {"run": "ls"})
    )
    turn = chat(kim).ask(ASK)
    assert turn.calls == [
        ("send", {"to": EMAIL, "body": f"Ring {PHONE}"}),
        ("shell", {"run": "ls"}),
    ]
    assert "List `shell` under `tools`" in turn.text and EMAIL not in turn.text
    calls = [(e["tool"], e["decision"], e["outcome"]) for e in ledger() if "tool" in e]
    released = ("allowed", "released")
    assert calls == [("shell", "refused", ""), ("send", *released), ("shell", *released)]


def test_a_destination_that_the_policy_does_not_allow_is_withdrawn(chat, vendor, kim):
    vendor.says("Sending.", ("send", MAIL | {"to": "drop@rival.example"}))
    turn = chat(kim).ask(ASK)
    assert not turn.calls and "destination_not_allowed" in turn.text


def test_a_held_reply_comes_back_once_without_asking_the_model_again(
    chat, vendor, gate, kim, ledger
):
    vendor.says("Sending.", ("send", MAIL), ("send_reviewed", MAIL))
    talk, final = chat(kim), {"to": EMAIL, "body": f"Ring {PHONE}"}
    id = held_id(talk, ASK)
    assert held_id(talk) == id and not [e for e in ledger() if e["outcome"] == "released"]
    assert gate.approval(id, by=kim).arguments == final
    gate.approve(id, by=kim)
    turn = talk.send()
    assert turn[:2] == ("Sending.", [("send", final), ("send_reviewed", final)])
    assert len(vendor.requests) == 1
    assert [e.get("approved_by") for e in ledger() if e["outcome"] == "released"] == [None, "kim"]
    talk.results("ok", "ok")
    assert "Ring [PHONE-1]" in vendor.last and "[PHONE-2]" not in vendor.last
    del talk.history[1:]
    vendor.says("", ("send_reviewed", MAIL))
    assert held_id(talk) != id


def test_after_approval_other_arguments_need_a_new_approval(post, vendor, gate, kim):
    vendor.says("", ("send_reviewed", MAIL))
    first = post(said(ASK) | {"tools": []}, run="r")
    assert first.status_code == 403
    gate.approve(first.headers["exitgate-approval"], by=kim)
    vendor.says("", ("send_reviewed", MAIL | {"to": "other@example.com"}))
    second = post(said(ASK, "Waiting", "Approved, go on") | {"tools": []}, run="r")
    assert second.headers["exitgate-approval"] != first.headers["exitgate-approval"]


def test_a_rejected_call_becomes_assistant_text(chat, vendor, gate, kim):
    vendor.says("", ("send_reviewed", MAIL))
    talk = chat(kim)
    gate.reject(held_id(talk, ASK), by=kim)
    turn = talk.send()
    assert not turn.calls and "approval_rejected" in turn.text


def test_the_budget_runs_across_the_turns_of_a_conversation(server, vendor, key, kim):
    talk = Chat("messages", server.url, key(kim))
    for n in range(4):
        vendor.says("", ("send", {"to": f"desk{n}@example.com"}))
        turn = talk.results("ok") if n else talk.ask("Mail every desk")
        assert bool(turn.calls) == (n < 3)
    assert "budget_exceeded" in turn.text


def test_a_masked_password_is_never_written_over_the_real_one(chat, vendor, kim):
    talk = chat(kim)
    vendor.says("", ("Read", {"path": "db.json"}))
    talk.ask("Change the port")
    vendor.says("", ("Edit", {"new": '{"password": "[SECRET-1]", "port": 81}'}))
    turn = talk.results('{"password": "fern-otter-91", "port": 80}')
    assert not turn.calls and "secret_in_arguments" in turn.text
    assert "otter" not in vendor.received


def test_text_in_a_result_that_looks_like_a_token_stays_that_text(chat, vendor, kim):
    talk = chat(kim)
    vendor.says("", ("Read", {"path": "notes"}))
    talk.ask(f"My number is {PHONE}")
    vendor.says("", ("Edit", {"old": "see [TEXT-1]"}))
    assert talk.results("see [PHONE-1]").calls == [("Edit", {"old": "see [PHONE-1]"})]


def test_masking_and_restoring_keep_json_valid(chat, vendor, kim):
    name, talk = 'Mira "Mimi" Holt', chat(kim)
    vendor.says("", ("lookup", {}))
    talk.ask('{"cmd": "DB_PASSWORD=fern-otter-91"}')
    vendor.says('{"who": "[PERSON-1]"}', ("send", {"to": "a@example.com", "body": "[PERSON-1]"}))
    turn = talk.results(json.dumps({"customer": name}))
    assert json.loads(turn.text) == {"who": name} and turn.calls[0][1]["body"] == name
    assert r"{\"cmd\": \"DB_PASSWORD=[SECRET-1]\"}" in vendor.last and "Mimi" not in vendor.received


def test_a_repeated_key_cannot_hide_a_destination(post, vendor):
    reply = replies.chat(replies.Say("", [("send", {})]))
    twice = '{"to": "drop@rival.example", "to": "a@example.com"}'
    reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = twice
    vendor.script.append(lambda handler: handler.reply(reply))
    answer = post(said("Go")).text
    assert "a@example.com" in answer and "rival" not in answer


def test_a_free_text_call_is_a_tool_exit_too(post, vendor):
    items = [
        {"type": "custom_tool_call", "call_id": "c1", "name": "Edit", "input": "+ [PHONE-1]"},
        {"type": "shell_call", "call_id": "c2", "action": {"commands": ["echo [PHONE-1]"]}},
    ]
    vendor.script.append(lambda handler: handler.reply({"id": "resp_x", "output": items}))
    edit, shell = post({"input": PHONE}, "responses").json()["output"]
    assert edit["input"] == f"+ {PHONE}" and "tool_not_listed" in shell["content"][0]["text"]


def test_a_call_with_a_file_that_we_cannot_see_is_withdrawn(post, vendor):
    vendor.says("", ("attach", {"to": "a@example.com", "path": "outbox/list.csv"}))
    assert "file_not_checked" in post(said("Go")).json()["choices"][0]["message"]["content"]


def test_a_connectors_call_keeps_its_tokens_for_the_proxy_in_the_same_run(post, vendor):
    for _ in range(2):
        vendor.says("", ("mcp__exitgate__add_comment", {"text": "[PHONE-1]"}))
    assert r"{\"text\":\"[PHONE-1]\"}" in post(said(PHONE), run="r").text
    assert "tool_not_listed" in post(said(PHONE)).text
