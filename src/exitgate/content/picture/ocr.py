"""OCR with the PP-OCR models inside the rapidocr wheel.

The models are run directly. rapidocr's own pipeline can download files, and it throws away what
matters most here: writing that was seen but not read. Given Korean, Russian or Arabic, the
recogniser returns nothing, or skips the words with full confidence in the rest of the line. So
every stretch of ink in a line must be accounted for by a character that was read with confidence,
and any other becomes `UNREAD`.
"""

import functools
import math
import os
import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from PIL import Image

from exitgate.content.picture.pixels import UNREAD

Point = tuple[float, float]
Array = NDArray[Any]

_TILE, _OVERLAP = 1536, 64  # the detector's memory grows with the area it sees at once
_LINE_HEIGHT, _FRAME = 48, 8  # the recogniser's input height, and pixels for each guess
_SURE_LATIN, _SURE_OTHER = 0.75, 0.985  # other scripts are misread as Han with high confidence
_LATIN = re.compile(r"[\x00-\u024f\u1e00-\u2bff]")
#: The recogniser sees spaces beside narrow characters, which would break an e-mail address.
_FALSE_SPACE = re.compile(r" (?=@|\.[a-z])|(?<=@) |(?<=\d) (?=\d+@)|@[\w-]+\. (?=[a-z])")
_LOOK_ALIKE = "1lI|", "0Oo"


class Line(NamedTuple):
    text: str
    quad: Array  # top left, top right, bottom right, bottom left, as the text reads
    edges: list[float]  # where each character starts, and the last ends, as a part of the width

    def corners(self, start: int, end: int) -> list[Point]:
        top_left, top_right, bottom_right, bottom_left = self.quad
        margin = 0.1 * self.height / max(1.0, math.dist(top_left, top_right))
        left, right = self.edges[start] - margin, self.edges[end] + margin
        top, bottom = top_right - top_left, bottom_right - bottom_left
        points = (
            top_left + top * left,
            top_left + top * right,
            bottom_left + bottom * right,
            bottom_left + bottom * left,
        )
        return [(float(x), float(y)) for x, y in points]

    @property
    def height(self) -> float:
        return math.dist(self.quad[0], self.quad[3])

    @property
    def is_long(self) -> bool:
        """Whether it has room for two square characters."""
        return math.dist(self.quad[0], self.quad[1]) > 1.45 * self.height


def read(image: Image.Image) -> list[Line]:
    pixels = np.ascontiguousarray(np.asarray(image)[:, :, ::-1])  # the models want BGR
    if int(pixels.max()) == int(pixels.min()):
        return []
    lines = (_read_either_way_up(pixels, quad) for quad in _find_lines(pixels))
    return [line for line in lines if line.text.strip()]


def blocks(lines: list[Line]) -> list[list[Line]]:
    """Lines in reading order, grouped so that a value may run from one to the next."""
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.quad[:, 1].mean()):
        drop = line.quad[:, 1].mean() - rows[-1][0].quad[:, 1].mean() if rows else math.inf
        if rows and drop < max(line.height, rows[-1][0].height) / 2:
            rows[-1].append(line)
        else:
            rows.append([line])
    ordered = [line for row in rows for line in sorted(row, key=lambda line: line.quad[0, 0])]
    return [ordered] if ordered else []


def model_paths(task: str) -> list[Path]:
    spec = find_spec("rapidocr")
    folders = (spec and spec.submodule_search_locations) or ()
    return sorted(path for at in folders for path in Path(at).glob(f"models/*OCR*_{task}_*.onnx"))


@functools.cache
def _model(task: str) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = min(4, max(1, (os.cpu_count() or 1) // 2))  # servers run too
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model_paths(task)[-1], options, ["CPUExecutionProvider"])


@functools.cache
def _alphabet() -> list[str]:
    characters = _model("rec").get_modelmeta().custom_metadata_map["character"]
    return ["", *characters.splitlines(), " "]  # the first guess is "no character here"


@functools.cache
def _look_alikes() -> dict[str, Array]:
    """Doubt between these is no sign of another script."""
    groups = {group: np.array([*map(_alphabet().index, group)]) for group in _LOOK_ALIKE}
    return {char: indexes for group, indexes in groups.items() for char in group}


def _run(task: str, pixels: Array) -> Array:
    batch = pixels.transpose(2, 0, 1)[np.newaxis].astype(np.float32) / 127.5 - 1
    model = _model(task)
    result: Array = model.run(None, {model.get_inputs()[0].name: batch})[0][0]
    return result


def _find_lines(pixels: Array) -> Iterator[Array]:
    """The corners of everything that looks like a line of writing, in any script."""
    height, width = pixels.shape[:2]
    scale = max(0.5, min(1.0, 1300 / min(height, width)), min(2.0, 640 / max(height, width)))
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    scaled = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=method)
    ink = cv2.dilate((_likelihood(scaled) > 0.2).astype(np.uint8), np.ones((2, 2), np.uint8))
    for contour in cv2.findContours(ink, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), (long, short), angle = cv2.minAreaRect(contour)
        if min(long, short) < 3:
            continue
        # The detector marks a line's core; the model was trained with this rule for its margin.
        margin = 2 * 1.6 * long * short / (2 * (long + short))
        quad = cv2.boxPoints(((x, y), (long + margin, short + margin), angle)) / scale
        yield _long_side_first(quad)


