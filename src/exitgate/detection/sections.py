"""A long text is read in sections, which stay in cache, and are mostly ASCII even if it is not.

A section ends only between two paragraphs of sentences, where no table or key can go on. It is read
with a margin on both sides, so a cue still reaches a value across the border.
"""

import re
from collections.abc import Callable

from exitgate.detection.spans import Found

SIZE = 1 << 15
_MARGIN = 512
_BORDER = re.compile(r"\.(?<=[a-z]{2}\.)\r?\n\r?\n(?=[A-Z][a-z]* [a-z]+ [a-z])")


def scan(text: str, read: Callable[[str], list[Found]], longest: int) -> list[Found]:
    """What `read` would find in the whole. `longest` is the longest phrase that it looks for."""
    found: list[Found] = []
    start, margin = 0, _MARGIN + longest
    while start < len(text):
        border = _BORDER.search(text, start + SIZE)
        stop, base = border.end() if border else len(text), max(0, start - margin)
        spans = read(text[base : stop + margin])
        found += [(base + s, base + e, kind) for s, e, kind in spans if start <= base + s < stop]
        start = stop
    return found
