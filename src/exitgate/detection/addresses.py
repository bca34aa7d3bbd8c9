"""Street addresses in Latin script: each rule finds a street with its number."""

import re

from exitgate.detection import lexicon
from exitgate.detection.address_lines import LINE_END, SMALL_WORDS, STOP, STREETS, WAYS, end_of
from exitgate.detection.secrets import is_placeholder
from exitgate.detection.spans import Found
from exitgate.detection.triggers import on

KIND = "ADDRESS"
#: Before the street's name, with the number on either side. `_` is an accented letter.
_LEADING = (
    "rue rua calle avenida avda av via viale piazza corso strada ul ulica chemin all_e impasse "
    "travessa pra_a carrer paseo plaza camino jalan quai boulevard avenue"
)
#: The end of a street's name, with the number after it.
_ENDINGS = (
    "strasse stra_e str gasse weg platz allee damm straat laan plein gracht gatan v_gen gata "
    "gade vej veien vegen vei katu tie kuja polku utca braut _u"
)
#: After an ordinary word, these need a unit or a town to be a street: "2 Test Run".
_VAGUE = lexicon.words("run point pass path close row green fields route walk park loop landing")
_NO_STREETS = ("Supreme Court", "High Court", "District Court", "Hard Drive", "Flash Drive")
_ALSO_ENGLISH = ("via", "plaza", "avenue", "boulevard", "av")

_NUMBER = r"\d{1,6}(?:-?[A-Za-z]|[-/]\d{1,4}| 1/2)?"
_NAME = r"(?:[^\W\d_][\w'’-]{0,24}+\.?|\d{1,3}(?:st|nd|rd|th|ST|ND|RD|TH))"
_CAPITALISED = r"[^\W\d_a-z][\w'’-]{0,30}"
# A digit first, and the look-behind after it, lets a search skip ahead.
_FIRST_NUMBER = (
    r"[0-9](?<![\w$€£.:/-].)(?<!\d,.)\d{0,5}(?: \d{1,6})?(?:-?[A-Za-z]|[-/]\d{1,4}| 1/2)?"
)
_NUMBER_END = r"(?![\w%]|[.,:]\d)"
_HOUSE = re.compile(rf"{_FIRST_NUMBER},? ((?:{_NAME} ){{0,5}})(?:(?<=[^\d] )\d{{1,5}}\.? )?$")
_NUMBERS_BEFORE = re.compile(rf"{_FIRST_NUMBER},? $")
_FLAT_BEFORE = re.compile(r"(?:Flat|Apt\.?|Apartment|Unit|Suite) \w{1,5}, $")
_ROUTE_NUMBER = re.compile(r" \d{1,3}(?=[,;\n]|\. |\.?$)")
_NUMBER_AFTER = re.compile(rf"\.?,? {_NUMBER}{_NUMBER_END}")
_NAME_BEFORE = re.compile(
    rf"(?<![\w'’-])(?:(?:{_CAPITALISED}\.? ){{0,2}}{_CAPITALISED} ?|[^\W\d_]{{3,30}})$"
)
_NAME_AFTER = re.compile(
    rf"\.? ((?:{_NAME} ){{0,5}}?{_NAME}),?"
    rf"(?: (?:no?\.? ?)?({_NUMBER}){_NUMBER_END}|(?![\w'’-]| (?:d[aeo]s? |e )?[^\W\d_a-z]))"
)
_TO_A_PLACE = (" at ", " on ", " to ", " of ", " is ", ": ")
_STREET_BEFORE = re.compile(
    rf"{_FIRST_NUMBER}(?: (?:{_NAME}|{_NUMBER})){{1,7}}\.?(?:,? |,?\r?\n[ >]{{0,4}})$"
)
_UNIT_NUMBER = re.compile(r"\.? ?#? ?(?:\d{1,5}[A-Za-z]?|[A-Z]-?\d{0,4})\b")
_BOX = re.compile(
    r"(?i:p\.? ?o\.? ?box|post office box|postfach|postbus) #?\d{1,6}"
    r"|(?i:(?:psc|unit) \d{1,5},? box \d{1,5}|us(?:s|ns|nv|cgc) [^\n\d\0]{2,30}?)"
    r"[,\s]{1,3}(?i:[adf]po,? a[aep]) \d{5}"
)
_FIRST_LINE = re.compile(
    rf"(?:{_NUMBER},? ){{1,2}}(?:{_NAME} ){{0,5}}?{_NAME}(?<!\.)(?: {_NUMBER})?"
    rf"(?![\w:@]| [^\W_a-z]|\.? \d)|(?:{_NAME} ){{1,4}}{_NUMBER}(?![\w%:@]|[.,-]\d)"
)
_TO_THE_ADDRESS = re.compile(
    r"(?: of [^\n\0]{1,40}? is| (?:is|was|to|with|at|as))?(?:[:,]? \[?|:\s{1,4})"
    r"(?=[^\n\0]{0,40}?\d)"
)
_NO_STREET = re.compile(r"\S*[@/\\]\S*|0x\w+|[\w.:\[\]-]+")


