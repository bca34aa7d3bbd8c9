"""Street addresses in Latin script: a street with its number, and the lines that go with it."""

from __future__ import annotations

import re

from exitgate.detection import lexicon
from exitgate.detection.lexicon import words
from exitgate.detection.secrets import is_placeholder
from exitgate.detection.spans import Found
from exitgate.detection.triggers import on

#: These make an address even in lower case.
_STREETS = "street st avenue ave road rd boulevard blvd"
_WAYS = (
    "lane ln drive dr court ct way place pl terrace parkway pkwy highway hwy circle cir square sq "
    "squares trail crescent close alley plaza loop row gardens grove mews walk pike turnpike "
    "expressway freeway crossing crossroad heights hill hills ridge cove glen meadow meadows park "
    "parade quay wharf vista harbor harbors fields creek path pass point run route causeway "
    "junction landing manor estates springs valley village villas green corner corners broadway"
)
#: Before the street's name, with the number on either side.
_LEADING = (
    "rue rua calle avenida avda av via viale piazza corso strada ul ulica chemin allee impasse "
    "travessa praca carrer paseo plaza camino jalan quai boulevard avenue"
)
#: The end of a street's name, with the number after it.
_ENDINGS = (
    "strasse stra_e str gasse weg platz allee damm straat laan plein gracht gatan v_gen gata "
    "gade vej veien vegen vei katu tie kuja polku utca u _t braut stigur"
)
_UNITS = "apt apartment suite ste unit flat floor fl room building bldg studio box"
_UNIT_WORDS = words(_UNITS)
SMALL_WORDS = words(
    "de del des du da do dos das la le les di della van der am an im ul u nad pod na upon"
)
_STOP = (
    words(
        "the a an and or of to in on at for by with from is was are it i we you he she they this that my "
        "your our his her please thanks thank dear phone tel fax email mobile minute minutes min mile "
        "miles km hour hours year years day days percent usd am pm no not million billion"
    )
    | lexicon.MONTHS
)
_FORCED_WORD = words("the of and no")

_NUMBER = r"\d{1,6}(?:-?[A-Za-z]|[-/]\d{1,4}| 1/2)?"
_NAME = r"(?:[^\W\d_][\w'’-]{0,24}\.?|\d{1,3}(?:st|nd|rd|th|ST|ND|RD|TH))"
_HOUSE = re.compile(rf"(?<![\w$€£.,:/-])(?:\d{{1,6}} )?{_NUMBER},? ((?:{_NAME} ){{0,4}})$")
_NUMBERED_NAME = re.compile(rf"(?<![\w$€£.,:/-]){_NUMBER} ((?:{_NAME} ){{1,5}}\d{{1,5}}\.? )$")
_HOUSE_NUMBERS = re.compile(rf"(?<![\w$€£.:/-])(?:\d{{1,6}} )?{_NUMBER},? $")
_NAME_BEFORE = re.compile(
    r"(?<![\w'’-])(?:(?:[^\W\d_a-z][\w'’-]{0,24}\.? ){0,2}[^\W\d_a-z][\w'’-]{0,30}[ -]?|[^\W\d_]{3,30})$"
)
_NUMBER_AFTER = re.compile(rf"\.?,? {_NUMBER}(?![\w%]|[.,:]\d)")
_NAME_AFTER = re.compile(
    rf"\.? ((?:{_NAME} ){{0,4}}?{_NAME}),?(?: (?:no?\.? ?)?({_NUMBER})(?![\w%]|[.,:]\d)|(?![\w'’-]| [^\W\d_a-z]))"
)
_PIECE = re.compile(r"(?:#\s?)?[\w∆][\w∆'’/-]{0,30}+|\(\w{2,12}\)")
_SEPARATOR = re.compile(r"\.?(?: ?,? ?(\r?\n[ >]{0,6}(?:\r?\n ?)?),? ?|(,) {1,2}| {1,2})")
_POSTCODE = re.compile(r"\d{4,6}(?:-\d{3,4})?|\d\d-\d{3}|[A-Z]{1,2}\d[A-Z\d]?|\d[A-Z][A-Z\d]")
_ABBREVIATIONS = words(
    f"apt ste st ave rd dr blvd u ul str no fl bldg av n s e w ne nw se sw ct ln"
)
_LINE_END = re.compile(r"\.?[ \t]*(?:[\r\n\0,;?!\"|<)]|$)|\. ")


