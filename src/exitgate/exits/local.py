"""Files and programs on this machine, as sources."""

import io
import os
import signal
import stat
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple

from exitgate.check.reader import Reader
from exitgate.content import charset, files, preview
from exitgate.errors import EgressPolicyError, UnreadableContent

MAX_BYTES = 100 << 20


class Finished(NamedTuple):
    status: int
    output: bytes
    errors: bytes


def read_within(folders: Sequence[Path], written: str) -> bytes:
    """A relative path starts at the first folder. Errors name no path, which can be personal."""
    try:
        path = Path(os.path.realpath(folders[0] / written))
        folder = next((folder for folder in folders if path.is_relative_to(folder)), None)
        if folder is None:
            raise EgressPolicyError("file_not_allowed", "It is outside the allowed folders.")
        with ExitStack() as stack:
            descriptor = _open_below(stack, folder, path.relative_to(folder).parts)
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise EgressPolicyError("file_not_allowed", "It is not a plain file.")
            with open(descriptor, "rb", closefd=False) as file:
                return _whole(file, "A file")
    except (OSError, ValueError) as error:
        remedy = f"The file cannot be read ({getattr(error, 'strerror', 'bad path')})."
        raise UnreadableContent("file_unreadable", remedy) from None


def names_path_outside(folder: Path | None, argument: str) -> bool:
    """Whether it leads out of the folder, whole or as an option's value: `--in=/a/b`, `-f../b`."""
    attached = [argument.partition("=")[2], argument[2:] if argument.startswith("-") else ""]
    start = folder or Path(tempfile.gettempdir(), "home")  # where `run_program` would start
    for written in (argument, *(value for value in attached if len(value) > 1)):  # not `cut -d/`
        with suppress(OSError, ValueError):
            path = Path(os.path.realpath(start / written))
            # A file to be written does not exist yet; `/pattern/` is no file of the root's.
            real = path.exists() or (path.parent.is_dir() and path.parent != Path(path.anchor))
            if real and not path.is_relative_to(start):
                return True
    return False


def run_program(
    command: Sequence[str], input: str, env: Mapping[str, str], folder: Path | None, seconds: float
) -> Finished:
    """No shell. It gets an empty home, which is also its folder unless one is given."""
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        given, output, errors = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        given.write(input.encode())
        given.seek(0)
        process = subprocess.Popen(
            command,
            stdin=given,
            stdout=output,
            stderr=errors,
            cwd=folder or home,
            env={"PATH": os.defpath, "LANG": "C.UTF-8", "HOME": home, "TMPDIR": home, **env},
            start_new_session=True,
        )
        try:
            _wait(process, seconds, (output, errors))
        finally:
            _end(process)
        return Finished(process.returncode, _whole(output, "Output"), _whole(errors, "Output"))


def as_text(reader: Reader, content: bytes, name: str) -> str:
    """Masked in its own format first, since a column's header says what its cells are."""
    masked = reader.file_bytes(io.BytesIO(content), name) if content else b""
    if files.is_binary_file(masked):
        return preview.text_of(masked, name)
    return masked.decode(charset.encoding_of(io.BytesIO(content)) or "utf-8").removeprefix("\ufeff")


def _open_below(stack: ExitStack, folder: Path, parts: Sequence[str]) -> int:
    """Step by step and following no link, in case one was put in since the path was resolved."""
    if os.open not in os.supports_dir_fd:  # Windows
        descriptor = os.open(folder.joinpath(*parts), os.O_RDONLY | getattr(os, "O_BINARY", 0))
        stack.callback(os.close, descriptor)
        return descriptor
    parent = None
    for part in (str(folder), *parts):
        descriptor = parent = os.open(
            part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent
        )
        stack.callback(os.close, descriptor)
    return descriptor


def _wait(process: subprocess.Popen[bytes], seconds: float, outputs: Sequence[IO[bytes]]) -> None:
    started = time.monotonic()
    while process.poll() is None:
        if (waited := time.monotonic() - started) > seconds:
            raise TimeoutError(f"The program was stopped after {seconds:g} seconds.")
        for output in outputs:
            _require_small(output, "Output")
        time.sleep(min(0.0001 + waited / 20, 0.05))


def _end(process: subprocess.Popen[bytes]) -> None:
    """The program, and whatever it left running in the group that we made for it."""
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    process.wait()


def _require_small(file: IO[bytes], what: str) -> None:
    if os.fstat(file.fileno()).st_size > MAX_BYTES:
        raise UnreadableContent("too_large", f"{what} is at most {MAX_BYTES >> 20} MB.")


def _whole(file: IO[bytes], what: str) -> bytes:
    _require_small(file, what)
    file.seek(0)
    return file.read()
