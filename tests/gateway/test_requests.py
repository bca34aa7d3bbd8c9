"""What reaches the vendor of a request, and what comes back when it goes wrong."""

import base64
import io
import json
import logging
import socket
import threading

import docx
import pytest

from exitgate import User
from exitgate.server import keys
from tests.gateway import replies
from tests.gateway.support import HTTP, VENDOR_KEY, until
from tests.gateway.test_conversations import said, text
from tests.support import API_KEY, CARD, EMAIL, PHONE, stored_bytes

ARGUMENTS = json.dumps({"to": EMAIL})
LETTER = base64.b64encode(f"Dear desk, write to {EMAIL}.".encode()).decode()
UNKNOWN = {"new_field": {"id": EMAIL, EMAIL: [1, EMAIL]}, EMAIL: True}
EVERYWHERE = {
    "chat": {
        "user": EMAIL,
        "prediction": {"type": "content", "content": EMAIL},
        "metadata": {"who": EMAIL},
        "stop": [EMAIL],
        "tools": [{"type": "function", "function": {"name": "f", "description": EMAIL}}],
        "messages": [
            {"role": "user", "name": EMAIL, "content": [{"type": "text", "text": EMAIL}]},
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": EMAIL, "function": {"name": "f", "arguments": ARGUMENTS}}],
            },
            {"role": "tool", "tool_call_id": "c", "content": ARGUMENTS, **UNKNOWN},
        ],
    },
    "responses": {
        "instructions": EMAIL,
        "safety_identifier": EMAIL,
        "prompt": {"id": "p", "variables": {"who": EMAIL}},
        "input": [
            {"type": "function_call", "call_id": "c", "name": "f", "arguments": ARGUMENTS},
            {"type": "function_call_output", "call_id": "c", "output": EMAIL},
            {"type": "shell_call_output", "call_id": "d", "output": [{"stdout": EMAIL}]},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": EMAIL}]},
            {"type": "next_years_item", **UNKNOWN},
        ],
    },
    "messages": {
        "system": [{"type": "text", "text": EMAIL}],
        "metadata": {"user_id": EMAIL},
        "messages": [
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": EMAIL, "signature": "c2ln"},
                    {"type": "tool_use", "id": "c", "name": "f", "input": {"type": EMAIL}},
                ],
            },
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "content": [{"type": "text", "text": EMAIL}]},
                    {"type": "document", "title": EMAIL, "source": {"type": "text", "data": EMAIL}},
                ],
            },
        ],
    },
    "gemini": {
        "system_instruction": {"parts": [{"text": EMAIL}]},
        "labels": {"who": EMAIL},
        "contents": [
            {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {"to": EMAIL}}}]},
            {"parts": [{"function_response": {"name": "f", "response": {"id": EMAIL}}, **UNKNOWN}]},
        ],
    },
}


def attaching(api, data):
    uri, ask = f"data:text/plain;base64,{data}", f"Tidy this for {EMAIL}"
    if api == "gemini":
        parts = [{"text": ask}, {"inlineData": {"mimeType": "text/plain", "data": data}}]
        return {"contents": [{"parts": parts}]}
    file = {
        "chat": {"type": "file", "file": {"filename": "letter.txt", "file_data": uri}},
        "responses": {"type": "input_file", "filename": "letter.txt", "file_data": uri},
        "messages": {"type": "document", "source": {"type": "base64", "data": data}},
    }[api]
    message = {"role": "user", "content": [{"type": "text", "text": ask}, file]}
    return {"input" if api == "responses" else "messages": [message]}


def test_a_value_is_in_no_field_and_the_shape_is_kept(api, post, vendor):
    body = EVERYWHERE[api] | UNKNOWN | {"temperature": 0.5, "seed": 2025550143}
    for _ in range(2):  # fresh, then frozen
        assert post(body, api, run="r").status_code == 200
        assert vendor.requests[-1].json == json.loads(json.dumps(body).replace(EMAIL, "[EMAIL-1]"))
    assert vendor.requests[0].body == vendor.requests[1].body


def test_a_number_in_an_unknown_field_is_checked(post, vendor):
    post(said("Hi") | {"phone": 2025550143, "max_tokens": 2025550})
    assert "2025550143" not in vendor.last and vendor.requests[0].json["max_tokens"] == 2025550


def test_an_attachment_is_masked_with_the_runs_tokens(api, post, vendor):
    post(attaching(api, LETTER), api)
    assert base64.b64encode(b"Dear desk, write to [EMAIL-1].").decode() in vendor.last


@pytest.mark.parametrize("data", ["AAECA/8AgIGC", "not base64!"])
def test_an_unreadable_attachment_is_refused(api, post, vendor, data):
    assert post(attaching(api, data), api).status_code in (400, 403) and not vendor.requests


