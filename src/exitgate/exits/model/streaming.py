"""A streamed reply: the vendor's bytes in, the caller's bytes out, with no I/O of its own.

Nothing leaves before the answer has a durable entry, and no original before an entry that counts
it. Those entries are marked `partial`; the one at the end has the digest and counts of the whole.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

import orjson

from exitgate.check import Checked, Send, intake
from exitgate.check.masker import look_twice
from exitgate.check.payload import Payload, Rendered
from exitgate.check.pieces import Change, as_text, edit_pieces
from exitgate.check.release import Receiver, Release
from exitgate.check.stream import Lane
from exitgate.content.editor import Edit, Spot, apply
from exitgate.content.wire.sse import Events
from exitgate.content.wire.walk import At, Kind, Node, Piece, Walk
from exitgate.dispatch.together import commit_all
from exitgate.errors import ExitgateError, ProviderError
from exitgate.exits.model.exchange import WRONG_SHAPE, Exchange
from exitgate.exits.model.reply import (
    MAX_REPLY_BYTES,
    Ending,
    Said,
    drop_logprobs,
    too_long,
    unreadable_reply,
    write_back,
)
from exitgate.labels import Sink

_SPOT = Spot("answer")
_DONE = b"[DONE]"
_BYTES_OF_EVENTS_PER_CHARACTER = 8


class ReplyStream:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._wire = exchange, exchange.wire
        self._scope = exchange.conversation.scope
        self._events = Events()
        self._stream = self._wire.stream(self)
        self._raw: list[bytes] = []
        self._size = 0
        self._lanes: dict[Hashable, tuple[Lane, Kind]] = {}
        self._ended_lanes: dict[Hashable, Sequence[Edit]] = {}
        self._said: list[Said] = []
        self._chunks: list[Said] = []
        self._seen: dict[str, Change] = {}
        self._receiver: Receiver | None = None if exchange.call.served else Receiver()
        self._recorded: set[str] = set()  # the tokens whose originals an entry has counted
        #: Nothing more will come out.
        self.over = False
        self._finished = False

    @property
    def waiting(self) -> int:
        """About how much content the end of this reply will have to check."""
        return 0 if self._finished else self._size // _BYTES_OF_EVENTS_PER_CHARACTER

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """What may be sent on. An empty chunk says that the vendor's stream has ended."""
        self._size += len(chunk)
        if self._size > MAX_REPLY_BYTES:
            raise too_long()
        if self._exchange.may_hold:
            self._raw.append(chunk)
        try:
            for data in self._events.feed(chunk or b"\n\n"):
                if not self.over:
                    yield from self._event(data, cut_short=not chunk)
            if not (chunk or self.over):
                yield from self._end(self._stream.complete)
        except WRONG_SHAPE:
            raise unreadable_reply() from None

    def close(self) -> None:
        """Record what was shown of a reply that broke off. What was held back is dropped."""
        self.over = True
        if self._finished:
            return
        try:
            for lane in list(self._lanes):
                self._end_lane(lane)
            if self._said:
                self.finish({})
        finally:
            self._finished = True
            self._exchange.abandon("sent")

    def text(self, lane: Hashable, delta: str, kind: Kind = "text", *, last: bool = False) -> str:
        if type(delta) is not str:
            raise unreadable_reply()
        if lane not in self._lanes:
            self._lanes[lane] = Lane(), kind
        growing = self._lanes[lane][0]
        if kind == "thinking":
            if self._receiver is None:
                self._checked(lambda release: None)
            growing.stretches.append((delta, ()))
            shown = delta
        else:
            shown = self._grow(growing, delta, last)
        if last:
            self._end_lane(lane)
        return shown

    def edits(self, lane: Hashable) -> Sequence[Edit]:
        return (
            self._lanes[lane][0].edits if lane in self._lanes else self._ended_lanes.get(lane, ())
        )

    def rewrite(self, node: Node, *, whole: bool = False) -> Node:
        walk = Walk(self._wire, reply=True)
        pieces = (walk.body(node) if whole else walk.event(node)).pieces
        for holder in walk.with_logprobs:  # they would show what is being held back
            drop_logprobs(holder)
        if not pieces:
            return node
        if any(piece.at.kind == "call" for piece in pieces):
            raise unreadable_reply()  # a call in an odd place would skip its tool's rules
        new = [piece for piece in pieces if as_text(piece.value) not in self._seen]
        plain = [piece for piece in new if piece.at.kind != "thinking"]
        changes = self._checked(lambda release: edit_pieces(release, plain)) if new else []
        said = [(p, Change(p.value, ())) for p in new if p.at.kind == "thinking"]
        self._remember([*zip(plain, changes, strict=True), *said])
        write_back(walk, node, [(piece, self._seen[as_text(piece.value)]) for piece in pieces])
        return node

    def finish(self, reply: Node) -> None:
        for lane in list(self._lanes):
            self._end_lane(lane)
        walk, raw = Walk(self._wire, reply=True).body(reply), b"".join(self._raw)
        self._finished = True
        try:
            ending = Ending(self._exchange, reply, raw, walk.pieces, self._said, self._chunks)
            write_back(walk, reply, ending.commit())
        finally:
            self._exchange.abandon("sent")

    def _event(self, data: bytes, cut_short: bool) -> Iterator[bytes]:
        if data == _DONE:
            yield from self._end(self._stream.complete or bool(self._stream.closing))
            return
        try:
            event = orjson.loads(data)
        except ValueError:
            if cut_short or not data:
                return
            raise
        if event.get("error") or event.get("type") in ("error", "response.failed"):
            yield from self._vendor_error(event)
            return
        yield from map(self._wire.encode, self._stream.event(event))
        if self._stream.over:
            yield from self._end(True)

    def _vendor_error(self, event: Node) -> Iterator[bytes]:
        if "response" in event:
            event["response"]["output"] = []  # it would repeat what was held back
        masked = self._checked(lambda release: release.value(event, "error"), only=())
        self.close()
        yield self._wire.encode(masked)

    def _end(self, complete: bool) -> Iterator[bytes]:
        if not complete:
            raise ProviderError("The provider's stream ended before its reply did.", status=502)
        self.over = True
        yield from map(self._wire.encode, self._stream.end())
        if self._stream.closing:
            yield b"data: %s\n\n" % self._stream.closing

    def _grow(self, lane: Lane, delta: str, last: bool) -> str:
        state, detector = self._scope.state, self._scope.services.rules().detector
        with state.lock:
            window = lane.take(delta, last, detector, state.memory.known(detector))
        if window is None:
            return ""
        only = () if lane.lost else None
        found = self._checked(lambda release: release.editor.edit([window.text], [_SPOT]), only)
        return lane.show(window, found.get(0, ()))

    def _checked[T](self, work: Callable[[Release], T], only: tuple[()] | None = None) -> T:
        """Most stretches need no new record, and so no store."""
        scope, receiver = self._scope, self._receiver
        if receiver is not None:
            rules = scope.services.rules()
            limited = receiver if only is None else receiver._replace(only=only)
            with scope.state.lock:
                release, done = look_twice(lambda: Release(scope, rules, limited), work)
                if not scope.state.memory.has_draft and release.found.private <= self._recorded:
                    return done
            if not self._exchange.call.served:
                return intake.keep(scope, work)
        return self._record(work, only)

    def _record[T](self, work: Callable[[Release], T], only: tuple[()] | None) -> T:
        exchange = self._exchange

        def render(release: Release) -> Rendered:
            return Rendered((work(release), release.receiver), Payload.of(b""))

        def mark(checked: Mapping[int, Checked]) -> None:
            entry = checked[0].entry
            for name in ("masked", "caught", "invented", "digest", "private_fields", "records"):
                entry.pop(name, None)
            entry["partial"] = {"restored": entry.pop("restored", {})}

        chosen = exchange.only if only is None else only
        send = Send(Sink.ANSWER, render, only=chosen, task=exchange.call.task)
        result = commit_all(self._scope, [(send, "sent")], mark, lambda tx, results: None)[0]
        if isinstance(result, ExitgateError):
            raise result
        done: T = result.content[0]
        self._receiver = result.content[1]._replace(only=exchange.only)
        self._recorded |= result.checked.found.private
        return done

    def _end_lane(self, key: Hashable) -> None:
        lane, kind = self._lanes.pop(key)
        self._ended_lanes[key] = lane.edits
        at = At(_SPOT.place, "model", kind)
        if text := "".join([text for text, _ in lane.stretches]):
            self._remember([_said(text, lane.edits, at)])
        if self._wire.keeps_chunks:
            self._chunks += (_said(text, edits, at) for text, edits in lane.stretches)

    def _remember(self, said: Iterable[Said]) -> None:
        for piece, change in said:
            self._said.append((piece, change))
            self._seen[as_text(piece.value)] = change


def _said(text: str, edits: Sequence[Edit], at: At) -> Said:
    return Piece(None, None, text, at), Change(apply(text, edits), edits or ())
