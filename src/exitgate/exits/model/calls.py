"""A tool call in a reply, as a send: the gateway does not run it, but releases it to its client."""

import json
from typing import Any

from exitgate.check import Send
from exitgate.check.payload import Payload, Rendered
from exitgate.check.pieces import Change, as_text, edit_pieces
from exitgate.check.release import Release
from exitgate.content.wire.walk import Piece
from exitgate.errors import EgressPolicyError, ExitgateError
from exitgate.exits.model.exchange import FROM_CLIENT, Exchange
from exitgate.labels import Sink
from exitgate.policy.tools import Tool

#: The name of the one argument of a call that is free text.
_INPUT = "input"


class ToolRelease:
    def __init__(self, exchange: Exchange, piece: Piece) -> None:
        self.piece = piece
        self._repeats_a_key = False
        self._written = piece.key == "arguments" and type(piece.value) is str
        parsed = self._parse(piece.value) if self._written else piece.value
        self._is_object = type(parsed) is dict
        self._arguments = (
            parsed if self._is_object else {_INPUT: piece.value} if piece.value else {}
        )
        self.send = self._send(exchange)

    def change(self, final: Any) -> Change:
        """What the client gets, given what the check cleared."""
        if isinstance(final, Change):
            return final
        if final == self._arguments and not self._repeats_a_key:
            return Change(self.piece.value, ())
        if not self._is_object:
            return Change(final[_INPUT], None)
        return Change(json.dumps(final, ensure_ascii=False) if self._written else final, None)

    def _send(self, exchange: Exchange) -> Send:
        name, only, task = self.piece.at.tool, exchange.only, exchange.call.task
        rule = exchange.policy.rule(name)
        if exchange.is_connector_tool(name):
            return Send(Sink.ANSWER, self._with_tokens, only=(), task=task)
        if rule and rule.local and only is None:
            only = frozenset(exchange.conversation.scope.state.memory.notes(FROM_CLIENT))
        arguments = self._arguments
        if rule and any(arguments.get(argument) for argument in rule.files):
            arguments = _FileArguments()
        return Send(tool=Tool(name, released=True), arguments=arguments, only=only, task=task)

    def _with_tokens(self, release: Release) -> Rendered:
        change = edit_pieces(release, [self.piece])[0]
        return Rendered(change, Payload.of(as_text(change.value)))

    def _parse(self, text: str) -> Any:
        def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            found = dict(pairs)
            self._repeats_a_key |= len(found) < len(pairs)  # the client might read the other one
            return found

        try:
            return json.loads(text, object_pairs_hook=fields)
        except ValueError, RecursionError:
            return None


class _FileArguments(dict[str, Any]):
    """Refuses when the check reads it, so that the refusal is recorded like any other."""

    def items(self) -> Any:
        remedy = "The gateway cannot read its client's files. Run this tool through the library."
        raise EgressPolicyError("file_not_checked", remedy, place="arguments")


def notice(error: ExitgateError) -> str:
    """The assistant text in place of a call that was not released."""
    return f"A tool call was not released by exitgate. {error}"