def _tail(text: str, end: int) -> int:
    """Where an address ends whose street ends at `end`: after its unit, town and postcode."""
    at, previous = end, text[max(0, end - 4) : end].rpartition(" ")[2].lower()
    new_line = waiting = coded = False
    line: list[str] = []
    line_end = end
    for _ in range(18):
        gap = _SEPARATOR.match(text, at)
        piece = gap and _PIECE.match(text, gap.end())
        if not gap or not piece:
            break
        if (
            gap[0][0] == "."
            and previous not in _ABBREVIATIONS
            and not (gap[1] and previous.isdigit())
        ):
            break
        if gap[1] or gap[2]:
            if new_line and _is_another_line(line):
                return line_end
            line, line_end, new_line = [], end, bool(gap[1])
        word = piece[0]
        sort = _sort(
            word,
            previous,
            text[piece.end() : piece.end() + 2],
            first=not line and bool(gap[1] or gap[2]),
        )
        if sort is None or (gap[0] == ". " and sort != "sure" and word.lower() not in _UNIT_WORDS):
            break
        if coded and sort != "sure" and (gap[1] or waiting) and word.lower() not in _COUNTRIES:
            break
        line.append(word)
        at, previous, waiting = piece.end(), word.lower(), sort == "maybe"
        coded = coded or (sort == "sure" and len(word) > 4 and word[0].isdigit() and len(line) > 1)
        if not waiting or (
            not new_line and len(line) > 1 and word[0].isupper() and end == gap.start()
        ):
            end = at
    if (
        new_line
        and end > line_end
        and (_is_another_line(line) or not _LINE_END.match(text, end) and not coded)
    ):
        return line_end
    return end


_COUNTRIES = words("usa us uk united states kingdom canada australia germany france india")


def _sort(word: str, previous: str, following: str, *, first: bool) -> str | None:
    """Whether a word belongs to the address: "sure", "place", "maybe" if more follows, or not."""
    key = word.lower()
    if following[:1] in (":", "@", "=", "%") or (
        following[:1] in (".", ",") and following[1:].isalnum() and word[-1].isdigit()
    ):
        return None
    if (
        previous in _UNIT_WORDS
        and (len(word) == 1 or any(map(str.isdigit, word)))
        or word[0] == "#"
    ):
        return "sure"
    if _POSTCODE.fullmatch(word) or (len(word) == 2 and word.isupper() and key not in ("am", "pm")):
        return "sure"
    if word[0].isdigit():
        return "maybe" if len(word) < 5 else None
    if key in _STOP:
        return None
    if key in _UNIT_WORDS or key in SMALL_WORDS:
        return "maybe"
    if word[0] == "(":
        return "maybe"
    if not lexicon.is_word(word) or key in _COUNTRIES and word[0].isupper():
        return "place"
    return "maybe" if word[0].isupper() else None


def _is_another_line(line: list[str]) -> bool:
    """The next person or the next street in a list."""
    if len(line) < 2:
        return False
    given = lexicon.sort_of(line[0]) in (lexicon.GIVEN, lexicon.PLAIN_GIVEN)
    given = given and "_".join(line).lower() not in lexicon.english().places
    return (given and line[-1].isalpha()) or (line[0].isdigit() and line[-1].lower() in _ALL_WAYS)


_ALL_WAYS = words(f"{_STREETS} {_WAYS}")


def _address(text: str, start: int, end: int) -> Found:
    return start, _tail(text, end), "ADDRESS"


