"""What a page shows, as the reader finds it, the layout cuts it and the writer puts it back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from exitgate.content.pdf.access import Box, Matrix, Obj
from exitgate.content.pdf.fonts import Font


class Style(NamedTuple):
    font: Font
    key: str = ""  # the font's name in the stream that chose it
    size: float = 1
    char_space: float = 0
    word_space: float = 0
    stretch: float = 100

    def advance(self, codes: Sequence[int]) -> float:
        """How far these glyphs move the pen, in thousandths of the font size."""
        font = self.font
        width: float = sum(map(font.widths.__getitem__, codes))
        if self.char_space or self.word_space:
            extra = self.char_space * len(codes) + self.word_space * font.spaces(codes)
            width += extra * (-1000 if font.vertical else 1000) / (self.size or 1)
        return width


class Picture(NamedTuple):
    at: int  # its instruction
    matrix: Matrix
    stream: Obj = None  # none if it is in the instruction itself


@dataclass(slots=True, eq=False)
class Content:
    """A page's or a form's instructions, and what is to be written in their place."""

    owner: Obj
    resources: Obj
    place: str
    instructions: list[Obj]
    #: Part of it could not be followed, and is left out.
    damaged: bool = False
    #: A note was edited or a comment has to go, so it is written anew from `instructions`.
    dirty: bool = False
    replaced: dict[int, bytes] = field(default_factory=dict)
    comments: list[str] = field(default_factory=list)
    #: Instructions with strings that are never drawn, such as ActualText.
    notes: list[int] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    curved: bool = False
    #: The instructions that fill a path, and the matrix at each.
    shapes: list[tuple[int, Matrix]] = field(default_factory=list)


@dataclass(slots=True)
class Cut:
    """Glyphs to take out of a run, and the text to draw there. Lengths are the page's."""

    start: int
    end: int
    label: str = ""
    room: float = 0
    token: bool = False  # whether what is cut is one
    #: How far the text after it moves along.
    push: float = 0


@dataclass(slots=True, eq=False)
class Run:
    """One string that is shown. `start`, `end` and `line` are along and across its direction."""

    content: Content
    index: int  # of its instruction
    offset: float  # from where the instruction began, in thousandths of the font size
    style: Style
    codes: Sequence[int]
    text: str
    angle: int
    start: float
    end: float
    line: float
    em: float
    unit: float  # the length on the page of a thousandth of the font size
    clip: Box
    span: int  # the instruction that gave it an ActualText, or -1
    cuts: tuple[Cut, ...] = ()
    shift: float = 0
    #: The same string drawn again on top of it, as some writers make bold.
    twins: tuple[Run, ...] = ()


@dataclass(slots=True)
class Sheet:
    """A page, or an appearance or pattern, with the forms that it draws."""

    place: str
    cue: str = ""
    runs: list[Run] = field(default_factory=list)
    contents: list[Content] = field(default_factory=list)