@pytest.mark.parametrize(
    ("api", "more"),
    [
        ("chat", {"web_search_options": {}}),
        ("chat", said([{"type": "image_url", "image_url": {"url": "https://a.example/p.png"}}])),
        ("responses", {"tools": [{"type": "mcp", "server_url": "https://a.example"}]}),
        ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}),
        ("responses", {"input": [{"content": [{"type": "input_file", "file_id": "file-1"}]}]}),
        ("responses", {"conversation": "conv_1"}),
        ("messages", {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
        ("messages", {"mcp_servers": [{"url": "https://a.example"}]}),
        ("gemini", {"tools": [{"googleSearch": {}}]}),
        ("gemini", {"tools": {"url_context": {}}}),
    ],
)
def test_the_vendors_own_tools_are_refused(post, vendor, ledger, api, more):
    assert "vendor_tools" in post(more, api).text and not vendor.requests
    assert ledger()[0]["reason"] == "vendor_tool_not_allowed"


def test_a_model_policy_allows_a_vendor_tool_and_turns_storing_off(post, vendor):
    body = {"input": "Hi", "tools": [{"type": "web_search_preview"}], "store": True}
    post(body | {"prompt_cache_retention": "24h"}, "responses", model_policy="oa")
    post(said("Hi"), model_policy="oa")
    post(said("Hi"))
    assert [seen.json.get("store") for seen in vendor.requests] == [False, False, None]
    assert "24h" not in vendor.received


def test_a_model_that_may_see_originals_answers_only_permitted_users(post, vendor, lee):
    vendor.says("It ends in 0143")
    assert text(post(said(PHONE), model_policy="originals")) == "It ends in 0143"
    assert PHONE in vendor.last
    for stream in (False, True):
        vendor.says("It ends in 0143")
        vendor.says("", ("note", {"text": "It ends in 0143"}))
        for _ in range(2):
            refused = post(said(PHONE) | {"stream": stream}, user=lee, model_policy="originals")
            assert "derived_from_originals" in refused.text and "ends in" not in refused.text


def test_offsets_follow_the_text_and_logprobs_do_not_repeat_it(post, vendor):
    reply = replies.chat(replies.Say("[PHONE-1] is listed"))
    note = {"url_citation": {"start_index": 13, "end_index": 19, "url": "https://a.example"}}
    reply["choices"][0]["message"]["annotations"] = [note]
    reply["choices"][0]["logprobs"] = {"content": [{"token": "[PH"}]}
    vendor.script.append(lambda handler: handler.reply(reply))
    choice = post(said(PHONE)).json()["choices"][0]
    cited = choice["message"]["annotations"][0]["url_citation"]
    assert choice["message"]["content"][cited["start_index"] : cited["end_index"]] == "listed"
    assert choice["logprobs"] is None


def test_a_vendors_error_passes_through_masked(post, vendor, ledger):
    error = {"error": {"message": f"Key {VENDOR_KEY} of {EMAIL} is over its limit"}}
    vendor.script.append(lambda h: h.reply(error, 429, retry_after="7", set_cookie="a=b"))
    reply = post(said("Hi"))
    assert (reply.status_code, reply.headers["retry-after"]) == (429, "7")
    assert reply.json()["error"]["message"] == "Key [SECRET-1] of [EMAIL-1] is over its limit"
    assert "set-cookie" not in reply.headers and ledger()[0]["outcome"] == "sent"


