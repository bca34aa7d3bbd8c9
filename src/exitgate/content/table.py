"""CSV and TSV as people save them, as a stream. Only the cells that change are written anew."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import BinaryIO, NamedTuple

from exitgate.content import charset, fetching
from exitgate.content.editor import Edit, Editor, apply
from exitgate.content.headers import Columns, header_index, is_labels
from exitgate.content.limits import Where

_DELIMITERS = ",;\t|"
_DECLARED = re.compile(r'"?sep=([^\w\r\n"])"?[,;\t]*[\r\n]', re.IGNORECASE)
_SAMPLE = 1 << 14
#: A quote that is still open after this many characters was a stray one.
_LONGEST_QUOTED = 1 << 24
_OPENED = r' *+"[^"]*+(?:""[^"]*+)*+'
_IS_QUOTED = re.compile(_OPENED + '" *').fullmatch
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]")
#: Also after a delimiter that another program may split at. `- image (1)` is an item in a list.
_MAY_START_FORMULA = re.compile(r'(?:\A|[,;\t|])[\s"]*+(?:=|[-+@](?!\s+\w+ ))')
_SIGNED_NUMBER = re.compile(r"\s*[-+][\d\s().,/-]*(?:(?:e[-+]?|x|ext\.? ?)\d+)?%?", re.IGNORECASE)
_ACTS_IN_FORMULA = re.compile(r'[|!"=&]|[^\W\d]\(')


class _Block(NamedTuple):
    """Whole rows. `parts` holds "", a cell as written, and the delimiter or line end after it."""

    parts: list[str]
    cells: list[str]
    ends: list[str]
    width: int = 0  # if every row has the same

    def rows(self, delimiter: str) -> list[list[str]]:
        stops = [index for index, end in enumerate(self.ends, 1) if end != delimiter]
        return [self.cells[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]


def rewrite(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    changed = False
    editor = fetching.MayFetch(editor, lambda: _built_links(source, where))
    with charset.reading(source, where) as reader:
        writer = charset.Writer(target, reader)
        delimiter, blocks = _open(reader)
        columns = Columns(where)
        for block in blocks:
            spots = columns.even_spots(block.width, len(block.cells))
            edits = editor.edit(block.cells, spots or columns.spots(block.rows(delimiter)))
            for index, found in edits.items():
                at = 3 * index + 1
                block.parts[at] = _written(block.parts[at], block.cells[index], found, delimiter)
            changed |= bool(edits)
            writer.write("".join(block.parts))
    return changed


def _built_links(source: BinaryIO, where: Where) -> set[str]:
    """Reads the whole file, and leaves `source` where it was."""
    found: set[str] = set()
    position = source.tell()
    source.seek(0)
    with charset.reading(source, where) as reader:
        for block in _open(reader)[1]:
            if "(" in "".join(block.cells):
                for cell in block.cells:
                    if "(" in cell and (start := _MAY_START_FORMULA.search(cell)):
                        found.update(fetching.links_in(cell[start.start() :]))
    source.seek(position)
    return found


def read_table(data: bytes) -> list[dict[str, str]]:
    """The rows under the header, by its names as written. Titles and empty rows are left out."""
    with charset.reading(io.BytesIO(data), Where()) as reader:
        delimiter, blocks = _open(reader)
        rows = [[cell.strip() for cell in row] for block in blocks for row in block.rows(delimiter)]
    if not any(map(any, rows)):
        return []
    header, *body = rows[header_index(rows) :]
    body = [row for row in body if any(row) and row not in (header, ["```"])]
    width = max(map(len, [header, *body]))
    names = _distinct_names(header + [""] * (width - len(header)))
    used = [
        column
        for column in range(width)
        if any(column < len(row) and row[column] for row in chain([header], body))
    ]
    return [{names[c]: row[c] if c < len(row) else "" for c in used} for row in body]


def looks_like_table(head: str) -> bool:
    """For text whose name does not say: a header, and rows that are all as wide."""
    delimiter = _delimiter(head)
    rows = [row for row in _parse(head, delimiter).rows(delimiter)[:50] if any(row)]
    rows = rows[header_index(rows) : -1 if len(rows) > 3 else None]
    widths = set(map(len, rows))
    if len(rows) < 2 or len(widths) > 1 or widths == {1} or not is_labels(rows[0]):
        return False
    return delimiter != "," or not any(cell.startswith(" ") for cell in rows[0])  # or it is prose


def _distinct_names(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, name in enumerate(header, 1):
        names[name if name and name not in names else f"{name or 'column'} {number}"] = None
    return list(names)


def _open(reader: charset.Reader) -> tuple[str, Iterator[_Block]]:
    head = reader.lines()
    delimiter = _delimiter(head[:_SAMPLE])
    return delimiter, _blocks(head, reader, delimiter)


def _delimiter(sample: str) -> str:
    """The one that cuts the most rows to the same width, and leaves no quotes astray."""
    if declared := _DECLARED.match(sample):
        return declared[1]

    def fit(delimiter: str) -> tuple[int, int]:
        block = _parse(sample, delimiter)
        widths = Counter(len(row) for row in block.rows(delimiter) if len(row) > 1)
        astray = sum(1 for cell in block.parts[1::3] if '"' in cell and not _IS_QUOTED(cell))
        width, rows = widths.most_common(1)[0] if widths else (0, 0)
        return 2 * rows - min(astray, rows), width

    return max((mark for mark in _DELIMITERS if mark in sample), key=fit, default=",")


def _blocks(text: str, reader: charset.Reader, delimiter: str) -> Iterator[_Block]:
    while more := reader.lines(max(charset.BLOCK, len(text) // 2)):
        if block := _parse_tidy(text, delimiter):
            text = more
            yield block
            continue
        block = _parse(text, delimiter, goes_on=len(text) < _LONGEST_QUOTED)
        whole = len(block.ends)
        while whole and block.ends[whole - 1] in (delimiter, ""):
            whole -= 1  # the last row stopped inside quotes
        text = "".join(block.parts[3 * whole :]) + more
        yield _Block(block.parts[: 3 * whole], block.cells[:whole], block.ends[:whole])
    yield _parse_tidy(text, delimiter) or _parse(text, delimiter)


def _parse_tidy(text: str, delimiter: str) -> _Block | None:
    """What `_parse` gives, much faster, for rows of one width that are quoted by the book."""
    runs = text.split('"')
    outline = '"'.join(runs[::2])  # each quoted stretch is one quote mark here
    line_end = "\r\n" if outline.endswith("\r\n") else "\n"
    *lines, rest = outline.split(line_end)
    widths = set(map(str.count, lines, repeat(delimiter)))
    edge = re.escape(delimiter) + '\r\n"'
    if rest or len(widths) != 1 or len(runs) % 2 == 0 or "\0" in text:
        return None
    outline, stray = outline.replace(line_end, delimiter), f'"(?:(?<=[^{edge}]")|[^{edge}])'
    if "\r" in outline or "\n" in outline or re.search(stray, outline):
        return None
    runs[::2] = between = outline.replace(delimiter, "\0").split('"')
    cells = written = '"'.join(runs).split("\0")[:-1]
    if len(runs) > 1:
        runs[2::2] = [run or '"' for run in between[1:]]  # nothing between: a doubled quote
        cells = "".join(runs).split("\0")[:-1]
    width = widths.pop() + 1
    ends = ([delimiter] * (width - 1) + [line_end]) * len(lines)
    parts = [""] * (3 * len(cells) + 1)
    parts[1::3], parts[2::3] = written, ends
    return _Block(parts, cells, ends, width)


def _parse(text: str, delimiter: str, *, goes_on: bool = False) -> _Block:
    mark = re.escape(delimiter)
    unfinished = rf"|{_OPENED}\Z" if goes_on else ""
    cell = rf'{_OPENED}" *+(?![^{mark}\r\n]){unfinished}|[^{mark}\r\n]*+'
    parts = re.split(rf"(?!\Z)({cell})({mark}|\r?\n|\r|\Z)", text)
    if parts[-2:-1] == [delimiter]:
        parts += "", "", ""  # an empty last cell, with no line end
    cells = parts[1::3]
    if '"' in text:
        cells = [_unquoted(cell) if '"' in cell else cell for cell in cells]
    return _Block(parts, cells, parts[2::3])


def _unquoted(cell: str) -> str:
    return cell.strip(" ")[1:-1].replace('""', '"') if _IS_QUOTED(cell) else cell


def _written(raw: str, cell: str, edits: Sequence[Edit], delimiter: str) -> str:
    new = apply(cell, edits)
    if _FORMULA.match(new) and _would_act(cell, new, edits):
        new = "'" + new
    if raw != cell:
        before, after = raw[: raw.index('"')], raw[raw.rindex('"') + 1 :]
    elif delimiter in new or "\n" in new or "\r" in new or new.count('"') > cell.count('"'):
        before = after = ""
    else:
        return new
    return before + '"' + new.replace('"', '""') + '"' + after


def _would_act(old: str, new: str, edits: Sequence[Edit]) -> bool:
    """Whether the new text starts a formula or takes part in one. `-5` and `+82 10...` do not."""
    if _SIGNED_NUMBER.fullmatch(new):
        return False
    if not _FORMULA.match(old):
        return not _SIGNED_NUMBER.fullmatch(edits[0].text) or bool(_ACTS_IN_FORMULA.search(new))
    return any(_ACTS_IN_FORMULA.search(edit.text) for edit in edits)
