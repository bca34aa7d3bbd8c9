"""Recognising text again: phrases from private records, and names that someone trusted gave."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from exitgate.check import links
from exitgate.check.scope import NAMED, PRIVATE, SAID
from exitgate.policy.destinations import Destination, parse
from exitgate.vault.memory import Memory

#: A private value is recognised by its first words; shorter ones would match by chance.
_PHRASE_WORDS = 8
_SHORTEST = 4
_INDEXED = "private phrases indexed"
_WORD = re.compile(r"\w+")
_NAME = re.compile(r"\w(?:[\w.+'@-]*\w)?")


def phrase(text: str) -> str:
    words = " ".join(_WORD.findall(text[:200].casefold())[:_PHRASE_WORDS])
    return words if len(words) >= _SHORTEST else ""


def private_phrases(memory: Memory, text: str) -> Iterator[str]:
    """The phrases from private records that appear in the text."""
    private = memory.notes(PRIVATE)
    if not private:
        return
    lengths: dict[str, set[int]] = memory.indexes.setdefault(PRIVATE, {})
    indexed = memory.indexes.get(_INDEXED, 0)
    for key in islice(reversed(private), len(private) - indexed):
        if key[0] != "[":
            lengths.setdefault(key.partition(" ")[0], set()).add(key.count(" ") + 1)
    memory.indexes[_INDEXED] = len(private)
    words = _WORD.findall(text.casefold()) if lengths else []
    for start, word in enumerate(words):
        for length in lengths.get(word, ()):
            if (candidate := " ".join(words[start : start + length])) in private:
                yield candidate


def names_in(text: str) -> Iterable[str]:
    """What a text could be naming: its words, its addresses, and the hosts of its links."""
    hosts = (found.host for found in links.hosts_in(text) if found != links.UNKNOWN_HOST)
    return {*_NAME.findall(text.casefold()), *(host.removeprefix("www.") for host in hosts)}


def named_by_field(text: str) -> list[str]:
    """A trusted field vouches for the destinations that it is, not for those that it mentions:
    an outsider may have chosen its wording, as with a channel's or a sender's name."""
    try:
        return [_name(destination) for destination in parse(text, hosts=False)]
    except ValueError:
        return []


def is_named(memory: Memory, destination: Destination) -> bool:
    """Whether the user, or a trusted field, named this destination."""
    name, said = _name(destination), memory.notes(SAID)
    if name in said or name in memory.notes(NAMED):
        return True
    words = _NAME.findall(name) if destination.kind == "name" else []
    return bool(words) and all(word in said for word in words)


def _name(destination: Destination) -> str:
    return str(destination) if destination.kind == "mail" else str(destination).removeprefix("www.")


def fingerprint(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()
