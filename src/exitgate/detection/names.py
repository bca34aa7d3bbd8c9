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
    PLAIN_FAMILY,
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
    PLAIN_FAMILY: 26, UNKNOWN: 9, OTHER: 2, INITIAL: 0, WORD_FAMILY: 0,
}  # fmt: skip
_LATER = {
    PLAIN_GIVEN: 25, GIVEN: 25, FAMILY: 25, MAYBE_GIVEN: 14, MAYBE_FAMILY: 14, WORD_GIVEN: 8,
    PLAIN_FAMILY: 25, UNKNOWN: 13, OTHER: 4, INITIAL: 6, WORD_FAMILY: 12, PARTICLE: 0,
}  # fmt: skip
_ENOUGH = 22
_TITLED, _HINTED, _DOUBTED = 30, 13, -10
_GIVEN = (PLAIN_GIVEN, GIVEN, MAYBE_GIVEN, WORD_GIVEN)
_LONGEST = 6

PARTICLES = words("van von der den de del della da das dos di du la le bin binti ibn al el ter ten")
_TITLES = words("mr mrs ms mx miss dr prof professor sir dame madam mme herr frau rev sgt capt lt")
#: After these, even a word that no list has is a name.
_GREETINGS = words(
    "dear hi hello hey regards sincerely cheers attn patient colleague friend nurse officer senator "
    "judge coach son daughter kid wife husband brother sister mother father mom dad uncle aunt "
    "cousin applicant mister actor singer ft feat congratulations"
)
_BEFORE = words(
    "thanks thank best by named called cc ask asked tell told meet met ping with i'm am im customer "
    "client user manager doctor agent president captain author producer director child partner boss "
    "employee tenant signed sorry"
)
_INTRODUCTIONS = (
    "name is ", "name was ", "name's ", "this is ", "i am ", "call me ", "calls me ", "named him ",
    "named her ", "called him ", "called her ", "thank you ", "thank you, ", "speak to ", "spoke to ",
    "speak with ", "spoke with ", "talk to ", "talked to ", "assigned to ", "belongs to ", " i, ",
)  # fmt: skip
_AFTER = re.compile(
    r" (?:said|says|wrote|writes|asked|told|replied|called|emailed|signed|thinks|wants|lives|lived"
    r"|died|married|began|flew|explained|shouted|spoke|joined|phoned|agreed|mentioned|was born|and (?:his|her|i)\b)"
    r"|, (?:who|whose|born|aged?|can (?:i|you)|please|could you)\b| <[\w.]+@|,? (?:Jr|Sr|MD|PhD)\b"
)
_THINGS_FOLLOW = words("the a an in at on near using via into our your its new")
_PLACES_FOLLOW = words("to from visit visited for")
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
_IN_CODE = re.compile(r"[_(=\[\d]|\.[A-Za-z]| ?= | v?\d+\.\d")
_LISTED = re.compile(r", |,? (?:and|&|or) ")


#: Without a title before them, words of these sorts begin no name and end none.
_IDLE = (WORD, WORD_FAMILY, OTHER)
_AFTER_TITLE = re.compile(r"(?<=[rsxf]\. )|(?<=[rsx] \. )|(?<=[mM][rsx] )|(?<=[mM]rs )|(?<=ev\. )")


def scan(text: str, found: list[Found]) -> None:
    known = lexicon.english().sorts.get
    taken = sorted(found, reverse=True)  # no need to look inside these
    last = -9  # where the last name ended
    for match in _RUN.finditer(text):
        run = match[0]
        keys = (run if run.isascii() else unaccented(run)).lower().split(" ")
        sort = known(keys[0])
        if sort is WORD and len(keys) == 1:
            continue
        start, end = match.span()
        for key in keys:
            if (known(key) not in _IDLE and len(key) > 1) or key in _TITLES:
                break
        else:
            if sort is WORD or not (_AFTER_TITLE.match(text, start) or text[start - 2].isdigit()):
                continue
        while taken and taken[-1][1] < end:
            taken.pop()
        if taken and taken[-1][0] <= start:
            continue
        if text[end + 1 : end + 2].isdigit() and (
            street := addresses.before_number(text, start, end)
        ):
            found.append(street)
        else:
            last = _read_run(text, start, run.split(" "), keys, last, found)
    _scan_lower_case(text, found)


