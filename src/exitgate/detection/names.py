"""People's names in Latin script: runs of capitalised words, weighed by the word lists and context."""

from __future__ import annotations

import re

from exitgate.detection import addresses, cues, korean, lexicon
from exitgate.detection.folding import LETTER, UPPER, unaccented
from exitgate.detection.lexicon import (
    FAMILY,
    GIVEN,
    MAYBE_FAMILY,
    MAYBE_GIVEN,
    OTHER,
    PLAIN_GIVEN,
    UNKNOWN,
    WORD,
    WORD_FAMILY,
    WORD_GIVEN,
    words,
)
from exitgate.detection.secrets import is_placeholder
from exitgate.detection.spans import Found
from exitgate.detection.triggers import OUTLINE

INITIAL, PARTICLE = "initial", "particle"
#: How much a word speaks for a name, as its first word and as a later one.
_FIRST = {
    PLAIN_GIVEN: 30, GIVEN: 30, FAMILY: 24, MAYBE_GIVEN: 15, MAYBE_FAMILY: 10, WORD_GIVEN: 10,
    UNKNOWN: 10, OTHER: 2, INITIAL: 0, WORD_FAMILY: 0,
}  # fmt: skip
_LATER = {
    PLAIN_GIVEN: 25, GIVEN: 25, FAMILY: 25, MAYBE_GIVEN: 14, MAYBE_FAMILY: 14, WORD_GIVEN: 8,
    UNKNOWN: 12, OTHER: 4, INITIAL: 6, WORD_FAMILY: 12, PARTICLE: 0,
}  # fmt: skip
_ENOUGH = 22
_TITLED, _HINTED, _DOUBTED = 30, 13, -10
_GIVEN = (PLAIN_GIVEN, GIVEN, MAYBE_GIVEN, WORD_GIVEN)
_LONGEST = 6

PARTICLES = words("van von der den de del della da das dos di du la le bin binti ibn al el ter ten")
_TITLES = words("mr mrs ms mx miss dr prof professor sir dame madam mme herr frau rev sgt capt lt")
_BEFORE = words(
    "dear hi hello hey thanks thank regards sincerely cheers best by named called cc attn ask asked "
    "tell told meet met ping with i'm am im patient customer client user colleague friend manager "
    "doctor nurse officer agent president senator judge coach captain author producer director "
    "son daughter kid child wife husband partner brother sister mother father mom dad uncle aunt "
    "cousin boss employee applicant tenant signed mister actor singer ft feat congratulations sorry"
)
_BEFORE_TWO = re.compile(
    r"(?:name (?:is|was)|name's|this is|i am|(?:calls?|named|called) (?:me|him|her)|thank you,?"
    r"|(?:speak|spoke|talk|talked|assigned|according|belongs) (?:to|with)|\bi,) $"
)
_AFTER = re.compile(
    r" (?:said|says|wrote|writes|asked|told|replied|called|emailed|signed|thinks|wants|lives|lived"
    r"|died|married|began|flew|explained|shouted|spoke|joined|phoned|agreed|mentioned|was born|and (?:his|her|i)\b)"
    r"|, (?:who|whose|born|aged?|can (?:i|you)|please|could you)\b| <[\w.]+@|,? (?:Jr|Sr|MD|PhD)\b"
)
_THINGS_FOLLOW = words("the a an in at on near using via into our your its new")
_PLACE_BEFORE = words(
    "san santa santo sao saint st fort ft lake port mount mt cape los las new north south east west "
    "hurricane hotel rio"
)
#: A name before one of these is a company's, a place's or a thing's.
_THINGS = words(
    "inc llc ltd llp plc corp corporation co company gmbh ag group holdings partners associates "
    "industries enterprises technologies systems solutions software labs capital investments bank "
    "insurance financial foundation institute university college school academy hospital clinic "
    "medical center centre museum library hotel airport airlines airways motors electric foods "
    "pharmaceuticals street avenue road boulevard square bridge county city island islands valley "
    "river bay beach springs heights falls stadium station tower building plaza orchestra award prize "
    "act disease syndrome theorem algorithm transform distribution license licence pro edition "
    "series server cloud studio studios international global consulting logistics healthcare sons"
)
_NAME_ENDING = re.compile(
    r"(?:ov|ova|ev|eva|ski|ska|sky|cka|cki|sson|sen|dottir|nen|vich|vic|enko|escu|shvili|oglu|poulos)$"
)

