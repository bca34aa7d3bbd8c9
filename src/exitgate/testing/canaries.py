"""Plant made-up values at the sources, and search for them wherever data goes.

The search is plain matching. It does not use the detector, whose misses it is there to find.
"""

import base64
import gzip
import html
import io
import logging
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self
from unittest import mock
from urllib.parse import unquote_plus

from exitgate.check import Checked
from exitgate.exits.tool import _SENDING
from exitgate.run.base import OPEN_RUNS
from exitgate.testing import watching

_EVENTS = frozenset({"open", "os.rename", "http.client.send", "subprocess.Popen", "os.system"})
_SYLLABLES = ("ba", "ke", "li", "mo", "nu", "ra", "se", "ti", "vo", "zu")
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{12,}")
_NOT_ALPHANUMERIC = re.compile(r"\\u[0-9a-f]{4}|\\[nrt]|[\W_]+")
_MAX_DEPTH = 3


class Canary(NamedTuple):
    """Nobody's. The name is on no list, so only a tag or a field's name can give it away."""

    name: str
    email: str
    phone: str
    secret: str


class Canaries:
    def __init__(self) -> None:
        self._planted: list[tuple[str, Canary]] = []
        self._watched: list[tuple[str, Any]] = []
        self._files: set[Path] = set()
        self._allowed: set[str] = set()
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        handle = logging.Handler.handle

        def noting(handler: logging.Handler, record: logging.LogRecord) -> Any:
            """What a handler is about to write, after its filters. pytest's own are no exit."""
            emitted = handle(handler, record)
            if emitted and not type(handler).__module__.startswith("_pytest"):
                with suppress(Exception):  # logging has reported it already
                    written = emitted if isinstance(emitted, logging.LogRecord) else record
                    self.watch(
                        f"the log of {record.pathname}:{record.lineno}", handler.format(written)
                    )
            return emitted

        self._undo.enter_context(mock.patch.object(logging.Handler, "handle", noting))
        self._undo.enter_context(watching.auditing(_EVENTS, self._heard))
        self._undo.enter_context(watching.checks(self._checked))
        return self

    def __exit__(self, *error: object) -> None:
        self._undo.close()

    def plant(self, source: str) -> Canary:
        """New values, for you to put into that source."""
        number = len(self._planted)
        if number == 100:
            raise ValueError("A test has at most 100 canaries.")
        word = "".join(_SYLLABLES[int(digit)] for digit in f"{number:02}")
        canary = Canary(
            name=f"Quor{word} Vex{word}th",
            email=f"canary.{word}@example.org",
            phone=f"415-555-01{number:02}",
            secret=f"sk-proj-Cn7{word}Xq4Lw9Tb2Yh6Rk3Vd8Zf5Mg1Js0PaUe7Hi4Oy2Wc9",
        )
        self._planted.append((source, canary))
        return canary

    def watch(self, place: str, content: Any) -> None:
        """Search this too, as it is when the test ends: a mock's list, or a file or folder."""
        self._watched.append((place, content))

    def allow(self, *places: str | os.PathLike[str]) -> None:
        """Sinks, tools, watched places or paths that may get originals. None may get a secret."""
        self._allowed.update(p if isinstance(p, str) else str(Path(p).resolve()) for p in places)

    def findings(self) -> list[str]:
        if not self._planted:
            return ["No canary was planted, so nothing was tested. Call canaries.plant(source)."]
        found = []
        for place, content in self._contents():
            text = "\0".join(map(_letters, _readings(content)))
            allowed = self._is_allowed(place)
            found += [
                f"The {field} planted at {source} reached {place}"
                for source, canary in self._planted
                for field, value in canary._asdict().items()
                if _letters(value) in text and (field == "secret" or not allowed)
            ]
        return list(dict.fromkeys(found))

    def _is_allowed(self, place: str) -> bool:
        names = {place, *re.findall(r"`(.+?)`", place), *map(str, Path(place).parents)}
        return not self._allowed.isdisjoint(names)

    def _contents(self) -> Iterator[tuple[str, bytes]]:
        files = set(self._files)
        for place, content in list(self._watched):
            if isinstance(content, os.PathLike):
                root = Path(content).resolve()
                files.update([root, *root.rglob("*")])
            else:
                yield from ((place, piece) for piece in _pieces(content))
        for path in sorted(filter(Path.is_file, files)):
            yield str(path), os.fsencode(path.name)
            yield str(path), path.read_bytes()

    def _checked(self, checked: Checked) -> None:
        if checked.sink and checked.decision.verdict != "refused":
            tool = f", by tool `{checked.tool.name}`" if checked.tool else ""
            attached = [attachment.content for attachment in checked.rendered.attachments]
            self.watch(f"sink `{checked.sink}`{tool}", [checked.rendered.content, *attached])

    def _heard(self, event: str, args: tuple[Any, ...]) -> None:
        if not OPEN_RUNS.get():  # the test itself writes canaries, to plant them
            return
        if event == "os.rename" or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
            path = args[event == "os.rename"]
            if not isinstance(path, int):
                self._files.add(Path(os.fsdecode(path)).resolve())
        elif event != "open" and not _SENDING.get():
            self.watch(f"an unchecked {event}", args)


def _pieces(content: Any) -> Iterator[bytes]:
    if isinstance(content, dict):
        content = list(content.items())
    if isinstance(content, list | tuple):
        for item in content:
            yield from _pieces(item)
    elif isinstance(content, bytes | bytearray):
        yield bytes(content)
    else:
        yield str(content).encode(errors="replace")


def _readings(data: bytes, depth: int = 0) -> Iterator[str]:
    """The text of some bytes, also escaped, in UTF-16, in base64, or packed as an XLSX is."""
    text = data.replace(b"\0", b"").decode(errors="replace")
    yield text
    yield html.unescape(unquote_plus(text))
    for inner in _unpacked(data) if depth < _MAX_DEPTH else ():
        yield from _readings(inner, depth + 1)


def _unpacked(data: bytes) -> Iterator[bytes]:
    with suppress(Exception):  # it only began like one
        if data.startswith(b"\x1f\x8b"):
            yield gzip.decompress(data)
        elif data.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                yield from map(archive.read, archive.namelist())
    for word in _BASE64.findall(re.sub(rb"(?<=[\w+/]{60})\r?\n", b"", data)):
        with suppress(ValueError):
            yield base64.urlsafe_b64decode(word + b"==")


def _letters(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", text.casefold())
