"""What else must change with a text or a dropped part, for the file to open and to leak nothing."""

import re
from collections.abc import Container, Iterable
from itertools import islice

from lxml import etree

from exitgate.content.office.blocks import CUT, Element, local
from exitgate.content.office.numbers import KEEPS_ITS_DIGITS
from exitgate.content.office.rules import rule_for

SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_SHAPE_CACHE = "{urn:schemas-microsoft-com:office:office}gfxdata"
_NUMERIC_PROPERTIES = {"i4", "i8", "ui4", "ui8", "int", "uint", "r8", "decimal"}
_IS_DATE = re.compile(r"\d{4}-\d\d-\d\d").fullmatch
_ODF_VALUES = {"value", "date-value", "time-value", "currency"}
#: These may not be left empty.
_WRAPPERS = {"oleObjects", "controls", "Choice", "Fallback", "AlternateContent", "ext", "extLst"}
_WRAPPERS |= {"imgProps", "customProperties", "stSnd", "sndAc", "frame"}
#: These stand without the part that they point to.
_STAND_ALONE = {"pageSetup", "blip", "imagedata", "fill", "hlinkClick", "hyperlink"}


def after_text(element: Element, edited: Container[Element], *, in_tail: bool) -> None:
    holder = element.getparent() if in_tail else element
    if holder is None or not isinstance(holder.tag, str):
        return
    family, name, _, _ = rule_for(holder.tag)
    if family == "odf":
        _odf_text(element, holder, in_tail, edited)
    elif family == "word" and name in ("t", "delText", "instrText", "delInstrText"):
        _word_text(element, edited)
    elif family == "sheet" and name == "t":
        _sheet_text(element)
    elif name in _NUMERIC_PROPERTIES:
        _rename(element, "lpwstr")
    elif name == "v" and (cell := element.getparent()) is not None and local(cell.tag) == "cell":
        cell.set("t", "str")  # in the cache of a linked workbook


def after_attribute(element: Element, key: str) -> None:
    family, name, _, _ = rule_for(element.tag)
    if family == "odf" and local(key) in _ODF_VALUES:
        _odf_value(element, element.get(key))
    elif family == "odf" and local(key) == "string-value":
        _odf_number_again(element, key)
    elif family == "sheet" and name in ("n", "d"):
        _rename(element, "s")


def remove(element: Element) -> None:
    parent, before = element.getparent(), element.getprevious()
    if parent is None or next(element.iter(CUT), None) is not None:
        return
    if element.tail and before is not None:
        before.tail = (before.tail or "") + element.tail
    elif element.tail:
        parent.text = (parent.text or "") + element.tail
    parent.remove(element)


def unlink(element: Element, key: str) -> None:
    """Take out a reference to a dropped part."""
    name = local(element.tag)
    if name in _STAND_ALONE or element.getparent() is None:
        del element.attrib[key]
        return
    if name in ("videoFile", "audioFile", "media", "wavAudioFile", "sndTgt"):
        for timing in element.getroottree().getroot().findall("{*}timing"):
            remove(timing)  # it would play what is no longer there
    if name == "oleObj" and (frame := _above(element, "graphicFrame")) is not None:
        if (preview := frame.find(".//{*}pic")) is not None and frame.getparent() is not None:
            frame.addnext(preview)
        element = frame
    while (parent := element.getparent()) is not None:
        remove(element)
        if len(parent) or local(parent.tag) not in _WRAPPERS:
            break
        element = parent


def _above(element: Element, name: str) -> Element | None:
    return next(element.iterancestors(f"{{*}}{name}"), None)


def _sibling_tag(element: Element, name: str) -> str:
    return element.tag.removesuffix(local(element.tag)) + name


def _rename(element: Element, name: str) -> None:
    element.tag = _sibling_tag(element, name)


def _keep_spaces(element: Element) -> None:
    if element.text and element.text != element.text.strip():
        element.set(SPACE, "preserve")


def _sheet_text(element: Element) -> None:
    _keep_spaces(element)
    parent = element.getparent()
    item = parent.getparent() if parent is not None and local(parent.tag) == "r" else parent
    if item is not None and any(local(e.tag) == "rPh" for e in islice(reversed(item), 2)):
        for reading in item.findall("{*}rPh"):
            remove(reading)  # it spells out the name that was there, and its offsets are stale