def _street(text: str, start: int, end: int) -> Found | None:
    """221B Baker Street"""
    lower = text[start].islower()
    if (
        lower
        and text[start:end] not in _ANY_CASE
        and not _PROPER.search(text, max(0, start - 24), start)
    ):
        return None
    house = _HOUSE.search(text, max(0, start - 64), start)
    if (
        house
        and not house[1]
        and (numbered := _NUMBERED_NAME.search(text, max(0, start - 64), start))
    ):
        house = numbered
    if not house or not (house[1] or text[start:end].lower() == "broadway"):
        return None
    name = house[1].split()
    if not _STOP.isdisjoint(house[1].lower().split()) or (
        not lower and any(w.islower() and w[0].isalpha() and w not in SMALL_WORDS for w in name)
    ):
        return None
    if any(word[-1] == "." and len(word) > 4 for word in name):
        return None
    if (
        text[start:end].lower() == "dr"
        and re.match(r"\.? [A-Z][a-z]", text[end : end + 4])
        and "," in house[0]
    ):
        return None
    return _address(text, house.start(), end)


_PROPER = re.compile(r"\d [A-Z][a-z]+ $")
_ANY_CASE = words(_STREETS)


def _with_numbers(text: str, start: int) -> int:
    house = _HOUSE_NUMBERS.search(text, max(0, start - 20), start)
    return house.start() if house else start


def _leading(text: str, start: int, end: int) -> Found | None:
    """12 rue de Rivoli, Calle Mayor 5"""
    name = _NAME_AFTER.match(text, end)
    if not name:
        return None
    first = _with_numbers(text, start)
    ordinary = text[start:end] in ("via", "plaza", "avenue", "boulevard", "av")
    if not (name[2] or first < start) or name[1].islower() and lexicon.is_word(name[1].split()[-1]):
        return None
    if (ordinary and (first == start or text[start:end] == "via")) or not _STOP.isdisjoint(
        name[1].lower().split()
    ):
        return None
    return _address(text, first, name.end(2) if name[2] else name.end(1))


def _ending(text: str, start: int, end: int) -> Found | None:
    """Hauptstraße 5, Villacher Strasse 89"""
    number = _NUMBER_AFTER.match(text, end)
    name = number and _NAME_BEFORE.search(text, max(0, start - 60), start + (text[start] == " "))
    if not number or not name:
        return None
    first, parts = name.start(), text[name.start() : end].split(" ")
    while len(parts) > 1 and lexicon.sort_of(parts[0]) == lexicon.WORD:
        first += len(parts.pop(0)) + 1
    if len(parts) == 1 and lexicon.sort_of(parts[0]) not in (
        lexicon.UNKNOWN,
        lexicon.OTHER,
        lexicon.FAMILY,
    ):
        return None
    if parts[0].islower() and end - start < 4:
        return None
    return _address(text, _with_numbers(text, first), number.end())


_LEADS_TO_A_PLACE = re.compile(r"(?:\b(?:at|on|to|of|is)|:) $")


def before_number(text: str, start: int, end: int) -> Found | None:
    """Pivovarská 276: a word that no list has, placed and numbered as a street is."""
    number = _NUMBER_AFTER.match(text, end)
    if not number:
        return None
    first = _with_numbers(text, start)
    run = text[start:end].split(" ")
    sorts = {lexicon.sort_of(word) for word in run if word.istitle()}
    if first < start and "," not in text[first:start]:
        likely = bool(sorts - lexicon.WORDS) and _STOP.isdisjoint(map(str.lower, run))
    else:
        likely = lexicon.UNKNOWN in sorts and bool(
            _LEADS_TO_A_PLACE.search(text, max(0, start - 5), start)
        )
    return (
        _address(text, first, number.end())
        if likely
        and (_LINE_END.match(text, number.end()) or _tail(text, number.end()) > number.end())
        else None
    )


_STREET_BEFORE = re.compile(
    rf"(?<![\w$.,:/-])\d{{1,6}} (?:(?:{_NAME}|{_NUMBER}) ){{0,6}}(?:{_NAME}|{_NUMBER})\.?(?:,? |,?\r?\n[ >]{{0,4}})$"
)
_UNIT_NUMBER = re.compile(r"\.? ?#? ?(?:\d{1,5}[A-Za-z]?|[A-Z]-?\d{0,4})\b")


def _unit(text: str, start: int, end: int) -> Found | None:
    """Whatever numbered line comes before "Apt. 4" is a street."""
    number = _UNIT_NUMBER.match(text, end)
    if not number:
        return None
    street = _STREET_BEFORE.search(text, max(0, start - 80), start)
    if street and _STOP.isdisjoint(street[0].lower().replace(" a ", " ").split()):
        return _address(text, street.start(), number.end())
    if text[start:end] in ("Apt", "APT", "Suite", "Apartment") and number[0][-2:].strip().isdigit():
        return _address(text, start, number.end())
    return None


