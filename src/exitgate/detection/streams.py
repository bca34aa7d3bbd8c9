"""Where a stream's text can be cut, so that its pieces are masked as the whole would be.

A cut falls at the start of a word. What follows it is read again with the next chunk, so a cut is
safe when nothing before it can bear on anything after it: no value runs across it, no cue before it
is still waiting for its value, and the words on both sides are too ordinary to be part of a name,
a number or an address that is still growing.
"""

import re
from collections.abc import Callable, Iterator

from exitgate.detection import lexicon
from exitgate.detection.address_lines import SMALL_WORDS
from exitgate.detection.names import PARTICLES
from exitgate.detection.spans import Span
from exitgate.detection.tables import BARS

#: No rule looks further than this from a cue to a value, or from a value to its context.
REACH = 200
_PIECE = re.compile(r"(?<![^\s\u3001\u3002\uff0c])[^\s\u3001\u3002\uff0c]++[\s\u3001\u3002\uff0c]+")
_ORDINARY = re.compile(r"[(\"'“*]*([^\W\d_]+)(?:['’-][a-z]+)?[)\"'”*,.!?;\s\u3001\u3002\uff0c]+")
_OPEN_KEY = re.compile(r"BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?![^\0]*?END [A-Z0-9 ]{7,40}-----)")
_OPEN_MAILBOX = re.compile(r'["“](?<!\w.)\w(?:[^"”\n]|(?<=\\)"){0,66}(?:["”](?:@\S*)?)?\Z')
_IN_A_ROW = re.compile(rf"(?:[{BARS}\t]|[,;]\w|(?<![.!?:])  )[^\n]*\Z")  # a header is read whole
_JOINERS = PARTICLES | SMALL_WORDS | {"and", "or", "a", "i", "at", "dot", "ext", "x", "box"}
_STREET = 48
_NUMBERED = re.compile(r"\d [^.!?,\n]*$")
_LONGEST_KEY = 16_384


def safe_cut(
    text: str, limit: int, find: Callable[[str], list[Span]], first_cue: Callable[[str], int]
) -> int:
    """The latest safe cut at or before `limit`."""
    if key := _OPEN_KEY.search(text, len(text) - _LONGEST_KEY):
        limit = min(limit, key.start())
    if mailbox := _OPEN_MAILBOX.search(text, len(text) - REACH):
        limit = min(limit, mailbox.start())
    whole = None
    for cut in _candidates(text, limit, first_cue):
        whole = find(text) if whole is None else whole
        if _splits_cleanly(text, cut, whole, find):
            return cut
    return 0


def _candidates(text: str, limit: int, first_cue: Callable[[str], int]) -> Iterator[int]:
    settled = min(limit, len(text) - REACH)
    # The last whole piece stays too: a name's context is up to two words long.
    for piece in reversed(list(_PIECE.finditer(text, max(0, limit - REACH)))[:-1]):
        cut = piece.start()
        if (
            0 < cut <= limit
            and _is_ordinary(piece[0])
            and not _cue_is_waiting(text, cut, first_cue)
            and not _IN_A_ROW.search(text, cut - REACH, cut)
        ):
            yield cut
    # Far behind, all is settled. A line's start loses the least context.
    for sign in ("\n", "},", ". ", ", ", " ", ",", ";"):
        at = text.rfind(sign, 0, max(0, settled))
        if at > 0:
            yield at + len(sign)


def _is_ordinary(piece: str) -> bool:
    match = _ORDINARY.fullmatch(piece)
    if not match:
        return False
    word = match[1]
    if "가" <= word[-1] <= "힣":
        return word[-1] in "다요까며고서는를을에" and len(word) > 1
    if word.isascii():
        return word.islower() and word not in _JOINERS and lexicon.sort_of(word) == lexicon.WORD
    return word[-1] >= "\u0590"  # scripts without capitals


def _cue_is_waiting(text: str, cut: int, first_cue: Callable[[str], int]) -> bool:
    start = max(0, min(cut, len(text) - REACH // 2) - 24)
    if cut > len(text) - _STREET and _NUMBERED.search(text, cut - _STREET, cut):
        return True  # "Apt. 4" may yet make a street of the words after a number
    return start + first_cue(text[start:]) < cut


def _splits_cleanly(
    text: str, cut: int, whole: list[Span], find: Callable[[str], list[Span]]
) -> bool:
    if any(span.start < cut < span.end for span in whole):
        return False
    after = [(start + cut, end + cut, kind) for start, end, kind in find(text[cut:])]
    return [*find(text[:cut]), *after] == whole
