"""A request's body as named fields, and back again in the same encoding."""

import email.parser
import email.policy
import re
from collections.abc import Callable, Container, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

import lxml.etree

from exitgate.content.json_bytes import dumps, loads
from exitgate.errors import EgressPolicyError

Pairs = list[tuple[str, Any]]

_ANTI_FORGERY = re.compile(r"csrf|xsrf|token|nonce|viewstate|eventvalidation", re.IGNORECASE)
_NAME = re.compile(r'[^"\\\r\n]+')


class Form:
    """`served` are the anti-forgery values that the same origin sent. They are only going back."""

    def __init__(self, content_type: str, body: bytes, served: Container[str]) -> None:
        try:
            self._pairs, self._encode = _parse(content_type, body)
        except ValueError, LookupError:
            remedy = "This request's body is not UTF-8 text in a known form, so it is not sent."
            raise EgressPolicyError("unreadable_form", remedy) from None
        self.names = [name for name, _ in self._pairs]
        #: By the name that the policy's `fields` use: the positions of its values.
        self._places: dict[str, list[int]] = {}
        for index, (name, value) in enumerate(self._pairs):
            if not (isinstance(value, str) and value in served and _ANTI_FORGERY.search(name)):
                self._places.setdefault(_identifier(name), []).append(index)

    @property
    def fields(self) -> dict[str, Any]:
        values = {name: [self._pairs[i][1] for i in at] for name, at in self._places.items()}
        return {name: found[0] if len(found) == 1 else found for name, found in values.items()}

    def body(self, final: Mapping[str, Any]) -> bytes:
        pairs = list(self._pairs)
        for name, at in self._places.items():
            for index, value in zip(at, final[name] if at[1:] else [final[name]], strict=True):
                pairs[index] = pairs[index][0], value
        return self._encode(pairs)


def anti_forgery_values(page: bytes) -> list[str]:
    try:
        root = lxml.etree.HTML(page)
    except lxml.etree.LxmlError, ValueError:
        return []
    tags = () if root is None else root.iter("input", "meta")
    return [
        tag.get("value") or tag.get("content") or ""
        for tag in tags
        if _ANTI_FORGERY.search(tag.get("name") or "")
    ]


def _identifier(name: str) -> str:
    """`user[email]` is `user_email`."""
    word = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") if not name.isidentifier() else name
    return word if word.isidentifier() else f"_{word}"


def _parse(content_type: str, body: bytes) -> tuple[Pairs, Callable[[Pairs], bytes]]:
    """The body is always written anew, so that nothing that the parser skipped can leave."""
    kind = content_type.partition(";")[0].strip().lower()
    if not body:
        return [], lambda _: b""
    if kind == "multipart/form-data":
        return _multipart(content_type, body)
    if kind == "application/x-www-form-urlencoded":
        pairs = parse_qsl(body.decode(), keep_blank_values=True, errors="strict")
        return list(pairs), lambda pairs: urlencode(pairs).encode()
    if kind.endswith("json") and isinstance(data := loads(body), dict):
        return list(data.items()), lambda pairs: dumps(dict(pairs))
    return [("body", body.decode())], lambda pairs: str(pairs[0][1]).encode()


def _multipart(content_type: str, body: bytes) -> tuple[Pairs, Callable[[Pairs], bytes]]:
    head = f"content-type: {content_type}\r\n\r\n".encode()
    message: Any = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + body)
    boundary, pairs = message.get_boundary(), []
    if message.defects or not boundary:
        raise ValueError
    for part in message.iter_parts():
        name = part.get_param("name", header="content-disposition")
        if part.get_filename():
            remedy = "The browser sends no files. Use a tool with `sink='upload'`."
            raise EgressPolicyError("upload_in_browser", remedy)
        if not (isinstance(name, str) and _NAME.fullmatch(name)) or part.is_multipart():
            raise ValueError
        if part.get_filename() is None:  # else a file input that was left empty
            pairs.append((name, part.get_payload(decode=True).decode()))

    def encode(pairs: Pairs) -> bytes:
        start = f"--{boundary}\r\nContent-Disposition: form-data; name="
        parts = (f'{start}"{name}"\r\n\r\n{value}\r\n' for name, value in pairs)
        return "".join([*parts, f"--{boundary}--\r\n"]).encode()

    return pairs, encode
