"""The tokens that a text already holds. Nothing is found on or inside one."""

import re
from collections.abc import Set

from exitgate import tokens
from exitgate.detection.folding import FILLER, places
from exitgate.detection.spans import Found

# Looking for a token's number, before a closing sign, is many times faster than reading brackets.
_NUMBER = re.compile(r"[-‐‑–][Cc]?[0-9]{1,9}(?:\\?\.[0-9]{1,6})?.\Z")
_CLOSING = "]\\】］&%"
_BEFORE, _AFTER = 96, 8


def token_spans(text: str, kinds: Set[str]) -> list[Found]:
    """Tokens of `kinds`, and of any kind spelled in capitals; with digits it could be a key."""
    if plain := tokens.plain_mentions(text):
        return [m[:3] for m in plain if m.kind in kinds or _is_a_word(m.kind)]
    found: list[Found] = []
    ends = [
        at
        for sign in _CLOSING
        if sign in text
        for at in places(text, sign)
        if text[at - 1].isdigit()
    ]
    for at in sorted(ends):
        if not (number := _NUMBER.search(text, at - 19, at + 1)):
            continue
        base = max(0, number.start() - _BEFORE, found[-1][1] - 1 if found else 0)
        piece = text[base : number.end() + _AFTER]
        for start, end, kind, token in tokens.mentions(piece):
            ours = kind in kinds or (kind in piece[start:end] and _is_a_word(kind))
            if token and ours and base + start < number.start() < base + end:
                found.append((base + start, base + end, kind))
    return found


def _is_a_word(kind: str) -> bool:
    return kind.replace("_", "").isalpha()


def without_tokens(text: str, kinds: Set[str]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end, _ in token_spans(text, kinds):
        pieces += (text[done:start], FILLER * (end - start))
        done = end
    return "".join([*pieces, text[done:]]) if pieces else text
