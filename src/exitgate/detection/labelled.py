"""The value under a cue: a whole cell, or what follows `label:` in running text."""

import re
from collections.abc import Callable

from exitgate.detection import addresses, cues, lexicon, name_fields, network
from exitgate.detection.folding import FILLER, LETTER
from exitgate.detection.nearby import DATE
from exitgate.detection.phones import EXTENSION
from exitgate.detection.secrets import is_cookie, is_placeholder, is_random
from exitgate.detection.spans import Found
from exitgate.detection.triggers import on

_CODE = r"(?=(?:\D{0,8}\d){5})(?!0+$|\d\.\d+$)[A-Z0-9a-z]{1,34}(?:[ ./-]{1,3}[A-Z0-9*]{1,12}){0,8}"
#: Cells of these shapes hold the value and nothing else, so nothing more is looked for in them.
EXACT: dict[str, Callable[[str], object]] = {
    "EMAIL": network.EMAIL.fullmatch,
    "PHONE": re.compile(
        r"(?![0 ()+.-]*+$|\d{4}-\d\d-\d\d$)"
        rf"[+(]{{0,2}}\d(?:[ ()./-]{{0,3}}+\d){{6,14}}+{EXTENSION}",
        re.A,
    ).fullmatch,
    "CARD": re.compile(r"\d(?:[ .-]?\d){11,18}", re.A).fullmatch,
    "DATE_OF_BIRTH": re.compile(
        rf"(?!0000)(?:{DATE})(?:[T ][\d:.]{{5,15}}(?:Z|[+-][\d:]{{4,5}})?)?"
    ).fullmatch,
    "IP": network.is_ip,
}
_is_one_word = re.compile(r"[\w.~+/=:|-]+", re.A).fullmatch
_SCHEME = re.compile(r"(?i:bearer|basic|token|apikey|digest) +")
_LIKELY: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("ACCOUNT", "NATIONAL_ID", "IBAN"), re.compile(_CODE).fullmatch),
    "DATE_OF_BIRTH": re.compile(r"[1-9]\d{3,4}(?:\.0)?").fullmatch,  # a spreadsheet's day number
    "EMAIL": re.compile(r"[^\s@,;<:]{1,64}@[\w.-]{1,200}").fullmatch,
    "SECRET": lambda value: not is_placeholder(value) and not _is_about_secrets(value),
    cues.KEY: lambda value: len(value) > 3 and " " not in value and _is_key(value),
    cues.TOKEN: lambda value: len(value) > 7 and _is_one_word(value) and _is_token(value),
    cues.COOKIE: is_cookie,
    cues.ACCOUNT: re.compile(r"(?!0+$|\d{4}-\d\d-\d\d$)\d(?:[ -]?\d){7,16}", re.A).fullmatch,
    "PERSON": name_fields.fills,
    cues.NAME: name_fields.is_name,
    "ADDRESS": addresses.fills,
}
_KINDS = {
    **dict.fromkeys((cues.KEY, cues.TOKEN, cues.COOKIE), "SECRET"),
    cues.NAME: "PERSON",
    cues.ACCOUNT: "ACCOUNT",
}
_KEY_NAME = re.compile(r"[a-z_]*_(?:key|token|secret)")
_ABOUT = re.compile(r"(?i)pass ?(?:word|wd|phrase|code)|secret|token|api.?key|credential|비밀번호")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|(?:~|\.{0,2})/[a-z][\w./-]*|https?://\S*")


def _is_about_secrets(value: str) -> bool:
    """A sentence or the name of a setting, such as "Enter a password" or DB_PASSWORD."""
    return bool(_ABOUT.search(value[:200]) and (" " in value or _VARIABLE.fullmatch(value)))


def _is_key(value: str) -> bool:
    return not (is_placeholder(value) or _VARIABLE.fullmatch(value) or _KEY_NAME.fullmatch(value))


def _is_token(value: str) -> bool:
    """A bare "token" may be a word, as in a model's output or a parser's."""
    mixed = _PASSWORD_LIKE.fullmatch(value[:200]) and not value.isdigit()
    return _is_key(value) and bool(mixed or (len(value) > 11 and is_random(value)))


def kind_of(meaning: str) -> str:
    return _KINDS.get(meaning, meaning)


def cell(text: str, meaning: str) -> Found | None:
    """The whole of `text`, if it is what its cue announces."""
    value = text.strip()
    start = text.find(value)
    if meaning in (cues.KEY, cues.TOKEN) and (scheme := _SCHEME.match(value)):
        value, start = value[scheme.end() :], start + scheme.end()
    if not value or "\1" in value:
        return None
    if any(meaning in tests and tests[meaning](value) for tests in (EXACT, _LIKELY)):
        return start, start + len(value), kind_of(meaning)
    return None


def under_cue(text: str, meaning: str) -> list[Found]:
    """The whole cell; or, in one such as "5550143 (home); 5550188", each value in it."""
    if span := cell(text, meaning):
        return [span]
    if FILLER in text and kind_of(meaning) == "SECRET":
        return _beside_tokens(text, meaning)
    if meaning not in ("PHONE", "CARD", "ACCOUNT", "NATIONAL_ID"):
        return []
    numbers = (match for match in _NUMBER.finditer(text) if cell(match[0], meaning))
    return [(*match.span(), meaning) for match in numbers]


