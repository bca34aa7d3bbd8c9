"""Formulas, fields, forms and scripts that can send a file's other text to some host.

Nothing is evaluated. A file that has one is treated as if all of its text were in that link.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from exitgate.content.editor import Editor, Edits, Spot
from exitgate.content.links import UNKNOWN_HOST

_FUNCTIONS = r"WEBSERVICE|HYPERLINK|IMAGE|IMPORT(?:XML|HTML|DATA|FEED|RANGE|CSV|TEXT)|DDE|RTD"
_STRING = r'"(?:[^"]++|"")*+"'
_CALL = re.compile(
    rf"(?<![^\W_])(?:{_FUNCTIONS})\s*+\(\s*+|_xleta\.(?:{_FUNCTIONS})\b", re.IGNORECASE
)
#: A fixed link, a place in the workbook, or a link to the address or number in one cell.
_HARMLESS = re.compile(
    rf"{_STRING}(?:\s*+&\s*+{_STRING})*+\s*+[,;)]"
    r'|"#|"(?i:mailto|tel):"\s*+&\s*+[\w$.\[\]@ ]++[,;)]'
).match
_FIXED_HOST = re.compile(r'"(https?://[\w.-]++(?::\d++)?)[/?]').match
_ACTIVE = re.compile(
    r"""<(?:[\w.-]++:)?script(?!\s++type=["']?application/(?:ld\+)?json["'\s>])[\s/>]"""
    r"""|[\s/"'](?:on(?!l(?:ine|y)\b)[a-z]{3,40}+|srcdoc)\s*+=|=[\s"']*+javascript:""",
    re.IGNORECASE,
)
_SENDS = re.compile(r"""<base[\s/]|[\s/"'](?:form)?action\s*+=\s*+""", re.IGNORECASE)
_FIXED_TARGET = re.compile(r"""["']?(https?://[\w.-]++(?::\d++)?)[/?]""").match


def links_in_page(page: str) -> Iterator[str]:
    """A script can reach any host. A form sends its fields, and `<base>` moves every link."""
    if _ACTIVE.search(page):
        yield UNKNOWN_HOST
    for sends in _SENDS.finditer(page):
        fixed = _FIXED_TARGET(page, sends.end())
        yield f"{fixed[1]}/ " if fixed else UNKNOWN_HOST


def links_in(formula: str) -> Iterator[str]:
    """The start of each link that the formula builds."""
    for call in _CALL.finditer(formula):
        if not _HARMLESS(formula, call.end()):
            fixed = _FIXED_HOST(formula, call.end())
            yield f"{fixed[1]}/ " if fixed else UNKNOWN_HOST


class Fetched(list[Spot]):
    """The spots of a batch from such a file. `embedded.Decoding` acts on `link`."""

    link: Callable[[], str]


class MayFetch:
    """A shape's editor. The file is searched only once a token turns up, which spares masking."""

    def __init__(self, editor: Editor, search: Callable[[], Iterable[str]]) -> None:
        self._editor = editor
        self._link = cache(lambda: _one_link(search()))
        self.passes = editor.passes
        self.withheld = editor.withheld

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        marked, own = Fetched(spots), self._link
        if isinstance(spots, Fetched):  # from a file inside this one
            marked.link = lambda: _one_link(filter(None, (own(), spots.link())))
        else:
            marked.link = own
        return self._editor.edit(texts, marked)


def _one_link(found: Iterable[str]) -> str:
    links = set(found)
    return UNKNOWN_HOST if len(links) > 1 else next(iter(links), "")
