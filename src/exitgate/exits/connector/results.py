"""MCP results, in the shape in which the check reads them."""

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from exitgate.check.reader import Reader
from exitgate.exits.connector.protocol import Json
from exitgate.exits.tool import Unread

_BINARY = {"data", "blob"}
_NESTED = {"content", "contents", "messages", "resource"}


def unread(result: Json) -> Json | Unread:
    """Most results hold their data twice, as it is and as JSON text. Those are masked once."""
    data = result.get("structuredContent")
    if data is None or result.get("isError"):
        return result

    def read(reader: Reader) -> Json:
        masked = reader.value(data, "result")
        return {"content": _as_text(masked, layout), "structuredContent": masked}

    with suppress(TypeError):  # orjson takes no very long number
        for layout in (orjson.OPT_INDENT_2, 0):
            if result["content"] == _as_text(data, layout):
                return Unread(read)
    return result


def with_files(item: Any, convert: Callable[[Any], Any] = base64.b64decode) -> Any:
    """Content with its base64 files as bytes, so that each is checked as a file, or refused."""
    if isinstance(item, list):
        return [with_files(inner, convert) for inner in item]
    if not isinstance(item, dict):
        return item
    changed = dict(item)
    for key in item.keys() & _BINARY:
        changed[key] = convert(item[key])
    for key in item.keys() & _NESTED:
        changed[key] = with_files(item[key], convert)
    return changed


def with_base64(item: Any) -> Any:
    return with_files(item, lambda data: base64.b64encode(data).decode())


def _as_text(data: Any, layout: int) -> list[Json]:
    return [{"type": "text", "text": orjson.dumps(data, option=layout).decode()}]