def _address(text: str, start: int, end: int) -> Found:
    return start, end_of(text, end), KIND


def _with_numbers(text: str, start: int) -> int:
    house = _NUMBERS_BEFORE.search(text, start - 20, start)
    return house.start() if house else start


def _street(text: str, start: int, end: int) -> Found | None:
    """221B Baker Street"""
    house = _HOUSE.search(text, start - 64, start)
    if not house or text.endswith(_NO_STREETS, 0, end):
        return None
    way, name = text[start:end], house[1].split()
    if not (name or way.lower() == "broadway") or not STOP.isdisjoint(house[1].lower().split()):
        return None
    if way not in STREETS and any(w[0].islower() and w not in SMALL_WORDS for w in name):
        return None
    if any(word[-1] == "." and len(word) > 4 for word in name):
        return None  # a sentence ends in between
    if way.islower() and way not in STREETS and all(map(lexicon.is_word, name)):
        return None  # "3 Point plan"
    flat = _FLAT_BEFORE.search(text, house.start() - 20, house.start())
    route = _ROUTE_NUMBER.match(text, end)
    span = _address(text, (flat or house).start(), route.end() if route else end)
    vague = way.lower() in _VAGUE
    return None if vague and span[1] == end and all(map(lexicon.is_word, name[-1:])) else span


def _leading(text: str, start: int, end: int) -> Found | None:
    """12 rue de Rivoli, Calle Mayor 5"""
    first = _with_numbers(text, start)
    if text[start:end] in _ALSO_ENGLISH and (first == start or text[start:end] == "via"):
        return None
    name = _NAME_AFTER.match(text, end)
    if not name or not (name[2] or first < start) or not STOP.isdisjoint(name[1].lower().split()):
        return None
    if name[1].islower() and lexicon.is_word(name[1].split()[-1]) and name[1] not in SMALL_WORDS:
        return None
    return _address(text, first, name.end(2) if name[2] else name.end(1))


def _ending(text: str, start: int, end: int) -> Found | None:
    """Hauptstraße 5, Villacher Strasse 89"""
    number = _NUMBER_AFTER.match(text, end)
    name = number and _NAME_BEFORE.search(text, start - 60, start)
    if not number or not name:
        return None
    first, parts = name.start(), text[name.start() : end].split(" ")
    while len(parts) > 1 and lexicon.sort_of(parts[0]) == lexicon.WORD:
        first += len(parts.pop(0)) + 1
    rare = lexicon.sort_of(parts[0]) in (lexicon.UNKNOWN, lexicon.OTHER, lexicon.FAMILY)
    if (len(parts) == 1 and not rare) or (parts[0].islower() and end - start < 4):
        return None
    return _address(text, _with_numbers(text, first), number.end())


