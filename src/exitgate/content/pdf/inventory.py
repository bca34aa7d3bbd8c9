"""Everything in a PDF's objects that can hold text.

There is no list of spots: every string and stream is taken, except what is known to be structure.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from pikepdf import Array, Dictionary, Name, Object, Stream, String

from exitgate.content.editor import Opaque
from exitgate.content.pdf.access import Obj, items, name

_STRUCTURE = frozenset(
    "/ID /DA /DS /CheckSum /Panose /CharSet /CIDSystemInfo /Encrypt /Widths /W /W2 /Differences "  # noqa: SIM905
    "/BaseFont /FontName /FontFamily /Rect /BBox /MediaBox /CropBox /QuadPoints /InkList /ProcSet "
    "/ByteRange /DigestValue /DocChecksum".split()
)
#: Dictionaries whose keys are used in content streams.
_RESOURCES = frozenset(
    "/Font /XObject /ExtGState /ColorSpace /Pattern /Shading /Properties /CharProcs".split()  # noqa: SIM905
)
#: Kept for other programs than viewers, in forms that cannot be checked.
PRIVATE: dict[str, Opaque] = {"/Thumb": "thumbnail", "/PieceInfo": "object"}
_PLACES = {
    "/Info": "properties",
    "/Metadata": "properties",
    "/Pages": "pages",
    "/Annots": "annotations",
    "/AcroForm": "form",
    "/Outlines": "bookmarks",
    "/StructTreeRoot": "structure tree",
    "/EmbeddedFiles": "attachments",
    "/EF": "attachments",
    "/Dests": "destinations",
}


class Found(NamedTuple):
    """`holder[slot]` is `value`. The holder is `owner`, or an array under its `key`."""

    value: Obj
    holder: Obj
    slot: str | int
    key: str
    owner: Obj
    parent: Found | None
    place: str

    def above(self, levels: int) -> Found:
        """The entry that holds the owner, and so on upwards."""
        return self.parent.above(levels - 1) if levels and self.parent else self


@dataclass(slots=True)
class Inventory:
    strings: list[Found] = field(default_factory=list)
    streams: list[Found] = field(default_factory=list)
    #: Entries whose value is a name, and entries whose key was chosen by a writer.
    names: list[Found] = field(default_factory=list)
    keys: list[Found] = field(default_factory=list)
    #: Also pages that were deleted, and that a bookmark or a link keeps in the file.
    pages: list[Obj] = field(default_factory=list)
    private: list[Found] = field(default_factory=list)


def take(roots: Iterable[Obj], place: str, seen: set[tuple[int, int]]) -> Inventory:
    """What can be reached from the roots. `seen` gains the numbers of the objects."""
    inventory = Inventory()
    queue = deque(Found(root, None, "", "", None, None, place) for root in roots)
    while queue:
        found = queue.popleft()
        value = found.value
        if isinstance(value, Name):
            inventory.names.append(found)
            continue
        if isinstance(value, String):
            inventory.strings.append(found)
        if value.is_indirect:
            if value.objgen in seen:
                continue
            seen.add(value.objgen)
        if isinstance(value, Array):
            queue.extend(
                Found(item, value, at, *found[3:])
                for at, item in enumerate(items(value))
                if isinstance(item, Object)
            )
        elif isinstance(value, Dictionary | Stream):
            queue.extend(_entries(found, inventory))
    return inventory


def _entries(found: Found, inventory: Inventory) -> Iterable[Found]:
    owner = found.value
    if isinstance(owner, Stream):
        inventory.streams.append(found)
    for key, value in owner.items():
        entry = Found(value, owner, key, key, owner, found, _PLACES.get(key, found.place))
        named = found.key in _RESOURCES or found.place == "properties"
        if (found.key not in _RESOURCES and not key[1:].isalpha()) or found.above(1).key == "/AP":
            inventory.keys.append(entry)
        if key == "/Type" and name(value) == "/Page":
            inventory.pages.append(owner)
        elif key in PRIVATE and not named:
            inventory.private.append(entry)
        if isinstance(value, Object) and (key not in _STRUCTURE or named or _is_name(key, value)):
            yield entry


def _is_name(key: str, value: Obj) -> bool:
    """A structure element's ID is a name of the author's; the file's ID is a pair of digests."""
    return key == "/ID" and isinstance(value, String)
