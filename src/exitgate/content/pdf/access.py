"""Reading PDF objects, any of which may be missing or of the wrong type."""

import warnings
from decimal import Decimal
from typing import Any

import pikepdf

from exitgate.content.limits import MAX_WHOLE_BYTES, MB, Where

#: A pikepdf object, or the Python number or None that stands for one.
type Obj = Any
Matrix = tuple[float, ...]
Box = tuple[float, ...]

IDENTITY: Matrix = (1, 0, 0, 1, 0, 0)

pikepdf.settings.set_qpdf_limits(
    flate_max_memory=MAX_WHOLE_BYTES,
    png_max_memory=MAX_WHOLE_BYTES,
    tiff_max_memory=MAX_WHOLE_BYTES,
    run_length_max_memory=MAX_WHOLE_BYTES,
)
# Remarks on the file, which is written back as it was.
warnings.filterwarnings("ignore", "Unexpected end of stream", module="pikepdf")
warnings.filterwarnings("ignore", category=pikepdf.PageCopyWarning, module="exitgate")


def get(obj: Obj, *keys: str) -> Obj:
    for key in keys:
        if not isinstance(obj, pikepdf.Dictionary | pikepdf.Stream):
            return None
        # pikepdf's `get` fails on a key that is not UTF-8, such as a font's name in GBK.
        obj = obj.get(key) if key.isascii() else obj[key] if key in obj else None
    return obj


def items(obj: Obj) -> list[Obj]:
    """An array's items; anything else counts as an array of one."""
    if isinstance(obj, pikepdf.Array):
        return [obj[index] for index in range(len(obj))]  # pikepdf's iterators are slow to end
    return [] if obj is None else [obj]


def number(obj: Obj, default: float = 0) -> float:
    return float(obj) if isinstance(obj, int | Decimal) else default


def numbers(obj: Obj, default: tuple[float, ...]) -> tuple[float, ...]:
    found = tuple(map(number, items(obj)))
    return found if len(found) == len(default) else default


def name(obj: Obj) -> str:
    """A name with its slash, spelt as pikepdf spells keys; empty for anything else."""
    return bytes(obj).decode("utf-8", "surrogateescape") if isinstance(obj, pikepdf.Name) else ""


def to_name(text: str) -> Obj:
    """The name with this text after its slash."""
    data = text.encode("utf-8", "surrogateescape").replace(b"\0", b"")
    return pikepdf.Object.parse(b"/" + b"".join(b"#%02x" % byte for byte in data))


def operator_of(instruction: Obj) -> str:
    return str(instruction.operator.unparse(), "latin-1")


def shown(operand: Obj) -> list[bytes | float]:
    """The strings that an instruction shows, and the moves between them."""
    return [
        bytes(item) if isinstance(item, pikepdf.Object) else number(item) for item in items(operand)
    ]


def is_stream(obj: Obj) -> bool:
    return isinstance(obj, pikepdf.Stream)


def read(stream: Obj, where: Where) -> bytes:
    try:
        data: bytes = stream.read_bytes(pikepdf.StreamDecodeLevel.specialized)
    except (pikepdf.PikepdfError, RuntimeError) as error:
        if "memory limit" not in str(error):
            raise
    else:
        where.spend(inflated_bytes=len(data))
        return data
    raise where.too_large(f"A part of the PDF unpacks to more than {MAX_WHOLE_BYTES // MB} MB")


def multiply(first: Matrix, second: Matrix) -> Matrix:
    a, b, c, d, e, f = first
    g, h, i, j, k, m = second
    x, y = e * g + f * i + k, e * h + f * j + m
    return a * g + b * i, a * h + b * j, c * g + d * i, c * h + d * j, x, y


def transform(box: Box, matrix: Matrix) -> Box:
    a, b, c, d, e, f = matrix
    xs = [x * a + y * c + e for x in box[::2] for y in box[1::2]]
    ys = [x * b + y * d + f for x in box[::2] for y in box[1::2]]
    return min(xs), min(ys), max(xs), max(ys)


def add_resource(resources: Obj, kind: str, obj: Obj) -> str:
    """The name under which a content stream can now use an indirect object."""
    if not isinstance(resources.get(kind), pikepdf.Dictionary):
        resources[kind] = pikepdf.Dictionary()
    key = f"/Added{obj.objgen[0]}"
    while key in resources[kind] and resources[kind][key].objgen != obj.objgen:
        key += "x"
    resources[kind][key] = obj
    return key
