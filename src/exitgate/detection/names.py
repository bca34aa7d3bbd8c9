"""People's names: runs of capitalised words, weighed by the word lists and their context."""

import functools
import re
from itertools import chain

from exitgate.detection import addresses, lexicon, lower_case_names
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
from exitgate.detection.name_context import (
    COMPANY_FORMS,
    DOUBTED,
    ENOUGH,
    HINTED,
    NEVER,
    TITLES,
    is_a_thing,
    is_titled,
    weigh,
)
from exitgate.detection.spans import Found

INITIAL, PARTICLE = "initial", "particle"
#: How much a word speaks for a name, as its first word and as a later one.
_FIRST = {
    PLAIN_GIVEN: 30, GIVEN: 30, FAMILY: 24, MAYBE_GIVEN: 15, MAYBE_FAMILY: 10, WORD_GIVEN: 10,
    PLAIN_FAMILY: 26, UNKNOWN: 9, OTHER: 2, INITIAL: 0, WORD_FAMILY: 0, PARTICLE: 4,
}  # fmt: skip
_LATER = {
    PLAIN_GIVEN: 25, GIVEN: 25, FAMILY: 25, MAYBE_GIVEN: 14, MAYBE_FAMILY: 14, WORD_GIVEN: 8,
    PLAIN_FAMILY: 25, UNKNOWN: 13, OTHER: 4, INITIAL: 6, WORD_FAMILY: 12, PARTICLE: 0,
}  # fmt: skip
_GIVEN = (PLAIN_GIVEN, GIVEN, MAYBE_GIVEN, WORD_GIVEN)
_SURELY_GIVEN = (PLAIN_GIVEN, GIVEN)
_SURELY_LATER = (PLAIN_FAMILY, FAMILY, PLAIN_GIVEN, GIVEN, UNKNOWN, WORD_FAMILY, MAYBE_FAMILY)
_LONGEST = 6

PARTICLES = words("van von der den de del della da das dos di du la le bin binti ibn al el ter ten")
_NAME_ENDINGS = (
    "ov", "ova", "ev", "eva", "ski", "ska", "sky", "cka", "cki", "sson", "sen", "dottir", "nen",
    "vich", "vic", "enko", "escu", "shvili", "oglu", "poulos",
)  # fmt: skip


def _runs(upper: str, letter: str) -> re.Pattern[str]:
    joined = rf"[-'’](?:(?<=-)(?![a-z]{{6}})|(?<!-)(?![a-z]{{1,2}}\b))[{letter}]++"
    rest = rf"(?:[{letter}]++(?:{joined}){{0,3}}+|['’](?=[A-Z])[{letter}]++|\.(?= [{upper}])|)"
    particles = rf"(?:(?=[a-v])(?:{'|'.join(sorted(PARTICLES))})[ -]){{0,2}}"
    first = rf"[{upper}](?<![0-9_{letter}].){rest}"
    later = rf" (?=[{upper}]|[a-z]{{2,5}}[ -][{upper}dl]){particles}[{upper}]{rest}"
    return re.compile(rf"({first}(?:{later}){{0,15}}+)")


RUN = _runs(UPPER, LETTER)
_ASCII_RUN = _runs("A-Z", "A-Za-z")
_TITLES = frozenset(map(str.title, TITLES))
_PARTICLE_KEYS = frozenset(map(str.title, PARTICLES))
_NAMELESS = frozenset({WORD, WORD_FAMILY, OTHER, INITIAL})


@functools.cache
def _idle() -> frozenset[str]:
    """Common words that make no name among themselves, unless a title stands before them."""
    words = [word for word, sort in lexicon.english().common.items() if sort in _NAMELESS]
    short = [word.upper() for word in words if len(word) < 8]
    return frozenset(chain(words, short, "AI")) - {*_TITLES, "MR", "MRS"}


def scan(text: str, found: list[Found]) -> None:
    idle = _idle()
    taken = sorted(found, reverse=True) if found else []  # no need to look inside these
    last = titled = -9  # where the last name ended, and where one would follow the last title
    end = 0
    # Splitting makes no match objects, which cost more than the search does.
    pieces = iter((_ASCII_RUN if text.isascii() else RUN).split(text))
    for gap, written in zip(pieces, pieces):  # noqa: B905
        start = end + len(gap)
        end = start + len(written)
        if written in idle and start != titled:
            continue
        run = written.split()
        if idle.issuperset(run) and start != titled:
            continue
        if run[-1] in _TITLES:
            titled = end + 2
        if end - start < 5 and (titled > end or written.isupper()):
            continue
        while taken and taken[-1][1] < end:
            taken.pop()
        if taken and taken[-1][0] <= start:
            continue
        sorts = [_sort(word) for word in run]
        if _NAMELESS.issuperset(sorts) and start != titled and not _has_title(text, start, run):
            continue
        if text[end + 1 : end + 2].isdigit() and (street := addresses.numbered(text, start, end)):
            found.append(street)
        elif len(run) > 1:
            last = _read_run(text, start, run, sorts, last, found)
        elif _is_name_alone(text, start, written, sorts[0], last):
            found.append((start, last := lower_case_names.with_surname(text, end), "PERSON"))


def _has_title(text: str, start: int, run: list[str]) -> bool:
    return not TITLES.isdisjoint(map(str.lower, run)) or is_titled(text, start)


def _is_name_alone(text: str, start: int, word: str, sort: str, last: int) -> bool:
    if sort == WORD:
        return text.endswith(("Mr. ", "Mrs. ", "Ms. "), 0, start)
    weight = _weight_alone(word, sort)
    return weight + weigh(text, start, start + len(word), last, weight, sort) >= ENOUGH