def _likelihood(pixels: Array) -> Array:
    """For each pixel, how likely it is to be writing."""
    height, width = pixels.shape[:2]
    result = np.zeros((height, width), np.float32)
    for top in range(0, max(1, height - _OVERLAP), _TILE - _OVERLAP):
        for left in range(0, max(1, width - _OVERLAP), _TILE - _OVERLAP):
            area = np.s_[top : top + _TILE, left : left + _TILE]
            rows, columns = result[area].shape
            # The model takes multiples of 32, and misses writing that touches the edge.
            border = (16, 16 + -rows % 32), (16, 16 + -columns % 32), (0, 0)
            found = _run("det", np.pad(pixels[area], border, mode="median"))[0]
            result[area] = np.maximum(result[area], found[16 : 16 + rows, 16 : 16 + columns])
    return result


def _long_side_first(quad: Array) -> Array:
    """Clockwise corners, starting so that the text runs rightwards or, if upright, downwards."""
    turns = [np.roll(quad, -turn, axis=0) for turn in range(4)]
    level = max(turns, key=lambda q: (q[1, 0] - q[0, 0]) / max(1e-6, math.dist(q[0], q[1])))
    upright = math.dist(level[0], level[3]) > 1.5 * math.dist(level[0], level[1])
    return np.roll(level, -1, axis=0) if upright else level


def _read_either_way_up(pixels: Array, quad: Array) -> Line:
    line, share = _read_line(pixels, quad)
    for turns in (2, 3):  # upside down; a single tall character
        tall = math.dist(quad[0], quad[1]) < 2.5 * math.dist(quad[0], quad[3])
        if share < 0.9 and (turns == 2 or tall):
            other, other_share = _read_line(pixels, np.roll(quad, -turns, axis=0))
            if other_share > max(share, 0.9):
                line, share = other, other_share
    return line


def _read_line(pixels: Array, quad: Array) -> tuple[Line, float]:
    """The line, and the share of it that was read with confidence."""
    ratio = math.dist(quad[0], quad[1]) / math.dist(quad[0], quad[3])
    width = max(2 * _FRAME, round(_LINE_HEIGHT * ratio / _FRAME) * _FRAME)
    crop = _straighten(pixels, quad, width)
    guesses = _run("rec", crop)
    marks = _characters(guesses, width / len(guesses))
    marks = sorted(marks + _unread_ink(crop, marks))
    if any(char == UNREAD for _, char in marks):  # then its Han is likely misread Hangul
        marks = [(x, char if _LATIN.match(char) else UNREAD) for x, char in marks]
    false = {found.end() - 1 for found in _FALSE_SPACE.finditer("".join(c for _, c in marks))}
    marks = [mark for at, mark in enumerate(marks) if at not in false]
    text = "".join(char for _, char in marks)
    middles = [(a + b) / 2 / width for (a, _), (b, _) in zip(marks, marks[1:], strict=False)]  # noqa: RUF007
    share = 1 - text.count(UNREAD) / len(text) if text.strip() else 0
    return Line(text, quad, [0, *middles, 1]), share


def _straighten(pixels: Array, quad: Array, width: int) -> Array:
    # Cut at full size, then shrink: warping alone would skip thin strokes.
    long, short = (max(2, round(math.dist(quad[0], quad[end]))) for end in (1, 3))
    frame = np.array([(0, 0), (long, 0), (long, short), (0, short)], np.float32)
    matrix = cv2.getPerspectiveTransform(quad.astype(np.float32), frame)
    crop = cv2.warpPerspective(pixels, matrix, (long, short), borderMode=cv2.BORDER_REPLICATE)
    method = cv2.INTER_AREA if short > _LINE_HEIGHT else cv2.INTER_CUBIC
    return cv2.resize(crop, (width, _LINE_HEIGHT), interpolation=method)


def _characters(guesses: Array, step: float) -> list[tuple[float, str]]:
    """Each character, and the x of its middle. A run of equal guesses is one character."""
    best = guesses.argmax(axis=1)
    marks = []
    for run in np.split(np.arange(len(best)), np.flatnonzero(np.diff(best)) + 1):
        if char := _alphabet()[best[run[0]]][:1]:
            needed = _SURE_LATIN if _LATIN.match(char) else _SURE_OTHER
            alike = _look_alikes().get(char, best[run[:1]])
            sure = guesses[run][:, alike].sum(axis=1).max() >= needed
            sure = sure or (char.isascii() and not char.isalnum())
            marks.append(((float(run.mean()) + 0.5) * step, char if sure else UNREAD))
    return marks


def _unread_ink(crop: Array, marks: list[tuple[float, str]]) -> list[tuple[float, str]]:
    """Marks for stretches of ink, as wide as a letter, that no character lies on."""
    grey = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)[_LINE_HEIGHT // 5 : -_LINE_HEIGHT // 5]
    _, ink = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    if ink.mean() > 0.5:
        ink = 1 - ink
    inked = ink.sum(axis=0) >= 4  # more than an underline or a row of dots
    for x, char in marks:
        if char != " ":
            reach = _LINE_HEIGHT * (0.36 if _LATIN.match(char) else 0.5)
            inked[max(0, round(x - reach)) : round(x + reach)] = False
    columns = np.flatnonzero(inked)
    stretches = np.split(columns, np.flatnonzero(np.diff(columns) > _LINE_HEIGHT // 3) + 1)
    return [
        (float(x), UNREAD)
        for stretch in stretches
        if len(stretch) >= _LINE_HEIGHT // 4
        for x in np.linspace(stretch[0], stretch[-1], 2 + len(stretch) // _FRAME)
    ]