_LETTERS = f"[{LETTER}]"
_REST = rf"(?:{_LETTERS}++(?:(?:-(?![a-z]{{6}})|['’](?![a-z]{{1,2}}\b)){_LETTERS}++){{0,3}}|['’](?=[A-Z]){_LETTERS}++|\.(?= [^\W\da-z])|)"
_RUN = re.compile(
    rf"[{UPPER}](?<![0-9_{LETTER}].){_REST}"
    rf"(?: (?:(?:{'|'.join(sorted(PARTICLES))})[ -]){{0,2}}[{UPPER}]{_REST}){{0,15}}"
)
_LAST_WORD = re.compile(r"[ \n*]{0,4}[,.:]?\**([a-z']*)")
_IN_CODE = re.compile(r"[_(=\d]|\.[A-Za-z]| ?= | v?\d+\.\d")
_LISTED = re.compile(r", |,? (?:and|&|or) ")


def scan(text: str, found: list[Found]) -> None:
    known = lexicon.english().sorts.get
    plain = text.isascii()
    last = -9  # where the last name ended
    for match in _RUN.finditer(text):
        run = match[0]
        keys = (run if plain else unaccented(run)).lower().split(" ")
        for key in keys:
            if known(key) is not WORD and len(key) > 1:
                break
        else:
            continue
        start, end = match.span()
        if text[end + 1 : end + 2].isdigit() and (
            street := addresses.before_number(text, start, end)
        ):
            found.append(street)
            continue
        for span in _names_in(text, start, run.split(" "), keys, last):
            found.append(span)
            last = span[1]
    _scan_lower_case(text, found)


def _sort(written: str, key: str) -> str:
    sort = lexicon.english().sorts.get(key)
    if len(key) < 2 or key[-1] == ".":
        return INITIAL
    if key in PARTICLES:
        return PARTICLE
    if sort:
        return sort
    if "-" in key:
        parts = [_sort(part.title(), part) for part in key.split("-") if part not in PARTICLES]
        if WORD in parts or not parts:
            return (
                MAYBE_FAMILY
                if parts[:1] in ([GIVEN], [PLAIN_GIVEN], [FAMILY]) and written.istitle()
                else WORD
            )
        best = max(parts, key=lambda part: _FIRST.get(part, 0))
        return MAYBE_FAMILY if best == WORD_FAMILY else best
    if key[1] in "'’" or key.startswith("mc"):
        return FAMILY if key[0] in "odm" else UNKNOWN
    if not written[1:].islower():  # CamelCase and acronyms
        return UNKNOWN if written.isupper() and len(key) > 4 else WORD
    return FAMILY if len(key) > 5 and _NAME_ENDING.search(key) else UNKNOWN


def _names_in(text: str, at: int, run: list[str], keys: list[str], last: int) -> list[Found]:
    sorts = list(map(_sort, run, keys))
    found: list[Found] = []
    index = 0
    while index < len(run):
        stop = index + 1
        if sorts[index] in _FIRST:
            stop = _extent(run, sorts, index)
            end = at + len(" ".join(run[index:stop]).removesuffix("."))
            weight = _weight(run[index:stop], sorts[index:stop])
            if weight >= 0 and not _is_a_thing(keys, index, stop):
                context = _context(text, at, end, last, alone=stop == index + 1)
                if context < _TITLED and (
                    sorts[index] == WORD_FAMILY
                    or sorts[index] == OTHER
                    and keys[index] in lexicon.NOBODY
                ):
                    stop, weight = index + 1, -99  # "Call Maria": the name begins later
                elif stop == index + 1 and stop < len(run) and sorts[index] not in _GIVEN:
                    weight += _DOUBTED  # "Dyson Vacuum"
                if weight + context >= _ENOUGH:
                    found.append((at, end, "PERSON"))
        at += len(" ".join(run[index:stop])) + 1
        index = stop
    return found


