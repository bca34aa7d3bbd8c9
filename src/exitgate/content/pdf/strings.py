"""The strings and names of a PDF: properties, annotations, form values, bookmarks and the like."""

import json
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

import pikepdf

from exitgate.content import files
from exitgate.content.editor import Edit, Editor, Spot, apply
from exitgate.content.escapes import BACKSLASH, locate
from exitgate.content.limits import Where
from exitgate.content.names import rewrite_names
from exitgate.content.pdf.access import Obj, get, items, name
from exitgate.content.pdf.inventory import Found, Inventory
from exitgate.content.picture.metadata import Metadata

_DATE = re.compile(r"(?:D:\d{4,14}|\d{14})(?:[Z+-][\d']{0,6})?|[0-9a-fA-F-]{32,36}")
_CUES = {"/Author": "author", "/Creator": "application", "/Producer": "application"}
#: Most names are PDF's own words. These can hold a value, as can the states of a form's buttons.
_WORDY = re.compile(r"[@\[ ]|[^\0-~]|\d.?\d.?\d.?\d.?\d.?\d.?\d")
_STATES = "/V", "/DV", "/AS"


def rewrite_strings(strings: Sequence[Found], editor: Editor, where: Where) -> bool:
    changed = False
    plain: list[tuple[Found, str]] = []
    file_names: list[tuple[Found, str]] = []
    for found in strings:
        text = text_of(found.value)
        if not text or _is_structure(found, text):
            continue
        if is_signature(found):
            changed |= Metadata(editor, where.at("signature")).strings_change(bytes(found.value))
        elif found.key == "/JS":
            changed |= _put(found, text, rewrite_script(text, editor, where.at("script")))
        elif found.key in ("/RC", "/RV") and text.lstrip().startswith("<"):
            data = files.rewrite_nested(text.encode(), editor, where.inside("a.html", found.place))
            changed |= _put(found, text, (data or b"").decode())
        elif _is_file_name(found):
            file_names.append((found, text))
        else:
            plain.append((found, text))
    spots = [_spot(found, where) for found, _ in plain]
    for index, edits in (editor.edit([text for _, text in plain], spots) if plain else {}).items():
        found, text = plain[index]
        if found.key == "/URI":  # which is ASCII
            edits = [edit._replace(text=_in_url(edit.text)) for edit in edits]
        changed |= _put(found, text, apply(text, edits))
    if file_names:
        renamed = rewrite_names([text for _, text in file_names], editor, where.at("attachments"))
        for (found, text), new in zip(file_names, renamed, strict=True):
            changed |= _put(found, text, new)
    return changed


def rewrite_pdf_names(inventory: Inventory, editor: Editor, where: Where) -> bool:
    """Names refer to each other, so one that changes does so everywhere."""
    values = [(found, name(found.value)) for found in inventory.names]
    texts = {text for found, text in values if found.key in _STATES and text != "/Off"}
    used = {text for _, text in values} | {found.key for found in inventory.keys}
    shown = sorted(texts | set(filter(_WORDY.search, used)))
    spots = [Spot(where.at("names"))] * len(shown)
    decoded = [text[1:].encode(errors="surrogateescape").decode(errors="replace") for text in shown]
    found_edits = editor.edit(decoded, spots) if shown else {}
    renamed = {shown[at]: "/" + apply(decoded[at], edits) for at, edits in found_edits.items()}
    for found, text in values:
        if text in renamed and found.holder is not None:
            found.holder[found.slot] = pikepdf.Name(renamed[text])
    for found in inventory.keys:
        if found.key in renamed and found.key in found.owner:
            found.owner[renamed[found.key]] = found.owner[found.key]
            del found.owner[found.key]
    return bool(renamed)


def rewrite_script(script: str, editor: Editor, place: str) -> str:
    escapes = BACKSLASH.find(script)
    edits = editor.edit([apply(script, escapes)], [Spot(place)]).get(0, ())
    safe = [
        Edit(start, end, re.sub(r"['`$/]", _escape, json.dumps(text)[1:-1]))
        for start, end, text in locate(escapes, edits)
    ]
    return apply(script, safe)


def sort_name_trees(root: Obj) -> None:
    """Viewers search these by halves, so changed keys must be put in order again."""
    trees = get(root, "/Names")
    trees = list(trees.values()) if isinstance(trees, pikepdf.Dictionary) else []
    for tree in *trees, get(root, "/StructTreeRoot", "/IDTree"):
        if isinstance(tree, pikepdf.Dictionary):
            pairs = sorted(_leaves(tree, set()), key=lambda pair: bytes(pair[0]))
            for key in tree.keys() & {"/Kids", "/Limits"}:
                del tree[key]
            tree["/Names"] = pikepdf.Array([each for pair in pairs for each in pair])


def is_signature(found: Found) -> bool:
    return found.key in ("/Contents", "/Cert") and get(found.owner, "/ByteRange") is not None


def text_of(string: Obj) -> str:
    data = bytes(string)
    if data.startswith((b"\xfe\xff", b"\xff\xfe")):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("pdfdoc_pikepdf", "replace")


def field_cue(field: Obj) -> str:
    """What a form field is called, for people or else for programs."""
    for owner in field, get(field, "/Parent"):
        for key in "/TU", "/T":
            if isinstance(label := get(owner, key), pikepdf.String):
                return re.sub(r"\[\d+\]\Z", "", text_of(label))
    return ""


def _leaves(node: Obj, seen: set[tuple[int, int]]) -> Iterator[tuple[Obj, Obj]]:
    entries = items(get(node, "/Names"))
    pairs = zip(entries[::2], entries[1::2], strict=False)
    yield from (pair for pair in pairs if isinstance(pair[0], pikepdf.String))
    for kid in items(get(node, "/Kids")):
        if isinstance(kid, pikepdf.Dictionary) and not (kid.is_indirect and kid.objgen in seen):
            seen.add(kid.objgen)
            yield from _leaves(kid, seen)


def _is_structure(found: Found, text: str) -> bool:
    if isinstance(found.holder, pikepdf.Array) and name(found.holder[0]) in ("/Indexed", "/I"):
        return True  # a palette
    return found.key not in _STATES and bool(_DATE.fullmatch(text))


def _is_file_name(found: Found) -> bool:
    if found.key in ("/Names", "/Limits"):
        return found.place == "attachments"
    return found.key in ("/F", "/UF") and get(found.owner, "/EF") is not None


def _spot(found: Found, where: Where) -> Spot:
    place, key = where.at(found.place), found.key
    if key == "/URI":
        return Spot(place, role="url")
    if key in _STATES:
        return Spot(place, field_cue(found.owner))
    if found.place == "properties":
        return Spot(place, _CUES.get(key, key[1:]))
    kind = name(get(found.owner, "/Subtype")) if key == "/T" else ""
    signer = key == "/Name" and get(found.owner, "/ByteRange") is not None
    return Spot(place, "author" if kind not in ("", "/Widget") or signer else "")


def _put(found: Found, old: str, new: str) -> bool:
    if new != old and found.holder is not None:
        found.holder[found.slot] = pikepdf.String(new)
        limit = get(found.owner, "/MaxLen")
        if found.key == "/V" and isinstance(limit, int) and len(new) > limit:
            found.owner["/MaxLen"] = len(new)
    return new != old


def _in_url(text: str) -> str:
    return quote(text, safe="%/:?#[]@!$&'()*+,;=")


def _escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"