def numbered(text: str, start: int, end: int) -> Found | None:
    """Pivovarská 276: a word that no list has, placed and numbered as a street is."""
    number = _NUMBER_AFTER.match(text, end)
    if not number:
        return None
    first, run = _with_numbers(text, start), text[start:end].split(" ")
    sorts = {lexicon.sort_of(word) for word in run if word.istitle()}
    if first < start and "," not in text[first:start]:
        likely = bool(sorts - lexicon.WORDS) and STOP.isdisjoint(map(str.lower, run))
    else:
        likely = lexicon.UNKNOWN in sorts and f" {text[max(0, start - 4) : start]}".replace(
            "\0", " "
        ).endswith(_TO_A_PLACE)
    span = _address(text, first, number.end()) if likely else None
    return span if span and (span[1] > number.end() or LINE_END.match(text, span[1])) else None


def _unit(text: str, start: int, end: int) -> Found | None:
    """Whatever numbered line comes before "Apt. 4" is a street."""
    number = _UNIT_NUMBER.match(text, end)
    if not number:
        return None
    street = _STREET_BEFORE.search(text, start - 80, start)
    if street and STOP.isdisjoint(street[0].lower().replace(" a ", " ").split()):
        return _address(text, street.start(), number.end())
    if text[start:end] in ("Apt", "APT", "Suite", "Apartment") and number[0][-1].isdigit():
        alone = not text[max(0, start - 2) : start].strip().isalpha()  # not "Test Suite 2"
        return _address(text, start, number.end()) if alone or text[start] == "A" else None
    return None


def _box(text: str, start: int, _: int) -> Found | None:
    match = _BOX.match(text, start)
    return _address(text, _with_numbers(text, start), match.end()) if match else None


def after_label(text: str, at: int) -> Found | None:
    """What follows "Address:" or "lives at", if it has a number and a name."""
    line = _FIRST_LINE.match(text, at)
    name = [word for word in line[0].split() if word[0].isalpha()] if line else []
    if not line or not name or not STOP.isdisjoint(map(str.lower, name)):
        return None
    ordinary = all(map(lexicon.is_word, name))
    if ordinary and line[0].islower():
        return None
    span = _address(text, at, line.end())
    return None if ordinary and not line[0][0].isdigit() and span[1] == line.end() else span


def _announced(text: str, _: int, end: int) -> Found | None:
    gap = _TO_THE_ADDRESS.match(text, end)
    return after_label(text, gap.end()) if gap else None


def fills(value: str) -> bool:
    """Whether a value under "address" is a place, and no e-mail address, URL or placeholder."""
    if len(value) > 300 or value.lower() in lexicon.NOBODY:
        return False
    if value.isascii() and (_NO_STREET.fullmatch(value) or "@" in value):
        return False
    if not value[0].isdigit() and is_placeholder(value):
        return False
    if not value.isascii() or any(map(str.isdigit, value)):
        return any(map(str.isalpha, value)) and len(value) > 3
    return "," in value or value.rpartition(" ")[2].lower().rstrip(".") in WAYS


TRIGGERS = [
    *on(_street, " ".join(f"_{way}_" for way in sorted(WAYS))),
    *on(_leading, " ".join(f"_{word}_" for word in _LEADING.split())),
    *on(_ending, " ".join(f"{ending}_" for ending in _ENDINGS.split())),
    *on(_unit, "_apt_ _apartment_ _suite_ _ste_ _flat_ _unit_"),
    *on(_box, "_p_o_box_ _p_o__box_ _p__o__box_ _po_box_ _post_office_box_ _postfach_ _postbus_"),
    *on(_box, "_psc_ _unit_0 _uss_ _usns_ _usnv_ _uscgc_"),
    *on(_announced, "_address_ _located_at_ _lives_at_ _live_at_ _living_at_ _live_on_ _lives_on_"),
    *on(_announced, "_reside_at_ _resides_at_ _residing_at_ _resident_of_ _moved_to_ _corner_of_"),
    *on(_announced, "_ship_to_ _shipped_to_ _deliver_to_ _delivered_to_"),
]
