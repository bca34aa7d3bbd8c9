"""Names of files, members and sheets, where `[PHONE-1]` is not legal and is spelt `(PHONE-1)`."""

import re
from collections.abc import Sequence

from exitgate.content.editor import Edit, Editor, Spot, apply
from exitgate.content.escapes import Escaping, locate
from exitgate.content.pieces import Syntax

_TOKEN = re.compile(r"\[([A-Z][A-Z0-9_]{0,39})-(C?\d+(?:\.\d+)?)\]")
_IN_NAME = re.compile(r"\(([A-Z][A-Z0-9_]{0,39})-(C?\d+(?:\.\d+)?)\)")
_IN_IDENTIFIER = re.compile(r"_T\.([A-Z][A-Z0-9_]{0,39})\.(C?\d+(?:\.\d+)?)_")
_ILLEGAL = re.compile(r'[\x00-\x1f\x7f\\/:*?"<>|\[\]\u202a-\u202e\u2066-\u2069]')
# A list, since the end of `pat@example.com` looks like an extension and is part of the value.
_EXTENSION = re.compile(
    r"(?:\.(?:txt|md|log|csv|tsv|jsonl?|ndjson|ya?ml|x?html?|xml|svg|eml|msg|ics|vcf|rtf|pdf|bin"
    r"|(?:xl[st]|do[ct]|p[po]t|pps)[xmb]?|od[tspg]|parquet|zip|tar|t?gz"
    r"|png|jpe?g|gif|bmp|tiff?|webp|[ew]mf)){1,2}\Z",
    re.IGNORECASE,
)
IDENTIFIER = Syntax(
    Escaping(_IN_IDENTIFIER, lambda token: _IN_IDENTIFIER.sub(r"[\1-\2]", token)),
    lambda text: re.sub(r"[^\w.]", "_", _TOKEN.sub(r"_T.\1.\2_", text)),
)


def rewrite_name(name: str, editor: Editor, place: str = "name") -> str:
    """A name, or a path with `/` between its names. Separators and the extension stay."""
    return rewrite_names([name], editor, place)[0]


def rewrite_names(names: Sequence[str], editor: Editor, place: str = "name") -> list[str]:
    """Many names in one call of the editor."""
    paths = [[_split_extension(part) for part in name.split("/")] for name in names]
    stems = list(dict.fromkeys(stem for path in paths for stem, _ in path))
    shown = [_IN_NAME.sub(r"[\1-\2]", stem) for stem in stems]
    edits = editor.edit(shown, [Spot(place)] * len(shown))
    renamed = {stems[index]: _legal_name(stems[index], found) for index, found in edits.items()}
    return ["/".join(renamed.get(stem, stem) + end for stem, end in path) for path in paths]


def rewrite_identifier(name: str, editor: Editor, place: str = "name") -> str:
    """A name of letters, digits, `_` and `.`, such as a workbook's. Tokens are `_T.PHONE.1_`."""
    return rewrite_identifiers([name], editor, place)[0]


def rewrite_identifiers(names: Sequence[str], editor: Editor, place: str = "name") -> list[str]:
    escaping, write = IDENTIFIER
    new, shown = list(names), list(map(escaping.decode, names))
    for index, edits in editor.edit(shown, [Spot(place)] * len(shown)).items():
        located = locate(escaping.find(names[index]), edits)
        legal = [Edit(start, end, write(text)) for start, end, text in located]
        new[index] = re.sub(r"\A(?=[\d.]|\Z)", "_", apply(names[index], legal))
    return new


def _split_extension(name: str) -> tuple[str, str]:
    match = _EXTENSION.search(name)
    if not match or re.search(r"@[\w-]+\Z", name[: match.start()]):
        return name, ""
    return name[: match.start()], match[0]


def _legal_name(name: str, edits: Sequence[Edit]) -> str:
    legal = [
        Edit(start, end, _ILLEGAL.sub("_", _TOKEN.sub(r"(\1-\2)", text)))
        for start, end, text in edits
    ]
    name = apply(name, legal)
    return name if name.strip(". ") else "_"  # never ".."