def test_a_vendor_that_fails_gives_a_gateway_error_and_a_settled_entry(post, vendor, ledger):
    assert post(said("Hi"), model_policy="down").status_code == 502
    over = threading.Event()
    vendor.script.append(lambda handler: over.wait(20))
    assert post(said("Hi"), model_policy="slow").status_code == 504
    over.set()
    vendor.script.append(lambda h: h.reply({}, 307, location=f"{vendor.url}/v1/responses"))
    vendor.script.append(lambda h: h.reply(f"<html>{PHONE}".encode()))
    for _ in range(2):
        assert (reply := post(said("Hi"))).status_code == 502 and PHONE not in reply.text
    assert [entry["outcome"] for entry in ledger()] == ["failed", "unknown", "sent", "sent"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_hangs_up_cancels_the_vendor_call(server, vendor, key, kim, ledger, stream):
    closed = []

    def wait_for_hang_up(handler):
        try:
            if stream:
                handler.stream(list(replies.sse("chat", replies.Say("one two three four")))[:-3])
            closed.append(handler.connection.recv(1))
        except ConnectionError:  # a socket that is closed with chunks unread is reset
            closed.append(b"")

    vendor.script.append(wait_for_hang_up)
    body = json.dumps(said("Hi") | {"stream": stream})
    head = f"POST /v1/chat/completions HTTP/1.1\r\nhost: x\r\nx-api-key: {key(kim)}\r\n"
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(f"{head}content-length: {len(body)}\r\n\r\n{body}".encode())
        assert client.recv(1) if stream else until(lambda: vendor.requests)
    assert until(lambda: closed) == [b""]
    until(lambda: ledger()[0]["outcome"] == ("sent" if stream else "unknown"))


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b'{"messages": [', 400, "bad_request"),
        (b"[]", 400, "bad_request"),
        (b'{"messages": ' + b"[" * 200 + b"]" * 200 + b"}", 400, "too_deep"),
        (b'{"metadata": ' + b"[" * 900 + b"1" + b"]" * 900 + b"}", 400, "too_deep"),
        (b" " * (33 << 20), 413, "too_large"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_bad_input_is_refused_with_its_cause(post, vendor, body, status, code):
    reply = post(body)
    assert (reply.status_code, reply.json()["error"]["code"]) == (status, code)
    assert not vendor.requests


@pytest.mark.parametrize("path", ["/v1/files", "/v1/moderations", "/x/v1/messages", "/v1/batches"])
def test_an_unknown_path_is_refused(post, vendor, path):
    assert post(said(PHONE), path).status_code == 404 and not vendor.requests


def test_no_value_is_in_a_log_an_error_the_store_or_the_metrics(post, server, shared, caplog):
    caplog.set_level(logging.DEBUG, logger="exitgate")
    caplog.set_level(logging.DEBUG, logger="uvicorn")
    post(said(CARD) | {CARD: CARD}, task=CARD)
    refused = post(said(CARD), model_policy="internal")
    metrics = HTTP.get(f"{server.url}/metrics").text
    assert 'reason="sensitivity_not_allowed"' in metrics and "check_seconds_count" in metrics
    assert CARD not in refused.text + caplog.text + metrics
    assert CARD.encode() not in stored_bytes(shared[2])


def test_a_key_works_wherever_an_sdk_puts_it_until_it_is_revoked(server, vendor, gate, kim, shared):
    key, url = keys.add(gate, kim), server.url + replies.PATHS["gemini"]
    places = [{"authorization": f"Bearer {key}"}, {"x-api-key": key}, {"x-goog-api-key": key}]
    assert all(HTTP.post(url, json={}, headers=place).status_code == 200 for place in places)
    assert HTTP.post(url, json={}, params={"key": key}).status_code == 200
    assert key not in vendor.received and key[16:].encode() not in stored_bytes(shared[2])
    wrong = key[:-1] + ("0" if key[-1] != "0" else "1")
    assert HTTP.post(url, json={}, params={"key": wrong}).status_code == 401
    keys.revoke(gate, key)
    assert HTTP.post(url, json={}, params={"key": key}).status_code == 401


def test_a_key_selects_only_its_own_model_policies(server, vendor, gate, kim):
    headers = {"x-api-key": keys.add(gate, kim), "exitgate-model-policy": "originals"}
    reply = HTTP.post(f"{server.url}/v1/chat/completions", json=said(PHONE), headers=headers)
    assert reply.json()["error"]["code"] == "model_policy_not_allowed" and not vendor.requests


def test_an_act_as_key_names_the_user_and_passes_on_no_more_than_it_has(
    server, vendor, key, kim, ledger
):
    app = User("app", kim.tenant, {"act_as", "view_originals"})

    def ask(holder, can):
        vendor.says("[PHONE-1]")
        headers = {"x-api-key": key(holder), "exitgate-user": "ana", "exitgate-can": can}
        return HTTP.post(f"{server.url}/v1/chat/completions", json=said(PHONE), headers=headers)

    assert text(ask(app, "")) == "[PHONE-1]" and text(ask(app, "view_originals")) == PHONE
    assert ask(app, "approve").status_code == ask(kim, "").status_code == 403
    assert {entry["user"] for entry in ledger()} == {"ana"}


def test_a_tools_schema_passes_as_it_is(api, post, vendor):
    fields = ["name", "email", "password", "phone", "api_key", "address", "first_name", "token"]
    described = {"type": "string", "description": "The value to use.", "maxLength": 2147483647}
    properties = {name: described | {"title": name.title()} for name in fields}
    properties["limit"] = {"type": "integer", "maximum": 9007199254740991, "default": 2000}
    schema = {"type": "object", "properties": properties, "required": fields}
    names = ["Bash", "Read", "Grep", "Task", "Skill", "Agent", "WebFetch", "grant", "mark", "page"]
    tools = [{"name": name, "description": "Runs a step.", "parameters": schema} for name in names]
    tools = [{"functionDeclarations": tools}] if api == "gemini" else tools
    post({"tools": tools, "tool_choice": {"name": "Read"}}, api)
    assert vendor.requests[0].json == {"tools": tools, "tool_choice": {"name": "Read"}}


def test_a_document_goes_out_masked_and_the_same_on_every_turn(post, vendor):
    document, saved = docx.Document(), io.BytesIO()
    document.add_paragraph(f"Write to {EMAIL}")
    document.save(saved)
    body = attaching("messages", base64.b64encode(saved.getvalue()).decode())
    post(body, "messages")
    post({"messages": body["messages"] + said("", "Noted.", "More")["messages"][1:]}, "messages")
    first, second = (seen.json["messages"][0] for seen in vendor.requests)
    data = base64.b64decode(first["content"][1]["source"]["data"])
    assert docx.Document(io.BytesIO(data)).paragraphs[0].text == "Write to [EMAIL-1]"
    assert first == second


def test_a_secret_that_the_model_wrote_is_not_sent_back_to_it(post, vendor):
    vendor.says(f"Use {API_KEY}")
    answer = text(post(said("Hi")))
    assert answer == "Use [SECRET-1]"
    post(said("Hi", answer, "More"))
    assert API_KEY not in vendor.received
