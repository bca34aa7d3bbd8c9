"""Secrets that their shape gives away, and how to tell a secret from a stand-in for one."""

import base64
import re

from exitgate.detection.spans import Found, Rule
from exitgate.detection.triggers import on

_KEY = r"[\w-]"
#: Triggers in the outline, and the shape to expect there.
_VENDORS = {
    "_sk_": rf"sk-{_KEY}{{16,}}|sk_(?:live|test)_\w{{10,}}|sk_[a-f0-9]{{40,}}",
    "_rk_ _whsec_": r"rk_(?:live|test)_\w{10,}|whsec_[\w+/=]{24,}",
    "_akia _asia": r"A[KS]IA[A-Z0-9]{16}\b",
    "_ghp_ _gho_ _ghu_ _ghs_ _ghr_ _github_pat_": r"gh._\w{20,}|github_pat_\w{30,}",
    "_glpat_ _glrt_ _gldt_ _glptt_ _glsa_ _glc_": rf"gl[a-z]+[-_]{_KEY}{{20,}}(?:\.\w+\.\w+)?",
    "_xox _xapp_": rf"(?:xox[a-z](?:\.xox[a-z])?|xapp)-\d{_KEY}{{9,}}",
    "_aiza _gocspx_": rf"AIza{_KEY}{{30,}}|GOCSPX-{_KEY}{{20,}}",
    "_ya00_": r"ya29\.[\w.-]{20,}",
    "_sg_": rf"SG\.{_KEY}{{16,}}\.{_KEY}{{16,}}",
    "_hf_ _gsk_ _npm_ _ntn_ _r0_": r"(?:hf|gsk|npm|ntn|r8)_[A-Za-z0-9]{30,}",
    "_xai_ _pplx_ _tvly_ _nvapi_ _pypi_ _xkeysib_ _pmak_": rf"[A-Za-z]+-{_KEY}{{30,}}",
    "_shpat_ _shpss_ _shpca_ _sbp_ _dop_v0_ _doo_v0_": r"[a-z]+_(?:v1_)?[a-f0-9]{32,}",
    "_lin_api_ _pcsk_ _lsv0_ _dckr_pat_ _sb_secret_ _figd_": rf"[a-z]+2?_{_KEY}{{28,}}",
    "_sntrys_ _sntryu_ _atatt0": r"(?:sntry._|ATATT3)[\w+/=-]{40,}",
    "_sq0atp_ _sq0csp_ _hvs_ _hvb_": rf"(?:sq0...-|hv.\.){_KEY}{{22,}}",
    "_eg_": r"eg_[a-f0-9]{12}_[a-f0-9]{48}",  # the gateway's own keys
    "_dapi": r"dapi[a-f0-9]{32}",
    "_age_secret_key_": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    "_eyj": rf"(?<![\w-])eyJ{_KEY}{{8,}}\.{_KEY}*(?:\.{_KEY}*[\w-]){{1,3}}",
    "_00000000_aa _000000000_aa _0000000000_aa _bot00000000": rf"(?:bot)?\d+:AA{_KEY}{{32,}}",
    "_hooks_slack_com_": r"hooks\.slack\.com/[a-z]+/(?P<value>T[\w/]{24,})",
    "_api_webhooks_": rf"api/webhooks/\d+/(?P<value>{_KEY}{{40,}})",
    "_bearer_": r"(?i:bearer) +(?P<value>[\w.~+/-]{7,}[\w~+/-]=*)",
    "_sig_ _amz_signature_": r"(?:(?<=[?&;])sig|Amz-Signature)=(?P<value>[\w%+/=-]{32,})",
}
_PRIVATE_KEY = re.compile(
    r"BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
    r"(?:(?:\s+(?:Proc-Type|DEK-Info|Version|Comment): [^\n\0]{0,120})*+"
    r"(?:(?:[\w+/=\s\"'\\>#,]*+-{4,5} ?END [A-Z0-9 ]{7,40}-{4,5})|(?:\s*+[A-Za-z0-9+/=]{16,}+)+))"
)
_BASIC = re.compile(r"[Bb]asic +([A-Za-z0-9+/]{6,}={0,2})")
_USER_OPTION = re.compile(r"""-(?:u|user) ["']?[\w.@-]{0,64}:([^\s"'\0\1]+)""")
_COOKIES = re.compile(
    r"""(?i:cookie)["']?\]? ?[:=] ?["']?([\w.-]{1,64}=[^\s;"'\0\1]*"""
    r"""(?:; ?[\w.-]{1,64}=[^\s;"'\0\1]*)*)"""
)

