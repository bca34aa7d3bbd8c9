"""XLSX, DOCX, PPTX and OpenDocument, edited part by part inside the zip.

`rules` says what is text, and `walk` applies that to any XML part. Sheets and shared strings have
a faster way in (`sheet`, `strings`). Every other part is an embedded file, or is withheld.
`results` then hides what formulas and charts had made of the masked cells.
"""

import re

from exitgate.content import files
from exitgate.content.editor import Editor, Opaque, Spot
from exitgate.content.fetching import MayFetch
from exitgate.content.limits import Where
from exitgate.content.office import blocks, fetches, results, workbook
from exitgate.content.office.blocks import Element
from exitgate.content.office.cells import Cells
from exitgate.content.office.layout import Layout
from exitgate.content.office.names import Names
from exitgate.content.office.package import CONTENT_TYPES, MANIFEST, Package, key_of
from exitgate.content.office.sheet import Sheet
from exitgate.content.office.walk import Walk
from exitgate.content.zips import Member, Zip
from exitgate.errors import UnreadableContent

_OPENDOCUMENT = re.compile(rb"application/vnd\.(?:oasis\.opendocument|sun\.xml)\.[a-z.-]+\s*")
#: By content type or name. Some are XML, but what they say is in binary or base64.
_OPAQUE = re.compile(
    r"vbaproject|activex|printersettings|digital-signature|obfuscatedfont|fontdata|signatures\.xml"
    r"|\A(?:video|audio)/"
)
#: Files of their own, which other shapes read better.
_FOREIGN = re.compile(r"svg|html?\b")
_OFFICE_XML = re.compile(rb"openxmlformats\.org|oclc\.org/ooxml|:opendocument:")
#: The body comes first, so that tokens are numbered as a reader meets them.
_FIRST = ("worksheet", "sst", "document", "sld", "document-content")
#: These repeat the names of sheets and fonts, or depend on whether anything changed.
_LAST = ("Properties", "document-settings", "intelligence")
#: Themes, styles and fonts are checked, but left out of a preview.
_LOOKS = ("theme", "styles", "fonts", "tblStyleLst")
_FORMULA_OR_CHART = "boolean(.//@*[local-name()='formula'] | .//*[local-name()='object'])"


def is_package(archive: Zip) -> bool:
    members = {key_of(member.name): member for member in archive.members}
    if MANIFEST in members and "mimetype" in members:
        return bool(_OPENDOCUMENT.fullmatch(archive.read(members["mimetype"])))
    return CONTENT_TYPES in members


def rewrite_parts(archive: Zip, editor: Editor, where: Where) -> None:
    package = Package(archive, where)
    editor = noticing = results.Noticing(editor)
    roots = _sort_out(package, editor, where)
    editor = MayFetch(editor, lambda: fetches.links_of(package, roots))
    package.rename(editor)
    names = Names(editor, where.at("name"), (m.name for m in archive.members if not m.dropped))
    parts = _XmlParts(package, roots, names, editor)
    for member in sorted(roots, key=lambda member: _reading_order(member, roots[member])):
        if not member.dropped:
            parts.rewrite(member)
    kept = {member: root for member, root in roots.items() if not member.dropped}
    results.hide(package, kept, parts.with_formulas, noticing, where)


def _sort_out(package: Package, editor: Editor, where: Where) -> dict[Member, str]:
    """Deal with all that is not XML, which the rest may point to. Returns each XML part's root."""
    roots = {}
    thumbnails, main = package.linked(None, "thumbnail"), package.linked(None, "officeDocument")
    for member in package.archive.members:
        head = next(package.archive.chunks(member), b"")
        key, root = key_of(member.name), blocks.root_name(head)
        described = f"{package.type_of(member)} {key}"
        if not head or (key == "mimetype" and _OPENDOCUMENT.fullmatch(head)):
            continue
        if member in main and not root:
            if not key.endswith(".bin"):
                raise blocks.NotXml
            remedy = "Binary workbooks cannot be checked. Save it as XLSX."
            raise UnreadableContent("legacy_format", remedy, place=where.place)
        if member in thumbnails or key.startswith(("thumbnails/", "docprops/thumbnail")):
            _withhold(package, member, "thumbnail", editor)
        elif root == "DataMashup" or (_OPAQUE.search(described) and root != "Relationships"):
            _withhold(package, member, "object", editor)
        elif root and not _FOREIGN.search(described) and _parses(package, member, head):
            roots[member] = root
        else:
            _rewrite_embedded(package, member, editor)
    return roots


