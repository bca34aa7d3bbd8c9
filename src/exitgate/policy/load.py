"""From a YAML file to a `Policy`, with errors that give the line and a suggestion."""

import difflib
import hashlib
import os
import re
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from exitgate import tokens
from exitgate.errors import ConfigError, EgressPolicyError
from exitgate.labels import Sensitivity
from exitgate.policy.model import Policy, Section
from exitgate.policy.starter import built_in

DEFAULT_NAME = "exitgate.yaml"
MAX_BYTES = 4_000_000
MAX_NODES = 500_000
MAX_DEPTH = 20
#: Comes along when a policy is copied from a Markdown page. As a comment, it keeps its line.
_FENCE = re.compile(rb"(?m)^(\xef\xbb\xbf)?```")

Keys = tuple[str | int, ...]
Problem = tuple[Keys, str]


def find_policy(path: str | os.PathLike[str] | None = None) -> Path | None:
    """The file named, else `EXITGATE_POLICY`, else ./exitgate.yaml; None for the built-in one."""
    if named := path or os.environ.get("EXITGATE_POLICY"):
        return Path(named).absolute()
    return Path(DEFAULT_NAME).absolute() if Path(DEFAULT_NAME).exists() else None


def load_policy(path: Path | None) -> Policy:
    if path is None:
        return parse_policy(built_in().encode(), Path("built-in policy").absolute())
    try:
        with path.open("rb") as file:
            return parse_policy(file.read(MAX_BYTES + 1), path)
    except OSError as error:
        raise ConfigError(f"Cannot read the policy {path}: {error.strerror}.") from None


def parse_policy(content: bytes, path: Path) -> Policy:
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{path.name} is larger than {MAX_BYTES:,} bytes.")
    document = _Document(content, path.name)
    try:
        policy = Policy.model_validate(document.data)
        problems = list(_broken_references(policy))
    except ValidationError as error:
        problems = [_explained(problem) for problem in error.errors()]
    if problems:
        raise ConfigError("\n".join(document.describe(*problem) for problem in problems))
    policy._version = hashlib.sha256(content).hexdigest()[:16]
    policy._folder = path.parent
    return policy


class PolicyFile:
    """The policy as it is now. While the file is broken, everything is refused: carrying on
    with the old one would quietly skip whatever the edit meant to forbid."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._loaded = self._stamp(), load_policy(path)

    def current(self) -> Policy:
        stamp = self._stamp()
        if stamp != self._loaded[0]:
            try:
                self._loaded = stamp, load_policy(self.path)
            except ConfigError as error:
                raise EgressPolicyError("policy_broken", f"Fix the policy. {error}") from None
        return self._loaded[1]

    def _stamp(self) -> tuple[int, ...]:
        try:
            stat = os.stat(self.path) if self.path else None
        except OSError:
            return (-1,)
        return (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) if stat else ()


class _Document:
    """YAML with every scalar left as text, so that the region `NO` is not `false`."""

    def __init__(self, content: bytes, name: str) -> None:
        self._name = name
        self._lines: dict[Keys, int] = {}
        try:
            root = yaml.compose(_FENCE.sub(rb"\1#", content), yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = ' Put quotes round a value that starts with "*".' * ("alias" in str(error))
            raise ConfigError(f"{name}, line {line}: {error.problem}.{hint}") from None
        except yaml.YAMLError, RecursionError:
            raise ConfigError(f"{name} is not YAML text; save it as UTF-8.") from None
        if root is None:
            raise ConfigError(f"{name} is empty; `exitgate init --force` writes a starting point.")
        self.data = self._value(root, ())

    def describe(self, keys: Keys, problem: str) -> str:
        line = next(
            (self._lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in self._lines), 1
        )
        return f"{self._name}, line {line}: {'.'.join(map(str, keys)) or 'policy'}: {problem}"

    def _value(self, node: yaml.Node, keys: Keys) -> Any:
        self._lines.setdefault(keys, node.start_mark.line + 1)
        if len(keys) > MAX_DEPTH or len(self._lines) > MAX_NODES:
            raise ConfigError(self.describe(keys[:1], "nested too deeply, or too many aliases"))
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*keys, i)) for i, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys)
        return None if node.tag.endswith(":null") else node.value

    def _mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, item in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else "?"
            self._lines[*keys, name] = key.start_mark.line + 1
            if name in found:
                raise ConfigError(self.describe((*keys, name), "this key is given twice"))
            found[name] = self._value(item, (*keys, name))
        return {**found.pop("<<"), **found} if isinstance(found.get("<<"), dict) else found


def _explained(problem: Any) -> Problem:
    keys: Keys = problem["loc"]
    if problem["type"] == "extra_forbidden":
        return keys, f"unknown key. {_suggestion(str(keys[-1]), _keys_at(keys[:-1]))}"
    if problem["type"] in ("model_type", "dict_type"):
        return keys, "expected `key: value` lines"
    return keys, problem["msg"].removeprefix("Value error, ")


def _keys_at(keys: Keys) -> Iterable[str]:
    shape: Any = Policy
    for key in keys:
        is_section = isinstance(shape, type) and issubclass(shape, Section)
        shape = shape.model_fields[key].annotation if is_section else typing.get_args(shape)[1]
    return list(shape.model_fields)


def _suggestion(word: str, choices: Iterable[str]) -> str:
    by_case = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower(), by_case, n=1):
        return f"Did you mean `{by_case[close[0]]}`?"
    return f"Use one of: {', '.join(by_case.values())}." if by_case else "None is defined."


def _broken_references(policy: Policy) -> Iterator[Problem]:
    for name, route in policy.model_policies.items():
        for provider in sorted(set(route.providers) - set(policy.providers)):
            hint = _suggestion(provider, policy.providers)
            yield ("model_policies", name, "providers"), f"no provider `{provider}`. {hint}"
    if policy.default_route not in policy.routes:
        hint = _suggestion(policy.default_route, policy.routes)
        yield ("default_model_policy",), f"must name a model policy. {hint}"
    words = sorted({*tokens.KINDS, *Sensitivity, *policy.detection.kinds})
    for name, source in policy.sources.items():
        for field, word in source.fields.items():
            # A new kind is fine, but one letter away from a known word is a slip.
            slip = word not in words and difflib.get_close_matches(word, words, cutoff=0.8)
            if slip or not tokens.KIND_NAME.fullmatch(word):
                yield ("sources", name, "fields", field), f"unknown tag. {_suggestion(word, words)}"
