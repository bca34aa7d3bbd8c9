"""For building tools: an HTTP client, a file reader and a command runner, each with its guard."""

import os
import shutil
from collections.abc import Callable, Iterable
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path
from typing import Any

import httpx2

from exitgate.check import intake
from exitgate.errors import ConfigError, EgressPolicyError
from exitgate.exits import local, network
from exitgate.exits.network import Dialler, Resolver
from exitgate.exits.tool import Unread, current_operation
from exitgate.exits.web import WebTransport
from exitgate.gate import Gate

__all__ = ["async_web_client", "command_runner", "file_reader", "web_client"]

AnyPath = str | os.PathLike[str]

_CLIENT: dict[str, Any] = {"follow_redirects": True, "timeout": 30, "trust_env": False}


def web_client(
    *,
    resolver: Resolver | None = None,
    transport: httpx2.BaseTransport | None = None,
    **options: Any,
) -> httpx2.Client:
    """A client that works inside guarded tools, and reaches only what their rules allow."""
    return httpx2.Client(**_guarded(Dialler(resolver, transport), options))


def async_web_client(
    *,
    resolver: Resolver | None = None,
    transport: httpx2.AsyncBaseTransport | None = None,
    **options: Any,
) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(**_guarded(Dialler(resolver, transport), options))


def file_reader(
    gate: Gate,
    folders: AnyPath | Iterable[AnyPath],
    *,
    name: str = "read_file",
    source: str = "files",
) -> Callable[[str], str]:
    """A guarded tool that gives the masked text of a file in one of these folders."""
    allowed = [Path(folder).resolve() for folder in _listed(folders)]
    if not allowed or not all(folder.is_dir() for folder in allowed):
        raise ConfigError("Give `file_reader` one or more folders that exist.")

    def read_file(path: str) -> str:
        """Read a file, and return its text."""
        try:
            content = local.read_within(allowed, path)
        except EgressPolicyError as error:
            intake.record_refused_read(current_operation().scope, name, error)
            raise
        return Unread(lambda reader: local.as_text(reader, content, Path(path).name))  # type: ignore[return-value]

    read_file.__name__ = name
    return gate.tool(read_file, source=source, restore="path")  # a file's name can be personal


def command_runner(
    gate: Gate,
    programs: AnyPath | Iterable[AnyPath],
    *,
    name: str = "run_command",
    source: str = "command",
    env: str | Iterable[str] = (),
    folder: AnyPath | None = None,
    timeout: float = 60,
) -> Callable[..., dict[str, Any]]:
    """A guarded tool that runs one of these programs, with only the variables that `env` names."""
    allowed = {Path(program).name: _located(program) for program in _listed(programs)}
    variables, start = _listed(env), Path(folder).resolve() if folder else None

    def run_command(
        program: str, arguments: list[str] | None = None, input: str = ""
    ) -> dict[str, Any]:
        if program not in allowed:
            remedy = f"Use one of: {', '.join(allowed)}."
            raise network.refused(current_operation().scope, name, "program_not_allowed", remedy)
        if isinstance(arguments, str):
            raise ConfigError("`arguments` is a list: no shell splits it.")
        passed = {key: os.environ[key] for key in variables if key in os.environ}
        command = [allowed[program], *map(str, arguments or ())]
        if any(local.names_path_outside(start, argument) for argument in command[1:]):
            remedy = "An argument is a path outside the program's `folder`."
            raise network.refused(current_operation().scope, name, "file_not_allowed", remedy)
        status, output, errors = local.run_program(command, input, passed, start, timeout)
        return Unread(  # type: ignore[return-value]
            lambda reader: {
                "status": status,
                "output": local.as_text(reader, output, ""),
                "errors": local.as_text(reader, errors, "errors.log"),
            }
        )

    run_command.__name__ = name
    run_command.__doc__ = f"Run a program, with no shell. The programs: {', '.join(allowed)}."
    return gate.tool(run_command, source=source)


def _guarded(dialler: Dialler, options: dict[str, Any]) -> dict[str, Any]:
    if unusable := options.keys() & {"proxy", "mounts", "verify", "cert", "http2", "limits"}:
        raise ConfigError(f"A web client takes no `{min(unusable)}`: it does its own dialling.")
    # One client serves every run, and one user's session must not go out with another's request.
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return _CLIENT | {"cookies": no_cookies} | options | {"transport": WebTransport(dialler)}


def _listed(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | os.PathLike) else list(items)


def _located(program: AnyPath) -> str:
    """Found now, so that a later change of PATH or of folder cannot swap it."""
    if not (path := shutil.which(program)):
        raise ConfigError(f"The program {os.fspath(program)} is not installed.")
    return os.path.abspath(path)
