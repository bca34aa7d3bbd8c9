"""Tables inside running text, such as CSV or a command's output: a header is its column's cue."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from exitgate.detection import cues, labelled, lexicon
from exitgate.detection.folding import FILLER
from exitgate.detection.spans import Found
from exitgate.detection.triggers import on

#: Not a kind: the mark of a line that may be a header.
HEADER = "header"
#: Where a table could be something else, only these are read: their cells have a shape to check.
_NUMBERS = ("PHONE", "CARD", "ACCOUNT", "IBAN", "NATIONAL_ID", "DATE_OF_BIRTH")
_WIDEST = 600
BARS = "|│┃║"
_SIGNS = f"{BARS}\t,;"
_ENDS_A_CELL = re.compile(
    rf'[\w .#()]{{0,16}}+["*]{{0,2}}+ {{0,40}}+(?:[{BARS}\t]|[,;](?! ))|[\w ]{{0,12}}+"?\r?\n'
)
_TITLE = rf" *+(?:[^ {_SIGNS}]++ *+){{0,6}}+"  # more words are a sentence
_TITLES = re.compile(rf"(?:{_TITLE}[{_SIGNS}])++{_TITLE}")
_SPACED_TITLES = re.compile(r"(?: *+(?:[\w#%()/-]++\.?(?: |(?=\r?\n))){1,8}+(?= |\r?\n))++ *+\r?\n")
_LINE = re.compile(r"[^\n\0]*")
_RULER = re.compile(r"[-|:+= \r─-╿]+")
_CELLS = {
    sign: re.compile(rf'(?:^|{re.escape(sign)}) *+(?:"((?:[^"]|"")*+)"|([^{sign}]*+))')
    for sign in _SIGNS
}
_WORDS, _PHRASES = re.compile(r"\S+"), re.compile(r"\S+(?: \S+)*")

#: A row's cells that have a meaning: their place, text and meaning.
_Row = list[tuple[int, str, str]]


def _header(text: str, start: int, end: int, *, spaced: bool = False) -> Found | None:
    if text[end : end + 1] == ":" or (last := text.find("\n", end, end + _WIDEST)) < 0:
        return None
    separated = _ENDS_A_CELL.match(text, end)
    if not (separated or (spaced and text[last - 1] != ".")):
        return None
    floor = start - _WIDEST if start > _WIDEST else 0
    first = max(text.rfind("\n", floor, start), text.rfind("\0", floor, start)) + 1
    titles = (separated and _TITLES.fullmatch(text, first, last)) or (
        spaced and _SPACED_TITLES.match(text, first, last + 1)
    )
    return (first, last, HEADER) if titles and (first or not floor) else None


def _number_header(text: str, start: int, end: int) -> Found | None:
    """Numbers are also read in columns that only spaces part, as commands print them."""
    return _header(text, start, end, spaced=True)


class _Separated:
    """Columns with a sign between them."""

    def __init__(self, header: str, sign: str, *, sure: bool) -> None:
        self._cells = _CELLS[sign].finditer
        titles = [title for _, title in self._split(header)]
        prose = '":' in header or "=" in header or any(len(title.split()) > 5 for title in titles)
        doubtful = not sure and any(map(str.isdigit, header))
        self.meanings = [] if prose or doubtful else [_meaning(t, sure=sure) for t in titles]

    def _split(self, line: str) -> list[tuple[int, str]]:
        return [(m.start(m.lastindex or 0), m[m.lastindex or 0]) for m in self._cells(line)]

    def row(self, line: str, *, growing: bool) -> _Row | None:
        cells = self._split(line)
        if len(cells) != len(self.meanings):
            return [] if growing and len(cells) < len(self.meanings) else None
        return [(*cell, m) for cell, m in zip(cells, self.meanings, strict=True) if m]


class _Spaced:
    """Columns with spaces between them: a cell stands under its title, or is as far along."""

    def __init__(self, header: str) -> None:
        self._aligned = "  " in header.strip()
        self._titles = list(_PHRASES.finditer(header))
        if not self._aligned and (" " in header.strip() and not _is_one_title(header)):
            self._titles = list(_WORDS.finditer(header))
        self.meanings = [_meaning(title[0], sure=False) for title in self._titles]

    def row(self, line: str, *, growing: bool) -> _Row | None:
        size = len(self._titles)
        cells = list((_PHRASES if self._aligned or size == 1 else _WORDS).finditer(line))
        if size == 1 and " " in line.strip() and any(map(str.isalpha, line)):
            return None
        if len(cells) == size:
            return [(c.start(), c[0], m) for c, m in zip(cells, self.meanings, strict=True) if m]
        if not self._aligned or len(cells) < 2:
            return [] if growing and len(cells) < size else None
        starts, ends = [cell.start() for cell in cells], [cell.end() for cell in cells]
        return [
            (cell.start(), cell[0], meaning)
            for title, meaning in zip(self._titles, self.meanings, strict=True)
            if meaning
            for cell in cells[bisect_right(ends, title.start()) : bisect_left(starts, title.end())]
        ]


def _is_one_title(header: str) -> bool:
    """Whether the words go together, as in "Phone number", and do not as in "id phone"."""
    words = header.split()
    return len(words) < 4 and bool(cues.meaning(header)) and not cues.meaning(words[-1])


def _meaning(title: str, *, sure: bool) -> str:
    meaning = cues.meaning(title)
    is_number = labelled.kind_of(meaning) in _NUMBERS
    return meaning if is_number or (sure and meaning not in (cues.THING, "EMAIL")) else ""


def _columns(text: str, start: int, end: int) -> _Separated | _Spaced:
    header = text[start:end]
    sign = max(_SIGNS, key=header.count)
    if sign not in header:
        return _Spaced(header)
    above = text[max(0, start - _WIDEST) : max(0, start - 1)].rpartition("\n")[2]
    may_be_a_row = text[start - 1 : start] == "\n" and above.count(sign) == header.count(sign)
    may_be_a_form = (
        sign == "|"
        and header.strip("| \r").count("|") < 2
        and not _RULER.fullmatch(text[end + 1 : end + 5] or "-")
    )
    return _Separated(header, sign, sure=not (may_be_a_row or may_be_a_form))


def _rows(text: str, start: int, end: int) -> Iterator[tuple[int, _Row]]:
    """Each row under the header from `start` to `end`, and where the row ends."""
    columns, first = _columns(text, start, end), True
    if "\0" in text[start:end] or not any(columns.meanings):
        return
    while text[end : end + 1] == "\n" and (line := _LINE.match(text, end + 1)):
        at, end = line.span()
        growing = end == len(text)
        row = [] if _RULER.fullmatch(line[0]) else columns.row(line[0], growing=growing)
        if row is None or (row and first and not growing and _is_no_data(row)):
            return
        first = first and not row
        yield end, [(at + place, cell, meaning) for place, cell, meaning in row]


def _is_no_data(row: _Row) -> bool:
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


TRIGGERS = [
    *on(_header, "name address password"),
    *on(
        _number_header,
        "phone _mobile _tel_ _fax_ _ssn _social_security _tax_id_ passport _account _acct _iban_ "
        "_card_n _dob_ birth",
    ),
]
KOREAN_TRIGGERS = [
    *on(_header, "이름 성명 고객명 주소 비밀번호"),
    *on(_number_header, "연락처 전화 휴대폰 주민 계좌 생년월일 여권"),
]