def _sort(written: str, key: str) -> str:
    if len(key) < 2 or key[-1] == ".":
        return INITIAL
    if key in PARTICLES:
        return PARTICLE
    sort = lexicon.english().sorts.get(key)
    if "-" in key and not sort:
        return _hyphenated(written, key)
    if written[1:].islower():
        return sort or (FAMILY if len(key) > 5 and _NAME_ENDING.search(key) else UNKNOWN)
    if written.isupper():
        return sort or OTHER
    return FAMILY if _PREFIXED.fullmatch(written) and (sort != OTHER or key[1] == "'") else WORD


_PREFIXED = re.compile(r"(?:[OD]['’]|Mc|Mac(?!Book)|De|Di|Du|L[ae]|Van|Fitz)[A-Z][^\W\dA-Z]{2,}")


def _hyphenated(written: str, key: str) -> str:
    parts = [_sort(part.title(), part) for part in key.split("-") if part not in PARTICLES]
    if WORD in parts or not parts:
        named = parts[:1] and _FIRST.get(parts[0], 0) > _ENOUGH and written.istitle()
        return MAYBE_FAMILY if named else WORD
    best = max(parts, key=lambda part: _FIRST.get(part, 0))
    return MAYBE_FAMILY if best == WORD_FAMILY else best


def _read_run(
    text: str, at: int, run: list[str], keys: list[str], last: int, found: list[Found]
) -> int:
    """Add the names in a run of capitalised words, and say where the last one ended."""
    sorts = list(map(_sort, run, keys))
    first, size = 0, len(run)
    while first < size:
        sort, stop, end = sorts[first], first + 1, at + len(run[first])
        if sort in _FIRST and (sort != WORD_FAMILY or _is_titled(text, at)):
            weight = _FIRST[sort]
            if stop < size and (stop := _extent(run, sorts, first)) > first + 1:
                end = at + len(" ".join(run[first:stop]))
                weight += _weight_of_rest(run[first:stop], sorts[first + 1 : stop])
            elif sort == INITIAL:
                weight = -99
            elif len(run[first]) < 3 or run[first].isupper():
                weight = min(weight, 10 if len(run[first]) > 3 else 0)
            elif stop < size and sort not in _GIVEN:
                weight += _DOUBTED  # "Dyson Vacuum"
            alone = sort if stop == first + 1 else None
            if weight + _context(text, at, end, last, weight, alone) >= _ENOUGH and (
                size == 1 or not _is_a_thing(keys, first, stop)
            ):
                last = end - (text[end - 1] == ".")
                found.append((at, last, "PERSON"))
        at, first = end + 1, stop
    return last


def _is_titled(text: str, start: int) -> bool:
    return text[max(0, start - 12) : start].lower().rstrip(". ").rpartition(" ")[2] in _TITLES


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


def _weight_of_rest(run: list[str], later: list[str]) -> int:
    weight = 6 if INITIAL in later[:-1] else 0
    for sort in later:
        weight += _LATER.get(sort, 8)
    return weight + _DOUBTED if run[0].isupper() and run[-1].isupper() else weight


def _is_a_thing(keys: list[str], first: int, stop: int) -> bool:
    if not _THINGS.isdisjoint(keys[first + 1 : stop + 2]) or (
        first and keys[first - 1] in _PLACE_BEFORE
    ):
        return True
    if stop == first + 1:
        return False
    return keys[first] in _PLACE_BEFORE or "_".join(keys[first:stop]) in lexicon.english().places


