"""JSON and JSON Lines files, as a stream."""

from collections.abc import Iterator
from typing import BinaryIO

from exitgate.content import charset, json_text
from exitgate.content.editor import Editor, Spot
from exitgate.content.limits import Where


def rewrite(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    changed = False
    path = json_text.Path(Spot(where.at("json")), where)
    with charset.reading(source, where) as reader:
        writer = charset.Writer(target, reader)
        for parts in _stretches(reader):
            literals = json_text.Literals(parts, path)
            edits = editor.edit(literals.texts, literals.spots)
            changed |= bool(edits)
            writer.write(literals.rewritten(edits))
    return changed


def _stretches(reader: charset.Reader) -> Iterator[list[str]]:
    text, rest = reader.read(charset.BLOCK), ""
    while more := reader.read(max(charset.BLOCK, 2 * len(rest))):
        parts = json_text.split(text)
        rest = "".join(parts[-2:])  # the last literal may go on
        reader.check_piece(len(rest))
        yield parts[:-2] or [""]
        text = rest + more
    yield json_text.split(text)
