"""Tables inside running text, such as pasted CSV or Markdown: a header is its column's cue."""

import re
from collections.abc import Iterator

from exitgate.detection import cues, labelled, lexicon
from exitgate.detection.folding import FILLER
from exitgate.detection.spans import Found
from exitgate.detection.triggers import on

#: Not a kind: the mark of a line that may be a header.
HEADER = "header"
_WIDEST = 600
_ENDS_A_CELL = re.compile(
    r'[\w .#()]{0,16}+["*]{0,2}+ {0,40}+(?:[|\t]|[,;](?! ))|[\w ]{0,12}+"?\r?\n'
)
_TITLE = r" *+(?:[^ |\t,;]++ *+){0,6}+"  # more words are a sentence
_TITLES = re.compile(rf"(?:{_TITLE}[|\t,;])++{_TITLE}")
_LINE = re.compile(r"[^\n\0]*")
_RULER = re.compile(r"[-|:+= \r]+")
_CELLS = {
    sign: re.compile(rf'(?:^|{re.escape(sign)}) *+(?:"((?:[^"]|"")*+)"|([^{sign}]*+))')
    for sign in "|\t,;"
}


def _header(text: str, start: int, end: int) -> Found | None:
    if not _ENDS_A_CELL.match(text, end) or (last := text.find("\n", end, end + _WIDEST)) < 0:
        return None
    floor = max(0, start - _WIDEST)
    first = max(text.rfind("\n", floor, start), text.rfind("\0", floor, start)) + 1
    return (
        (first, last, HEADER)
        if (first or not floor) and _TITLES.fullmatch(text, first, last)
        else None
    )


def _cells(line: str, sign: str) -> list[tuple[int, str]]:
    return [(m.start(m.lastindex or 0), m[m.lastindex or 0]) for m in _CELLS[sign].finditer(line)]


def _columns(header: str) -> tuple[str, list[str]]:
    """The separator and each column's meaning; no meanings if this is no header worth reading."""
    sign = max(_CELLS, key=header.count)
    if sign not in header or "\0" in header or '":' in header or "=" in header:
        return sign, []
    titles = [title for _, title in _cells(header, sign)]
    if any(len(title.split()) > 5 for title in titles):
        return sign, []
    meanings = [cues.meaning(title) for title in titles]
    meanings = ["" if meaning in (cues.THING, "EMAIL") else meaning for meaning in meanings]
    return sign, meanings if any(meanings) else []


def _rows(text: str, start: int, end: int) -> Iterator[tuple[int, list[tuple[int, str, str]]]]:
    """Where each row ends, and its cells that have a meaning: their place, text and meaning."""
    sign, meanings = _columns(text[start:end])
    above = text[max(0, start - _WIDEST) : max(0, start - 1)].rpartition("\n")[2]
    if text[start - 1 : start] == "\n" and above.count(sign) == text.count(sign, start, end):
        return  # a row, not a header
    if (
        sign == "|"
        and text[start:end].strip("| \r").count("|") < 2
        and not _RULER.fullmatch(text[end + 1 : end + 5] or "-")
    ):
        return  # two columns with no ruler are a form
    first = True
    while meanings and text[end : end + 1] == "\n" and (line := _LINE.match(text, end + 1)):
        at, end = line.span()
        cells = _cells(line[0], sign)
        growing = end == len(text) and len(cells) <= len(meanings)
        if _RULER.fullmatch(line[0]) or (growing and len(cells) < len(meanings)):
            yield end, []
            continue
        if len(cells) != len(meanings):
            return
        row = [(at + place, cell, m) for (place, cell), m in zip(cells, meanings, strict=True) if m]
        if first and not growing and _is_no_data(row):
            return
        first = False
        yield end, row


def _is_no_data(row: list[tuple[int, str, str]]) -> bool:
    """The table is masked already, or has its labels down the side."""
    return all(FILLER in cell for _, cell, _ in row) or (
        not any(map(str.isdigit, row[0][1])) and cues.meaning(row[0][1]) not in ("", cues.THING)
    )


def read(text: str, found: list[Found], *, guess: bool) -> list[Found]:
    """`found`, with the values of each table in place of its header's mark."""
    kept = [span for span in found if span[2] is not HEADER]
    done = 0
    for start, end, _ in sorted(span for span in found if span[2] is HEADER):
        for row_end, row in _rows(text, start, end) if start >= done else ():
            done = row_end
            for at, cell, meaning in row:
                guessed = labelled.kind_of(meaning) in ("PERSON", "ADDRESS")
                if guessed and not (
                    guess and set(map(lexicon.sort_of, cell.split())) != {lexicon.WORD}
                ):
                    continue
                kept += [(at + s, at + e, kind) for s, e, kind in labelled.under_cue(cell, meaning)]
    return kept


def open_from(text: str, found: list[Found]) -> int:
    """Where a table begins that may get more rows; a row is nothing without its header."""
    for start, end, kind in sorted(found):
        if kind is HEADER and any(row_end == len(text) for row_end, _ in _rows(text, start, end)):
            return start
    return len(text)


TRIGGERS = on(
    _header, "name phone _mobile _tel_ _ssn _account _dob_ birth address passport password"
)
KOREAN_TRIGGERS = on(
    _header, "이름 성명 고객명 연락처 전화 휴대폰 주민 계좌 생년월일 주소 여권 비밀번호"
)
