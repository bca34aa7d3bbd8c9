"""One pass over an open PDF, which edits it in memory."""

from collections.abc import Iterable, Iterator, Sequence

import pikepdf

from exitgate.content.editor import Editor, Spot
from exitgate.content.limits import Where
from exitgate.content.pdf import inventory, layout, pruning, streams, strings
from exitgate.content.pdf.access import Obj, get, is_stream, items, name, operator_of
from exitgate.content.pdf.images import Images
from exitgate.content.pdf.inventory import Found, Inventory
from exitgate.content.pdf.outlines import rewrite_outlines
from exitgate.content.pdf.reader import Reader
from exitgate.content.pdf.runs import Content, Sheet
from exitgate.content.pdf.writer import Writer

_BATCH = 20_000  # instructions and runs that are held at once


class Document:
    def __init__(self, pdf: pikepdf.Pdf, editor: Editor, where: Where, clean: set[bytes]) -> None:
        self._pdf, self._editor, self._where = pdf, editor, where
        self._clean = clean
        self._reader = Reader(pdf, where)
        self._writer = Writer(pdf)
        self._images = Images(pdf, editor, clean)
        self._objects = list(pdf.objects)  # before any is added
        #: The objects that were read.
        self.reached: set[tuple[int, int]] = set()
        self._signatures: list[Found] = []
        self._old_contents: list[Obj] = []
        self._glyphs: set[tuple[int, int]] = set()

    def edit(self) -> bool:
        """Edit all that the document uses. Whether anything changed."""
        pages = [page.obj for page in self._pdf.pages]
        changed = self._drop_private([self._pdf.Root, *pages])
        changed |= self._edit(inventory.take([self._pdf.trailer], "objects", self.reached), pages)
        return streams.rewrite_xfa(self._pdf, self._editor, self._where) or changed

    def edit_unused(self) -> bool:
        """The same for objects that nothing points to. They are in no file that is written anew."""
        unused = [
            obj
            for obj in self._objects
            if isinstance(obj, pikepdf.Object)
            and obj.objgen not in self.reached
            and not _is_bookkeeping(obj)
        ]
        # From those that can point to others, so that a font's parts are known as such.
        first = inventory.take(
            [obj for obj in unused if not is_stream(obj)], "unused", self.reached
        )
        rest = inventory.take([obj for obj in unused if is_stream(obj)], "unused", self.reached)
        return self._edit(first, []) or self._edit(rest, [])

    def finish(self) -> None:
        """Clear away what would still tell of the text that was changed."""
        pruning.prune(self._reader.fonts.loaded.values())
        strings.sort_name_trees(self._pdf.Root)
        pages = (items(get(page.obj, "/Contents")) for page in self._pdf.pages)
        used = {stream.objgen for contents in pages for stream in contents if is_stream(stream)}
        for stream in self._old_contents:
            if is_stream(stream) and stream.objgen not in used:
                stream.write(b"")  # a structure tree may still point to it
        # A signature is void now, and its certificate names the signer.
        for found in self._signatures:
            signature = found.above(1)
            if isinstance(signature.slot, str) and signature.slot in signature.owner:
                del signature.owner[signature.slot]
            found.holder[found.slot] = pikepdf.String("")
        if self._signatures:
            self._editor.withheld("object", self._where.at("signature"))
        for key in self._pdf.Root.keys() & {"/Perms", "/DSS"}:
            del self._pdf.Root[key]

    def _edit(self, found: Inventory, pages: Sequence[Obj]) -> bool:
        editor, where = self._editor, self._where
        changed = self._drop_private(entry.owner for entry in found.private)
        by_kind: dict[streams.Kind, list[Found]] = {}
        for stream in found.streams:
            by_kind.setdefault(streams.kind_of(stream), []).append(stream)
        self._glyphs.update(glyph.value.objgen for glyph in by_kind.get("glyph", ()))
        drawings = by_kind.get("drawing", []) + by_kind.get("glyph", [])
        for batch in _batches(self._sheets(pages, found.pages, drawings)):
            changed |= self._edit_sheets(batch)
        for image in by_kind.get("image", ()):
            if image.key != "/Thumb":
                self._images.rewrite(image.value, where.at("pictures"))
        for stream in by_kind.get("other", ()):
            if stream.value.objgen not in self._reader.seen:
                changed |= streams.rewrite_stream(stream, editor, where)
        changed |= self._images.changed
        self._signatures += filter(strings.is_signature, found.strings)
        changed |= strings.rewrite_strings(found.strings, editor, where)
        return strings.rewrite_pdf_names(found, editor, where) or changed

    def _drop_private(self, owners: Iterable[Obj]) -> bool:
        changed = False
        for owner in owners:
            for key, what in inventory.PRIVATE.items():
                if key not in owner or self._editor.passes(what):
                    continue
                if inventory.take([owner[key]], "", set()).streams:
                    del owner[key]
                    self._editor.withheld(what, self._where.at("pages"))
                    changed = True
        return changed

    def _sheets(
        self, pages: Sequence[Obj], all_pages: Sequence[Obj], drawings: Sequence[Found]
    ) -> Iterator[Sheet]:
        for number, page in enumerate(pages, 1):
            yield self._reader.page(page, self._where.at(f"page {number}"))
        listed = {page.objgen for page in pages}
        for page in all_pages:
            if page.objgen not in listed:
                yield self._reader.page(page, self._where.at("deleted page"))
        for found in drawings:
            if found.value.objgen not in self._reader.seen:
                yield self._reader.form(
                    found.value, self._inherited(found), self._where.at(found.place), _cue(found)
                )

    def _inherited(self, found: Found) -> Obj:
        """The resources for a drawing that has none: its font's, its page's or the form's."""
        choices = (
            get(found.above(1).owner, "/Resources"),
            found.above(1).owner if found.above(1).key == "/XObject" else None,
            get(self._pdf.Root, "/AcroForm", "/DR"),
        )
        return next((each for each in choices if isinstance(each, pikepdf.Dictionary)), None)

    def _edit_sheets(self, sheets: Sequence[Sheet]) -> bool:
        contents = [content for sheet in sheets for content in sheet.contents]
        rows = layout.mark_cuts(sheets, self._editor)
        self._edit_notes(sheets, contents)
        for number, sheet in enumerate(sheets):
            if any(run.cuts for run in sheet.runs):
                for row in rows[number]:
                    self._writer.make_room(row)
            self._writer.rewrite(sheet.runs)
        changed = False
        for content in contents:
            if content.owner.objgen not in self._glyphs:  # whose pictures are letters
                self._images.rewrite_drawn(content)
                rewrite_outlines(content, self._editor, self._writer.lettering, self._clean)
            if content.damaged:
                self._editor.withheld("object", content.place)
            old = items(get(content.owner, "/Contents"))
            if self._writer.save(content):
                self._old_contents += old
                changed = True
        return changed

    def _edit_notes(self, sheets: Sequence[Sheet], contents: Sequence[Content]) -> None:
        """Text in a content stream that is not drawn: ActualText, Alt and comments."""
        # An ActualText stands for its glyphs, and may hold any part of a value that was cut.
        for sheet in sheets:
            for run in sheet.runs:
                if run.cuts and run.span >= 0:
                    properties = run.content.instructions[run.span].operands[-1]
                    if "/ActualText" in properties:
                        del properties["/ActualText"]
        for content in contents:
            for index in content.notes:
                instruction = content.instructions[index]
                if operator_of(instruction) not in ("BDC", "DP") and any(
                    isinstance(each, pikepdf.String | pikepdf.Array)
                    for each in instruction.operands
                ):
                    content.replaced[index] = b""  # no operator of PDF's, so no viewer misses it
                    content.damaged = True
            noted = [content.instructions[index].operands for index in content.notes]
            roots = [
                each[-1] for each in noted if each and isinstance(each[-1], pikepdf.Dictionary)
            ]
            found = inventory.take(roots, content.place.rpartition("!")[2], set())
            content.dirty |= strings.rewrite_strings(found.strings, self._editor, self._where)
            if content.comments:
                spots = [Spot(content.place)] * len(content.comments)
                content.dirty |= bool(self._editor.edit(content.comments, spots))


def _batches(sheets: Iterable[Sheet]) -> Iterator[list[Sheet]]:
    batch, size = [], 0
    for sheet in sheets:
        batch.append(sheet)
        size += len(sheet.runs) + sum(len(content.instructions) for content in sheet.contents)
        if size >= _BATCH:
            yield batch
            batch, size = [], 0
    yield batch


def _cue(appearance: Found) -> str:
    """A text field's appearance shows its value, so it has the same cue."""
    widget = appearance.above(1).owner
    kinds = name(get(widget, "/FT")), name(get(widget, "/Parent", "/FT"))
    return strings.field_cue(widget) if "/Tx" in kinds or "/Ch" in kinds else ""


def _is_bookkeeping(obj: Obj) -> bool:
    if not is_stream(obj):
        return get(obj, "/Linearized") is not None or name(get(obj, "/Filter")) == "/Standard"
    hints = isinstance(get(obj, "/S"), int)
    return hints or name(get(obj, "/Type")) in ("/XRef", "/ObjStm")
