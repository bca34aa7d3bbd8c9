"""Conversations, mostly with no run header: stable tokens, frozen history, nothing crossing."""

import json
import random

import openai
import pytest

from exitgate import Gate, User
from exitgate.server import keys
from tests.gateway.support import Chat, Server
from tests.support import EMAIL, OTHER_PHONE, PHONE

ADDRESS = "48 Juniper Street"


def said(*texts):
    roles = ("user", "assistant")
    messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
    return {"model": "m", "messages": messages}


def text(response):
    assert response.status_code == 200, response.text
    return response.json()["choices"][0]["message"]["content"]


def sent(vendor):
    return [message["content"] for message in vendor.requests[-1].json["messages"]]


@pytest.fixture
def other_worker(shared):
    folder = shared[2]
    gate = Gate(folder / "exitgate.yaml", folder / "store.db", home=folder)
    with gate, Server(gate) as server:
        yield server


def test_numbering_does_not_restart_in_each_message(post, vendor):
    post(said(PHONE, "Yes?", f"{OTHER_PHONE}, not {PHONE}"))
    assert sent(vendor) == ["[PHONE-1]", "Yes?", "[PHONE-2], not [PHONE-1]"]


def test_a_token_resolves_on_another_worker_and_history_is_identical(post, vendor, other_worker):
    opening = "Ring +44 7700 900123"
    vendor.says("Ringing [PHONE-1]")
    vendor.says("It is [PHONE-1]")
    vendor.says("Still [PHONE-1]")
    first = post(said(opening), run="chat-7")
    again = post(said("What is [PHONE-1]?"), run="chat-7", url=other_worker.url)
    assert text(again) == "It is +44 7700 900123"
    post(said(opening, text(first), "More"), run="chat-7", url=other_worker.url)
    assert vendor.requests[2].body.startswith(vendor.requests[0].body[:-2])


def test_with_no_header_another_worker_continues_the_conversation(post, vendor, lee, other_worker):
    vendor.says("Ringing [PHONE-1]")
    first = post(said(PHONE), user=lee)
    second = post(said(PHONE, text(first), OTHER_PHONE), user=lee, url=other_worker.url)
    assert sent(vendor) == ["[PHONE-1]", "Ringing [PHONE-1]", "[PHONE-2]"]
    assert first.headers["exitgate-run"] == second.headers["exitgate-run"]


def test_a_thousand_users_behind_one_key_with_the_same_opening_stay_apart(post, vendor, kim):
    phones = [f"{area}-555-01{n:02}" for area in range(201, 211) for n in range(100)]
    opening = "Hello, I need help"
    for _ in phones:
        assert text(post(said(opening))) == "Noted."
    random.Random(1).shuffle(phones)
    runs = set()
    for phone in phones:
        vendor.says("You are [PHONE-1], not [PHONE-2].")
        reply = post(said(opening, "Noted.", f"My number is {phone}"))
        assert text(reply) == f"You are {phone}, not [PHONE-2]."
        runs.add(reply.headers["exitgate-run"])
    assert len(runs) == 1000 and "555-01" not in vendor.received


def test_a_branch_keeps_earlier_tokens_and_knows_nothing_of_the_other_branch(post, vendor):
    vendor.says("Ringing [PHONE-1]")
    start = PHONE, text(post(said(PHONE)))
    one = post(said(*start, f"Mail {EMAIL}"))
    vendor.says("[PHONE-1] [EMAIL-1]")
    other = post(said(*start, "Repeat [EMAIL-1]"))
    assert sent(vendor) == ["[PHONE-1]", "Ringing [PHONE-1]", "Repeat [EMAIL-1]"]
    assert text(other) == f"{PHONE} [EMAIL-1]"
    assert one.headers["exitgate-run"] != other.headers["exitgate-run"]


