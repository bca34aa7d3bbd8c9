"""Where a text holds a link that a reader's software may follow: Markdown, HTML, CSS or bare.

The text may be rendered as any of these, so each reading counts.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

# A target that can reach another host. `[PERSON-1]([PHONE-1])` and `[PERSON-1]: [PHONE-1]` cannot.
_AWAY = (
    r"(?=[\x00- ]{0,99}+(?:(?i:https?|ftp|wss?|mailto|sms|javascript|data|file)\\?:|[/\\]\s?[/\\]"
    r"|[\w+.\t\n\r-]{2,30}+:\s?[/\\]|[\w:/\\]{0,10}+&(?:#(?!91;)|colon|sol|bsol|Tab|NewLine)))"
)
_IN_PARENTHESES = r"(?:\\\S|[^ \t\r\n()]|\((?:\\\S|[^ \t\r\n()])*+\))*+(?:\([^ \t\r\n]*+)?"
#: Chat programs make a link of a name that ends so, with no scheme or path.
BARE_ENDING = (
    r"(?i:com|net|org|io|co|dev|app|ai|info|biz|xyz|me|ly|ru|cn|de|uk|kr|example)"
    r"(?![\w-]|\.\w|[\w.+-]{0,64}@)"
)
_GAP = r"\s*+(?:>[ >]*+)?"
# A token in a bare host's name: looking the name up is enough to give the value away.
_IN_HOST = rf"(?<=\d.|\\\])[\w.-]{{0,120}}?\.{BARE_ENDING}"
# Each branch starts with a literal, not a class, so that `re` skips other characters fast.
_START = re.compile(
    rf"\][(:]{_GAP}<{_AWAY}((?:\\.|[^>\n])*+)"
    rf"|\]\({_GAP}{_AWAY}({_IN_PARENTHESES})"
    rf"|\]:{_GAP}{_AWAY}([^ \t\r\n]*+)"
    rf"""|=\s*+(?:"{_AWAY}([^"]*+)|'{_AWAY}([^']*+)|{_AWAY}(?=[^/])([^ \t\r\n>]*+))"""
    rf"""|\((?<=(?i:url)\()\s*+(?:"{_AWAY}([^"]*+)|'{_AWAY}([^']*+)|{_AWAY}([^)]*+))"""
    rf"""|@import\s*+(?:"([^"]*+)|'([^']*+))"""
    r"|:(?:(?<=\w\w:)\\?/\\?/|(?<=(?i:mailto):))"
    r"|/(?<![\w/]/)/(?=[\w-]++[.:/]|\[)"
    r"|\.(?:(?<=\b(?i:www)\.)|(?<=[\w\]】］;]\.)[A-Za-z]{2,24}+(?::\d++)?[/?](?=\S))"
    rf"|\]{_IN_HOST}|】{_IN_HOST}|］{_IN_HOST}|;{_IN_HOST}"
)
_SCHEME_BACKWARDS = re.compile(r"[A-Za-z0-9+]*")
_TOKEN_BACKWARDS = (
    r"(?:[\]】］]|;[#\w]{2,8}&)?\\?[\d.\\]{1,16}[Cc]?[-‐‑–][\w\\]{1,80}(?:[\[【［]\\?|;[#\w]{2,8}&)"
)
_HOST_BACKWARDS = re.compile(rf"(?:{_TOKEN_BACKWARDS}|[\w.-])*+")
_RUN = re.compile(r"[^ \t\r\n<]*+")
_RUN_AFTER = {
    **{mark: re.compile(rf"[^ \t\r\n<{mark}]*+") for mark in "\"'`"},
    "<": re.compile(r"[^ \t\r\n<>]*+"),
    "[": re.compile(r"(?:[^ \t\r\n<\]]|\](?!\())*+"),
}
_TWO_READINGS = re.compile(
    r"\]\(|\]:(?!\d)|<|[\s\"'][^\s\"'/]{0,40}+[/\\]{2}|\A[^/]*+//[^/?#\\&]*+[\\&]"
)
_STARTS_WITH_HOST = re.compile(r"(?i:www)\.|[\w.-]*\w\.[A-Za-z]{2,24}+(?::\d++)?[/?]")
#: Shown before a link whose host depends on who reads it, so that no policy allows it by mistake.
UNKNOWN_HOST = "https://unknown.invalid/ "


class Link(NamedTuple):
    start: int
    end: int
    bare: bool  # nothing marks its end


def find(text: str) -> Iterator[Link]:
    done = position = 0
    while match := _START.search(text, position):
        if match.lastindex:
            link: Link | None = Link(*match.span(match.lastindex), bare=False)
        else:
            link = _bare(text, match.start(), done)
        position = match.end()
        if link:
            done = position = max(position, link.end)
            yield link


def holds_link(text: str) -> bool:
    return bool(_START.search(text))


def prefix(target: str) -> str:
    """What to show before a target, so that its host is the one that a reader would reach."""
    if _TWO_READINGS.search(target):  # another link starts inside, or renderers disagree
        return UNKNOWN_HOST
    return "https://" if _STARTS_WITH_HOST.match(target) else ""


def _bare(text: str, at: int, done: int) -> Link | None:
    start = at
    if text[at] != "/":
        backwards = _SCHEME_BACKWARDS if text[at] == ":" else _HOST_BACKWARDS
        start -= run_length(backwards, text[max(done, at - 255) : at][::-1])
    before = text[start - 1 : start]
    if text[at] == "." and before in ("/", "\\"):
        return None  # a folder with a dot in its name
    return Link(start, at + run_length(_RUN_AFTER.get(before, _RUN), text, at), bare=True)


def run_length(run: re.Pattern[str], text: str, start: int = 0) -> int:
    match = run.match(text, start)
    return match.end() - start if match else 0
