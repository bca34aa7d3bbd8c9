"""Links in outgoing text. A reader's software may fetch one, so it is a destination too."""

from __future__ import annotations

import html
import re
from typing import NamedTuple

from exitgate.policy.destinations import Destination, parse_url

_REST = r"""[^\s"<>`]*+"""
_ENDINGS = "com|net|org|io|co|dev|app|ai|info|biz|xyz|me|ly|ru|cn|de|uk|kr|example"
# In markup a target may hold spaces and escapes, and ends only at its delimiter.
_LINK = re.compile(
    r"""(?:\b(?:href|src|srcset|action|formaction|poster|background|data|ping|content)\s*=|url\()"""
    r"""\s*(?:"(?P<a>[^"]*+)|'(?P<b>[^']*+)|(?P<c>[^\s>]++))"""
    r"|(?:\]\(|^ {0,3}\[[^\]\n]{1,200}\]:)\s*(?:<(?P<d>[^>\n]*+)|(?P<e>\S++))"
    rf"|(?P<f>(?<![\w+.-])(?:[a-z][a-z0-9+.-]{{1,15}}://|https?:|mailto:|sms:|www\.){_REST})"
    rf"|(?P<g>(?<![\w@./-])(?:[a-z0-9-]{{1,63}}\.){{1,8}}"
    rf"(?:[a-z]{{2,12}}[/?]|(?:{_ENDINGS})\b(?![\w.+-]{{0,64}}@)){_REST})",
    re.IGNORECASE | re.MULTILINE,
)
_MAY_LINK = re.compile(r"\.(?:\w\w)|:[/\\\S]|\]\(|\]:|=|url\(")
_HAS_HOST = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_ONLY_A_CONTACT = re.compile(r"(?:mailto|tel|sms|callto):[^?&,;]*", re.IGNORECASE)
_IGNORED_IN_URLS = re.compile(r"[\x00-\x20]|\\(?=[:.\[\]_-])")


class Link(NamedTuple):
    start: int
    end: int
    destination: Destination | None  # None: its host cannot be read, so no rule allows it


def find(text: str, *, whole: bool = False) -> list[Link]:
    """The links that lead to another host. With `whole`, the text is one link's target."""
    if whole:
        return _link(text, 0, len(text), bare=text[:4].lower() == "www.")
    found = []
    position = 0 if _MAY_LINK.search(text) else len(text)
    while match := _LINK.search(text, position):
        group = str(match.lastgroup)
        start, end = match.span(group)
        link = _link(text, start, end, bare=group in "fg")
        found += link
        # What is no link as a whole may still hold one.
        position = max(end if link or group in "fg" else start, match.start() + 1)
        if not link and end - start > 2000:
            found.append(Link(start, end, None))  # too long to search again at linear cost
            position = end
    return found


def _link(text: str, start: int, end: int, *, bare: bool) -> list[Link]:
    written = text[start:end]
    if bare or text[start - 2 : start] == "](":
        written = written.rstrip(".,;:!?)*'")
    url = _IGNORED_IN_URLS.sub("", html.unescape(written)).replace("\\", "/")
    if _ONLY_A_CONTACT.fullmatch(url) or not (bare or _HAS_HOST.match(url)):
        return []
    try:
        opaque = not re.match(r"(?:[\w+.-]+:)?//|[\w.-]+(?::\d+)?(?:[/?#]|\Z)", url)
        return [Link(start, end, None if opaque else parse_url(url))]
    except ValueError:
        return [Link(start, end, None)]
