"""A tool's arguments: which name a destination, which are files, and which get originals."""

import io
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from exitgate.check import words
from exitgate.check.payload import Attachment, Payload, Rendered
from exitgate.check.release import Receiver, Release
from exitgate.check.scope import EXPORTED
from exitgate.content.editor import Spot
from exitgate.content.json_bytes import dumps
from exitgate.content.plain_data import as_data
from exitgate.content.values import rewrite_values
from exitgate.errors import EgressPolicyError
from exitgate.labels import Sink
from exitgate.policy import destinations
from exitgate.policy.decide import Target
from exitgate.policy.tools import Tool

MAX_ATTACHED_BYTES = 100 << 20
#: A forgotten `cc` would be a way round the recipient rules.
_ALWAYS_DESTINATIONS = ("cc", "bcc")
_USUAL_DESTINATIONS = ("to", "recipient", "recipients", "url", "channel")


def render_arguments(
    release: Release, tool: Tool, arguments: Mapping[str, Any], held_files: Mapping[str, bytes]
) -> Rendered:
    """`held_files` stand in for the disk, by path, when a held call is checked again."""
    usual = release.receiver
    addressed = _destination_names(tool)
    final: dict[str, Any] = {}
    attachments: list[Attachment] = []
    content: dict[str, Spot] = {}  # what the usual receiver gets, which is checked in one batch
    for name, value in arguments.items():
        release.receiver = usual
        key = name if name.isidentifier() else release.text(name, "arguments")
        place = f"arguments.{key}"
        if name in tool.files:
            checked = [_attach(release, name, path, held_files) for path in _each(value, place)]
            attachments += checked
            names = [attachment.name for attachment in checked]
            final[key] = (
                names[0] if names and isinstance(value, str | os.PathLike) else names or value
            )
        elif name in addressed:
            final[key] = _address(release, tool, value, place)
        elif tool.local or name in tool.restore or "*" in tool.restore:
            release.receiver = Receiver(originals=True, hosts=["*"], only=usual.only)
            final[key] = release.value(value, place, cue=name)
        else:
            final[key], content[key] = value, Spot(place, name)
    release.receiver = usual
    masked = rewrite_values(map(final.get, content), release.editor, content.values())
    final |= zip(content, masked, strict=True)
    if tool.host:
        _add_destinations(release, tool.host, "tool", hosts=True)
    texts = [value for value in final.values() if isinstance(value, str) and len(value) >= 16]
    parts = [*map(Payload.of, texts), *(Payload.of(a.content) for a in attachments)]
    return Rendered(final, Payload.of(dumps(as_data(final), sort=True)), parts, attachments)


def _destination_names(tool: Tool) -> tuple[str, ...]:
    if tool.sink is None or (tool.connector and not tool.destination):
        return ()
    usual = () if tool.host else _USUAL_DESTINATIONS
    return (*(tool.destination or usual), *_ALWAYS_DESTINATIONS)


def _each(value: Any, place: str) -> Iterator[str]:
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)  # so that the same call has the same digest
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, Mapping | bytes | list | tuple):
            remedy = "A destination or a path is text, or a list of texts."
            raise EgressPolicyError("bad_argument", remedy, place=place)
        if item is not None and item != "":
            yield os.fspath(item) if isinstance(item, os.PathLike) else str(item)


def _address(release: Release, tool: Tool, value: Any, place: str) -> Any:
    """A token that is a whole address is resolved for delivery; the rest is content."""
    hosts = tool.sink is not Sink.NOTIFY
    try:
        delivered = [part for text in _each(value, place) for part in _addresses(text, hosts)]
        release.receiver = release.receiver._replace(hosts=["*"], delivered=delivered)
        final = release.value(value, place)
        if not release.found.secret_at:
            for text in _each(final, place):
                _add_destinations(release, text, place, hosts=hosts)
    except ValueError as error:
        remedy = f"This destination cannot be read: {error}."
        raise EgressPolicyError("bad_destination", remedy, place=place) from None
    return final


def _addresses(text: str, hosts: bool) -> list[str]:
    if destinations.is_url(text.strip(), hosts=hosts):
        return [destinations.parse_url(text.strip()).host]
    return [text[start:end] for start, end in destinations.addresses(text)]


def _add_destinations(release: Release, text: str, place: str, *, hosts: bool) -> None:
    for destination in destinations.parse(text, hosts=hosts):
        named = words.is_named(release.memory, destination)
        release.found.destinations.append(Target(destination, place, named))


def _attach(release: Release, argument: str, path: str, held: Mapping[str, bytes]) -> Attachment:
    source = held[path] if path in held else _read(release, path, f"arguments.{argument}")
    content = release.file_bytes(io.BytesIO(source), Path(path).name)
    return Attachment(argument, path, source, release.name(Path(path).name), content)


def _read(release: Release, written: str, place: str) -> bytes:
    policy = release.rules.policy
    try:
        path = Path(written).resolve()
        allowed = any(path.is_relative_to(policy.path(folder)) for folder in policy.files.folders)
        if not allowed and str(path) not in release.memory.notes(EXPORTED):
            remedy = "Put the file in one of the policy's `files.folders`, or export it first."
            raise EgressPolicyError("file_not_allowed", remedy, place=place)
        flags = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
        with open(os.open(path, flags | getattr(os, "O_BINARY", 0)), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise EgressPolicyError("file_not_allowed", "It is not a plain file.", place=place)
            content = file.read(MAX_ATTACHED_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        remedy = f"The file cannot be read ({getattr(error, 'strerror', 'bad path')})."
        raise EgressPolicyError("file_unreadable", remedy, place=place) from None
    if len(content) > MAX_ATTACHED_BYTES:
        remedy = f"A file argument is at most {MAX_ATTACHED_BYTES >> 20} MB."
        raise EgressPolicyError("too_large", remedy, place=place)
    return content
