"""A model's reply. For a client of the gateway its text is the answer exit and each tool call a
tool exit. For a program it stays inside the run, with its tokens."""

from collections.abc import Mapping, Sequence

import orjson

from exitgate import dispatch
from exitgate.check import Checked, Send, intake
from exitgate.check.history import freeze_reply
from exitgate.check.masker import look_twice
from exitgate.check.payload import Payload, Rendered
from exitgate.check.pieces import Change, edit_pieces
from exitgate.check.release import Receiver, Release
from exitgate.content.json_bytes import dumps
from exitgate.content.wire import RESPONSES
from exitgate.content.wire.walk import Node, Piece, Walk
from exitgate.dispatch import Cleared
from exitgate.dispatch.together import Result, commit_all
from exitgate.errors import ApprovalRequired, ExitgateError, ProviderError
from exitgate.exits.model.calls import ToolRelease, notice
from exitgate.exits.model.exchange import CALLS, HELD, WRONG_SHAPE, Exchange
from exitgate.labels import Sensitivity, Sink
from exitgate.store.database import Transaction
from exitgate.vault import links

MAX_REPLY_BYTES = 128 << 20
_LONGEST_ERROR = 64 << 10

Said = tuple[Piece, Change]


def whole_reply(exchange: Exchange, data: bytes) -> bytes:
    """What the caller gets of a reply that is not streamed."""
    if exchange.call.endpoint.job in ("count", "embed"):  # numbers only
        exchange.abandon("sent")
        return data
    try:
        reply = orjson.loads(data)
        walk = Walk(exchange.wire, reply=True).body(reply)
        said = Ending(exchange, reply, data, walk.pieces).commit()
        write_back(walk, reply, said)
    except WRONG_SHAPE:
        raise unreadable_reply() from None
    finally:
        exchange.abandon("sent")
    return dumps(reply)


def vendor_error(exchange: Exchange, data: bytes) -> bytes:
    """A vendor's error may quote the request, or its own key."""
    text = data[:_LONGEST_ERROR].decode(errors="replace")
    scope, cleared = exchange.conversation.scope, exchange.cleared
    assert cleared
    masked = intake.keep(
        scope,
        lambda release: release.text(text, "error"),
        lambda tx, _: dispatch.settle(tx, scope, cleared, "sent"),
    )
    exchange.cleared = None
    return masked.encode(errors="replace")


def write_back(walk: Walk, reply: Node, said: Sequence[Said]) -> None:
    changed = [(piece, change) for piece, change in said if change.edits != ()]
    for piece, change in changed:
        piece.set(change.value)
    for piece, change in changed:
        if change.edits:
            walk.wire.moved(reply, piece, change.edits)
    for node in walk.with_logprobs if changed else ():
        drop_logprobs(node)


def drop_logprobs(node: Node) -> None:
    node["logprobs"] = [] if type(node["logprobs"]) is list else None


def too_long() -> ProviderError:
    return ProviderError(f"A reply is at most {MAX_REPLY_BYTES >> 20} MB.", status=502)


def unreadable_reply() -> ProviderError:
    return ProviderError("The provider's reply is not in the format of its API.", status=502)


