"""Text inside text: JSON in a string, percent-encoded URLs, base64 and `data:` URIs.

`Decoding` wraps an editor, so that every shape gets these read without knowing of them.
"""

import base64
import mimetypes
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, count
from operator import attrgetter
from typing import NamedTuple

from exitgate import tokens
from exitgate.content import files, json_text, links
from exitgate.content.blobs import Blob, as_text, find_blobs, from_base64, to_base64
from exitgate.content.editor import Edit, Editor, Edits, Opaque, Spot, apply
from exitgate.content.escapes import locate
from exitgate.content.fetching import Fetched
from exitgate.content.limits import MAX_DEPTH, Where
from exitgate.content.urls import Urls, holds_token, shifted
from exitgate.labels import Sensitivity

_JSON = r"""\s*+(?:\{\s*+["']|\[\s*+[\["'{\d-]|"[^"\\\0]*+\\)"""
_BASE64 = r"[A-Za-z0-9+/]{14}[A-Za-z0-9+/\r\n]*+={0,2}\s*+"
_STARTS_AS_JSON = re.compile(_JSON).match
_IS_BASE64 = re.compile(_BASE64).fullmatch
_DATA_URI = re.compile(
    r"data:([\w.+/-]{0,100})(?:; ?[\w.=-]{1,60}){0,4}; ?base64, ?"
    r"((?:[\w+/-]{60,}+\r?\n[ \t]*+(?=[\w+/-]{60}|[\w+/-]*+[=\"')]|[\w+/-]++\Z))*+"
    r"(?:[\w+/-]++|%2[BF])++(?:=|%3D){0,2})",
    re.IGNORECASE | re.ASCII,
)
# Each is searched for in a whole batch at once, if the batch holds the character beside it.
_SIGNS = (
    ("\0", re.compile(rf"\0(?:{_JSON}|{_BASE64}(?=\0))")),
    ("%", re.compile(r"%[0-9a-fA-F]{2}[^\0]*+")),
    ("\\", re.compile(r"\\u[0-9a-fA-F]{4}[^\0]*+")),
    ("&", re.compile(r"&(?!amp;|[lg]t;|quot;)#?\w{2,8};[^\0]*+")),
    ("?", re.compile(r"\?[\w.-]{1,40}=[^\s\0?+]*+\+[^\0]*+")),
    (";", re.compile(r"; ?(?i:base64),[^\0]*+")),
)
_TOKEN_SIGNS = (
    ("[", re.compile(r"\[[A-Za-z][\w\\]{0,80}+[-‐‑–][^\0]*+")),
    ("&", re.compile(r"&(?:#0*91|#[xX]5[bB]|lsqb|lbrack);[^\0]*+")),
    ("【", re.compile(r"【[A-Za-z][^\0]*+")),
    ("［", re.compile(r"［[A-Za-z][^\0]*+")),
)
_BARE_QUOTE = re.compile(r'(?<!\\)"')
_ROLE = attrgetter("role")


class _Batch(NamedTuple):
    texts: Sequence[str]
    spots: Sequence[Spot]
    back: Callable[[Edits], Edits]


class _Opened(NamedTuple):
    """One piece, decoded into pieces of its own; `back` turns their edits into edits of it."""

    texts: Sequence[str]
    spots: Sequence[Spot]
    back: Callable[[Edits], list[Edit]]


