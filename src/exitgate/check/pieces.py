"""The pieces of a model request or reply through a masker, keeping track of what each one held."""

import base64
import binascii
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from exitgate import tokens
from exitgate.check.masker import Masker
from exitgate.content.editor import Edit, Edits, Spot, apply
from exitgate.content.embedded import Decoding
from exitgate.content.files import rewrite_bytes
from exitgate.content.json_bytes import dumps
from exitgate.content.values import rewrite_value
from exitgate.content.wire.walk import Piece
from exitgate.errors import MissingExtra, UnreadableContent

_NUMBER = re.compile(r"\d+")
_DATA_URI = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
_URL_SAFE = str.maketrans("-_", "+/", " \r\n")


class Change(NamedTuple):
    value: Any
    edits: Sequence[Edit] | None  # None: it changed as a whole
    put: Sequence[str] = ()  # all that was written into it, at any depth of encoding


def edit_pieces(masker: Masker, pieces: Sequence[Piece], source: str = "") -> list[Change]:
    """With a `source`, fields are named from there, as the policy's `fields` expect."""
    watch = _Watch(masker, [source or piece.at.place for piece in pieces], bool(source))
    editor = Decoding(watch)
    changes = [Change(piece.value, ()) for piece in pieces]
    plain = [n for n, p in enumerate(pieces) if type(p.value) is str and p.at.kind != "file"]
    spots = [Spot(f"{n} {watch.places[n]}", pieces[n].cue) for n in plain]
    found = editor.edit([pieces[n].value for n in plain], spots) if plain else {}
    for index, edits in found.items():
        n = plain[index]
        changes[n] = Change(apply(pieces[n].value, edits), edits, watch.put.get(n, ()))
    for n in sorted(set(range(len(pieces))).difference(plain)):
        watch.current, piece = n, pieces[n]
        if piece.at.kind == "file":
            new = _file(piece, editor)
        else:
            new = rewrite_value(piece.value, editor, Spot(watch.places[n], piece.cue))
        if new != piece.value:
            changes[n] = Change(new, None, watch.put.get(n, ()))
    return changes


def as_text(value: Any) -> str:
    return value if type(value) is str else dumps(value).decode(errors="surrogatepass")


def mentioned(value: Any) -> list[str]:
    """The tokens that a piece names."""
    text = as_text(value)
    return (
        [m.token for m in tokens.mentions(text) if m.token] if tokens.may_hold_token(text) else []
    )


def _file(piece: Piece, editor: Decoding) -> str:
    """Unlike a file inside a file, an attachment that cannot be read is refused, not dropped."""
    head = _DATA_URI.match(piece.value)
    start = head.end() if head else 0
    try:
        text = piece.value[start:].translate(_URL_SAFE).rstrip("=")
        data = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
        new = rewrite_bytes(data, editor, piece.cue)
    except binascii.Error, ValueError:
        remedy = "An attachment is sent as base64."
        raise UnreadableContent("bad_attachment", remedy, place=piece.at.place) from None
    except (UnreadableContent, MissingExtra) as error:
        if error.reason not in ("too_large", "too_deep") and editor.passes("object"):
            return str(piece.value)
        raise UnreadableContent(error.reason, error.remedy, place=piece.at.place) from None
    return str(piece.value if new is data else piece.value[:start] + base64.b64encode(new).decode())


class _Watch:
    """Sits below the decoding, where a piece may have become many. In a batch of pieces, each
    place starts with its piece's number; otherwise `current` is that number."""

    def __init__(self, masker: Masker, places: list[str], keep_paths: bool) -> None:
        self._masker, self._keep_paths = masker, keep_paths
        self.passes, self.withheld = masker.passes, masker.withheld
        self.places = places
        self.current: int | None = None
        self.put: dict[int, list[str]] = {}

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        if self.current is None:
            owners = [int(_NUMBER.findall(spot.place[:10])[0]) for spot in spots]
        else:
            owners = [self.current] * len(spots)
        if self.current is None or not self._keep_paths:
            spots = [Spot(self.places[n], *s[1:]) for n, s in zip(owners, spots, strict=True)]
        found = self._masker.edit(texts, spots)
        for index, edits in found.items():
            self.put.setdefault(owners[index], []).extend(edit.text for edit in edits)
        return found
