"""`exitgate scan`: kinds, counts and places. It needs no store, and never prints a value."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from exitgate.cli.common import (
    JsonOption,
    PolicyOption,
    counts,
    files_in,
    new_app,
    print_json,
    print_table,
    with_progress,
)
from exitgate.content.editor import Edit, Edits, Opaque, Spot
from exitgate.content.embedded import Decoding
from exitgate.content.files import rewrite_file
from exitgate.content.names import rewrite_name
from exitgate.detection import Detector, KnownValues, Span
from exitgate.errors import EgressPolicyError
from exitgate.policy.load import find_policy, load_policy
from exitgate.rules import build_rules

app = new_app()


@app.command()
def scan(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    as_json: JsonOption = False,
    policy: PolicyOption = None,
) -> None:
    """Exit status: 0 if clean, 1 if something is found, 2 if a file cannot be checked."""
    detector = build_rules(load_policy(find_policy(policy))).detector
    files = [file for path in paths for file in files_in(path)]
    reports = [_report(file, detector) for file in with_progress(files, "Scanning")]
    if as_json:
        print_json({"files": reports, "counts": sum((r["counts"] for r in reports), Counter())})
    else:
        rows = [row for report in reports for row in _rows(report)]
        print_table(("file", "place", "found"), rows, f"Nothing found in {len(files)} file(s).")
    found = any(report["counts"] or report["unread"] for report in reports)
    raise typer.Exit(2 if any("error" in report for report in reports) else int(found))


def _report(path: Path, detector: Detector) -> dict[str, Any]:
    finder = _Finder(detector)
    report: dict[str, Any] = {}
    try:
        with path.open("rb") as source, tempfile.TemporaryFile() as unused:
            rewrite_file(source, unused, Decoding(finder), path.name)
    except (EgressPolicyError, OSError) as error:
        report["error"] = getattr(error, "strerror", None) or str(error)
    finder.masks = True
    name = rewrite_name(path.name, finder)
    folder = rewrite_name(path.parent.as_posix(), _Finder(detector, masks=True))
    places = [{"place": at, "kind": kind, "count": n} for (at, kind), n in finder.found.items()]
    kinds = Counter(kind for _, kind in finder.found.elements())
    shown = str(Path(folder, name))
    return {"path": shown, "counts": kinds, "places": places, "unread": finder.unread} | report


def _rows(report: dict[str, Any]) -> list[tuple[str, str, str]]:
    by_place: dict[str, dict[str, int]] = {}
    for found in report["places"]:
        by_place.setdefault(found["place"], {})[found["kind"]] = found["count"]
    rows = [(report["path"], place, counts(kinds)) for place, kinds in by_place.items()]
    if report["unread"]:
        rows.append((report["path"], "", f"cannot be read: {counts(report['unread'])}"))
    if "error" in report:
        rows.append((report["path"], "", f"not checked: {report['error']}"))
    return rows


class _Finder:
    """An editor that counts, and edits only names, which are printed."""

    def __init__(self, detector: Detector, *, masks: bool = False) -> None:
        self._detector, self.masks = detector, masks
        self._line = 1
        self._known = KnownValues(detector)
        self.found: Counter[tuple[str, str]] = Counter()
        self.unread: Counter[str] = Counter()

    def edit(self, texts: Sequence[str], spots: Sequence[Spot]) -> Edits:
        found = self._detector.find_many(texts, [spot.cue for spot in spots], known=self._known)
        self._known.add_many(
            (s.kind, texts[i][s.start : s.end]) for i, spans in found.items() for s in spans
        )
        for index, (text, spot) in enumerate(zip(texts, spots, strict=True)):
            if spot.place == "text":
                self._count_by_line(text, found.get(index, ()))
            elif index in found:
                self.found.update((spot.place, span.kind) for span in found[index])
        if not self.masks:
            return {}
        return {i: [Edit(s.start, s.end, s.kind) for s in spans] for i, spans in found.items()}

    def passes(self, what: Opaque) -> bool:
        return False

    def withheld(self, what: Opaque, place: str) -> None:
        if what != "thumbnail":
            self.unread[what] += 1

    def _count_by_line(self, text: str, spans: Sequence[Span]) -> None:
        done = 0
        for span in spans:
            self._line, done = self._line + text.count("\n", done, span.start), span.start
            self.found[f"line {self._line}", span.kind] += 1
        self._line += text.count("\n", done)
