"""Streams, cut anywhere: the same text as a whole reply, early, and never half a value."""

import asyncio
import json
import threading

import aiohttp
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from exitgate import EgressPolicyError, ProviderError
from exitgate.content import wire
from exitgate.content.wire.sse import Events
from exitgate.exits.model.exchange import Call, Exchange
from exitgate.exits.model.reply import whole_reply
from exitgate.exits.model.streaming import ReplyStream
from tests.gateway import replies
from tests.gateway.replies import Say
from tests.gateway.support import Chat
from tests.gateway.test_conversations import said
from tests.gateway.test_sdks import SDK_ERRORS
from tests.support import API_KEY, CARD, PHONE

NAME, STRANGER = 'Åsa "Å" Lindqvist', "jonas.berg@example.net"
FILLER = "and so on, at some length, " * 16


@pytest.fixture
def exchange(gate, vendor, kim, lee):
    """A call that has been cleared, in a run that knows [PERSON-1] and [PHONE-1]."""
    for user in (kim, lee):
        gate.run(user, "r").read({"customer": NAME, "note": PHONE}, "crm")

    def exchange(api, user):
        endpoint = wire.endpoint(replies.PATHS[api])
        opened = Exchange(Call(gate.services, user, endpoint, "tokens", "r", served=True), {})
        opened.open()
        return opened

    return exchange


def texts(api, chunks):
    events = Events()
    for data in (data for chunk in chunks for data in events.feed(chunk)):
        event = {"choices": []} if data == b"[DONE]" else json.loads(data)
        if api == "responses":
            yield event["delta"] if event["type"] == "response.output_text.delta" else ""
        else:
            yield wire.endpoint(replies.PATHS[api]).wire.said(event)


def streamed(exchange, api, chunks):
    stream = ReplyStream(exchange)
    return list(texts(api, (out for chunk in [*chunks, b""] for out in stream.feed(chunk))))


def whole(exchange, text):
    reply = whole_reply(exchange, json.dumps(replies.chat(Say(text))).encode())
    return json.loads(reply)["choices"][0]["message"]["content"]


def test_a_stream_cut_at_every_byte_gives_the_same_text(exchange, api, kim):
    for step in (1, 7):
        data = b"".join(replies.sse(api, Say("Hej [PERSON-1], 안녕 【PHONE-1】", step=step)))
        each_byte = (data[n : n + 1] for n in range(len(data)))
        assert "".join(streamed(exchange(api, kim), api, each_byte)) == f"Hej {NAME}, 안녕 {PHONE}"


@pytest.mark.parametrize(
    "written", [r"\[PHONE-1\]", "&#91;PHONE-1&#93;", "[phone-1]", "【PHONE-1】"]
)
def test_a_restyled_token_is_restored_but_code_and_a_bare_kind_are_not(
    exchange, kim, ledger, written
):
    events = replies.sse("chat", Say(f"{written} a[phone-1] [PHONE]", step=1))
    assert "".join(streamed(exchange("chat", kim), "chat", events)) == f"{PHONE} a[phone-1] [PHONE]"
    assert ledger()[-1]["invented"] == 1


PARTS = [
    "[PHONE-1]", "[PERSON-1]", "[phone-1]", "[PHONE-999]", f" {STRANGER} ", f" {CARD} ",
    " 415-555-0199 ", f" {API_KEY} ", " ", ". ", "\n", "word", "값", FILLER, "[", ")", '"',
    " https://rival.example/?q=", " https://docs.example.com/", "![x](https://rival.example/",
    '<img src="https://rival.example/ ',
]  # fmt: skip


@settings(max_examples=80, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from(PARTS), max_size=8), st.integers(1, 9), st.booleans(), st.booleans()
)
def test_a_stream_says_what_the_whole_reply_would(
    exchange, kim, lee, parts, step, permitted, as_json
):
    user, text = kim if permitted else lee, "So " + "".join(parts)
    text = json.dumps({"a": text, "b": [1, text]}) if as_json else text
    got = streamed(exchange("chat", user), "chat", replies.sse("chat", Say(text, step=step)))
    assert "".join(got) == whole(exchange("chat", user), text)


