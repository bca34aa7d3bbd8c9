"""A text that arrives in bits: how much of it can be checked now, and with what before it.

Held back is only what could still become a token or a value, and a token whose link is not yet
whole. Each stretch is checked together with the text before it, which holds the cue of a value
and the start of a link.
"""

import re
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from exitgate import tokens
from exitgate.content.editor import Edit, Edits, Opaque, Spot, apply
from exitgate.content.embedded import Decoding
from exitgate.content.escapes import BACKSLASH
from exitgate.detection import Detector, KnownValues

#: Visible characters kept before a stretch.
_CONTEXT = 100
#: Past this a link is no longer followed, and nothing more is restored in its text.
_LONGEST_LINK = 8000
#: The fewest new characters for which it is worth looking for a cut.
_STEP = 12
_PROBE = "[PROBE-1]"
_WORD_GOES_ON = re.compile(r"[!#-;=?-~]*+\Z")
_STARTS_AS_JSON = re.compile(r'\s*+(?:\{\s*+"|\[\s*+[\["{\d-])')
_MAY_START_AS_JSON = re.compile(r"\s*+[\[{]\s*+\Z")
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.S)
_CHARACTER = re.compile(r"\\u[dD][89abAB]\w\w\\u\w{4}|\\u\w{0,4}|\\.|.", re.S)


class Window(NamedTuple):
    """Text to check, of which `text[start:end]` is new."""

    text: str
    start: int
    end: int


class Lane:
    def __init__(self) -> None:
        #: The whole text so far, stretch by stretch: as written, and its edits.
        self.stretches: list[tuple[str, Sequence[Edit]]] = []
        #: The edits of all the stretches, as edits of the whole.
        self.edits: list[Edit] = []
        #: Whether tokens must stay tokens, since it is no longer known if they are in a link.
        self.lost = False
        self._pending = ""
        self._next_try = self._length = 0
        self._context: deque[tuple[str, bool]] = deque()  # each with: starts inside a JSON string
        self._trimmed = False
        self._json: bool | None = None
        self._in_string = False

    def take(self, delta: str, last: bool, detector: Detector, known: KnownValues) -> Window | None:
        """Add to the text. What comes back is to be checked, and its edits given to `show`."""
        self._pending += delta
        if self._json is None:
            if not last and len(self._pending) < _CONTEXT and _undecided(self._pending):
                return None
            self._json = bool(_STARTS_AS_JSON.match(self._pending))
        size = len(self._pending)
        if not last and size < self._next_try:
            return None
        cut = size if last else self._cut(detector, known)
        # Looking again at every delta would cost the square of what is held back.
        self._next_try = (size - cut) + max(_STEP, (size - cut) // 4)
        return self._window(self._pending[:cut]) if cut > 0 else None

    def show(self, window: Window, found: Sequence[Edit]) -> str:
        _, first, last = window
        text, self._pending = self._pending[: last - first], self._pending[last - first :]
        edits = [
            Edit(max(start, first) - first, min(end, last) - first, new)
            for start, end, new in found
            if end > first and start < last
        ]
        self.stretches.append((text, edits))
        self.edits += (Edit(e.start + self._length, e.end + self._length, e.text) for e in edits)
        self._length += len(text)
        self._context.append((text, self._in_string))
        self._in_string = self._ends_in_string(text)
        self._trim()
        return apply(text, edits)

    def _cut(self, detector: Detector, known: KnownValues) -> int:
        """A place that suits both the detector and the tokens."""
        limit = len(self._pending)
        while limit > 0:
            cut = self._before_open_value(self._pending[:limit], detector, known)
            limit = cut and self._before_open_token(cut)
            if limit == cut:
                break
        return limit

    def _before_open_value(self, text: str, detector: Detector, known: KnownValues) -> int:
        """In JSON, the detector has to see what the escapes stand for."""
        if not self._json or "\\" not in text:
            return detector.unfinished_from(text, known=known)
        written = _CHARACTER.findall(text)
        if written[-1][0] == "\\":
            written.pop()  # it may be cut short
        meant = [BACKSLASH.decode(each)[0] if len(each) > 1 else each for each in written]
        return sum(map(len, written[: detector.unfinished_from("".join(meant), known=known)]))

    def _before_open_token(self, cut: int) -> int:
        """What follows a token can still make it part of a link, or change that link's host."""
        pending = self._pending
        if not tokens.may_hold_token(pending):
            return cut
        cut = min(cut, tokens.unfinished_from(pending))
        found = [m for m in tokens.mentions(pending) if m.start < cut]
        for mention in reversed(found):
            if mention.end > cut or (
                cut - mention.end < _LONGEST_LINK
                and _WORD_GOES_ON.match(pending[mention.end : cut + 1])
            ):
                cut = mention.start
        if found and found[0].start < cut and not self.lost and self._link_is_open(pending[:cut]):
            self.lost = len(pending) > _LONGEST_LINK
            return cut if self.lost else found[0].start
        return cut

    def _before(self) -> str:
        return "".join([text for text, _ in self._context])

    def _window(self, text: str) -> Window:
        """A stretch of JSON is dressed as JSON, to be decoded and escaped like the whole."""
        opening = closing = ""
        if self._json:
            opening = ('["' if self._context[0][1] else '["",') if self._trimmed else ""
            closing = '"' if self._ends_in_string(text) else ""
        elif self._trimmed:
            opening = "… "  # so that it is not taken for the start of JSON or base64
        before = opening + self._before()
        return Window(before + text + closing, len(before), len(before) + len(text))

    def _ends_in_string(self, text: str) -> bool:
        quotes = _ESCAPE_OR_QUOTE.findall(text).count('"') if self._json else 0
        return self._in_string != bool(quotes % 2)

    def _trim(self) -> None:
        size = sum([len(text) for text, _ in self._context])
        if size < 3 * _CONTEXT:
            return
        is_open = not self.lost and self._link_is_open("")
        self.lost |= is_open and size > _LONGEST_LINK
        if is_open and not self.lost:
            return
        visible, keep = 0, 0
        for text, _ in reversed(self._context):
            visible, keep = visible + len("".join(text.split())), keep + 1
            if visible >= _CONTEXT:
                break
        else:
            self.lost |= size > _LONGEST_LINK  # a link may start before all this space
            keep = 1 if self.lost else keep
        while len(self._context) > keep:
            self._context.popleft()
            self._trimmed = True

    def _link_is_open(self, text: str) -> bool:
        """Whether a token that came next would be inside a link, as the check itself reads it."""
        probe = _Probe()
        Decoding(probe).edit([self._window(text + _PROBE).text], [Spot()])
        return probe.in_link


def _undecided(text: str) -> bool:
    return not text or bool(_MAY_START_AS_JSON.match(text)) or text.isspace()


class _Probe:
    in_link = False

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        pieces = zip(texts, spots, strict=True)
        self.in_link |= any(spot.role == "url" and text.endswith(_PROBE) for text, spot in pieces)
        return {}

    def passes(self, what: Opaque) -> bool:
        return True

    def withheld(self, what: Opaque, place: str) -> None:
        pass