def _extent(run: list[str], sorts: list[str], first: int) -> int:
    """Where a name that begins at `first` would stop."""
    stop = first + 1
    shouted = run[first].isupper() and sorts[first] != INITIAL
    while stop < len(run) and stop - first < _LONGEST:
        sort, previous = sorts[stop], sorts[stop - 1]
        if sort == WORD and not (previous == INITIAL and stop > first + 1 and run[stop].istitle()):
            break
        if sort in (WORD_FAMILY, OTHER) and previous in (WORD_FAMILY, OTHER) and stop > first + 1:
            break
        if (
            sort != INITIAL
            and run[stop].isupper() != shouted
            and (sort in (OTHER, WORD_FAMILY) or len(run[stop]) < 3)
        ):
            break
        stop += 1
    while stop > first + 1 and (
        sorts[stop - 1] == PARTICLE and run[stop - 1].islower() or run[stop - 1] in ("I", "A")
    ):
        stop -= 1
    return stop


def _weight(run: list[str], sorts: list[str]) -> int:
    """Negative if no context could make it a name."""
    weight = _FIRST[sorts[0]]
    if len(run) == 1:
        if sorts[0] == INITIAL:
            return -1
        return (
            min(weight, 10 if len(run[0]) > 3 else 0)
            if run[0].isupper() or len(run[0]) < 3
            else weight
        )
    for sort in sorts[1:]:
        weight += _LATER.get(sort, 8)
    if INITIAL in sorts[1:-1]:
        weight += 6
    return weight + _DOUBTED if run[0].isupper() and run[-1].isupper() else weight


def _is_a_thing(keys: list[str], first: int, stop: int) -> bool:
    if not _THINGS.isdisjoint(keys[first + 1 : stop + 2]) or (
        first and keys[first - 1] in _PLACE_BEFORE
    ):
        return True
    if stop == first + 1:
        return False
    return keys[first] in _PLACE_BEFORE or "_".join(keys[first:stop]) in lexicon.english().places


def _context(text: str, start: int, end: int, last: int, *, alone: bool) -> int:
    before = text[max(0, start - 24) : start].lower()
    match = _LAST_WORD.match(before[::-1])
    word = match[1][::-1] if match else ""
    ended = match and "." in match[0]
    if word in _TITLES:
        return _TITLED
    if alone and (before[-1:] in (".", "/", "@", "$", "\\", "-") or _IN_CODE.match(text, end)):
        return -_TITLED
    if (
        word in _PLACE_BEFORE
        and text[start - len(match[0] if match else "")].isupper()
        and word != "new"
    ):
        return -_TITLED
    if text.startswith((", Inc", ", LLC", " & Co", " & Sons", ", Ltd"), end):
        return -99
    if (word in _BEFORE and not ended) or _AFTER.match(text, end) or _BEFORE_TWO.search(before):
        return _HINTED
    if start - last < 7 and _LISTED.fullmatch(text, last, start):
        return _HINTED
    if word in _THINGS_FOLLOW and alone and not ended and text[end : end + 2] not in ("'s", "’s"):
        return _DOUBTED if word != "in" else _DOUBTED - 1
    return 0


_LOWER_NAME = re.compile(
    rf"(?<![\w./@\\$=#:<`\"'-])([a-z]{{3,}})(?![\w@(=/\\-]|\.\w)((?: [a-z]\.?(?= ))?(?: [{LETTER}]{{2,}}\b(?!['’][^s]))?)"
)


