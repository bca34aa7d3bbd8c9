"""Reading text through its escapes, and finding the way back.

An escape is an `Edit` of the raw text: `%40` stands for `@`. Applying the escapes gives the text
that the editor sees; `locate` moves its edits back, so that untouched text keeps its spelling.
"""

import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

from exitgate.content.editor import Edit


class Escaping(NamedTuple):
    pattern: re.Pattern[str]
    meaning: Callable[[str], str]
    sign: str = ""  # what every escape holds, to skip the search

    def find(self, raw: str, start: int = 0, end: int | None = None) -> list[Edit]:
        matches = self.pattern.finditer(raw, start, len(raw) if end is None else end)
        return [Edit(*m.span(), text) for m in matches if (text := self.meaning(m[0])) != m[0]]

    def decode(self, raw: str) -> str:
        if self.sign not in raw:
            return raw
        return self.pattern.sub(lambda match: self.meaning(match[0]), raw)


def locate(escapes: Sequence[Edit], edits: Sequence[Edit]) -> list[Edit]:
    """Edits of the decoded text, with the offsets of the raw text. No escape is cut in two."""
    if not escapes:
        return list(edits)
    starts, ends, shift = [], [], 0
    for start, end, text in escapes:
        starts.append(start - shift)
        shift += end - start - len(text)
        ends.append(end - shift)

    def raw_start(at: int) -> int:
        last = bisect_right(starts, at) - 1
        if last < 0:
            return at
        return escapes[last].start if at < ends[last] else escapes[last].end + at - ends[last]

    def raw_end(at: int) -> int:
        last = bisect_left(starts, at) - 1
        return at if last < 0 else escapes[last].end + max(0, at - ends[last])

    located, done = [], 0
    for start, end, text in edits:
        start = max(done, raw_start(start))
        done = max(start, raw_end(end))
        located.append(Edit(start, done, text))
    return located


_LETTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


def _backslashed(escape: str) -> str:
    if len(escape) == 2:
        return _LETTERS.get(escape[1], escape[1])
    if escape[2] == "{":
        return chr(int(escape[3:-1], 16))
    units = "".join(chr(int(unit[1:], 16)) for unit in escape.split("\\")[1:])
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


#: The escapes of JSON, JavaScript and Python strings.
BACKSLASH = Escaping(
    re.compile(
        r"\\(?:u[dD][89abAB]H{2}\\u[dD][c-fC-F]H{2}|uH{4}|u\{H{1,5}\}|xH{2}|[bfnrt\\/\"'])".replace(
            "H", "[0-9a-fA-F]"
        )
    ),
    _backslashed,
    "\\",
)


def _in_a_word(escape: str) -> str:
    character = chr(int(escape[-4:], 16))
    return character if character.isalnum() or character in "@.+-'" else escape


#: Those that can hide a name or an address where JSON sits in other text, as in a log line.
UNICODE = Escaping(re.compile(r"\\{1,4}u[0-9a-fA-F]{4}"), _in_a_word, "\\u")

#: The character references of HTML and XML. `&copy=1` in a URL is none.
ENTITY = Escaping(
    re.compile(r"&(?:#[0-9]{1,32};?|#[xX][0-9a-fA-F]{1,32};?|[A-Za-z][A-Za-z0-9]{1,31};|nbsp)"),
    html.unescape,
    "&",
)


def _letter(reference: str) -> str:
    character = html.unescape(reference)
    in_a_value = character.isalpha() or character in "0123456789@.+-'’‑\xa0"
    return character if len(character) == 1 and in_a_value else reference


#: Those that can hide a value where HTML sits in other text, as in a ticket: `O&#39;Neil`.
LETTER_ENTITY = Escaping(re.compile(r"&(?:#[0-9]{2,7}|#[xX]\w{2,6}|[A-Za-z]{2,8});"), _letter, "&")
NONE = Escaping(re.compile("(?!)"), str, "\0")


def either(first: Escaping, second: Escaping) -> Escaping:
    """Both kinds of escape in one text."""
    return Escaping(
        re.compile(f"{first.pattern.pattern}|{second.pattern.pattern}"),
        lambda escape: (first if escape.startswith(first.sign) else second).meaning(escape),
    )