def _beside_tokens(text: str, meaning: str) -> list[Found]:
    """A part that looks like a token does not make the rest of a secret harmless."""
    return [
        (part.start() + span[0], part.start() + span[1], span[2])
        for part in re.finditer(f"[^{FILLER}]+", text)
        if not _SCHEME.fullmatch(part[0])
        and (meaning == "SECRET" or is_random(part[0].strip()))
        and (span := cell(part[0], meaning))
    ]


_NUMBER = re.compile(r"(?<![\w+(-])[+(]?\d(?:[ ().-]{0,2}\d){6,18}\b", re.A)
_LABEL_END = re.compile(
    r"(?P<rest>\w{0,12}(?:[ _-](?:[12]|line ?[12]|of \w+|(?:fe)?male|nonbinary"
    r"|base))?(?: ?\([^()\n]{1,20}\))?)"
    r"""(?P<sign>["'`\]*\\]{0,3}[ \t]{0,40}(?::=|=>|[:=|](?![:=]))[*]{0,2}|\*\*(?=\n)"""
    r"""|(?: [\w:]{1,20}="[^"<>]{0,40}"){0,3}>|</t[hd]>\s{0,20}<td>)"""
    r"(?P<space>[ \t]{0,40}(?:\r?\n\s{0,12}(?:- )?)?\*{0,2})"
)
_LABEL_START = re.compile(r"[\w'.-]{0,40}(?: [\w']{1,20}){0,2}")
_QUOTED = re.compile(
    r"""[bfru]?(?:"((?:[^"\\\n\0]|\\.){1,4096}+)"|\\"([^"\n\0]{1,4096}?)\\\""""
    r"""|'([^'\n\0]{1,4096})'|`([^`\n\0]{1,4096})`)"""
)
_UNQUOTED = rf"[!#-&(-;=?-_a-~{LETTER}](?:[!#-&(-;=?-~{LETTER}]|['>](?=\w))"
_BARE_SECRET = re.compile(rf"(?:(?i:bearer|basic|token) +)?({_UNQUOTED}{{2,4095}}+)")
_CODE_LIKE = re.compile(
    r"[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]\w*(?:(?:\.|->|::)[A-Za-z_]+)+\W*|[$@:*&]{1,2}[A-Za-z_]+\W*"
    r"|\W.{0,2}"
)
_PATH = re.compile(r"(?:~|\.{0,2})(?:/[a-z][\w.-]*)+/?")
_NAMES_A_SECRET = re.compile(
    r"(?=.*(?:[_.]|[a-z][A-Z]))(?=.*(?i:key|secret|token|passw|auth))[A-Za-z_][\w.]*"
)
_NEXT_SETTING = re.compile(r"[&;,][A-Za-z_][\w ]{0,30}=")
_LINE_END = re.compile(r"[ \t]*(?:[\r\n\0<|\"']|$)")
_PASSWORD_LIKE = re.compile(r"(?=.*[A-Za-z])(?=.*(?:\d|[!@#$%^&*+?~].)).{6,}|\d{4,}")
_NOT_A_LENGTH = re.compile(
    r"(?i)\d+[-+]?[a-z-]+|(?:sha|md|aes|utf|base|argon|pbkdf|oauth|rfc)-?\d+\w{0,2}"
)


def _labelled(text: str, start: int, end: int) -> Found | None:
    after = _LABEL_END.match(text, end)
    before = after and _LABEL_START.match(text[max(0, start - 48) : start][::-1])
    if not after or not before:
        return None
    meaning = cues.meaning(text[start - before.end() : after.end("rest")].lstrip())
    kind, at = kind_of(meaning), after.end()
    if kind not in ("SECRET", "PERSON", "ADDRESS"):
        return None
    if after["sign"][-1] == ">" and text[start - before.end() - 1 : start - before.end()] == "/":
        return None  # a closing tag
    if quoted := _QUOTED.match(text, at):
        span = cell(quoted[quoted.lastindex or 0], meaning)
        at = quoted.start(quoted.lastindex or 0)
        return span and (at + span[0], at + span[1], kind)
    if kind == "SECRET":
        return (
            None
            if "\n" in after["space"] and "*" not in after["sign"]
            else _bare(text, after, meaning)
        )
    if "=" in after["sign"][-1:] and after["space"]:
        return None  # an assignment in source code
    if kind == "ADDRESS":
        return addresses.after_label(text, at)
    return name_fields.after_label(text, at, sure=meaning == "PERSON")


