"""Model requests, replies and streams, in each API: a checked result or a clear refusal.

The first byte of an input picks the API, the direction and where a stream is cut. Changed
bytes are seldom JSON, so an input that goes on with a 0 instead says which parts of a seed to
replace with values of another shape.
"""

import json
import tempfile
from copy import deepcopy
from pathlib import Path

from fuzz.common import instrumented, run
from tests.gateway import replies

with instrumented():
    from exitgate import EgressPolicyError, ExitgateError, Gate, User
    from exitgate.content import wire
    from exitgate.exits.model.exchange import Call, Exchange
    from exitgate.exits.model.reply import whole_reply
    from exitgate.exits.model.streaming import ReplyStream

#: Only the run knows this value, so it can come out only by being restored.
HIDDEN = "quillon.hidden@example.org"
WRITTEN = "dana@example.com"
POLICY = """
providers:
  a: {api: openai, url: "http://provider.invalid"}
  b: {api: anthropic, url: "http://provider.invalid"}
  c: {api: gemini, url: "http://provider.invalid"}
tools:
  Edit: {local: true}
"""
APIS = list(replies.PATHS)
CALLS = [("Edit", {"new": "[EMAIL-1]"}), ("shell", {"run": "ls"})]
SAY = replies.Say('To [EMAIL-1], {"a": 1} ![](//x.example/[EMAIL-1])', CALLS, "Hm", step=25)
SHAPES = [None, [], {}, "", "[EMAIL-1]", 0, -1, 2025550143, 0.5, True, [[None]], {"": {}}]
ROLES = [{"role": "user", "content": f"To {WRITTEN} ", "parts": [{"text": "[EMAIL-1]"}]}]

folder = tempfile.TemporaryDirectory()
Path(folder.name, "policy.yaml").write_text(POLICY)
gate = Gate(Path(folder.name, "policy.yaml"), Path(folder.name, "store.db"), home=folder.name)
user = User("lee")


def test_one(data):
    if not data:
        return
    api, way, step = APIS[data[0] % 4], data[0] // 4 % 3, 1 + data[0] // 12 * 40
    body = _reshaped(SEEDS[data[0] % 12], data[2:]) if data[1:2] == b"\0" else data[1:]
    known = gate.run(user)
    known.read(HIDDEN, "crm")
    endpoint = wire.endpoint(replies.PATHS[api])
    call = Call(gate.services, user, endpoint, "default", known.id, served=True)
    try:
        out = _through(call, way, body, step)
    except ExitgateError as error:
        assert not isinstance(error, EgressPolicyError) or error.reason != "check_failed", error
        out = str(error).encode()
    assert HIDDEN.encode() not in out


def _through(call, way, data, step):
    exchange = Exchange.of_bytes(call, b"{}" if way else data)
    sent = exchange.open().body
    if way == 0:
        assert isinstance(json.loads(sent), dict) and f" {WRITTEN} ".encode() not in sent
        return sent
    if way == 1:
        json.loads(reply := whole_reply(exchange, data))
        return reply
    stream = ReplyStream(exchange)
    try:
        chunks = [*(data[at : at + step] for at in range(0, len(data), step)), b""]
        return b"".join(out for chunk in chunks for out in stream.feed(chunk))
    finally:
        stream.close()


def _reshaped(seed, changes):
    is_stream = not seed.startswith(b"{")
    lines = [line[6:] for line in seed.splitlines() if line.startswith(b"data: {")]
    top = list(map(json.loads, lines if is_stream else [seed]))
    for high, low, shape in zip(changes[::3], changes[1::3], changes[2:12:3], strict=False):
        slots = list(_slots(top))
        holder, key = slots[(high << 8 | low) % len(slots)]
        other, other_key = slots[shape % len(slots)]
        holder[key] = deepcopy(SHAPES[shape % len(SHAPES)] if shape < 128 else other[other_key])
    form = b"data: %s\n\n" if is_stream else b"%s"
    return b"".join(form % json.dumps(item).encode() for item in top)


def _slots(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _slots(node[key])


def _seeds(api):
    reply = replies.WHOLE[api](SAY)
    key, said = {
        "chat": lambda r: ("messages", [r["choices"][0]["message"]]),
        "responses": lambda r: ("input", r["output"]),
        "messages": lambda r: ("messages", [r]),
        "gemini": lambda r: ("contents", [r["candidates"][0]["content"]]),
    }[api](reply)
    request, events = {key: ROLES + said, "tools": []}, b"".join(replies.sse(api, SAY))
    for data in json.dumps(request).encode(), json.dumps(reply).encode(), events:
        yield data.replace(replies.SIGNATURE.encode(), b"c2ln")


SEEDS = [seed for way in zip(*map(_seeds, APIS), strict=True) for seed in way]

if __name__ == "__main__":
    corpus = [bytes([120 + n]) + rest for n, s in enumerate(SEEDS) for rest in (s, bytes(7))]
    words = [b"null", b"[]", b"{}", b"true", b'""', b"[EMAIL-1]", b"\\u0000", b"\n\ndata: ", b"-1"]
    run(test_one, corpus, max_len=8192, words=words)