_PLACEHOLDER = re.compile(
    r"""
    ^(?: \$\{ | \$\( | \$[a-z]*(?:_[a-z]+|pass\w*|pwd?|secret|key|token)$ | \$[A-Z0-9_]+$
       | \{.*\}$ | \{\{ | <.*> | \[.*\]$ | %\( | %s$ | %\w+%$ | \#\{ | \(.*\)$ | __\w+__$
       | \w+\[\w+\]$ | \W*$ | (.)\1*$ )
    | \*{3} | \.{3} | … | [•●]{3} | (?i:x{5}|^x+$|[-_]x{3,}$) | 0{12}
    | (?i: (?<![a-z])your(?:[-_ .]|pass|key|api|token|secret) | [-_ ]here$ | placeholder
       | redacted | [-_]example$ | ^example
       | change[-_ ]?(?:me|this) | replace[-_ ]?(?:me|this|with) | ^(?:insert|enter|dummy|fake)[-_ ]
       | ^(?:(?:my|the|a|some|db|test|new|old|user|api|access|client|secret)[-_ ]?){0,2}
          (?:pass(?:word|wd)?|pwd?|secret|token|key)$
       | ^(?:none|null|nil|true|false|undefined|n/?a|tbd|todo|empty|unset|hidden|masked|unknown
          |string|str|text|yes|no|required|optional|not[ _](?:set|provided)|없음)$ )
    """,
    re.X,
)
_WORDS = re.compile(r"(?:(?:[a-z]{1,16}|[A-Z]{1,16}|[A-Z][a-z]{1,15}|v?\d{1,4})(?:[-_./]+|$))+")
_CAMEL = re.compile(r"_*[A-Z]?[a-z]{2,}(?:[A-Z][a-z]{1,}){1,8}")


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.search(value[:200]))


def is_random(value: str) -> bool:
    """Not a name that a programmer made from words."""
    value = value[:200]
    return not (_WORDS.fullmatch(value) or _CAMEL.fullmatch(value) or is_placeholder(value))


def _vendor(shape: str) -> Rule:
    def rule(text: str, start: int, _: int) -> Found | None:
        # Compiled when first needed, and then kept by `re`.
        match = re.compile(shape, re.A).match(text, start)
        if not match:
            return None
        start, end = match.span(match.lastgroup or 0)
        value = text[start:end]
        # A very long run is hidden whatever it is made of, which also keeps the scan linear.
        plain_capitals = value.isupper() and value.isalnum() and "XXXXX" not in value
        secret = len(value) > 200 or is_random(value) or (plain_capitals and len(value) > 19)
        return (start, end, "SECRET") if secret else None

    return rule


def _private_key(text: str, start: int, _: int) -> Found | None:
    match = _PRIVATE_KEY.match(text, start)
    if not match or not re.search(r"[A-Za-z0-9+/]{12}", match[0]):
        return None
    dashes = re.search(r"(?:-+ ?)?$", text[max(0, start - 5) : start])
    return start - len(dashes[0] if dashes else ""), match.end(), "SECRET"


def _basic(text: str, start: int, _: int) -> Found | None:
    match = _BASIC.match(text, start)
    if not match or len(match[1]) % 4:
        return None
    login = base64.b64decode(match[1]).decode("latin-1")
    return (*match.span(1), "SECRET") if ":" in login and login.isascii() else None


def _user_option(text: str, start: int, _: int) -> Found | None:
    match = _USER_OPTION.search(text, start - 1, start + 200)
    if not match or match.start() > start + 2 or is_placeholder(match[1]) or match[1].isdigit():
        return None
    return (*match.span(1), "SECRET") if "curl" in text[max(0, start - 160) : start] else None


def _cookies(text: str, start: int, _: int) -> Found | None:
    match = _COOKIES.match(text, start)
    return (*match.span(1), "SECRET") if match and is_cookie(match[1]) else None


def is_cookie(value: str) -> bool:
    values = (pair.partition("=")[2] for pair in value.split(";"))
    return len(value) > 1000 or any(len(value) > 5 and is_random(value) for value in values)


TRIGGERS = [
    *(trigger for words, shape in _VENDORS.items() for trigger in on(_vendor(shape), words)),
    *on(_private_key, "_begin_"),
    *on(_user_option, "__u_ ___user_"),
    *on(_basic, "_basic_"),
    *on(_cookies, "_cookie_"),
]