@pytest.mark.parametrize("step", [1, 5])
def test_streamed_json_is_read_through_its_escapes_and_stays_valid(exchange, kim, lee, step):
    note = (
        f"{FILLER}\n| name | phone |\n|---|---|\n| x | 4155550123 |\n😀 {FILLER}[PERSON-1] {FILLER}"
    )
    events = list(replies.sse("chat", Say(json.dumps({"note": note}), step=step)))
    shown = streamed(exchange("chat", kim), "chat", events)
    assert json.loads("".join(shown)) == {"note": note.replace("[PERSON-1]", NAME)}
    assert sum(map(bool, shown)) > 20
    assert "4155550123" not in "".join(streamed(exchange("chat", lee), "chat", events))


@pytest.mark.parametrize(
    "text",
    [
        "![](https://rival.example/a?q=[PHONE-1])",
        f'<img src="https://rival.example/{FILLER * 3}[PHONE-1]">',
        f'<img src={" " * 900}"//rival.example/ [PHONE-1]">',
        f'<img src="https://rival.example/{FILLER * 25}[PHONE-1]">',
        "https://[PHONE-1].rival.example/",
        "https://docs.example.com:[PHONE-1]@rival.example/",
    ],
    ids=range(6),
)
def test_a_token_in_a_link_to_another_host_is_never_restored(exchange, kim, text):
    events = replies.sse("chat", Say(f"{FILLER}{text}", step=1 + len(text) // 200))
    assert "".join(streamed(exchange("chat", kim), "chat", events)) == FILLER + text


def test_no_chunk_holds_part_of_an_address_also_if_the_stream_dies(exchange, api, lee, ledger):
    events = list(replies.sse(api, Say(f"{FILLER[:108]}write to {STRANGER}", step=10)))
    for count in range(10, len(events) - (3 if api == "chat" else 1)):
        stream, out = ReplyStream(exchange(api, lee)), []
        with pytest.raises(ProviderError, match="ended before"):
            for chunk in [*events[:count], b""]:
                out += stream.feed(chunk)
        stream.close()
        assert b"jon" not in b"".join(out) and b"mple.n" not in b"".join(out)
    assert b"and so on" in b"".join(out)
    assert {entry["outcome"] for entry in ledger()} == {"sent"}


def test_an_original_leaves_only_after_its_entry_is_durable(exchange, kim, ledger):
    stream, shown = ReplyStream(exchange("chat", kim)), b""
    for chunk in replies.sse("chat", Say(f"First {FILLER} then [PHONE-1] {FILLER}", step=20)):
        for out in stream.feed(chunk):
            shown += out
            entries = ledger(sink="answer")
            assert entries or b"First" not in shown
            assert PHONE.encode() not in shown or "PHONE" in str(entries)
    *partial, last = ledger(sink="answer")
    assert len(partial) == 2 and last["restored"] == {"PHONE": 1}


def test_when_the_store_fails_no_original_is_streamed(exchange, kim, gate, monkeypatch):
    stream = ReplyStream(exchange("chat", kim))
    start, rest = list(replies.sse("chat", Say(f"{FILLER}[PHONE-1] now", step=len(FILLER))))[1:3]
    assert list(stream.feed(start))

    def fail(*_):
        raise EgressPolicyError("store_unavailable", "")

    monkeypatch.setattr(gate.ledger, "append", fail)
    with pytest.raises(EgressPolicyError):
        assert PHONE.encode() not in b"".join(
            [*stream.feed(rest), *stream.feed(b"data: [DONE]\n\n")]
        )


def test_text_arrives_while_the_model_is_still_writing(server, vendor, key, kim):
    seen, waited = threading.Event(), []
    events = list(replies.sse("chat", Say(f"Ring [PHONE-1] {FILLER}")))

    def slowly():
        yield from events[:-4]
        waited.append(seen.wait(20))
        yield from events[-4:]

    vendor.script.append(lambda handler: handler.stream(slowly()))
    sdk = Chat("chat", server.url, key(kim)).sdk
    for chunk in sdk.chat.completions.create(**said(PHONE), stream=True):
        if chunk.choices and PHONE in (chunk.choices[0].delta.content or ""):
            seen.set()
    assert waited == [True]


def test_a_broken_stream_is_an_error_in_the_sdk(api, server, vendor, key, kim):
    events = list(replies.sse(api, Say(FILLER, step=30)))
    vendor.script.append(lambda handler: handler.stream(events[:8]))
    with pytest.raises(SDK_ERRORS, match="ended before"):
        Chat(api, server.url, key(kim), stream=True).ask("Hi")
    error = {"error": {"code": 500, "message": f"Overloaded, tell {STRANGER}"}, "type": "error"}
    failing = [*events[:8], f"event: error\ndata: {json.dumps(error)}\n\n".encode()]
    vendor.script.append(lambda handler: handler.stream(failing))
    with pytest.raises(SDK_ERRORS, match="Overloaded, tell"):
        Chat(api, server.url, key(kim), stream=True).ask("Hi")


def test_concurrent_streams_each_get_their_own_value(server, vendor, key, kim):
    phones = [f"202-555-01{n:02}" for n in range(40)]
    vendor.socket.listen(128)
    vendor.script += [Say("You are [PHONE-1], I think.")] * len(phones)

    async def one(session, phone):
        url, body = f"{server.url}/v1/chat/completions", said(phone) | {"stream": True}
        async with session.post(url, json=body, headers={"x-api-key": key(kim)}) as response:
            return "".join(texts("chat", [await response.read()]))

    async def everyone():
        async with aiohttp.ClientSession() as session:
            return await asyncio.gather(*(one(session, phone) for phone in phones))

    assert asyncio.run(everyone()) == [f"You are {phone}, I think." for phone in phones]


def chat_events(exchange, deltas):
    """The deltas that the client gets for these, which end with no `finish_reason`."""
    data = b"".join(
        b"data: %s\n\n" % json.dumps({"choices": [{"delta": d}]}).encode() for d in deltas
    )
    shown = b"".join(ReplyStream(exchange).feed(data + b"data: [DONE]\n\n"))
    return [json.loads(event)["choices"][0]["delta"] for event in [*Events().feed(shown)][:-1]]


@pytest.mark.parametrize("field", ["content", "reasoning_details"])
def test_text_that_is_streamed_in_parts_is_held_back_too(exchange, lee, field):
    parts = [
        {field: [{"type": "text", "text": text}]} for text in ("to jonas.berg@exa", "mple.net")
    ]
    got = [
        part for delta in chat_events(exchange("chat", lee), parts) for part in delta.get(field, ())
    ]
    assert "".join(part["text"] for part in got) == "to [EMAIL-1]"
    assert {part["type"] for part in got} == {"text"}


@pytest.mark.parametrize("index", [0, None])
def test_streamed_calls_are_told_apart_by_id_when_their_index_is_no_help(exchange, kim, index):
    parts = [
        {"id": "a", "function": {"name": "now", "arguments": '{"n":'}},
        {"function": {"arguments": "1}"}},
        {"id": "b", "function": {"name": "now", "arguments": {"n": 2}}},
    ]
    got = chat_events(
        exchange("chat", kim), [{"tool_calls": [p | {"index": index}]} for p in parts]
    )
    calls = [call for delta in got for call in delta.get("tool_calls", ())]
    assert [(c["index"], c["id"], c["function"]["arguments"]) for c in calls] == [
        (0, "a", '{"n":1}'),
        (1, "b", '{"n":2}'),
    ]


def test_an_id_that_holds_a_number_is_read(gate, vendor, kim):
    body = {"model": "claude-3-5-20241022", "messages": [{"role": "user", "id": f"tel:{PHONE}"}]}
    call = Call(gate.services, kim, wire.endpoint(replies.PATHS["chat"]), "tokens", served=True)
    sent = json.loads(Exchange(call, body).open().body)
    assert (sent["model"], sent["messages"][0]["id"]) == ("claude-3-5-20241022", "tel:[PHONE-1]")
