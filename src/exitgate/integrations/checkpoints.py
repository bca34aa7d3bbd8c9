"""LangGraph's checkpoints through the state exit, in whichever checkpointer you use."""

import functools
import re
from collections.abc import Callable
from contextvars import copy_context
from typing import Any

import ormsgpack
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import EXT_NUMPY_ARRAY, JsonPlusSerializer

from exitgate.content.plain_data import as_data, from_data
from exitgate.errors import ConfigError, EgressPolicyError, hides_values
from exitgate.exits import state
from exitgate.run import current_run

__all__ = ["guard_checkpointer"]


_KIND = "exitgate"
_OPTION = ormsgpack.OPT_NON_STR_KEYS
#: Ids, versions and signatures must stay exact, and some would pass for secrets or numbers.
_EXACT_FIELD = re.compile(
    r"(?:(?:tool_)?(?:call|use)_|checkpoint_)?id|\w*signature|encrypted_content"
    r"|channel_versions|versions_seen|ts"
)
_MACHINE_MADE = re.compile(r"[\w:.=+/|-]{20,}", re.ASCII)
_LONG_NUMBER = 10**6  # a shorter one is no phone, card or id number

Piece = dict[str, str | bytes | int]  # one text, under its field's name


class _Object:
    """What msgpack calls an extension: a message, a dataclass, a date."""

    def __init__(self, code: int, parts: Any) -> None:
        self.code, self.parts = code, parts


def guard_checkpointer[Saver: BaseCheckpointSaver[Any]](checkpointer: Saver) -> Saver:
    """Have it keep masked, encrypted checkpoints. Changed in place, it works only in a run."""
    if isinstance(checkpointer.serde, CheckpointSerializer):
        return checkpointer
    if not isinstance(checkpointer.serde, JsonPlusSerializer):
        raise ConfigError("Give the checkpointer LangGraph's own serializer; exitgate encrypts.")
    kind = type(checkpointer)
    checkpointer.serde = CheckpointSerializer(checkpointer.serde)
    checkpointer.__class__ = type(kind.__name__, (kind,), {"put_writes": _in_run(kind)})
    return checkpointer


def _in_run(kind: Any) -> property:
    """LangGraph takes `put_writes` as a graph starts, and calls it from threads with no run."""

    def bind(checkpointer: Any) -> Any:
        context, put = copy_context(), kind.put_writes.__get__(checkpointer)
        return functools.wraps(put)(lambda *args, **kw: context.copy().run(put, *args, **kw))

    return property(bind)


class CheckpointSerializer:
    def __init__(self, inner: JsonPlusSerializer | None = None) -> None:
        self._inner = inner or JsonPlusSerializer()

    @hides_values
    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        scope = current_run().scope
        kind, data = self._inner.dumps_typed(obj)
        if kind == "pickle":
            raise EgressPolicyError("unknown_type", "A pickled checkpoint cannot be checked.")
        tree = _unpack(data) if kind == "msgpack" else bytes(data)
        pieces = _pieces(tree)
        masked, origin = state.clear(scope, lambda release: as_data(release.value(pieces, "state")))
        packed = _pack([kind, _with_pieces(tree, from_data(masked))])
        return _KIND, state.seal(scope, packed, origin)

    @hides_values
    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        scope = current_run().scope
        if data[0] != _KIND:
            remedy = "This checkpoint has no tenant or labels. Start a new thread."
            raise EgressPolicyError("unlabelled_checkpoint", remedy)
        writer, packed, origin = state.unseal(scope, bytes(data[1]))
        kind, tree = _unpack(packed)
        tree = _with_pieces(tree, state.take_over(scope, writer, _pieces(tree), origin))
        return self._inner.loads_typed((kind, _pack(tree) if kind == "msgpack" else tree))


def _unpack(data: bytes) -> Any:
    """As plain data: nothing is imported or built."""

    def hook(code: int, inner: bytes) -> Any:
        return _Object(code, _unpack(inner))

    return ormsgpack.unpackb(data, ext_hook=hook, option=_OPTION)


def _pack(tree: Any) -> bytes:
    def default(found: _Object) -> ormsgpack.Ext:
        return ormsgpack.Ext(found.code, _pack(found.parts))

    return ormsgpack.packb(tree, default=default, option=_OPTION)


def _pieces(tree: Any) -> list[Piece]:
    found: list[Piece] = []

    def collect(field: str, text: Any) -> Any:
        found.append({field: text})
        return text

    _walk(tree, collect)
    return found


def _with_pieces(tree: Any, pieces: list[Piece]) -> Any:
    texts = (text for piece in pieces for text in piece.values())
    return _walk(tree, lambda field, old: next(texts))


def _walk(node: Any, visit: Callable[[str, Any], Any], field: str = "", exact: bool = False) -> Any:
    if isinstance(node, str | bytes) or (type(node) is int and node >= _LONG_NUMBER):
        if not node or (exact and isinstance(node, str) and _MACHINE_MADE.fullmatch(node)):
            return node
        return visit(field if field.isidentifier() else "", node)
    if isinstance(node, _Object):
        numbers = node.code == EXT_NUMPY_ARRAY
        return node if numbers else _Object(node.code, _walk(node.parts, visit))
    if isinstance(node, list):
        return [_walk(item, visit, field, exact) for item in node]
    if not isinstance(node, dict):
        return node
    walked = {}
    for key, item in node.items():
        name = str(key)
        inner_exact = exact or bool(_EXACT_FIELD.fullmatch(name))
        new_key = key if name.isidentifier() else _walk(key, visit, "", exact)
        walked[new_key] = _walk(item, visit, name, inner_exact)
    return walked