class Ending:
    """The one transaction after a reply: settle the call, record what leaves, and link the turn."""

    def __init__(
        self,
        exchange: Exchange,
        reply: Node,
        raw: bytes,
        pieces: Sequence[Piece],
        streamed: Sequence[Said] = (),
        chunks: Sequence[Said] = (),
    ) -> None:
        """`streamed` has been shown already, and `chunks` are the stretches that it came in."""
        self._exchange, self._reply, self._raw = exchange, reply, raw
        self._scope = exchange.conversation.scope
        self._streamed, self._chunks = streamed, chunks
        served = exchange.call.served
        self._signed = [(p, Change(p.value, ())) for p in pieces if p.at.kind == "thinking"]
        self._texts = [
            p for p in pieces if p.at.kind != "thinking" and not (served and _is_call(p))
        ]
        self._calls = [p for p in pieces if _is_call(p)]
        self._releases: list[ToolRelease] = []
        self._first_call = 0  # among the sends
        self._said: list[Said] = []

    def commit(self) -> list[Said]:
        """Each piece with what becomes of it. Calls that are refused are withdrawn at once."""
        exchange, sends = self._exchange, []
        if exchange.call.served:
            with self._scope.state.lock:
                self._releases = [ToolRelease(exchange, piece) for piece in self._calls]
                # What such a model wrote needs permission, also when it is all in tool calls.
                derived = self._scope.originals_seen
            if self._texts or self._signed or self._streamed or derived:
                answer = Send(
                    Sink.ANSWER, self._render, only=exchange.only, task=exchange.call.task
                )
                sends.append((answer, "sent"))
            sends += [(release.send, "released") for release in self._releases]
        self._first_call = len(sends) - len(self._releases)
        gone = self._first_call if self._streamed else 0
        results = commit_all(self._scope, sends, self._learn, self._store, gone)
        exchange.cleared = None
        if stop := self._stop(results):
            raise stop
        withdrawn = set()
        for n, release in enumerate(self._releases, self._first_call):
            if isinstance(error := results[n], ExitgateError):
                withdrawn.add(id(release.piece.holder))
                exchange.wire.withdraw(self._reply, release.piece, notice(error))
        return [
            (piece, change) for piece, change in self._said if id(piece.holder) not in withdrawn
        ]

    def _render(self, release: Release) -> Rendered:
        earlier = [piece for piece, _ in self._streamed if piece.at.kind != "thinking"]
        changes = edit_pieces(release, earlier + self._texts)[len(earlier) :]
        said = list(zip(self._texts, changes, strict=True))
        words = (c.value for p, c in (*self._streamed, *said) if p.at.kind == "text")
        return Rendered(said, Payload.of("".join(w for w in words if type(w) is str)))

    def _learn(self, checked: Mapping[int, Checked]) -> None:
        exchange, scope = self._exchange, self._scope
        self._said = []
        if not exchange.call.served and self._texts:
            rules = scope.services.rules()
            changes = look_twice(
                lambda: Release(scope, rules, Receiver()), lambda r: edit_pieces(r, self._texts)
            )[1]
            self._said += zip(self._texts, changes, strict=True)
        for n, one in checked.items():
            if one.decision.verdict == "refused":
                continue
            if n < self._first_call:
                self._said += one.rendered.content
            else:
                release = self._releases[n - self._first_call]
                self._said.append((release.piece, release.change(one.rendered.content)))
        route = exchange.policy.routes.get(exchange.call.model_policy)
        if route and Sensitivity.PII not in route.allow_sensitivity:
            everything = (*self._streamed, *self._chunks, *self._signed, *self._said)
            freeze_reply(scope, exchange.policy, exchange.provider or "", everything)
        if exchange.wire is RESPONSES:  # the only history in which a result comes without its call
            scope.state.memory.note_all(CALLS, ((p.at.ref, p.at.tool) for p in self._calls))

    def _store(self, tx: Transaction, results: Mapping[int, Result]) -> None:
        exchange, conversation = self._exchange, self._exchange.conversation
        if exchange.cleared:
            dispatch.settle(tx, self._scope, exchange.cleared, "sent")
        stop = self._stop(results)
        if isinstance(stop, ApprovalRequired) and exchange.may_hold:
            kept = {"conversation": conversation.suspended(), "reply": self._raw.decode("latin-1")}
            links.claim(tx, self._scope.state, HELD, exchange.held_as, kept)
        elif exchange.held is not None:
            links.drop(tx, HELD, exchange.held_as)
        if stop:
            return
        shown = [
            piece._replace(value=change.value) for piece, change in (*self._streamed, *self._said)
        ]
        conversation.link_reply(tx, shown)
        id = self._reply.get("id")
        if exchange.wire is RESPONSES and id and exchange.body.get("store") is not False:
            conversation.link_response(tx, str(id), exchange.from_client)

    def _stop(self, results: Mapping[int, Result]) -> ExitgateError | None:
        """What keeps the whole reply back, if anything does."""
        calls = [result for n, result in results.items() if n >= self._first_call]
        if self._first_call and isinstance(refusal := results.get(0), ExitgateError):
            return refusal
        if any(isinstance(result, Cleared) for result in calls):
            return None
        return next((result for result in calls if isinstance(result, ApprovalRequired)), None)


def _is_call(piece: Piece) -> bool:
    return piece.at.kind == "call"
