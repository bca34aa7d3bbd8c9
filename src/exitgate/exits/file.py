"""The file exit. The checked copy has no name until its record is durable."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from exitgate import dispatch
from exitgate.check import Checked, Send, evidence, intake
from exitgate.check.payload import Payload, Rendered
from exitgate.check.reader import Reader
from exitgate.check.release import Release
from exitgate.check.scope import EXPORTED, Scope
from exitgate.errors import EgressPolicyError, UnreadableContent
from exitgate.ids import new_id
from exitgate.labels import Sink
from exitgate.store.database import Transaction

FILE = "file"


@dataclass(frozen=True)
class Export:
    """A file that left. Its name was checked too, so `path` can differ from the one asked for."""

    path: Path = field(repr=False)
    masked: Mapping[str, int]
    restored: Mapping[str, int]
    withheld: Mapping[str, int]  # parts that could not be read: picture, thumbnail, object
    invented: int = 0  # tokens that are not this run's, and stayed as they were

    def __fspath__(self) -> str:
        return str(self.path)


def export(scope: Scope, source: Path, target: Path, *, under: Path | None = None) -> Export:
    """The name is checked too; with `under`, so are the names of the folders below that one."""
    target = target / source.name if target.is_dir() else target
    folder = under or target.parent
    with opened(source) as original, tempfile.TemporaryFile() as copy:

        def render(release: Release) -> Rendered:
            release.file(original, copy, source.name)
            path = folder / release.name(target.relative_to(folder).as_posix())
            _require_other_file(source, path)
            release.memory.note(EXPORTED, str(path.resolve()))
            return Rendered(path, Payload.of_file(copy))

        def list_it(tx: Transaction, checked: Checked) -> None:
            path, size = checked.rendered.content.resolve(), checked.rendered.payload.size
            scope.state.put(tx, FILE, new_id(FILE), {"path": str(path), "bytes": size})

        cleared = dispatch.commit(scope, Send(Sink.FILE, render), also=list_it)
        try:
            _publish(copy, cleared.content)
        except EgressPolicyError:
            dispatch.finish(scope, cleared, "failed")
            raise
    dispatch.finish(scope, cleared, "sent")
    found, withheld = cleared.checked.found, cleared.checked.entry.get("withheld", {})
    return Export(
        cleared.content, {**found.masked}, {**found.restored}, {**withheld}, found.invented
    )


def mask_file(scope: Scope, source: Path, target: Path, schema: str | None) -> Export:
    """Read a file into the run, and write what came in: tokens only, whoever asks."""
    target = target / source.name if target.is_dir() else target
    with opened(source) as original, tempfile.TemporaryFile() as copy:

        def mask(reader: Reader) -> Export:
            reader.takes_notes = False
            reader.file(original, copy, source.name)
            path = target.with_name(reader.name(target.name))
            _require_other_file(source, path)
            return Export(path, {**reader.masked}, {}, {**reader.withheld_parts})

        def record(tx: Transaction, done: Export) -> None:
            payload = Payload.of_file(copy)
            entry = evidence.new_entry(scope, new_id("op"), Sink.FILE, "mask", "allowed")
            entry |= {"masked": done.masked, "withheld": done.withheld, "bytes": payload.size}
            entry["digest"] = evidence.payload_digest(scope.state, payload)
            scope.services.ledger.append(tx, entry, "sent")

        done = intake.read(scope, schema, mask, also=record)
        _publish(copy, done.path)
    return done


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Errors name no path: a file's name can be personal."""
    try:
        if path.exists() and not path.is_file():
            raise UnreadableContent("not_a_file", "The input is a folder or a device, not a file.")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise UnreadableContent("file_unreadable", f"{error.strerror}.") from None


def _require_other_file(source: Path, target: Path) -> None:
    if target.exists() and target.samefile(source):
        raise EgressPolicyError("same_file", "The output would replace the input. Name another.")


def _publish(content: BinaryIO, path: Path) -> None:
    """The whole file appears at once, or nothing does."""
    draft = path.with_name(f".{os.getpid()}-{time.monotonic_ns()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                content.seek(0)
                shutil.copyfileobj(content, file)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        remedy = f"The output cannot be written: {error.strerror}."
        raise EgressPolicyError("file_unwritable", remedy) from None