_BOX = re.compile(
    r"(?i:p\.? ?o\.? ?box|post office box|postfach|postbus) #?\d{1,6}"
    r"|(?i:(?:psc|unit) \d{1,5},? box \d{1,5}|us(?:s|ns|nv|cgc) [^\n\d\0]{2,30}?)"
    r"[,\s]{1,3}(?i:[adf]po,? a[aep]) \d{5}"
)


def _box(text: str, start: int, _: int) -> Found | None:
    match = _BOX.match(text, start)
    return _address(text, _with_numbers(text, start), match.end()) if match else None


_FIRST_LINE = re.compile(
    rf"(?:{_NUMBER},? ){{1,2}}(?:{_NAME} ){{0,5}}?{_NAME}(?<!\.)(?: {_NUMBER})?(?![\w:@]| [^\W_a-z]|\.? \d)"
    rf"|(?:{_NAME} ){{1,4}}{_NUMBER}(?![\w%:@]|[.,-]\d)"
)


def after_label(text: str, at: int) -> Found | None:
    """What follows "Address:" or "lives at", if it has a number and a name."""
    line = _FIRST_LINE.match(text, at)
    if not line:
        return None
    name = [word for word in line[0].split() if word[0].isalpha()]
    if not name or not _STOP.isdisjoint(map(str.lower, name)):
        return None
    if all(word.islower() and lexicon.is_word(word) for word in name) or line[0].startswith("0x"):
        return None
    span = _address(text, at, line.end())
    plain = all(map(lexicon.is_word, name)) and not line[0][0].isdigit()
    return None if plain and span[1] == line.end() else span


_TO_THE_ADDRESS = re.compile(
    r"(?: of [^\n\0]{1,40}?)?(?: (?:is|was|to|with|at|as))?[:,]? \[?|:\s{1,4}"
)


def _announced(text: str, _: int, end: int) -> Found | None:
    for gap in (_TO_THE_ADDRESS.match(text, end), _OF_SOMEONE.match(text, end)):
        if gap and (span := after_label(text, gap.end())):
            return span
    return None


_OF_SOMEONE = re.compile(r" of [^\n\0]{1,40}? is ")
_NO_STREET = re.compile(r"\S*[@/\\]\S*|0x\w+|[\w.:\[\]-]+")


def fills_an_address_field(value: str) -> bool:
    if len(value) > 300 or is_placeholder(value) or value.lower() in lexicon.NOBODY:
        return False
    if value.isascii() and (_NO_STREET.fullmatch(value) or "@" in value):
        return False
    if not value.isascii() or any(map(str.isdigit, value)):
        return any(map(str.isalpha, value)) and len(value) > 3
    return "," in value or value.rpartition(" ")[2].lower().rstrip(".") in _ALL_WAYS


def _each(form: str, listed: str) -> str:
    return " ".join(form.format(word) for word in listed.split())


TRIGGERS = [
    *on(_street, _each("_{}_", f"{_STREETS} {_WAYS}")),
    *on(_leading, _each("_{}_", _LEADING) + " _all_e_ _pra_a_"),
    *on(_ending, _each("{}_", _ENDINGS.replace(" u _t ", " ")) + " _u_"),
    *on(_unit, _each("_{}_", "apt apartment suite ste flat unit")),
    *on(_box, "_p_o_box_ _p_o__box_ _p__o__box_ _po_box_ _post_office_box_ _postfach_ _postbus_"),
    *on(_box, "_psc_ _unit_0 _uss_ _usns_ _usnv_ _uscgc_"),
    *on(
        _announced,
        "_address_ _located_at_ _lives_at_ _live_at_ _living_at_ _live_on_ _lives_on_ _reside_at_ "
        "_resides_at_ _residing_at_ _resident_of_ _moved_to_ _ship_to_ _shipped_to_ _deliver_to_ "
        "_delivered_to_ _corner_of_",
    ),
]