class Decoding:
    """Make one for each check: the files that it finds share one account of limits."""

    def __init__(self, editor: Editor, where: Where | None = None) -> None:
        self._editor = editor
        self._where = where or Where()

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        decoding = self
        if isinstance(spots, Fetched):
            decoding = Decoding(_InLink(self._editor, spots.link), self._where)
        batch = decoding._decoded(texts, spots, 0)
        return batch.back(decoding._editor.edit(batch.texts, batch.spots))

    def passes(self, what: Opaque) -> bool:
        return self._editor.passes(what)

    def withheld(self, what: Opaque, place: str) -> None:
        self._editor.withheld(what, place)

    def _decoded(self, texts: Sequence[str], spots: Sequence[Spot], depth: int) -> _Batch:
        opened = {
            index: view
            for index in _candidates(texts, spots)
            if (view := self._open(texts[index], spots[index], depth))
        }
        return _spliced(texts, spots, opened) if opened else _Batch(texts, spots, lambda e: e)

    def _open(self, text: str, spot: Spot, depth: int) -> _Opened | None:
        if spot.tag and (spot.tag.kind or spot.tag.sens is Sensitivity.SECRET):
            return None  # the whole field is one value
        if depth > 2 * MAX_DEPTH:
            raise Where(place=spot.place).too_deep("Text is encoded too many times over")
        if (
            spot.role != "url"
            and _STARTS_AS_JSON(text)
            and (opened := self._json(text, spot, depth))
        ):
            return opened
        if _IS_BASE64(text) and (opened := self._base64(text, spot, depth)):
            return opened
        return self._links(text, spot, depth)

    def _json(self, text: str, spot: Spot, depth: int) -> _Opened | None:
        parts = json_text.split(text)
        literals = parts[1::2]
        # The last one may be cut short, or be the prose that follows.
        if not all(map(json_text.is_json, literals[:-1] or literals)):
            return None
        view = json_text.Literals(parts, json_text.Path(spot, Where(place=spot.place)))
        if view.texts == [text]:
            return None
        if across := _links_across_literals(text):
            linked = view.within([link[:2] for link in across])
            each = enumerate(zip(view.texts, view.spots, strict=True))
            opened = {at: self._literal(*piece, depth + 1, at in linked) for at, piece in each}
            inner = _spliced(view.texts, view.spots, opened)
        else:
            inner = self._decoded(view.texts, view.spots, depth + 1)

        def back(edits: Edits) -> list[Edit]:
            edits = inner.back(edits)
            return view.back(edits) if edits else []

        return _Opened(inner.texts, inner.spots, back)

    def _literal(self, text: str, spot: Spot, depth: int, in_link: bool) -> _Opened:
        decoding = Decoding(_InLink(self._editor), self._where) if in_link else self
        inner = decoding._decoded([text], [spot], depth)
        outer = _Batch(inner.texts, inner.spots, lambda edits: edits)
        if in_link:
            outer = _in_link(inner.texts, inner.spots, links.UNKNOWN_HOST)
        return _Opened(*outer[:2], lambda edits: list(inner.back(outer.back(edits)).get(0, ())))

    def _base64(self, text: str, spot: Spot, depth: int) -> _Opened | None:
        """Ids and hashes look like base64 too, so it counts only if text or a file comes out."""
        data = from_base64(text)
        if files.is_binary_file(data):
            new = self._file(data, "", spot, self._editor)
            edits = [] if new is None else [Edit(0, len(text), new)]
            return _Opened([], [], lambda _: edits)
        if not (decoded := as_text(data)):
            return None
        inner = self._decoded([decoded], [spot], depth + 1)
        itself = len(inner.texts)  # shown as it stands too: a key may be base64

        def back(edits: Edits) -> list[Edit]:
            if itself in edits:
                return list(edits[itself])
            if not (found := inner.back(edits).get(0)):
                return []
            return [Edit(0, len(text), to_base64(apply(decoded, found), like=text))]

        return _Opened([*inner.texts, text], [*inner.spots, spot], back)

    def _links(self, text: str, spot: Spot, depth: int) -> _Opened:
        uris = _DATA_URI.finditer(text) if ";" in text else ()
        held = [(uri, data) for uri in uris if (data := from_base64(uri[2]))]
        payloads = [Edit(*uri.span(2), "=") for uri, _ in held]
        rest = apply(text, payloads)
        view = Urls(rest, spot)
        words = self._with_base64_words(rest, view, spot, depth)
        replaced, shift = [], 0
        for uri, data in held:
            editor = _InLink(self._editor) if view.in_link(uri.start() - shift) else self._editor
            new = self._file(data, "data" + (mimetypes.guess_extension(uri[1]) or ""), spot, editor)
            if new is not None:
                replaced.append(Edit(*uri.span(2), new))
            shift += len(uri[2]) - 1

        def back(edits: Edits) -> list[Edit]:
            found = locate(payloads, words.back(edits))
            return _without_overlaps(found + replaced) if replaced else found

        return _Opened(words.texts, words.spots, back)

    def _with_base64_words(self, text: str, view: Urls, spot: Spot, depth: int) -> _Opened:
        """The pieces of `view`, and after them what the base64 among its words says."""
        blobs, first = list(find_blobs(text)), len(view.texts)
        if not blobs:
            return _Opened(view.texts, view.spots, view.back)
        # The lines of a plain text are counted by its pieces, and these are none of them.
        place = "base64 in text" if spot.place == "text" else spot.place
        inside = spot._replace(place=place, cue="", role="text")
        opened = {
            index: self._literal(blob.decoded, inside, depth + 1, view.in_link(blob.end - 1))
            for index, blob in enumerate(blobs, first)
        }
        inner = _spliced(view.texts, view.spots, opened)

        def back(edits: Edits) -> list[Edit]:
            edits = inner.back(edits)
            found = view.back({at: each for at, each in edits.items() if at < first})
            changed = [(blobs[at - first], each) for at, each in edits.items() if at >= first]
            return _with_blobs(text, found, changed) if changed else found

        return _Opened(inner.texts, inner.spots, back)

    def _file(self, data: bytes, name: str, spot: Spot, editor: Editor) -> str | None:
        """The base64 of the rewritten file, empty if it is withheld; None if it is unchanged."""
        self._where.spend(members=1)
        where = replace(self._where.inside(name, ""), place=spot.place)
        new = files.rewrite_nested(data, Decoding(editor, where), where)
        return None if new is data else base64.b64encode(new or b"").decode()