def _bare(text: str, label: re.Match[str], meaning: str) -> Found | None:
    """A secret without quotes, as in a .env file, a URL or a letter; never a variable."""
    match = _BARE_SECRET.match(text, label.end())
    if not match:
        return None
    following = _NEXT_SETTING.search(text, match.start(1), match.end() + 32)
    value = _unpunctuated(
        text[match.start(1) : min(match.end(), following.start() if following else len(text))]
    )
    start, end = match.start(1), match.start(1) + len(value)
    if len(value) > 200:
        return start, end, "SECRET"
    if _CODE_LIKE.fullmatch(match[1]) or _PATH.fullmatch(value) or not cell(value, meaning):
        return None
    spaced = label["sign"].startswith(" ") and "=" in label["sign"]
    if _NAMES_A_SECRET.fullmatch(value) and (spaced or not any(map(str.isdigit, value))):
        return None
    if meaning != "SECRET" and (
        "=" in value.rstrip("=") or not (len(value) > 7 and is_random(value))
    ):
        return None
    if not _PASSWORD_LIKE.fullmatch(value) and not is_random(value):
        setting = label["sign"] == "=" and text[label.start() - 1].isupper()  # PGPASSWORD=x psql
        ends = _LINE_END.match(text, end) or text[end] in "&;" or setting
        if spaced or not ends or _ABOUT.search(value) or _is_status(value):
            return None
    elif value.isidentifier() and (match[1][-1] in ",)" or (_ABOUT.match(value) and "_" in value)):
        return None if label["sign"] == "=" or "_" in value else (start, end, "SECRET")
    return start, end, "SECRET"


_is_status = re.compile(
    r"(?i)[a-z]+(?:ed|ing)|bytes|int|bool(?:ean)?|any|object|char|varchar|invalid|incorrect|wrong"
    r"|weak"
    r"|strong|reset|same|ok|valid|blank|default|value|field|\w*(?:str|type|field)"
).fullmatch


def _unpunctuated(value: str) -> str:
    value = value.rstrip(".,;:`").removesuffix("**")
    while value[-1:] in (")", "]", "}") and not any(sign in value for sign in "([{"):
        value = value[:-1].rstrip(".,;")
    return value


_SAID = re.compile(
    r"(?:(?: [A-Za-z'-]{1,20}){0,9}? (?:is|was|to|be|as|like|now)(?: now)?:?|s?, such as|,"
    r"|[은는를을이가]|)"
    r"""\s{1,3}(?P<quote>["'`“‘(]|\*\*)?"""
    rf"(?P<value>{_UNQUOTED}{{3,128}}+)"
)
_SAID_AGAIN = re.compile(r"(?: is| was)(?: now)?:? ")
_SENTENCE_END = re.compile(r"[.,]?(?:[\r\n\0]|$)|\. ")


def _said(text: str, start: int, end: int) -> Found | None:
    """A secret in a sentence: "the password for the portal is hunter2"."""
    match = _SAID.match(text, end)
    for _ in range(3):
        if not match:
            return None
        at, value = match.start("value"), _unpunctuated(match["value"])
        if _is_said_secret(text, value, match, password=text[start] in "pP비패암"):
            return at, at + len(value), "SECRET"
        # "to" or "as" came early: "your password to access the portal is ..."
        rest = match.end("value")
        match = _SAID.match(text, rest) if match["value"].isalpha() else None
        if match and not _SAID_AGAIN.search(match[0]):
            return None
    return None


def _is_said_secret(text: str, value: str, match: re.Match[str], *, password: bool) -> bool:
    if (
        not value
        or is_placeholder(value)
        or _CODE_LIKE.fullmatch(value)
        or _VARIABLE.fullmatch(value)
    ):
        return False
    if not password:
        return (
            len(value) > 15
            and bool(_is_one_word(value))
            and is_random(value)
            and "=" not in value[:-2]
        )
    if _NOT_A_LENGTH.fullmatch(value) or "=" in value[:-2] or network.EMAIL.fullmatch(value):
        return False
    stated = bool(_SAID_AGAIN.search(match[0]))
    if value.isdigit():
        return len(value) > 5 or stated or not match[0].isascii()
    if _PASSWORD_LIKE.fullmatch(value):
        return True
    if not stated or _is_status(value) or _ABOUT.search(value):
        return False
    last = _SENTENCE_END.match(text, match.start("value") + len(value))
    return bool(match["quote"] or (last and not lexicon.sort_of(value)))


SECRET_LABELS = (
    "passw passphrase passcode _pass_ pwd _pw_ secret token key_ _auth credential sessid sessionid"
)
TRIGGERS = [
    *on(_labelled, SECRET_LABELS),
    *on(
        _said,
        "_password_ _passwd_ _passphrase_ _passcode_ _pwd_ _pw_ _api_key_ _apikey_ _secret_ "
        "_token_ _secret_key_ _access_key_",
    ),
]
GUESSING_TRIGGERS = on(_labelled, "name addr _street_ holder_")
KOREAN_TRIGGERS = [
    *on(_labelled, "비밀번호 비번 패스워드 암호 인증키 토큰 시크릿"),
    *on(_said, "비밀번호 비번 패스워드 암호 인증키 토큰"),
]
KOREAN_GUESSING_TRIGGERS = on(
    _labelled,
    "성명 성함 실명 이름 고객명 환자명 자명 예금주 임차인 임대인 근로자 신청인 신청자 주소 거주지 "
    "배송지",
)
