"""Adding tools' entries to a policy file, with every comment and line of it left as it was."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from exitgate.errors import ConfigError
from exitgate.policy.load import parse_policy
from exitgate.policy.model import ToolRule

Entries = Mapping[str, Mapping[str, str]]


def written(entries: Entries) -> list[str]:
    """One line of YAML for each tool. A server chose the names, so odd ones are quoted."""
    return [
        f"{name if re.fullmatch(r'[A-Za-z_][A-Za-z0-9_.-]*', name) else json.dumps(name)}: "
        f"{{{', '.join(f'{key}: {value}' for key, value in rule.items())}}}"
        for name, rule in entries.items()
    ]


def add_connector_tools(path: Path, connector: str, entries: Entries) -> None:
    """Write nothing unless the file then means exactly what it did, plus these entries."""
    try:
        before = path.read_bytes()
        after = _with_entries(before.decode(), connector, written(entries)).encode()
        expected = parse_policy(before, path).model_dump()
        rules = {name: ToolRule.model_validate(rule).model_dump() for name, rule in entries.items()}
        expected["connectors"][connector]["tools"] |= rules
        if parse_policy(after, path).model_dump() != expected:
            raise ValueError
        _replace(path.resolve(), after)
    except (OSError, ValueError, LookupError, ConfigError, yaml.YAMLError) as error:
        why = getattr(error, "strerror", None) or "its layout is unusual"
        lines = "".join(f"\n  {line}" for line in written(entries))
        raise ConfigError(
            f"Cannot edit {path.name}: {why}. "
            f"Add this under `connectors.{connector}.tools`, then review again:{lines}"
        ) from None


def _with_entries(text: str, connector: str, lines: list[str]) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    entry = _field(_field(yaml.compose(text, yaml.SafeLoader), "connectors")[1], connector)[1]
    has_tools = any(key.value == "tools" for key, _ in entry.value)
    key, tools = _field(entry, "tools") if has_tools else (entry.value[0][0], None)
    if isinstance(tools, yaml.MappingNode) and tools.value:
        start = tools.value[0][0].start_mark
        between = ", " if tools.flow_style else newline + " " * start.column
        return text[: start.index] + between.join([*lines, ""]) + text[start.index :]
    indent = newline + " " * (key.start_mark.column + 2)
    value = f" {{{', '.join(lines)}}}" if entry.flow_style else indent.join(["", *lines])
    if tools is not None:  # it is there, but empty
        return f"{text[: key.end_mark.index]}:{value}{text[tools.end_mark.index :]}"
    if entry.flow_style:
        end = entry.value[-1][1].end_mark.index
        return f"{text[:end]}, tools:{value}{text[end:]}"
    end = _line_end(text, entry)
    return f"{text[:end]}{indent[:-2]}tools:{value}{text[end:]}"


def _line_end(text: str, node: Any) -> int:
    """The end of the line that holds a block's last value."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    end: int = node.end_mark.index
    return end + len(re.split(r"[\r\n]", text[end:], maxsplit=1)[0])


def _field(mapping: Any, name: str) -> tuple[Any, Any]:
    return {key.value: (key, value) for key, value in mapping.value}[name]


def _replace(path: Path, content: bytes) -> None:
    """In one step, since running gates read the file at every send."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        shutil.copymode(path, draft)
        os.replace(draft, path)