class _InLink:
    """For a file that travels inside a link: all of its text is part of that link."""

    def __init__(
        self, editor: Editor, link: Callable[[], str] = lambda: links.UNKNOWN_HOST
    ) -> None:
        self._editor, self._link = editor, link
        self.passes = editor.passes
        self.withheld = editor.withheld

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        joined = "\n".join(texts)
        if not (tokens.may_hold_token(joined) and holds_token(joined) and (link := self._link())):
            return self._editor.edit(texts, spots)
        batch = _in_link(texts, spots, link)
        return batch.back(self._editor.edit(batch.texts, batch.spots))


def _in_link(texts: Sequence[str], spots: Sequence[Spot], link: str) -> _Batch:
    shown, shown_spots = list(texts), list(spots)
    for index in compress(count(), map(holds_token, texts)):
        # A link of its own has a second host.
        elsewhere = spots[index].role == "url" and not texts[index].startswith(link.rstrip())
        shown[index] = (links.UNKNOWN_HOST if elsewhere else link) + texts[index]
        shown_spots[index] = spots[index]._replace(role="url")

    def back(edits: Edits) -> Edits:
        moved = (
            (at, shifted(found, len(texts[at]) - len(shown[at]))) for at, found in edits.items()
        )
        return {at: found for at, found in moved if found}

    return _Batch(shown, shown_spots, back)


def _candidates(texts: Sequence[str], spots: Sequence[Spot]) -> list[int]:
    """The pieces worth a closer look, found without a Python step for each piece."""
    joined = "\0".join(["", *texts, ""])
    if joined.count("\0") != len(texts) + 1:
        joined = "\0".join(["", *(text.replace("\0", " ") for text in texts), ""])
    found = set(_pieces_with(_SIGNS, joined))
    found.update(_pieces_at((blob.start for blob in find_blobs(joined)), joined))
    with_token = set(_pieces_with(_TOKEN_SIGNS, joined)) - found
    found.update(index for index in with_token if links.holds_link(texts[index]))
    if "url" in map(_ROLE, spots):
        found.update(compress(count(), map("url".__eq__, map(_ROLE, spots))))
    return sorted(found)


def _pieces_with(signs: Sequence[tuple[str, re.Pattern[str]]], joined: str) -> Iterator[int]:
    for character, sign in signs:
        if character in joined:
            yield from _pieces_at(map(re.Match.start, sign.finditer(joined)), joined)


def _pieces_at(places: Iterable[int], joined: str) -> Iterator[int]:
    index, done = -1, 0
    for at in places:
        index += joined.count("\0", done, at + 1)
        done = at + 1
        yield index


def _with_blobs(
    text: str, found: list[Edit], changed: list[tuple[Blob, Sequence[Edit]]]
) -> list[Edit]:
    """`found`, and each changed blob encoded again, unless it is a value itself, as a key is."""
    starts, encoded = [edit.start for edit in found], []
    for (start, end, decoded), edits in changed:
        before, written = bisect_right(starts, start), text[start:end]
        if not before or found[before - 1].end < start + len(written.rstrip("=")):
            encoded.append(Edit(start, end, to_base64(apply(decoded, edits), like=written)))
    return _without_overlaps(found + encoded)


def _links_across_literals(text: str) -> list[links.Link]:
    """Rendered as Markdown, `["![](https://host/","[PHONE-1]",")"]` is an image, not a list."""
    if "](" not in text and "]:" not in text and "<" not in text:
        return []
    targets = ((link, text[link.start : link.end]) for link in links.find(text) if not link.bare)
    across = ((link, target) for link, target in targets if _BARE_QUOTE.search(target))
    return [link for link, target in across if holds_token(target) or any(find_blobs(target))]


def _spliced(texts: Sequence[str], spots: Sequence[Spot], opened: dict[int, _Opened]) -> _Batch:
    """The batch with each opened piece replaced by its own pieces, in reading order."""
    new_texts: list[str] = []
    new_spots: list[Spot] = []
    indexes, starts, done = list(opened), [], 0
    for index, view in opened.items():
        new_texts += texts[done:index]
        starts.append(len(new_texts))
        new_texts += view.texts
        new_spots += [*spots[done:index], *view.spots]
        done = index + 1
    new_texts += texts[done:]
    new_spots += spots[done:]

    def back(edits: Edits) -> Edits:
        outer: dict[int, Sequence[Edit]] = {}
        inner: dict[int, dict[int, Sequence[Edit]]] = {index: {} for index in opened}
        for piece, found in edits.items():
            last = bisect_right(starts, piece) - 1
            if last < 0:
                outer[piece] = found
                continue
            index, offset = indexes[last], piece - starts[last]
            beyond = offset - len(opened[index].texts)
            if beyond < 0:
                inner[index][offset] = found
            else:
                outer[index + 1 + beyond] = found
        for index, view in opened.items():
            if found := view.back(inner[index]):
                outer[index] = found
        return outer

    return _Batch(new_texts, new_spots, back)


def _without_overlaps(edits: list[Edit]) -> list[Edit]:
    """The first of two takes the place of both, so that no end of the second is left to read."""
    kept: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if not kept or edit.start >= kept[-1].end:
            kept.append(edit)
        elif edit.end > kept[-1].end:
            kept[-1] = kept[-1]._replace(end=edit.end)
    return kept
