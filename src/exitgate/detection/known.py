"""A run's known values, found in free text in their usual spellings.

Values are filed under their words or digits, and a text is looked up word by word, so a search
costs the same however many values there are, and a new value needs nothing rebuilt.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, compress, count
from typing import TYPE_CHECKING

from exitgate.detection import lexicon, phones
from exitgate.detection.folding import fold, unaccented
from exitgate.detection.literals import Secrets
from exitgate.detection.secrets import is_placeholder
from exitgate.detection.spans import Found, Span

if TYPE_CHECKING:
    from exitgate.detection.detector import Detector

#: Scripts written without spaces, or with particles attached: each character counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff가-힣"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_SPLIT = re.compile(f"({_WORD.pattern})")
_SPACED = bytes(ord(c.lower() if c.isalnum() else " ") for c in map(chr, range(128))).ljust(256)
_NUMERIC = re.compile(r"[+(]*\d[\d ()./-]*")
_DECIMAL = re.compile(r"\d+\.\d+")
_GROUP = re.compile(r"\d+")
_IN_A_NUMBER = re.compile(r"(?<=[A-Za-z$€£₩])|(?<=\d\.)")
_PARTICLE = re.compile(
    r"(?![가-힣])|님|씨|[은는이가을를의에께와과도만랑아야로으한입였라부까처보군양]|고객|환자|선생"
    r"|[과부차팀사]장|대[리표]|교수"
)
_HONORIFIC = re.compile(r" ?(?:님|씨|고객|환자|선생|[과부차팀사]장|대[리표]|교수)")
_VERB_BEFORE = re.compile(
    r" (?:\d|(?:i|you|we|he|she|it|they|the|an?|this|that|these|my|your|our|all|not|be|of|as|me"
    r"|us)\b)",
    re.I,
)
_SHORT_FORMS = {
    "street": "st", "avenue": "ave", "road": "rd", "drive": "dr", "boulevard": "blvd", "lane": "ln",
    "court": "ct", "place": "pl", "suite": "ste", "apartment": "apt",
}  # fmt: skip
_OTHER_FORM = _SHORT_FORMS | {short: full for full, short in _SHORT_FORMS.items()}
#: A part of a name that is also a word stays a word: "Mark Price" does not hide every price.
_NOT_ALONE = (*lexicon.WORDS, lexicon.OTHER)
_STOCK_PASSWORDS = lexicon.words("admin default guest local postgres mysql testing")
_WIDEST_GAP = 4
#: Every spelling of such a number has at least nine digits, even without its country code.
_is_long_number = re.compile(
    r"(?:\+1 ?)?\(?(?!00)\d(?:[ ()./-]{0,3}+\d){9,}+(?<=\d\d)", re.A
).fullmatch
_GAPS = b" ()./-"
_DIGITS, _ZEROS = bytes.maketrans(b"123456789", b"0" * 9), bytes.maketrans(_GAPS, b"0" * 6)


def _lowered(text: str) -> str:
    return unaccented(text).lower()  # only İ grows in lower case, and it has lost its dot


def _words(text: str) -> list[str]:
    if text.isascii():
        return text.encode().translate(_SPACED).decode().split()
    return _WORD.findall(_lowered(text))


class Phrases:
    """Values by their words, whatever the case, accents and punctuation between them."""

    def __init__(self) -> None:
        self._kinds: dict[str, str] = {}
        self.longest = 1
        #: For a first word, a bit for each length in words that a value has.
        self.lengths: dict[str, int] = {}

    def add(self, kind: str, value: str) -> None:
        self.add_words(kind, _words(fold(value)[0]))

    def add_words(self, kind: str, words: list[str]) -> None:
        if words:
            self._kinds.setdefault(key := " ".join(words), kind)
            if (length := len(key) + _WIDEST_GAP * len(words)) > self.longest:
                self.longest = length
            self.lengths[words[0]] = self.lengths.get(words[0], 0) | 1 << len(words)

    def matches(self, text: str) -> Iterator[Found]:
        if self.lengths.keys().isdisjoint(words := _words(text)):
            return
        starts = _starts(text)
        for first in compress(count(), map(self.lengths.__contains__, words)):
            lengths = self.lengths[words[first]]
            while lengths:
                length = lengths.bit_length() - 1
                lengths ^= 1 << length
                key = " ".join(words[first : first + length])
                if kind := self._kinds.get(key):
                    last = min(first + length, len(words)) - 1
                    start, end = starts[first], starts[last] + len(words[last])
                    if end - start <= len(key) + _WIDEST_GAP * length and _is_whole(
                        text, start, end
                    ):
                        yield start, end, kind

    def unfinished_from(self, text: str) -> int:
        """Where the last words of `text` may be the first of a longer value."""
        tail = text[-self.longest :]
        words = _words(tail)
        for first in compress(count(), map(self.lengths.__contains__, words)):
            if self.lengths[words[first]] >> len(words) - first:
                return len(text) - len(tail) + _starts(tail)[first]
        return len(text)


def _starts(text: str) -> list[int]:
    if text.isascii():
        parts = text.encode().translate(_SPACED).split(b" ")
        ends = accumulate(map(len, parts), initial=0)
        return list(compress(map(int.__add__, ends, count()), parts))
    return list(accumulate(map(len, _SPLIT.split(_lowered(text)))))[:-1:2]


def _is_whole(text: str, start: int, end: int) -> bool:
    """Within one cell, and no part of a longer Korean word."""
    value = text[start:end]
    if "\0" in value or "\1" in value:
        return False
    if not "가" <= value[-1] <= "힣":
        return True
    if len(value) > 2 and " " not in value:
        return (
            len(value) > 3
            or not "가" <= text[start - 1 : start] <= "힣"
            or bool(_PARTICLE.match(text, end))
        )
    return not "가" <= text[start - 1 : start] <= "힣" and bool(_PARTICLE.match(text, end))


class KnownValues:
    """Used by one thread at a time."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._waiting: list[tuple[str, str]] = []
        self._emails: list[str] = []  # filed only once a text could hold one
        #: By their last four digits, and filed only once a number in a text ends like that.
        self._long_numbers: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        self._phrases = Phrases()
        self._numbers: dict[str, str] = {}
        self._fewest_digits = 9
        self.secrets = Secrets()

    def add(self, kind: str, value: str) -> None:
        self._waiting.append((kind, value))

    def add_many(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._waiting += pairs

    def find(self, text: str) -> list[Span]:
        return self._detector.find_known(text, self)

    def scan(self, text: str, found: list[Found]) -> None:
        """`text` is folded. Secrets are looked for apart, in the text as it came."""
        if self._emails and "@" in text:
            for email in self._emails:
                self._phrases.add_words("EMAIL", _words(email))
            self._emails = []
        if self._phrases.lengths:
            found += [span for span in self._phrases.matches(text) if _is_meant(text, *span)]
        if self._numbers or self._long_numbers:
            for match in _numbers_in(text, self._fewest_digits):
                self._scan_number(text, match, found)

    def unfinished_from(self, text: str) -> int:
        self.file()
        return min(self._phrases.unfinished_from(text), self.secrets.unfinished_from(text))

    def file(self) -> None:
        """Work put off by `add`: many runs add values and never look for them."""
        waiting, self._waiting = self._waiting, []
        for kind, value in waiting:
            if kind == "SECRET":
                # A password such as "test" would make a secret of the word wherever it stands.
                word = value in _STOCK_PASSWORDS or (len(value) < 5 and lexicon.is_word(value))
                self.secrets.add([] if word or is_placeholder(value) else [value])
                continue
            value = value if value.isascii() else fold(value)[0]
            if kind == "EMAIL" and "@" in value:
                self._emails.append(value)
            elif kind == "IP":  # by its words: without its dots it is just a number
                self._phrases.add_words(kind, _words(value) if len(value) > 4 else [])
            elif _is_long_number(value):
                self._long_numbers[phones.digits(value)[-4:]].append((kind, value))
            elif _NUMERIC.fullmatch(value):
                self._file_number(kind, value)
            elif kind == "PERSON":
                self._file_name(value)
            else:
                self._file_words(kind, value)
                if kind == "ACCOUNT" and not value.isascii():  # also without its bank
                    self._file_number(kind, value)

    def _file_number(self, kind: str, value: str) -> None:
        spellings = [number := phones.digits(value)]
        if kind == "PHONE" and len(number) > 6:
            spellings += phones.spellings(value, self._detector.regions)
        for spelling in spellings:
            if len(spelling) > 4:  # a shorter one is every other amount and year
                self._numbers.setdefault(spelling, kind)
                if len(spelling) < self._fewest_digits:
                    self._fewest_digits = len(spelling)

    def _file_words(self, kind: str, value: str) -> None:
        words = _words(value)
        if (len(value) < 3 and value.isascii()) or (len(value) < 13 and is_placeholder(value)):
            return
        self._phrases.add_words(kind, words)
        if kind == "ADDRESS":
            self._phrases.add_words(kind, [_OTHER_FORM.get(word, word) for word in words])
            if len(street := _words(value.partition(",")[0])) > 2:
                self._phrases.add_words(kind, street)
        elif len(compact := "".join(words)) > 5 and not compact.isalpha():
            self._phrases.add_words(kind, [compact])
            self._phrases.add_words(kind, re.findall(r"\d+|\D+", compact))
            self._phrases.add_words(kind, re.findall(r".{1,4}", compact))

    def _file_name(self, value: str) -> None:
        words, add = _words(value), self._phrases.add_words
        if len("".join(words)) < 2 or (len(words) < 3 and value.lower() in lexicon.NOBODY):
            return
        add("PERSON", words)
        if "가" <= value[0] <= "힣":
            if len(words) == 3:
                add("PERSON", words[1:])
        elif 1 < len(words) < 6 and len(words[0]) + len(words[-1]) > 2:
            add("PERSON", [words[-1], *words[:-1]])
            add("PERSON", [*words[1:], words[0]])
            add("PERSON", [words[0], words[-1]])
            for part in (words[0], words[-1]):
                if len(part) > 2 and lexicon.sort_of(part) not in _NOT_ALONE:
                    add("PERSON", [part])

    def _scan_number(self, text: str, match: re.Match[str], found: list[Found]) -> None:
        """Any run of whole groups may be a value: two numbers can stand side by side."""
        groups = list(_GROUP.finditer(text, *match.span()))
        for first, group in enumerate(groups):
            number = ""
            for last in groups[first : first + 10]:
                number += last[0]
                for waiting in self._long_numbers.pop(number[-4:], ()):
                    self._file_number(*waiting)
                if kind := self._numbers.get(number):
                    start, end = group.start(), last.end()
                    if len(number) > 8 or _is_bare(text, start, end):
                        found.append((_with_lead(text, start, end), end, kind))


def _numbers_in(text: str, fewest: int) -> Iterator[re.Match[str]]:
    """Numbers of so many digits. Finding a long enough stretch first is several times faster."""
    number = re.compile(rf"[0-9](?:[ ()./-]{{0,3}}+[0-9]){{{fewest - 1},}}+")
    digits = text.encode("ascii", "replace").translate(_DIGITS)
    if b"0" * fewest in digits.translate(None, _GAPS):
        stretches = re.finditer(b"0" * fewest + b"0*", digits.translate(_ZEROS))
        for start, end in map(re.Match.span, stretches):
            if digits.count(b"0", start, end) >= fewest:  # most are dates
                yield from number.finditer(text, start, end)


def _is_bare(text: str, start: int, end: int) -> bool:
    """A short number inside a code or an amount is a coincidence."""
    if _IN_A_NUMBER.match(text, start) or _DECIMAL.fullmatch(text, start, end):
        return False
    return not re.match(r"[A-Za-z]|[.,]\d", text[end : end + 2])


def _with_lead(text: str, start: int, end: int) -> int:
    start -= text[start - 1 : start] == "+"
    return start - (text[start - 1 : start] == "(" and ")" in text[start:end])


def _is_meant(text: str, start: int, end: int, kind: str) -> bool:
    """Whether a short name is the person here, or the ordinary word that it happens to spell."""
    value = text[start:end]
    if kind == "EMAIL":
        return "@" in value or value.isalnum()
    if kind != "PERSON" or len(value) > 12:
        return True
    before = text[max(0, start - 3) : start]
    if before[-1:] in ("", "\0") and text[end : end + 1] in ("", "\0") and not value.islower():
        return True
    if "가" <= value[0] <= "힣":
        return (
            len(value) > 2
            or value not in lexicon.korean().words
            or bool(_HONORIFIC.match(text, end))
        )
    if not value.isalpha() or not (len(value) < 3 or lexicon.is_word(value.lower())):
        return True
    if not value.istitle():
        return not value.isascii()
    opens = before.rstrip(" \"'")[-1:] in ("", ".", "!", "?", "\n", "\0")
    return not ((opens or value.lower() in lexicon.MONTHS) and _VERB_BEFORE.match(text, end))
