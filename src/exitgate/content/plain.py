"""Plain text of any size, in long passages so that a value keeps its context."""

from collections.abc import Iterator
from typing import BinaryIO

from exitgate.content import charset
from exitgate.content.editor import Editor, Spot, rewrite_text
from exitgate.content.limits import Where

_PASSAGE = 1 << 20
_REACH = 1 << 15


def rewrite(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    changed = False
    with charset.reading(source, where) as reader:
        writer = charset.Writer(target, reader)
        for passage in _passages(reader):
            new = rewrite_text(passage, editor, Spot(where.at("text")))
            changed |= new != passage
            writer.write(new)
    return changed


def _passages(reader: charset.Reader) -> Iterator[str]:
    text = reader.lines(_PASSAGE)
    while more := reader.lines(_PASSAGE):
        cut = _cut(text)
        yield text[:cut]
        text = text[cut:] + more
    yield text


def _cut(text: str) -> int:
    """Near the end, and not inside a value of several lines, such as a key or an address."""
    near = max(0, len(text) - _REACH)
    key = text.rfind("-----BEGIN", near)
    if key > text.rfind("-----END", near):
        return key
    return max(text.rfind("\n\n", near), text.rfind("\n\r\n", near)) + 1 or len(text)