def _context(text: str, start: int, end: int, last: int, weight: int, alone: str | None) -> int:
    """What the words around add to `weight`. `alone` is the sort of a name of one word."""
    if text.startswith((", Inc", ", LLC", " & Co", " & Sons", ", Ltd"), end):
        return -99
    if alone is None and weight >= _ENOUGH:
        return 0
    before = text[start - 24 : start].lower() if start > 24 else f" {text[:start].lower()}"
    bare = before.rstrip(" \n*,.:")
    word, gap = bare.rpartition(" ")[2].rpartition("\n")[2].rpartition("\0")[2], before[len(bare) :]
    if word in _TITLES:
        return _TITLED
    if alone is not None and (before[-1] in "./@$\\-`" or _IN_CODE.match(text, end)):
        return -_TITLED
    if "." in gap:
        word = word if word in ("st", "mt", "ft") else ""
    if word in _PLACE_BEFORE and text[start - len(gap) - len(word)].isupper():
        return -_TITLED
    if word in _GREETINGS or before.endswith(_INTRODUCTIONS) or _AFTER.match(text, end):
        return _HINTED
    if start - last < 7 and _LISTED.fullmatch(text, last, start):
        return _HINTED
    if word in _BEFORE:
        return _HINTED - 1
    if alone is not None and word in _THINGS_FOLLOW:
        return 0 if text[end : end + 2] in ("'s", "’s") else _DOUBTED
    if alone in (WORD_GIVEN, MAYBE_GIVEN) and gap == " " and word.isalpha():
        # A capital in the middle of a sentence is there for a reason: "I saw Bill".
        key = text[start:end].lower()
        thing = key in lexicon.MONTHS or key in lexicon.PRODUCTS or word in _PLACES_FOLLOW
        return (
            0
            if thing or text[start - 1 - len(word)].isupper() or text[end + 1 : end + 2].isupper()
            else _HINTED
        )
    return 0


_LOWER_NAME = re.compile(
    r"(?<![\w./@\\$=#:<`\"'%&*{(\[-])([a-z]{3,}+)(?![\w@(=/\\:\[-]|\.\w| [=<>]| ?[+*]=)"
    r"(?: [a-z]\.?(?= ))?(?: ([^\W\d_]{3,}+)(?!['’][^s]|[\w(=]))?"
)
_CASED = bytes(code if chr(code).isupper() else OUTLINE[code] for code in range(256))
_SURNAMES = (PLAIN_FAMILY, FAMILY, PLAIN_GIVEN, GIVEN)
_WORDLIKE_SURNAMES = words(
    "doe brown white green black young king hall hill wood cook baker turner walker carter hunter"
)
_BLOCK = 2048  # each name in a block costs a pass over it


def _scan_lower_case(text: str, found: list[Found]) -> None:
    """Chat is typed without capitals: "ask maria kovacs"."""
    openers = lexicon.english().openers
    for base in range(0, len(text), _BLOCK):
        block = text[base : base + _BLOCK + 32].encode("ascii", "replace")
        for name in openers.intersection(block.translate(_CASED).split()):
            at = block.find(name)
            while 0 <= at < _BLOCK:
                match = _LOWER_NAME.match(text, base + at)
                if match and len(match[1]) == len(name) and (end := _lower_end(match)):
                    found.append((base + at, end, "PERSON"))
                at = block.find(name, at + 1)


def _lower_end(match: re.Match[str]) -> int:
    first, last = lexicon.sort_of(match[1]), lexicon.sort_of(match[2]) if match[2] else WORD
    before = match.string[max(0, match.start() - 12) : match.start()]
    if first in (PLAIN_GIVEN, PLAIN_FAMILY) and before[:-1].rpartition(" ")[2] not in _PLACE_BEFORE:
        surname = last not in (*lexicon.WORDS, OTHER) or match[2] in _WORDLIKE_SURNAMES
        return match.end() if surname else match.end(1)
    if (
        first in (GIVEN, MAYBE_GIVEN)
        and last in _SURNAMES
        and min(len(match[1]), len(match[2])) > 3
    ):
        return match.end()
    return match.end(1) if first == GIVEN and _INTRODUCED.search(before) else 0


_INTRODUCED = re.compile(r"\b(?:name is|calls? me|hi|hey|hello|dear|thanks|mrs?\.?|ms\.?) $", re.I)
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
    if value.islower() and not any(
        _FIRST.get(lexicon.sort_of(w), 0) > _ENOUGH for w in value.split()
    ):
        return None  # a type or a variable, as likely as not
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