def _scan_lower_case(text: str, found: list[Found]) -> None:
    """Chat is typed without capitals: "ask maria kovacs"."""
    given = lexicon.english().plain_given
    for base in range(0, len(text), 2048):
        block = text[base : base + 2080].encode("ascii", "replace")
        for name in sorted(given.intersection(block.translate(_CASED).split())):
            at = block.find(name)
            while 0 <= at < 2048:
                match = _LOWER_NAME.match(text, base + at)
                if match and len(match[1]) == len(name):
                    found.append((base + at, _lower_end(match), "PERSON"))
                at = block.find(name, at + 1)


_CASED = bytes(code if chr(code).isupper() else OUTLINE[code] for code in range(256))


def _lower_end(match: re.Match[str]) -> int:
    last = match[2].rpartition(" ")[2]
    sort = lexicon.sort_of(last) if len(last) > 2 else WORD
    surname = sort not in (*lexicon.WORDS, OTHER) or last in _WORDLIKE_SURNAMES
    return match.end() if surname else match.end(1)


_WORDLIKE_SURNAMES = words(
    "doe brown white green black young king hall hill wood cook baker turner"
)
_FIELD = re.compile(r"[^\W\d_]+(?:[ ,.'’·\"()-]{1,3}[^\W\d_]{1,24}){0,7}[.)]?")
_TYPED = re.compile(r"[^\W\d_]{1,24}(?:[ '’-][^\W\d_]{1,24}){0,3}(?=[ \t]*(?:[\r\n\0|<,;&(]|$))")


def is_ordinary(word: str) -> bool:
    return lexicon.sort_of(word) != UNKNOWN


def fills_a_name_field(value: str) -> bool:
    """Under "first name", anything made of letters is a name, even "Will" or "li"."""
    if len(value) > 100 or not _FIELD.fullmatch(value) or value.lower() in lexicon.NOBODY:
        return False
    parts = value.lower().replace(",", " ").replace(".", " ").split()
    if len(parts) > 1 and (parts[-1] in _COMPANIES or parts[-1] == "name"):
        return False
    sentence = len(parts) > 2 and all(lexicon.sort_of(part) == WORD for part in parts)
    return not sentence and not (len(value) > 3 and is_placeholder(value))


_COMPANIES = words("inc llc ltd llp plc corp corporation company gmbh group holdings")


def is_name(value: str) -> bool:
    """Under a bare "name", which products and tools have too, the value must look like one."""
    if not fills_a_name_field(value):
        return False
    if "가" <= value[0] <= "힣":
        return korean.is_name(value)
    run = value.replace(",", "").split()
    keys = unaccented(value).lower().replace(",", "").split()
    sorts = [
        _sort(written.title() if written.islower() or written.isupper() else written, key)
        for written, key in zip(run, keys, strict=True)
    ]
    if WORD in sorts or sorts[0] not in _FIRST or _is_a_thing(keys, 0, len(keys)):
        return False
    weight = _FIRST[sorts[0]] + sum(_LATER[sort] for sort in sorts[1:])
    return weight >= (_ENOUGH if value.islower() or len(run) > 1 else _FIRST[MAYBE_GIVEN])


def after_label(text: str, at: int, *, sure: bool) -> Found | None:
    """The name in `Name: ...`, where the value has no quotes to say where it ends."""
    if text[at - 3 : at].strip() == "|" and cues.meaning(text[at : at + 40].partition("|")[0]):
        return None  # the next header of a table
    match = _TYPED.match(text, at) or _RUN.match(text, at)
    if not match or text[match.end() : match.end() + 1] in (":", "_", "(") and match[0].isascii():
        return None
    value = match[0]
    if "가" <= value[0] <= "힣":
        return korean.after_label(text, at, value) if sure or " " in value else None
    if value.islower() and all(lexicon.is_word(word) or word == "str" for word in value.split()):
        return None
    if not value.islower() and not all(w[0].isupper() or w in PARTICLES for w in value.split()):
        value = run[0] if (run := _RUN.match(text, at)) else ""
    if value and (
        fills_a_name_field(value)
        if sure
        and lexicon.sort_of(value) != WORD
        or sure
        and text[at - 1] != "="
        and "|" not in text[at - 3 : at]
        else is_name(value)
    ):
        return at, at + len(value), "PERSON"
    return None