def _parses(package: Package, member: Member, head: bytes) -> bool:
    """Add-ins and VML leave XML that is not well formed. Office's own parts have to be."""
    if _OFFICE_XML.search(head, 0, 4096) and not member.name.lower().endswith(".vml"):
        return True
    try:
        package.part(member).read(lambda _: None)
    except blocks.NotXml, UnicodeDecodeError, LookupError:
        return False
    return True


def _withhold(package: Package, member: Member, what: Opaque, editor: Editor) -> None:
    if not editor.passes(what):
        editor.withheld(what, package.where(member).place)
        package.drop(member)


def _rewrite_embedded(package: Package, member: Member, editor: Editor) -> None:
    data = package.archive.read(member)
    new = files.rewrite_nested(data, editor, package.embedded(member))
    if new is None:
        package.drop(member)
    elif new is not data:
        package.archive.replace(member, new)


def _forget_words(root: Element) -> bool:
    """Word's editor keeps plain hashes of the words that it has flagged, names among them."""
    root[:] = []
    return True


def _copies_from_cells(root: Element) -> bool:
    if blocks.local(root.tag) == "worksheet":
        return next(root.iter("{*}f"), None) is not None
    sheets = root.find("{*}body/{*}spreadsheet")
    return sheets is not None and bool(sheets.xpath(_FORMULA_OR_CHART))


def _reading_order(member: Member, root: str) -> tuple[int, int]:
    rank = _FIRST.index(root) if root in _FIRST else len(_FIRST) + (root in _LAST)
    return rank, int(re.sub("[^0-9]", "", member.name)[:9] or 0) if root in _FIRST else 0


class _XmlParts:
    def __init__(
        self, package: Package, roots: dict[Member, str], names: Names, editor: Editor
    ) -> None:
        self._package, self._roots, self._editor = package, roots, editor
        self._book = workbook.read_workbook(package, roots, names)
        self._strings = workbook.shared_strings(package, roots)
        self._fields = workbook.pivot_fields(package, roots)
        self._titles = workbook.sheet_names(package, roots) if package.previewed else {}
        #: The parts with formulas, or in OpenDocument with charts, which may copy from cells.
        self.with_formulas: set[Member] = set()

    def rewrite(self, member: Member) -> None:
        package, editor, book = self._package, self._editor, self._book
        where = package.where(member)
        if where.previewed and self._roots[member] in _LOOKS:
            return
        if member in self._titles:
            editor.edit([f"Sheet: {self._titles[member]}"], [Spot(where.place)])
        walk = Walk(editor, where, book.names)
        walk.fields = self._fields.get(member, ())
        edit, shortcut, size = walk.edit, None, 0
        if member is self._strings:
            part = package.part(member, blocks.RECORDS_BLOCK)
            book.strings.save(part, walk, editor, Spot(where.place))
            return
        if self._roots[member] == "intelligence" and any(part.packed for part in self._roots):
            edit = _forget_words
        if self._roots[member] == "worksheet":
            layout = Layout(where, workbook.table_headers(package, member))
            sheet = Sheet(Cells(book, layout, editor, where), walk)
            edit, shortcut, size = sheet.edit_tree, sheet.edit_plain, blocks.RECORDS_BLOCK

        def mend_and_edit(root: Element) -> bool:
            if _copies_from_cells(root):
                self.with_formulas.add(member)
            mended = package.mend(member, root)
            return edit(root) or mended

        def edit_plain(block: str, inside: str) -> str | None:
            if "f>" in block:  # the end tag of a formula
                self.with_formulas.add(member)
            return shortcut(block, inside) if shortcut else None

        package.part(member, size).rewrite(mend_and_edit, edit_plain)
