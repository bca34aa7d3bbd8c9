"""Where a link leads. A reader's software may fetch one, so it is a destination too."""

import html
import re
from collections.abc import Iterator

from exitgate.content import links
from exitgate.policy.destinations import Destination, parse_url

#: Stands in for a host that cannot be read, so that no rule allows it.
UNKNOWN_HOST = Destination("host", "", "unknown.invalid")

_ORIGIN = re.compile(r"(?:[^/?]{0,40}/\\?/)?[^/?]{1,400}(?=[/?]|\Z)")
_HAS_HOST = re.compile(r"(?:[\w+.-]+:)?//|[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?#]|\Z)")
_IGNORED_IN_URLS = re.compile(r"[\t\r\n]|\\(?=[:.\[\]/_-])")
_CONTACT = re.compile(r"\s*(?:mailto|tel|sms|callto):", re.IGNORECASE)
_BARE_ENDING = re.compile(rf"\.{links.BARE_ENDING}")
_NAME_BACKWARDS = re.compile(r"[A-Za-z0-9.-]+[@/]?")


def host_of(link: str) -> Destination:
    if not (origin := _ORIGIN.match(link)):
        return UNKNOWN_HOST
    url = _IGNORED_IN_URLS.sub("", html.unescape(origin[0]).strip())
    try:
        return parse_url(url) if _HAS_HOST.match(url) else UNKNOWN_HOST
    except ValueError:
        return UNKNOWN_HOST


def stays_with_reader(link: str, start: int, end: int) -> bool:
    """Whether a value at this spot of a link goes to no host: `tel:…`, `mailto:…`, `#…`."""
    before, after = link[: min(start, 20)], link[end : end + 20]
    if _CONTACT.fullmatch(before):
        return after[:1] in ("", "?", ";")
    return before.startswith("#") or not (before + after).strip()


def hosts_in(text: str) -> Iterator[Destination]:
    for start, end, bare in links.find(text):
        link = text[start:end].rstrip(".,;:!?)*") if bare else text[start:end]
        if not _CONTACT.match(link):
            yield host_of(link)
    for ending in _BARE_ENDING.finditer(text):
        name = _NAME_BACKWARDS.match(text[max(0, ending.start() - 255) : ending.start()][::-1])
        if name and name[0][-1] not in "@/":
            yield host_of(name[0][::-1].lstrip(".-") + ending[0])
