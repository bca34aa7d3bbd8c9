"""A model's reply in each API's format, whole or as events, as the SDKs' types describe them."""

import json
from typing import NamedTuple

SIGNATURE = "EqQBCkgIBRABGAIi" + "Zq8Lw3Nc7Tb1Yh5Rk9Vd2Xf6" * 12 + "YQ=="


class Say(NamedTuple):
    text: str = ""
    calls: tuple = ()  # of (tool, arguments)
    thinking: str = ""
    step: int = 3  # characters in each delta
    id: str = "r1"

    def cut(self, text):
        return [text[i : i + self.step] for i in range(0, len(text), self.step)]

    def numbered_calls(self):
        return [(f"call_{self.id}_{n}", name, args) for n, (name, args) in enumerate(self.calls)]


def chat(say):
    message = {"role": "assistant", "content": say.text or None}
    if say.calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": _json(args)}}
            for id, name, args in say.numbered_calls()
        ]
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": "tool_calls" if say.calls else "stop",
    }
    usage = {"prompt_tokens": 5, "completion_tokens": 5, "total_tokens": 10}
    head = {"id": f"chatcmpl-{say.id}", "object": "chat.completion", "created": 1798000000}
    return head | {"model": "m", "choices": [choice], "usage": usage}


def chat_events(say):
    whole = chat(say)
    head = {k: whole[k] for k in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    deltas = [{"role": "assistant", "content": ""}, *({"content": t} for t in say.cut(say.text))]
    for n, (id, name, args) in enumerate(say.numbered_calls()):
        first = {"index": n, "id": id, "type": "function", "function": {"name": name}}
        rest = ({"index": n, "function": {"arguments": t}} for t in say.cut(_json(args)))
        deltas += ({"tool_calls": [part]} for part in (first, *rest))
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    reason = whole["choices"][0]["finish_reason"]
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    yield head | {"choices": [], "usage": whole["usage"]}


def responses(say):
    output = []
    if say.thinking:
        summary = [{"type": "summary_text", "text": say.thinking}]
        item = {"type": "reasoning", "id": f"rs_{say.id}", "summary": summary}
        output.append(item | {"encrypted_content": SIGNATURE})
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        item = {"type": "message", "id": f"msg_{say.id}", "role": "assistant"}
        output.append(item | {"status": "completed", "content": content})
    for id, name, args in say.numbered_calls():
        item = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
        output.append(item | {"arguments": _json(args), "status": "completed"})
    head = {"id": f"resp_{say.id}", "object": "response", "created_at": 1798000000, "model": "m"}
    settings = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    return head | settings | {"status": "completed", "output": output}


def responses_events(say):
    whole = responses(say)
    events = [("created", {"response": whole | {"status": "in_progress", "output": []}})]
    for index, item in enumerate(whole["output"]):
        where = {"output_index": index, "item_id": item["id"]}
        empty = {key: type(item[key])() for key in ("content", "arguments") if key in item}
        events.append(("output_item.added", {"output_index": index, "item": item | empty}))
        if item["type"] == "message":
            part, where = item["content"][0], where | {"content_index": 0}
            events.append(("content_part.added", where | {"part": part | {"text": ""}}))
            where["logprobs"] = []
            events += (("output_text.delta", where | {"delta": t}) for t in say.cut(say.text))
            events.append(("output_text.done", where | {"text": say.text}))
            events.append(("content_part.done", where | {"part": part}))
        elif item["type"] == "function_call":
            name, text = "function_call_arguments", item["arguments"]
            events += ((f"{name}.delta", where | {"delta": t}) for t in say.cut(text))
            events.append((f"{name}.done", where | {"arguments": text}))
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append(("completed", {"response": whole}))
    for number, (name, fields) in enumerate(events):
        yield {"type": f"response.{name}", "sequence_number": number} | fields


def messages(say):
    content = [{"type": "thinking", "thinking": say.thinking, "signature": SIGNATURE}]
    content = content if say.thinking else []
    content += [{"type": "text", "text": say.text}] if say.text else []
    for id, name, args in say.numbered_calls():
        content.append({"type": "tool_use", "id": id, "name": name, "input": args})
    head = {"id": f"msg_{say.id}", "type": "message", "role": "assistant", "model": "m"}
    ending = {"stop_reason": "tool_use" if say.calls else "end_turn", "stop_sequence": None}
    return head | ending | {"content": content, "usage": {"input_tokens": 5, "output_tokens": 5}}


def messages_events(say):
    whole = messages(say)
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        if (kind := block["type"]) == "tool_use":
            start, parts = block | {"input": {}}, say.cut(_json(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": t} for t in parts]
        else:
            start = dict.fromkeys(block, "") | {"type": kind}
            deltas = [{"type": f"{kind}_delta", kind: t} for t in say.cut(block[kind])]
            deltas += [{"type": "signature_delta", "signature": SIGNATURE}] * (kind == "thinking")
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": 5}}
    yield {"type": "message_stop"}


def gemini(say, parts=None, last=True):
    if parts is None:
        parts = [{"text": say.thinking, "thought": True}] if say.thinking else []
        parts += [{"text": say.text}] if say.text else []
        parts += (
            {"functionCall": {"name": name, "args": args}, "thoughtSignature": SIGNATURE}
            for name, args in say.calls
        )
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
    candidate |= {"finishReason": "STOP"} if last else {}
    return {"candidates": [candidate], "modelVersion": "m", "usageMetadata": {"totalTokenCount": 9}}


def gemini_events(say):
    parts = []
    for part in gemini(say)["candidates"][0]["content"]["parts"]:
        parts += [part | {"text": t} for t in say.cut(part["text"])] if "text" in part else [part]
    for number, part in enumerate(parts, 1):
        yield gemini(say, [part], last=number == len(parts))


WHOLE = {"chat": chat, "responses": responses, "messages": messages, "gemini": gemini}
EVENTS = {
    "chat": chat_events,
    "responses": responses_events,
    "messages": messages_events,
    "gemini": gemini_events,
}
PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "gemini": "/v1beta/models/m:generateContent",
}


def sse(api, say):
    """The bytes of each event."""
    end = "\r\n\r\n" if api == "gemini" else "\n\n"
    for event in EVENTS[api](say):
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {_json(event)}{end}".encode()
    if api == "chat":
        yield b"data: [DONE]\n\n"


def _json(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
