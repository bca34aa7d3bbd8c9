"""Destinations are parsed, never matched as strings. What two parsers could read differently is
refused, since the tool's own parser decides where the data really goes."""

import ipaddress
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

import idna

_HOST = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_MAILBOX = re.compile(r"[\w.+'=&#$*/?^`{|}~-]+")  # no % or !, which route through other hosts
_ITEM = re.compile(r'(?:"[^"\\]*"|[^,;"])+')
_NAMED = re.compile(r'(?:"[^"\\]*"\s*|[^<>"@()]*)<(?P<address>[^<>]*)>')
_BARE_HOST = re.compile(r"(?:[^\s/@:]+\.[^\s/@:]+|localhost)(?::\d+)?(?:[/?#].*)?")


class Destination(NamedTuple):
    kind: Literal["mail", "host", "name"]
    name: str  # the mailbox, or a channel, number or account
    host: str = ""
    port: int | None = None

    def __str__(self) -> str:
        return f"{self.name}@{self.host}" if self.kind == "mail" else self.host or self.name


def parse(text: str, *, hosts: bool) -> list[Destination]:
    """Every destination in one argument. With `hosts`, `a.example` is a host, not a name."""
    text = text.strip()
    if not text.isprintable():
        raise ValueError("it holds a control or invisible character")
    if is_url(text, hosts=hosts):
        return [parse_url(text)]
    return [_parse_address(text[start:end]) for start, end in addresses(text)]


def is_url(text: str, *, hosts: bool) -> bool:
    return "://" in text or text.startswith("//") or bool(hosts and _BARE_HOST.fullmatch(text))


def addresses(text: str) -> list[tuple[int, int]]:
    """Where each address of a list sits, without its display name."""
    if text.count('"') % 2 or "\\" in text:
        raise ValueError("its quoting is ambiguous")
    found = []
    for item in _ITEM.finditer(text):
        if written := item.group().strip():
            start = text.index(written, item.start())
            named = _NAMED.fullmatch(text, start, start + len(written))
            found.append(named.span("address") if named else (start, start + len(written)))
    return found


def _parse_address(address: str) -> Destination:
    mailbox, at, domain = address.rpartition("@")
    if not (at and mailbox):
        if not address or set(address) & set('<>"'):
            raise ValueError("it is not a name or an address")
        return Destination("name", address.casefold().lstrip("#"))
    if not _MAILBOX.fullmatch(mailbox):
        raise ValueError("it is not one plain mail address")
    return Destination("mail", mailbox.casefold(), _host(domain))


def parse_url(url: str) -> Destination:
    full = url if re.match(r"(?:[A-Za-z][A-Za-z0-9+.-]*:)?//", url) else f"//{url}"
    try:
        parts = urlsplit(full)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        raise ValueError("its host or port cannot be read") from None
    if "\\" in parts.netloc or parts.netloc.count("@") > 1 or re.search(r"\s", parts.netloc):
        raise ValueError("its host is ambiguous")
    if re.search(r"[\s,;](?:\w+:)?//", url.partition("?")[0]) or re.search(r"\s\w+://", url):
        raise ValueError("it holds several URLs; pass them as a list")
    return Destination("host", "", _host(parts.hostname or ""), port)


@lru_cache(maxsize=1024)
def _host(written: str) -> str:
    try:
        if ":" in written:
            return str(ipaddress.IPv6Address(written))
        host = written.lower() if written.isascii() else idna.encode(written, uts46=True).decode()
    except ValueError:
        host = ""
    host = host.removesuffix(".")
    if not _HOST.fullmatch(host):
        raise ValueError("its host is not a valid name")
    return host


@lru_cache(maxsize=4096)
def pattern(text: str) -> Destination:
    """A rule: `*`, `name`, `host`, `host:port`, `*.host`, `box@host`, `*@host` or `*@*.host`."""
    mailbox, at, domain = text.rpartition("@")
    wild = "*." if domain.startswith("*.") else ""
    domain = domain.removeprefix(wild)
    if text != "*" and ("*" in domain or ("*" in mailbox and mailbox != "*")):
        raise ValueError("a * stands alone, before @, or as the first label (*.example.com)")
    if at and mailbox:
        return Destination("mail", mailbox.casefold(), wild + _host(domain))
    if not (wild or is_url(domain, hosts=True)):
        return _parse_address(text)
    if re.search(r"[^/:]/.|[?#]", domain):
        raise ValueError("a rule names a host, not a path")
    host = parse_url(domain)
    return host._replace(host=wild + host.host)


def matches(rules: Iterable[str], destination: Destination) -> bool:
    return any(rule == "*" or _matches(pattern(rule), destination) for rule in rules)


def denies(rules: Iterable[str], destination: Destination) -> bool:
    """Wider than `matches`: a denied host takes its mail, and a denied mailbox its +tags."""
    untagged = destination._replace(name=destination.name.partition("+")[0])
    host = Destination("host", "", destination.host, destination.port)
    return any(matches(rules, form) for form in (destination, untagged, host))


def _matches(rule: Destination, destination: Destination) -> bool:
    if rule.kind != "mail" and destination.kind != "mail" and rule.kind != destination.kind:
        return rule.port is None and str(rule) == str(destination)  # "intranet", "dev.ops"
    wild = rule.host.startswith("*.") and destination.host.endswith(rule.host[1:])
    return (
        rule.kind == destination.kind
        and rule.name in ("*", destination.name)
        and (wild or rule.host == destination.host)
        and rule.port in (None, destination.port)
    )
