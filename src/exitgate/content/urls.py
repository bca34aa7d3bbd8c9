"""URLs in a piece of text: read through their percent escapes, and written back escaped."""

from __future__ import annotations

import re
from bisect import bisect_right
from urllib.parse import quote, unquote

from exitgate.content.editor import Edit, Edits, Spot, apply
from exitgate.content.escapes import Escaping, locate

_WORD = re.compile(r"""(?<![^\s"<>`])[^\s"<>`%:]*+[%:][^\s"<>`]*+""")
# Not every percent sign starts an escape: LIKE '%2025550143%' holds a phone number as it stands.
_ENCODED = re.compile(r"://|(?:mailto|tel|sms|data):|\w=|\w%(?:25)?40\w|\w%20\w|/[^/%]*+%", re.I)
_LINK = re.compile(r"https?://|\]\(", re.IGNORECASE)
_BYTE = "%(?:25){0,3}"  # a redirect's target is encoded twice
_MORE = f"{_BYTE}[89ab][0-9a-f]"
_CHARACTER = (
    f"{_BYTE}(?:[0-7][0-9a-f]|[cd][0-9a-f]{_MORE}|e[0-9a-f](?:{_MORE}){{2}}|f[0-4](?:{_MORE}){{3}})"
)
# In a query `+` is a space, except where it starts a phone number or sits in an address.
_SPACE = r"\+(?<![=+]\+)(?![\w.+-]{0,64}@)"
_LAYERS = re.compile(r"%((?:25){0,3})[0-9a-fA-F]{2}")
_STRUCTURE = re.compile(r"""[\s\x00-\x1f"<>`\\%&#()]""")


def _unquoted(escape: str) -> str:
    return " " if escape == "+" else unquote(re.sub("%(?:25)+(?=[^%])", "%", escape))


_PATH = Escaping(re.compile(_CHARACTER, re.IGNORECASE), _unquoted)
_QUERY = Escaping(re.compile(f"{_CHARACTER}|{_SPACE}", re.IGNORECASE), _unquoted)


class Urls:
    """One piece, with the URLs in it decoded."""

    def __init__(self, raw: str, spot: Spot) -> None:
        self._raw = raw
        self._whole = spot.role == "url"
        words = [(0, len(raw))] if self._whole else [m.span() for m in _WORD.finditer(raw)]
        self._starts: list[int] = []
        self._urls: list[
            tuple[int, int, int]
        ] = []  # where each one's link and query begin; its end
        self._escapes: list[Edit] = []
        for start, end in words:
            if self._whole or _ENCODED.search(raw, start, end) or _LINK.search(raw, start, end):
                self._add(start, end)
        self.texts = [apply(raw, self._escapes)]
        self.spots = [spot]

    def _add(self, start: int, end: int) -> None:
        raw = self._raw
        mark = raw.find("?", start, end)
        query = end if mark < 0 else mark
        link = _LINK.search(raw, start, end)
        self._starts.append(start)
        self._urls.append((start if self._whole else link.end() if link else end, query, end))
        self._escapes += _PATH.find(raw, start, query) + _QUERY.find(raw, query, end)

    def back(self, edits: Edits) -> list[Edit]:
        located = locate(self._escapes, edits[0])
        return [Edit(edit.start, edit.end, self._escaped(edit)) for edit in located]

    def _escaped(self, edit: Edit) -> str:
        start, end, text = edit
        index = bisect_right(self._starts, start) - 1
        if index < 0 or start >= self._urls[index][2]:
            return text
        link, query, _ = self._urls[index]
        # A token is escaped as far as its value was, and so the value comes back as it was.
        if escape := _LAYERS.search(re.sub("%5[bd]", "", self._raw[start:end])):
            return quote(text, safe="", errors="replace").replace("%", "%" + escape[1])
        if start < link or end - start == len(self._raw):
            return text
        text = _STRUCTURE.sub(lambda match: quote(match[0], safe=""), text)
        for mark in "+" if start > query else "/?":
            text = text.replace(mark, quote(mark, safe=""))
        # Brackets are not legal in a link target. Lower case says that the value was not escaped.
        return text.replace("[", "%5b").replace("]", "%5d") if self._whole else text
