"""Where an address ends, once its street is found: after the unit, the town and the postcode."""

import re

from exitgate.detection import lexicon
from exitgate.detection.lexicon import words

#: These make an address even in lower case.
STREETS = words("street st avenue ave road rd boulevard blvd")
WAYS = STREETS | words(
    "lane ln drive dr court ct way place pl terrace parkway pkwy highway hwy circle cir square sq "
    "squares trail crescent close alley plaza loop row gardens grove mews walk pike turnpike "
    "expressway freeway crossing crossroad heights hill hills ridge cove glen meadow meadows park "
    "parade quay wharf vista harbor harbors fields creek path pass point run route causeway "
    "junction landing manor estates springs valley village villas green corner corners broadway"
)
SMALL_WORDS = words("de del des du da do dos das e la le les di della van der im ul u nad pod upon")
#: No street or town has these in its name.
STOP = lexicon.MONTHS | words(
    "the a an and or of to in on at for by with from is was are it i we you he she they this that "
    "my your our his her please thanks thank dear phone tel fax email mobile minute minutes min "
    "mile miles km hour hours year years day days percent usd am pm no not million billion"
)
UNITS = words("apt apartment suite ste unit flat floor fl room building bldg studio box")
LINE_END = re.compile(r"\.?[ \t]*(?:[\r\n\0,;?!\"|<)]|$)|\. ")

_COUNTRIES = words("usa us uk united states kingdom canada australia germany france india")
_ABBREVIATIONS = words("apt ste st ave rd dr blvd u ul str no fl bldg av n s e w ne nw se sw ct ln")
_END = r"(?![\w'’/-])"
_NEXT_WORD = re.compile(
    r"(?P<dot>\.)?(?: ?,? ?(?P<line>\r?\n)[ >]{0,6}(?:\r?\n ?)?,? ?|(?P<comma>,) {1,2}| {1,2})"
    # A postcode, a state or a flat's number; or any other word.
    rf"(?:(?P<code>(?:\d{{4,6}}(?:-\d{{3,4}})?|\d\d-\d{{3}}|[A-Z]{{1,2}}\d[A-Z\d]?|\d[A-Z][A-Z\d]"
    rf"|(?![AP]M)[A-Z]{{2}}|# ?\w{{1,6}}){_END})|(?P<word>\w[\w'’/-]{{0,30}}+|\(\w{{2,12}}\)))"
    r"(?![:@=%]|(?<=\d)[.,]\d)"
)
_MOST_WORDS = 18


def end_of(text: str, end: int) -> int:
    at = line_start = end
    previous = text[max(0, end - 5) : end].rpartition(" ")[2].lower()
    line: list[str] = []  # the words since the last comma or line break
    new_line = coded = False
    for _ in range(_MOST_WORDS):
        if not (match := _NEXT_WORD.match(text, at)):
            break
        dot, line_break, comma, code, word = match.groups()
        key = (code or word).lower()
        sure = bool(code) or (previous in UNITS and (len(key) == 1 or not key.isalpha()))
        if dot and not (previous in _ABBREVIATIONS or (line_break and previous.isdigit())):
            break
        if dot and not (line_break or comma or sure or key in UNITS):
            break  # "Main St. Then ..."
        if line_break or comma:
            if new_line and _is_another(line):
                return line_start
            line, line_start, new_line = [], end, bool(line_break)
        if not sure:
            if not _may_belong(word, key) or (coded and line_break and key not in _COUNTRIES):
                break
            # An ordinary word belongs if something sure follows, or if it goes on a town's name.
            sure = _is_a_place(word, key) or (
                end == at and word[0].isupper() and bool(line) and not new_line
            )
        line.append(key)
        at, previous = match.end(), key
        coded = coded or (bool(code) and len(key) > 4 and len(line) > 1)
        end = at if sure else end
    if (
        new_line
        and end > line_start
        and (_is_another(line) or not (coded or LINE_END.match(text, end)))
    ):
        return line_start
    return end


def _may_belong(word: str, key: str) -> bool:
    if key[0].isdigit():
        return len(key) < 5
    if key in STOP:
        return False
    return not word.islower() or key in UNITS or key in SMALL_WORDS or not lexicon.is_word(key)


def _is_a_place(word: str, key: str) -> bool:
    if not key[0].isalpha() or key in UNITS or key in SMALL_WORDS:
        return False
    return not lexicon.is_word(key) or (key in _COUNTRIES and not word.islower())


def _is_another(line: list[str]) -> bool:
    """The next person or the next street in a list."""
    if len(line) < 2:
        return False
    if line[0].isdigit():
        return line[-1] in WAYS
    given = line[-1].isalpha() and lexicon.sort_of(line[0]) in (lexicon.GIVEN, lexicon.PLAIN_GIVEN)
    return given and "_".join(line) not in lexicon.english().places