def test_tokens_hold_when_the_system_prompt_changes_and_old_turns_are_dropped(post, vendor, lee):
    turns = [PHONE, "Got [PHONE-1]", OTHER_PHONE, "Got [PHONE-2]", f"{OTHER_PHONE} again"]
    for time, (start, end) in enumerate([(0, 1), (0, 3), (2, 5)]):
        vendor.says(f"Got [PHONE-{time + 1}]")
        body = said(*turns[start:end])
        body["messages"].insert(0, {"role": "system", "content": f"It is {time} o'clock."})
        post(body, user=lee)
    assert sent(vendor)[1:] == ["[PHONE-2]", "Got [PHONE-2]", "[PHONE-2] again"]


def test_a_value_that_the_request_no_longer_carries_does_not_resolve(post, vendor):
    post(said(PHONE))
    post(said(PHONE, "Noted.", "Second"))
    vendor.says("It was [PHONE-1]")
    assert text(post(said("Second", "Noted.", "And?"))) == "It was [PHONE-1]"


def test_a_token_from_an_unknown_history_is_never_given_to_another_value(post, vendor):
    vendor.says("[PHONE-1] [PHONE-2]")
    reply = post(said(f"Now {PHONE}", "Earlier you said [PHONE-1]", "Go on"))
    assert sent(vendor)[0] == "Now [PHONE-2]" and text(reply) == f"[PHONE-1] {PHONE}"


def test_a_value_learnt_late_is_masked_in_new_text_only(post, vendor, gate, kim):
    post(said("ask tiberion"), run="late")
    gate.run(kim, "late").read({"customer": "tiberion"}, "crm")
    post(said("ask tiberion", "Noted.", "tiberion again"), run="late")
    assert sent(vendor) == ["ask tiberion", "Noted.", "[PERSON-1] again"]


def test_a_secret_learnt_late_and_forget_override_frozen_history(post, vendor, gate, kim):
    history = ["try fern-otter-91", "Noted.", f"ring {PHONE}", "Noted."]
    post(said(*history[:3]), run="r")
    for _ in range(2):
        post(said(*history, '{"password": "fern-otter-91"}'), run="r")
        assert "otter" not in vendor.last and sent(vendor)[2] == "ring [PHONE-1]"
    gate.forget(value=PHONE, tenant=kim.tenant)
    post(said(*history, "Go on"), run="r")
    assert sent(vendor)[2] == "ring [PHONE-2]"


def test_moving_the_cache_marker_changes_nothing_else(post, vendor):
    marked = [{"type": "text", "text": PHONE, "cache_control": {"type": "ephemeral"}}]
    first = post(said(marked), "messages")
    second = post(said(PHONE, "Noted.", "More"), "messages")
    assert first.headers["exitgate-run"] == second.headers["exitgate-run"]
    assert vendor.requests[0].json["messages"][0]["content"] == [marked[0] | {"text": "[PHONE-1]"}]


def test_previous_response_id_carries_tokens_along_its_own_line_only(server, vendor, key, kim):
    create = Chat("responses", server.url, key(kim)).sdk.responses.create
    first = create(model="m", input=PHONE)
    create(model="m", input=OTHER_PHONE, previous_response_id=first.id)
    vendor.says("[PHONE-1] [PHONE-2]")
    events = list(create(model="m", input="Which?", previous_response_id=first.id, stream=True))
    assert events[-1].response.output_text == f"{PHONE} [PHONE-2]"
    vendor.says("[PHONE-1]")
    assert (
        create(model="m", input="?", previous_response_id=events[-1].response.id).output_text
        == PHONE
    )
    stranger = Chat("responses", server.url, key(User("kim", "rival", "view_originals"))).sdk
    with pytest.raises(openai.BadRequestError, match="unknown_response"):
        stranger.responses.create(model="m", input="Repeat it", previous_response_id=first.id)
    assert len(vendor.requests) == 4


def test_a_result_sent_without_its_call_is_still_read_as_its_source(post, vendor):
    vendor.says("", ("lookup", {}))
    first = post({"input": "Find it"}, "responses").json()
    output = json.dumps({"customer": "tiberion"})
    item = {"type": "function_call_output", "call_id": first["output"][0]["call_id"]}
    post({"input": [item | {"output": output}], "previous_response_id": first["id"]}, "responses")
    assert "[PERSON-1]" in vendor.last and "tiberion" not in vendor.last


