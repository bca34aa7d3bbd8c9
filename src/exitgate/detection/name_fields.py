"""Names under a label or a header, which tell more than running text does."""

import re

from exitgate.detection import cues, korean, lexicon
from exitgate.detection.names import PARTICLES, RUN, looks_like_a_name
from exitgate.detection.secrets import is_placeholder
from exitgate.detection.spans import Found

_PART = r"[^\W\d_][^\s\d\0-@\[-`{-~]{0,23}"  # with the vowel signs of Indic scripts and Thai
_FIELD = re.compile(rf"{_PART}(?:[ ,.'\"()/-]{{1,3}}{_PART}){{0,7}}[.)]?")
_TYPED = re.compile(rf"{_PART}(?:[ '-]{_PART}){{0,3}}(?=[ \t]*(?:[\r\n\0|<,;&(]|$))")
_NO_PERSON = lexicon.words("inc llc ltd llp plc corp corporation company gmbh group holdings name")


def fills(value: str) -> bool:
    """Under "first name", anything made of letters is a name, even "Will" or "li"."""
    key = value.lower()
    if len(value) > 100 or key in lexicon.NOBODY or not _FIELD.fullmatch(value):
        return False
    parts = key.replace(",", " ").replace(".", " ").split()
    if len(parts) > 1 and parts[-1] in _NO_PERSON:
        return False
    if lexicon.sort_of(parts[0]) not in (lexicon.WORD, lexicon.UNKNOWN, lexicon.OTHER):
        return True
    sentence = len(parts) > 2 and all(lexicon.sort_of(part) == lexicon.WORD for part in parts)
    return not sentence and not (len(value) > 3 and is_placeholder(value))


def is_name(value: str) -> bool:
    """Under a bare "name", which products and tools have too, the value must look like one."""
    if not fills(value):
        return False
    return korean.is_name(value) if "가" <= value[0] <= "힣" else looks_like_a_name(value)


def after_label(text: str, at: int, *, sure: bool) -> Found | None:
    """The name in `Name: ...`, where the value has no quotes to say where it ends."""
    in_table = "|" in text[max(0, at - 3) : at]
    if in_table and cues.meaning(text[at : at + 40].partition("|")[0]) not in ("", cues.THING):
        return None  # the next header
    match = _TYPED.match(text, at) or RUN.match(text, at)
    if not match:
        return None
    value = match[0]
    if "가" <= value[0] <= "힣":
        return korean.after_label(text, at, value) if sure or " " in value else None
    if text[match.end() : match.end() + 1] in (":", "_", "(", "[") or text.startswith(
        " =", match.end()
    ):
        return None
    if value.islower():
        sure = False  # a type or a variable, as likely as not
    elif any(word.islower() and word not in PARTICLES for word in value.split()):
        value = run[0] if (run := RUN.match(text, at)) else ""
    if (in_table or text[at - 1] == "=") and lexicon.sort_of(value) == lexicon.WORD:
        return None
    return (at, at + len(value), "PERSON") if (fills if sure else is_name)(value) else None
