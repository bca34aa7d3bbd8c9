"""The word lists, read when first needed. tools/build_words.py makes them."""

import functools
import gzip
import re
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import NamedTuple
from zlib import crc32

from exitgate.detection.folding import unaccented

#: The sorts of word. A `WORD_` name is also an ordinary word, a `MAYBE_` name a place or brand.
WORD, OTHER, UNKNOWN = "word", "other", ""
GIVEN, MAYBE_GIVEN, WORD_GIVEN = "given", "maybe_given", "word_given"
FAMILY, MAYBE_FAMILY, WORD_FAMILY = "family", "maybe_family", "word_family"
#: Names that are nothing else, and so are names in lower case too.
PLAIN_GIVEN, PLAIN_FAMILY = "plain_given", "plain_family"
WORDS = frozenset({WORD, WORD_GIVEN, WORD_FAMILY})

# A dict of all English words would take 30 MB, and a third of a second to fill. So they are shipped
# as a hash table: each bucket is a string of entries, such as `G:maria,w:table,`.
_BUCKETS = 1 << 15
_SORTS = {
    "w": WORD, "o": OTHER, "g": GIVEN, "G": PLAIN_GIVEN, "h": MAYBE_GIVEN, "i": WORD_GIVEN,
    "f": FAMILY, "F": PLAIN_FAMILY, "e": MAYBE_FAMILY, "d": WORD_FAMILY,
}  # fmt: skip
_CODES = {sort: code for code, sort in _SORTS.items()}


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


MONTHS = words(
    "january february march april may june july august september october november december"
)
#: What people put in a name field that has no name.
NOBODY = words(
    "n/a na none null nil nan unknown anonymous guest test user admin administrator system tbd "
    "total subtotal string name redacted deleted unassigned customer true false undefined "
    "없음 미상 익명 합계 소계 미정 비회원 관리자 해당없음"
)
#: Given names that more often mean a product or a place.
PRODUCTS = words(
    "madison charlotte alexa siri claude cassandra ada mercedes tesla aurora athena sierra pascal "
    "luna hugo jira gemini marvel cortana ruby julia max chase delta paris austin dallas orlando "
    "georgia virginia carolina sydney florence adelaide phoenix lincoln denver houston washington "
    "india china israel jordan"
)
#: Where the lists are wrong for the text that agents see.
_CORRECTIONS = {
    WORD: "monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thurs "
    "fri sat feb mar apr jul aug sep sept oct nov dec january february march july september "
    "october november december hi hey hej hola ciao hallo bonjour hello mr mrs ms dr prof sir "
    "madam miss jr sr inc ltd llc corp co st ave do can the christmas easter god lord english "
    "french german spanish dutch irish omg lol ok lorem ipsum foo bar baz qux id de la van von "
    "der del el al le da di et utf ascii todo dict col corr len mac mars "
    "calibri arial helvetica verdana tahoma segoe lucida consolas aptos",
    WORD_GIVEN: "april may june august jan jun max sue pat ray rob don art sunny summer",
    WORD_FAMILY: "doe",
    MAYBE_GIVEN: " ".join(PRODUCTS - {"max", "chase", "delta", "ruby", "julia"}),
    MAYBE_FAMILY: "jenkins kafka ford dell hilton marriott boeing siemens bosch nielsen gartner "
    "bloomberg reuters chanel gucci prada ferrari porsche honda suzuki yamaha philips mcdonald "
    "wendy's kellogg heinz nestle bayer pfizer merck deloitte mckinsey goldman barclays visa "
    "fahrenheit celsius kelvin fourier euler gauss bayes markov poisson fibonacci hermite darwin "
    "alzheimer parkinson crohn hodgkin oscar emmy nobel grammy jinja mozilla hadoop haskell "
    "erlang macintosh disney pydantic numba conda",
    FAMILY: "trump",
    PLAIN_FAMILY: "obama biden putin",
}


class English(NamedTuple):
    buckets: list[str]
    #: Places of several words, joined by `_`.
    places: frozenset[str]


class Korean(NamedTuple):
    words: frozenset[str]
    given: frozenset[str]
    #: How much a syllable speaks for a name, as the first and as the second of a given name.
    first: dict[str, float]
    second: dict[str, float]


def _lists(language: str) -> dict[str, list[str]]:
    packed = (files(__package__) / "words" / f"{language}.txt.gz").read_bytes()
    lines = (line.partition(" ") for line in gzip.decompress(packed).decode().splitlines())
    return {name: entries.split(" ") for name, _, entries in lines}


def in_buckets(lists: Mapping[str, Iterable[str]]) -> list[str]:
    """The table to ship, from the words of each sort."""
    buckets = [""] * _BUCKETS
    _file(buckets, lists)
    return buckets


def _file(buckets: list[str], lists: Mapping[str, Iterable[str]]) -> None:
    for sort, keys in lists.items():
        for key in keys:
            index = crc32(key.encode()) % _BUCKETS
            before, listed, after = buckets[index].partition(f":{key},")
            buckets[index] = f"{before[:-1] if listed else before}{after}{_CODES[sort]}:{key},"


@functools.cache
def english() -> English:
    lists = _lists("english")
    _file(lists["buckets"], {sort: keys.split() for sort, keys in _CORRECTIONS.items()})
    return English(lists["buckets"], frozenset(lists["places"]))


def all_of(*sorts: str) -> str:
    """Every word of these sorts, with spaces between."""
    table = "".join(english().buckets)
    return " ".join(" ".join(re.findall(f"{_CODES[sort]}:([^,]+)", table)) for sort in sorts)


@functools.cache
def korean() -> Korean:
    lists = _lists("korean")
    first, second = ({e[0]: float(e[1:]) for e in lists[f"syllable{place}"]} for place in (1, 2))
    return Korean(frozenset(lists["words"]), frozenset(lists["given"]), first, second)


def sort_of(word: str) -> str:
    return sort_of_key((word if word.isascii() else unaccented(word)).lower())


def sort_of_key(key: str) -> str:
    """For a word in lower case and without accents."""
    bucket = english().buckets[crc32(key.encode("utf-8", "replace")) % _BUCKETS]
    before, listed, _ = bucket.partition(f":{key},")
    return _SORTS[before[-1]] if listed else UNKNOWN


def is_word(word: str) -> bool:
    return sort_of(word) in WORDS
