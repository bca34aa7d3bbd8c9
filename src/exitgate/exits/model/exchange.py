"""One call to a model, with no I/O of its own: the request in, and what may be sent out."""

import hashlib
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from exitgate import dispatch
from exitgate.check import Checked, Send, collection
from exitgate.check.history import History, Origin
from exitgate.check.payload import Payload, Rendered
from exitgate.check.reader import Reader
from exitgate.check.release import Release
from exitgate.check.scope import SOURCES, Services
from exitgate.content.json_bytes import dumps
from exitgate.content.wire import RESPONSES, Endpoint
from exitgate.content.wire.walk import At, Node, Piece, Walk
from exitgate.dispatch import Cleared
from exitgate.dispatch.together import commit_all
from exitgate.errors import EgressPolicyError, ExitgateError, UnreadableContent
from exitgate.exits.connector.names import offered
from exitgate.exits.model import providers
from exitgate.exits.model.conversation import Conversation, Diverged, unknown_response
from exitgate.labels import Sink
from exitgate.policy.model import Policy, Provider
from exitgate.users import User
from exitgate.vault import links

MAX_BODY_BYTES = 32 << 20
#: The source of all that a client of the gateway sends, other than tool results.
GATEWAY = "gateway"
HELD = "held reply"
# The topics of a run's notes.
CALLS = "calls"  # the tool of each call that a reply made
FROM_CLIENT = "from_client"  # the tokens of the values that a client of the gateway sent

#: What a format's code raises on JSON of another shape than the format's.
WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


@dataclass
class Call:
    """Who calls which endpoint."""

    services: Services
    user: User
    endpoint: Endpoint
    model_policy: str
    run_id: str | None = None
    task: str = ""
    trace_id: str = ""
    #: A client of the gateway is outside the run, so the reply is an exit. A program is inside.
    served: bool = False
    provider: str | None = None  # None: the model policy chooses
    #: Headers of the caller's own, which are content too.
    headers: dict[str, str] = field(default_factory=dict)
    #: The tools that read their own results into the run.
    guarded: Container[str] = ()


class Outgoing(NamedTuple):
    provider: Provider
    url: str
    body: bytes