def _word_text(element: Element, edited: Container[Element]) -> None:
    if (base := _above(element, "rubyBase")) is not None:
        for reading in base.iterfind("../{*}rt//{*}t"):
            reading.text = reading.text if reading in edited else ""
    for shape in element.iterancestors("{urn:schemas-microsoft-com:vml}*"):
        if _SHAPE_CACHE in shape.attrib:
            del shape.attrib[_SHAPE_CACHE]  # it holds a plain hash of the old text
    element.text, *rest = re.split(r"(\r?\n|\t)", element.text or "")
    _keep_spaces(element)
    for mark, text in reversed(list(zip(rest[::2], rest[1::2], strict=True))):
        following = etree.Element(element.tag, {SPACE: "preserve"})
        following.text = text
        element.addnext(following)
        element.addnext(etree.Element(_sibling_tag(element, "tab" if mark == "\t" else "br")))


def after_pivot_items(edited: Iterable[Element]) -> None:
    """A pivot field says which types it holds, and its least and greatest value."""
    holders = {e.getparent() if local(e.tag) == "s" else e for e in edited}
    for items in (e for e in holders if e is not None and local(e.tag) == "sharedItems"):
        if {"containsNumber", "containsDate"}.isdisjoint(items.keys()):
            continue
        _round_date_groups(items)
        for key in [key for key in items.attrib if key not in ("count", "containsBlank")]:
            del items.attrib[key]
        if kinds := {local(item.tag) for item in items} & {"n", "d"}:
            items.set("containsMixedTypes", "1")
            items.set("containsNumber" if "n" in kinds else "containsDate", "1")


def _round_date_groups(items: Element) -> None:
    """Dates that are grouped by month or year start and end at the first and the last of them."""
    for own in items.iterfind("../{*}fieldGroup/{*}rangePr[@startDate][@endDate]"):
        start, end = own.get("startDate", ""), own.get("endDate", "")
        for bounds in items.getroottree().getroot().iter("{*}rangePr"):  # "Years" repeats them
            if bounds.get("startDate") == start:
                days = {"<": f"{start[:4]}-01-01", ">": f"{end[:4]}-12-31"}
                bounds.set("startDate", f"{days['<']}T00:00:00")
                bounds.set("endDate", f"{days['>']}T00:00:00")
                for label in bounds.iterfind("../{*}groupItems/{*}s"):
                    if (sign := label.get("v", "")[:1]) in days:
                        label.set("v", sign + days[sign])


def _odf_text(element: Element, holder: Element, in_tail: bool, edited: Container[Element]) -> None:
    paragraph = holder if local(holder.tag) in ("p", "h") else _above(holder, "p")
    for typed in holder, None if paragraph is None else paragraph.getparent():
        if typed is not None and (typed is holder or typed not in edited):
            _odf_value(typed, None)
    if paragraph is None:
        return
    first, *rest = re.split(
        r"(\r?\n|\t|(?<= ) )", (element.tail if in_tail else element.text) or ""
    )
    setattr(element, "tail" if in_tail else "text", first)
    at = holder.index(element) + 1 if in_tail and rest else 0
    for mark, text in reversed(list(zip(rest[::2], rest[1::2], strict=True))):
        name = {" ": "s", "\t": "tab"}.get(mark, "line-break")
        holder.insert(at, new := etree.Element(_sibling_tag(paragraph, name)))
        new.tail = text


def _odf_number_again(cell: Element, key: str) -> None:
    """Programs write this attribute only for formulas, so on another cell it is from masking."""
    value, names = cell.get(key, ""), set(map(local, cell.attrib))
    kind = "date" if _IS_DATE(value) else "float" if KEEPS_ITS_DIGITS(value) else ""
    if kind and "formula" not in names and local(cell.tag) == "table-cell":
        del cell.attrib[key]
        cell.set(key.replace("string-", "date-" * (kind == "date")), value)
        for name in map(str, cell.attrib):
            if local(name) == "value-type":
                cell.set(name, kind)


def _odf_value(element: Element, text: str | None) -> None:
    """A cell holds its value twice, as a number and as the text that shows it."""
    keys = {key: local(key) for key in map(str, element.attrib)}
    if not any(name == "value-type" and element.get(key) != "string" for key, name in keys.items()):
        return
    for key, name in keys.items():
        if name in _ODF_VALUES:
            del element.attrib[key]
        elif name == "value-type":
            element.set(key, "string")
            if text is not None and "xmlns:office:" in key:
                element.set(key.replace("value-type", "string-value"), text)
    if text is not None:
        for shown in element.findall("{*}p") or [element] * bool(element.text):
            shown[:] = []
            shown.text = text
