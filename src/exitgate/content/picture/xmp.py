"""XMP packets, which pictures and PDF files share."""

import re

from lxml import etree

from exitgate.content.editor import Editor, Spot, apply

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_THUMBNAIL = "{http://ns.adobe.com/xap/1.0/g/img/}image"
_CUES = {"creator": "author", "Creator": "application", "CreatorTool": "application"}
#: Dates, ids and ratios look like phone and card numbers.
_STRUCTURE = re.compile(
    r"\s*(\d{4}-\d\d-\d\dT[\d:.+Z-]+|\d+/\d+|(?:[a-z.:]+:)?[0-9A-Fa-f-]{32,36}|)\s*"
)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def rewrite_xmp(packet: bytes, editor: Editor, place: str) -> bytes | None:
    """The packet, edited; None if it is not XML."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(packet.strip(b"\0 \r\n"), parser)
    except etree.XMLSyntaxError:
        return None
    if root.getroottree().docinfo.doctype:  # type: ignore[union-attr]
        return None
    changed = _drop_thumbnails(root, editor, place)

    slots = [slot for slot in _slots(root) if not _STRUCTURE.fullmatch(slot[2])]
    spots = [Spot(place, _cue(node, name)) for node, name, _ in slots]
    for index, edits in editor.edit([text for *_, text in slots], spots).items():
        node, name, text = slots[index]
        text = _NOT_XML.sub("\ufffd", apply(text, edits))
        if name in (".text", ".tail"):
            setattr(node, name[1:], text)
        else:
            node.set(name, text)
        changed = True
    return etree.tostring(root.getroottree(), encoding="utf-8") if changed else packet


def _slots(root: etree._Element) -> list[tuple[etree._Element, str, str]]:
    slots = []
    outside = [*root.itersiblings(preceding=True), *root.itersiblings()]
    for node in [*outside, *root.iter()]:
        if getattr(node, "target", "") != "xpacket" and node.tag != _THUMBNAIL:
            slots.append((node, ".text", node.text or ""))
        slots.append((node, ".tail", node.tail or ""))
        if isinstance(node.tag, str):
            slots += [
                (node, str(key), str(text)) for key, text in node.items() if key != _THUMBNAIL
            ]
    return slots


def _cue(node: etree._Element, name: str) -> str:
    """The property's name: RDF wraps values in lists that say nothing."""
    if name.startswith("."):
        tags = (
            str(each.tag) for each in (node, *node.iterancestors()) if isinstance(each.tag, str)
        )
        name = next((tag for tag in tags if not tag.startswith(_RDF)), "")
    name = name.rpartition("}")[2]
    return _CUES.get(name, name)


def _drop_thumbnails(root: etree._Element, editor: Editor, place: str) -> bool:
    holders = [
        node
        for node in root.iter("*")
        if (node.tag == _THUMBNAIL and node.text) or node.get(_THUMBNAIL)
    ]
    if not holders or editor.passes("thumbnail"):
        return False
    for node in holders:
        node.clear()
    editor.withheld("thumbnail", place)
    return True
