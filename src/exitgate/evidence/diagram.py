"""The layout of the data-flow diagram: sources, the check, exits, receivers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from unicodedata import east_asian_width

from exitgate.evidence.wording import exit_name, plural, size

WIDTH, TOP = 980, 44
#: The left edge and width of each column.
_SOURCES, _EXITS, _RECEIVERS = (12, 238), (440, 176), (712, 256)
_LINE, _GAP, _LETTER = 16, 12, 6.7
#: The tables below the diagram list the rest.
_MOST_BOXES, _MOST_LINES = 12, 6


@dataclass
class Box:
    title: str
    lines: list[str]
    tone: str  # plain, tokens, originals or unused
    x: float = 0
    y: float = 0
    width: float = 0

    @property
    def height(self) -> float:
        return 34 + _LINE * len(self.lines)


class Edge(NamedTuple):
    path: str
    tone: str


def layout(sources: Sequence[Mapping[str, Any]], flows: Sequence[Mapping[str, Any]]) -> Any:
    """`sources` and `flows` are the report's rows of those names."""
    shown = sorted(flows[:_MOST_BOXES], key=lambda flow: flow["order"])
    left = {source["name"]: _source(source) for source in sources[:_MOST_BOXES]}
    middle = {sink: _exit(sink, flows) for sink in dict.fromkeys(f["sink"] for f in shown)}
    right = list(map(_receiver, shown))
    columns = (left.values(), _SOURCES), (middle.values(), _EXITS), (right, _RECEIVERS)
    height = max(220, *(sum(box.height + _GAP for box in boxes) for boxes, _ in columns))
    for boxes, (x, width) in columns:
        _stack(list(boxes), x, width, height)
    edges = [
        _edge(left[source["name"]], middle[sink], "plain")
        for source in sources[:_MOST_BOXES]
        for sink in source["exits"]
        if sink in middle
    ]
    edges += [_edge(middle[f["sink"]], box, box.tone) for f, box in zip(shown, right, strict=True)]
    return {
        "width": WIDTH,
        "height": TOP + height + 40,
        "top": TOP,
        "boxes": [*left.values(), *middle.values(), *right],
        "edges": edges,
        "left_out": len(flows[_MOST_BOXES:]) + len(sources[_MOST_BOXES:]),
    }


def _source(source: Mapping[str, Any]) -> Box:
    fields = [f"{name}: {tag}" for name, tag in source["fields"].items()]
    if len(fields) > _MOST_LINES:
        fields[_MOST_LINES - 1 :] = [f"and {len(fields) - _MOST_LINES + 1} more fields"]
    tone = "plain" if source["exits"] else "unused"
    return Box(source["name"], [*source["labels"], *fields], tone)


def _exit(sink: str, flows: Iterable[Mapping[str, Any]]) -> Box:
    levels = [flow["highest"] for flow in flows if flow["sink"] == sink and flow["highest"]]
    if not levels:
        return Box(exit_name(sink), [], "plain")
    return Box(exit_name(sink), [f"up to {max(levels, key=lambda level: level.rank)}"], "plain")


def _receiver(flow: Mapping[str, Any]) -> Box:
    if not flow["sends"]:
        return Box(flow["receiver"], ["allowed, not used"], "unused")
    # What a model wrote after seeing originals is PII, though it may hold no value to count.
    kinds = ", ".join(flow["originals"]) or ("in free text" if flow["highest"] == "PII" else "")
    lines = [
        f"{plural(flow['sends'], 'send')}, {size(flow['bytes'])}",
        f"originals: {kinds}" if kinds else "no originals",
    ]
    return Box(flow["receiver"], lines, "originals" if kinds else "tokens")


def _stack(boxes: list[Box], x: float, width: float, height: float) -> None:
    gap = (height - sum(box.height for box in boxes)) / max(1, len(boxes))
    y = TOP + gap / 2
    for box in boxes:
        box.x, box.y, box.width = x, round(y), width
        box.title = _fit(box.title, (width - 24) / (_LETTER * 1.25))
        box.lines = [_fit(line, (width - 24) / _LETTER) for line in box.lines]
        y += box.height + gap


def _fit(text: str, room: float) -> str:
    for index, letter in enumerate(text):
        room -= 2 if east_asian_width(letter) in "WF" else 1
        if room < 0:
            return f"{text[: index - 1]}…"
    return text


def _edge(start: Box, end: Box, tone: str) -> Edge:
    x1, y1, x2, y2 = (
        start.x + start.width,
        start.y + start.height / 2,
        end.x,
        end.y + end.height / 2,
    )
    bend = (x1 + x2) / 2
    return Edge(f"M{x1:g} {y1:g}C{bend:g} {y1:g} {bend:g} {y2:g} {x2:g} {y2:g}", tone)
