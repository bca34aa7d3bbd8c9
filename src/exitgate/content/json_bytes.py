"""JSON as bytes, for any Python text: orjson is fast, but refuses lone surrogates and huge ints."""

import json
from typing import Any

import orjson

_SLOW = b" "  # leading space is valid JSON, and tells `loads` which library wrote it


def dumps(value: Any, *, sort: bool = False) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort else 0)
    except TypeError:
        text = json.dumps(value, sort_keys=sort, ensure_ascii=False)
        return _SLOW + text.encode("utf-8", "surrogatepass")


def loads(data: bytes) -> Any:
    if data.startswith(_SLOW):
        return json.loads(data.decode("utf-8", "surrogatepass"))
    return orjson.loads(data)
