"""The model APIs on the wire: where each keeps its text, its tool calls and its attachments."""

import re
from typing import Literal, NamedTuple

from exitgate.content.wire.base import Wire
from exitgate.content.wire.chat import Chat
from exitgate.content.wire.gemini import Gemini
from exitgate.content.wire.messages import Messages
from exitgate.content.wire.responses import Responses
from exitgate.errors import EgressPolicyError

CHAT, RESPONSES, MESSAGES, GEMINI = Chat(), Responses(), Messages(), Gemini()
#: By a provider's `api`: the format in which we write to it ourselves.
BY_API: dict[str, Wire] = {"openai": CHAT, "anthropic": MESSAGES, "gemini": GEMINI}

Job = Literal["generate", "stream", "count", "embed"]


class Endpoint(NamedTuple):
    wire: Wire
    path: str  # below the provider's URL
    job: Job  # "stream" only where the path says so
    model: str = ""  # only where the path says so


_FIXED = (
    Endpoint(CHAT, "/chat/completions", "generate"),
    Endpoint(CHAT, "/embeddings", "embed"),
    Endpoint(RESPONSES, "/responses", "generate"),
    Endpoint(RESPONSES, "/responses/input_tokens", "count"),
    Endpoint(MESSAGES, "/v1/messages", "generate"),
    Endpoint(MESSAGES, "/v1/messages/count_tokens", "count"),
)
_GEMINI_JOBS: dict[str, Job] = {
    "generateContent": "generate",
    "streamGenerateContent": "stream",
    "countTokens": "count",
    "embedContent": "embed",
    "batchEmbedContents": "embed",
}
_GEMINI_PATH = re.compile(r"/v1(?:beta|alpha)?/models/(\w[\w.-]{0,99}):(\w+)\Z", re.ASCII)


def endpoint(path: str) -> Endpoint | None:
    """The endpoint with which a path ends. Any other may carry content that we cannot see."""
    for known in _FIXED:
        if path.endswith(known.path):
            return known
    match = _GEMINI_PATH.search(path)
    if match and match[2] in _GEMINI_JOBS:
        return Endpoint(GEMINI, match[0], _GEMINI_JOBS[match[2]], match[1])
    return None


def unknown_path() -> EgressPolicyError:
    known = "chat completions, responses, embeddings, messages, generateContent and token counting"
    return EgressPolicyError("unknown_path", f"Only these can be checked: {known}.")