class Exchange:
    def __init__(self, call: Call, body: Node, digest: bytes = b"") -> None:
        """`digest` names the request's exact bytes, for a reply that may be held."""
        self.call, self.body, self.wire = call, body, call.endpoint.wire
        self.policy = policy = call.services.rules().policy
        self.model = call.endpoint.model or str(body.get("model") or "")
        self.provider = call.provider
        if call.provider is None:
            self.provider = providers.choose(policy, call.model_policy, self.wire.api, self.model)
        if route := policy.routes.get(call.model_policy):
            providers.limit_storage(route, call.endpoint, body)
        with _request_shape():
            self._walk = Walk(self.wire).body(body)
        headers = [Piece(call.headers, *item, At("headers")) for item in call.headers.items()]
        self.history = History(self.provider or "", headers + self._walk.pieces)
        self.conversation = Conversation(call.services, call.user, self.history, call.trace_id)
        #: The model's own entry in the ledger; None for a reply that was held.
        self.cleared: Cleared | None = None
        #: The vendor's bytes, if this is the repeat of a request whose reply was held.
        self.held: bytes | None = None
        self.may_hold = call.served and call.endpoint.job in ("generate", "stream")
        self.may_hold &= "tools" in body or "functions" in body or bool(self._walk.tools)
        self._digest = digest
        self._known_previous = True
        self._located = False

    @classmethod
    def of_bytes(cls, call: Call, data: bytes) -> Exchange:
        if len(data) > MAX_BODY_BYTES:
            raise too_large()
        try:
            body = orjson.loads(data.removeprefix(b"\xef\xbb\xbf"))
        except orjson.JSONDecodeError as error:
            body, position = None, f" (see character {error.pos})"
        else:
            position = ""
        if type(body) is not dict:
            raise UnreadableContent("bad_request", f"The body is not a JSON object{position}.")
        return cls(call, body, hashlib.sha256(data).digest())

    @property
    def only(self) -> frozenset[str] | None:
        """The tokens that the reply may resolve, if not all of the run's."""
        return None if self.call.run_id else self.from_client

    @property
    def from_client(self) -> frozenset[str]:
        return self.conversation.inherited | self.history.carried

    @property
    def held_as(self) -> str:
        call = self.call
        names = call.run_id or "", call.model_policy, call.endpoint.path
        return self.conversation.name(HELD, *names, self._digest)

    def unread(self) -> Iterator[Piece]:
        """The pieces that `open` will have to read, since they are not frozen."""
        self._locate()
        state = self.conversation.scope.state
        with state.lock:
            frozen = self.history.frozen(state.memory)
        return (piece for n, piece in enumerate(self.history.pieces) if n not in frozen)

    def open(self, write: Callable[[Release], Node] | None = None) -> Outgoing | None:
        """Check and record the request. None: its reply is in `held`, so call nobody.

        `write` makes the body, for a caller that has its own way of checking it.
        """
        self._locate()
        if self.held is not None:
            return None
        swap = self._collection_tokens() if self.call.endpoint.job == "embed" else None
        while True:
            try:
                self.cleared = self._commit(write or (lambda release: self._write(release, swap)))
                break
            except Diverged:
                self.conversation.branch()
        provider = self.cleared.checked.policy.providers[self.provider or ""]
        url = providers.url_of(provider, self.call.endpoint.path)
        return Outgoing(provider, url, self.cleared.content)

    def is_stream(self, content_type: str) -> bool:
        """Whether a reply of this type comes as events."""
        asked = self.call.endpoint.job == "stream" or bool(self.body.get("stream"))
        return "event-stream" in content_type or (asked and "application/json" not in content_type)

    def abandon(self, outcome: str) -> None:
        """Settle a call that brought no reply."""
        if cleared := self.cleared:
            self.cleared = None
            dispatch.finish(self.conversation.scope, cleared, outcome)

    def _locate(self) -> None:
        if not self._located and not (self.may_hold and self._find_held()):
            self._find_run()
        self._located = True

    def _find_held(self) -> bool:
        found = links.follow(self.call.services.vault, HELD, self.held_as)
        if found:
            state, kept = found
            self.conversation.join(state)
            self.conversation.resume(kept["conversation"])
            self.held = kept["reply"].encode("latin-1")
        return bool(found)

    def _find_run(self) -> None:
        call, conversation = self.call, self.conversation
        run = call.run_id and call.services.vault.run(call.user.tenant, call.user.name, call.run_id)
        if self.wire is RESPONSES and (previous := self.body.get("previous_response_id")):
            self._known_previous = conversation.continue_response(str(previous), run or None)
        elif run:
            conversation.join(run)
        else:
            conversation.find()

    def _commit(self, write: Callable[[Release], Node]) -> Cleared:
        call, scope = self.call, self.conversation.scope

        def render(release: Release) -> Rendered:
            self._require_allowed(release.rules.policy)
            data = dumps(write(release))
            return Rendered(data, Payload.of(data))

        def learn(checked: Mapping[int, Checked]) -> None:
            if checked[0].decision.verdict == "allowed" and call.endpoint.job != "embed":
                self.history.freeze(scope, checked[0].policy)
                self.conversation.advance()
                if call.served and call.run_id:
                    scope.state.memory.note_all(FROM_CLIENT, ((t, 1) for t in self.history.carried))

        send = Send(
            Sink.MODEL,
            render,
            provider=self.provider or "",
            model=self.model,
            model_policy=call.model_policy,
            task=call.task,
            only=None if call.run_id else _Carried(self),
        )
        result = commit_all(scope, [(send, "")], learn, lambda tx, results: None)[0]
        if isinstance(result, ExitgateError):
            raise result
        return result

    def _require_allowed(self, policy: Policy) -> None:
        self.conversation.require_unbroken()
        if not self._known_previous:
            raise unknown_response()
        if route := policy.routes.get(self.call.model_policy):
            providers.require_allowed(route, self._walk, named_run=bool(self.call.run_id))
        if self.call.endpoint.job == "embed" and _holds_numbers(self.body.get("input")):
            remedy = (
                "Token ids cannot be checked; send text. "
                "In LangChain, pass check_embedding_ctx_length=False."
            )
            raise EgressPolicyError("token_ids", remedy, place="input")

    def _write(self, release: Release, swap: Callable[[str], str] | None) -> Node:
        if self.call.served:
            Reader(release.scope, release.rules, GATEWAY)  # for its labels
            # A named run may hold values from elsewhere, which this user must not find by guessing.
            if self.call.run_id and not self.call.services.current(self.call.user).sees_originals:
                release.typed = "client"
        values = self.history.render(release, lambda piece: self._origin(release, piece))
        for piece, value in zip(self.history.pieces, values, strict=True):
            if (final := swap(value) if swap and type(value) is str else value) is not piece.value:
                piece.set(final)
        return self.body

    def _origin(self, release: Release, piece: Piece) -> Origin | None:
        policy, memory, call = release.rules.policy, release.memory, self.call
        if piece.at.role != "tool":
            described = call.served and piece.at.role == "client" and GATEWAY in policy.sources
            return Origin(GATEWAY, memory.values) if described else None
        tool = piece.at.tool or memory.notes(CALLS).get(piece.at.ref) or "unlisted"
        rule = policy.rule(tool)
        source = (rule and rule.source) or (tool if _is_source_name(tool) else "unlisted")
        if call.served:
            return None if self.is_connector_tool(tool) else Origin(source)
        # A program reads its own results. But if this run has read no source, this one was missed.
        read = memory.notes(SOURCES).keys() - {"user", source}
        return None if read or tool in call.guarded or rule else Origin(source, memory.values)

    def is_connector_tool(self, tool: str) -> bool:
        """Whether the MCP proxy runs it in this same run, and so checks it and reads its result."""
        if not (self.call.run_id and self.policy.connectors) or self.policy.rule(tool):
            return False
        return any(tool == name or tool.endswith(f"__{name}") for name in offered(self.policy))

    def _collection_tokens(self) -> Callable[[str], str]:
        """A vector outlives its run, so one value needs one token in the whole tenant."""
        texts = [piece.value for piece in self.history.pieces if piece.at.kind != "file"]
        return collection.prepare(self.conversation.scope, [t for t in texts if type(t) is str])


class _Carried:
    """The tokens that a request carries, which grow in number while it is being checked."""

    def __init__(self, exchange: Exchange) -> None:
        self._history, self._conversation = exchange.history, exchange.conversation

    def __contains__(self, token: object) -> bool:
        return token in self._history.carried or token in self._conversation.inherited


def _is_source_name(tool: str) -> bool:
    """The client names the tool, and must not get to say that the user typed its result."""
    return tool.isidentifier() and len(tool) <= 64 and tool not in ("user", GATEWAY)


def _holds_numbers(value: Any) -> bool:
    return type(value) is int or (type(value) is list and any(map(_holds_numbers, value)))


@contextmanager
def _request_shape() -> Iterator[None]:
    try:
        yield
    except WRONG_SHAPE:
        raise UnreadableContent("bad_request", "The body is not shaped as this API asks.") from None


def too_large() -> UnreadableContent:
    return UnreadableContent("too_large", f"A request is at most {MAX_BODY_BYTES >> 20} MB.")
