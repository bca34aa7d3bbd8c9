"""The headers of a mail: decoded to be shown, and encoded again only where they change."""

import re
from collections.abc import Callable, Sequence
from email.header import Header
from email.message import Message
from email.policy import default
from email.utils import collapse_rfc2231_value, encode_rfc2231, formataddr, quote, unquote

from exitgate.content.editor import Edit, Editor, Spot, apply
from exitgate.content.escapes import Escaping, locate
from exitgate.content.names import rewrite_name

_ADDRESSES = re.compile(
    r"(?:resent-|x-original-|x-envelope-)?(?:from|to|cc|bcc|sender|message-id)"
    r"|(?:reply|delivered|errors|in-reply|disposition-notification)-to|return-path|references"
)
_WITH_PARAMETERS = ("content-type", "content-disposition")
_MAILBOX = re.compile(r'(?:"(?:[^"\\]|\\.)*+"?|[^,"])++')
_NAMED = re.compile(r"\s*+(.+)<([^<>]*+)>\s*+", re.DOTALL)
# `[EMAIL-1]` is not an address, so it is spelt as one that can never be delivered.
_TOKEN = re.compile(r"\[(EMAIL-C?\d+(?:\.\d+)?)\]")
_AS_ADDRESS = Escaping(
    re.compile(r"\bEMAIL-C?\d+(?:\.\d+)?@token\.invalid"), lambda text: f"[{text.split('@')[0]}]"
)


def rewrite_headers(message: Message, editor: Editor, place: str) -> bool:
    old = list(message.raw_items())
    header = _Header(editor, place)
    new = [(name, header.rewritten(name, value)) for name, value in old]
    if new == old:
        return False
    for name, _ in old:
        del message[name]
    for name, value in new:
        message.set_raw(name, value)
    return True


def _decoded(raw: str) -> str:
    return str(default.header_factory("text", raw))


def _raw(text: str) -> str:
    """As the parser holds bytes that are not ASCII."""
    return text.encode(errors="replace").decode("ascii", "surrogateescape")


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x85\u2028\u2029]", " ", text)


def _in_address(text: str) -> str:
    text = _TOKEN.sub(r"\1@token.invalid", _one_line(text))
    # Parsers differ on which address they take out of a value that holds more than one word.
    return re.sub(r'[,;<>"@:]' if " " in text else r'[,;<>"]', "_", text)


class _Header:
    def __init__(self, editor: Editor, place: str) -> None:
        self._editor = editor
        self._place = place

    def rewritten(self, name: str, raw: str) -> str:
        unfolded = re.sub(r"\r?\n", "", raw)
        if name.lower() in _WITH_PARAMETERS:
            new = self._parameters(unfolded)
        elif _ADDRESSES.fullmatch(name.lower()):
            new = _MAILBOX.sub(lambda mailbox: self._mailbox(mailbox[0]), unfolded)
        else:
            new = self._text(name, unfolded)
        return raw if new == unfolded else new

    def _edits(self, text: str, cue: str = "") -> Sequence[Edit]:
        return self._editor.edit([text], [Spot(self._place, cue)]).get(0, ())

    def _edited(self, text: str, cue: str = "") -> str:
        edits = self._edits(text, cue)
        return _one_line(apply(text, edits)) if edits else text

    def _text(self, name: str, raw: str) -> str:
        old = _decoded(raw)
        new = self._edited(old, "" if name.lower().startswith("content-") else name)
        if new == old:
            return raw
        plain = new.isascii() and "=?" not in new and len(new) < 900
        return new if plain else Header(new, "utf-8", header_name=name).encode()

    def _mailbox(self, raw: str) -> str:
        named = _NAMED.fullmatch(raw)
        if not named or "<" in named[1] or not named[1].strip():
            return self._address(raw)
        old = _decoded(unquote(named[1].strip()))
        new, address = self._edited(old, "full name"), self._address(named[2])
        if new == old:
            return f"{raw[: named.start(2)]}{address}{raw[named.end(2) :]}"
        return f"{raw[: named.start(1)]}{formataddr((new, '')).removesuffix('<>')}<{address}>"

    def _address(self, raw: str) -> str:
        text = raw[: len(raw) - len(raw.lstrip())] + _decoded(raw.lstrip())
        tokens = _AS_ADDRESS.find(text)
        edits = locate(tokens, self._edits(apply(text, tokens)))
        legal = [Edit(start, end, _in_address(new)) for start, end, new in edits]
        return _raw(apply(text, legal)) if edits else raw

    def _parameters(self, raw: str) -> str:
        holder = Message()
        holder["Content-Type"] = raw.encode("ascii", "surrogateescape").decode(errors="replace")
        (kind, rest), *parameters = holder.get_params() or [("", "")]
        old = [(key, _decoded(collapse_rfc2231_value(value))) for key, value in parameters]
        old_kind = f"{kind}={rest}" if rest else kind
        new_kind = self._edited(old_kind)
        new = [(self._edited(key), self._rewriter(key)(value)) for key, value in old]
        if (new_kind, new) == (old_kind, old):
            return raw
        return _raw("; ".join([new_kind, *(_parameter(key, value) for key, value in new)]))

    def _rewriter(self, key: str) -> Callable[[str], str]:
        if key in ("name", "filename"):
            return lambda name: rewrite_name(name, self._editor, self._place)
        return str if key == "boundary" else self._edited


def _parameter(key: str, value: str) -> str:
    if value.isascii():
        return f'{key}="{quote(value)}"'
    return f"{key}*={encode_rfc2231(value, 'utf-8')}"
