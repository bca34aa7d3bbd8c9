"""Exact secrets, in the encodings that they travel in."""

import base64
import json
import threading
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

from ahocorasick_rs import AhoCorasick, MatchKind

from exitgate.detection.folding import encodable
from exitgate.detection.spans import Found

#: A shorter secret would turn up inside ordinary words; it counts only as a word of its own.
_DISTINCT = 8
_BASE64 = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_")


def _spellings(secret: str) -> dict[str, bool]:
    """Each spelling, and whether it is base64, whose edge characters depend on its neighbours."""
    raw = secret.encode()
    escaped = json.dumps(secret)[1:-1]
    every_byte = "%" + raw.hex("%")
    written = [
        quote(secret),
        quote(secret, safe=""),
        quote_plus(secret),
        quote(secret, safe="!'()*"),
    ]
    written += [_lower_escapes(spelling) for spelling in written]
    written += [escaped, escaped.replace("/", "\\/"), every_byte, every_byte.upper()]
    written += [raw.hex(), raw.hex().upper(), secret]
    spellings = {}
    for shift in range(3):
        encoded = base64.b64encode(bytes(shift) + raw).decode()
        core = encoded[(shift * 8 + 5) // 6 : (shift + len(raw)) * 8 // 6]
        if len(core) >= _DISTINCT - 1:
            for spelling in (core, core.replace("+", "-").replace("/", "_"), quote(core, safe="")):
                spellings[spelling] = True
    return spellings | dict.fromkeys(written, False)


def _lower_escapes(spelling: str) -> str:
    first, *rest = spelling.split("%")
    return "%".join([first, *(part[:2].lower() + part[2:] for part in rest)])


class Secrets:
    """A growing set. Automatons of like size are merged, so adding stays cheap between scans."""

    def __init__(self) -> None:
        self.spellings: dict[str, bool] = {}
        self.any = False
        self._waiting: list[str] = []
        self._tiers: list[tuple[list[str], AhoCorasick]] = []
        self._lock = threading.Lock()
        self._starts: set[str] = set()
        self._longest = 0

    def add(self, secrets: Iterable[str]) -> None:
        with self._lock:
            self._waiting += [encodable(s.strip()) for s in secrets if len(s.strip()) > 3]
            self.any = True

    def scan(self, text: str, found: list[Found]) -> None:
        text = encodable(text)
        for spellings, automaton in self._current():
            for index, start, end in automaton.find_matches_as_indexes(text):
                if self.spellings[spellings[index]]:
                    found.append(_with_edges(text, start, end))
                elif end - start >= _DISTINCT or _stands_alone(text, start, end):
                    found.append((start, end, "SECRET"))

    def unfinished_from(self, text: str) -> int:
        """Where a secret with a space in it may have begun; others are one word, held anyway."""
        self._current()
        starts = range(max(0, len(text) - self._longest), len(text))
        return next((at for at in starts if text[at : at + 64] in self._starts), len(text))

    def _current(self) -> list[tuple[list[str], AhoCorasick]]:
        if self._waiting:
            with self._lock:
                self._absorb()
        return self._tiers

    def _absorb(self) -> None:
        new: dict[str, bool] = {}
        for secret in self._waiting:
            if secret not in self.spellings:
                new |= _spellings(secret)
                if len(secret.split()) > 1 or not secret.isascii():
                    self._starts.update(secret[:size] for size in range(1, 65))
                    self._longest = max(self._longest, len(secret))
        self.spellings |= new
        tiers, merged = list(self._tiers), list(new)
        while merged and tiers and len(tiers[-1][0]) <= 2 * len(merged):
            merged += tiers.pop()[0]
        if merged:
            tiers.append((merged, AhoCorasick(merged, MatchKind.LeftmostLongest, False)))
        self._tiers = tiers
        self._waiting = []  # last, so that no other thread scans without them


def _stands_alone(text: str, start: int, end: int) -> bool:
    around = text[start - 1 : start] + text[end : end + 1]
    return not any(char.isascii() and char.isalnum() for char in around)


def _with_edges(text: str, start: int, end: int) -> Found:
    start -= text[start - 1 : start] in _BASE64
    end += text[end : end + 1] in _BASE64
    padding = text[end : end + 2]
    return start, end + len(padding) - len(padding.lstrip("=")), "SECRET"