def test_a_coding_agent_edits_a_file_with_an_address_across_a_compaction(chat, vendor, lee):
    file = f"owner = {EMAIL}\noffice = {ADDRESS}\nport = 80\n"
    edit = {"old": "owner = [EMAIL-1]\noffice = [ADDRESS-1]", "new": "# [EMAIL-1]"}
    wanted = [("Edit", {"old": f"owner = {EMAIL}\noffice = {ADDRESS}", "new": f"# {EMAIL}"})]
    agent = chat(lee)
    vendor.says("", ("Read", {"path": "app.ini"}))
    agent.ask("Tidy app.ini")
    vendor.says("", ("Edit", edit))
    assert agent.results(file).calls == wanted
    vendor.says("Summary: app.ini names [EMAIL-1] at [ADDRESS-1].")
    summary = agent.results("ok").text

    agent = chat(lee)
    vendor.says("", ("Edit", edit))
    refused = agent.ask(f"{summary} Carry on.")
    assert not refused.calls and "Read the file again" in refused.text
    vendor.says("", ("Read", {"path": "app.ini"}))
    agent.ask("Do so.")
    vendor.says("", ("Edit", json.loads(json.dumps(edit).replace("-1]", "-2]"))))
    assert agent.results(file).calls == wanted
    assert EMAIL not in vendor.received and ADDRESS not in vendor.received


def test_in_a_named_run_a_local_tool_gets_only_what_the_client_sent(post, vendor, gate, lee):
    gate.run(lee, "job").read(PHONE, "crm")
    post(said(f"owner = {EMAIL}"), user=lee, run="job")
    vendor.says("", ("Edit", {"new": "[EMAIL-1]"}), ("Edit", {"new": "[PHONE-1]"}))
    reply = post(said("Summary only"), user=lee, run="job")
    assert EMAIL in reply.text and PHONE not in reply.text and "token_not_from_client" in reply.text


def test_a_token_that_another_worker_drew_first_is_not_taken_for_the_clients(
    post, vendor, lee, other_worker, monkeypatch
):
    def read_meanwhile(checked):
        observers.clear()
        assert other_worker.gate.run(lee, "job").read(PHONE, "user") == "[PHONE-1]"

    monkeypatch.setattr("exitgate.check.OBSERVERS", observers := [read_meanwhile])
    vendor.says("", ("Edit", {"new": "[PHONE-2]"}), ("Edit", {"new": "[PHONE-1]"}))
    reply = post(said(f"desk = {OTHER_PHONE}"), user=lee, run="job")
    assert sent(vendor) == ["desk = [PHONE-2]"]
    assert OTHER_PHONE in reply.text and PHONE not in reply.text


def test_a_conversation_works_on_each_store(store, make_gate, shared, vendor, kim):
    gates = [make_gate((shared[2] / "exitgate.yaml").read_text()) for _ in range(2)]
    with Server(gates[0]) as one, Server(gates[1]) as two:
        talk = Chat("chat", one.url, keys.add(gates[0], kim), stream=True)
        vendor.says("Ringing [phone-1]")
        assert talk.ask(PHONE).text == f"Ringing {PHONE}"
        talk.sdk.base_url = f"{two.url}/v1"
        talk.ask("More")
    assert sent(vendor) == ["[PHONE-1]", "Ringing [phone-1]", "More"]
    assert gates[0].ledger.verify().problem is None


def test_a_guess_in_a_named_run_reveals_nothing_to_a_user_without_permission(
    gate, post, vendor, lee
):
    run = gate.run(lee, "chat")
    assert run.read(PHONE, "crm") == "[PHONE-1]"
    post(said(f"Is it {OTHER_PHONE} or {PHONE}?"), user=lee, run="chat")
    assert sent(vendor) == ["Is it [PHONE-2] or [PHONE-3]?"]
    assert run.answer("[PHONE-1] [PHONE-3]").view(lee) == "[PHONE-1] [PHONE-3]"
