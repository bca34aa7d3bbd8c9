"""URLs in a piece of text: read through their percent escapes, and written back escaped.

A link that holds a token becomes a piece of its own with the role `url`. Any other link stays in
its sentence, where a value that runs on past a space (`?q=Mira Holt`) is still seen whole.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from exitgate import tokens
from exitgate.content import links
from exitgate.content.editor import Edit, Edits, Spot, apply
from exitgate.content.escapes import LETTER_ENTITY, UNICODE, Escaping, locate

_PERCENT = re.compile(r"%[0-9a-fA-F]{2}|\?[\w.-]{1,40}=")
_WORD = re.compile(r"""[^\s"<>`]*+""")
# Not every percent sign starts an escape: LIKE '%2025550143%' holds a phone number as it stands.
_ENCODED = re.compile(r"(?:tel|sms|data):|\w=|\w%(?:25)?40\w|\w%20\w|/[^/%]*+%", re.IGNORECASE)
_BYTE = "%(?:25){0,3}"  # a redirect's target is encoded twice
_MORE = f"{_BYTE}[89ab][0-9a-f]"
_CHARACTER = (
    f"{_BYTE}(?:[0-7][0-9a-f]|[cd][0-9a-f]{_MORE}|e[0-9a-f](?:{_MORE}){{2}}|f[0-4](?:{_MORE}){{3}})"
)
# In a query `+` is a space, except where it starts a phone number or sits in an address.
_SPACE = r"\+(?<![=+]\+)(?![\w.+-]{0,64}@)"
_LAYERS = re.compile(r"%((?:25){0,3})[0-9a-fA-F]{2}")
_STRUCTURE = re.compile(r"""[\s\x00-\x1f"<>`\\%&#()]""")
_AUTHORITY = re.compile(r"[^/?#]*+//[^/?#]*+")
_LAST_PART = re.compile(r"[/?&][^/?&@\[\]%【［]*+\Z")
_GOES_ON = re.compile(r" [\w(]")


def _unquoted(escape: str) -> str:
    return " " if escape == "+" else unquote(re.sub("%(?:25)+(?=[^%])", "%", escape))


_PATH = Escaping(re.compile(_CHARACTER, re.IGNORECASE), _unquoted)
_QUERY = Escaping(re.compile(f"{_CHARACTER}|{_SPACE}", re.IGNORECASE), _unquoted)


def holds_token(url: str) -> bool:
    url = UNICODE.decode(url)
    if "%" in url:
        url = _PATH.decode(url)
    return tokens.may_hold_token(url) and any(found.token for found in tokens.mentions(url))


def own_end(text: str, link: links.Link) -> int:
    """Where a link's own piece ends: its last part stays with the words that may continue it."""
    if link.bare and _GOES_ON.match(text, link.end):
        host_end = link.start + links.run_length(_AUTHORITY, text[link.start : link.end])
        last = _LAST_PART.search(text, host_end, link.end)
        if last and not last[0].startswith("&#"):
            return last.start()
    return link.end


def shifted(edits: Sequence[Edit], by: int) -> list[Edit]:
    """Edits moved along; those that would end before the text starts are left out."""
    return [Edit(max(0, start + by), end + by, text) for start, end, text in edits if end + by > 0]


class Urls:
    """One piece as the pieces to show for it, with the URLs in it decoded."""

    def __init__(self, raw: str, spot: Spot) -> None:
        self._raw = raw
        self._whole = spot.role == "url"
        self._links = [links.Link(0, len(raw), False)] if self._whole else list(links.find(raw))
        self._starts = [link.start for link in self._links]
        self._pieces: list[tuple[int, int, list[Edit]]] = []  # start, length of prefix, escapes
        self.texts: list[str] = []
        self.spots: list[Spot] = []
        done = 0
        for link in self._links:
            if self._whole or holds_token(raw[link.start : link.end]):
                self._add_text(done, link.start, spot)
                done = own_end(raw, link)
                self._add_link(link.start, done, spot)
        self._add_text(done, len(raw), spot)

    def back(self, edits: Edits) -> list[Edit]:
        found: list[Edit] = []
        for piece in sorted(edits):
            start, prefix, escapes = self._pieces[piece]
            found += shifted(locate(escapes, shifted(edits[piece], -prefix)), start)
        return [Edit(edit.start, edit.end, self._escaped(edit)) for edit in found]

    def in_link(self, at: int) -> bool:
        """Whether a link began before this offset and goes on there."""
        link = self._link_at(at)
        return link is not None and at > link.start

    def _link_at(self, at: int) -> links.Link | None:
        index = bisect_right(self._starts, at) - 1
        return self._links[index] if index >= 0 and at < self._links[index].end else None

    def _add_text(self, start: int, end: int, spot: Spot) -> None:
        if text := self._raw[start:end]:
            escapes = [e for word in _encoded_words(text) for e in _escapes(text, *word)]
            for escaping in UNICODE, LETTER_ENTITY:
                if escaping.sign in text:
                    escapes = sorted(escapes + escaping.find(text))
            self._add(start, "", text, escapes, spot)

    def _add_link(self, start: int, end: int, spot: Spot) -> None:
        url = self._raw[start:end]
        host_end = links.run_length(_AUTHORITY, url)
        # Decoded, `https://good.example%2F@evil.example` would show the wrong host.
        escapes = [
            escape
            for escape in _escapes(url, 0, len(url))
            if escape.start >= host_end or escape.text not in "/\\?# \t\r\n"
        ]
        prefix = links.prefix(url) if holds_token(url) else ""
        self._add(start, prefix, url, escapes, spot._replace(role="url"))

    def _add(self, start: int, prefix: str, raw: str, escapes: list[Edit], spot: Spot) -> None:
        self._pieces.append((start, len(prefix), escapes))
        self.texts.append(prefix + apply(raw, escapes))
        self.spots.append(spot)

    def _escaped(self, edit: Edit) -> str:
        start, end, text = edit
        link = self._link_at(start)
        # A token is escaped as far as its value was, and so the value comes back as it was.
        escape = _LAYERS.search(re.sub("%5[bd]", "", self._raw[start:end]))
        if escape and (link or not re.search(r"\s", self._raw[start:end])):
            return quote(text, safe="", errors="replace").replace("%", "%" + escape[1])
        if link is None or start == link.start or link.end < end:
            return text
        text = _STRUCTURE.sub(lambda match: quote(match[0], safe=""), text)
        in_query = self._raw.rfind("?", max(link.start, start - 2048), start) >= 0
        for mark in "+" if in_query else "/?":
            text = text.replace(mark, quote(mark, safe=""))
        # Brackets are not legal in a link target. Lower case says that the value was not escaped.
        return text.replace("[", "%5b").replace("]", "%5d") if self._whole else text


def _encoded_words(text: str) -> Iterator[tuple[int, int]]:
    done = 0
    while sign := _PERCENT.search(text, done):
        at = sign.start()
        start = at - links.run_length(_WORD, text[max(done, at - 2048) : at][::-1])
        done = at + links.run_length(_WORD, text, at)
        if _ENCODED.search(text, start, done):
            yield start, done


def _escapes(text: str, start: int, end: int) -> list[Edit]:
    mark = text.find("?", start, end)
    query = end if mark < 0 else mark
    return _PATH.find(text, start, query) + _QUERY.find(text, query, end)
