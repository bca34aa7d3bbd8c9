"""The links that a package's formulas and fields build from its other text."""

import re
from collections.abc import Iterable, Iterator

from exitgate.content import fetching
from exitgate.content.links import UNKNOWN_HOST
from exitgate.content.office.blocks import Element, attributes, local
from exitgate.content.office.dialects import from_units
from exitgate.content.office.package import Package
from exitgate.content.office.rules import Reading, reading_of, rule_for
from exitgate.content.zips import Member

#: Without one of these, a formula can spell no such function, however it is escaped.
_SIGNS = ("webservice", "hyperlink", "image", "import", "dde", "rtd", "&#", "_x0")
_FORMULA_TAG = re.compile(r"f(?<=[<:]f)[\s>]")
_FETCHING_FIELD = re.compile(r"\s*(?:INCLUDE|IMPORT|HYPERLINK|LINK|DDE|DATABASE|\Z)", re.I).match


def links_of(package: Package, parts: Iterable[Member]) -> set[str]:
    found: set[str] = set()

    def read(root: Element) -> None:
        for formula in _formulas(root):
            found.update(fetching.links_in(from_units(formula)))
        if _has_field_in_link(root):
            found.add(UNKNOWN_HOST)

    for member in parts:
        package.part(member).read(read, _skip_if_plain)
    return found


def _skip_if_plain(block: str, inside: str) -> str | None:
    """Whole rows and strings need no parser unless they hold a likely formula."""
    whole = inside.endswith(("sheetData", "sst")) and block.endswith(("row>", "si>"))
    if not whole or "<!" in block or "<?" in block:
        return None
    likely = _FORMULA_TAG.search(block) and any(map(block.lower().__contains__, _SIGNS))
    return None if likely else block


def _formulas(root: Element) -> Iterator[str]:
    for element in root.iter("{*}*"):
        if rule_for(element.tag).text is Reading.FORMULA:
            yield "".join(map(str, element.itertext()))
        for key, value in attributes(element):
            if reading_of(element.tag, key) is Reading.FORMULA:
                yield value


def _has_field_in_link(root: Element) -> bool:
    """As in `{INCLUDEPICTURE "https://host/{REF phone}"}`."""
    codes: list[str | None] = []  # of the open fields; None once its result has begun
    for element in root.iter("{*}fldChar", "{*}instrText", "{*}fldSimple"):
        name, code = local(element.tag), codes[-1] if codes else None
        kind = next((v for key, v in attributes(element) if local(key) == "fldCharType"), "")
        if name == "instrText":
            if code is not None:
                codes[-1] = (code + (element.text or "")).lstrip()[:20]
        elif kind in ("separate", "end"):
            codes[-1:] = [None] * (kind == "separate")
        elif code is not None and _FETCHING_FIELD(code):
            return True
        elif kind == "begin":
            codes.append("")
    return False
