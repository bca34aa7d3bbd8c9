"""The bookkeeping of a package: what type each part has, and what points to it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote, unquote

from exitgate.content.editor import Editor
from exitgate.content.limits import Where
from exitgate.content.names import rewrite_names
from exitgate.content.office import repairs
from exitgate.content.office.blocks import Element, Part, attributes, local
from exitgate.content.zips import Member, Zip
from exitgate.errors import UnreadableContent

CONTENT_TYPES = "[content_types].xml"
MANIFEST = "meta-inf/manifest.xml"
#: Steps in a path that a program chose. These may reach the ledger, and are never renamed.
_STANDARD = re.compile(
    r"(?:_?[a-z]+(?:[A-Z][a-z]*)*\d{0,5}|\[Content_Types\]|META-INF|Configurations2|Thumbnails"
    r"|Pictures|Object(?:Replacements| \d{1,5})|Basic|Standard|Bitmaps|(?:script|dialog)-l[bc]"
    r"|layout-cache|Microsoft_[A-Za-z_-]+\d{0,5}|[0-9A-Fa-f]{24,}|)(?:\.[a-z]{2,7}){0,2}"
)
_LINKS = ("/relationships}", "{http://www.w3.org/1999/xlink}href", "office}relid")


class Link(NamedTuple):
    id: str
    type: str  # the last word of it
    target: str


def key_of(name: str) -> str:
    """Part names are compared without regard to case or escapes."""
    return unquote(name).replace("\\", "/").strip("/").lower()


class Package:
    def __init__(self, archive: Zip, where: Where) -> None:
        self.archive, self._where, self.previewed = archive, where, where.previewed
        self._keys = {member: key_of(member.name) for member in archive.members}
        self._members = {key: member for member, key in self._keys.items()}
        self._places = {
            member: member.name if _is_standard(member.name) else f"part {number}"
            for number, member in enumerate(archive.members, 1)
        }
        self._types: dict[str, str] = {}
        self._links: dict[str, list[Link]] = {}
        self._moved: dict[str, str | None] = {}  # a part's new name; None if it is dropped
        for member, key in self._keys.items():
            if key in (CONTENT_TYPES, MANIFEST):
                self.part(member).read(self._read_types)
            elif key.endswith(".rels") and member.info.file_size:
                self._read_links(member, _source_of(key))

    def part(self, member: Member, size: int = 0) -> Part:
        return Part(self.archive, member, self.where(member), size)

    def where(self, member: Member) -> Where:
        return replace(self._where, place=self._where.at(self._places[member]))

    def embedded(self, member: Member) -> Where:
        return self._where.inside(member.name, self._places[member])

    def type_of(self, member: Member) -> str:
        key = self._keys[member]
        return self._types.get(key) or self._types.get("." + key.rpartition(".")[2], "")

    def linked(self, member: Member | None, *types: str) -> list[Member]:
        """The parts that a part, or the package itself, points to."""
        links = self._links.get(self._keys[member] if member else "", ())
        targets = (self._members.get(link.target) for link in links if link.type in types)
        return [target for target in targets if target]

    def target(self, member: Member, link_id: str) -> Member | None:
        links = self._links.get(self._keys[member], ())
        return next((self._members.get(link.target) for link in links if link.id == link_id), None)

    def drop(self, member: Member) -> None:
        folder, name = posixpath.split(key := self._keys[member])
        for gone in key, posixpath.join(folder, "_rels", name + ".rels"):
            if gone in self._members:
                self._moved[gone] = None
                self._members[gone].dropped = True
        member.dropped = True

    def rename(self, editor: Editor) -> None:
        paths = {m: unquote(m.name).split("/") for m in self.archive.members if not m.dropped}
        stems = (step.removesuffix(".rels") for path in paths.values() for step in path)
        steps = [step for step in dict.fromkeys(stems) if not _STANDARD.fullmatch(step)]
        if not steps:
            return
        new = dict(
            zip(steps, rewrite_names(steps, editor, self._where.at("part name")), strict=True)
        )
        new |= {f"{old}.rels": f"{step}.rels" for old, step in new.items()}
        for member, path in paths.items():
            if (renamed := [new.get(step, step) for step in path]) != path:
                name = "/".join(renamed)
                member.name = quote(name, "/()@+,") if CONTENT_TYPES in self._members else name
                self._moved[self._keys[member]] = member.name

    def mend(self, member: Member, root: Element) -> bool:
        """Follow renamed parts, and take out what points to dropped ones."""
        if not self._moved:
            return False
        changed = False
        for element, attribute, target in list(self._references(self._keys[member], root)):
            changed = True
            if (new := self._moved[target]) is not None:
                element.set(attribute, "/" * (attribute in ("Target", "PartName")) + new)
            else:
                repairs.unlink(element, attribute)
        return changed

    def _references(self, key: str, root: Element) -> Iterator[tuple[Element, str, str]]:
        links = self._links.get(key, ())
        gone = {link.id: link.target for link in links if self._moved.get(link.target, "") is None}
        lists_parts = key in (CONTENT_TYPES, MANIFEST) or key.endswith(".rels")
        if not (gone or lists_parts or MANIFEST in self._members):
            return
        for element in root.iter("{*}*"):
            for attribute, value in attributes(element):
                name, target = local(attribute), None
                if lists_parts and name == "Target":
                    target = _resolved(_source_of(key), value)
                elif lists_parts and name in ("PartName", "full-path"):
                    target = key_of(value)
                elif any(mark in attribute for mark in _LINKS):
                    target = _resolved(key, value) if "xlink" in attribute else gone.get(value)
                if target in self._moved:
                    yield element, attribute, str(target)

    def _read_types(self, root: Element) -> None:
        for entry in root.iter("{*}*"):
            if local(entry.tag) == "encryption-data":
                remedy = "The file has a password. Save a copy without one."
                raise UnreadableContent("encrypted_file", remedy, place=self._where.place)
            said = {local(key): value for key, value in attributes(entry)}
            name = said.get("PartName") or said.get("full-path") or "." + said.get("Extension", "")
            self._types[key_of(name)] = said.get("ContentType", said.get("media-type", "")).lower()

    def _read_links(self, member: Member, source: str) -> None:
        def read(root: Element) -> None:
            for link in root.iterfind("{*}Relationship"):
                if link.get("TargetMode", "").lower() != "external":
                    kind = link.get("Type", "").rpartition("/")[2]
                    target = _resolved(source, link.get("Target", ""))
                    self._links.setdefault(source, []).append(
                        Link(link.get("Id", ""), kind, target)
                    )

        self.part(member).read(read)


def _is_standard(name: str) -> bool:
    return all(map(_STANDARD.fullmatch, name.split("/")))


def _source_of(links: str) -> str:
    return re.sub(r"_rels/([^/]*)\.rels\Z", r"\1", links)


def _resolved(source: str, target: str) -> str:
    path = posixpath.join("/" + posixpath.dirname(source), target.replace("\\", "/"))
    return key_of(posixpath.normpath(path))