def _sort(written: str) -> str:
    if len(written) < 2 or written[-1] == ".":
        return INITIAL
    key = (written if written.isascii() else unaccented(written)).capitalize()
    if key in _PARTICLE_KEYS:
        return PARTICLE
    sort = lexicon.sort_of_key(key)
    if "-" in key and not sort:
        return _hyphenated(written, key.lower())
    if key == written or written[1:].islower():
        return sort or (FAMILY if len(key) > 5 and key.endswith(_NAME_ENDINGS) else UNKNOWN)
    if written.isupper():
        return sort or OTHER
    return FAMILY if _PREFIXED.fullmatch(written) and (sort != OTHER or key[1] == "'") else WORD


_PREFIXED = re.compile(r"(?:[OD]['’]|Mc|Mac(?!Book)|De|Di|Du|L[ae]|Van|Fitz)[A-Z][^\W\dA-Z]{2,}")


def _hyphenated(written: str, key: str) -> str:
    parts = [_sort(part.title()) for part in key.split("-") if part not in PARTICLES]
    if WORD in parts or not parts:
        if parts and _FIRST.get(parts[0], 0) > ENOUGH and written.istitle():
            return MAYBE_FAMILY  # Smith-Carpenter
        syllables = max(map(len, key.split("-"))) < 6 and set(parts) != {WORD}
        return MAYBE_FAMILY if syllables else WORD  # Min-jun
    best = max(parts, key=lambda part: _FIRST.get(part, 0))
    return MAYBE_FAMILY if best == WORD_FAMILY else best


def _read_run(
    text: str, at: int, run: list[str], sorts: list[str], last: int, found: list[Found]
) -> int:
    """Add the names in a run of capitalised words, and say where the last one ended."""
    keys = unaccented(" ".join(run)).lower().split()
    first, size = 0, len(run)
    if (
        size == 2
        and sorts[0] in _SURELY_GIVEN
        and sorts[1] in _SURELY_LATER
        and not run[1].isupper()
    ):
        end = at + len(run[0]) + 1 + len(run[1])  # the commonest case, and it needs no weighing
        if text.startswith(COMPANY_FORMS, end) or is_a_thing(keys, 0, 2):
            return last
        found.append((at, end, "PERSON"))
        return end
    while first < size:
        sort, stop, end = sorts[first], first + 1, at + len(run[first])
        # In "Call Maria" the name begins with the second word.
        if (
            sort in _FIRST
            and run[first] not in PARTICLES
            and (sort != WORD_FAMILY or is_titled(text, at))
        ):
            weight, alone = _FIRST[sort], None
            if stop < size and (stop := _extent(run, sorts, first)) > first + 1:
                end = at + len(" ".join(run[first:stop]))
                weight += _weight_of_rest(run[first:stop], sorts[first + 1 : stop])
            else:
                weight, alone = _weight_alone(run[first], sort), sort
                if stop < size and sort not in _GIVEN and weight > 0:
                    weight = max(0, weight + DOUBTED)  # "Dyson Vacuum"
            if (
                (weight + HINTED >= ENOUGH or (weight >= 0 and is_titled(text, at)))
                and weight + weigh(text, at, end, last, weight, alone) >= ENOUGH
                and not is_a_thing(keys, first, stop)
            ):
                last = end - (text[end - 1] == ".")
                found.append((at, last, "PERSON"))
        at, first = end + 1, stop
    return last


def _extent(run: list[str], sorts: list[str], first: int) -> int:
    """Where a name that begins at `first` would stop."""
    stop, most = first + 1, min(len(run), first + _LONGEST)
    while stop < most:
        sort, previous, third = sorts[stop], sorts[stop - 1], stop > first + 1
        if sort == WORD and not (third and previous == INITIAL and run[stop].istitle()):
            break
        if sort in (WORD_FAMILY, OTHER) and (
            (third and previous in (WORD_FAMILY, OTHER))
            or run[stop].isupper() > run[first].isupper()
        ):
            break
        stop += 1
    while stop > first + 1 and (run[stop - 1] in PARTICLES or run[stop - 1] in ("I", "A")):
        stop -= 1
    return stop


def _weight_alone(word: str, sort: str) -> int:
    if sort == INITIAL:
        return NEVER
    if len(word) < 3 or (word.isupper() and not (sort == PLAIN_GIVEN and len(word) > 4)):
        return min(_FIRST[sort], 10 if len(word) > 3 else 0)
    return _FIRST[sort]


def _weight_of_rest(run: list[str], later: list[str]) -> int:
    weight = 6 if INITIAL in later[:-1] else 0
    for sort in later:
        weight += _LATER.get(sort, 8)
    return weight + DOUBTED if run[0].isupper() and run[-1].isupper() else weight


def looks_like_a_name(value: str) -> bool:
    """A whole value, in any case, with no context but that it is called a name."""
    run = value.replace(",", " ").split()
    keys = unaccented(" ".join(run)).lower().split()
    if value.islower() or value.isupper():
        run = [word.title() for word in run]
    sorts = list(map(_sort, run))
    if WORD in sorts or is_a_thing(keys, 0, len(keys)):
        return False
    if value.islower() and len(value) < 5:  # "var", "sem"
        return sorts[0] == PLAIN_GIVEN
    weight = _FIRST[sorts[0]] + sum(_LATER[sort] for sort in sorts[1:])
    return weight >= (ENOUGH if value.islower() or len(run) > 1 else _FIRST[MAYBE_GIVEN])
