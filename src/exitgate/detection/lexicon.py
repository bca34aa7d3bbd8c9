"""The word lists, read when first needed. tools/build_words.py makes them."""

import functools
import gzip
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
#: What a name in lower case can begin with.
OPENERS = frozenset({PLAIN_GIVEN, PLAIN_FAMILY, GIVEN, MAYBE_GIVEN})


# A dict of all English words would take 30 MB, be slow to fill, and push all else out of the cache.
_BUCKETS = 1 << 15
_SORTS = {
    "w": WORD, "o": OTHER, "g": GIVEN, "G": PLAIN_GIVEN, "h": MAYBE_GIVEN, "i": WORD_GIVEN,
    "f": FAMILY, "F": PLAIN_FAMILY, "e": MAYBE_FAMILY, "d": WORD_FAMILY,
}  # fmt: skip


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
    #: The sorts of common words. Keys have a capital and no accents, as most names are written.
    common: dict[str, str]
    #: All other words, as a hash table of strings such as `g:Anke,w:Abacus,`.
    buckets: list[str]
    #: Places of several words, joined by `_`.
    places: frozenset[str]
    #: Beginnings that tell the names of `OPENERS` from ordinary words; `_` ends a whole name.
    stems: list[str]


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
    """The table to ship, from the keys of each sort."""
    buckets = [""] * _BUCKETS
    for code, sort in _SORTS.items():
        for key in lists[sort]:
            buckets[crc32(key.encode()) % _BUCKETS] += f"{code}:{key},"
    return buckets


@functools.cache
def english() -> English:
    lists = _lists("english")
    common = {key: sort for sort in _SORTS.values() for key in lists[sort]}
    for sort, corrected in _CORRECTIONS.items():
        common |= {word.capitalize(): sort for word in corrected.split()}
        lists["stems"] += [f"{name}_" for name in corrected.split() if sort in OPENERS]
    return English(common, lists["buckets"], frozenset(lists["places"]), lists["stems"])


@functools.cache
def korean() -> Korean:
    lists = _lists("korean")
    first, second = ({e[0]: float(e[1:]) for e in lists[f"syllable{place}"]} for place in (1, 2))
    return Korean(frozenset(lists["words"]), frozenset(lists["given"]), first, second)


def sort_of(word: str) -> str:
    return sort_of_key((word if word.isascii() else unaccented(word)).capitalize())


def sort_of_key(key: str) -> str:
    """For a word with one capital, the first, and no accents."""
    lists = english()
    if sort := lists.common.get(key):
        return sort
    bucket = lists.buckets[crc32(key.encode("utf-8", "replace")) % _BUCKETS]
    at = bucket.find(f":{key},")
    return _SORTS[bucket[at - 1]] if at > 0 else UNKNOWN


def is_word(word: str) -> bool:
    return sort_of(word) in WORDS
