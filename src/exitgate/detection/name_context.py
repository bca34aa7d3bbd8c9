"""What the words around a would-be name say for it and against it."""

import re

from exitgate.detection import lexicon
from exitgate.detection.lexicon import MAYBE_GIVEN, WORD_GIVEN, words

#: A name needs this much weight, from its own words and from its context.
ENOUGH = 22
TITLED, HINTED, DOUBTED, NEVER = 30, 13, -10, -99

TITLES = words(
    "mr mrs ms mx miss dr prof professor sir dame madam mme herr herrn frau rev sgt capt lt"
)
PLACE_PREFIXES = words(
    "san santa santo sao saint st fort ft lake port mount mt cape los las new north south east "
    "west hurricane hotel rio"
)
#: After these, even a word that no list has is a name.
_GREETINGS = words(
    "dear hi hello hey regards sincerely cheers attn patient colleague friend nurse officer "
    "senator judge coach son daughter kid wife husband brother sister mother father mom dad uncle "
    "aunt cousin applicant mister actor singer feat congratulations"
)
_BEFORE = words(
    "thanks thank best by named called cc ask asked tell told meet met ping with i'm am im "
    "customer client user manager doctor agent president captain author producer director child "
    "partner boss employee tenant signed sorry"
)
_INTRODUCTIONS = (
    "name is ", "name was ", "name's ", "this is ", "i am ", "call me ", "calls me ", "named him ",
    "named her ", "called him ", "called her ", "thank you ", "thank you, ", "speak to ", " i, ",
    "spoke to ", "speak with ", "spoke with ", "talk to ", "talked to ", "assigned to ",
)  # fmt: skip
_INTRODUCING = frozenset(phrase.split()[-1].rstrip(",") for phrase in _INTRODUCTIONS)
COMPANY_FORMS = (", Inc", ", LLC", ", Ltd", " & Co", " & Sons")
_AFTER = re.compile(
    r"(?P<state>, (?!MD|OK|HR|IT)[A-Z]{2}\b)"
    r"|(?P<code>[_(=\[\d]|\.[A-Za-z]| ?= | v?\d+\.\d)"
    r"|(?P<person> (?:said|says|wrote|writes|asked|told|replied|called|emailed|signed|thinks|wants"
    r"|live[sd]|died|married|began|flew|explained|shouted|spoke|joined|phoned|agreed|mentioned"
    r"|was born|and (?:his|her|I)\b|<[\w.]+@)"
    r"|, (?:who|whose|born|aged?|can (?:I|you)|please|could you)\b|,? (?:Jr|Sr|MD|PhD)\b)"
)
_LISTED = (", ", " and ", ", and ", " & ", " or ", ", or ")
_THINGS_FOLLOW = words("the a an in at on near using via into our your its new this each any")
_THING_LABELS = words("city state county country brand product company color model")
_THING_KEYS = tuple(f'{label}":{space}"' for label in _THING_LABELS for space in ("", " "))
_PLACES_FOLLOW = words("to from visit visited for")
#: A name before one of these is a company's, a place's or a thing's.
_THINGS = words(
    "inc llc ltd llp plc corp corporation co company gmbh ag group holdings partners associates "
    "industries enterprises technologies systems solutions software labs capital investments bank "
    "insurance financial foundation institute university college school academy hospital clinic "
    "medical center centre museum library hotel airport airlines airways motors electric foods "
    "pharmaceuticals street avenue road boulevard square bridge county city island islands valley "
    "river bay beach springs heights falls stadium station tower building plaza orchestra award "
    "prize act disease syndrome theorem algorithm transform distribution license licence pro sons "
    "edition series server cloud studio studios international global consulting logistics "
    "gothic sans serif mono bold italic condensed"
)
_BRANDS = words(
    "hugo_boss calvin_klein ralph_lauren tommy_hilfiger louis_vuitton michael_kors kate_spade "
    "giorgio_armani christian_dior estee_lauder levi_strauss wells_fargo morgan_stanley jp_morgan "
    "goldman_sachs charles_schwab merrill_lynch dow_jones fannie_mae freddie_mac "
    "berkshire_hathaway john_deere lockheed_martin eli_lilly walt_disney hewlett_packard "
    "harley_davidson aston_martin alfa_romeo rolls_royce mercedes_benz tim_hortons trader_joe "
    "jack_daniel monte_carlo"
)
#: But "Jane Doe Software Engineer" is a person.
_JOBS = words(
    "engineer manager analyst director officer developer assistant advisor adviser consultant "
    "teacher specialist architect lead head agent president administrator record account number"
)


def is_a_thing(keys: list[str], first: int, stop: int) -> bool:
    """Whether the words from `first` to `stop` of a capitalised run are part of a thing's name."""
    if len(keys) == 1:
        return False
    if not _THINGS.isdisjoint(keys[first + 1 : stop + 2]):
        return _JOBS.isdisjoint(keys[stop:])
    if first and (
        keys[first - 1] in PLACE_PREFIXES or f"{keys[first - 1]}_{keys[first]}" in _BRANDS
    ):
        return True
    if "_".join(keys[first : first + 2]) in _BRANDS:
        return True
    return stop > first + 1 and (
        keys[first] in PLACE_PREFIXES or "_".join(keys[first:stop]) in lexicon.english().places
    )


def is_titled(text: str, start: int) -> bool:
    return (
        text[start - 12 if start > 12 else 0 : start].lower().rstrip(". ").rpartition(" ")[2]
        in TITLES
    )


def weigh(text: str, start: int, end: int, last: int, weight: int, alone: str | None) -> int:
    """What to add to `weight`. `alone` is a one-word name's sort; the last name ended at `last`."""
    if text.startswith(COMPANY_FORMS, end):
        return NEVER
    if alone is None and weight >= ENOUGH:
        return 0
    follows = (match := _AFTER.match(text, end)) and match.lastgroup
    if follows == "state" and alone == MAYBE_GIVEN:
        return NEVER
    before = text[start - 20 : start].lower() if start > 20 else f" {text[:start].lower()}"
    bare = before.rstrip(" \n*,.:")
    word = bare.rpartition(" ")[2]
    if not word.isalpha():
        word = word.rpartition("\n")[2].rpartition("\0")[2].lstrip('"(')
    if word in TITLES:
        return TITLED
    if alone is not None and (follows == "code" or before[-1] in "./@$\\-`+"):
        return NEVER
    if ":" in before[-5:] and (word in _THING_LABELS or before.endswith(_THING_KEYS)):
        return NEVER
    gap = before[len(bare) :]
    if "." in gap and word not in ("st", "mt", "ft"):
        word = ""
    capital = text[start - len(gap) - len(word)].isupper()
    if capital and word in PLACE_PREFIXES:
        return NEVER
    if (
        follows == "person"
        or word in _GREETINGS
        or (word in _INTRODUCING and before.replace("\0", " ").endswith(_INTRODUCTIONS))
    ):
        return HINTED
    if start - last < 7 and text[last:start] in _LISTED:
        return HINTED
    if word in _BEFORE:
        return HINTED - 1
    if alone is not None and word in _THINGS_FOLLOW:
        return 0 if text[end : end + 2] in ("'s", "’s") else DOUBTED
    if alone in (WORD_GIVEN, MAYBE_GIVEN) and gap == " " and word.isalpha() and not capital:
        # A capital in the middle of a sentence is there for a reason: "I saw Bill".
        key = text[start:end].lower()
        thing = key in lexicon.MONTHS or key in lexicon.PRODUCTS or word in _PLACES_FOLLOW
        return 0 if thing or text[end + 1 : end + 2].isupper() else HINTED
    return 0
